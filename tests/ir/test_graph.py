"""The classes that hold a graph, its tensors and their types."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, DataType, tensors
from modelport.ir import graph as ir
from modelport.ir.traversal import all_graphs, sort

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def relu(x, name):
    return ir.Node("", "Relu", [x], (), [ir.Value(name)], name)


def test_types_agree_with_onnx():
    assert {dtype.name: int(dtype) for dtype in DataType}.items() <= set(
        onnx.TensorProto.DataType.items()
    )
    for dtype in set(DataType) - {DataType.UNDEFINED, DataType.STRING}:
        stored = onnx.numpy_helper.from_array(np.ones(8, dtype.numpy()))
        assert (stored.data_type, len(stored.raw_data)) == (dtype, dtype.bitwidth)
        assert DataType.from_numpy(dtype.numpy()) is dtype


@pytest.mark.parametrize("kind", [ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float6_e2m3fn, bool])
def test_narrow_values_are_packed_and_unpacked(kind):
    array = np.array([[1, 0, 1], [1, 1, 0], [0, 1, 1]]).astype(kind)
    held = tensors.from_array(array)
    assert held.tobytes() == onnx.numpy_helper.from_array(array).raw_data
    assert held.nbytes == len(held.tobytes())
    again = tensors.Streamed(lambda: [held.tobytes()], held.dtype, held.shape).numpy()
    assert again.dtype == array.dtype and again.tolist() == array.tolist()


@seeded
@given(st.lists(st.sampled_from([1, 3, 33, 40]), max_size=3), st.data())
def test_a_transposed_weight_is_written_in_row_order(shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    array = np.arange(int(np.prod(shape)), dtype=np.float32).reshape(shape).transpose(order)
    assert b"".join(tensors.raw_pieces(tensors.from_array(array))) == array.tobytes()


@seeded
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 50)), max_size=30))
def test_a_graph_keeps_its_nodes_as_a_list_would(edits):
    graph, expected = ir.Graph(), []
    for step, (removes, place) in enumerate(edits):
        if removes and expected:
            graph.remove(expected.pop(place % len(expected)))
        elif place < len(expected):
            graph.insert_before(expected[place], node := relu(None, str(step)))
            expected.insert(place, node)
        else:
            graph.append(node := relu(None, str(step)))
            expected.append(node)
    assert list(graph) == expected == list(reversed(graph))[::-1]
    assert len(graph) == len(expected)


def test_a_loop_goes_on_when_its_node_and_the_next_are_removed():
    nodes = [relu(None, name) for name in "abcd"]
    graph, met = ir.Graph(nodes=nodes), ""
    for node in graph:
        met += node.name
        if node.name == "b":
            graph.remove(node)
            graph.remove(nodes[2])
    assert met == "abd"


def test_outputs_are_replaced_wherever_they_stand():
    first, twice, other = (ir.Value(name) for name in ("first", "twice", "other"))
    graph = ir.Graph(outputs=[first, twice, twice])
    graph.outputs.remove(first)
    twice.replace_all_uses_with(other, replace_graph_outputs=True)
    assert list(graph.outputs) == [other, other]
    assert [y.is_graph_output() for y in (first, twice, other)] == [False, False, True]


def test_an_initializer_is_found_under_its_new_name():
    graph = ir.Graph(initializers=[weight := ir.Value("old"), ir.Value("taken")])
    weight.name = "new"
    assert graph.initializers["new"] is weight and "old" not in graph.initializers
    with pytest.raises(ValueError, match="two initializers"):
        weight.name = "taken"


def test_a_copy_shares_no_node_or_value_even_in_a_branch():
    b = Builder()
    x = b.input("x", FLOAT, [])
    b.output(b.if_(x > 0, lambda: [x + 1], lambda: [-x])[0], "y")
    original = b.finish()

    def parts(program):
        nodes = [node for graph in all_graphs(program.graph) for node in graph]
        return [part for node in nodes for part in (node, *node.inputs, *node.outputs)]

    own, copied = parts(original), parts(original.copy())
    assert [part.name for part in own] == [part.name for part in copied]
    assert set(own).isdisjoint(copied)


@seeded
@given(st.permutations(range(6)))
def test_sorting_puts_a_chain_in_order(order):
    chain = [relu(None, "0")]
    while len(chain) < len(order):
        chain.append(relu(chain[-1].outputs[0], str(len(chain))))
    sort(graph := ir.Graph(nodes=[chain[place] for place in order]))
    assert list(graph) == chain


sizes = st.lists(st.sampled_from([0, 1, 2, 3]), max_size=3)


@seeded
@given(sizes, sizes)
def test_remembered_answers_broadcast_as_numpy_does(one, other):
    b = Builder()
    x, y = b.input("x", FLOAT, one), b.input("y", FLOAT, other)
    try:
        expected = np.broadcast_shapes(tuple(one), tuple(other))
    except ValueError:
        with pytest.raises(Refusal, match="do not fit Add"):
            x + y
    else:
        assert (x + y).shape == expected
