import operator
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelport import Builder, ModelportError
from modelport.tabular.forest import MAX_DEPTH, Forest, Split, set_bits
from tests.support import operators, proto_of, run

TESTS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]
POINTS = np.array([-1, 0, 0.1, 0.5, 1, 2, 3, 30, 31, 32, 33, 63, 64, 65, 70])


def random_tree(rng, width):
    left, right = [-1], [-1]
    for _ in range(rng.integers(0, 8)):
        node = rng.choice(np.flatnonzero(np.array(left) < 0))
        left[node], right[node] = len(left), len(left) + 1
        left += [-1, -1]
        right += [-1, -1]
    count = len(left)
    codes = POINTS[np.floor(POINTS) == POINTS][: rng.choice([5, 13])]
    return Forest(
        np.array([count]),
        np.array(left),
        np.array(right),
        rng.integers(0, 3, count),
        rng.choice(POINTS, count),
        rng.random(count) < 0.5,
        rng.integers(-9, 9, (count, width) if width else count).astype(float),
        rng.integers(0, 6, count),
        {i: codes[rng.random(len(codes)) < 0.4] for i in range(count) if rng.random() < 0.3},
    )


def walk(tree, row):
    node = 0
    while tree.left[node] >= 0:
        value = float(row[tree.feature[node]])
        if np.isnan(value):
            goes_left = tree.missing_left[node]
        elif node in tree.categories:
            goes_left = np.floor(value) in tree.categories[node]
        else:
            goes_left = TESTS[tree.split[node]](value, tree.threshold[node])
        node = (tree.left if goes_left else tree.right)[node]
    return tree.value[node]


def converted(forest, dtype=np.float64, base=0.0):
    b = Builder()
    is_set = np.isin(np.arange(len(forest.left)), list(forest.categories))
    forest, x = forest.derive(b, b.input("x", dtype, ["N", 3]), is_set, b.Floor)
    b.output(forest.scores(b, x, base), "y")
    return b


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from([np.float32, np.float64]), st.sampled_from([0, 1, 3]))
def test_rows_reach_the_leaves_of_a_plain_walk(seed, dtype, width):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, width) for _ in range(rng.integers(1, 5))]
    near = POINTS.astype(dtype)
    values = np.r_[near, near, np.nextafter(near, 99), np.nextafter(near, -99), [np.nan] * 5]
    x = rng.choice(values, (80, 3)).astype(dtype)
    [got] = run(converted(Forest.join(trees), dtype, base=2.0), x)
    want = [2 + sum(walk(tree, row) for tree in trees) for row in x]
    np.testing.assert_array_equal(got, np.reshape(want, got.shape))


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from([np.float32, np.float64]))
def test_a_large_forest_is_mirrored_without_changing_a_leaf(seed, dtype):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, 0) for _ in range(6)]
    forest = Forest.join([*trees, stump(threshold=np.full(3, np.inf))] * 300)
    fast = converted(replace(forest, rows=rng.random(len(forest.left))), dtype)
    near = np.r_[POINTS, np.inf, -np.inf, np.nan].astype(dtype)
    x = rng.choice(np.r_[near, np.nextafter(near, 99), np.nextafter(near, -99)], (99, 3))
    assert "Neg" in operators(fast)
    np.testing.assert_array_equal(run(fast, x), run(converted(forest, dtype), x))


def stump(**changes):
    arrays = [3], [1, -1, -1], [2, -1, -1], [0, 0, 0], [0.5, 0, 0], [True] * 3, [0.0, 1, 2]
    return replace(Forest(*map(np.array, arrays)), **changes)


def test_leaves_with_one_class_each_need_one_node():
    forest = stump(value=np.array([[0.5, 0.5], [1, 0], [0, 1]]))
    assert operators(converted(forest)) == {"TreeEnsemble": 1}
    assert run(converted(forest), np.eye(3))[0].tolist() == [[0, 1], [1, 0], [1, 0]]


def test_no_root_has_a_leaf_and_a_fork_of_one_number():
    """ONNX Runtime before 1.24 would take such a root for a leaf."""
    arrays = [5], [1, -1, 3, -1, -1], [2, -1, 4, -1, -1], [0, 0, 1, 0, 0], [0.5] * 5, [True] * 5
    model = converted(Forest.join([stump(), Forest(*map(np.array, (*arrays, [0.0, 4, 0, 8, 16])))]))
    [node] = [node for node in proto_of(model).graph.node if node.op_type == "TreeEnsemble"]
    lists = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    roots = lists["tree_roots"]
    assert (lists["nodes_truenodeids"][roots] != lists["nodes_falsenodeids"][roots]).all()
    assert run(model, np.tril(np.ones((3, 3)), -1))[0].ravel().tolist() == [5, 10, 18]


def test_a_target_without_trees_keeps_its_base():
    forest = stump(targets=np.array([1]), n_targets=2, split=Split.LT)
    assert run(converted(forest, base=[5, 7]), np.zeros((1, 3)))[0].tolist() == [[5, 8]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"left": np.array([1, 1, -1]), "right": np.array([2, 2, -1])}, "twice"),
        ({"right": np.array([1, -1, -1])}, "twice"),
        ({"right": np.array([3, -1, -1])}, "outside its tree"),
        ({"sizes": np.array([2**40])}, "different lengths"),
        ({"feature": np.array([3, 0, 0])}, "not among the 3"),
        ({"targets": np.array([1])}, "does not exist"),
    ],
)
def test_damaged_trees(changes, message):
    with pytest.raises(ModelportError, match=message):
        converted(stump(**changes))


def test_depth_limit():
    nodes = np.arange(2 * MAX_DEPTH + 5)
    left = np.where((nodes % 2 == 0) & (nodes < nodes[-1]), nodes + 1, -1)
    zeros = np.zeros(len(nodes), int)
    with pytest.raises(ModelportError, match="levels deep"):
        converted(Forest(np.array([len(nodes)]), left, left + 1, zeros, zeros, zeros, zeros))


def test_set_bits():
    assert set_bits(np.array([5, 1 << 31], np.uint32)).tolist() == [0, 2, 63]
