"""GBM, DRF and isolation forest: what each makes of the sum of its trees."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, INT64, Builder, Val
from modelport.ops.arithmetic import trunc
from modelport.ops.special import expit
from modelport.sources.h2o.columns import Rows
from modelport.sources.h2o.decisions import Result, classify
from modelport.sources.h2o.mojo import Mojo
from modelport.sources.h2o.ties import drawn_among_ties
from modelport.sources.h2o.trees import forest_of
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import normalize

_BINOMIAL = ("bernoulli", "quasibinomial", "modified_huber")
_LOGARITHMIC = ("multinomial", "poisson", "gamma", "tweedie")


def boosted(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    family, start = mojo.info["distribution"], float(mojo.info["init_f"])
    if family == "multinomial" and mojo.n_classes > 2:
        margins = _sums(b, mojo, rows)
        return classify(b, mojo, _rebalanced(b, mojo, b.Softmax(margins, axis=1)), margins)
    margins = _sums(b, mojo, rows, start)
    margins = rows.shifted(b, margins if margins.size(1) == 1 else margins[:, :1])
    if family == "multinomial":
        margins = margins * -2
        value = expit(b, margins)
    else:
        usual = "logit" if family in _BINOMIAL else "log" if family in _LOGARITHMIC else "identity"
        value = _inverse_link(b, margins, mojo.info.get("link_function", usual))
        if family not in _BINOMIAL:
            if mojo.n_classes > 1:
                raise Refusal(f"a classifier with the distribution {quoted(family)} has no scorer")
            return heads.regress(b, value, margins), {}
    return classify(b, mojo, _rebalanced(b, mojo, heads.both_classes(b, value)), margins)


def averaged(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    votes, count = _sums(b, mojo, rows), float(mojo.info["n_trees"])
    if mojo.n_classes == 1:
        return heads.regress(b, votes / count), {}
    if votes.size(1) == 1:
        first = votes / count
        return classify(b, mojo, _rebalanced(b, mojo, b.concat([first, 1 - first], 1)))
    shares = _rebalanced(b, mojo, normalize(b, votes))
    if mojo.n_classes == 2 or shares.dtype != DOUBLE:
        return classify(b, mojo, shares)
    index = drawn_among_ties(b, shares, rows.x, mojo.numbers("prior_class_distrib"))
    return classify(b, mojo, shares, index=index)


def isolating(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    lengths = heads.flat(b, _sums(b, mojo, rows))
    low, high = (float(mojo.info.get(f"{end}_path_length", 0)) for end in ("min", "max"))
    value = score = (high - lengths) / (high - low) if high > low else lengths * 0 + 1
    if mojo.flag("output_anomaly_flag"):
        value = b.cast(score > float(mojo.info["default_threshold"]), INT64)
    mean_length = lengths / float(mojo.info["n_trees"])
    return Prediction(value, scores=score, is_detector=True), {"mean_length": mean_length}


def _sums(b: Builder, mojo: Mojo, rows: Rows, start: float = 0.0) -> Val:
    x = rows.x
    counts = np.array([len(mojo.domains.get(i, ())) for i in range(x.size(1))])
    if counts.any() and rows.is_unchecked:
        is_categorical = counts > 0
        whole = trunc(b, x)
        levels = b.Where((whole >= 0) & (whole < counts), whole, np.nan)
        x = levels if is_categorical.all() else b.Where(is_categorical, levels, x)
    return forest_of(mojo).scores(b, x, start)


def _rebalanced(b: Builder, mojo: Mojo, probabilities: Val) -> Val:
    """Undo the oversampling of rare classes."""
    if not mojo.flag("balance_classes"):
        return probabilities
    prior, sampled = mojo.numbers("prior_class_distrib"), mojo.numbers("model_class_distrib")
    factors = np.divide(prior, sampled, out=np.ones_like(prior), where=prior * sampled != 0)
    return normalize(b, probabilities * factors)


def _inverse_link(b: Builder, margins: Val, link: str) -> Val:
    match link:
        case "identity":
            return margins
        case "log":
            return b.Min(b.Exp(margins), 1e19)
        case "logit" | "ologit":
            return expit(b, margins)
        case "ologlog":
            return 1 - b.Exp(-b.Exp(margins))
        case "inverse":
            return 1 / b.Where(margins < 0, b.Min(margins, -1e-5), margins)
    raise Refusal(f"the link {quoted(link)} is not supported")
