"""What float16 can hold."""

from __future__ import annotations

import numpy as np

from modelport.ir.tensors import Tensor
from modelport.precision.chunks import chunks

LARGEST = 65504.0
SMALLEST = 2.0**-18  # below this, float16 keeps fewer than 7 bits


def largest_finite(tensor: Tensor) -> float:
    sizes = (np.abs(rows) for _, rows in chunks(tensor))
    return float(max((size.max(initial=0, where=size < np.inf) for size in sizes), default=0))
