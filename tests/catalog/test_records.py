"""A new source and a new target cost one file each, and reach the command, `save` and `verify`."""

import gc
import logging
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import modelport
from modelport.ir.registry import registry
from tests.support import assert_same, operators, run

TOYS = [Path(__file__).with_name(name) for name in ("toy_source.py", "toy_target.py")]
STRIPES = Path(__file__).parents[2] / "examples/stripes"
X = np.float32([-2, 0.5, 3])


@pytest.fixture
def polynomial(tmp_path):
    (tmp_path / "square.txt").write_text("POLYNOMIAL 2 -1 0.5")
    return tmp_path / "square.txt"


@pytest.fixture
def toys():
    for path in TOYS:
        runpy.run_path(path)


def test_from_the_command(polynomial, tmp_path):
    def command(*arguments):
        plugins = [f"--plugin={path}" for path in TOYS]
        line = [sys.executable, "-m", "modelport", *arguments, *plugins]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    done = command("convert", polynomial, "--to=calls", "--logarithm", "--indent=3", "--verify")
    assert "(Polynomial) -> square.calls (Calls)" in done.stdout, done.stderr
    assert "passed against NumPy" in done.stdout
    assert '\n   "calls"' in (tmp_path / "square.calls").read_text()
    assert command("verify", polynomial, "square.calls", "--logarithm").returncode == 0
    assert command("verify", polynomial, "square.calls").returncode == 1
    assert command("convert", polynomial, "--indent=3").returncode == 2


def test_from_python(toys, polynomial, tmp_path):
    model = modelport.convert(polynomial, logarithm=True)
    assert_same(run(model, X), [np.log1p(2 * X * X - X + 0.5)])
    assert "Log" in operators(model)
    assert model.save(tmp_path / "m.calls", to="calls").operators["ai.modelport::Log1p"] == 1
    model.save(tmp_path / "m.onnx")
    assert model.verify(tmp_path / "m.calls").passed
    assert modelport.verify(polynomial, tmp_path / "m.onnx", logarithm=True).passed
    with pytest.raises(modelport.ModelportError, match="--logarithm has no meaning for TensorFlow"):
        modelport.convert(STRIPES, logarithm=True)


def test_options_reach_only_their_own_target(tmp_path):
    assert modelport.convert(STRIPES, opset=13).save(tmp_path / "code", to="paddle").files
    assert modelport.convert(STRIPES).save(tmp_path / "m.onnx", opset=13).opset == 13
    with pytest.raises(modelport.ModelportError, match="--fp16 goes with --to onnx"):
        modelport.convert(STRIPES, fp16=True).save_paddle(tmp_path / "code")
    with pytest.raises(TypeError, match="unexpected keyword argument 'opsett'"):
        modelport.convert(STRIPES, opsett=13)


def test_a_registration_can_be_undone():
    @modelport.register("tensorflow", "Relu")
    def first(b, x):
        return b.Softsign(x)

    @modelport.register("pass", "Softmax")
    @modelport.register("tensorflow", "Relu")
    def second(b, x):
        return None if isinstance(x, modelport.Node) else b.Tanh(x)

    for function, expected in ((second, "Tanh"), (first, "Softsign"), (None, "Relu")):
        found = operators(modelport.convert(STRIPES))
        modelport.unregister(function)
        assert found.keys() & {"Tanh", "Softsign", "Relu"} == {expected}
    assert not registry("tensorflow").is_added("Relu")


def test_a_bug_is_no_refusal_and_the_process_stays_as_it_was():
    @modelport.register("tensorflow", "Relu")
    def broken(b, x):
        seen.append((gc.isenabled(), logging.root.manager.disable))
        raise KeyError("oops")

    seen = []
    with pytest.raises(modelport.ModelportError, match="while converting Relu") as caught:
        modelport.convert(STRIPES)
    modelport.unregister(broken)
    assert not isinstance(caught.value, modelport.UnsupportedError)
    assert isinstance(caught.value.__cause__, KeyError)
    assert seen == [(True, logging.NOTSET)]
