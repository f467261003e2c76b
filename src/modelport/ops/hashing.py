"""TensorFlow's 64-bit hashes of texts, and of integers by their digits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from modelport.ir import INT64, STRING, UINT64, Builder, Val
from modelport.ops import utf8

DEFAULT_KEY = 0xDECAFCAFFE

_K0, _K1, _K2 = map(np.uint64, (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_MURMUR = np.uint64(0xC6A4A7935BD1E995)
_SIP_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").tolist()
_POWERS_OF_TEN = np.array([10**n for n in range(20)], np.uint64)


def buckets(b: Builder, hashes: Val, count: int) -> Val:
    return b.cast(b.Mod(hashes, np.uint64(count)), INT64)


def fingerprint(b: Builder, x: Val) -> Val:
    """FarmHash's Fingerprint64, which has one formula for each range of lengths."""
    if x.dtype != STRING:
        return b.squeeze(_farm_up_to_32(b, _digits_of(b, x)), [-1])
    text, spread = _bytes_of(b, x)
    longest = _longest(b, text)

    def with_long_texts() -> list[Val]:
        long = b.Where(text.lengths > 64, _farm_long(b, text, longest), _farm_up_to_64(b, text))
        return [b.Where(text.lengths > 32, long, short)]

    short = _farm_up_to_32(b, text)
    return spread(b.if_(longest > 32, with_long_texts, lambda: [short])[0])


def sip_hash(b: Builder, x: Val, key: Sequence[int]) -> Val:
    """SipHash-2-4 with a key of two numbers."""
    text, spread = _bytes_of(b, b.cast(x, STRING))
    last, size = text.lengths / 8, b.cast(text.lengths, UINT64)

    def rounds(count: int, state: list[Val]) -> list[Val]:
        def half(v0: Val, v1: Val, v2: Val, v3: Val, one: int, other: int) -> list[Val]:
            v0, v2 = v0 + v1, v2 + v3
            v1 = b.BitwiseXor(_rotated(b, v1, 64 - one), v0)
            return [v2, v1, _rotated(b, v0, 32), b.BitwiseXor(_rotated(b, v3, 64 - other), v2)]

        for one, other in [(13, 16), (17, 21)] * count:
            state = half(state[0], state[1], state[2], state[3], one, other)
        return state

    def absorb(step: Val, *state: Val) -> tuple[None, list[Val], list[Val]]:
        word = text.word(step * 8) + size * np.uint64(2**56) * b.cast(b.Equal(last, step), UINT64)
        first, *rest = rounds(2, [*state[:3], b.BitwiseXor(state[3], word)])
        return None, _where(b, step <= last, [b.BitwiseXor(first, word), *rest], state), []

    start = [
        b.full(b.shape(size), np.uint64(constant ^ key[index % 2] % 2**64))
        for index, constant in enumerate(_SIP_START)
    ]
    state = b.loop(absorb, start, trips=_longest(b, text) / 8 + 1)
    state[2] = b.BitwiseXor(state[2], 0xFF)
    return spread(reduce(b.BitwiseXor, rounds(4, state)))


def murmur_hash(b: Builder, x: Val) -> Val:
    """MurmurHash64A, which TensorFlow calls Hash64."""
    text, spread = _bytes_of(b, x)

    def absorb(step: Val, state: Val) -> tuple[None, list[Val], list[Val]]:
        word, left = text.word(step * 8), text.lengths - step * 8
        word = b.Where(left >= 8, _mixed(b, word * _MURMUR) * _MURMUR, word)
        return None, _where(b, left > 0, [b.BitwiseXor(state, word) * _MURMUR], [state]), []

    start = b.BitwiseXor(b.cast(text.lengths, UINT64) * _MURMUR, np.uint64(DEFAULT_KEY))
    [state] = b.loop(absorb, [start], trips=(_longest(b, text) + 7) / 8)
    return spread(_mixed(b, _mixed(b, state) * _MURMUR))


def feature_hash(b: Builder, x: Val) -> Val:
    """What a feature brings into a cross: a text its fingerprint, and an integer itself."""
    return fingerprint(b, x) if x.dtype == STRING else b.cast(b.cast(x, INT64), UINT64)


def cross(b: Builder, hashes: Sequence[Val], key: int = DEFAULT_KEY) -> Val:
    """The hash of several features together, element by element."""
    result = b.const(np.uint64(key % 2**64))
    for x in hashes:
        joined = b.BitwiseXor(b.BitwiseXor(result, _MURMUR), _mixed(b, x * _MURMUR) * _MURMUR)
        result = _mixed(b, _mixed(b, joined * _MURMUR) * _MURMUR)
    return result


@dataclass(frozen=True)
class _Bytes:
    b: Builder
    lengths: Val  # with a last axis of size 1
    at: Callable[[Val], Val]  # the bytes at the places along that axis

    def word(self, start: Any, width: int = 8) -> Val:
        """`width` bytes of each text, as a little-endian number."""
        found = self.b.cast(self.at(self.b.const(np.arange(width)) + start), UINT64)
        return found @ (np.uint64(256) ** np.arange(width, dtype=np.uint64))[:, None]


def _bytes_of(b: Builder, x: Val) -> tuple[_Bytes, Callable[[Val], Val]]:
    """A row for each distinct text, and the way from their hashes to those of `x`.

    Outside a text, all bytes are 0.
    """
    texts, _, rows = b.node("Unique", b.concat([b.reshape(x, -1), [""]]), outputs=3)
    data, counts = utf8.encode(b, b.declare(texts, shape=[None]))
    data, lengths = b.pad(data, [0], [1]), b.unsqueeze(counts, [1])
    starts = b.unsqueeze(b.CumSum(counts, 0, exclusive=1), [1])

    def at(places: Val) -> Val:
        return b.Gather(data, b.Where((places >= 0) & (places < lengths), starts + places, -1))

    def spread(hashes: Val) -> Val:
        return b.reshape(b.Gather(hashes, rows[:-1]), b.shape(x))

    return _Bytes(b, lengths, at), spread


def _digits_of(b: Builder, x: Val) -> _Bytes:
    """The decimal form of integers, which needs no strings."""
    numbers = b.unsqueeze(b.cast(x, INT64), [-1])
    magnitude, signs = b.cast(b.Abs(numbers), UINT64), b.cast(numbers < 0, INT64)
    lengths = b.ReduceSum(b.cast(magnitude >= _POWERS_OF_TEN[1:], INT64), [-1]) + signs + 1

    def at(places: Val) -> Val:
        powers = b.Gather(_POWERS_OF_TEN, b.Clip(lengths - 1 - places, 0, 19))
        digits = b.cast(b.Mod(magnitude / powers, 10), INT64) + ord("0")
        return b.Where(b.Equal(places, signs - 1) & (signs > 0), ord("-"), digits)

    return _Bytes(b, lengths, at)


def _longest(b: Builder, text: _Bytes) -> Val:
    return b.ReduceMax(b.vector(0, text.lengths), keepdims=0)


def _where(b: Builder, condition: Val, new: Sequence[Val], old: Sequence[Val]) -> list[Val]:
    pairs = zip(new, old, strict=True)
    return [b.declare(b.Where(condition, x, y), shape=y.shape) for x, y in pairs]


def _mixed(b: Builder, value: Val) -> Val:
    return b.BitwiseXor(value, b.BitShift(value, 47, direction="RIGHT"))


def _rotated(b: Builder, value: Val, bits: int) -> Val:
    """To the right."""
    return b.BitShift(value, bits, direction="RIGHT") + value * np.uint64(2 ** (64 - bits))


def _of_pair(b: Builder, u: Val, v: Val, factor: Val) -> Val:
    return _mixed(b, b.BitwiseXor(v, _mixed(b, b.BitwiseXor(u, v) * factor)) * factor) * factor


def _of_four(b: Builder, words: Sequence[Val], shift: Any, factor: Val) -> tuple[Val, Val]:
    """The first half of the mix of four words, and its hash."""
    first, second, third, fourth = words
    u = _rotated(b, first + second, 43) + _rotated(b, third, 30) + fourth
    return u, _of_pair(b, u, first + _rotated(b, second + shift, 18) + third, factor)


def _farm_up_to_32(b: Builder, text: _Bytes) -> Val:
    lengths, word = text.lengths, text.word
    size = b.cast(lengths, UINT64)
    factor = size * 2 + _K2
    low, high = word(0, 1) + word(lengths / 2, 1) * 256, size + word(lengths - 1, 1) * 4
    result = _mixed(b, b.BitwiseXor(low * _K2, high * _K0)) * _K2
    result = b.Where(lengths > 0, result, _K2)
    of_halves = _of_pair(b, size + word(0, 4) * 8, word(lengths - 4, 4), factor)
    result = b.Where(lengths >= 4, of_halves, result)
    first, last = word(0), word(lengths - 8)
    u = _rotated(b, last, 37) * factor + first + _K2
    v = (_rotated(b, first + _K2, 25) + last) * factor
    result = b.Where(lengths >= 8, _of_pair(b, u, v, factor), result)
    words = [first * _K1, word(8), last * factor, word(lengths - 16) * _K2]
    return b.Where(lengths > 16, _of_four(b, words, _K2, factor)[1], result)


def _farm_up_to_64(b: Builder, text: _Bytes) -> Val:
    lengths, word = text.lengths, text.word
    factor, first = b.cast(lengths, UINT64) * 2 + _K2, word(0) * _K2
    outer = [first, word(8), word(lengths - 8) * factor, word(lengths - 16) * _K2]
    y, z = _of_four(b, outer, _K2, factor)
    back = [(y + word(lengths - 32)) * factor, (z + word(lengths - 24)) * factor]
    return _of_four(b, [word(16) * factor, word(24), *back], first, factor)[1]


def _farm_long(b: Builder, text: _Bytes, longest: Val) -> Val:
    """Whole blocks of 64 bytes, and then the last 64 bytes."""

    def weak(words: Sequence[Val], one: Val, other: Val) -> list[Val]:
        start = one + words[0]
        total = start + words[1] + words[2]
        turned = _rotated(b, other + start + words[3], 21) + _rotated(b, total, 44)
        return [total + words[3], turned + start]

    def block(start: Val, state: Sequence[Val], factor: Any, weight: int) -> list[Val]:
        x, y, z, v0, v1, w0, w1 = state
        words = [text.word(start + offset) for offset in range(0, 64, 8)]
        x = b.BitwiseXor(_rotated(b, x + y + v0 + words[1], 37) * factor, w1 * weight)
        y = _rotated(b, y + v1 + words[6], 42) * factor + v0 * weight + words[5]
        z = _rotated(b, z + w0, 33) * factor
        front, back = weak(words[:4], v1 * factor, x + w0), weak(words[4:], z + w1, y + words[2])
        return [z, y, x, *front, *back]

    def absorb(step: Val, *state: Val) -> tuple[None, list[Val], list[Val]]:
        following = block(step * 64, state, _K1, 1)
        return None, _where(b, step < (text.lengths - 1) / 64, following, state), []

    seed, zeros = b.const(81, UINT64), b.full(b.shape(text.lengths), 0, UINT64)
    y = zeros + seed * _K1 + 113
    start = [text.word(0) + seed * _K2, y, _mixed(b, y * _K2 + 113) * _K2, *[zeros] * 4]
    x, y, z, v0, v1, w0, w1 = b.loop(absorb, start, trips=(longest - 1) / 64)
    factor = b.BitwiseAnd(z, 0xFF) * 2 + _K1
    w0 = w0 + b.cast(b.BitwiseAnd(text.lengths - 1, 63), UINT64)
    state = [x, y, z, v0 + w0, v1, w0 * 2 + v0, w1]
    x, y, z, v0, v1, w0, w1 = block(text.lengths - 64, state, factor, 9)
    u = _of_pair(b, v0, w0, factor) + _mixed(b, y) * _K0 + z
    return _of_pair(b, u, _of_pair(b, v1, w1, factor) + x, factor)
