"""Parses LIBSVM's model file, and reads the same fields from a live model."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Array

TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNELS = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
_NUMBERS = (
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "nr_sv",
    "probA",
    "probB",
    "prob_density_marks",
)


@dataclass(frozen=True)
class Document:
    kind: str
    kernel: str
    fields: dict[str, Array]
    coefficients: Array  # [vectors, classes - 1]
    vectors: list[Array]  # each has rows of an index and a value


def parse(text: str) -> Document:
    head, *body = re.split(r"^[ \t]*SV[ \t]*$", text, maxsplit=1, flags=re.M)
    if not body:
        raise ValueError("it lacks the line 'SV'")
    header = {words[0]: words[1:] for line in head.splitlines() if (words := line.split())}
    [kind], [kernel] = header.pop("svm_type"), header.pop("kernel_type")
    for word, known in ((kind, TYPES), (kernel, KERNELS), *((key, _NUMBERS) for key in header)):
        if word not in known:
            raise ModelportError(f"the model holds {quoted(word)}, which LIBSVM does not define")
    fields = {key: np.array(words, float) for key, words in header.items()}
    rows = [line for line in body[0].splitlines() if line.strip()]
    if len(rows) != fields["total_sv"][0]:
        raise ValueError(f"it has {len(rows)} of {fields['total_sv'][0]:.0f} support vectors")
    if rows and not text[-1].isspace() and text.count(" \n") >= len(rows) - 1 > 0:
        raise ValueError("its last line is cut off")  # LIBSVM ends each vector with a space
    count = int(fields["nr_class"][0]) - 1
    coefficients, vectors = [], []
    for row in rows:
        numbers = np.fromstring(row.replace(":", " "), float, sep=" ")
        if len(numbers) != count + 2 * row.count(":"):
            raise ValueError(f"the line {quoted(row[:40])} does not start with {count} weights")
        coefficients.append(numbers[:count])
        vectors.append(numbers[count:].reshape(-1, 2))
        indices = vectors[-1][:1, 1] if kernel == "precomputed" else vectors[-1][:, 0]
        if not np.all((np.abs(indices) < 2**63) & (indices == np.floor(indices))):
            raise ValueError(f"an index in the line {quoted(row[:40])} is no integer")
        if not np.isfinite(numbers).all():
            raise ValueError(f"the line {quoted(row[:40])} holds a number that is not finite")
    return Document(kind, kernel, fields, np.reshape(coefficients, (len(rows), count)), vectors)


def from_live(model: Any) -> Document:
    if not hasattr(model, "sv_coef"):
        raise ModelportError(f"a LIBSVM {type(model).__name__} is no model")
    settings, classes = model.param, model.nr_class
    pairs = classes * (classes - 1) // 2
    lists = {
        "rho": (model.rho, pairs),
        "label": (model.label, classes),
        "nr_sv": (model.nSV, classes),
        "probA": (model.probA, pairs),
        "probB": (model.probB, pairs),
        "prob_density_marks": (getattr(model, "prob_density_marks", None), 10),
    }
    fields = {key: np.array(items[:size], float) for key, (items, size) in lists.items() if items}
    fields |= {key: np.array([getattr(settings, key)]) for key in ("degree", "gamma", "coef0")}
    vectors = [np.array(list(vector.items()), float).reshape(-1, 2) for vector in model.get_SV()]
    coefficients = np.reshape(model.get_sv_coef(), (len(vectors), classes - 1))
    kind, kernel = TYPES[int(settings.svm_type)], KERNELS[int(settings.kernel_type)]
    return Document(kind, kernel, fields, coefficients, vectors)
