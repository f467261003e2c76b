"""Working through a weight a few rows at a time, so that none has to fit in memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from modelport.ir import DataType
from modelport.ir.tensors import Array, Streamed, Tensor, to_array

CHUNK = 2**22  # elements


def chunks(tensor: Tensor) -> Iterator[tuple[slice, Array]]:
    """Runs of whole rows, each with its place along the first axis. A scalar is one row."""
    count, *rest = tensor.shape or (1,)
    rows = max(CHUNK // max(math.prod(rest), 1), 1)
    places = (slice(start, min(start + rows, count)) for start in range(0, count, rows))
    if not isinstance(tensor, Streamed):
        array = np.atleast_1d(to_array(tensor))
        yield from ((place, array[place]) for place in places)
        return
    pieces, held, dtype = iter(tensor.pieces()), bytearray(), tensor.dtype.numpy()
    for place in places:
        size = (place.stop - place.start) * math.prod(rest) * dtype.itemsize
        while len(held) < size:
            held += next(pieces)
        yield place, np.frombuffer(held[:size], dtype).reshape(place.stop - place.start, *rest)
        del held[:size]
    for _ in pieces:  # a source verifies its checksum once it has given everything
        pass


def mapped(tensor: Tensor, change: Callable[[slice, Array], Array], dtype: DataType) -> Tensor:
    """A tensor of the same shape, computed chunk by chunk when it is needed."""

    def pieces() -> Iterator[bytes]:
        for place, rows in chunks(tensor):
            yield change(place, rows).astype(dtype.numpy(), copy=False).tobytes()

    return Streamed(pieces, dtype, tensor.shape)
