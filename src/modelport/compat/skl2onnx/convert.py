"""`convert_sklearn` and `to_onnx`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import onnx

from modelport.api.conversion import convert
from modelport.compat import registered, tabular
from modelport.compat.data_types import Declared, guess_data_type
from modelport.compat.errors import REGISTER, reject
from modelport.compat.skl2onnx import outputs
from modelport.core.errors import ModelportError, listing
from modelport.ir.schemas import ML

DEFAULT_OPSET = 22


def get_latest_tested_opset_version() -> int:
    """Return the opset that is written when you give no `target_opset`."""
    return DEFAULT_OPSET


def update_registered_converter(
    model: type,
    alias: str,
    shape_fct: Any,
    convert_fct: Any,
    overwrite: bool = True,
    parser: Any = None,
    options: Any = None,
) -> None:
    """Accept the registration of XGBoost or LightGBM, which modelport converts without one.

    Args:
        convert_fct: A booster's converter, imported from `modelport.compat.onnxmltools`.
        parser: It must be None. The other arguments have no effect.

    Raises:
        ModelportError: The converter was written for skl2onnx. Use `modelport.register` instead.
    """
    if convert_fct is not registered.built_in or parser is not None:
        raise ModelportError(
            f"a converter that was written for skl2onnx cannot run here. {REGISTER}. "
            "XGBoost, LightGBM and CatBoost need none."
        )


def convert_sklearn(
    model: Any,
    name: str | None = None,
    initial_types: Declared | None = None,
    doc_string: str = "",
    target_opset: tabular.Opset = None,
    custom_conversion_functions: Any = None,
    custom_shape_calculators: Any = None,
    custom_parsers: Any = None,
    options: Mapping[Any, Any] | None = None,
    intermediate: bool = False,
    white_op: Collection[str] | None = None,
    black_op: Collection[str] | None = None,
    final_types: Declared | None = None,
    dtype: Any = None,
    naming: Any = None,
    model_optim: bool = True,
    verbose: int = 0,
    *,
    _data: Any = None,
) -> onnx.ModelProto:
    """Convert a scikit-learn model, with the inputs and outputs that skl2onnx gives it.

    Args:
        model: A fitted estimator or pipeline.
        name: The name of the graph.
        initial_types: The name and type of each input, as in `[("X", FloatTensorType([None, 4]))]`.
        doc_string: A description to store in the model.
        target_opset: The opset, or a dict of opsets by domain. The default is 22.
        options: Settings for the last estimator, such as `zipmap` and `raw_scores`.
        white_op: The only operators that the result may use.
        black_op: Operators that the result must not use.
        final_types: The name and type of each output.
        model_optim: Whether to simplify the graph.

    Returns:
        The ONNX model.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes custom converters and parsers, `intermediate`, `dtype` and `naming`.
    """
    reject(
        REGISTER,
        custom_conversion_functions=custom_conversion_functions,
        custom_shape_calculators=custom_shape_calculators,
        custom_parsers=custom_parsers,
    )
    reject("modelport.convert takes a step's name in outputs=", intermediate=intermediate)
    reject("initial_types and final_types give names and types", naming=naming, dtype=dtype)
    settings, inputs = (
        outputs.settings_of(model, options),
        tabular.plan(model, initial_types, _data),
    )
    reading: dict[str, Any] = {"raw_scores": settings.get("raw_scores", False)}
    if further := [ours for theirs, ours in outputs.FURTHER.items() if settings.get(theirs)]:
        usual = convert(model, sample=inputs.sample, **reading).outputs
        reading["outputs"] = [*(port.name.rstrip("_") for port in usual), *further]
    draft = tabular.Draft(model, inputs, **reading)
    outputs.choose(draft, model, settings)
    if final_types is not None:
        draft.retype(final_types)
    writing = {"opset": tabular.opset_for(target_opset, DEFAULT_OPSET), "optimize": model_optim}
    result = draft.finish(**writing)
    if ML in _forbidden(result, white_op, black_op).values() and not _has_zipmap(result):
        result = draft.finish(**writing, ml_ops=False)
    if forbidden := _forbidden(result, white_op, black_op):
        raise ModelportError(
            f"the model needs {listing(forbidden)}, which white_op or black_op forbid"
        )
    return tabular.described(result, name, doc_string)


def to_onnx(
    model: Any,
    X: Any = None,
    name: str | None = None,
    initial_types: Declared | None = None,
    target_opset: tabular.Opset = None,
    options: Mapping[Any, Any] | None = None,
    white_op: Collection[str] | None = None,
    black_op: Collection[str] | None = None,
    final_types: Declared | None = None,
    dtype: Any = None,
    naming: Any = None,
    model_optim: bool = True,
    verbose: int = 0,
) -> onnx.ModelProto:
    """Convert a scikit-learn model, and take the types of its inputs from an example.

    Args:
        model: A fitted estimator or pipeline.
        X: An array or a DataFrame with some rows of input, or what `initial_types` would be.
        name: The name of the graph.
        initial_types: The name and type of each input, in place of `X`.
        target_opset: The opset, or a dict of opsets by domain. The default is 22.
        options: Settings for the last estimator, such as `zipmap` and `raw_scores`.
        white_op: The only operators that the result may use.
        black_op: Operators that the result must not use.
        final_types: The name and type of each output.
        model_optim: Whether to simplify the graph.

    Returns:
        The ONNX model.

    Raises:
        ModelportError: The model cannot be converted faithfully, or an option cannot be honoured.
            That includes `dtype` and `naming`.
    """
    if initial_types is not None or X is None or isinstance(X, list):
        initial_types, data = initial_types or X, None
    else:
        initial_types, data = guess_data_type(X), X
        initial_types = initial_types if hasattr(X, "columns") else [("X", initial_types[0][1])]
    return convert_sklearn(
        model,
        name or f"ONNX({type(model).__name__})",
        initial_types,
        target_opset=target_opset,
        options=options,
        white_op=white_op,
        black_op=black_op,
        final_types=final_types,
        dtype=dtype,
        naming=naming,
        model_optim=model_optim,
        _data=data,
    )


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _forbidden(
    model: onnx.ModelProto, white: Collection[str] | None, black: Collection[str] | None
) -> dict[str, str]:
    """Each operator that the lists rule out, with its domain."""
    used = {node.op_type: node.domain for node in _nodes(model.graph)}
    return {k: v for k, v in used.items() if k in (black or ()) or (white and k not in white)}


def _has_zipmap(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "ZipMap" for node in model.graph.node)
