"""`Builder`: makes a graph node by node, and knows each result as it is built."""

from __future__ import annotations

from modelport.ir.control import Control


class Builder(Control):
    """Builds an ONNX graph at opset 21. `b.Relu(x)` adds any standard operator with one output.

    Inputs may be Vals, Python or NumPy values, or None for an omitted one. Attributes are keywords.
    Its methods stand in `nodes`, `shaping`, `indexing` and `control`, each built on the one before.
    """
