"""A model's inputs and outputs: their declared types, and the values that stand for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.ir import (
    DOUBLE,
    FLOAT,
    FLOAT16,
    INT8,
    INT32,
    INT64,
    STRING,
    Builder,
    DataType,
    Val,
)
from modelport.ir.types import MapType
from modelport.ops.axes import fixed_count
from modelport.sources.coreml.schema import chosen, label, text

_SCALARS = {"int64Type": INT64, "doubleType": DOUBLE, "stringType": STRING}
_ARRAYS = {"FLOAT32": FLOAT, "DOUBLE": DOUBLE, "FLOAT16": FLOAT16, "INT32": INT32, "INT8": INT8}

MAX_SIZE = 2**56

Dims = tuple[int | None, ...]


@dataclass(frozen=True)
class Declared:
    """What a description says of a feature. `dims` is None if it gives no shape."""

    name: str
    kind: str  # scalar, array, image, dictionary or sequence
    dtype: Any = None
    dims: Dims | None = None
    colours: str = ""
    is_optional: bool = False


@dataclass(frozen=True)
class Feature:
    """A value between models. If it `is_batched`, it has an axis before its declared shape."""

    value: Val
    is_batched: bool
    classes: Sequence[Any] | None = None  # the keys, if it is a dictionary of probabilities

    def batched(self, b: Builder) -> Val:
        return self.value if self.is_batched else b.unsqueeze(self.value, [0])

    def exact(self, b: Builder) -> Val:
        return b.squeeze(self.value, [0]) if self.is_batched else self.value


def declared(description: Any) -> Declared:
    name, (kind, details) = text(description.name), chosen(description.type)
    found = Declared(name, "sequence", is_optional=description.type.isOptional)
    if kind in _SCALARS:
        return replace(found, kind="scalar", dtype=_SCALARS[kind], dims=(1,))
    if kind == "imageType":
        colours = label(details, "colorSpace")
        dims = (3 if colours in ("RGB", "BGR") else 1, *_image_sizes(details))
        return replace(found, kind="image", dtype=FLOAT, dims=dims, colours=colours)
    if kind == "dictionaryType":
        keys = STRING if details.HasField("stringKeyType") else INT64
        return replace(found, kind="dictionary", dtype=MapType(keys, FLOAT))
    if kind in ("multiArrayType", "stateType"):
        array = details.arrayType if kind == "stateType" else details
        dtype = _ARRAYS.get(label(array, "dataType"))
        return replace(found, kind="array", dtype=dtype, dims=_array_sizes(array) or None)
    return found


def _common(shapes: Sequence[Sequence[int]]) -> Dims:
    if len(set(map(len, shapes))) != 1:
        return ()
    return tuple(
        sizes[0] if len(set(sizes)) == 1 and 0 < sizes[0] < MAX_SIZE else None
        for sizes in zip(*shapes, strict=True)
    )


def _spanned(ranges: Sequence[Any]) -> Dims:
    return _common([[span.lowerBound for span in ranges], [span.upperBound for span in ranges]])


def _image_sizes(image: Any) -> Dims:
    if image.HasField("imageSizeRange"):
        return _spanned([image.imageSizeRange.heightRange, image.imageSizeRange.widthRange])
    return _common([(size.height, size.width) for size in image.enumeratedSizes.sizes or [image]])


def _array_sizes(array: Any) -> Dims:
    if array.HasField("shapeRange"):
        return _spanned(array.shapeRange.sizeRanges)
    return _common([entry.shape for entry in array.enumeratedShapes.shapes or [array]])


def conform(b: Builder, feature: Feature, wanted: Declared) -> Feature:
    """A result in its declared type and, if that only regroups its values, its declared shape."""
    y = feature.value
    if y.is_poisoned or not isinstance(wanted.dtype, DataType):
        return feature
    if (y.dtype == STRING) != (wanted.dtype == STRING):
        raise ModelportError(f"the model is damaged: {quoted(wanted.name)} has the wrong type")
    if feature.is_batched and wanted.dims and y.shape:
        count = fixed_count(wanted.dims)
        if count and count == fixed_count(y.dims[1:]):
            y = b.reshape(y, b.dim(y, 0), wanted.dims)
    return replace(feature, value=b.cast(y, wanted.dtype))


def as_pixels(b: Builder, y: Val, image: Declared) -> Val:
    """What an image can hold of these values: whole numbers from 0 to 255, unless it is float16."""
    return y if image.colours == "GRAYSCALE_FLOAT16" else b.Round(b.Clip(y, 0.0, 255.0))


def class_labels(given: dict[str, Any]) -> list[Any]:
    """The labels among the fields of a classifier."""
    found = given.get("stringClassLabels") or given.get("int64ClassLabels")
    return [] if found is None else [text(name) for name in found.vector]
