"""Random numbers. They follow TensorFlow's distributions, but no runtime repeats its streams."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import DOUBLE, FLOAT, INT64, Builder, DataType, Val
from modelport.ops import gathering
from modelport.ops.reduction import any_
from modelport.sources.tensorflow.interpreter import op

_SEEDS = ("seed", "seed2")


def _note(b: Builder) -> None:
    b.note("The model draws random numbers. They follow the source's distribution, not its seed.")


def _draw(b: Builder, kind: str, sizes: Any, dtype: DataType) -> Val:
    _note(b)
    drawn = DOUBLE if dtype == DOUBLE else FLOAT
    return b.cast(b.node(f"Random{kind}Like", b.full(sizes, 0, drawn))[0], dtype)


@op("RandomUniform", "RandomStandardNormal", harmless=_SEEDS)
def draw(b: Builder, sizes: Val, *, dtype: DataType, op_type: str) -> Val:
    return _draw(b, "Uniform" if op_type == "RandomUniform" else "Normal", sizes, dtype)


@op("TruncatedNormal", harmless=_SEEDS)
def truncated_normal(b: Builder, sizes: Val, *, dtype: DataType) -> Val:
    def redraw(step: Val, x: Val) -> tuple[Val, list[Val], list[Val]]:
        y = b.Where(b.Abs(x) >= 2, _draw(b, "Normal", sizes, dtype), x)
        return any_(b, b.reshape(b.Abs(y) >= 2, -1), [0]), [y], []

    return b.loop(redraw, [b.full(sizes, 2, dtype)], condition=True)[0]


def _below(b: Builder, sizes: Any, limit: Val) -> Val:
    return b.cast(b.Floor(_draw(b, "Uniform", sizes, DOUBLE) * b.cast(limit, DOUBLE)), limit.dtype)


@op("RandomUniformInt", harmless=(*_SEEDS, "Tout"))
def uniform_integers(b: Builder, sizes: Val, low: Val, high: Val) -> Val:
    return b.cast(
        _below(b, sizes, b.cast(high, INT64) - b.cast(low, INT64)) + b.cast(low, INT64), low.dtype
    )


@op("RandomShuffle", harmless=_SEEDS)
def shuffle(b: Builder, x: Val) -> Val:
    return b.Gather(x, gathering.sort_order(b, _draw(b, "Uniform", b.dim(x, 0), DOUBLE)))


@op("Multinomial", harmless=_SEEDS)
def multinomial(b: Builder, logits: Val, count: Val, *, output_dtype: DataType = INT64) -> Val:
    if count.is_const:
        _note(b)
        return b.Multinomial(
            b.cast(logits, FLOAT), sample_size=count.ints("")[0], dtype=output_dtype
        )
    noise = _draw(b, "Uniform", [b.dim(logits, 0), count, b.dim(logits, 1)], DOUBLE)
    gumbel = b.unsqueeze(b.cast(logits, DOUBLE), [1]) - b.Log(-b.Log(noise))
    return b.cast(b.ArgMax(gumbel, axis=2, keepdims=0), output_dtype)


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
    aspect = low + _draw(b, "Uniform", [max_attempts], FLOAT) * (high - low)
    tallest = b.Min(b.Round(b.Sqrt(most / aspect)), b.Floor((width + 0.499) / aspect), height)
    shortest = b.Min(b.Round(b.Sqrt(least / aspect)), tallest)
    rows = shortest + _below(b, [max_attempts], tallest - shortest + 1)
    sides = b.stack([rows, b.Round(rows * aspect)], 1)
    corner = _below(b, [max_attempts, 2], b.Relu(extent - sides))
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
