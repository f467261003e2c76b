"""Philox 4x32-10, and the numbers that TensorFlow's CPU kernels draw from it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from modelport.ir import DOUBLE, FLOAT, INT64, UINT64, Builder, DataType, Val

_FACTORS = np.array([0xD2511F53, 0xCD9E8D57], np.uint64)
_KEY_STEPS = np.array([0x9E3779B9, 0xBB67AE85], np.uint64)
_SEED_KEY = np.array([0x02461E29_3EC8F720], np.uint64)
_HALVES = np.array([0, 32], np.uint64)
_LOW_HALF = np.uint64(2**32 - 1)
_MANTISSA_BITS = {DataType.BFLOAT16: 7, DataType.FLOAT16: 10, FLOAT: 23, DOUBLE: 52}
_RESERVED_WORDS = 256  # for each number of a truncated distribution
_ATTEMPTS = 20  # fewer than four of so many fall within two deviations once in 10^19 times


@dataclass(frozen=True)
class Stream:
    key: Val  # one uint64
    counter: Val  # two uint64, the lower first


def seeded(b: Builder, seed: Val) -> Stream:
    """The stream of a seed of two integers."""
    counter = b.cast(b.cast(seed, INT64), UINT64)
    mix = _blocks(b, Stream(b.const(_SEED_KEY), counter), b.const([0]))
    pair = _joined(b, b.reshape(mix, 4))
    return Stream(pair[:1], pair * np.array([0, 1], np.uint64))


def uniform(b: Builder, stream: Stream, sizes: Val, dtype: DataType) -> Val:
    words = _words(b, stream, _count(b, sizes), is_wide=dtype == DOUBLE)
    return b.reshape(_fractions(b, words, dtype), b.vector(sizes))


def integers(b: Builder, stream: Stream, sizes: Val, dtype: DataType) -> Val:
    """Any integers of 32 or 64 bits."""
    words = _words(b, stream, _count(b, sizes), is_wide=dtype.bitwidth == 64)
    return b.reshape(b.cast(words, dtype), b.vector(sizes))


def integers_between(b: Builder, stream: Stream, sizes: Val, low: Val, high: Val) -> Val:
    words = _words(b, stream, _count(b, sizes), is_wide=low.dtype.bitwidth == 64)
    first, last = (b.cast(b.cast(x, INT64), UINT64) for x in (low, high))
    return b.reshape(b.cast(b.Mod(words, last - first) + first, low.dtype), b.vector(sizes))


def normal(b: Builder, stream: Stream, sizes: Val, dtype: DataType) -> Val:
    count = _count(b, sizes)
    words = _words(b, stream, count + b.Mod(count, 2), is_wide=dtype == DOUBLE)
    return b.reshape(b.cast(_box_muller(b, words, dtype)[:count], dtype), b.vector(sizes))


def truncated_normal(b: Builder, stream: Stream, sizes: Val, dtype: DataType) -> Val:
    """Each small group has its own part of the stream, and takes the first numbers that fit."""
    count, group = _count(b, sizes), 2 if dtype == DOUBLE else 4
    starts = b.arange((count + (group - 1)) / group) * (group * _RESERVED_WORDS // 4)
    offsets = b.reshape(b.unsqueeze(starts, [1]) + np.arange(_ATTEMPTS // group), -1)
    words = b.reshape(_blocks(b, stream, offsets), -1)
    drawn = _box_muller(b, _joined(b, words) if dtype == DOUBLE else words, dtype)
    drawn = b.reshape(drawn, -1, _ATTEMPTS)
    ranks = b.Where(b.Abs(drawn) < 2, 0, _ATTEMPTS) + np.arange(_ATTEMPTS)
    _, places = b.node("TopK", ranks, [group], outputs=2, largest=0)
    kept = b.reshape(b.GatherElements(drawn, places, axis=1), -1)[:count]
    return b.reshape(b.cast(kept, dtype), b.vector(sizes))


def shuffle(b: Builder, stream: Stream, x: Val) -> Val:
    """The rows after a Fisher-Yates shuffle."""
    count = b.scalar(b.dim(x, 0))
    rows = b.arange(count)
    partners = rows + b.Mod(b.cast(_words(b, stream, count, is_wide=False), INT64), count - rows)

    def swap(step: Val, order: Val) -> tuple[None, list[Val], list[Val]]:
        pair = b.vector(step, partners[step])
        return None, [b.ScatterElements(order, pair, b.Gather(order, b.Gather(pair, [1, 0])))], []

    return b.Gather(x, b.loop(swap, [rows], trips=count)[0])


def counter_after(b: Builder, stream: Stream, count: Val) -> Val:
    """The counter beyond all that so many numbers of any distribution may use."""
    return advanced(b, stream, b.vector(count) * _RESERVED_WORDS)[0]


def advanced(b: Builder, stream: Stream, offsets: Val) -> Val:
    """The counter after each of these numbers of blocks."""
    lower = stream.counter[:1] + b.cast(offsets, UINT64)
    return b.stack([lower, stream.counter[1:2] + b.cast(lower < stream.counter[:1], UINT64)], 1)


def _count(b: Builder, sizes: Val) -> Val:
    return b.ReduceProd(b.vector(1, sizes), keepdims=0)


def _blocks(b: Builder, stream: Stream, offsets: Val) -> Val:
    """For each offset from the counter, four words of 32 bits, as `[N, 2, 2]` of uint64."""

    def high(x: Val) -> Val:
        return b.BitShift(x, 32, direction="RIGHT")

    counters = advanced(b, stream, offsets)
    even, odd = b.BitwiseAnd(counters, _LOW_HALF), high(counters)
    key = b.BitShift(stream.key, _HALVES, direction="RIGHT")
    for index in range(10):
        products = b.Gather(even * _FACTORS, [1, 0], axis=1)
        mixed = b.BitwiseXor(b.BitwiseXor(high(products), odd), key + _KEY_STEPS * np.uint64(index))
        even, odd = b.BitwiseAnd(mixed, _LOW_HALF), products
    return b.stack([even, b.BitwiseAnd(odd, _LOW_HALF)], 2)


def _joined(b: Builder, words: Val) -> Val:
    return words[::2] + words[1::2] * np.uint64(2**32)


def _words(b: Builder, stream: Stream, count: Val, *, is_wide: bool) -> Val:
    """The first numbers of 32 bits, or of 64."""
    each = 2 if is_wide else 4
    words = b.reshape(_blocks(b, stream, b.arange((count + (each - 1)) / each)), -1)
    return (_joined(b, words) if is_wide else words)[:count]


def _fractions(b: Builder, words: Val, dtype: DataType) -> Val:
    """Numbers from 0 up to 1, whose mantissas are the low bits."""
    if dtype == DOUBLE:  # here the first word is the upper one
        words = b.BitShift(words, 32, direction="RIGHT") + words * np.uint64(2**32)
    steps = 2 ** _MANTISSA_BITS[dtype]
    return b.Mul(b.cast(b.BitwiseAnd(words, np.uint64(steps - 1)), dtype), 1 / steps)


def _box_muller(b: Builder, words: Val, dtype: DataType) -> Val:
    fractions = _fractions(b, words, DOUBLE if dtype == DOUBLE else FLOAT)
    radius = b.Sqrt(b.Log(b.Max(fractions[::2], 1e-7)) * -2)
    angle = b.cast(b.cast(fractions[1::2], DOUBLE) * (2 * math.pi), fractions.dtype)
    return b.reshape(b.stack([b.Sin(angle) * radius, b.Cos(angle) * radius], 1), -1)
