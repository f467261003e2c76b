"""Writes recorded.npz: weights for each net of cases.py, and what Caffe computes with them.

    micromamba create -p ENV -c conda-forge caffe
    ENV/bin/python tests/sources/caffe/record.py

If Caffe asks for OpenCV 4.2, link the names that it asks for to the libraries in ENV/lib.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from cases import RECORDED, feed, header

os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112


def record(name, shapes, layers, folder):
    import caffe

    prototxt, weights = folder / "net.prototxt", folder / "net.caffemodel"
    prototxt.write_text(header(shapes) + layers)
    net = caffe.Net(str(prototxt), caffe.TEST)
    for owner, blobs in net.params.items():
        for index, blob in enumerate(blobs):
            kind = "positive" if owner.startswith("BatchNorm") and index else owner
            blob.data[...] = feed(name + str(index), kind, blob.data.shape or (1,)) / 2
    net.save(str(weights))
    for blob, shape in shapes.items():
        net.blobs[blob].data[...] = feed(name, blob, shape)
    found = {"out/" + blob: np.array(y) for blob, y in net.forward().items()}
    found["weights"] = np.frombuffer(weights.read_bytes(), np.uint8)
    found["prototxt"] = np.frombuffer(prototxt.read_bytes(), np.uint8)
    return {name + "/" + key: value for key, value in found.items()}


if __name__ == "__main__":
    arrays = {}
    with tempfile.TemporaryDirectory() as scratch:
        for case, net in RECORDED.items():
            arrays.update(record(case, *net, Path(scratch)))
    np.savez_compressed(str(Path(__file__).with_name("recorded.npz")), **arrays)
