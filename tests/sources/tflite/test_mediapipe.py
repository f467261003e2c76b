"""MediaPipe's crops. No interpreter here has them, so its results were recorded from 0.10.14."""

import numpy as np
from flatbuffers import flexbuffers

from tests.sources.tflite.models import Graph, T, converted, fed, op, serialize
from tests.support import assert_same, run

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 8, 8, 3), np.uint8)
IMAGE = PIXELS / np.float32(255)
RECORDED = [
    "-1.67437 -0.839046 0 8.68363 0.560991 -2.50427 0 6.70126 0 0 1 0 0 0 0 1",
    "0.388217 0.500117 0.444209 0.465561 0.13773 0.544768 0.805264 0.151448 0.349724 0.734338 "
    "0.157918 0.628223 0.739184 0.650649 0.509925 0.446549 0.597037 0.724848 0.514503 0.794509 "
    "0.416463 0.585027 0.561269 0.768359 0.463404 0.568084 0.705117 0.517079 0.676385 0.20065 "
    "0.250937 0.259005 0.246937 0.461117 0.664425 0.771552",
    "5.33117 2.25371 3 14.9616 3.20516 6",
]


def crops():
    image, points, matrix = fed(IMAGE), T(shape=(1, 64, 3)), T(shape=(1, 4, 4))
    scaled, crop, moved = T(shape=(1, 8, 8, 3)), T(shape=(1, 3, 4, 3)), T(shape=(1, 2, 3))
    size = {"output_height": 3, "output_width": 4}
    settings = {"left_rotation_idx": 3, "right_rotation_idx": 9, "target_rotation_radians": 0.5}
    settings |= {"scale_x": 1.5, "scale_y": 1.25, **size}
    options = flexbuffers.Builder()
    with options.Map():
        for key, value in settings.items():
            options.Key(key)
            options.Add(value)
        options.TypedVectorFromElements("subset_idxs", [1, 5, 20, 33, 60])
    ops = [
        op("MUL", image, 8.0, out=[scaled], Mul={}),
        op("RESHAPE", scaled, [1, 64, 3], out=[points]),
        op("Landmarks2TransformMatrix", points, out=[matrix], custom=options.Finish()),
        op("TransformTensorBilinear", image, matrix, out=[crop], custom=flexbuffers.Dumps(size)),
        op("TransformLandmarks", [[[1.0, 2, 3], [-4, 0.5, 6]]], matrix, out=[moved]),
    ]
    return Graph(ops, outputs=[matrix, crop, moved])


def test_crops_around_landmarks(tmp_path):
    got = run(converted(serialize(crops()), tmp_path), IMAGE)
    assert_same([y.ravel() for y in got], [np.float32(text.split()) for text in RECORDED])
