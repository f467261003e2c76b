import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated
from ai_edge_litert.interpreter import OpResolverType

from modelport.api.plugins import operators
from modelport.formats import tflite as schema
from tests.sources.tflite.cases import GRAPHS, IMAGE, TANH, X, cell, weights
from tests.sources.tflite.models import (
    Graph,
    T,
    check,
    check_with_unknown_sizes,
    converted,
    fed,
    interpreter_of,
    invoke,
    op,
    serialize,
    state,
)
from tests.sources.tflite.stablehlo_cases import OPERATORS as STABLEHLO
from tests.support import assert_same, floats, run, session_of
from tests.support import operators as nodes

RANDOM = {
    "RANDOM_UNIFORM": op("RANDOM_UNIFORM", fed([100, 200]), Random={"seed": 1}),
    "RANDOM_STANDARD_NORMAL": op("RANDOM_STANDARD_NORMAL", fed([100, 200]), Random={"seed": 1}),
    "MULTINOMIAL": op("MULTINOMIAL", fed([[0.0, 2, 1]]), 20000, out="int64", Random={"seed": 1}),
}
TESTED_BELOW = {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "Convolution2DTransposeBias"}
IN_TEST_MEDIAPIPE = {"Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"}


@pytest.mark.parametrize("graphs", GRAPHS, ids=[graphs[0].ops[-1].name for graphs in GRAPHS])
def test_operator(graphs, tmp_path):
    check(graphs, tmp_path)
    check_with_unknown_sizes(graphs, tmp_path)


def test_every_operator_has_a_case():
    tested = {o.name for graphs in GRAPHS for graph in graphs for o in graph.ops}
    built_in = set(operators("tflite"))
    assert built_in - tested - set(RANDOM) - TESTED_BELOW - IN_TEST_MEDIAPIPE - STABLEHLO == set()


def test_operator_numbers_are_the_schemas():
    numbers = [getattr(schema_py_generated.BuiltinOperator, name) for name in schema.OPERATORS]
    assert numbers == list(range(len(numbers)))


@pytest.mark.parametrize("name", RANDOM)
def test_random_operators_follow_the_distribution(name, tmp_path):
    graph = Graph([RANDOM[name]])
    content, arrays = serialize(graph), [x.values for x in graph.inputs]
    [got], [want] = (
        run(converted(content, tmp_path), *arrays),
        invoke(interpreter_of(content), arrays),
    )
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose([got.mean(), got.std()], [want.mean(), want.std()], atol=0.06)


def test_mediapipes_transposed_convolution(tmp_path):
    inputs = fed(IMAGE), weights(3, 3, 2, 4), weights(3)
    custom = struct.pack("<3i", 1, 2, 2)
    content = serialize(
        Graph(
            [
                op(
                    "Convolution2DTransposeBias",
                    *inputs,
                    out=[T(shape=(2, 14, 12, 3))],
                    custom=custom,
                )
            ]
        )
    )
    want = invoke(interpreter_of(content, OpResolverType.AUTO), [IMAGE])  # only XNNPACK has it
    assert_same(run(converted(content, tmp_path), IMAGE), want)


def test_a_variable_is_carried_from_run_to_run(tmp_path):
    def handle():
        return op("VAR_HANDLE", out="resource", VarHandle={"sharedName": "total"})

    first, own = handle(), handle()
    read = op("READ_VARIABLE", own.outputs[0], out=[T(shape=(4,))])
    add = op("ADD", read.outputs[0], fed(floats(4), name="x"), Add={})
    assign = op("ASSIGN_VARIABLE", own.outputs[0], add.outputs[0], out=[])
    once = op("CALL_ONCE", out=[], CallOnce={"initSubgraphIndex": 1})
    start = op("ASSIGN_VARIABLE", first.outputs[0], floats(4, seed=9), out=[])
    content = serialize(
        Graph([once, own, read, add, assign], None, add.outputs), Graph([first, start])
    )
    model, interpreter = converted(content, tmp_path), interpreter_of(content)
    assert [port.name for port in model.inputs] == ["x", "total"]
    session = session_of(model)
    [total] = session.run(["total_initial"], {"x": floats(4), "total": floats(4)})
    for seed in range(3):
        names = [model.outputs[0].name, "total_out"]
        y, total = session.run(names, {"x": floats(4, seed=seed), "total": total})
        assert_same([y], invoke(interpreter, [floats(4, seed=seed)]))


STATEFUL = {
    "lstm": op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        fed(X),
        *cell(),
        state(2, 3, name="h"),
        state(2, 3, name="c"),
        UnidirectionalSequenceLSTM={"fusedActivationFunction": TANH},
    ),
    "svdf": op(
        "SVDF",
        fed(X[:, 0]),
        weights(6, 4),
        weights(6, 3),
        None,
        state(2, 18, name="h"),
        SVDF={"rank": 2},
    ),
}


@pytest.mark.parametrize("name", STATEFUL)
def test_a_state_is_carried_from_run_to_run(name, tmp_path):
    operator = STATEFUL[name]
    content, states = serialize(Graph([operator])), [x for x in operator.inputs if x and x.is_state]
    model, interpreter = (
        converted(content, tmp_path),
        interpreter_of(content),
    )
    assert nodes(model)["LSTM"] == (name == "lstm")
    assert [port.name for port in model.inputs[1:]] == [x.name for x in states]
    assert [port.name for port in model.outputs[1:]] == [f"{x.name}_out" for x in states]
    carried = [np.zeros(x.shape, np.float32) for x in states]
    for seed in range(4):
        x = floats(*operator.inputs[0].shape, seed=seed)
        y, *carried = run(model, x, *carried)
        assert_same([y], invoke(interpreter, [x]))


def test_zero_state_leaves_no_ports_and_no_loop(tmp_path):
    options = {"fusedActivationFunction": TANH, "cellClip": 10}
    states = state(2, 3), state(2, 3)
    lstm = op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", fed(X), *cell(), *states, UnidirectionalSequenceLSTM=options
    )
    content = serialize(Graph([lstm]))
    model = converted(content, tmp_path, zero_state=True)
    assert (len(model.inputs), nodes(model)["LSTM"]) == (1, 1)
    assert_same(run(model, X), invoke(interpreter_of(content), [X]))


def assert_forgets(graphs, tmp_path):
    content, arrays = serialize(*graphs), [x.values for x in graphs[0].inputs]
    got, interpreter = run(converted(content, tmp_path), *arrays), interpreter_of(content)
    for _ in range(3):
        assert_same(got, invoke(interpreter, arrays))


def test_a_state_inside_a_subgraph_is_forgotten_after_each_run(tmp_path):
    def branch():
        x, kernels = T(shape=(2, 4)), (weights(5, 4), weights(5, 5), weights(5))
        step = op(
            "RNN",
            x,
            *kernels,
            state(2, 5, name="h"),
            out=[T(shape=(2, 5))],
            RNN={"fusedActivationFunction": TANH},
        )
        return Graph([step], [x])

    branches = {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    choice = op("IF", fed([True]), fed(X[:, 0]), out=[T(shape=(2, 5))], If=branches)
    assert_forgets([Graph([choice]), branch(), branch()], tmp_path)


def test_a_state_inside_a_loop_lasts_from_step_to_step(tmp_path):
    def variables():
        return [T(dtype="int32"), T(shape=(2, 4))]

    tested, (count, x) = variables(), variables()
    condition = Graph([op("LESS", tested[0], 3, out="bool")], tested)
    add = op("ADD", count, 1, out="int32", Add={})
    kernels = weights(4, 4), weights(4, 4, seed=1), weights(4)
    step = op(
        "RNN",
        x,
        *kernels,
        state(2, 4),
        out=[T(shape=(2, 4))],
        RNN={"fusedActivationFunction": TANH},
    )
    body = Graph([add, step], [count, x], add.outputs + step.outputs)
    subgraphs = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    loop = op("WHILE", fed(0), fed(X[:, 0]), out=variables(), While=subgraphs)
    assert_forgets([Graph([loop]), condition, body], tmp_path)


def test_the_basic_lstm_remembers_its_states(tmp_path):
    options = {"fusedActivationFunction": TANH, "kernelType": 1}
    inputs = fed(X[:, 0]), state(2, 3), weights(12, 7), weights(12), state(2, 3)
    check([Graph([op("LSTM", *inputs, out="float32 " * 4, LSTM=options)])], tmp_path)
