"""Makes estimators that an older scikit-learn saved compute what they did there.

Loading such a file keeps the attributes, but a later release may read them in another way.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.formats.releases import Release, release_of

OLDEST = (1, 0)
_SAVED_BY = "_saved_by_release"  # an attribute that `upgrade` adds
# Attributes that came later, with the value that gives the earlier behaviour.
_ADDED: dict[str, dict[str, Any]] = {
    "_BaseImputer": {"keep_empty_features": False},
    "_BaseEncoder": {"_infrequent_enabled": False},
    "SplineTransformer": {"handle_missing": "error"},
}


def release_behind(estimator: Any) -> Release:
    """The release whose results count: that of the estimator's file, or else the installed one."""
    installed = getattr(sys.modules.get("sklearn"), "__version__", None)
    return release_of(getattr(estimator, _SAVED_BY, installed))


def upgrade(parts: Iterable[Any], stated: str) -> None:
    """`parts` are all the objects of a file that release `stated` saved. This changes them."""
    release = release_of(stated)
    if release < OLDEST:
        raise _changed("model", stated)
    for part in parts:
        lineage = (kind for kind in type(part).__mro__ if kind.__module__.startswith("sklearn."))
        if (kinds := {kind.__name__ for kind in lineage}) >= {"BaseEstimator"}:
            if _is_beyond_repair(vars(part), kinds, release):
                raise _changed(type(part).__name__, stated)
            vars(part)[_SAVED_BY] = release
            _restore_attributes(vars(part), kinds)
            _restore_behaviour(vars(part), kinds, release)


def _is_beyond_repair(own: dict[str, Any], kinds: set[str], release: Release) -> bool:
    if "NMF" in kinds:
        return own.get("alpha", 0) not in (0, "deprecated")
    # Until then, SAMME's members did not vote against the other classes.
    return "AdaBoostClassifier" in kinds and own.get("algorithm") == "SAMME" and release < (1, 3, 1)


def _restore_attributes(own: dict[str, Any], kinds: set[str]) -> None:
    for kind in kinds & _ADDED.keys():
        own.update(_ADDED[kind] | own)
    if "drop_idx_" in own:
        own.setdefault("_drop_idx_after_grouping", own["drop_idx_"])
    if "_idf_diag" in own:
        own.setdefault("idf_", own["_idf_diag"].diagonal())
    if "_RidgeClassifierMixin" in kinds and "_label_binarizer" in own:
        own.setdefault("classes_", own["_label_binarizer"].classes_)


def _restore_behaviour(own: dict[str, Any], kinds: set[str], release: Release) -> None:
    if "DecisionTreeClassifier" in kinds and "tree_" in own and release < (1, 4):
        counts = own["tree_"].value
        totals = counts.sum(2, keepdims=True)
        counts /= np.where(totals == 0, 1, totals)
    if "_PLS" in kinds and "coef_" in own and release < (1, 5):
        own["coef_"] = own["coef_"] / own["_x_std"]
    is_cholesky = "LogisticRegression" in kinds and own.get("solver") == "newton-cholesky"
    if is_cholesky and own.get("multi_class") != "multinomial" and release < (1, 6):
        own["multi_class"] = "ovr"
    if "OneHotEncoder" in kinds and own.get("handle_unknown") == "warn":
        joins = warning_joins_infrequent(release)
        own["handle_unknown"] = "infrequent_if_exist" if joins else "ignore"


def warning_joins_infrequent(release: Release) -> bool:
    """Whether `handle_unknown="warn"` encodes an unknown category as an infrequent one."""
    return release >= (1, 8)


def _changed(what: str, stated: str) -> ModelportError:
    return ModelportError(
        f"the {what} was saved by scikit-learn {quoted(stated)}, and later releases may compute "
        "it in another way. Fit it again with a current one."
    )
