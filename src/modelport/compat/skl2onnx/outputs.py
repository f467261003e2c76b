"""skl2onnx's `options`, and the names, types and shapes of its outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from modelport.compat.tabular import Draft
from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir import INT64, Val
from modelport.tabular import heads
from modelport.tabular.encoders import lookup

# The options that add an output, with its name in modelport.
FURTHER = {"decision_leaf": "leaves", "return_std": "std", "score_samples": "score_samples"}
_OF_LABELS = ("zipmap", "nocl", "output_class_labels")
_HONOURED = (*_OF_LABELS, "raw_scores", *FURTHER)
_OF_METHOD = ("div", "optim", "locale")  # they choose among ways to the same result

_WITHOUT_ZIPMAP = ("LinearSVC", "RidgeClassifier", "RidgeClassifierCV")
_JOINING = {"FeatureUnion": "union", "ColumnTransformer": "transformed_column"}


def _chain(model: Any) -> list[Any]:
    """The model, and those inside it that give its outputs."""
    inner = (
        model.steps[-1][1] if hasattr(model, "steps") else getattr(model, "best_estimator_", None)
    )
    return [model] if inner is None else [model, *_chain(inner)]


def settings_of(model: Any, options: Mapping[Any, Any] | None) -> dict[str, Any]:
    """The options by name. A key is a name, `step__name`, a class, or an estimator's `id`."""
    chain, found = _chain(model), {}
    owners = {*map(id, chain), *map(type, chain)}
    path = [each.steps[-1][0] for each in chain if hasattr(each, "steps")]
    for key, given in (options or {}).items():
        if isinstance(key, str):
            *steps, name = key.split("__")
            is_final, given = steps == path[: len(steps)], {name: given}
        else:
            is_final = key in owners
        for name, value in given.items():
            if is_final and name in _HONOURED:
                found[name] = value
            elif value and name not in (*_OF_METHOD, *_OF_LABELS):
                raise ModelportError(
                    f"the option {quoted(name)} is not supported there. "
                    f"The last estimator takes {listing(_HONOURED)}."
                )
    return found


def choose(draft: Draft, model: Any, settings: Mapping[str, Any]) -> None:
    b, results, last = draft.b, draft.results, _chain(model)[-1]
    kind = type(last).__name__
    is_process = kind == "GaussianProcessRegressor"
    if "label" in results:
        draft.outputs = _of_classifier(draft, kind, settings)
    elif "indices" in results and "prediction" not in results:
        draft.outputs = {"index": results["indices"], "distance": draft.numbers("distances")}
    elif "distances" in results:
        draft.outputs = {
            "label": b.cast(results["prediction"], INT64),
            "scores": draft.numbers("distances"),
        }
    elif second := next((name for name in ("probabilities", "scores") if name in results), None):
        label = b.cast(heads.as_columns(b, results["prediction"]), INT64)
        draft.outputs = {"label": label, second: draft.numbers(second)}
    else:
        name, y = next(iter(results.items()))
        parts = getattr(last, "transformers_", None) or getattr(last, "transformer_list", ())
        is_joined = sum(not (isinstance(part[1], str) and part[1] == "drop") for part in parts) > 1
        title = (
            "GPmean" if is_process else _JOINING.get(kind, "variable") if is_joined else "variable"
        )
        draft.outputs = {title: draft.numbers(name) if y.dtype.is_floating_point() else y}
    if settings.get("decision_leaf"):
        draft.outputs["decision_leaf"] = heads.as_columns(b, results["leaves"])
    if settings.get("return_std"):
        std = draft.numbers("std")
        draft.outputs |= {"GPcovstd": heads.flat(b, std)} if is_process else {"std": std}
    if settings.get("score_samples"):
        draft.outputs["score_samples"] = draft.numbers("score_samples")


def _of_classifier(draft: Draft, kind: str, settings: Mapping[str, Any]) -> dict[str, Val]:
    b, zipmap = draft.b, settings.get("zipmap", kind not in _WITHOUT_ZIPMAP)
    if zipmap not in (True, False, "columns"):
        raise ModelportError(f"zipmap is True, False or 'columns', not {quoted(zipmap)}")
    label = (
        lookup(b, draft.results["label"], draft.classes) if settings.get("nocl") else draft.label()
    )
    if len(draft.results.keys() & {"probabilities", "scores"}) == 0:
        return {"label": label}
    shares = draft.shares(has_both=kind not in _WITHOUT_ZIPMAP)
    if kind in ("SVC", "NuSVC") and "probabilities" not in draft.results and shares.size(1) == 2:
        shares = -shares  # skl2onnx has the decision function in the first column
    if not zipmap or not draft.classes:
        outputs = {"label": label, "probabilities": shares}
    elif zipmap == "columns":
        names = [f"i{name:d}" if isinstance(name, int) else f"s{name}" for name in draft.classes]
        outputs = {"output_label": label} | {name: shares[:, i] for i, name in enumerate(names)}
    else:
        outputs = {"output_label": label, "output_probability": draft.zipped(shares)}
    if settings.get("output_class_labels"):
        outputs["class_labels"] = b.const(heads.class_array(draft.classes), draft.label().dtype)
    return outputs
