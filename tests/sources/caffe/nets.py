"""Writes nets to files and converts them."""

import numpy as np

import modelport
from modelport.sources.caffe.weights import classes
from tests.sources.caffe.cases import header
from tests.support import run


def caffemodel(layers):
    """The bytes of a weights file, from the arrays of each layer."""
    net = classes()["Net"]()
    for name, arrays in {"input": [], **layers}.items():
        entry = net.layer.add(name=name.encode())
        for array in arrays:
            blob = entry.blobs.add(data=[np.asarray(array, "<f4").tobytes()])
            blob.shape.dim.extend(np.shape(array))
    return net.SerializeToString()


def convert(folder, text, weights=None, **options):
    (folder / "net.prototxt").write_bytes(text if isinstance(text, bytes) else text.encode())
    if weights is not None:
        options["weights"] = folder / "net.caffemodel"
        options["weights"].write_bytes(
            caffemodel(weights) if isinstance(weights, dict) else weights
        )
    return modelport.convert(folder / "net.prototxt", **options)


def compute(folder, layers, weights=None, options={}, **feed):
    text = header({name: x.shape for name, x in feed.items()}) + layers
    return run(convert(folder, text, weights, **options), **feed)
