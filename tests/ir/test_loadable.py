import numpy as np
import pytest

import modelport
from modelport.ir.types import to_ir_shape
from tests.support import floats, run


def test_a_resize_to_sizes_of_unknown_length_loads(tmp_path):
    b = modelport.Builder()
    x, sizes = b.input("x", np.float32, [None] * 4), b.input("sizes", np.int32, None)
    b.output(b.Resize(x, None, None, b.declare(b.vector(sizes), shape=[4])), "y")
    modelport.convert(b).save(tmp_path / "m.onnx")
    [y] = run(tmp_path / "m.onnx", floats(1, 2, 3, 3), np.int32([1, 2, 6, 5]))
    assert y.shape == (1, 2, 6, 5)


def test_a_graph_that_no_runtime_loads_is_not_written(tmp_path):
    b = modelport.Builder()
    x = b.input("x", np.float32, [2, 30])
    b.output(x @ b.parameter("w", floats(30, 30)), "y")
    x.value.shape = to_ir_shape([2, 31])
    with pytest.raises(modelport.ModelportError, match=r"no runtime would load.*MatMul"):
        b.save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
