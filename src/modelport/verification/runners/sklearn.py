"""scikit-learn, and the estimators of the boosting libraries."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from modelport.graph import Builder
from modelport.verification.job import Arrays, Job, Run

_METHODS = {
    "distances": "transform",
    "label": "predict",
    "output": "transform",
    "prediction": "predict",
    "probabilities": "predict_proba",
    "scores": "decision_function",
}


def table_of(feed: Arrays, names: Any = None, categorical: bool = False) -> Any:
    """The inputs as the library takes them: one array, or a DataFrame of the columns."""
    if list(feed) == ["input"] and (names is None or np.ndim(feed["input"]) != 2):
        return feed["input"]
    import pandas

    if list(feed) == ["input"]:
        return pandas.DataFrame(feed["input"], columns=names)
    frame = pandas.DataFrame({name: x[:, 0] for name, x in feed.items()})
    for name in (name for name, x in feed.items() if x.dtype == object):
        frame[name] = (
            frame[name].mask(frame[name] == "").astype("category" if categorical else object)
        )
    return frame if names is None or not set(feed) <= set(names) else frame.reindex(columns=names)


def load(job: Job) -> tuple[str, Run]:
    import sklearn

    from modelport.readers.sklearn import loading

    estimator = job.source
    if isinstance(estimator, Path):
        estimator = loading.load(Builder(), estimator, job.options.trust)
    methods = {
        name: getattr(estimator, _METHODS[name], None) for name in job.outputs if name in _METHODS
    }
    if job.options.raw_scores and "scores" not in methods:
        methods = {}  # a regressor has no method for its value before the link

    def run(feed: Arrays) -> Arrays:
        x = table_of(feed, getattr(estimator, "feature_names_in_", None))
        results = {name: method(x) for name, method in methods.items() if method}
        return {
            name: y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            for name, y in results.items()
        }

    return f"scikit-learn {sklearn.__version__}", run
