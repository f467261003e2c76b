"""TensorFlow's hashes of integers: FarmHash's Fingerprint64 of their digits, and crosses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import INT64, UINT64, Builder, Val

_K0, _K1, _K2 = map(np.uint64, (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_CROSS, _CROSS_KEY = np.uint64(0xC6A4A7935BD1E995), np.uint64(0xDECAFCAFFE)
_POWERS_OF_TEN = np.array([10**n for n in range(20)], np.uint64)


def integer_buckets(b: Builder, x: Val, count: int) -> Val:
    """`StringToHashBucketFast(AsString(x))`, as int64."""
    return b.cast(b.Mod(_fingerprint(b, b.cast(x, INT64)), np.uint64(count)), INT64)


def cross_buckets(b: Builder, features: Sequence[Val], count: int) -> Val:
    """`tf.sparse.cross_hashed` of integers, element by element, as int64."""
    result = b.const(_CROSS_KEY)
    for x in features:
        part = _mixed(b, b.cast(b.cast(x, INT64), UINT64) * _CROSS) * _CROSS
        result = _mixed(
            b, _mixed(b, b.BitwiseXor(b.BitwiseXor(result, _CROSS), part) * _CROSS) * _CROSS
        )
    return b.cast(b.Mod(result, np.uint64(count)), INT64)


def _mixed(b: Builder, value: Val) -> Val:
    return b.BitwiseXor(value, b.BitShift(value, 47, direction="RIGHT"))


def _fingerprint(b: Builder, x: Val) -> Val:
    numbers = b.unsqueeze(x, [-1])
    magnitude, signs = b.cast(b.Abs(numbers), UINT64), b.cast(numbers < 0, INT64)
    lengths = b.ReduceSum(b.cast(magnitude >= _POWERS_OF_TEN[1:], INT64), [-1]) + signs + 1
    size = b.cast(lengths, UINT64)
    factor = size * 2 + _K2

    def fetch(start: Any, width: int) -> Val:
        """`width` characters of the text, as a little-endian number."""
        places = b.const(np.arange(width)) + start
        powers = b.Gather(_POWERS_OF_TEN, b.Clip(lengths - 1 - places, 0, 19))
        digits = b.cast(b.Mod(magnitude / powers, 10), INT64) + ord("0")
        characters = b.cast(
            b.Where(b.Equal(places, signs - 1) & (signs > 0), ord("-"), digits), UINT64
        )
        return characters @ (np.uint64(256) ** np.arange(width, dtype=np.uint64))[:, None]

    def rotated(value: Val, bits: int) -> Val:
        return b.BitShift(value, bits, direction="RIGHT") + value * np.uint64(2 ** (64 - bits))

    def of_pair(u: Val, v: Val) -> Val:
        return _mixed(b, b.BitwiseXor(v, _mixed(b, b.BitwiseXor(u, v) * factor)) * factor) * factor

    # The hash has one formula for each range of lengths.
    low, high = fetch(0, 1) + fetch(lengths / 2, 1) * 256, size + fetch(lengths - 1, 1) * 4
    result = _mixed(b, b.BitwiseXor(low * _K2, high * _K0)) * _K2
    result = b.Where(lengths >= 4, of_pair(size + fetch(0, 4) * 8, fetch(lengths - 4, 4)), result)
    first, last = fetch(0, 8), fetch(lengths - 8, 8)
    u, v = rotated(last, 37) * factor + first + _K2, (rotated(first + _K2, 25) + last) * factor
    result = b.Where(lengths >= 8, of_pair(u, v), result)
    first, second, last = first * _K1, fetch(8, 8), last * factor
    u = rotated(first + second, 43) + rotated(last, 30) + fetch(lengths - 16, 8) * _K2
    v = first + rotated(second + _K2, 18) + last
    return b.squeeze(b.Where(lengths > 16, of_pair(u, v), result), [-1])
