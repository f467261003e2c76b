"""Control flow, sequences and arithmetic on shapes."""

import numpy as np
import pytest

from tests.support import assert_same, floats, run
from tests.targets.control_cases import MODELS, model_of
from tests.targets.paddle.support import ported, predict, text_of


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_it_runs_as_in_onnx_runtime(name, optimize, tmp_path):
    net = ported(model_of(name), tmp_path, optimize=optimize)
    for inputs in MODELS[name][1]:
        assert_same(predict(net, *inputs), run(model_of(name), *inputs))


def test_a_loop_without_steps_stacks_nothing(tmp_path):
    x = floats(3, 2)
    first, _, stacked = predict(ported(model_of("swapping loop"), tmp_path), x, np.array(0))
    assert_same(first, x)
    assert stacked.shape[::2] == (0, 2)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("if", "if mask:"),
        ("swapping loop", "for step in range(n.item()):"),
        ("while", "while going and step < n.item():"),
        ("sizes", "x.shape[0]"),
    ],
)
def test_it_is_plain_python(name, line, tmp_path):
    assert line in text_of(ported(model_of(name), tmp_path))
