import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelport.ir import FLOAT, FLOAT16
from modelport.ir.tensors import Streamed, from_array, to_array
from modelport.precision import chunks
from tests.support import assert_same, floats


@given(st.lists(st.integers(0, 5), max_size=3), st.integers(1, 30), st.integers(1, 9))
def test_any_pieces_give_whole_rows(shape, piece, chunk):
    array = floats(*shape)
    raw = array.tobytes()
    streamed = Streamed(
        lambda: (raw[i : i + piece] for i in range(0, len(raw), piece)), FLOAT, shape
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK", chunk)
        for tensor in (streamed, from_array(array)):
            halved = chunks.mapped(tensor, lambda _, rows: -rows, FLOAT16)
            assert_same(to_array(halved), -array.astype(np.float16))
