"""A state keeps its meaning through renaming, an ONNX file and Paddle code."""

import numpy as np

import modelport
from modelport.ir import FLOAT, Builder
from tests.support import assert_same, run, session_of
from tests.targets.paddle.support import ported, predict

X, START = np.float32([1, 2]), np.float32([10, 20])


def accumulator(**state):
    b = Builder()
    total = b.input("x", FLOAT, [2]) + b.input("sum", FLOAT, [2]) * 2
    b.output(-total, "y")
    b.state("sum", total, **state)
    return b


def test_an_optional_state_may_be_left_out(tmp_path):
    once = modelport.convert(accumulator(is_optional=True))
    for model in (once, modelport.convert(once.to_onnx(), opset=13)):
        assert [port.name for port in session_of(model).get_inputs()] == ["x"]
        assert_same(run(model, X), [-X, X])
        assert_same(run(model, X, sum=START)[1], X + START * 2)
    net = ported(accumulator(is_optional=True), tmp_path)
    assert_same(predict(net, X), [-X, X])
    assert_same(predict(net, X, START)[1], X + START * 2)


def test_the_first_value_follows_a_new_name():
    proto = modelport.convert(accumulator(initial=START)).to_onnx()
    renamed = modelport.convert(proto, rename={"sum": "total"}).to_onnx()
    assert {p.key: p.value for p in renamed.metadata_props} == {
        "initial_state.total": "[10.0, 20.0]"
    }
