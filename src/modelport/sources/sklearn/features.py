"""What a fitted estimator tells of its input: the columns, and which of them hold text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import DOUBLE, FLOAT
from modelport.ir.registry import registry
from modelport.sources.sklearn import boosters, category_encoders
from modelport.sources.sklearn.authorship import is_own
from modelport.tabular.encoders import is_text
from modelport.tabular.inputs import Features

_WRAPPED = ("best_estimator_", "regressor_")
# These may wrap an estimator that was fitted before.
_AROUND_FITTED = ("FixedThresholdClassifier", "FrozenEstimator")
_IN_FLOAT32 = (
    "sklearn.tree.",
    *(f"sklearn.ensemble._{name}" for name in ("forest", "gb", "iforest")),
)


def is_fitted(estimator: Any) -> bool:
    """A pipeline counts as fitted, so that a message can name the step that is not."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if hasattr(estimator, "steps") or hasattr(estimator, "transformer_list"):
        return True
    if type(estimator).__name__ in (*_AROUND_FITTED, "FeatureHasher", "HashingVectorizer"):
        return True  # a hasher learns nothing, though scikit-learn 1.6 does not say so
    if getattr(estimator, "vocabulary", None) is not None and not hasattr(estimator, "idf_"):
        return not getattr(estimator, "use_idf", False)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def is_skipped(step: Any) -> bool:
    """A word such as "passthrough", or a sampler of imbalanced-learn, which acts in `fit` alone."""
    is_sampler = hasattr(step, "fit_resample") and not hasattr(step, "transform")
    return step is None or isinstance(step, str) or is_sampler


def is_traced(estimator: Any) -> bool:
    """Whether no function is registered for a class of the user's."""
    return registry("sklearn").find(type(estimator).__name__) is None


def features_of(estimator: Any) -> Features:
    path, first = _first_step(estimator)
    kind = type(first)
    owner = f"the step {quoted(path)} ({kind.__name__})" if path else f"the {kind.__name__}"
    if kind.__module__.startswith("sklearn.") and not is_fitted(first):
        raise ModelportError(f"{owner} is not fitted")
    first = category_encoders.innermost(first) if category_encoders.is_encoder(first) else first
    names = getattr(first, "feature_names_in_", None)
    count = getattr(first, "n_features_in_", None) or None
    if kind.__name__ == "IsotonicRegression":
        count = 1
    by_name = names is not None and hasattr(first, "transformers_")
    return Features(
        count,
        None if names is None else [str(name) for name in names],
        FLOAT if kind.__module__.startswith(_IN_FLOAT32) else DOUBLE,
        text=_text_columns(estimator, set()),
        unused=set(range(count or 0)) - set(_read_columns(first)) if by_name else (),
        by_column=by_name,
        owner=owner,
        takes_times=True,
    )


def implied_sample(estimator: Any) -> Any:
    """A sample for the estimators whose input is no matrix."""
    _, first = _first_step(estimator)
    if hasattr(first, "transformer_list"):
        return implied_sample(next(s for _, s in first.transformer_list if not is_skipped(s)))
    if hasattr(first, "build_analyzer"):
        return np.array([""], object)
    if type(first).__name__ == "DictVectorizer":
        return [dict.fromkeys(first.feature_names_, 0.0)]
    if type(first).__name__ in ("LabelEncoder", "LabelBinarizer"):
        return first.classes_
    return None


def _first_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that receives the input, and the names of the steps that lead to it."""
    path = []
    for _ in range(100):
        steps = [step for step in getattr(estimator, "steps", ()) if not is_skipped(step[1])]
        if steps:
            name, estimator = steps[0]
            path.append(name)
        elif wrapped := [vars(estimator)[key] for key in _WRAPPED if key in vars(estimator)]:
            estimator = wrapped[0]
        elif type(estimator).__name__ in _AROUND_FITTED:
            estimator = vars(estimator).get("estimator_", estimator.estimator)
        else:
            break
    return "/".join(path), estimator


def column_parts(transformer: Any) -> Iterator[tuple[str, Any, list[int]]]:
    """Each part of a ColumnTransformer that has an output, with the columns that it reads."""
    for name, part, _ in transformer.transformers_:
        columns = [int(index) for index in transformer._transformer_to_input_indices[name]]
        if columns and not (isinstance(part, str) and part == "drop"):
            yield name, part, columns


def _read_columns(transformer: Any) -> list[int]:
    return [column for _, _, columns in column_parts(transformer) for column in columns]


def _text_columns(estimator: Any, after: set[int]) -> set[int]:
    """The input columns that hold text. `after` is the same for the estimator's output."""
    if is_skipped(estimator):
        return after
    if type(estimator).__name__ == "FunctionTransformer":
        return set() if estimator.func is not None and is_own(estimator.func) else after
    methods = (getattr(type(estimator), name, None) for name in ("transform", "predict"))
    if any(method is not None and is_own(method) for method in methods) and is_traced(estimator):
        return set()
    if reader := boosters.reader_of(estimator):
        try:
            return set(reader.load(estimator).features.text)
        except ModelportError:
            return set()  # converting the step raises this again, with the step's name
    if category_encoders.is_encoder(estimator):
        return category_encoders.text_columns(estimator)
    own = vars(estimator)
    if type(estimator).__name__ in _AROUND_FITTED:
        return _text_columns(own.get("estimator_", own["estimator"]), after)
    if "steps" in own:
        for _, step in reversed(own["steps"]):
            after = _text_columns(step, after)
        return after
    if "transformers_" in own:
        found = set()
        for name, part, columns in column_parts(estimator):
            span = estimator.output_indices_[name]
            inner = _text_columns(
                part, {i - span.start for i in after if span.start <= i < span.stop}
            )
            found |= {column for place, column in enumerate(columns) if place in inner}
        return found
    if hasattr(estimator, "build_analyzer"):
        return {0}
    if "categories_" in own:
        return {i for i, categories in enumerate(own["categories_"]) if is_text(categories)}
    if "statistics_" in own:
        return {i for i, fill in enumerate(own["statistics_"]) if isinstance(fill, str)}
    return set().union(*(_text_columns(inner, set()) for inner in _receivers(own)))


def _receivers(own: dict[str, Any]) -> list[Any]:
    """The estimators inside a wrapper that are given its input unchanged."""
    if own.get("_categorical_encoder") is not None:  # a forest encodes for all its trees
        return [own["_preprocessor"]]
    if "estimators_features_" in own or "support_" in own:
        return []
    inner = [own.get(key) for key in (*_WRAPPED, "estimator_", "_preprocessor")]
    inner += [part for _, part in own.get("transformer_list", ())]
    inner += [member.estimator for member in own.get("calibrated_classifiers_", ())[:1]]
    if "named_estimators_" in own:
        inner += own["estimators_"]
    elif isinstance(own.get("estimators_"), (list, tuple)):
        inner = list(own["estimators_"][:1])  # `estimator_` is then only their template
    return [each for each in inner if not is_skipped(each)]
