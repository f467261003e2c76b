"""Generalized linear models. The categorical columns come first, with a weight for each level."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, Array, Builder, Val
from modelport.ops.special import expit
from modelport.sources.h2o.columns import Rows
from modelport.sources.h2o.decisions import Result, classify
from modelport.sources.h2o.mojo import Mojo
from modelport.tabular import heads
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import argmax, fail_where
from modelport.tabular.predictor import output_count


def predict(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    family, x, starts = mojo.info["family"], rows.x, level_starts(mojo)
    count = len(starts) - 1
    width = output_count(mojo.n_classes) if family in ("multinomial", "ordinal") else 1
    beta = mojo.numbers("beta").reshape(width, starts[-1] + x.size(1) - count + 1)
    if mojo.flag("mean_imputation"):
        fills = np.append(mojo.numbers("cat_modes")[:count], mojo.numbers("num_means"))
        x = b.Where(b.IsNaN(x), fills[: x.size(1)].reshape(x.size(1)), x)
    places = None
    if count:
        levels = x[:, :count] if mojo.flag("use_all_factor_levels") else x[:, :count] - 1
        is_listed = (levels >= 0) & (levels < np.diff(starts))
        places = b.cast(b.Where(is_listed, levels + starts[:-1], -1), INT64)
        if not mojo.flag("mean_imputation"):
            places = fail_where(b, places, b.IsNaN(levels), "missing_level")
    margins = weighted(b, beta[:-1] if family == "ordinal" else beta, places, x[:, count:])
    if family == "multinomial":
        return classify(b, mojo, b.Softmax(margins, axis=1), margins, argmax(b, margins))
    margins = rows.shifted(b, margins)
    if family == "ordinal":
        below = expit(b, margins)
        shares = b.pad(below, [0, 0], [0, 1], value=1.0) - b.pad(below, [0, 1], [0, 0])
        return classify(b, mojo, shares, margins, argmax(b, shares))
    value = _inverse_link(b, mojo, margins)
    if family in ("binomial", "quasibinomial", "fractionalbinomial"):
        return classify(b, mojo, heads.both_classes(b, value), margins)
    return heads.regress(b, value, margins), {}


def level_starts(mojo: Mojo) -> Array:
    """Where the levels of each categorical column start among the weights, and where all end."""
    count = int(mojo.info["cats"])
    starts = mojo.numbers("cat_offsets").astype(np.int64) if count else np.zeros(1, np.int64)
    fits = len(starts) == count + 1 and count + int(mojo.info["nums"]) == mojo.n_features
    if not fits or count > mojo.n_features or starts[0] or np.any(np.diff(starts) < 0):
        raise ValueError("its levels and numbers do not match its columns")
    return starts


def weighted(b: Builder, beta: Array, places: Val | None, numbers: Val) -> Val:
    """Each row of `beta` is for the levels, the numbers and 1. The place -1 has no weight."""
    levels = beta.shape[1] - 1 - numbers.size(1)
    linear = Linear(beta[:, levels:-1], beta[:, -1])
    if places is None:
        return linear.scores(b, numbers)
    table = np.vstack([beta[:, :levels].T, np.zeros(len(beta))]).astype(numbers.dtype.numpy())
    total = b.ReduceSum(b.Gather(b.parameter("levels", table), places), [1], keepdims=0)
    return total + (linear.scores(b, numbers) if numbers.size(1) else beta[:, -1])


def _inverse_link(b: Builder, mojo: Mojo, margins: Val) -> Val:
    match link := mojo.info["link"]:
        case "identity":
            return margins
        case "logit":
            return expit(b, margins)
        case "log":
            return b.Exp(margins)
        case "inverse":
            return 1 / b.Where(b.Abs(margins) < 1e-5, _signs(b, margins) * 1e-5, margins)
        case "tweedie":
            power = float(mojo.info.get("tweedie_link_power", 0))
            return b.Pow(margins, b.const(1 / power, margins.dtype)) if power else b.Exp(margins)
    raise Refusal(f"the link {quoted(link)} is not supported")


def _signs(b: Builder, x: Val) -> Val:
    return b.cast(x >= 0, x.dtype) * 2 - 1
