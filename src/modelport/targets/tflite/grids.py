"""The reals that a tensor's integers stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.ir import Node
from modelport.ir.annotations import Annotation


@dataclass(frozen=True)
class Grid:
    """real = (integer - zero_point) * scale, for the whole tensor or along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None

    @staticmethod
    def of(scales: Any, zero_points: Any = 0, axis: int | None = None) -> Grid:
        steps = np.ravel(scales).astype(np.float32)
        zeros = np.broadcast_to(np.ravel(zero_points), steps.shape)
        return Grid(tuple(steps.tolist()), tuple(zeros.tolist()), axis if steps.size > 1 else None)

    @property
    def step(self) -> float:
        [step] = self.scales
        return step

    def shifted(self, amount: int) -> Grid:
        return Grid.of(self.scales, np.add(self.zero_points, amount), self.axis)

    @property
    def attributes(self) -> dict[str, Any]:
        return {"scales": self.scales, "zero_points": self.zero_points, "axis": self.axis}


# Until the integers are folded into the operators, a grid is stated where it is used.
def stated_by(node: Node) -> Grid:
    """The grid of a QUANTIZE's result, or of the integers that another operator reads."""
    attrs = node.attrs
    return Grid.of(attrs["scales"], attrs["zero_points"], attrs.get("axis"))


GRID = Annotation[Grid | None]("grid", None)
