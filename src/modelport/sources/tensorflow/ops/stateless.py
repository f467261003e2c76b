"""Random numbers that a seed determines, and that are therefore TensorFlow's own."""

from __future__ import annotations

from collections.abc import Callable

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT32, UINT64, Builder, DataType, Val
from modelport.ops import philox
from modelport.sources.tensorflow.handles import Variable
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op

PHILOX, AUTOMATIC = 1, 3

_DISTRIBUTIONS: dict[str, Callable[[Builder, philox.Stream, Val, DataType], Val]] = {
    "StatelessRandomNormal": philox.normal,
    "StatelessRandomUniform": philox.uniform,
    "StatelessRandomUniformFullInt": philox.integers,
    "StatelessTruncatedNormal": philox.truncated_normal,
}


def _stream(b: Builder, key: Val, counter: Val, algorithm: Val) -> philox.Stream:
    if algorithm.ints("its algorithm")[0] not in (PHILOX, AUTOMATIC):
        raise Refusal("of the random generators, only Philox is supported")
    return philox.Stream(b.reshape(key, 1), b.reshape(counter, -1))


@op("StatelessRandomGetAlg")
def algorithm(b: Builder) -> Val:
    return b.const(PHILOX, INT32)


@op("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg", harmless=["Tseed"])
def key_and_counter(b: Builder, seed: Val, *, op_type: str) -> list[Val]:
    stream = philox.seeded(b, b.reshape(seed, 2))
    return [stream.key, stream.counter, *([algorithm(b)] if op_type.endswith("Alg") else [])]


@op(*_DISTRIBUTIONS, harmless=["Tseed"])
def draw_from_seed(
    b: Builder, sizes: Val, seed: Val, *, dtype: DataType | None = None, op_type: str
) -> Val:
    dtype = dtype or (UINT64 if "Int" in op_type else FLOAT)
    return _DISTRIBUTIONS[op_type](b, philox.seeded(b, b.reshape(seed, 2)), sizes, dtype)


@op(*(f"{name}V2" for name in _DISTRIBUTIONS))
def draw(
    b: Builder,
    sizes: Val,
    key: Val,
    counter: Val,
    alg: Val,
    *,
    dtype: DataType | None = None,
    op_type: str,
) -> Val:
    dtype = dtype or (UINT64 if "Int" in op_type else FLOAT)
    distribution = _DISTRIBUTIONS[op_type.removesuffix("V2")]
    return distribution(b, _stream(b, key, counter, alg), sizes, dtype)


@op("StatelessRandomUniformInt", harmless=("Tseed", "dtype"))
def integers_from_seed(b: Builder, sizes: Val, seed: Val, low: Val, high: Val) -> Val:
    return philox.integers_between(b, philox.seeded(b, b.reshape(seed, 2)), sizes, low, high)


@op("StatelessRandomUniformIntV2", harmless=["dtype"])
def integers(b: Builder, sizes: Val, key: Val, counter: Val, alg: Val, low: Val, high: Val) -> Val:
    return philox.integers_between(b, _stream(b, key, counter, alg), sizes, low, high)


@op("StatelessShuffle")
def shuffle(b: Builder, x: Val, key: Val, counter: Val, alg: Val) -> Val:
    return x if x.shape == () else philox.shuffle(b, _stream(b, key, counter, alg), x)


@handle_op("RngReadAndSkip")
def read_and_skip(b: Builder, handle: Variable, alg: Val, count: Val, *, graph: Interpreter) -> Val:
    """A generator's variable holds its counter and then its key."""
    state = graph.tensor(handle)
    words = b.cast(state, UINT64)
    counter = philox.counter_after(b, _stream(b, words[2], words[:2], alg), count)
    graph.resources.write(handle, b.concat([b.cast(counter, state.dtype), state[2:]]))
    return state[:3]
