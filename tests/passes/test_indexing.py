"""Picks that need no Gather."""

import numpy as np
import pytest

import modelport
from modelport.ir import Builder
from tests.support import floats, operators, run


def test_an_element_of_packed_scalars_is_that_scalar():
    b = Builder()
    first, second = (b.input(name, np.int64, []) for name in ("first", "second"))
    b.output(-b.stack([first, second])[1], "y")
    model = modelport.convert(b)
    assert operators(model) == {"Neg": 1}
    assert run(model, first=3, second=4) == [-4]


@pytest.mark.parametrize("rows", [3, "N"])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_all_rows_in_their_order_are_the_tensor(rows, is_reversed):
    b, values = Builder(), floats(3, 2)
    x = b.input("x", np.float32, [rows, 2])
    count = b.scalar(b.dim(x, 0))
    b.output(-b.Gather(x, b.Range(count - 1, -1, -1) if is_reversed else b.arange(count)), "y")
    model = modelport.convert(b)
    assert (operators(model) == {"Neg": 1}) != is_reversed
    np.testing.assert_array_equal(run(model, values)[0], -(values[::-1] if is_reversed else values))
