"""A plugin: overrides TensorFlow's Pad with ONNX Runtime's own, and adds a pass.

modelport convert saved_model/ --plugin pad_plugin.py
"""

import modelport


@modelport.register("tensorflow", "Pad")
def pad(b, x, paddings):
    amounts = b.vector(paddings[:, 0], paddings[:, 1])
    [y] = b.node("Pad", x, amounts, domain="com.microsoft", mode="constant")
    return b.declare(y, x.dtype, [None] * x.rank)


@modelport.register("pass", "Reciprocal")
def reciprocal_as_division(b, node):
    return 1 / node.inputs[0]
