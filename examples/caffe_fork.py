"""Adds a layer of the fork that caffe_fork.proto describes. Load it with --plugin."""

import modelport


@modelport.register("caffe", "Shrink")
def shrink(b, x, *, threshold, blobs):
    """Small values become 0, and the rest are multiplied by a learned gain."""
    return b.Where(b.Abs(x) > threshold, x, 0.0) * blobs[0]
