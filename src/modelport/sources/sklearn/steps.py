"""Converts one estimator, wherever it stands, through the function registered for its class.

A function is `(b, estimator, x)`, where `x` is the float64 matrix, or `(b, estimator, *, table)`
for the columns in their own types. With the keyword `transforming`, it is told which of `predict`
and `transform` is wanted. It returns a Val, a Table, a Prediction, or a dict of named outputs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal
from modelport.ir import FLOAT, STRING, Array, Builder, Val
from modelport.ir.registry import Registry, registry
from modelport.sources.sklearn import boosters
from modelport.sources.sklearn.authorship import is_own
from modelport.sources.sklearn.builder import EstimatorBuilder
from modelport.sources.sklearn.features import features_of, implied_sample, is_fitted
from modelport.tabular import heads
from modelport.tabular.encoders import lookup, plain_text
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import declare_inputs
from modelport.tabular.missing import is_filled
from modelport.tabular.predictor import well_formed
from modelport.tabular.table import Table

ESTIMATORS = registry("sklearn")
PARTS = Registry("sklearn's private estimators")
op = ESTIMATORS.op

# The further outputs of transformers, by class and name, as functions `(b, estimator, x)`.
FURTHER: dict[str, dict[str, Callable[[Builder, Any, Val], Val]]] = {}

Member = tuple[Any, Table, str]  # an estimator, its input and its name

OWN_CODE = "own code"  # the name under which any class of the user's is traced
REGISTER = "You can also add a function for it with modelport.register"
_UNKNOWN = "no function converts this estimator. Add one with modelport.register"
_UNRELATED = (
    "fit",
    "partial_fit",
    "fit_transform",
    "fit_predict",
    "score",
    "get_feature_names_out",
)


class Abandoned(ModelportError):  # noqa: N818
    """Unwinds an estimator when one inside it is refused, which is already on record."""


def predict(b: Builder, estimator: Any, x: Table | Val, name: str = "") -> Prediction:
    return predict_all(b, [(estimator, as_table(x), name)])[0]


def transform(b: Builder, estimator: Any, x: Table | Val, name: str = "") -> Table:
    return transform_all(b, [(estimator, as_table(x), name)])[0]


def predict_all(b: Builder, members: Iterable[Member]) -> list[Prediction]:
    return _all_or_abandoned([attempt(b, *member, transforming=False) for member in members])


def transform_all(b: Builder, members: Iterable[Member]) -> list[Table]:
    return _all_or_abandoned([attempt(b, *member, transforming=True) for member in members])


def predict_each(b: Builder, estimators: Iterable[Any], x: Table | Val) -> list[Prediction]:
    """Estimators that have no names, on the same input."""
    return predict_all(b, [(each, as_table(x), str(i)) for i, each in enumerate(estimators)])


def _all_or_abandoned(results: list[Any]) -> list[Any]:
    if any(result is None for result in results):
        raise Abandoned
    return results


def as_table(x: Table | Val) -> Table:
    return x if isinstance(x, Table) else Table([x])


def attempt(b: Builder, estimator: Any, table: Table | None, name: str, transforming: bool) -> Any:
    """A Table or a Prediction, or None after a refusal, here or in what gives the input."""
    with b.layer(b.scoped(name) if name else b.scoped("").rstrip("/")):
        try:
            if table is not None:
                result = _convert(b, estimator, table, transforming)
                if isinstance(b, EstimatorBuilder):
                    b.remember(result)
                return result
            _survey(b, estimator, transforming)
        except Abandoned:
            pass
        except Refusal as refusal:
            b.refuse(type(estimator).__name__, str(refusal))
    return None


def _survey(b: Builder, estimator: Any, transforming: bool) -> None:
    """Convert a step on made-up input, only to find its refusals."""
    _lookup(estimator)
    with b.subgraph():
        table = None
        with suppress(ModelportError):  # it does not know its input
            known, sample = features_of(estimator), implied_sample(estimator)
            is_simple = not any(hasattr(estimator, key) for key in ("steps", "transformer_list"))
            if sample is None and known.count is None and is_simple:
                sample = np.zeros((1, 1))
            table = declare_inputs(b, known, sample)
        if table is not None:
            _convert(b, estimator, table, transforming)


def _lookup(estimator: Any) -> tuple[Registry, str] | None:
    """Where the estimator's function is, or None for a booster."""
    for kind in type(estimator).__mro__:
        name, is_known = (
            kind.__name__,
            kind.__module__.startswith(("sklearn.", "imblearn.pipeline")),
        )
        if ESTIMATORS.is_added(name):
            return ESTIMATORS, name
        if boosters.reader_of(estimator):
            return None
        if ESTIMATORS.find(in_package := f"{kind.__module__.partition('.')[0]}.{name}"):
            return ESTIMATORS, in_package
        if is_known and (home := next((r for r in (ESTIMATORS, PARTS) if r.find(name)), None)):
            if not is_fitted(estimator):
                raise Refusal("it is not fitted")
            return home, name
        if is_known or _changes_behaviour(kind):
            break
    if is_own(type(estimator)):
        return PARTS, OWN_CODE
    raise Refusal(_UNKNOWN)


def _changes_behaviour(kind: type) -> bool:
    """Whether a subclass has methods of its own that could take part in predicting."""
    return any(
        (callable(member) or hasattr(member, "__get__"))
        and not name.startswith(("__", "set_"))
        and name not in _UNRELATED
        for name, member in vars(kind).items()
    )


def _convert(b: Builder, estimator: Any, table: Table, transforming: bool) -> Any:
    _check_width(estimator, table)
    if (found := _lookup(estimator)) is None:
        return _booster(b, estimator, table, transforming)
    home, name = found
    operator = home.find(name)
    assert operator is not None
    takes_table = "table" in operator.keywords
    inputs = [estimator] if takes_table else [estimator, table.matrix(b)]
    result = home.apply(b, name, inputs, {}, {"table": table, "transforming": transforming})
    if isinstance(result, Val) and result.is_poisoned:
        raise Abandoned
    if isinstance(result, Mapping):
        result = result["output"] if transforming else _from_outputs(b, estimator, result)
    if isinstance(result, Val) and transforming:
        keeps_float32 = not takes_table and table.dtype == FLOAT and _keeps_float32(estimator)
        further = {
            output: lambda build=build: build(b, estimator, table.matrix(b))
            for output, build in FURTHER.get(name, {}).items()
        }
        return Table([b.cast(result, FLOAT) if keeps_float32 else result], further=further)
    if isinstance(result, Val):
        return heads.regress(b, result)
    if not isinstance(result, Table if transforming else Prediction):
        raise Refusal(f"it cannot {'transform' if transforming else 'predict'}")
    if isinstance(result, Table) and result.is_sparse and table.is_sparse and table.stores_zeros:
        return replace(result, stores_zeros=True)
    if isinstance(result, Prediction) and result.is_detector and "offset_" in vars(estimator):
        scores, offset = response(b, result, "decision_function"), np.ravel(estimator.offset_)
        return result.offering(score_samples=lambda: heads.flat(b, scores + float(offset[0])))
    return result


def _check_width(estimator: Any, table: Table) -> None:
    expected = getattr(estimator, "n_features_in_", None)
    if not expected or table.is_map or expected == table.width:
        return
    known = set(getattr(estimator, "feature_names_in_", ()))
    if table.names is None or not known.issuperset(table.names):
        raise Refusal(f"it was fitted on {expected} columns, and is given {table.width}")


def _booster(b: Builder, estimator: Any, table: Table, transforming: bool) -> Prediction:
    reader = boosters.reader_of(estimator)
    if reader is None or transforming:
        raise Refusal("it cannot transform")
    try:
        with well_formed(reader.TITLE):
            result: Prediction = reader.load(estimator).predict(b, table)
    except ModelportError as error:
        raise Refusal(str(error)) from error
    return result


def _keeps_float32(estimator: Any) -> bool:
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    return "float32" in getattr(getattr(tags, "transformer_tags", None), "preserves_dtype", ())


def _from_outputs(b: Builder, estimator: Any, outputs: Mapping[str, Val]) -> Prediction:
    """What a user's function gives, by the names of the model's outputs."""
    probabilities, scores = outputs.get("probabilities"), outputs.get("scores")
    if "prediction" in outputs:
        distances = outputs.get("distances")
        value = outputs["prediction"]
        return Prediction(value, probabilities, scores, distances, is_detector=scores is not None)
    classifies = any(name in outputs for name in ("label", "probabilities", "scores"))
    if not classifies or not hasattr(estimator, "classes_"):
        raise Refusal("its function must give a 'prediction', or a classifier's outputs")
    index = lookup(b, outputs["label"], estimator.classes_) if "label" in outputs else None
    return heads.classify(
        b, estimator.classes_, probabilities=probabilities, scores=scores, index=index
    )


def response(b: Builder, result: Prediction, method: str) -> Val:
    """What a method of the estimator returns, as a matrix."""
    given = {
        "predict": result.value,
        "predict_proba": result.probabilities,
        "predict_log_proba": result.probabilities,
        "decision_function": result.scores,
    }[method]
    if given is None:
        raise Refusal(
            f"it calls {method} of an estimator inside it, for which that is not supported"
        )
    return heads.as_columns(b, _logarithms(b, given) if method == "predict_log_proba" else given)


def _logarithms(b: Builder, probabilities: Val) -> Val:
    """Where a probability underflows, scikit-learn keeps its logarithm finite, or else fails."""
    node = probabilities.producer
    if node is not None and node.op_type == "Exp":
        logarithms: Val = node.inputs[0]
        return logarithms
    if node is not None and node.op_type == "Softmax":
        return b.LogSoftmax(node.inputs[0], axis=1)
    tiny = float(np.finfo(probabilities.dtype.numpy()).tiny)
    return b.Log(b.Where(b.Equal(probabilities, 0), tiny, probabilities))


def first_method(estimator: Any, *methods: str) -> str:
    return next((method for method in methods if hasattr(estimator, method)), methods[-1])


def positive_response(b: Builder, result: Prediction, method: str) -> Val:
    """`response`, but of two classes only for the second."""
    if method == "predict_proba" and result.by_target:
        each = [Prediction(result.value[:, 0], shares) for shares in result.by_target]
        return b.concat([positive_response(b, target, method) for target in each], 1)
    y = response(b, result, method)
    return y[:, 1:] if method.endswith("proba") and y.size(1) == 2 and result.value.rank == 1 else y


def detected(b: Builder, scores: Val, *, strict: bool = False) -> Prediction:
    """An outlier detector: 1 where the score is 0 or more, or with `strict` above 0, else -1."""
    scores = heads.flat(b, scores)
    is_inlier = scores > 0 if strict else scores >= 0
    return Prediction(b.Where(is_inlier, 1, -1), scores=scores, is_detector=True)


def several_labels(b: Builder, results: Sequence[Prediction]) -> Prediction:
    """A classifier with a column of labels for each target."""
    labels = b.stack([result.value for result in results], 1)
    return Prediction(labels, classes=(), by_target=tuple(r.probabilities for r in results))


def indicators(
    b: Builder, is_set: Val, probabilities: Val | None, scores: Val | None
) -> Prediction:
    """A multilabel classifier."""
    return Prediction(b.cast(is_set, np.int64), probabilities, scores, classes=(0, 1))


def texts(b: Builder, table: Table) -> list[Val]:
    """The blocks, for a step that reads their characters and not their categories."""
    return [plain_text(b, x) if x.dtype == STRING and is_filled(x) else x for x in table.blocks]


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def not_callable(parameter: str, value: Any) -> Any:
    """The value of a parameter, or a refusal if it is Python code."""
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__)
        raise Refusal(f"its {parameter} is the Python function {name}, which has no ONNX form")
    return value
