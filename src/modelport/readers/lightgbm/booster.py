"""What a LightGBM model computes: its input, and the link of its objective."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from modelport.errors import Refusal, quoted
from modelport.graph import DOUBLE, FLOAT, STRING, Builder, Val
from modelport.ml import heads
from modelport.ml.encoders import codes_or_nan, is_text
from modelport.ml.heads import Prediction
from modelport.ml.inputs import Features
from modelport.ml.numerics import argmax, sigmoid, softplus
from modelport.ml.predictor import output_count
from modelport.ml.table import Table
from modelport.readers.lightgbm.document import Document
from modelport.readers.lightgbm.trees import raw_scores

_OBJECTIVES = {
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
    "log": "poisson gamma tweedie",
    "logit": "binary multiclassova cross_entropy xentropy",
    "softplus": "cross_entropy_lambda xentlambda",
    "softmax": "multiclass",
}
LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}


@dataclass(frozen=True)
class Booster:
    document: Document
    classifies: bool | None = None  # None leaves it to the objective
    classes: Any = None

    @property
    def features(self) -> Features:
        header = self.document.header
        count, names = int(header["max_feature_idx"]) + 1, header["feature_names"].split(" ")
        if len(names) != count:
            raise ValueError(f"it names {len(names)} of its {count} features")
        is_unnamed = all(name in (f"Column_{i}", str(i)) for i, name in enumerate(names))
        levels = self._levels([]) or {}
        text = [index for index, values in levels.items() if is_text(values)]
        return Features(count, None if is_unnamed else names, text=text, by_column=bool(levels))

    def predict(self, b: Builder, table: Table) -> Prediction:
        header, trees = self.document.header, len(self.document.trees)
        outputs = output_count(int(header.get("num_tree_per_iteration", header["num_class"])))
        raw = raw_scores(b, self.document, self._matrix(b, table), outputs)
        objective, *words = header.get("objective", "custom").split()
        mean = raw / (trees // outputs) if "average_output" in header and trees else raw
        value = _link(b, mean, objective, dict(word.partition(":")[::2] for word in words))
        by_objective = objective in ("binary", "multiclass", "multiclassova")
        if not (by_objective if self.classifies is None else self.classifies):
            return heads.regress(b, value, raw)
        probabilities = heads.both_classes(b, value) if outputs == 1 else value
        classes = range(max(outputs, 2)) if self.classes is None else self.classes
        index = argmax(b, probabilities)
        return heads.classify(b, classes, probabilities=probabilities, scores=raw, index=index)

    def _levels(self, shown: list[int]) -> dict[int, list[Any]] | None:
        """The categories by column. The file does not say whose they are, so the count decides."""
        infos = self.document.header.get("feature_infos", "").split()
        split_by_set = [i for i, info in enumerate(infos) if info[0] != "[" and info != "none"]
        for columns in (shown, self.document.categorical, split_by_set):
            if len(columns) == len(self.document.levels):
                return dict(zip(columns, self.document.levels, strict=True))
        return None

    def _matrix(self, b: Builder, table: Table) -> Val:
        if table.is_array and table.dtype != STRING:
            # LightGBM takes an array's categories as codes, and its integers as float32.
            return b.cast(table.matrix(b, DOUBLE if table.dtype == DOUBLE else FLOAT), DOUBLE)
        levels = self._levels([i for i, n in enumerate(table.names or ()) if n in table.levels])
        if levels is None:
            raise Refusal(
                f"it was trained on {len(self.document.levels)} categorical columns, and does not "
                "say which. Give a DataFrame or a Parquet file in which they are categorical"
            )
        columns = {}
        for index, values in levels.items():
            x = table.column(b, index)
            if x.dtype == STRING or not is_text(values):
                columns[index] = codes_or_nan(b, x, values, DOUBLE)
        return (table.replaced(b, columns) if columns else table).matrix(b)


def _link(b: Builder, raw: Val, objective: str, settings: dict[str, str]) -> Val:
    if objective not in LINKS:
        raise Refusal(f"the objective {quoted(objective)} is not supported")
    if unknown := set(settings) - {"sigmoid", "num_class", "sqrt"}:
        raise Refusal(f"the objective's setting {quoted(min(unknown))} is not supported")
    match LINKS[objective]:
        case "log":
            return b.Exp(raw)
        case "logit":
            slope = float(settings.get("sigmoid", 1))
            return sigmoid(b, raw if slope == 1 else raw * slope)
        case "softplus":
            return softplus(b, raw)
        case "softmax":
            return b.Softmax(raw, axis=1)
    return raw * b.Abs(raw) if "sqrt" in settings else raw
