import inspect

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import modelport
from modelport.sources.tensorflow import ports
from modelport.sources.tensorflow.interpreter import OPERATORS
from modelport.sources.tensorflow.values import attribute_of
from tests.sources.tensorflow import (
    cases_algebra,
    cases_arrays,
    cases_by_definition,
    cases_control,
    cases_layers,
    cases_math,
    cases_quantized,
    cases_seeded,
    cases_state,
    cases_text,
)
from tests.sources.tensorflow.harness import compare, graph_of, operators_in, raw
from tests.support import floats, run

CASES = [
    *cases_math.CASES,
    *cases_algebra.CASES,
    *cases_arrays.CASES,
    *cases_quantized.CASES,
    *cases_seeded.CASES,
    *cases_text.CASES,
    *cases_layers.CASES,
    *cases_control.CASES,
    *cases_by_definition.CASES,
]
BUILT_IN = OPERATORS.names()
CHANNELS_LAST = ("NHWC", "NDHWC", "CHANNELS_LAST")


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("row", CASES, ids=lambda row: row.name)
def test_operator(row, dynamic):
    compare(row, dynamic)


@pytest.mark.parametrize("check", cases_state.CHECKS, ids=lambda check: check.__name__)
def test_operator_with_state(check, tmp_path):
    assert check.operators - check(tmp_path) == set()


def test_check_numerics_stops_the_run():
    check = tf.function(lambda x: tf.debugging.check_numerics(x, "x") + 1)
    model = modelport.convert(check, sample=[tf.TensorSpec([2])])
    with pytest.raises(Exception, match="out of data bounds"):
        run(model, np.float32([1, np.inf]))


def test_a_fused_padded_convolution_of_a_batch_is_refused():
    window = {"mode": "REFLECT", "strides": [1] * 4, "padding": "SAME"}
    row = raw("FusedPadConv2D", floats(2, 5, 6, 3), [[0, 0]] * 4, floats(3, 2, 3, 4), **window)
    with pytest.raises(modelport.UnsupportedError, match="batch of 1"):
        compare(row, dynamic=False)


def test_every_operator_has_a_case():
    covered = {name for check in cases_state.CHECKS for name in check.operators}
    for row in CASES:
        if row.name not in covered:
            covered |= operators_in(graph_of(row, dynamic=True)[0].as_graph_def())
    assert sorted(set(BUILT_IN) - covered) == []


def test_attributes_defaults_and_outputs_are_tensorflows():
    faults = []
    for definition in filter(None, map(op_def_registry.get, BUILT_IN)):
        name, operator = definition.name, OPERATORS.find(definition.name)
        known = {*operator.keywords, *operator.harmless, *OPERATORS.harmless}
        for attr in definition.attr:
            if attr.name not in known and not operator.takes_any_keyword:
                faults.append((name, attr.name))
            if attr.name in operator.keywords and attr.HasField("default_value"):
                ours = inspect.signature(operator.function).parameters[attr.name].default
                theirs = attribute_of(attr.default_value)
                is_alike = ours in (None, ()) or (ours in CHANNELS_LAST and theirs in CHANNELS_LAST)
                if not is_alike and ours != pytest.approx(theirs):
                    faults.append((name, attr.name, ours))
        declared = ports.declared_outputs(definition)
        if (len(declared) > 1 or "*" in "".join(declared)) and ports.OUTPUTS.get(name) != declared:
            faults.append((name, declared))
    assert faults == []
