import numpy as np
import onnxruntime
import pytest

import modelport
from modelport.sources.onnx.old_operators import OLD_FORMS, RETIRED
from tests.sources.onnx.models import parsed
from tests.support import assert_same, floats, operators, proto_of, run

X = floats(2, 4, 5, 6)
WEIGHTS = {
    "c": abs(floats(4)),
    "groups": floats(2),
    "cells": abs(floats(4, 5, 6)),
    "up": np.float32([1, 1, 2, 1.5]),
    "mixed": np.float32([1, 1, 0.7, 1.5]),
    "none": np.float32([]),
    "sizes": np.array([2, 4, 8, 9]),
    "picks": np.zeros((2, 1, 5, 6), np.int64),
    "rois": np.float32([[0, 1, 4, 3]]),
    "one": np.array([1]),
    "three": np.array([3]),
    "grid": floats(2, 3, 3, 2),
}
REDUCTIONS = [name for name in OLD_FORMS if name.startswith("Reduce")]
CASES = [
    (9, "y = Slice <starts = [1, -4], ends = [9, -1], axes = [1, 3]> (x)"),
    (10, "y = Clip <max = 0.5> (x)"),
    (10, "y = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (x)"),
    (11, "z = Unsqueeze <axes = [0, -1]> (x) y = Squeeze <axes = [0]> (z)"),
    (9, "y, i = TopK <k = 2, axis = 2> (x)"),
    (11, "z, y = Split <axis = 1, split = [1, 3]> (x)"),
    (13, "z, y = Split <axis = 1> (x)"),
    (7, "y = Softmax (x)"),
    (11, "y = LogSoftmax <axis = -2> (x)"),
    (11, "y = Hardmax <axis = 3> (x)"),
    (7, "y = Dropout <ratio = 0.2> (x)"),
    (10, "y, mask = Dropout (x)"),
    (9, "y = BatchNormalization <epsilon = 0.1> (x, c, c, c, c)"),
    (7, "y = BatchNormalization <spatial = 0> (x, cells, cells, cells, cells)"),
    (7, "y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)"),
    (9, 'y = Upsample <mode = "linear"> (x, up)'),
    (10, "y = Resize (x, mixed)"),
    (10, 'y = Resize <mode = "linear"> (x, mixed)'),
    (11, "y = Resize (x, none, none, sizes)"),
    (
        11,
        'y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn", '
        'nearest_mode = "floor"> (x, none, up)',
    ),
    (9, "z = ReduceMax <axes = [1]> (x) y = Scatter <axis = 1> (x, picks, z)"),
    (10, "y = RoiAlign <output_height = 2, sampling_ratio = 1> (x, rois, one)"),
    (16, "y = GridSample (x, grid)"),
    (17, "z = ReduceMax <axes = [3]> (x) y = DFT (z)"),
    (18, "y = GroupNormalization <num_groups = 2> (x, groups, groups)"),
    *((11, f"z = Abs (x) y = {name} <axes = [1, -1], keepdims = 0> (z)") for name in REDUCTIONS),
    (7, "y = Affine <alpha = 2.0, beta = -1.0> (x)"),
    (7, "y = Scale <scale = 3.0> (x)"),
    (8, "y = ImageScaler <scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]> (x)"),
    (8, "y = Crop <border = [1, 2, 0, 1]> (x)"),
    (8, "y = Crop <border = [1, 2, 0, 0], scale = [2, 3]> (x)"),
    (9, "y = DynamicSlice (x, one, three, one)"),
    (9, "y = ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)"),
    (9, "y = ScaledTanh <alpha = 2.0, beta = 0.5> (x)"),
    (9, "y = ThresholdedRelu <alpha = 0.5> (x)"),
    (8, "y = MeanVarianceNormalization <across_channels = 1> (x)"),
    (8, "y = MeanVarianceNormalization <normalize_variance = 0> (x)"),
]


def model(opset, nodes):
    used = {name: w for name, w in WEIGHTS.items() if f" {name}" in nodes}
    proto = parsed(f"g (float[N, 4, H, W] x) => (float y) {{ {nodes} }}", opset, **used)
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    return proto


@pytest.mark.parametrize(("opset", "nodes"), CASES)
def test_old_forms_keep_their_meaning(opset, nodes):
    source = model(opset, nodes)
    want = run(onnxruntime.InferenceSession(source.SerializeToString()), X)
    assert_same(run(modelport.convert(source, opset=21), X), want)
    own = proto_of(modelport.convert(source))
    assert own.opset_import[0].version == opset
    assert_same(run(own, X), want)


def test_every_old_form_has_a_case():
    covered = {node.op_type for case in CASES for node in model(*case).graph.node}
    assert OLD_FORMS.keys() | RETIRED.keys() <= covered


def test_retired_operators_are_rewritten_even_without_clean_up():
    converted = modelport.convert(model(7, "y = Affine <alpha = 2.0> (x)"), optimize=False)
    assert "Affine" not in operators(converted)


def test_scan_of_opset_8():
    source = parsed(
        """g (float[2, 6] first, float[2, 5, 6] x) => (float[2, 6] last, float[2, 5, 6] y) {
            last, y = Scan <num_scan_inputs = 1, directions = [1],
                body = b (float[6] s, float[6] item) => (float[6] t, float[6] u) {
                    t = Add (s, item) u = Neg (t) }> (, first, x) }""",
        8,
    )
    feed = X[:, 0, 0], X[:, 1]
    for opset in (None, 21):
        assert_same(run(modelport.convert(source, opset=opset), *feed), run(source, *feed))


def test_opsets_before_7_are_raised():
    source = parsed("g (float[2, 6] x) => (float[2, 6] y) { z = Relu (x) y = Add (z, x) }", 6)
    x = X[:, 0, 0]
    assert_same(run(modelport.convert(source), x), [np.maximum(x, 0) + x])
