"""`onnx2paddle` and its kin. Each writes a folder, and warns if the export is missing from it."""

from __future__ import annotations

import ast
import warnings
from pathlib import Path
from typing import Any

from modelport.api.conversion import convert
from modelport.api.model import Model
from modelport.compat.errors import reject
from modelport.compat.x2paddle import folder
from modelport.core.errors import ModelportError
from modelport.core.options import PathLike


def _check_lite(
    convert_to_lite: bool = False,
    lite_valid_places: str = "arm",
    lite_model_type: str = "naive_buffer",
    disable_feedback: bool = False,
    enable_onnx_checker: bool = True,
) -> None:
    """The last arguments of each function. Nothing is ever sent, and a model is always checked."""
    reject(folder.TO_PHONES, convert_to_lite=convert_to_lite)


def _write(model: Model, save_dir: PathLike, class_name: str) -> None:
    notes: list[str] = []
    folder.write(model, Path(save_dir), class_name, notes)
    for note in notes:
        warnings.warn(note, stacklevel=3)


def tf2paddle(
    model_path: PathLike,
    save_dir: PathLike,
    define_input_shape: bool = False,
    *rest: Any,
    **options: Any,
) -> None:
    """Convert a TensorFlow model into a folder of Paddle code and weights.

    Args:
        model_path: The path of the model.
        save_dir: The folder that gets the code, the weights and the export for Paddle Inference.
        define_input_shape: It must be False. Unknown sizes stay dynamic.
        *rest: X2Paddle's remaining arguments. `convert_to_lite` is refused, and the others have no
            effect.
        **options: The same arguments by keyword.

    Warns:
        UserWarning: Paddle is missing or the export failed. The code and weights are still written.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    _check_lite(*rest, **options)
    reject(
        "Unknown sizes stay dynamic, and nothing is asked for",
        define_input_shape=define_input_shape,
    )
    _write(convert(model_path), save_dir, folder.CLASSES["tensorflow"])


def onnx2paddle(
    model_path: PathLike,
    save_dir: PathLike,
    input_shape_dict: Any = None,
    enable_optim: bool = False,
    *rest: Any,
    **options: Any,
) -> None:
    """Convert an ONNX model into a folder of Paddle code and weights.

    Args:
        model_path: The path of the model.
        save_dir: The folder that gets the code, the weights and the export for Paddle Inference.
        input_shape_dict: The shapes of inputs by name, as a dict or as its text.
        enable_optim: It has no effect, since the graph is always simplified.
        *rest: X2Paddle's remaining arguments. `convert_to_lite` is refused, and the others have no
            effect.
        **options: The same arguments by keyword.

    Warns:
        UserWarning: Paddle is missing or the export failed. The code and weights are still written.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    _check_lite(*rest, **options)
    shapes = (
        ast.literal_eval(input_shape_dict)
        if isinstance(input_shape_dict, str)
        else input_shape_dict
    )
    _write(convert(model_path, inputs=shapes), save_dir, folder.CLASSES["onnx"])


def caffe2paddle(
    proto_file: PathLike,
    weight_file: PathLike,
    save_dir: PathLike,
    caffe_proto: PathLike | None = None,
    *rest: Any,
    **options: Any,
) -> None:
    """Convert a Caffe model into a folder of Paddle code and weights.

    Args:
        proto_file: The path of the `.prototxt`.
        weight_file: The path of the `.caffemodel`.
        save_dir: The folder that gets the code, the weights and the export for Paddle Inference.
        caffe_proto: The schema of a fork of Caffe. A `caffe_pb2.py` is run as code.
        *rest: X2Paddle's remaining arguments. `convert_to_lite` is refused, and the others have no
            effect.
        **options: The same arguments by keyword.

    Warns:
        UserWarning: Paddle is missing or the export failed. The code and weights are still written.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    _check_lite(*rest, **options)
    model = folder.from_caffe(Path(proto_file), weight_file, caffe_proto)
    _write(model, save_dir, folder.CLASSES["caffe"])


def pytorch2paddle(
    module: Any,
    save_dir: PathLike,
    jit_type: str = "trace",
    input_examples: Any = None,
    enable_code_optim: bool = False,
    *rest: Any,
    **options: Any,
) -> None:
    """Convert a PyTorch module into a folder of Paddle code and weights.

    Args:
        module: The `torch.nn.Module`.
        save_dir: The folder that gets the code, the weights and the export for Paddle Inference.
        jit_type: "trace" or "script". Both are served by `torch.export`.
        input_examples: An example tensor for each argument of `forward`. They are required.
        enable_code_optim: It has no effect, since the code always follows the modules.
        *rest: X2Paddle's remaining arguments. `convert_to_lite` is refused, and the others have no
            effect.
        **options: The same arguments by keyword.

    Warns:
        UserWarning: Paddle is missing or the export failed. The code and weights are still written.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    _check_lite(*rest, **options)
    if jit_type not in ("trace", "script") or input_examples is None:
        raise ModelportError(
            "pytorch2paddle needs input_examples, and the jit_type trace or script"
        )
    sample = (
        tuple(input_examples) if isinstance(input_examples, (list, tuple)) else (input_examples,)
    )
    name = type(module).__name__
    _write(
        convert(module, sample=sample),
        save_dir,
        name if name.isidentifier() else folder.CLASSES["pytorch"],
    )
