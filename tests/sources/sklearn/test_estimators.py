import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import modelport
from modelport.api.plugins import operators
from modelport.sources.sklearn.tracing.ufuncs import FUNCTIONS
from tests.sources.sklearn.cases import CASES, INPUTS, KINDS, fitted, new
from tests.support import proto_of
from tests.tabular.support import around, assert_faithful, classes, numbers, outputs_of

pytestmark = pytest.mark.filterwarnings("ignore")


def test_every_estimator_has_a_case():
    built_in = {name for name in operators("sklearn") if "." not in name}  # see test_companions.py
    assert built_in <= {name for name, *_ in CASES}


@pytest.mark.parametrize("case", CASES, ids=[f"{name}-{x}-{y}" for name, x, y, _ in CASES])
def test_estimator(case):
    if case[0] not in KINDS:
        pytest.skip("this scikit-learn no longer has it")
    assert_faithful(*fitted(*case))


@pytest.mark.parametrize(
    "name",
    sorted(
        {name for name, *_ in CASES if name in KINDS}
        - {"DictVectorizer", "GaussianProcessRegressor"}
    )[::3],
)
def test_float32_graphs_hold_no_double(name):
    estimator, x = fitted(*next(case for case in CASES if case[0] == name))
    model = modelport.convert(estimator, sample=x, float32=True)
    assert "data_type: 11" not in (text := str(proto_of(model))) and "elem_type: 11" not in text
    got = outputs_of(model, x.astype(np.float32) if x.dtype == float else x)
    exact = outputs_of(modelport.convert(estimator, sample=x), x)
    for ours, theirs in zip(got.values(), exact.values(), strict=True):
        same = (
            np.isclose(ours, theirs, 0.01, 0.01, True) if ours.dtype.kind == "f" else ours == theirs
        )
        assert same.mean() > 0.9


UNARY = [name for name in FUNCTIONS if getattr(np, name, getattr(special, name, None)).nin == 1]


@pytest.mark.parametrize("name", [*sorted(set(UNARY) - {"invert"}), "clip", "nan_to_num", "round"])
def test_numpy_functions(name):
    function = getattr(np, name, None) or getattr(special, name)
    settings = {"clip": {"a_min": 0, "a_max": 1}, "round": {"decimals": 1}}.get(name)
    x = INPUTS["gaps"] if name != "sign" else INPUTS["rounded"]
    assert_faithful(new("FunctionTransformer", function, kw_args=settings).fit(x), x)


@settings(max_examples=12)
@given(
    st.integers(0, 2**31 - 1),
    st.sampled_from(["RandomForestRegressor", "ExtraTreesRegressor"]),
    st.sampled_from([np.float32, np.float64]),
)
def test_rows_at_thresholds_reach_the_same_leaf(seed, name, dtype):
    x, y = numbers(gaps=0.05, seed=seed)
    forest = new(name, random_state=seed).fit(x, y)
    trees = [tree.tree_ for tree in forest.estimators_]
    thresholds = [np.concatenate([t.threshold[t.feature == i] for t in trees]) for i in range(5)]
    rows = around(thresholds, dtype, seed=seed)
    got = outputs_of(modelport.convert(forest, sample=rows), rows)["prediction"]
    np.testing.assert_array_equal(got, forest.predict(rows))


@settings(max_examples=8)
@given(st.integers(0, 2**31 - 1), st.sampled_from([5, 60]))
def test_histogram_boosting_reaches_the_same_leaf(seed, levels):
    rng = np.random.default_rng(seed)
    x, y = numbers(600, 0.1, seed)
    x[:, 4] = np.where(np.isnan(x[:, 4]), np.nan, rng.integers(0, levels, len(x)))
    y += rng.normal(0, 3, levels)[np.nan_to_num(x[:, 4]).astype(int)]
    model = new("HistGradientBoostingRegressor", max_iter=5, categorical_features=[4]).fit(x, y)
    nodes = np.concatenate([tree.nodes for [tree] in model._predictors])
    thresholds = [nodes["num_threshold"][nodes["feature_idx"] == i + 1] for i in range(4)]
    rows = around([*thresholds, range(-2, levels + 9)], np.float64, seed=seed)
    got = outputs_of(modelport.convert(model), rows)["prediction"]
    np.testing.assert_array_equal(got, model.predict(rows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scaler", ["Standard", "MinMax", "MaxAbs", "Robust"])
def test_scaling_in_front_of_a_tree_is_exact(scaler, dtype):
    x, y = numbers(3000)
    x = np.round(x * 9 + 40, 1)
    steps = [("scale", new(f"{scaler}Scaler")), ("forest", new("RandomForestRegressor"))]
    pipeline, x = new("Pipeline", steps).fit(x[:300], y[:300]), x.astype(dtype)
    got = outputs_of(modelport.convert(pipeline, sample=x), x)["prediction"]
    np.testing.assert_array_equal(got, pipeline.predict(x))


def test_a_solver_that_stops_short_is_refused():
    coder = new("SparseCoder", np.eye(3), transform_algorithm="lasso_lars", positive_code=True)
    with pytest.raises(modelport.UnsupportedError, match="Use lasso_cd"):
        modelport.convert(coder, sample=np.eye(3))


def test_ties_of_a_forest_break_as_in_scikit_learn():
    x, y = numbers(4000)
    forest = new("RandomForestClassifier", n_estimators=6, min_samples_leaf=3)
    forest.fit(x[:200], classes(y * x[:, 4])[:200])
    got = outputs_of(modelport.convert(forest, sample=x), x)
    np.testing.assert_array_equal(got["probabilities"], forest.predict_proba(x))
    np.testing.assert_array_equal(got["label"], forest.predict(x))
