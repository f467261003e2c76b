"""The models that prepare features, and the one that ends a detector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, STRING, Builder, Val
from modelport.ir.types import MapType
from modelport.ops.gathering import true_places
from modelport.sources.coreml.classical.stage import matrix, numbers
from modelport.sources.coreml.common import op
from modelport.sources.coreml.ops.detection import survivors
from modelport.sources.coreml.schema import text
from modelport.tabular import encoders, numerics


def _listed(*vectors: Any) -> list[Any]:
    """The entries of the vector that is set."""
    entries = [text(entry) for vector in vectors if vector for entry in vector.vector]
    if not entries:
        raise Refusal("its list of keys is empty")
    return entries


@op("identity")
def identity(b: Builder, *inputs: Val, description: Any) -> dict[str, Val]:
    return {output.name: x for output, x in zip(description.output, inputs, strict=False)}


@op("scaler")
def scaler(
    b: Builder, x: Val, *, shiftValue: Sequence[float] = (), scaleValue: Sequence[float] = ()
) -> Val:
    y = numbers(b, x)
    y = y + np.array(shiftValue) if any(shiftValue) else y
    return y * np.array(scaleValue) if scaleValue else y


@op("normalizer")
def normalizer(b: Builder, x: Val, *, normType: str = "LMax") -> Val:
    return numerics.normalize(b, numbers(b, x), "max" if normType == "LMax" else normType.lower())


@op("imputer")
def imputer(b: Builder, x: Val, **values: Any) -> Val:
    """`values` holds an `imputed...` field, and may hold a `replace...` one. NaN is the default."""
    given = {
        role: getattr(value, "vector", value)
        for role in ("imputed", "replace")
        for key, value in values.items()
        if key.startswith(role)
    }
    if isinstance(x.value.type, MapType) or any("Dictionary" in key for key in values):
        raise Refusal("imputing within a dictionary is not supported")
    if "imputed" not in given:
        raise Refusal("it has no value to impute")
    x = numbers(b, x) if x.dtype.is_floating_point() else x
    missing = given.get("replace", np.nan)
    is_nan = isinstance(missing, float) and np.isnan(missing)
    if is_nan and not x.dtype.is_floating_point():
        return x
    is_missing = b.IsNaN(x) if is_nan else b.Equal(x, b.const(missing, x.dtype))
    return b.Where(is_missing, b.const(np.array(given["imputed"]), x.dtype), x)


@op("arrayFeatureExtractor")
def array_feature_extractor(b: Builder, x: Val, *, extractIndex: Sequence[int]) -> Val:
    x = numbers(b, x, max(extractIndex) + 1)
    if isinstance(x.dims[1], int) and max(extractIndex) >= x.dims[1]:
        raise Refusal(f"its index {max(extractIndex)} lies outside its {x.dims[1]} features")
    return b.Gather(x, extractIndex, axis=1)


@op("featureVectorizer")
def feature_vectorizer(b: Builder, *inputs: Val, names: list[str], inputList: Sequence[Any]) -> Val:
    features, columns = dict(zip(names, inputs, strict=True)), []
    for entry in inputList:
        if entry.inputColumn not in features:
            raise Refusal(f"it has no input {quoted(entry.inputColumn)}")
        width = entry.inputDimensions
        x = numbers(b, features[entry.inputColumn], width)
        if isinstance(x.dims[1], int) and x.dims[1] != width:
            raise Refusal(f"{quoted(entry.inputColumn)} has {x.dims[1]} values, not {width}")
        columns.append(b.declare(x, shape=[None, width]))
    return matrix(b, columns)


@op("dictVectorizer")
def dict_vectorizer(
    b: Builder, x: Val, *, stringToIndex: Any = None, int64ToIndex: Any = None
) -> Val:
    if not isinstance(x.value.type, MapType):
        raise Refusal("its dictionary must be an input of the whole model")
    return b.cast(encoders.from_map(b, x, _listed(stringToIndex, int64ToIndex)), DOUBLE)


@op("oneHotEncoder", harmless=["outputSparse"])  # a sparse row is held as a dense one
def one_hot_encoder(
    b: Builder,
    x: Val,
    *,
    stringCategories: Any = None,
    int64Categories: Any = None,
    handleUnknown: str = "ErrorOnUnknown",
) -> Val:
    categories = _listed(stringCategories, int64Categories)
    codes = encoders.lookup(b, x, categories)
    if handleUnknown == "ErrorOnUnknown":
        codes = numerics.fail_where(b, codes, codes < 0, "unknown category")
    return encoders.one_hot(b, codes, range(len(categories)), DOUBLE)


@op("categoricalMapping")
def categorical_mapping(
    b: Builder,
    x: Val,
    *,
    stringToInt64Map: Any = None,
    int64ToStringMap: Any = None,
    strValue: str | None = None,
    int64Value: int | None = None,
) -> Val:
    mapping = stringToInt64Map or int64ToStringMap
    if mapping is None or not mapping.map:
        raise Refusal("its mapping is empty")
    keys = sorted(map(text, mapping.map))
    values = [text(mapping.map[key]) for key in keys]
    default = int64Value if x.dtype == STRING else strValue
    codes = encoders.lookup(b, x, keys, default=len(keys))
    # Without a default, an unknown key is past the end, and the run fails as in Core ML.
    return b.Gather(b.const(values if default is None else [*values, default]), codes)


def _row_limits(outputs: Sequence[Any]) -> tuple[int, int]:
    """The least and the most boxes that the outputs' shapes allow. Below 0 means no limit."""
    arrays = [output.type.multiArrayType for output in outputs]
    for array in arrays:
        if ranges := array.shapeRange.sizeRanges:
            return ranges[0].lowerBound, ranges[0].upperBound
    fixed = next((array.shape[0] for array in arrays if array.shape and array.shape[0] > 0), None)
    return (0, -1) if fixed is None else (fixed, fixed)


@op("nonMaximumSuppression", harmless=["stringClassLabels", "int64ClassLabels"])
def non_maximum_suppression(
    b: Builder,
    *inputs: Val,
    names: list[str],
    description: Any,
    confidenceInputFeatureName: str,
    coordinatesInputFeatureName: str,
    confidenceOutputFeatureName: str,
    coordinatesOutputFeatureName: str,
    iouThresholdInputFeatureName: str = "",
    confidenceThresholdInputFeatureName: str = "",
    iouThreshold: float = 0.0,
    confidenceThreshold: float = 0.0,
    pickTop: Any = None,
) -> dict[str, Val]:
    given = dict(zip(names, inputs, strict=True))
    if not given.keys() >= {confidenceInputFeatureName, coordinatesInputFeatureName}:
        raise Refusal("its boxes or their confidences are not among its inputs")
    for name, default in (
        (iouThresholdInputFeatureName, iouThreshold),
        (confidenceThresholdInputFeatureName, confidenceThreshold),
    ):
        if name in given:
            b.note(f"The model's own value for {quoted(name)} is {default:g}.")
    boxes = b.reshape(given[coordinatesInputFeatureName], -1, 4)
    scores = given[confidenceInputFeatureName]
    scores = scores if scores.rank == 2 else b.reshape(scores, b.dim(boxes, 0), -1)
    floor = b.const(given.get(confidenceThresholdInputFeatureName, confidenceThreshold), DOUBLE)
    eligible = b.cast(b.ReduceMax(scores, [1], keepdims=0), DOUBLE) >= b.scalar(floor)
    least, most = _row_limits(description.output)
    places, is_kept = survivors(
        b,
        boxes[None],
        scores[None],
        given.get(iouThresholdInputFeatureName, iouThreshold),
        eligible[None],
        most if most > 0 else b.dim(boxes, 0),
        bool(pickTop and pickTop.perClass),
    )
    rows = b.Gather(places[0], true_places(b, is_kept[0]))
    missing = b.Max(least - b.dim(rows, 0), 0) if least else [0]
    results = {confidenceOutputFeatureName: scores, coordinatesOutputFeatureName: boxes}
    return {
        name: b.declare(
            b.pad(b.Gather(table, rows), [0], missing, axes=[0]),
            shape=[least if least == most > 0 else None, table.dims[1]],
        )
        for name, table in results.items()
    }
