"""Random numbers. They follow the source's distributions, but no target repeats its streams."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import DOUBLE, FLOAT, INT64, Builder, DataType, Val
from modelport.ops.reduction import any_
from modelport.ops.sorting import argsort

Sizes = Val | Sequence[int | Val]


def _note(b: Builder) -> None:
    b.note("The model draws random numbers. They follow the source's distribution, not its seed.")


def _blank(b: Builder, sizes: Sizes, dtype: DataType) -> Val:
    _note(b)
    return b.full(sizes, 0, DOUBLE if dtype == DOUBLE else FLOAT)


def normal(
    b: Builder,
    sizes: Sizes,
    dtype: DataType = FLOAT,
    *,
    mean: float | None = None,
    deviation: float | None = None,
    seed: float | None = None,
) -> Val:
    drawn = b.RandomNormalLike(_blank(b, sizes, dtype), mean=mean, scale=deviation, seed=seed)
    return b.cast(drawn, dtype)


def uniform(
    b: Builder,
    sizes: Sizes,
    dtype: DataType = FLOAT,
    *,
    low: float | None = None,
    high: float | None = None,
    seed: float | None = None,
) -> Val:
    return b.cast(
        b.RandomUniformLike(_blank(b, sizes, dtype), low=low, high=high, seed=seed), dtype
    )


def truncated_normal(b: Builder, sizes: Sizes, dtype: DataType = FLOAT) -> Val:
    """Values beyond two deviations are drawn again."""

    def redraw(step: Val, x: Val) -> tuple[Val, list[Val], list[Val]]:
        y = b.Where(b.Abs(x) >= 2, normal(b, sizes, dtype), x)
        return any_(b, b.reshape(b.Abs(y) >= 2, -1), [0]), [y], []

    return b.loop(redraw, [b.full(sizes, 2, dtype)], condition=True)[0]


def below(b: Builder, sizes: Sizes, limit: Val) -> Val:
    """Whole numbers from 0 up to `limit`, in its type."""
    return b.cast(b.Floor(uniform(b, sizes, DOUBLE) * b.cast(limit, DOUBLE)), limit.dtype)


def integers(b: Builder, sizes: Sizes, low: Val, high: Val) -> Val:
    first = b.cast(low, INT64)
    return b.cast(below(b, sizes, b.cast(high, INT64) - first) + first, low.dtype)


def permutation(b: Builder, x: Val) -> Val:
    """The rows in any order."""
    return b.Gather(x, argsort(b, uniform(b, b.dim(x, 0), DOUBLE), nan_is_unordered=True))


def categorical(
    b: Builder, logits: Val, count: Val, dtype: DataType = INT64, *, seed: float | None = None
) -> Val:
    """`count` classes for each row of a matrix."""
    if count.is_const:
        _note(b)
        wide = logits if logits.dtype == DOUBLE else b.cast(logits, FLOAT)
        return b.Multinomial(wide, sample_size=count.ints("")[0], dtype=dtype, seed=seed)
    noise = uniform(b, [b.dim(logits, 0), count, b.dim(logits, 1)], DOUBLE, seed=seed)
    gumbel = b.unsqueeze(b.cast(logits, DOUBLE), [1]) - b.Log(-b.Log(noise))
    return b.cast(b.ArgMax(gumbel, axis=2, keepdims=0), dtype)
