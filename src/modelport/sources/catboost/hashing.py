"""CatBoost's hash of a category: the low half of CityHash64 in its first version.

The packages on PyPI implement later versions, which give other numbers.
"""

from __future__ import annotations

_MASK = 2**64 - 1
_K0, _K1 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273
_K2, _K3 = 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_MIXER, _MURMUR = 0x9DDFEA08EB382D69, 0xC6A4A7935BD1E995


def category_hash(text: str) -> int:
    """The hash as a signed 32-bit number."""
    data = text.encode("utf-8", "surrogateescape")
    method = _short if len(data) <= 32 else _medium if len(data) <= 64 else _long
    return (method(data) + 2**31) % 2**32 - 2**31


def _word(data: bytes, start: int, size: int = 8) -> int:
    return int.from_bytes(data[start:][:size], "little")


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _pair(low: int, high: int) -> int:
    return _fold((high ^ _fold((low ^ high) * _MIXER)) * _MIXER) * _MIXER


def _short(data: bytes) -> int:
    size = len(data)
    if size > 16:
        head, second = _word(data, 0) * _K1, _word(data, 8)
        tail, before = _word(data, -8) * _K2, _word(data, -16) * _K0
        low = _rotate(head - second, 43) + _rotate(tail, 30) + before
        return _pair(low, head + _rotate(second ^ _K3, 20) - tail + size)
    if size > 8:
        return _pair(_word(data, 0), _rotate(_word(data, -8) + size, size)) ^ _word(data, -8)
    if size > 3:
        return _pair(size + 8 * _word(data, 0, 4), _word(data, -4, 4))
    if size:
        return _fold((data[0] + 256 * data[size // 2]) * _K2 ^ (size + 4 * data[-1]) * _K3) * _K2
    return _K2


def _medium(data: bytes) -> int:
    def half(first: int, second: int, third: int, last: int) -> tuple[int, int]:
        turned = _rotate(first + last, 52) + _rotate(first, 37) + _rotate(first + second, 7)
        return first + second + third + last, turned + _rotate(first + second + third, 31)

    seed = _word(data, 0) + (len(data) + _word(data, -16)) * _K0
    front = half(seed, *(_word(data, at) for at in (8, 16, 24)))
    back = half(_word(data, 16) + _word(data, -32), *(_word(data, at) for at in (-24, -16, -8)))
    mixed = _fold((front[0] + back[1]) * _K2 + (back[0] + front[1]) * _K0)
    return _fold(mixed * _K0 + front[1]) * _K2


def _block(data: bytes, one: int, other: int) -> tuple[int, int]:
    first, second, third, last = (_word(data, at) for at in range(0, 32, 8))
    start = one + first
    total = start + second + third
    turned = _rotate(other + start + last, 21) + _rotate(total, 44)
    return (total + last) & _MASK, (turned + start) & _MASK


def _long(data: bytes) -> int:
    y = _word(data, -16) ^ _K1
    v, w = _block(data[-64:], len(data), y), _block(data[-32:], len(data) * _K1, _K0)
    z = (_word(data, -56) ^ _K0) + _fold(v[1]) * _K1
    x, y = _rotate(z + _word(data, 0), 39) * _K1, _rotate(y, 33) * _K1
    for start in range(0, len(data) - 64, 64):
        chunk = data[start : start + 64]
        x = _rotate(x + y + v[0] + _word(chunk, 16), 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + _word(chunk, 48), 42) * _K1 ^ v[0]
        z = _rotate(z ^ w[0], 33)
        v, w = _block(chunk, v[1] * _K1, x + w[0]), _block(chunk[32:], z + w[1], y)
        x, z = z, x
    return _pair(_pair(v[0], w[0]) + _fold(y) * _K1 + z, _pair(v[1], w[1]) + x)


def murmur_hash(data: bytes, seed: int) -> int:
    """MurmurHash64A, by which a dictionary holds its words."""
    state, whole = (seed ^ len(data) * _MURMUR) & _MASK, len(data) // 8 * 8
    for start in range(0, whole, 8):
        state = (state ^ _fold(_word(data, start) * _MURMUR) * _MURMUR) * _MURMUR & _MASK
    if whole < len(data):
        state = (state ^ _word(data, whole)) * _MURMUR
    return _fold(_fold(state) * _MURMUR)
