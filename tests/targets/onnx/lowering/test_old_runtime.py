"""Runs lowered models in ONNX Runtime 1.8.1, which is from 2021 and reads up to opset 14."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import modelport
from tests.support import assert_same, floats, run
from tests.targets.onnx.lowering.cases import CASES
from tests.targets.onnx.lowering.test_lowering import built
from tests.targets.onnx.precision.networks import IMAGES, STEPS, TOKENS, cnn, lstm, transformer

pytestmark = pytest.mark.slow

SCRIPT = """
import sys, numpy, onnxruntime
assert onnxruntime.__version__ == "1.8.1"
session = onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx")
arrays = numpy.load(sys.argv[1] + "/in.npz").values()
feed = {i.name: a.astype(object) if a.dtype.kind == "U" else a
        for i, a in zip(session.get_inputs(), arrays)}
results = [y.astype(str) if y.dtype == object else y for y in session.run(None, feed)]
numpy.savez(sys.argv[1] + "/out.npz", *results)
"""


@pytest.fixture(scope="module")
def old_python(tmp_path_factory):
    if given := os.environ.get("MODELPORT_OLD_PYTHON"):
        return given
    if shutil.which("micromamba") is None:
        pytest.skip("needs micromamba, or MODELPORT_OLD_PYTHON with onnxruntime 1.8.1")
    prefix = tmp_path_factory.mktemp("old") / "env"
    create = ["micromamba", "create", "-yq", "-p", prefix, "-c", "conda-forge", "python=3.8", "pip"]
    subprocess.run(create, check=True)
    subprocess.run([prefix / "bin/pip", "install", "-q", "onnxruntime==1.8.1"], check=True)
    return prefix / "bin/python"


@pytest.fixture
def run_old(old_python, tmp_path):
    def run_old(model, *arrays):
        model.save(tmp_path / "model.onnx")
        np.savez(tmp_path / "in.npz", *(a.astype(str) if a.dtype == object else a for a in arrays))
        subprocess.run([old_python, "-c", SCRIPT, tmp_path], check=True)
        return list(np.load(tmp_path / "out.npz").values())

    return run_old


@pytest.mark.parametrize(
    ("network", "arrays"), [(cnn, [IMAGES]), (transformer, [*TOKENS.values()]), (lstm, [STEPS])]
)
def test_networks(run_old, network, arrays):
    assert_same(run_old(modelport.convert(network(), opset=13), *arrays), run(network(), *arrays))


def test_forests(run_old):
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import RandomForestClassifier

    x = floats(400, 5).round(1)
    forest = RandomForestClassifier(20, random_state=0).fit(x, (x[:, 0] * x[:, 1] > 0).astype(int))
    label, probabilities = run_old(modelport.convert(forest, sample=x, opset=13), x)
    assert_same(label, forest.predict(x))
    np.testing.assert_allclose(probabilities, forest.predict_proba(x), atol=1e-5)
    x = x.astype(float) / 3
    boosted = LGBMRegressor(n_estimators=20, verbose=-1).fit(x, x[:, 0] * x[:, 1])
    [prediction] = run_old(modelport.convert(boosted, sample=x, opset=13), x)
    np.testing.assert_allclose(prediction.ravel(), boosted.predict(x), atol=1e-5)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case[0] <= 13])
def test_each_lowering(run_old, name):
    _, build, arrays, own, fixed = CASES[name]
    model = modelport.convert(built(build, arrays, own, not fixed), opset=13, optimize=False)
    assert_same(run_old(model, *arrays), run(model, *arrays))
