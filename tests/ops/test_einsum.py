import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from modelport import Builder
from modelport.ir import FLOAT
from modelport.ops.einsum import einsum
from tests.support import assert_same, floats, operators, run

SIZES = {"a": 2, "b": 3, "c": 1, "d": 4, "e": 2}
TERMS = st.lists(st.sampled_from("abcde"), unique=True, max_size=4).map("".join)


@given(st.data(), TERMS, TERMS, st.booleans())
def test_two_operands_need_no_einsum_node(data, left, right, dynamic):
    labels = data.draw(st.permutations(sorted(set(left + right))))
    equation = f"{left},{right}->{''.join(labels[: data.draw(st.integers(0, 5))])}"
    b, arrays = Builder(), [floats(*map(SIZES.get, term)) for term in (left, right)]
    inputs = [
        b.input(name, FLOAT, [None] * x.ndim if dynamic else x.shape)
        for name, x in zip("xy", arrays, strict=True)
    ]
    b.output(einsum(b, equation, inputs), "z")
    assert "Einsum" not in operators(b)
    assert_same(run(b, *arrays), [np.einsum(equation, *arrays)])
