"""The Builder that users make whole models with."""

from __future__ import annotations

import os

from modelport import ir
from modelport.api.conversion import convert


class Builder(ir.Builder):
    """Builds an ONNX graph at opset 21. `b.Relu(x)` adds any standard operator with one output."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph as it was built. `modelport.convert(b)` also optimises it."""
        convert(self, optimize=False).save(path)
