"""`from_keras` and its kin. Each gives the model, and with `large_model` also its weights."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.external_data_helper import set_external_data

from modelport.api.conversion import convert
from modelport.api.model import Model
from modelport.compat.errors import REGISTER, reject
from modelport.compat.tf2onnx.command import ARCHIVED_MODEL, DEFAULT_OPSET, tensor_names
from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.options import EXTRA_OPSETS, PathLike
from modelport.core.publishing import staged

_MAX_INLINE = 1024  # bytes of a weight that stays in a large model


@dataclass
class ExternalTensorStorage:
    name_to_tensor_data: dict[str, bytes] = field(default_factory=dict)


Result = tuple[onnx.ModelProto, ExternalTensorStorage | None]


@dataclass
class _Options:
    """The arguments that the functions share, in their order."""

    opset: int | None = None
    custom_ops: Mapping[str, str] | None = None
    custom_op_handlers: Any = None
    custom_rewriter: Any = None
    inputs_as_nchw: Sequence[str] | None = None
    outputs_as_nchw: Sequence[str] | None = None
    extra_opset: Sequence[onnx.OperatorSetIdProto] | None = None
    shape_override: Mapping[str, Sequence[int | None]] | None = None
    target: Any = None
    large_model: bool = False
    output_path: PathLike | None = None

    def __post_init__(self) -> None:
        reject(
            REGISTER,
            custom_op_handlers=self.custom_op_handlers,
            custom_rewriter=self.custom_rewriter,
        )
        reject(
            "The result is standard ONNX, with no workarounds for one runtime", target=self.target
        )

    def converted(
        self,
        source: Any,
        names: Mapping[str, str],
        inputs: Mapping[str, Any] = {},
        **options: Any,
    ) -> Result:
        """`names` gives tf2onnx's name for each of our inputs and outputs."""
        ours = {theirs.removesuffix(":0"): name for name, theirs in names.items()}

        def port(name: str) -> str:
            return ours.get(name.removesuffix(":0"), name.removesuffix(":0"))

        pinned = {port(name): shape for name, shape in (self.shape_override or {}).items()}
        domains = [opset.domain for opset in self.extra_opset or ()]
        model = convert(
            source,
            opset=self.opset or DEFAULT_OPSET,
            custom_ops=self.custom_ops,
            # Any other domain comes with the operators of `custom_ops`.
            extra_opset=[domain for domain in domains if domain in EXTRA_OPSETS],
            inputs={**inputs, **pinned},
            inputs_as_nchw=list(map(port, self.inputs_as_nchw or ())),
            outputs_as_nchw=list(map(port, self.outputs_as_nchw or ())),
            rename=names,
            **options,
        )
        return self._written(model)

    def _written(self, model: Model) -> Result:
        proto = model.to_onnx()
        storage = _moved_out(proto) if self.large_model else None
        if self.output_path and storage is None:
            model.save(self.output_path)
        elif self.output_path and storage is not None:
            with (
                staged(model._checked(self.output_path)) as path,
                zipfile.ZipFile(path, "w") as archive,
            ):
                parts = {ARCHIVED_MODEL: proto.SerializeToString(), **storage.name_to_tensor_data}
                for name, content in parts.items():
                    archive.writestr(zipfile.ZipInfo(name), content)
        return proto, storage


def _moved_out(model: onnx.ModelProto) -> ExternalTensorStorage:
    storage = ExternalTensorStorage()
    for place, tensor in enumerate(model.graph.initializer):
        if len(content := tensor.raw_data) > _MAX_INLINE:
            storage.name_to_tensor_data[f"weight_{place}"] = content
            set_external_data(tensor, f"weight_{place}")
            tensor.ClearField("raw_data")
    return storage


def _flattened(specs: Any) -> list[Any]:
    if isinstance(specs, Mapping):
        specs = [specs[key] for key in sorted(specs)]
    if not isinstance(specs, (list, tuple)):
        return [] if specs is None else [specs]
    return [spec for part in specs for spec in _flattened(part)]


def _type_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).replace("object", "string")


def _zeros_like(specs: Any) -> Any:
    if isinstance(specs, Mapping):
        return {key: _zeros_like(spec) for key, spec in specs.items()}
    if isinstance(specs, (list, tuple)):
        return list(map(_zeros_like, specs))
    return np.zeros([size or 1 for size in specs.shape], _type_name(specs.dtype))


def from_keras(
    model: Any, input_signature: Any = None, *arguments: Any, optimizers: Any = None, **options: Any
) -> Result:
    """Convert a Keras model, with the names that tf2onnx gives its inputs and outputs.

    Args:
        model: The Keras model.
        input_signature: A `tf.TensorSpec` for each input. A subclassed model needs it.
        optimizers: None to simplify the graph, or an empty dict to leave it as it is.
        *arguments: The further arguments of tf2onnx in its order, starting with `opset`.
        **options: `opset` (15 by default), `custom_ops`, `inputs_as_nchw`, `outputs_as_nchw`,
            `extra_opset`, `shape_override`, `large_model`, and `output_path` to write the file.

    Returns:
        The ONNX model, and the storage of its weights if `large_model` is set, or else None.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes `custom_op_handlers`, `custom_rewriter` and `target`.
    """
    reject("An empty dict turns off all of them, and None keeps all", optimizers=optimizers)
    settings, specs = _Options(*arguments, **options), _flattened(input_signature)
    reading: dict[str, Any] = {"optimize": optimizers is None}
    if not specs:
        return settings.converted(model, {}, **reading)
    is_functional = model.built and bool(getattr(model, "inputs", None))
    if hasattr(model, "pop") and not is_functional:  # a Sequential that has not seen its input
        model.build(tuple(specs[0].shape))
    elif not is_functional:
        given = input_signature[0] if len(input_signature) == 1 else list(input_signature)
        reading["sample"] = given
        if not model.built:
            model(_zeros_like(given))
    ports = convert(model, sample=reading.get("sample")).inputs
    if len(ports) != len(specs):
        raise ModelportError(
            f"input_signature needs a spec for each of {listing(p.name for p in ports)}"
        )
    names, shapes = {}, {}
    for place, (port, spec) in enumerate(zip(ports, specs, strict=True)):
        if _type_name(spec.dtype) != port.dtype:
            raise ModelportError(
                f"the input {quoted(port.name)} is {port.dtype}, not {_type_name(spec.dtype)}"
            )
        names[port.name], shapes[port.name] = spec.name or f"args_{place}", list(spec.shape)
    return settings.converted(model, names, {} if "sample" in reading else shapes, **reading)


def from_function(
    function: Any, input_signature: Any = None, *arguments: Any, **options: Any
) -> Result:
    """Convert a `tf.function`, with the names that tf2onnx gives its inputs and outputs.

    Args:
        function: The `tf.function`.
        input_signature: A `tf.TensorSpec` for each argument. It is required.
        *arguments: The further arguments of tf2onnx in its order, starting with `opset`.
        **options: `opset` (15 by default), `custom_ops`, `inputs_as_nchw`, `outputs_as_nchw`,
            `extra_opset`, `shape_override`, `large_model`, and `output_path` to write the file.

    Returns:
        The ONNX model, and the storage of its weights if `large_model` is set, or else None.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes `custom_op_handlers`, `custom_rewriter` and `target`.
    """
    if input_signature is None:
        raise ModelportError("from_function needs an input_signature")
    settings, concrete = (
        _Options(*arguments, **options),
        function.get_concrete_function(*input_signature),
    )
    names = {}
    if not isinstance(concrete.structured_outputs, dict):
        ports = convert(concrete, custom_ops=settings.custom_ops, extra_opset=EXTRA_OPSETS).outputs
        names = {port.name: y.name for port, y in zip(ports, concrete.outputs, strict=False)}
    return settings.converted(concrete, names)


def from_graph_def(
    graph_def: Any,
    name: str | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    *arguments: Any,
    tensors_to_rename: Mapping[str, str] | None = None,
    **options: Any,
) -> Result:
    """Convert a frozen TensorFlow graph.

    Args:
        graph_def: The `GraphDef`.
        name: The name of the ONNX graph.
        input_names: The tensors to start from, such as "x:0".
        output_names: The tensors to end at. They are required.
        tensors_to_rename: New names for inputs and outputs, by their old ones.
        *arguments: The further arguments of tf2onnx in its order, starting with `opset`.
        **options: `opset` (15 by default), `custom_ops`, `inputs_as_nchw`, `outputs_as_nchw`,
            `extra_opset`, `shape_override`, `large_model`, and `output_path` to write the file.

    Returns:
        The ONNX model, and the storage of its weights if `large_model` is set, or else None.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes `custom_op_handlers`, `custom_rewriter` and `target`.
    """
    if not output_names:
        raise ModelportError("from_graph_def needs output_names")
    inputs = dict.fromkeys(each.removesuffix(":0") for each in input_names or ())
    typed = [*(input_names or ()), *output_names]
    names = {each.removesuffix(":0"): (tensors_to_rename or {}).get(each, each) for each in typed}
    result = _Options(*arguments, **options).converted(
        graph_def, names, inputs, outputs=output_names
    )
    result[0].graph.name = name or result[0].graph.name
    return result


def from_tflite(
    tflite_path: PathLike,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    *arguments: Any,
    **options: Any,
) -> Result:
    """Convert a TFLite file. The inputs and outputs have the names of their tensors.

    Args:
        tflite_path: The path of the file.
        input_names: The tensors to start from. By default they are the model's inputs.
        output_names: The tensors to end at. By default they are the model's outputs.
        *arguments: The further arguments of tf2onnx in its order, starting with `opset`.
        **options: `opset` (15 by default), `custom_ops`, `inputs_as_nchw`, `outputs_as_nchw`,
            `extra_opset`, `shape_override`, `large_model`, and `output_path` to write the file.

    Returns:
        The ONNX model, and the storage of its weights if `large_model` is set, or else None.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes `custom_op_handlers`, `custom_rewriter` and `target`.
    """
    tensors = tensor_names(Path(tflite_path), outputs=output_names or ())
    ours = {tensor: port for side in tensors.values() for port, tensor in side.items()}
    inputs, outputs = input_names or (), output_names or ()
    shown = [*(inputs or tensors["inputs"].values()), *(outputs or tensors["outputs"].values())]
    return _Options(*arguments, **options).converted(
        tflite_path,
        {ours.get(name, name): name for name in shown},
        dict.fromkeys(ours.get(name, name) for name in inputs),
        outputs=[ours.get(name, name) for name in outputs],
    )
