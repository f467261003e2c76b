"""Each group of cases, in ONNX Runtime and in JAX."""

import jax
import numpy as np
import pytest

import modelport
from tests.sources.jax.cases import GROUPS
from tests.support import assert_same, run, session_of


@pytest.mark.parametrize("function", GROUPS, ids=lambda function: function.__name__)
def test_group_agrees_with_jax(function):
    arrays = GROUPS[function]
    [batch] = jax.export.symbolic_shape("batch")
    types = [jax.ShapeDtypeStruct((batch, *x.shape[1:]), x.dtype) for x in arrays]
    exported = jax.export.export(jax.jit(function))(*types)
    session = session_of(modelport.convert(exported))
    wanted, wrong = jax.tree.leaves(exported.call(*arrays)), {}
    for port, got, want in zip(session.get_outputs(), run(session, *arrays), wanted, strict=True):
        try:
            is_complex = want.dtype.kind == "c"
            assert_same(got, np.stack([want.real, want.imag], -1) if is_complex else want)
        except AssertionError as error:
            wrong[port.name] = str(error)
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())
