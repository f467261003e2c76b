"""Multi-layer perceptrons and the restricted Boltzmann machine."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import DOUBLE, FLOAT, Builder, Val
from modelport.ops.special import expit
from modelport.sources.sklearn.steps import indicators, op
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.linear import Linear
from modelport.tabular.table import Table


def _activated(b: Builder, x: Val, name: str) -> Val:
    if name in ("identity", "logistic"):
        return x if name == "identity" else expit(b, x)
    return {"relu": b.Relu, "tanh": b.Tanh, "exp": b.Exp, "softmax": b.Softmax}[name](x)


@op("MLPRegressor", "MLPClassifier")
def perceptron(b: Builder, model: Any, *, table: Table) -> Prediction:
    is_float32 = table.dtype == FLOAT and model.coefs_[0].dtype == np.float32
    x = table.matrix(b, FLOAT if is_float32 else DOUBLE)
    for index, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        with b.layer(b.scoped(f"layer{index}")):
            x = _activated(b, x, model.activation) if index else x
            x = Linear(weights.T, bias).scores(b, x)
    y = _activated(b, x, model.out_activation_)
    if not hasattr(model, "classes_"):
        return heads.regress(b, y, x)
    if model._label_binarizer.y_type_.startswith("multilabel"):
        return indicators(b, y > 0.5, probabilities=y, scores=x)
    probabilities = heads.both_classes(b, y) if y.size(1) == 1 else y
    classes = list(model.classes_) * (2 if len(model.classes_) == 1 else 1)
    return heads.classify(b, classes, probabilities=probabilities, scores=x)


@op("BernoulliRBM")
def boltzmann_machine(b: Builder, model: Any, x: Val) -> Val:
    return expit(b, Linear(model.components_, model.intercept_hidden_).scores(b, x))
