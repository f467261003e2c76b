import subprocess
import sys

import numpy as np
import pytest

from tests.support import operators
from tests.targets.onnx.precision.networks import IMAGES, cnn


@pytest.fixture
def convert(tmp_path):
    cnn().save(tmp_path / "cnn.onnx")
    np.save(tmp_path / "images.npy", IMAGES)

    def convert(flags):
        command = [sys.executable, "-m", "modelport", "convert", "cnn.onnx", "-o", "out.onnx"]
        return subprocess.run(command + flags.split(), cwd=tmp_path, capture_output=True, text=True)

    return convert


def test_static_int8_reports_its_error(convert, tmp_path):
    done = convert(
        "--int8 static --data images.npy --scales image=0.04:128 --tolerance 0.1 --opset 13"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "'logits' has a relative error of" in done.stdout
    assert "QuantizeLinear" in operators(tmp_path / "out.onnx")


def test_nothing_is_written_beyond_the_tolerance(convert, tmp_path):
    done = convert("--fp16 --keep-float32 head --data images.npy --tolerance 0")
    assert done.returncode == 1
    assert "beyond the tolerance" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_lower_precision_is_not_for_paddle(convert):
    assert convert("--int4 --to paddle").returncode == 2
