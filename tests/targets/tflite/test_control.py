"""Branches, loops and sequences."""

import numpy as np
import onnx
import pytest

import modelport
from modelport.ir import FLOAT
from tests.support import assert_same, floats, run
from tests.targets.control_cases import MODELS, model_of
from tests.targets.tflite.support import ported

REFUSED = ("sequences", "optional")


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", [name for name in MODELS if name not in REFUSED])
def test_it_runs_as_in_onnx_runtime(name, optimize, tmp_path):
    net = ported(model_of(name), tmp_path, optimize=optimize)
    for inputs in MODELS[name][1]:
        assert_same(net.predict(*inputs), run(model_of(name), *inputs))


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_tensor_is_refused(name, tmp_path):
    with pytest.raises(modelport.UnsupportedError, match=r"no such operator|no sequences"):
        ported(model_of(name), tmp_path)


def test_a_loop_without_steps_stacks_nothing(tmp_path):
    x = floats(3, 2)
    first, _, stacked = ported(model_of("swapping loop"), tmp_path).predict(x, np.array(0))
    assert_same(first, x)
    assert stacked.shape == (0, 3, 2)


def test_a_loop_that_stops_itself_stacks_its_steps(tmp_path):
    b = modelport.Builder()
    x = b.input("x", FLOAT, ["N", 2])

    def halve(step, y):
        return b.ReduceMax(y, keepdims=0) > 1.0, [y * 0.5], [y + x]

    for name, y in zip(("last", "all"), b.loop(halve, [b.Abs(x)], trips=2**62), strict=True):
        b.output(y, name)
    net = ported(b, tmp_path)
    for given in (floats(3, 2) * 20, floats(1, 2) / 9):
        assert_same(net.predict(given), run(b, given))


def test_a_branch_need_not_fit_the_sizes_of_the_other(tmp_path):
    b = modelport.Builder()
    x = b.input("x", FLOAT, [2, "T"])
    is_long = b.scalar(b.dim(x, 1)) > 3
    [y] = b.if_(is_long, lambda: [x @ floats(5, 1)], lambda: [x @ floats(2, 1)])
    b.output(y, "y")
    net = ported(b, tmp_path)
    for length in (5, 2, 5):
        assert_same(net.predict(floats(2, length)), run(b, floats(2, length)))


def test_sequences_of_known_length_vanish(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[N, 5] x) => (float[N, M] y, float[N] z, int64 n) {
            two = Constant<value = int64 {2}>()
            back = Constant<value = int64 {-1}>()
            a = SplitToSequence<axis = 1>(x, two)
            b = SequenceInsert(a, x, back)
            c = SequenceErase(b, two)
            d = SequenceErase(c)
            y = ConcatFromSequence<axis = 1>(d)
            columns = SplitToSequence<axis = 1, keepdims = 0>(x)
            z = SequenceAt(columns, back)
            n = SequenceLength(b)
        }""")
    assert_same(ported(model, tmp_path).predict(floats(3, 5)), run(model, floats(3, 5)))
