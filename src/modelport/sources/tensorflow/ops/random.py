"""Random numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from modelport.ir import FLOAT, INT64, Builder, DataType, Val
from modelport.ops import random
from modelport.ops.reduction import any_
from modelport.sources.tensorflow.interpreter import op

_SEEDS = ("seed", "seed2")


_DISTRIBUTIONS: dict[str, Callable[[Builder, Val, DataType], Val]] = {
    "RandomStandardNormal": random.normal,
    "RandomUniform": random.uniform,
    "TruncatedNormal": random.truncated_normal,
}

op("RandomShuffle", harmless=_SEEDS)(random.permutation)
op("RandomUniformInt", harmless=(*_SEEDS, "Tout"))(random.integers)


@op(*_DISTRIBUTIONS, harmless=_SEEDS)
def draw(b: Builder, sizes: Val, *, dtype: DataType, op_type: str) -> Val:
    return _DISTRIBUTIONS[op_type](b, sizes, dtype)


@op("Multinomial", harmless=_SEEDS)
def multinomial(b: Builder, logits: Val, count: Val, *, output_dtype: DataType = INT64) -> Val:
    return random.categorical(b, logits, count, output_dtype)


@op(
    "SampleDistortedBoundingBox",
    "SampleDistortedBoundingBoxV2",
    harmless=(*_SEEDS, "use_image_if_no_bounding_boxes"),
)
def sample_box(
    b: Builder,
    size: Val,
    boxes: Val,
    covered: Val | None = None,
    *,
    min_object_covered: float = 0.1,
    aspect_ratio_range: Sequence[float] = (0.75, 1.33),
    area_range: Sequence[float] = (0.05, 1.0),
    max_attempts: int = 100,
) -> list[Val]:
    """All attempts are drawn at once. The first good one counts, or else the whole image."""
    extent = b.cast(size[:2], FLOAT)
    height, width = extent[0], extent[1]
    least, most = (height * width * share for share in area_range)
    low, high = aspect_ratio_range
    aspect = low + random.uniform(b, [max_attempts]) * (high - low)
    tallest = b.Min(b.Round(b.Sqrt(most / aspect)), b.Floor((width + 0.499) / aspect), height)
    shortest = b.Min(b.Round(b.Sqrt(least / aspect)), tallest)
    rows = shortest + random.below(b, [max_attempts], tallest - shortest + 1)
    sides = b.stack([rows, b.Round(rows * aspect)], 1)
    corner = random.below(b, [max_attempts, 2], b.Relu(extent - sides))
    area = b.ReduceProd(sides, [1], keepdims=0)
    objects = b.reshape(boxes, -1, 4)
    objects = b.concat([objects, b.const([[0.0, 0.0, 1.0, 1.0]])])[: b.Max(b.dim(objects, 0), 1)]
    start, end = (b.Floor(objects[:, i : i + 2] * extent) for i in (0, 2))
    shared = b.Relu(
        b.Min(end, b.unsqueeze(corner + sides, [1])) - b.Max(start, b.unsqueeze(corner, [1]))
    )
    whole = b.ReduceProd(end - start, [1], keepdims=0)
    enough = b.ReduceProd(shared, [2], keepdims=0) >= whole * (
        min_object_covered if covered is None else covered
    )
    good = (
        any_(b, enough & (whole >= 1), [1])
        & (area >= b.Max(least, 1))
        & (area <= most)
        & (sides[:, 1] <= width)
    )
    first = b.ArgMax(b.pad(b.cast(good, INT64), [0], [1], value=1), keepdims=0)
    corner, sides = b.pad(corner, [0], [1], axes=[0])[first], b.concat([sides, extent[None]])[first]
    begin, lengths = (
        b.pad(b.cast(v, size.dtype), [0], [1], value=last) for v, last in ((corner, 0), (sides, -1))
    )
    return [
        begin,
        lengths,
        b.reshape(b.concat([corner / extent, (corner + sides) / extent]), 1, 1, 4),
    ]
