"""ThreeFry 2x32, the counter-based generator of JAX and XLA."""

from __future__ import annotations

import numpy as np

from modelport.ir import UINT32, Builder, Val

_PARITY = np.uint32(0x1BD11BDA)
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def words(b: Builder, key: Val, counters: Val) -> tuple[Val, Val]:
    """Two uint32 for each counter. The key and the counters are uint64."""

    def halves(x: Val) -> list[Val]:
        return [b.cast(x, UINT32), b.cast(b.BitShift(x, 32, direction="RIGHT"), UINT32)]

    keys, (one, other) = halves(key), halves(counters)
    keys.append(b.BitwiseXor(b.BitwiseXor(*keys), _PARITY))
    one, other = one + keys[0], other + keys[1]
    for index in range(1, 6):
        for bits in _ROTATIONS[(index - 1) % 2]:
            one = one + other
            turned = other * np.uint32(2**bits) + b.BitShift(other, 32 - bits, direction="RIGHT")
            other = b.BitwiseXor(one, turned)
        one, other = one + keys[index % 3], other + (keys[(index + 1) % 3] + index)
    return one, other
