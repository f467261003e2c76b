"""The functions differ in little more than the names of their outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from modelport.api.conversion import convert
from modelport.compat import skl2onnx, tabular
from modelport.compat.data_types import Declared, FloatTensorType, guess_numpy_type
from modelport.compat.errors import REGISTER, reject
from modelport.compat.tf2onnx.convert import from_graph_def, from_keras

DEFAULT_OPSET = 15

# For each of our outputs, the parameter that names its column, and Spark's default for that.
_SPARK_COLUMNS = {
    "label": ("predictionCol", "prediction"),
    "prediction": ("predictionCol", "prediction"),
    "probabilities": ("probabilityCol", "probability"),
    "scores": ("rawPredictionCol", "rawPrediction"),
    "output": ("outputCol", "output"),
}


@dataclass
class _Call:
    """The arguments that the functions share, in their order."""

    model: Any
    name: str | None = None
    initial_types: Declared | None = None
    doc_string: str = ""
    target_opset: tabular.Opset = None
    targeted_onnx: str | None = None  # onnxmltools ignores it too
    custom_conversion_functions: Any = None
    custom_shape_calculators: Any = None

    def __post_init__(self) -> None:
        reject(
            REGISTER,
            custom_conversion_functions=self.custom_conversion_functions,
            custom_shape_calculators=self.custom_shape_calculators,
        )
        self.opset = tabular.opset_for(self.target_opset, DEFAULT_OPSET)

    def described(self, result: onnx.ModelProto) -> onnx.ModelProto:
        return tabular.described(result, self.name, self.doc_string)

    def predictor(
        self, *, zipmap: bool = False, prediction: str = "variable", ml_ops: bool = True
    ) -> onnx.ModelProto:
        draft = tabular.Draft(self.model, tabular.plan(self.model, self.initial_types))
        if "label" in draft.results:
            shares = draft.zipped(draft.shares()) if zipmap else draft.shares()
            draft.outputs = {"label": draft.label(), "probabilities": shares}
        else:
            draft.outputs = {prediction: draft.numbers("prediction")}
        return self.described(draft.finish(opset=self.opset, ml_ops=ml_ops))


def convert_xgboost(*arguments: Any, **options: Any) -> onnx.ModelProto:
    """Convert an XGBoost booster or estimator.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the outputs `label` and `probabilities`, or `variable`.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    return _Call(*arguments, **options).predictor()


def convert_libsvm(*arguments: Any, **options: Any) -> onnx.ModelProto:
    """Convert a LIBSVM model.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the outputs `label` and `probabilities`, or `variable`.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    return _Call(*arguments, **options).predictor()


def convert_catboost(*arguments: Any, **options: Any) -> onnx.ModelProto:
    """Convert a CatBoost model.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the outputs `label` and `probabilities`, or `predictions`.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    call = _Call(*arguments, **options)
    declared = call.initial_types or [("", FloatTensorType())]
    # CatBoost's own export gives its one input this name, whatever is declared.
    call.initial_types = [("features", declared[0][1])] if len(declared) == 1 else declared
    return call.predictor(zipmap=True, prediction="predictions")


def convert_h2o(*arguments: Any, **options: Any) -> onnx.ModelProto:
    """Convert an H2O MOJO, given by its path.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the outputs `label` and `probabilities`, or `variable`.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    call = _Call(*arguments, **options)
    call.initial_types = call.initial_types or [("input", FloatTensorType())]
    return call.predictor()


def convert_lightgbm(
    *arguments: Any,
    without_onnx_ml: bool = False,
    zipmap: bool = True,
    split: int | None = None,
    **options: Any,
) -> onnx.ModelProto:
    """Convert a LightGBM booster or estimator.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        without_onnx_ml: Use no operators of `ai.onnx.ml`.
        zipmap: Return the probabilities as one map for each row.
        split: It has no effect. It asks for sums in float64, which they always are here.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the outputs `label` and `probabilities`, or `variable`.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    call = _Call(*arguments, **options)
    return call.predictor(zipmap=zipmap and not without_onnx_ml, ml_ops=not without_onnx_ml)


def convert_sklearn(*arguments: Any, **options: Any) -> onnx.ModelProto:
    """Convert a fitted scikit-learn estimator or pipeline.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the inputs and outputs that skl2onnx gives it.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    call = _Call(*arguments, **options)
    return skl2onnx.convert_sklearn(
        call.model, call.name, call.initial_types, call.doc_string, call.target_opset
    )


def convert_sparkml(*arguments: Any, spark_session: Any = None, **options: Any) -> onnx.ModelProto:
    """Convert a fitted Spark ML pipeline or stage.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        spark_session: It has no effect, since the model saves itself.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, whose outputs have the names of their columns.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    call = _Call(*arguments, **options)
    declared = tabular.required(call.initial_types)
    sample = {name: tabular.example(kind) for name, kind in declared}
    sources = {name: (place, None) for place, (name, _) in enumerate(declared)}
    draft = tabular.Draft(call.model, tabular.Plan(declared, sample, dict(sources)))
    last = getattr(call.model, "stages", [call.model])[-1]
    for ours in draft.results:
        key, usual = _SPARK_COLUMNS.get(ours, ("", ours))
        is_named = key and hasattr(last, key) and last.isDefined(key)
        y = draft.results[ours]
        y = (
            draft.label()
            if ours == "label"
            else draft.numbers(ours)
            if y.dtype.is_floating_point()
            else y
        )
        draft.outputs[last.getOrDefault(key) if is_named else usual] = y
    return call.described(draft.finish(opset=call.opset))


def convert_coreml(*arguments: Any, **options: Any) -> onnx.ModelProto:
    """Convert a Core ML model or its specification.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model, with the names of the model's inputs and outputs.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    call = _Call(*arguments, **options)
    shapes = {name: kind.shape or None for name, kind in call.initial_types or ()}
    return call.described(convert(call.model, inputs=shapes, opset=call.opset).to_onnx())


def convert_keras(
    *arguments: Any,
    channel_first_inputs: Sequence[str] | None = None,
    default_batch_size: int = 1,
    **options: Any,
) -> onnx.ModelProto:
    """Convert a Keras model.

    Args:
        *arguments: `model`, `name`, `initial_types`, `doc_string` and `target_opset`.
        channel_first_inputs: The inputs that should take channels-first data.
        default_batch_size: It must be 1. Give another size in `initial_types`.
        **options: The same arguments by keyword, as in onnxmltools.

    Returns:
        The ONNX model.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
    """
    reject("Give the size in initial_types", default_batch_size=default_batch_size != 1)
    call = _Call(*arguments, **options)
    signature = [
        SimpleNamespace(name=name, shape=kind.shape, dtype=np.dtype(guess_numpy_type(kind)))
        for name, kind in call.initial_types or ()
    ]
    result, _ = from_keras(call.model, signature, call.opset, inputs_as_nchw=channel_first_inputs)
    return call.described(result)


def convert_tensorflow(
    frozen_graph_def: Any,
    name: str | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    doc_string: str = "",
    target_opset: int | None = None,
    channel_first_inputs: Sequence[str] | None = None,
    debug_mode: bool = False,
    custom_op_conversions: Any = None,
    **options: Any,
) -> onnx.ModelProto:
    """Convert a frozen TensorFlow graph.

    Args:
        frozen_graph_def: The `GraphDef`.
        name: The name of the ONNX graph.
        input_names: The tensors to start from, such as "x:0".
        output_names: The tensors to end at. They are required.
        doc_string: A description to store in the model.
        target_opset: The opset. The default is 15.
        channel_first_inputs: The inputs that should take channels-first data.
        **options: Further keywords of tf2onnx's `from_graph_def`.

    Returns:
        The ONNX model.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes `debug_mode` and `custom_op_conversions`.
    """
    reject(REGISTER, custom_op_conversions=custom_op_conversions)
    reject("Every refusal is listed, and no partial model is written", debug_mode=debug_mode)
    result, _ = from_graph_def(
        frozen_graph_def,
        name,
        input_names,
        output_names,
        target_opset,
        inputs_as_nchw=channel_first_inputs,
        **options,
    )
    return tabular.described(result, name, doc_string)
