import keras
import pytest
import tf_keras

from modelport.api.plugins import operators
from tests.sources.keras import op_cases
from tests.sources.keras.helpers import PACKAGES, check, check_with_unknown_sizes, model_of, saved
from tests.sources.keras.layer_cases import CASES

ROWS = [
    pytest.param(k, case, id=f"{name}-{case.kind}-{index}")
    for index, case in enumerate(CASES)
    for name, k in PACKAGES.items()
    if case.only in ("", name)
]
# These need other layers, and have tests in test_recurrent.py and test_models.py.
COMPOSITE = {"Bidirectional", "RNN", "SpectralNormalization", "TimeDistributed"}
COMPOSITE |= {
    "CustomScaleLayer",
    "LayerScale",
    "StochasticDepth",
    "TensorFlowOpLayer",
    "Equalization",
}
_ELSEWHERE = {
    "GroupedQueryAttention": keras.layers.GroupQueryAttention,
    "SyncBatchNormalization": tf_keras.layers.experimental.SyncBatchNormalization,
}


@pytest.mark.parametrize(("k", "case"), ROWS)
def test_layer(k, case, tmp_path):
    layer = (_ELSEWHERE.get(case.kind) or getattr(k.layers, case.kind))(*case.args, **case.settings)

    def build(*xs):
        return layer(*(xs if case.spread or len(xs) == 1 else [list(xs)]), **case.call)

    model = model_of(k, build, case.inputs, case.free)
    is_h5 = k is tf_keras and "vocabulary" not in case.settings
    source = saved(model, tmp_path / ("m.h5" if is_h5 else "m.keras"))
    check(model, case.inputs, source, atol=case.atol)
    check_with_unknown_sizes(model, case.inputs, source, case.atol)


def test_every_layer_and_operation_has_a_case():
    built_in = set(operators("keras"))
    assert built_in - {case.kind for case in CASES} - COMPOSITE - op_cases.NAMES == set()
