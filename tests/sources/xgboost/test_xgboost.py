import json

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from scipy import sparse
from xgboost import XGBClassifier, XGBRanker, XGBRegressor, XGBRFClassifier

import modelport
from modelport.formats.releases import release_of
from modelport.sources.xgboost.booster import LINKS
from tests.support import operators
from tests.tabular.support import (
    around,
    assert_damage_is_reported,
    assert_faithful,
    assert_outputs,
    classes,
    customers,
    numbers,
    outputs_of,
)

X, Y = numbers(gaps=0.1)
X = X.astype(np.float32)
SMALL = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}
BINARY, THREE, PAIR = classes(Y, 2), classes(Y), np.c_[Y, Y**2]
HAS_EXPECTILES = release_of(xgboost.__version__) >= (3, 3)

CASES = {
    "binary": (XGBClassifier, {}, BINARY),
    "logitraw": (XGBClassifier, {"objective": "binary:logitraw"}, BINARY),
    "hinge": (XGBClassifier, {"objective": "binary:hinge"}, BINARY),
    "softprob": (XGBClassifier, {}, classes(Y**3, 4) // 2 + (Y > 3)),
    "softmax": (XGBClassifier, {"objective": "multi:softmax"}, THREE),
    "multilabel": (XGBClassifier, {}, np.c_[Y > 0, Y > 1, Y < -1]),
    "vector-classes": (XGBClassifier, {"multi_strategy": "multi_output_tree"}, THREE),
    "forest": (XGBRFClassifier, {}, THREE),
    "parallel": (XGBClassifier, {"num_parallel_tree": 2, "subsample": 0.7}, THREE),
    "dart": (XGBClassifier, {"booster": "dart", "rate_drop": 0.5}, THREE),
    "linear": (XGBClassifier, {"booster": "gblinear", "max_depth": None}, THREE + (Y > 3)),
    "linear-targets": (XGBRegressor, {"booster": "gblinear", "max_depth": None}, PAIR),
    "targets": (XGBRegressor, {}, PAIR),
    "vector-leaves": (XGBRegressor, {"multi_strategy": "multi_output_tree"}, PAIR),
    "quantiles": (
        XGBRegressor,
        {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
        Y,
    ),
    "pruned": (XGBRegressor, {"tree_method": "exact", "gamma": 20, "max_depth": 6}, Y),
    "stumps": (XGBRegressor, {"gamma": 1e9}, Y),
    "logistic-regressor": (XGBRegressor, {"objective": "binary:logistic"}, BINARY),
}


@pytest.mark.parametrize("name", CASES)
def test_estimators_and_their_files(name, tmp_path):
    kind, settings, y = CASES[name]
    model = kind(**SMALL | settings).fit(X, y)
    assert_faithful(model, X)
    for suffix in ("json", "ubj"):
        model.save_model(tmp_path / f"model.{suffix}")
        assert_faithful(model, X, tmp_path / f"model.{suffix}", sample=None)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("objective", LINKS)
def test_every_objective(objective):
    if objective == "reg:expectileerror" and not HAS_EXPECTILES:
        pytest.skip("this XGBoost has no expectiles")
    settings = {"objective": objective, "verbosity": 0, "nthread": 1}
    settings |= {"quantile_alpha": 0.3, "expectile_alpha": 0.3}
    is_real = LINKS[objective] == "log" or objective.endswith("error")
    y = np.exp(Y / 4) if is_real else THREE if objective.startswith("multi") else BINARY
    data = xgboost.DMatrix(X, y, label_lower_bound=y, label_upper_bound=y)
    booster = xgboost.train(settings | {"num_class": 3 * objective.startswith("multi")}, data, 4)
    got, want = outputs_of(modelport.convert(booster), X), booster.predict(data)
    if objective in ("multi:softprob", "binary:logistic"):
        value = got["probabilities"] if want.ndim == 2 else got["probabilities"][:, 1]
    else:
        value = next(iter(got.values()))
    np.testing.assert_allclose(value, want, 1e-5, 1e-6)
    *_, raw = outputs_of(modelport.convert(booster, raw_scores=True), X).values()
    np.testing.assert_allclose(raw, booster.predict(data, output_margin=True), 1e-5, 1e-6)


@settings(max_examples=12)
@given(st.integers(0, 2**31 - 1), st.sampled_from([4, 40, 90]))
def test_rows_at_thresholds_reach_the_same_leaf(seed, levels):
    rng = np.random.default_rng(seed)
    x, y = numbers(400, 0.1, seed)
    x[:, 4] = np.where(np.isnan(x[:, 4]), np.nan, rng.integers(0, levels, len(x)))
    y += rng.normal(0, 3, levels)[np.nan_to_num(x[:, 4]).astype(int)]
    types = {"feature_types": list("qqqqc"), "enable_categorical": True}
    model = XGBRegressor(n_estimators=5, max_depth=5, n_jobs=1, max_cat_to_onehot=5, **types)
    trees = json.loads(model.fit(x, y).get_booster().save_raw("json"))
    trees = trees["learner"]["gradient_booster"]["model"]["trees"]
    splits = [s for t in trees for s in zip(t["split_indices"], t["split_conditions"], strict=True)]
    thresholds = [[value for f, value in splits if f == feature] for feature in range(4)]
    rows = around([*thresholds, [*range(-2, levels + 40), 2**24]], np.float32, seed=seed)
    # The trees are added in the same order and type, so the same leaves give the same bits.
    got = outputs_of(modelport.convert(model), rows)["prediction"]
    np.testing.assert_array_equal(got, model.predict(rows))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("kind", ["quantile", "expectile"])
def test_several_quantiles_or_expectiles(kind, strategy):
    if kind == "expectile" and not HAS_EXPECTILES:
        pytest.skip("this XGBoost has no expectiles")
    settings = {"objective": f"reg:{kind}error", f"{kind}_alpha": [0.4, 0.5, 0.6]}
    model = XGBRegressor(n_estimators=20, n_jobs=1, multi_strategy=strategy, **settings).fit(X, Y)
    unseen = numbers(seed=7)[0].astype(np.float32)
    assert_faithful(model, unseen)
    [raw] = outputs_of(modelport.convert(model, raw_scores=True), unseen).values()
    np.testing.assert_allclose(raw, model.predict(unseen, output_margin=True), 1e-4, 1e-5)


def test_early_stopping(tmp_path):
    model = XGBClassifier(n_estimators=50, learning_rate=1, early_stopping_rounds=5, n_jobs=1)
    model.fit(X[:99], THREE[:99], eval_set=[(X[99:], THREE[99:])], verbose=False)
    model.save_model(tmp_path / "model.json")
    converted = assert_faithful(model, X, tmp_path / "model.json")
    assert "stopped early" in converted.save(tmp_path / "model.onnx").notes[0]
    booster = model.get_booster()
    got = outputs_of(modelport.convert(booster), X)["probabilities"]
    np.testing.assert_allclose(got, booster.inplace_predict(X), 1e-5)


def test_other_markers_of_a_gap():
    x = np.nan_to_num(X, nan=-999)
    assert_faithful(XGBRegressor(missing=-999, **SMALL).fit(x, Y), x)
    x = sparse.csr_matrix(np.nan_to_num(X))
    assert_faithful(XGBRegressor(**SMALL).fit(x, Y), x)


def test_ranker_and_doubles():
    model = XGBRanker(**SMALL).fit(X, THREE, qid=np.arange(len(X)) // 20)
    assert_faithful(model, numbers(seed=5)[0])
    assert operators(modelport.convert(model)) == {"TreeEnsemble": 1, "Squeeze": 1}


def test_categories_of_a_dataframe():
    frame, y = customers()
    frame = frame.astype(dict.fromkeys(["home town", "plan", "visits"], "category"))
    model = XGBRegressor(enable_categorical=True, **SMALL).fit(frame, y)
    converted = assert_faithful(model, frame)
    assert [port.dtype for port in modelport.convert(model).inputs[2:]] == ["string"] * 2
    with pytest.raises(InvalidArgument, match="unknown_category"):
        outputs_of(converted, frame.assign(plan="gold"))


def test_digits_as_numbers_are_not_taken_for_codes():
    frame, y = customers()
    frame = frame[["visits"]].astype(str).astype("category")
    model = XGBRegressor(enable_categorical=True, **SMALL).fit(frame, y)
    with pytest.raises(modelport.ModelportError, match="'visits' holds numbers, but its categ"):
        modelport.convert(model, sample=frame.astype(int))


def test_categories_outside_ascii_need_a_sample():
    frame, y = customers()
    frame = frame[["age", "home town"]].replace({"Bonn": "Århus"}).astype({"home town": "category"})
    model = XGBRegressor(enable_categorical=True, **SMALL).fit(frame, y)
    assert_faithful(model, frame)
    with pytest.raises(modelport.ModelportError, match=r"cut short.*'home town'"):
        modelport.convert(model)


def test_a_route_for_gaps_that_is_written_as_text(tmp_path):
    model = XGBRegressor(**SMALL).fit(X, Y)
    document = json.loads(model.get_booster().save_raw("json"))
    for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
        tree["default_left"] = list(map(str, tree["default_left"]))
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert_faithful(model, X, tmp_path / "model.json")


def test_labels_that_old_versions_encoded(tmp_path):
    model = XGBClassifier(**SMALL).fit(X, BINARY)
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["attributes"]["scikit_learn"] = '{"_le": {"classes_": ["no", "yes"]}}'
    (tmp_path / "old.json").write_text("\ufeff" + json.dumps(document, indent=1), newline="\r\n")
    want = {
        "label": np.array(["no", "yes"])[model.predict(X)],
        "probabilities": model.predict_proba(X),
    }
    assert_outputs(outputs_of(modelport.convert(tmp_path / "old.json"), X), want)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_damaged_files(suffix, tmp_path):
    XGBClassifier(n_estimators=1, max_depth=2).fit(X, THREE).save_model(tmp_path / f"m.{suffix}")
    assert_damage_is_reported(tmp_path / f"m.{suffix}", 150)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"binf" + bytes(200), "damaged"),
        (b'{"learner":' + b"[" * 100_000, "nested too deeply"),
        (b"{L\0\0\0\0\0\0\0\1a" + b"[" * 100_000, "nested too deeply"),
        (b"{L\0\0\0\0\0\0\0\1a[$Z#L\0\0\0\x10\0\0\0\0}", "never writes"),
        (b"{L\0\0\0\0\0\0\0\1a[$d#L\0\x10\0\0\0\0\0\0}", "damaged"),
    ],
    ids=range(5),
)
def test_files_that_are_no_model(content, message, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(modelport.ModelportError, match=message):
        modelport.convert(tmp_path / "model")


def test_unfitted():
    with pytest.raises(modelport.ModelportError, match="XGBRegressor is not fitted"):
        modelport.convert(XGBRegressor())
