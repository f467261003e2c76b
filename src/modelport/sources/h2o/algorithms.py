"""Which function scores a MOJO, and the stacked ensemble, which calls on the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from modelport.core.errors import ModelportError, Refusal, listing, quoted
from modelport.ir import DOUBLE, Builder, Val
from modelport.ops.special import logit
from modelport.sources.h2o import extended, forests, glm, xgboost
from modelport.sources.h2o.columns import Rows, is_plain
from modelport.sources.h2o.decisions import Result
from modelport.sources.h2o.mojo import Mojo
from modelport.tabular import heads
from modelport.tabular.heads import Prediction

Scorer = Callable[[Builder, Mojo, Rows], Result]

_TREE_VERSIONS = (1.0, 1.1, 1.2, 1.3, 1.4)
_LEAST_SHARE, _LEAST_LOGIT = 1e-9, -19.0


def stacked(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    if rows.offset is not None:
        raise Refusal("H2O's scoring library takes no offset for an ensemble")
    width = mojo.n_classes if mojo.n_classes > 2 else 1
    final = _member(mojo, mojo.info["metalearner"])
    count = int(mojo.info["base_models_num"])
    if count * width != final.n_features:
        raise ValueError("its metalearner does not take what its base models give")
    # A model that the metalearner gives no weight is not stored, and counts as 0.
    unused = b.full([b.dim(rows.x, 0), width], b.const(0, DOUBLE))
    keys = [mojo.info.get(f"base_model{index}") for index in range(count)]
    x = b.concat([unused if key is None else _base(b, mojo, key, rows) for key in keys], 1)
    transform = mojo.info.get("metalearner_transform", "NONE")
    if transform not in ("NONE", "Logit"):
        raise Refusal(f"the metalearner's transform {quoted(transform)} is not supported")
    if transform == "Logit" and mojo.n_classes > 1:
        x = b.Max(logit(b, b.Clip(x, _LEAST_SHARE, 1 - _LEAST_SHARE)), _LEAST_LOGIT)
    return _predicted(b, final, "metalearner", Rows(x, None)), {}


def _member(mojo: Mojo, key: str) -> Mojo:
    for index in range(int(mojo.info["submodel_count"])):
        if mojo.info[f"submodel_key_{index}"] == key:
            return mojo.within(mojo.info[f"submodel_dir_{index}"])
    raise ModelportError(f"the MOJO lacks its model {quoted(key)}")


def _predicted(b: Builder, member: Mojo, name: str, rows: Rows) -> Prediction:
    scorer = scorer_of(member)
    if scorer is stacked or not is_plain(member):
        raise Refusal(f"its model {quoted(name)} is an ensemble too, or encodes its categories")
    with b.layer(name):
        return scorer(b, member, rows)[0]


def _base(b: Builder, mojo: Mojo, key: str, rows: Rows) -> Val:
    """What a base model adds to the metalearner's row. Each has its own order of columns."""
    member = _member(mojo, key)
    places = [mojo.columns.index(name) for name in member.columns[: member.n_features]]
    if any(member.domains.get(own) != mojo.domains.get(place) for own, place in enumerate(places)):
        raise Refusal(f"its model {quoted(key)} has other levels than the ensemble")
    if max(places) >= mojo.n_features or member.n_classes != mojo.n_classes:
        raise ValueError(f"its model {quoted(key)} does not fit the ensemble")
    result = _predicted(b, member, key, replace(rows, x=b.Gather(rows.x, places, axis=1)))
    y = heads.as_columns(b, result.probabilities or result.value)
    return b.cast(y[:, 1:] if mojo.n_classes == 2 else y, DOUBLE)


# By the name that every version of the format states.
ALGORITHMS: dict[str, tuple[Scorer, tuple[float, ...]]] = {
    "Gradient Boosting Machine": (forests.boosted, _TREE_VERSIONS),
    "Gradient Boosting Method": (forests.boosted, _TREE_VERSIONS),
    "Distributed Random Forest": (forests.averaged, _TREE_VERSIONS),
    "Isolation Forest": (forests.isolating, _TREE_VERSIONS),
    "Extended Isolation Forest": (extended.predict, (1.0,)),
    "Generalized Linear Modeling": (glm.predict, (1.0,)),
    "Generalized Linear Model": (glm.predict, (1.0,)),
    "XGBoost": (xgboost.predict, (1.0, 1.1)),
    "Stacked Ensemble": (stacked, (1.0, 1.01)),
    "StackedEnsemble": (stacked, (1.0, 1.01)),
}


def scorer_of(mojo: Mojo) -> Scorer:
    algorithm = mojo.info["algorithm"]
    if algorithm not in ALGORITHMS:
        raise ModelportError(
            f"the H2O algorithm {quoted(algorithm)} is not supported. GBM, DRF, GLM, XGBoost, "
            "stacked ensembles of those, and both isolation forests are."
        )
    scorer, known = ALGORITHMS[algorithm]
    if mojo.version not in known:
        raise ModelportError(
            f"the MOJO version {quoted(mojo.info['mojo_version'])} of {algorithm} is unknown. "
            f"The known ones are {listing(f'{version:.2f}' for version in known)}."
        )
    return scorer
