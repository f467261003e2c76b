"""The steps inside an estimator: their names, and what they are given when it runs."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted
from modelport.sources.sklearn.features import column_parts, is_skipped


def steps_in(estimator: Any, prefix: str = "") -> dict[str, Any]:
    """Each named step at any depth, under its path, as in `columns/numbers/scaler`."""
    found: dict[str, Any] = {}
    for name, step in _children(estimator):
        if not is_skipped(step):
            path = f"{prefix}/{name}" if prefix and name else prefix or name
            found |= ({path: step} if name else {}) | steps_in(step, path)
    return found


def _children(estimator: Any) -> Iterator[tuple[str, Any]]:
    own = getattr(estimator, "__dict__", {})
    yield from own.get("steps", ())
    yield from own.get("transformer_list", ())
    yield from own.get("named_estimators_", {}).items()
    if "_transformer_to_input_indices" in own:
        yield from ((name, part) for name, part, _ in column_parts(estimator))
    if "final_estimator_" in own:
        yield "final_estimator", own["final_estimator_"]
    yield from (("", own[key]) for key in ("best_estimator_", "regressor_") if key in own)
    if type(estimator).__name__ == "FrozenEstimator":
        yield "", own["estimator"]


def locate(name: str, paths: dict[str, Any]) -> tuple[str, str | None] | None:
    """The path of the step that `name` means, and the output of it that the name ends with.

    A path may leave out its beginning, and may be written with `__`, as scikit-learn does.
    """
    spelled = name if name in paths else name.replace("__", "/")
    step, _, output = spelled.rpartition("/")
    for ending, chosen in ((spelled, None), (step, output)):
        fitting = [ending] if ending in paths else [p for p in paths if p.endswith(f"/{ending}")]
        if len(fitting) > 1:
            raise ModelportError(f"{quoted(name)} could mean {listing(fitting)}")
        if fitting:
            return fitting[0], chosen
    return None


def last_step(estimator: Any) -> Any:
    """The estimator that gives the predictions."""
    while True:
        own = vars(estimator)
        if "steps" in own:
            estimator = own["steps"][-1][1]
        elif "best_estimator_" in own or "final_estimator_" in own:
            estimator = own.get("best_estimator_", own.get("final_estimator_"))
        elif type(estimator).__name__ == "FrozenEstimator":
            estimator = own["estimator"]
        else:
            return estimator


class _Arrived(BaseException):
    """Ends a run early, whatever exceptions the steps around catch."""


_METHODS = ("transform", "predict", "predict_proba", "decision_function", "score_samples")


def given_to(step: Any, run: Callable[[], Any], turn: int = 0) -> Any:
    """What `step` is given when it is called for the time number `turn` during `run`."""
    from joblib import parallel_config

    given: list[Any] = []
    originals = {name: getattr(step, name) for name in _METHODS if hasattr(step, name)}
    before, depth = {name: vars(step)[name] for name in originals if name in vars(step)}, 0

    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        def watched(X: Any, *more: Any, **settings: Any) -> Any:
            nonlocal depth
            given.extend([] if depth else [X])
            if len(given) > turn:
                raise _Arrived
            depth += 1
            try:
                return method(X, *more, **settings)
            finally:
                depth -= 1

        return watched

    vars(step).update({name: watching(method) for name, method in originals.items()})
    try:
        with parallel_config("sequential"), warnings.catch_warnings(), suppress(_Arrived):
            warnings.simplefilter("ignore")
            run()
    finally:
        for name in originals:
            del vars(step)[name]
        vars(step).update(before)
    if len(given) <= turn:
        raise LookupError("the step is not called")
    return given[turn]


def main_method(estimator: Any) -> Callable[[Any], Any]:
    method: Callable[[Any], Any] = next(
        getattr(estimator, name)
        for name in ("predict", "transform", "score_samples")
        if hasattr(estimator, name)
    )
    return method
