"""What a LIBSVM model computes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT64, Array, Builder, Val
from modelport.sources.libsvm.document import Document
from modelport.tabular import heads, svm
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import Features
from modelport.tabular.numerics import argmax, count_below
from modelport.tabular.pairwise import Kernel
from modelport.tabular.table import Table

MAX_VALUES = 2**28  # of the support vectors as a dense matrix
_SETTINGS = {
    "polynomial": ("gamma", "coef0", "degree"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}


@dataclass(frozen=True)
class Machine:
    document: Document
    has_sample: bool

    @cached_property
    def _columns(self) -> list[Array]:
        """The columns of each vector. Indices start at 1, unless the model uses index 0."""
        if self.document.kernel == "precomputed":
            return [vector[:1, 1].astype(np.int64) - 1 for vector in self.document.vectors]
        indices = [vector[:, 0].astype(np.int64) for vector in self.document.vectors]
        first = int(np.concatenate([[1], *indices]).min())
        if first < 0:
            raise ValueError(f"a feature has the index {first}")
        return [index - first for index in indices]

    @property
    def _least_width(self) -> int:
        return int(np.concatenate([[0], *self._columns]).max()) + 1

    @property
    def features(self) -> Features:
        # The file omits zeros, so there may be more features than it shows.
        return Features(None if self.has_sample else self._least_width)

    def predict(self, b: Builder, table: Table) -> Prediction:
        x, fields = table.matrix(b), self.document.fields
        if x.size(1) < self._least_width:
            raise Refusal(f"it reads {self._least_width} columns, and the sample has {x.size(1)}")
        if self.document.kind.endswith("svc"):
            return self._classify(b, x)
        decisions = self._svm(x.size(1), []).decisions(b, x)
        if self.document.kind != "one_class":
            return heads.regress(b, decisions)
        scores, probabilities = heads.flat(b, decisions), None
        if (marks := fields.get("prob_density_marks")) is not None:
            steps = np.r_[0.001, np.arange(1, len(marks)) / len(marks), 0.999]
            inside = b.Gather(steps, count_below(b, decisions, marks[None]))
            probabilities = b.concat([inside, 1 - inside], 1)
        return Prediction(b.Where(scores > 0, 1, -1), probabilities, scores, is_detector=True)

    def _classify(self, b: Builder, x: Val) -> Prediction:
        fields = self.document.fields
        classes = fields["label"].astype(np.int64)
        if len(classes) == 1:
            index = b.full(b.dim(x, 0), 0, INT64)
            return heads.classify(b, classes, index=index)
        counts = fields["nr_sv"].astype(np.int64).tolist()
        if len(counts) != len(classes) or 2 * len(fields["rho"]) != len(counts) * (len(counts) - 1):
            raise ValueError("its label, nr_sv and rho lines do not match")
        decisions = self._svm(x.size(1), counts).decisions(b, x)
        if "probA" not in fields:
            index = argmax(b, svm.votes(b, decisions > 0, len(classes), x))
            return heads.classify(b, classes, scores=decisions, index=index)
        pairwise = svm.platt(b, decisions, fields["probA"], fields["probB"])
        if len(classes) == 2:
            probabilities = b.concat([pairwise, 1 - pairwise], 1)
        else:
            probabilities = svm.couple(b, pairwise, len(classes))
        index = argmax(b, probabilities)
        return heads.classify(
            b, classes, probabilities=probabilities, scores=decisions, index=index
        )

    def _svm(self, width: int, counts: list[int]) -> svm.SVM:
        document = self.document
        if document.kernel == "precomputed":
            vectors = np.concatenate(self._columns)
        elif len(document.vectors) * width > MAX_VALUES:
            raise Refusal(f"its support vectors would fill more than {MAX_VALUES} numbers")
        else:
            vectors = np.zeros((len(document.vectors), width))
            for row, columns, pairs in zip(vectors, self._columns, document.vectors, strict=True):
                row[columns] = pairs[:, 1]
        needed = _SETTINGS.get(document.kernel, ())
        kernel = Kernel(document.kernel, **{key: document.fields[key][0] for key in needed})
        return svm.SVM(kernel, vectors, document.coefficients.T, -document.fields["rho"], counts)
