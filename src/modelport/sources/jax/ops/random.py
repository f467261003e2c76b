"""Random numbers. Those of a generator with a state are the ones that XLA draws on a CPU."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import UINT64, Builder, DataType, Val
from modelport.ir.types import data_type
from modelport.ops import float_bits, philox, random, threefry
from modelport.ops.axes import merge_axes
from modelport.ops.gathering import positions
from modelport.sources.jax.interpreter import Site, op


@op("rng")
def rng(b: Builder, first: Val, second: Val, sizes: Val, *, rng_distribution: str) -> Val:
    """The bounds of a uniform distribution, or the mean and deviation of a normal one."""
    if rng_distribution == "NORMAL":
        return random.normal(b, sizes, first.dtype) * second + first
    if first.dtype.is_floating_point():
        return random.uniform(b, sizes, first.dtype) * (second - first) + first
    return random.integers(b, sizes, first, second)


@op("rng_bit_generator", "dynamic_rng_bit_generator")
def rng_bit_generator(
    b: Builder, state: Val, shape: Val | None = None, *, site: Site, rng_algorithm: str
) -> list[Val]:
    """The state is a key, and then a counter."""
    if rng_algorithm not in ("DEFAULT", "PHILOX", "THREE_FRY"):
        raise Refusal(f"the generator {quoted(rng_algorithm)} is unknown")
    if state.dtype != UINT64 or state.shape not in ((2,), (3,)):
        raise Refusal("its state must be two or three uint64")
    dtype, stated = site.dtype(1), site.operation.results[1].shape or ()
    sizes = b.vector(stated if shape is None else site.sizes(shape))
    draw = _threefry if rng_algorithm == "THREE_FRY" else _philox
    counter, bits = draw(b, state, sizes, data_type(f"uint{dtype.bitwidth}"))
    following = b.concat([state[:1], counter[: state.size(0) - 1]])
    return [following, float_bits.view(b, bits, dtype)]


def _philox(b: Builder, state: Val, sizes: Val, dtype: DataType) -> tuple[Val, Val]:
    """In a state of two numbers, the key is also the upper half of the counter."""
    stream = philox.Stream(state[:1], state[1:] if state.size(0) == 3 else state[::-1])
    each = 2 if dtype == UINT64 else 4
    blocks = (b.ReduceProd(b.vector(1, sizes)) + (each - 1)) / each
    return philox.advanced(b, stream, blocks)[0], philox.integers(b, stream, sizes, dtype)


def _threefry(b: Builder, state: Val, sizes: Val, dtype: DataType) -> tuple[Val, Val]:
    """The two words of a counter are neighbours on the first even axis, or else the longest."""

    def drawn(shape: Val) -> tuple[Val, Val, Val]:
        counters = b.cast(positions(b, shape), UINT64) + state[1]
        counter = b.concat([state[1:2] + b.cast(b.Size(counters), UINT64), state[2:]])
        return counter, *threefry.words(b, state[0], counters)

    if dtype == UINT64:
        counter, low, high = drawn(sizes)
        return counter, b.cast(low, UINT64) + b.cast(high, UINT64) * np.uint64(2**32)
    whole = sizes.ints("the shape of its result") or [1]
    axis = next((i for i, size in enumerate(whole) if size % 2 == 0), int(np.argmax(whole)))
    half = [(size + 1) // 2 if i == axis else size for i, size in enumerate(whole)]
    counter, *pair = drawn(b.vector(half))
    bits = b.slice(merge_axes(b, b.stack(pair, axis + 1), axis, axis + 2), 0, whole[axis], axis)
    return counter, b.cast(b.reshape(bits, sizes), dtype)
