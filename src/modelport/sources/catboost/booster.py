"""What a CatBoost model computes: the sum of its trees, and the link of its loss."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, INT64, Array, Builder, Val
from modelport.ops.special import expit
from modelport.sources.catboost.categories import is_integer, listed_hashes
from modelport.sources.catboost.columns import columns_of
from modelport.sources.catboost.document import Document
from modelport.sources.catboost.hashing import category_hash
from modelport.tabular import heads
from modelport.tabular.forest import Forest
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import Features
from modelport.tabular.numerics import argmax
from modelport.tabular.predictor import output_count
from modelport.tabular.table import Table

_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll")
_LABEL_TYPES = {"Integer": int, "Float": float, "String": str, "Boolean": bool}


@dataclass(frozen=True)
class Booster:
    document: Document
    classifies: bool = False  # even if the loss is not recorded
    has_link: bool = True

    @property
    def features(self) -> Features:
        document = self.document
        named = {
            f.column: f.name for f in (*document.floats, *document.categoricals, *document.texts)
        }
        count = max(named, default=-1) + 1
        names = [named.get(i, "") for i in range(len(named))]
        has_names = len(named) == count and all(names) and not all(map(is_integer, names))
        words = {category_hash(text) for text in document.spellings if not is_integer(text)}
        listed = listed_hashes(document).items()
        text = [document.categoricals[f].column for f, hashes in listed if hashes & words]
        text += [feature.column for feature in document.texts]
        spelled = [feature.column for feature in document.categoricals]
        return Features(count, names if has_names else None, FLOAT, text, spelled)

    def predict(self, b: Builder, table: Table) -> Prediction:
        forest, x = self._forest(b, table)
        result = self._head(b, forest.scores(b, x, self.document.bias))
        return result.offering(leaves=lambda: self._leaves(b, forest, x))

    def _leaves(self, b: Builder, forest: Forest, x: Val) -> Val:
        if not all(tree.is_symmetric for tree in self.document.trees):
            raise Refusal("only the leaves of symmetric trees have CatBoost's numbers")
        return forest.leaf_numbers(b, x)

    def _head(self, b: Builder, raw: Val) -> Prediction:
        loss = self._loss
        if loss in _MULTILABEL:
            label = b.cast(raw > self._threshold, INT64)
            return Prediction(label, expit(b, raw), raw, classes=(0, 1))
        if loss in _CLASSIFYING or self.classifies:
            return self._classify(b, raw)
        value = raw
        if self.has_link and loss in ("Poisson", "Tweedie"):
            value = b.Exp(raw)
        elif self.has_link and loss == "RMSEWithUncertainty":
            value = b.concat([raw[:, :1], b.Exp(raw[:, 1:] * 2)], 1)
        return heads.regress(b, value, raw)

    def _forest(self, b: Builder, table: Table) -> tuple[Forest, Val]:
        document, columns = self.document, columns_of(b, self.document, table)

        def joined(name: str) -> Array:
            parts = [getattr(tree, name) for tree in document.trees]
            return np.concatenate(parts or [np.zeros(0, np.int64)])

        left = joined("left")
        splits = np.where(left < 0, len(columns.column), joined("splits"))
        forest = Forest(
            np.array([len(tree.left) for tree in document.trees], np.int64),
            left,
            joined("right"),
            np.append(columns.column, 0)[splits],
            np.append(columns.border, np.float32(0))[splits],
            ~np.append(columns.nan_is_largest, False)[splits],
            joined("values").reshape(len(left), len(document.bias)) * document.scale,
        )
        return forest, b.cast(columns.matrix, DOUBLE)

    def _info(self, key: str) -> Any:
        """An entry of the metadata, which the binary format holds as JSON text."""
        entry = self.document.info.get(key)
        return json.loads(entry) if isinstance(entry, str) and entry else entry

    @property
    def _loss(self) -> str | None:
        stated = self._info("loss_function") or (self._info("params") or {}).get("loss_function")
        return None if stated is None else str(stated["type"])

    @property
    def _threshold(self) -> float:
        probability = float(self._info("binclass_probability_threshold") or 0.5)
        return float(-np.log(1 / probability - 1))

    def _classify(self, b: Builder, raw: Val) -> Prediction:
        classes, places = self._classes(max(raw.size(1), 2))
        if raw.size(1) == 1:
            probabilities, index = heads.both_classes(b, expit(b, raw)), raw > self._threshold
            return heads.classify(b, classes, probabilities=probabilities, scores=raw, index=index)
        if places != list(range(len(classes))):
            # Classes that training never saw have no trees.
            order = np.full(len(classes), len(places))
            order[places] = np.arange(len(places))
            raw = b.Gather(b.pad(raw, [0, 0], [0, 1], value=-np.inf), order, axis=1)
        is_separate = self._loss == "MultiClassOneVsAll"
        probabilities = expit(b, raw) if is_separate else b.Softmax(raw, axis=1)
        index = argmax(b, raw)
        return heads.classify(b, classes, probabilities=probabilities, scores=raw, index=index)

    def _classes(self, count: int) -> tuple[list[Any], list[int]]:
        """All classes, and the place among them of each that the model scores."""
        stated = self._info("class_params") or self._info("multiclass_params") or {}
        labels = stated.get("class_to_label") or range(count)
        if names := stated.get("class_names"):
            kind = _LABEL_TYPES[stated.get("class_label_type", "String")]
            names = [
                name == "true" if kind is bool and name in ("true", "false") else name
                for name in names
            ]
            return list(map(kind, names)), list(map(int, labels))
        if total := stated.get("classes_count"):
            return list(range(output_count(total))), list(map(int, labels))
        is_whole = all(label == int(label) for label in labels)
        return list(map(int if is_whole else float, labels)), list(range(count))
