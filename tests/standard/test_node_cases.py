"""The ONNX standard's own node cases give their published outputs, or are listed as refused."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import modelport
from tests.support import assert_same, run

pytestmark = pytest.mark.standard

TYPES = {"bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"}
RANDOM = ("bernoulli", "training_dropout", "random")
RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


def is_comparable(case):
    """It has standard operators, no random numbers, and tensors that every target has."""
    given, expected = case.data_sets[0]
    return (
        all(isinstance(x, (np.ndarray, np.generic)) for x in (*given, *expected))
        and all(x.dtype.name in TYPES for x in (*given, *expected))
        and all(opset.domain in ("", "ai.onnx") for opset in case.model.opset_import)
        and not any(word in case.name for word in RANDOM)
    )


def compare(case, results):
    assert_same(results, list(case.data_sets[0][1]), case.rtol, max(case.atol, 1e-5))


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases(None) if is_comparable(case)]


@pytest.fixture(scope="module")
def runnable(cases):
    """Those that ONNX Runtime gets right before conversion."""

    def passes(case):
        try:
            compare(case, run(case.model, *case.data_sets[0][0]))
        except (AssertionError, *RUNTIME_ERRORS):
            return False
        return True

    return list(filter(passes, cases))


def check_all(cases, results_of, target):
    refused, failed = set(), {}
    for case in cases:
        try:
            compare(case, results_of(case.model, case.data_sets[0][0]))
        except modelport.UnsupportedError:
            refused.add(case.name)
        except Exception as error:
            failed[case.name] = repr(error)[:300]
    assert len(cases) > 1300
    assert not failed, "\n".join(f"{name}: {error}" for name, error in failed.items())
    listed = Path(__file__).with_name(f"refused_{target}.txt").read_text().split() if target else []
    assert refused == set(listed)


@pytest.mark.parametrize(("opset", "target"), [(None, None), (13, "opset_13")])
def test_to_onnx(runnable, opset, target):
    check_all(runnable, lambda model, x: run(modelport.convert(model, opset=opset), *x), target)


def test_to_paddle(cases, tmp_path):
    from tests.targets.paddle.support import ported, predict

    def results_of(model, given):
        net = ported(model, tmp_path / "models")
        shutil.rmtree(tmp_path / "models")
        return predict(net, *map(np.asarray, given))

    check_all(cases, results_of, "paddle")


def test_to_tflite(cases, tmp_path):
    from tests.targets.tflite.support import ported

    check_all(cases, lambda model, given: ported(model, tmp_path).predict(*given), "tflite")
