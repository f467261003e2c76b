"""Tensors that share memory. Writing into a view gives a new value to all that it overlaps."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import Any

from modelport.sources.pytorch.graph import Node, TensorType
from modelport.sources.pytorch.sizes import example_of

# Operators whose results are views of their first argument, by how they arrange its elements.
SAME = {"alias", "detach", "positive", "resolve_conj", "resolve_neg"}
DROPOUTS = {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}
RESHAPED = {"view", "view_as", "_unsafe_view", "squeeze", "unsqueeze", "unflatten", "resize"}
RESHAPED |= {"atleast_1d", "atleast_2d", "atleast_3d"}
PICKED = {"slice", "select", "narrow", "diagonal", "as_strided", "unfold", "expand", "expand_as"}
PICKED |= {"broadcast_to", "permute", "transpose", "t", "mT", "numpy_T", "movedim", "moveaxis"}
PICKED |= {"swapaxes", "swapdims", "split", "split_with_sizes", "chunk", "unbind", "tensor_split"}
REINTERPRETED = {"real", "imag", "view_as_real", "view_as_complex", "_conj", "conj"}
# These give a view where they can, and otherwise a copy.
MAYBE_SAME = {"contiguous", "to", "type_as"}
MAYBE_RESHAPED = {"reshape", "reshape_as", "flatten", "ravel"}


@dataclass(eq=False)
class Tensor:
    """The current value of one of PyTorch's tensors."""

    value: Any
    is_written: bool = False

    def read(self) -> Any:
        return self.value

    def write(self, value: Any) -> None:
        self.value, self.is_written = value, True


class View(Tensor):
    """`pick` takes it from its base's value, and `store` puts a new one back."""

    def __init__(
        self, value: Any, base: Tensor, pick: Callable[[Any], Any], store: Callable[[Any, Any], Any]
    ) -> None:
        super().__init__(value)
        self._base, self._seen, self._pick, self._store = base, base.read(), pick, store

    def read(self) -> Any:
        if (current := self._base.read()) is not self._seen:
            self.value, self._seen = self._pick(current), current
        return self.value

    def write(self, value: Any) -> None:
        self.value, self._seen = value, self._store(self._base.read(), value)
        self._base.write(self._seen)


def is_view(name: str, node: Node, source: TensorType, result: TensorType) -> bool:
    """Whether the result of ATen's operator `name` shares memory with its first argument."""
    if name in MAYBE_SAME:
        flags = [x for x in node.arguments if isinstance(x, bool)]  # non_blocking, then copy
        is_copy = node.keywords.get("copy") or flags[1:] == [True]
        is_alike = (source.scalar_type, source.strides) == (result.scalar_type, result.strides)
        return is_alike and not is_copy
    if name in MAYBE_RESHAPED:
        return _can_view(source, result)
    if name in DROPOUTS:
        return not (node.arguments[1] and node.arguments[2])
    return name in SAME or name in RESHAPED or name in PICKED or name in REINTERPRETED


def _can_view(source: TensorType, result: TensorType) -> bool:
    """A view can merge only axes that follow one another in memory."""
    axes = [
        (example_of(size), example_of(stride))
        for size, stride in zip(source.sizes, source.strides, strict=True)
        if size != 1
    ]
    gaps = {
        math.prod(size for size, _ in axes[:axis])
        for axis in range(1, len(axes))
        if axes[axis - 1][1] != math.prod(axes[axis])
    }
    return gaps <= set(accumulate(map(example_of, result.sizes), mul))


def memory_order(type_: TensorType) -> list[int] | None:
    """The axes from the slowest to the fastest, or None if there are gaps or overlaps."""
    sizes, strides = (list(map(example_of, part)) for part in (type_.sizes, type_.strides))
    order = sorted(range(len(sizes)), key=lambda axis: -strides[axis])
    is_dense = all(
        sizes[axis] == 1 or strides[axis] == math.prod(sizes[a] for a in order[place + 1 :])
        for place, axis in enumerate(order)
    )
    return order if is_dense else None
