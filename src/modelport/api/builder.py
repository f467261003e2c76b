"""The Builder that users make whole models with."""

from __future__ import annotations

import os

from modelport import ir
from modelport.api.conversion import convert


class Builder(ir.Builder):
    """Builds an ONNX graph node by node, and infers the type and shape of each result.

        b = modelport.Builder()
        b.output(b.Relu(b.input("x", "float32", ["N", 4])), "y")
        b.save("model.onnx")

    Each standard operator of opset 21 that has one output is a method, such as `b.Relu(x)`. Its
    inputs are `Val`s, Python or NumPy values, or None for an omitted one, and its attributes are
    keywords. Inputs that do not fit raise `Refusal`. `node` adds any other operator.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph as it was built. To optimise it first, use `modelport.convert(b)`.

        Args:
            path: The ONNX file to write.

        Raises:
            ModelportError: The graph has no outputs, or the file cannot be written.
        """
        convert(self, optimize=False).save(path)
