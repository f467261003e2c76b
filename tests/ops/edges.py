"""Awkward values, and each elementwise operation with the function that defines it."""

import itertools
from functools import partial

import numpy as np
import scipy.special

from modelport.ops import arithmetic, bits, special


def floats(dtype):
    limits = np.finfo(dtype)
    sizes = [
        0,
        limits.tiny,
        1e-25,
        1e-9,
        0.1,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        7.25,
        9,
        30,
        1e20,
        limits.max,
    ]
    return np.array([*sizes, np.inf, *(-size for size in sizes[1:]), -np.inf, np.nan], dtype)


def integers(dtype):
    limits = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 31, 32, 63, 64, 100, limits.max // 2 + 1, limits.max]
    return np.array(
        values + [-v for v in values[1:]] + [limits.min] if limits.min else values, dtype
    )


def pairs(values):
    return [part.ravel() for part in np.meshgrid(values, values)]


def round_away(x):
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


UNARY = {
    "arccosh": (special.arccosh, np.arccosh),
    "arcsinh": (special.arcsinh, np.arcsinh),
    "arctanh": (special.arctanh, np.arctanh),
    "cbrt": (arithmetic.cbrt, np.cbrt),
    "cosh": (special.cosh, np.cosh),
    "digamma": (special.digamma, scipy.special.digamma),
    "erf": (special.erf, scipy.special.erf),
    "erfc": (special.erfc, scipy.special.erfc),
    "erfinv": (special.erfinv, scipy.special.erfinv),
    "exp2": (special.exp2, np.exp2),
    "expit": (special.expit, scipy.special.expit),
    "expm1": (special.expm1, np.expm1),
    "gammaln": (special.gammaln, lambda x: scipy.special.gammaln(np.where(x == -np.inf, 0, x))),
    "isfinite": (arithmetic.isfinite, np.isfinite),
    "log10": (special.log10, np.log10),
    "log1p": (special.log1p, np.log1p),
    "log2": (special.log2, np.log2),
    "nan_to_num": (arithmetic.nan_to_num, np.nan_to_num),
    "ndtr": (special.ndtr, scipy.special.ndtr),
    "ndtri": (special.ndtri, scipy.special.ndtri),
    "round": (arithmetic.round_, np.round),
    "round_away": (partial(arithmetic.round_, halves="away"), round_away),
    "rsqrt": (arithmetic.rsqrt, lambda x: 1 / np.sqrt(x)),
    "sinh": (special.sinh, np.sinh),
    "softplus": (special.softplus, partial(np.logaddexp, 0)),
    "trunc": (arithmetic.trunc, np.trunc),
}
BINARY = {
    "arctan2": (special.arctan2, np.arctan2),
    "divide_no_nan": (arithmetic.divide_no_nan, lambda x, y: np.where(y == 0, 0, x / y)),
    "floor_divide": (arithmetic.floor_divide, np.floor_divide),
    "fmod": (arithmetic.fmod, np.fmod),
    "heaviside": (arithmetic.heaviside, np.heaviside),
    "hypot": (arithmetic.hypot, np.hypot),
    "isclose": (arithmetic.isclose, np.isclose),
    "logaddexp": (special.logaddexp, np.logaddexp),
    "remainder": (arithmetic.remainder, np.remainder),
    "xlogy": (special.xlogy, lambda x, y: np.where(x == 0, 0, x * np.log(y))),
}
ON_INTEGERS = {
    "floor_divide": (arithmetic.floor_divide, np.floor_divide),
    "fmod": (arithmetic.fmod, np.fmod),
    "left_shift": (bits.left_shift, np.left_shift),
    "power": (lambda b, x, y: b.Pow(x, y), np.power),
    "remainder": (arithmetic.remainder, np.remainder),
    "right_shift": (bits.right_shift, np.right_shift),
}


def values(dtype):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.array([False, True])
    with np.errstate(over="ignore"):  # float16 has no 1e20
        return floats(dtype) if kind == "f" else integers(dtype)


def rows(dtype):
    """Every row of three awkward values, and so every tie and every place for a NaN."""
    kind = np.dtype(dtype).kind
    if kind == "f":
        largest = np.finfo(dtype).max
        few = np.array([0, 1, -2.5, 30, largest, -largest, np.inf, -np.inf, np.nan], dtype)
    elif kind == "b":
        few = values(dtype)
    else:
        limits = np.iinfo(dtype)
        few = np.array([0, 1, 7, limits.max, limits.max - 1, limits.min, limits.min + 1], dtype)
    return np.array(list(itertools.product(few, repeat=3)), dtype)
