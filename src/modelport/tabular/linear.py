"""Linear models. LinearRegressor and LinearClassifier hold float32 weights, so these are plain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.tabular.marks import IS_LINEAR, marked


@dataclass(frozen=True)
class Linear:
    weights: Any  # [outputs, features], or [features] for one output
    bias: Any = 0.0

    def scores(self, b: Builder, x: Val) -> Val:
        """`x @ weights.T + bias`, as `[N, outputs]`."""
        dtype = x.dtype.numpy()
        weights = np.atleast_2d(np.asarray(self.weights, dtype))
        if weights.shape[1] != x.size(1):
            raise Refusal(f"it has weights for {weights.shape[1]} features, not {x.size(1)}")
        bias = np.broadcast_to(np.asarray(self.bias, dtype).ravel(), len(weights)).copy()
        y = b.Gemm(
            x,
            b.parameter(b.scoped("weight"), np.ascontiguousarray(weights)),
            b.parameter(b.scoped("bias"), bias),
            transB=1,
        )
        return marked(IS_LINEAR, y)
