"""Distributions on which ONNX Runtime would end its process."""

import numpy as np
import onnx
import pytest

import modelport
from tests.support import run

MOMENTS = [
    ("RandomNormalLike<mean=3.0, scale=0.0>(x)", 3, 0),
    ("RandomNormal<mean=3.0, scale=-2.0, shape=[9000]>()", 3, 2),
    ("RandomUniformLike<low=7.0, high=1.0>(x)", 4, 3**0.5),
    ("RandomUniform<low=2.0, high=2.0, shape=[9000]>()", 2, 0),
]


@pytest.mark.parametrize("opset", [None, 22])
@pytest.mark.parametrize(("node", "mean", "deviation"), MOMENTS)
def test_any_spread_can_be_drawn(node, mean, deviation, opset):
    header = '<ir_version: 8, opset_import: ["": 18]>'
    source = onnx.parser.parse_model(f"{header} g(float[N] x) => (float[M] y) {{ y = {node} }}")
    [y] = run(modelport.convert(source, opset=opset), np.zeros(9000, np.float32))
    assert [y.mean(), y.std()] == pytest.approx([mean, deviation], rel=0.06)
