"""Compares many results at once, and says for each operation where it is wrong."""

import numpy as np

from tests.ops import edges


def feeds(dtype):
    """The operands by the name of their kind."""
    x, y = edges.pairs(edges.values(dtype))
    is_whole = x.dtype.kind in "iu"
    # The frameworks raise an error for these divisions, or end their process.
    is_unfit = (y == 0) | ((y == -1) & (x == x.min())) if is_whole else False
    return {
        "x": x,
        "y": y,
        "divisor": np.where(is_unfit, np.ones_like(y), y),
        "exponent": (np.abs(y.astype(float)) % 67).astype(dtype) if is_whole else y,
        "rows": edges.rows(dtype),
        "nothing": np.zeros((2, 0), dtype),
    }


def _largest(x):
    return (np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype).max


def _has_nan(*operands):
    return np.isnan(operands).any(0)


def _is_extreme(x):
    return (abs(x.astype(float)) >= _largest(x) * 0.99) & np.isfinite(x)


def _is_unfit_for(dtype):
    limits = np.iinfo(dtype)
    return lambda x: ~((x > limits.min - 1) & (x < limits.max + 1)) & (x.dtype.kind == "f")


def _is_rounded_quotient(x, y):
    """It is flushed to zero, or float16 has rounded it to a whole number."""
    if x.dtype.kind != "f":
        return False
    exact = x.astype(np.longdouble) / y
    is_whole = (x.dtype == np.float16) & (x / y == np.round(x / y)) & (x / y != exact)
    return ((abs(exact) < np.finfo(x.dtype).tiny) & (x != 0)) | is_whole


# The operands for which a framework promises no result, or gives one only by accident.
_OPEN = {
    # Their comparisons leave a NaN wherever the algorithm and the processor happen to.
    "ClipByValue CumulativeLogsumexp MAXIMUM MINIMUM NthElement REDUCE_MAX REDUCE_MIN": _has_nan,
    "SegmentMax SegmentMin TOPK_V2 TopKV2 argsort sort top_k": _has_nan,
    # Their vector and scalar code disagree.
    "Cast_to_int8 cast_to_int8": _is_unfit_for("int8"),
    "Cast_to_uint8 cast_to_uint8": _is_unfit_for("uint8"),
    "Cast_to_int32 cast_to_int32": _is_unfit_for("int32"),
    "Cast_to_int64 cast_to_int64": _is_unfit_for("int64"),
    # The order and the width of the steps decide what overflows.
    "Mean Sum sum": lambda x: _is_extreme(x) & (x.dtype.kind == "f"),
    "average mean": _is_extreme,
    "Cumsum Prod cumsum norm prod": lambda x: x.dtype == np.float16 and _is_extreme(x),
    "EuclideanNorm": lambda x: (
        x.dtype not in ("f4", "f8") and (x.astype(float) ** 2).sum(1) > _largest(x)
    ),
    "round_to_tenths": lambda x: x.dtype == np.float16 and _is_extreme(x),
    "round_to_tens": lambda x: (x.dtype.kind != "f") & (_is_extreme(x) | (abs(x * 1.0) > 2**24)),
    "POW": lambda x, y: (x.dtype.kind != "f") & (abs(x * 1.0) ** y >= 2**31),
    "FloorDiv": _is_rounded_quotient,
    # The framework's own formula loses the result.
    "Erf erf": lambda x: (x.dtype == np.float64) & (abs(x) > 1e19),
    "logaddexp": lambda x, y: (abs(np.maximum(x, y) * 1.0) < 0.01) & (np.minimum(x, y) < -5),
    "median": lambda x: ~np.isfinite(x),
}
_EXCUSES = {name: rule for names, rule in _OPEN.items() for name in names.split()}


def _by_row(flags, shape):
    return flags.reshape(shape[0], -1).any(1) if np.ndim(flags) else np.full(shape[0], flags)


def fault(name, got, want, operands):
    """A line on the first few wrong results, or None."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{name}: {got.dtype}{got.shape} is not {want.dtype}{want.shape}"
    if not want.size:
        return None
    differs = got != want
    if want.dtype.kind == "f":
        tolerance = 4e-3 if want.dtype == np.float16 else 1e-4
        # The frameworks flush what lies below the normal numbers to zero.
        differs = ~np.isclose(got, want, tolerance, np.finfo(want.dtype).tiny * 4, equal_nan=True)
    wrong = _by_row(differs, want.shape)
    if wrong.any() and (excuse := _EXCUSES.get(name.replace(" ", "_"))):
        wrong &= ~_by_row(excuse(*operands), want.shape)
    places = np.flatnonzero(wrong)[:3]
    cases = [f"{[x[i].tolist() for x in operands]}: {got[i]} is not {want[i]}" for i in places]
    return f"{name}, {wrong.sum()} times: {'; '.join(cases)}" if cases else None
