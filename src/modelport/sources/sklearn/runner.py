"""scikit-learn, and whatever else a pickle holds."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.detection import detect
from modelport.catalog.running import Arrays, Job, Rows, Runner
from modelport.sources.sklearn import loading
from modelport.sources.sklearn.boosters import reader_of
from modelport.sources.sklearn.features import implied_sample
from modelport.tabular.running import calling, table_of

_METHODS = {
    "distances": "transform",
    "label": "predict",
    "output": "transform",
    "prediction": "predict",
    "probabilities": "predict_proba",
    "scores": "decision_function",
}


def load(job: Job) -> Runner:
    estimator = job.source
    if isinstance(estimator, Path):
        estimator, _ = loading.load(estimator, job.options.trust)
    if reader_of(estimator) and (load_booster := detect(estimator).runner):
        return load_booster(replace(job, source=estimator))
    import sklearn

    names = getattr(estimator, "feature_names_in_", None)
    methods = {output: getattr(estimator, name, None) for output, name in _METHODS.items()}
    if job.options.raw_scores and "scores" not in job.outputs:
        methods["prediction"] = None  # a regressor has no method for its value before the link

    implied = implied_sample(estimator)

    def prepare(feed: Arrays) -> Any:
        if isinstance(implied, np.ndarray) and len(feed) == 1:  # documents or labels
            [x] = feed.values()
            if (
                isinstance(feed, Rows)
                and not isinstance(feed.given, dict)
                and np.size(feed.given) == x.size
            ):
                x = np.asarray(feed.given).reshape(x.shape)
            return x[:, 0] if x.shape[1:] == (1,) else x
        x = table_of(job, feed, names)
        if isinstance(implied, list):  # dicts
            return x if isinstance(x, list) else [row.dropna().to_dict() for _, row in x.iterrows()]
        if names is None or job.is_sparse or np.ndim(x) != 2:
            return x
        import pandas

        # A column that the model does not read is no input, and is filled with gaps.
        return pandas.DataFrame(x, columns=names)

    return Runner(f"scikit-learn {sklearn.__version__}", calling(job, prepare, methods))
