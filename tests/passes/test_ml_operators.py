"""`ml_ops=False`: against ONNX Runtime's kernels, and against the libraries in other runtimes."""

import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import modelport
from tests.support import assert_same, floats, operators, proto_of, run

ML = "ai.onnx.ml"
GRID = np.array([-np.inf, -1, -0.0, 0, 1e-40, 0.5, 1, 2, 3, 7, np.inf])
OLD_MODES = [f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]


def rows(dtype=np.float32):
    return np.random.default_rng(0).choice([*GRID, np.nan], (300, 3)).astype(dtype)


def one_node(op_type, inputs, attrs, version=3):
    names = [f"x{i}" for i in range(len(inputs))]
    outputs = ["label", "y"] if op_type.endswith("Classifier") else ["y"]
    ports = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), [f"{name}_rows", *x.shape[1:]]
        )
        for name, x in zip(names, inputs, strict=True)
    ]
    node = helper.make_node(op_type, names, outputs, domain=ML, **attrs)
    graph = helper.make_graph(
        [node], "g", ports, list(map(helper.make_empty_tensor_value_info, outputs))
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, version)]
    model = onnx.shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=opsets, ir_version=10)
    )
    for output in model.graph.output:
        stated = (
            ports[0].type.tensor_type.elem_type if op_type == "Imputer" else onnx.TensorProto.FLOAT
        )
        output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or stated
    return model


def plain(source, **options):
    model = proto_of(modelport.convert(source, ml_ops=False, **options))
    assert [opset.domain for opset in model.opset_import] == [""]
    return model


def check(op_type, inputs, attrs, version=3):
    model = one_node(op_type, inputs, attrs, version)
    assert_same(run(plain(model), *inputs), run(model, *inputs), 1e-5, 1e-6)


def random_ensemble(rng, dtype, modes, width):
    """Six trees, in each of which a fork's children are later forks or new leaves."""
    roots, sides, leaves = [], [], 0
    for size in rng.integers(1, 12, 6):
        roots.append(len(sides) // 2)
        slots = [None] * (2 * size)
        for fork in range(1, size):
            free = [slot for slot in range(2 * fork) if slots[slot] is None]
            slots[rng.choice(free)] = (roots[-1] + fork, 0)
        for slot in slots:
            sides.append(slot or (leaves, 1))
            leaves += slot is None
    ids, is_leaf = np.array(sides).reshape(-1, 2, 2).T
    count = ids.shape[1]
    splits = rng.choice(modes, count).astype(np.uint8)
    sets = [[*rng.choice(40, rng.integers(1, 20), False), np.nan] for _ in splits[splits == 6]]
    tensors = {
        "nodes_modes": splits,
        "nodes_splits": rng.choice(GRID, count).astype(dtype),
        "leaf_weights": rng.normal(size=leaves).astype(dtype),
    } | ({"membership_values": np.concatenate(sets).astype(dtype)} if sets else {})
    return {name: numpy_helper.from_array(array) for name, array in tensors.items()} | {
        "n_targets": width,
        "tree_roots": roots,
        "nodes_featureids": rng.integers(3, size=count).tolist(),
        "nodes_missing_value_tracks_true": rng.integers(2, size=count).tolist(),
        "nodes_truenodeids": ids[0].tolist(),
        "nodes_trueleafs": is_leaf[0].tolist(),
        "nodes_falsenodeids": ids[1].tolist(),
        "nodes_falseleafs": is_leaf[1].tolist(),
        "leaf_targetids": rng.integers(width, size=leaves).tolist(),
    }


@pytest.mark.parametrize("modes", [*([mode] for mode in range(6)), range(6), [0, 6]], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_random_trees(modes, seed):
    dtype, width = (np.float32, np.float64)[seed % 2], (1, 1, 3, 4)[seed]
    rng = np.random.default_rng([seed, *modes])
    attrs = random_ensemble(rng, dtype, modes, width)
    attrs["aggregate_function"] = rng.integers(4)
    x = rows(dtype)
    x = np.where(np.isinf(x) | (x % 1 != 0), np.nan, x) if 6 in modes else x
    check("TreeEnsemble", [x], attrs, 5)


def old_trees(prefix, ids, low=-1.0):
    """Four full trees of seven nodes, with a weight for each of `ids` in every leaf."""
    rng, nodes = np.random.default_rng(1), np.tile(np.arange(7), 4)
    trees, is_leaf = np.arange(4).repeat(7), nodes > 2
    attrs = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_featureids": rng.integers(3, size=28),
        "nodes_modes": np.where(is_leaf, "LEAF", rng.choice(OLD_MODES, 28)),
        "nodes_values": rng.choice(GRID, 28),
        "nodes_missing_value_tracks_true": rng.integers(2, size=28),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * nodes + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * nodes + 2),
        f"{prefix}_treeids": trees[is_leaf].repeat(len(ids)),
        f"{prefix}_nodeids": nodes[is_leaf].repeat(len(ids)),
        f"{prefix}_ids": np.tile(ids, 16),
        f"{prefix}_weights": rng.uniform(low, 0.25 if low == 0 else 1, 16 * len(ids)),
    }
    return {name: values.tolist() for name, values in attrs.items()}


NUMBERS, WHOLE = floats(20, 3), np.arange(-3, 9).reshape(4, 3)
WEIGHTS = {"coefficients": floats(9).tolist(), "intercepts": [0.5, -1.0, 0.0]}
VECTORS = {"n_supports": 2, "support_vectors": floats(6).tolist(), "coefficients": [0.5, -2.0]}
VECTORS |= {"rho": [0.25], "kernel_params": [0.5, 1.0, 2.0]}
TWO, THREE = {"classlabels_int64s": [4, 9]}, {"classlabels_strings": list("abc")}
LOGISTIC, SOFTMAX = {"post_transform": "LOGISTIC"}, {"post_transform": "SOFTMAX"}
CASES = [
    (
        "TreeEnsembleRegressor",
        [rows()],
        old_trees("target", [0]) | {"n_targets": 1, "base_values": [2.0]},
    ),
    (
        "TreeEnsembleRegressor",
        [rows(float)],
        old_trees("target", [2, 0]) | {"n_targets": 3, "aggregate_function": "MIN"},
    ),
    ("TreeEnsembleClassifier", [rows()], old_trees("class", [0], 0) | TWO),
    (
        "TreeEnsembleClassifier",
        [rows()],
        old_trees("class", [0]) | TWO | LOGISTIC | {"base_values": [0.5]},
    ),
    ("TreeEnsembleClassifier", [rows()], old_trees("class", [0]) | TWO),
    ("TreeEnsembleClassifier", [rows()], old_trees("class", [0, 1, 2]) | THREE | SOFTMAX),
    (
        "TreeEnsembleClassifier",
        [rows()],
        old_trees("class", [0, 1, 2]) | THREE | {"post_transform": "SOFTMAX_ZERO"},
    ),
    ("LinearRegressor", [NUMBERS], WEIGHTS | {"targets": 3}),
    ("LinearRegressor", [NUMBERS], {"coefficients": [1.0, 2.0, 0.5]}),
    ("LinearClassifier", [NUMBERS], WEIGHTS | THREE | LOGISTIC),
    ("LinearClassifier", [NUMBERS], WEIGHTS | {"classlabels_ints": [5, 3, 1]} | SOFTMAX),
    *(
        ("SVMRegressor", [NUMBERS], VECTORS | {"kernel_type": kernel})
        for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")
    ),
    ("SVMRegressor", [NUMBERS], VECTORS | {"kernel_type": "POLY", "one_class": 1}),
    ("Scaler", [rows(float)], {"offset": [0.1, 2.0, 3.0], "scale": [0.3, 1.0, -2.0]}),
    ("Scaler", [WHOLE], {"offset": [0.1], "scale": [0.3]}),
    *(("Normalizer", [NUMBERS * (NUMBERS > -0.5)], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
    ("Normalizer", [-WHOLE], {"norm": "MAX"}),
    ("Binarizer", [NUMBERS], {"threshold": 0.5}),
    (
        "Imputer",
        [rows()],
        {"imputed_value_floats": [4.0, 5.0, 6.0], "replaced_value_float": np.nan},
    ),
    ("Imputer", [WHOLE], {"imputed_value_int64s": [40], "replaced_value_int64": 2}),
    ("OneHotEncoder", [WHOLE], {"cats_int64s": [3, -1, 7]}),
    ("ArrayFeatureExtractor", [NUMBERS, np.array([2, 0])], {}),
    ("FeatureVectorizer", [NUMBERS, NUMBERS], {"inputdimensions": [2, 5]}),
    ("CategoryMapper", [WHOLE], {"cats_int64s": [3, 1], "cats_strings": ["c", "a"]}),
    (
        "LabelEncoder",
        [WHOLE + 2**60],
        {"keys_int64s": [2**60 + 1, 5, 2**60], "values_floats": [1.0, 2.0, 3.0]},
    ),
    ("LabelEncoder", [WHOLE], {"keys_int64s": [2], "values_strings": ["two"]}),
    ("LabelEncoder", [WHOLE], {"keys_int64s": [2, 3, 2], "values_int64s": [5, 6, 7]}),
    (
        "LabelEncoder",
        [rows()],
        {"keys_floats": [7.0, np.nan, 0.5, -np.inf, 1.0, 2.0], "values_int64s": range(6)},
    ),
]


@pytest.mark.parametrize(("op_type", "inputs", "attrs"), CASES, ids=[case[0] for case in CASES])
def test_each_operator(op_type, inputs, attrs):
    check(op_type, inputs, attrs, 4)


def table():
    """Values on a grid, with gaps, and a column of category codes."""
    rng = np.random.default_rng(2)
    x = np.c_[rng.normal(size=(600, 3)).round(1), rng.integers(30, size=600)].astype(np.float32)
    signal = x[:, 0] - x[:, 1] * x[:, 2] + np.sin(x[:, 3]) + rng.normal(size=600) / 2
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, np.digitize(signal, [-0.5, 0.5])


@pytest.fixture(scope="module", params=["forest", "votes", "xgboost", "lightgbm"])
def fitted(request):
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    x, y = table()
    if request.param == "lightgbm":
        model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1, min_data_per_group=5)
        return model.fit(x, y, categorical_feature=[3]), x
    if request.param == "xgboost":
        kinds = {"feature_types": list("qqqc"), "enable_categorical": True}
        return XGBClassifier(n_estimators=5, n_jobs=1, **kinds).fit(x, y), x
    leaf = 3 if request.param == "forest" else 1
    return RandomForestClassifier(7, min_samples_leaf=leaf, random_state=0).fit(x, y), x


def assert_agrees(outputs, model, x, *, rounds=False):
    """In float32, two classes whose shares differ in a double's last digit may change places."""
    label, probabilities = map(np.asarray, outputs)
    gaps = np.diff(np.sort(model.predict_proba(x)))[:, -1]
    is_clear = (gaps > 1e-15) | (not rounds)
    np.testing.assert_array_equal(label[is_clear], model.predict(x)[is_clear])
    np.testing.assert_allclose(probabilities, model.predict_proba(x), 1e-5, 1e-6)


@pytest.mark.parametrize("opset", [None, 13])
def test_libraries_in_onnx_runtime(fitted, opset):
    model, x = fitted
    converted = plain(model, sample=x[:1], opset=opset)
    assert_agrees(run(converted, x), model, x)
    assert [len(y) for y in run(converted, x[:0])] == [0, 0]


def test_libraries_in_paddle(fitted, tmp_path):
    import paddle

    model, x = fitted
    modelport.convert(model, sample=x[:1]).save_paddle(tmp_path)
    layer = runpy.run_path(str(tmp_path / "model.py"))["load"]()
    assert_agrees(layer(paddle.to_tensor(x)), model, x)


OPENVINO = """
import sys, numpy, openvino
model = openvino.Core().compile_model("model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
numpy.savez("results.npz", *model(numpy.load("x.npy")).to_tuple())
"""


@pytest.fixture(scope="session")
def openvino_folder(tmp_path_factory):
    """Without its dependencies, since one of them is the package that sends telemetry."""
    folder = tmp_path_factory.mktemp("openvino")
    install = ["pip", "install", "-q", "--no-deps", "--target", folder, "openvino"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("float32", [False, True])
def test_libraries_in_openvino(fitted, float32, openvino_folder, tmp_path, monkeypatch):
    model, x = fitted
    onnx.save(plain(model, sample=x[:1], float32=float32), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", x)
    monkeypatch.setenv("PYTHONPATH", str(openvino_folder))
    subprocess.run([sys.executable, "-c", OPENVINO], cwd=tmp_path, check=True)
    assert_agrees(np.load(tmp_path / "results.npz").values(), model, x, rounds=True)


def test_a_deep_tree_is_walked_in_a_loop():
    from sklearn.tree import DecisionTreeRegressor

    x = np.arange(150, dtype=np.float32)[:, None]
    model = DecisionTreeRegressor().fit(x, np.arange(150) % 2)
    converted = plain(model)
    assert model.get_depth() > 100
    assert operators(converted)["GatherElements"] == 1
    assert_same(run(converted, x), [model.predict(x)])


def test_what_has_no_plain_form_is_refused():
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OrdinalEncoder
    from sklearn.tree import DecisionTreeRegressor

    with pytest.raises(modelport.UnsupportedError, match="can look up text"):
        plain(OrdinalEncoder().fit([["a"], ["b"]]))
    with pytest.raises(modelport.UnsupportedError, match="Leave out --zipmap"):
        plain(LogisticRegression().fit([[0], [1]], [0, 1]), zipmap=True)
    with pytest.raises(modelport.ModelportError, match="lower precision"):
        plain(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), fp16=True)
