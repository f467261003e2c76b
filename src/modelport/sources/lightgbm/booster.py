"""What a LightGBM model computes: its input, and the link of its objective."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, FLOAT, STRING, Builder, Val
from modelport.ops.special import expit, softplus
from modelport.sources.lightgbm.document import Document
from modelport.sources.lightgbm.trees import raw_scores
from modelport.tabular import heads
from modelport.tabular.encoders import codes_or_nan, is_text
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import Features
from modelport.tabular.numerics import argmax
from modelport.tabular.predictor import output_count
from modelport.tabular.table import CATEGORIES, Table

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
        levels = self._levels() or {}
        text = [index for index, values in levels.items() if is_text(values)]
        return Features(count, None if is_unnamed else names, text=text, by_column=bool(levels))

    def predict(self, b: Builder, table: Table) -> Prediction:
        header, trees = self.document.header, len(self.document.trees)
        outputs = output_count(int(header.get("num_tree_per_iteration", header["num_class"])))
        raw, leaves = raw_scores(b, self.document, self._matrix(b, table), outputs)
        objective, *words = header.get("objective", "custom").split()
        mean = raw / (trees // outputs) if "average_output" in header and trees else raw
        value = _link(b, mean, objective, dict(word.partition(":")[::2] for word in words))
        by_objective = objective in ("binary", "multiclass", "multiclassova")
        if not (by_objective if self.classifies is None else self.classifies):
            return heads.regress(b, value, raw).offering(leaves=leaves)
        probabilities = heads.both_classes(b, value) if outputs == 1 else value
        classes = range(max(outputs, 2)) if self.classes is None else self.classes
        index = argmax(b, probabilities)
        result = heads.classify(b, classes, probabilities=probabilities, scores=raw, index=index)
        return result.offering(leaves=leaves)

    def _levels(
        self, shown: Collection[int] = (), texts: Collection[int] = ()
    ) -> dict[int, list[Any]] | None:
        """The categories by column. The file does not say whose they are.

        They belong to the first of these sets of columns that fits the values seen in training:
        those that the sample shows as categorical, or those that the model treats so. An ordered
        column is not among the latter, but may be among the sample's `texts`.
        """
        levels, stated = self.document.levels, self.document.categorical
        infos = self.document.header["feature_infos"].split()
        by_set = [i for i, info in enumerate(infos) if info[0] != "[" and info != "none"]
        for columns in (shown, stated, by_set, {*stated, *by_set, *shown, *texts}):
            if len(columns) == len(levels):
                found = dict(zip(sorted(columns), levels, strict=True))
                if all(_are_codes(infos[i], len(values)) for i, values in found.items()):
                    return found
        return None

    def _matrix(self, b: Builder, table: Table) -> Val:
        if table.is_array and table.dtype != STRING:
            if self.document.levels:
                b.note("In the matrix, a category is its place among those of training.")
            # LightGBM takes an array's categories as codes, and its integers as float32.
            return b.cast(table.matrix(b, DOUBLE if table.dtype == DOUBLE else FLOAT), DOUBLE)
        if not self.document.levels:
            return table.matrix(b)
        shown = [i for i, name in enumerate(table.names or ()) if name in table.levels]
        levels = self._levels(shown, table.text_columns)
        if levels is None:
            raise Refusal(
                f"it was trained on {len(self.document.levels)} categorical columns, and does not "
                "say which. Give a DataFrame or a Parquet file in which they are categorical"
            )
        columns = {}
        for index, values in levels.items():
            x = table.column(b, index)
            if x.dtype != STRING and is_text(values):
                raise Refusal(f"{table.title(index)} holds numbers, but its categories are text")
            CATEGORIES.set(x.value, None)
            columns[index] = codes_or_nan(b, x, values, DOUBLE)
        return table.replaced(b, columns).matrix(b)


def _are_codes(info: str, count: int) -> bool:
    """Whether a feature's values in training, `[low:high]` or `a:b:c`, can number categories."""
    seen = [] if info == "none" else map(float, info.strip("[]").split(":"))
    return all(-1 <= value < count and value.is_integer() for value in seen)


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
            return expit(b, raw if slope == 1 else raw * slope)
        case "softplus":
            return softplus(b, raw)
        case "softmax":
            return b.Softmax(raw, axis=1)
    return raw * b.Abs(raw) if "sqrt" in settings else raw
