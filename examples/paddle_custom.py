"""A plug-in with Paddle code for a custom ONNX operator, and for a layer of a Caffe fork."""

import modelport


@modelport.register("paddle", "example::SoftClip")
def soft_clip(code, x, *, limit=1.0):
    return f"paddle.tanh({x} / {limit!r}) * {limit!r}"


@modelport.register("caffe", "Shrink")
def read_shrink(b, x, *, threshold, blobs):
    y = b.node("Shrink", x, blobs[0], domain="example", threshold=threshold)[0]
    return b.declare(y, x.dtype, x.shape)  # the layers behind it need its shape


SHRINK = """
class Shrink(nn.Layer):
    def __init__(self, shape, threshold):
        super().__init__()
        self.gain, self.threshold = self.create_parameter(shape), threshold

    def forward(self, x):
        return F.hardshrink(x, self.threshold) * self.gain
"""


@modelport.register("paddle", "example::Shrink")
def write_shrink(code, x, gain, *, threshold):
    code.define(SHRINK)
    layer = code.sublayer(f"Shrink({list(gain.shape)}, {threshold!r})", gain=gain)
    return f"{layer}({x})" if layer else f"F.hardshrink({x}, {threshold!r}) * {gain}"
