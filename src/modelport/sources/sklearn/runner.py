"""scikit-learn, and whatever else a pickle holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.detection import detect
from modelport.catalog.running import Arrays, Job, Rows, Runner
from modelport.sources.sklearn import inner, loading
from modelport.sources.sklearn.boosters import reader_of
from modelport.sources.sklearn.features import implied_sample
from modelport.tabular.running import Methods, calling, table_of

_METHODS = {
    "distances": "transform",
    "label": "predict",
    "output": "transform",
    "prediction": "predict",
    "probabilities": "predict_proba",
    "score_samples": "score_samples",
    "scores": "decision_function",
}


def _methods(estimator: Any) -> Methods:
    """What computes each output, from the estimator's own input."""
    methods = {output: getattr(estimator, name, None) for output, name in _METHODS.items()}
    last = inner.last_step(estimator)
    further: dict[str, Callable[[Any], Any]] = {
        "leaves": lambda x: _leaves(last, x),
        "decision_path": lambda x: _first(last.decision_path(x)),
        "std": lambda x: last.predict(x, return_std=True)[1],
    }
    if hasattr(last, "kneighbors"):
        further["distances"] = lambda x: last.kneighbors(x)[0]
        further["indices"] = lambda x: last.kneighbors(x)[1]
    return methods | {name: _inside(estimator, last, method) for name, method in further.items()}


def _leaves(estimator: Any, x: Any) -> Any:
    if hasattr(estimator, "calc_leaf_indexes"):
        return estimator.calc_leaf_indexes(x)
    if not hasattr(estimator, "apply"):
        return estimator.predict(x, pred_leaf=True)
    return estimator.apply(x).astype(np.int64)


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def _inside(estimator: Any, step: Any, method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A method of a step, as a function of the whole estimator's input."""
    if step is estimator:
        return method
    if hasattr(estimator, "steps") and step is estimator.steps[-1][1] and len(estimator) > 1:
        with suppress(AttributeError):  # a sampler has no `transform`
            before = estimator[:-1].transform
            return lambda x: method(before(x))
    return lambda x: method(inner.given_to(step, lambda: inner.main_method(estimator)(x)))


def _of_steps(estimator: Any, names: Iterable[str]) -> Methods:
    paths, methods = inner.steps_in(estimator), Methods()
    for name in names:
        if found := inner.locate(name, paths) or inner.locate(name.rstrip("_"), paths):
            step, output = paths[found[0]], found[1]
            is_last = step is inner.last_step(estimator) or not hasattr(step, "transform")
            usual = inner.main_method(step) if is_last else step.transform
            if method := _methods(step)[output] if output else usual:
                methods[name] = _inside(estimator, step, method)
    return methods


def load(job: Job) -> Runner:
    estimator = job.source
    if isinstance(estimator, Path):
        estimator, _ = loading.load(estimator, job.options.trust)
    if reader_of(estimator) and (load_booster := detect(estimator).runner):
        return load_booster(replace(job, source=estimator))
    import sklearn

    names = getattr(estimator, "feature_names_in_", None)
    methods = _methods(estimator)
    methods |= _of_steps(estimator, [name for name in job.outputs if not methods.get(name)])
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
