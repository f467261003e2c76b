import numpy as np
import pytest

from tests.sources.tflite.models import Graph, T, check, const, converted, fed, op, serialize
from tests.sources.tflite.stablehlo_cases import WITH_KERNELS, WITHOUT_KERNELS
from tests.support import assert_same, run


@pytest.mark.parametrize("graphs", WITH_KERNELS, ids=lambda graphs: graphs[0].ops[0].name)
def test_operator_agrees_with_the_interpreter(graphs, tmp_path):
    check(graphs, tmp_path)


@pytest.mark.parametrize("case", WITHOUT_KERNELS, ids=lambda case: case[0].name)
def test_operator_agrees_with_jax(case, tmp_path):
    from jax import lax

    operator, result, *subgraphs = case
    model = converted(serialize(Graph([operator]), *subgraphs), tmp_path)
    assert_same(run(model, *(x.values for x in operator.inputs)), [np.asarray(result(lax))])


def test_quantised_values_are_moved_as_in_the_interpreter(tmp_path):
    steps = {"scale": 0.3, "zero": -5}
    x, fill = fed(np.int8([[-128, 0, 127]]), **steps), const(7, "int8", **steps)
    options = {"edgePaddingLow": [1, 0], "edgePaddingHigh": [0, 2], "interiorPadding": [0, 1]}
    pad = op("STABLEHLO_PAD", x, fill, out=[T(dtype="int8", **steps)], StablehloPad=options)
    check([Graph([pad])], tmp_path)
