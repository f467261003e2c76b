"""What the cases for the operators of ML Programs are made of.

Arguments wrapped in `Fed` are inputs of the model, and the others constants. A case without `want`
is compared with the value that coremltools itself computes from constants.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.sources.coreml import references as ref
from tests.support import floats


@dataclass
class Fed:
    value: np.ndarray
    is_free: bool = False  # its first axis is also tried with a symbolic size


@dataclass
class Case:
    name: str
    arguments: dict
    want: Any = None
    ios: int = 18


def case(name, want=None, ios=18, /, **arguments):
    return Case(name, arguments, want, ios)


def ints(*values):
    return np.array(values, np.int32)


def image(name, want=None, ios=18, /, **arguments):
    return case(name, want, ios, x=Fed(X, True), **arguments)


X, M = floats(2, 4, 5, 6), floats(3, 4)
x, m = Fed(X, True), Fed(M, True)
AWKWARD = np.float32([[-2.5, -0.5, 0, 0.5], [1, 1.5, 2.5, 7]])
WHOLE, DIVISORS = ints([-7, 7, 6], [0, -6, 5]), ints(2, -2, 3)
C, D = floats(4), abs(floats(4, seed=1)) + 0.5
c, d = C[:, None, None], D[:, None, None]
W, W1, W3 = floats(6, 2, 3, 2), floats(2, 4, 2), floats(4, 3, 2, 3)
ROWS = ints([2, 0, -1, 1], [0, 0, 1, 2])
BOXES, SCORES = abs(floats(2, 9, 4)) + np.float32([0, 0, 1, 1]), abs(floats(2, 9, 3))
NMS = ref.padded_survivors(BOXES, SCORES, 0.2, 0, 12, False)
PLACES = floats(2, 3, 4, 2)
ROI = np.float32([[0, 1, 0, 3, 4], [0, 0, 2, 4, 5]])
STEPS, H, H2 = floats(4, 2, 3), floats(2, 2), floats(2, 2, seed=1)
LSTM, BACK = ([floats(8, 3, seed=n), floats(8, 2, seed=n), floats(8, seed=n)] for n in (0, 1))
GRU, RNN = ([floats(n, 3), floats(n, 2), floats(n)] for n in (6, 2))
CODES = (abs(floats(4, 6)) * 50).astype(np.int8)
MASK = floats(4, 6) > 0


def recurrent(name, want, weights, **arguments):
    named = dict(zip(("weight_ih", "weight_hh", "bias"), weights, strict=True))
    return case(name, want, **{"x": Fed(STEPS, True), "initial_h": Fed(H), **named, **arguments})


def resample(padding, scipy_mode, coordinates, aligned, pixels, sampling="bilinear"):
    order = int(sampling == "bilinear")
    want = [
        ref.sample(X[i], pixels[i, ..., 1], pixels[i, ..., 0], scipy_mode, order, 2) for i in (0, 1)
    ]
    return case(
        "resample",
        np.array(want),
        x=x,
        coordinates=Fed(PLACES, True),
        sampling_mode=sampling,
        padding_mode=padding,
        padding_value=2.0,
        coordinates_mode=coordinates,
        align_corners=aligned,
    )


def crops(mode, first=0):
    return np.array(
        [ref.bilinear(X[first, :, 1:4, 0:5], 2, 3, mode), ref.bilinear(X[0, :, :, 2:], 2, 3, mode)]
    )


def both_ways():
    ahead, back = ref.lstm(STEPS, H, H2, *LSTM), ref.lstm(STEPS[::-1], H2, H, *BACK)
    return [
        np.concatenate(pair, -1) for pair in zip(ahead, [back[0][::-1], *back[1:]], strict=True)
    ]


SMOOTH = "abs atan ceil cos cosh erf exp exp2 floor identity relu relu6 round sigmoid sign sin "
SMOOTH += "sinh softplus softsign square tan tanh inverse"
GRIDS = ("DEFAULT", "STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "OFFSET_CORNERS", "UNALIGN_CORNERS")
REDUCTIONS = "l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"
COMBINE = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
}
