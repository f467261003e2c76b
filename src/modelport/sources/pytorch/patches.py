"""Gaps in `torch.export`, each closed only while a module is exported or saved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


@contextmanager
def saving_rounded_sizes() -> Iterator[None]:
    """PyTorch exports `math.ceil(height / 2)`, but lacks it in its list of what it can save."""
    allowed: set[Any] = getattr(import_module("torch._export.serde.serialize"), "_SYM_OPS", set())
    added = {math.floor, math.ceil} - allowed
    allowed |= added
    try:
        yield
    finally:
        allowed -= added


@contextmanager
def recurring_over_open_lengths() -> Iterator[None]:
    """PyTorch finds a recurrent layer's shapes by running each step, which fixes their number."""
    torch = import_module("torch")
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    layers = [
        getattr(torch.ops.aten, name).input for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
    ]
    before = [dict(layer.py_kernels) for layer in layers]
    try:
        for layer in layers:
            layer.py_kernels[key] = _recurrent_shapes
            layer._dispatch_cache.clear()
        yield
    finally:
        for layer, kernels in zip(layers, before, strict=True):
            layer.py_kernels.pop(key, None)
            layer.py_kernels.update(kernels)
            layer._dispatch_cache.clear()


def _recurrent_shapes(x: Any, initial: Any, *settings: Any) -> tuple[Any, ...]:
    *_, is_bidirectional, batch_first = settings
    states = initial if isinstance(initial, (list, tuple)) else [initial]
    steps = x.transpose(0, 1) if batch_first else x  # time comes first in the result's memory
    y = x.new_empty(*steps.shape[:2], states[0].shape[2] * (1 + is_bidirectional))
    return y.transpose(0, 1) if batch_first else y, *(state.clone() for state in states)
