import json
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor

import modelport
from modelport.sources.lightgbm.booster import LINKS
from tests.tabular.support import (
    around,
    assert_damage_is_reported,
    assert_faithful,
    classes,
    customers,
    numbers,
    outputs_of,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

X, Y = numbers(gaps=0.1)
SMALL = {"n_estimators": 6, "num_leaves": 6, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
BINARY, THREE = classes(Y, 2), classes(Y)
FOREST = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}

CASES = {
    "binary": (LGBMClassifier, {"sigmoid": 0.7}, BINARY),
    "multiclass": (LGBMClassifier, {}, THREE),
    "one-versus-all": (LGBMClassifier, {"objective": "multiclassova", "sigmoid": 2}, THREE),
    "forest": (LGBMClassifier, FOREST, THREE),
    "forest-regressor": (LGBMRegressor, FOREST | {"objective": "poisson"}, THREE),
    "dart": (LGBMRegressor, {"boosting_type": "dart", "skip_drop": 0}, Y),
    "linear": (LGBMRegressor, {"linear_tree": True}, Y),
    "linear-classes": (LGBMClassifier, {"linear_tree": True}, THREE),
    "square-root": (LGBMRegressor, {"reg_sqrt": True, "objective": "l1"}, Y),
    "nothing-missing": (LGBMRegressor, {"use_missing": False}, Y),
    "stumps": (LGBMRegressor, {"min_split_gain": 1e9}, Y),
    "linear-stumps": (LGBMRegressor, {"min_split_gain": 1e9, "linear_tree": True}, Y),
    "own-objective": (LGBMRegressor, {"objective": lambda y, p: (p - y, y * 0 + 1)}, Y),
}


def dumped(model, folder):
    (folder / "dump.json").write_text(json.dumps(model.booster_.dump_model()))
    return folder / "dump.json"


@pytest.mark.parametrize("name", CASES)
def test_estimators_and_their_files(name, tmp_path):
    kind, settings, y = CASES[name]
    model = kind(**SMALL | settings).fit(X, y)
    assert_faithful(model, X.astype(np.float32))
    model.booster_.save_model(tmp_path / "model.txt")
    assert_faithful(model, X, tmp_path / "model.txt", sample=None)
    assert_faithful(model, X, dumped(model, tmp_path), sample=None)
    *_, raw = outputs_of(modelport.convert(model, raw_scores=True), X).values()
    np.testing.assert_allclose(raw, model.predict(X, raw_score=True), 1e-9)


@pytest.mark.parametrize("objective", sorted(set(LINKS) - {"custom"}))
def test_every_objective(objective):
    is_multiclass = objective.startswith("multi")
    y = THREE if is_multiclass else np.exp(Y / 4) if LINKS[objective] == "log" else BINARY
    settings = {"objective": objective, "num_class": 3 if is_multiclass else 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y, group=[20] * 10), 4)
    *_, got = outputs_of(modelport.convert(booster), X).values()
    np.testing.assert_allclose(
        got[:, 1] if objective == "binary" else got, booster.predict(X), 1e-9
    )


@settings(max_examples=16)
@given(
    st.integers(0, 2**31 - 1),
    st.sampled_from([3, 25, 80]),
    st.sampled_from([{}, {"zero_as_missing": True}, {"use_missing": False}]),
    st.sampled_from([np.float32, np.float64]),
)
def test_rows_at_thresholds_reach_the_same_leaf(tmp_path_factory, seed, levels, missing, dtype):
    rng = np.random.default_rng(seed)
    x, y = numbers(500, 0.1, seed)
    x[:, 0], x[:, 1] = np.nan_to_num(x[:, 0]), np.round(x[:, 1])
    x[:, 4] = np.where(np.isnan(x[:, 4]), np.nan, rng.integers(0, levels, len(x)))
    y += rng.normal(0, 3, levels)[np.nan_to_num(x[:, 4]).astype(int)]
    loose = {"num_leaves": 24, "min_data_per_group": 2, "cat_smooth": 1}
    model = LGBMRegressor(**SMALL | loose | missing).fit(x, y, categorical_feature=[4])
    splits = model.booster_.trees_to_dataframe()
    thresholds = [splits.threshold[splits.split_feature == f"Column_{i}"] for i in range(4)]
    rows = around([*thresholds, range(-2, levels + 40)], dtype, seed=seed)
    rows[0, :4], rows[1, :4] = np.inf, -np.inf
    for source in (model, dumped(model, tmp_path_factory.getbasetemp())):
        got = outputs_of(modelport.convert(source, sample=rows), rows)["prediction"]
        np.testing.assert_array_equal(got, model.booster_.predict(rows))


def test_labels_and_early_stopping():
    names = np.array(["low", "mid", "top"])[THREE]
    model = LGBMClassifier(**SMALL | {"n_estimators": 60, "learning_rate": 0.8})
    stop = [lightgbm.early_stopping(4, verbose=False)]
    model.fit(X[:99], names[:99], eval_set=[(X[99:], names[99:])], callbacks=stop)
    assert model.best_iteration_ < 50
    assert_faithful(model, X)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_categories_of_a_dataframe(is_ordered, tmp_path):
    frame, y = customers(400)
    frame = frame.astype(dict.fromkeys(["home town", "plan"], "category"))
    if is_ordered:
        frame["plan"] = frame.plan.cat.as_ordered()
    model = LGBMRegressor(**SMALL, min_data_per_group=5).fit(frame, y)
    later = frame.assign(plan=frame.plan.cat.rename_categories({"team": "gold"}))
    assert_faithful(model, later)
    assert_faithful(model, later, dumped(model, tmp_path))
    assert_faithful(model, later, sample=frame.astype({"plan": object, "home town": object}))


def test_ordered_categories_are_not_given_to_another_column():
    frame = pd.DataFrame(
        {"grade": pd.Categorical(THREE * 10, ordered=True), "zip": np.arange(len(Y)) % 9}
    )
    model = LGBMRegressor(**SMALL).fit(frame, Y, categorical_feature=["zip"])
    assert_faithful(model, frame)
    with pytest.raises(modelport.ModelportError, match="does not say which"):
        modelport.convert(model, sample=frame.astype(int))


def test_digits_as_numbers_are_not_taken_for_codes():
    frame = pd.DataFrame({"zip": pd.Categorical((THREE + 10).astype(str))})
    with pytest.raises(modelport.ModelportError, match="'zip' holds numbers, but its categories"):
        modelport.convert(LGBMRegressor(**SMALL).fit(frame, Y), sample=frame.astype(int))


def test_stopping_early_row_by_row_is_refused():
    with pytest.raises(modelport.ModelportError, match="pred_early_stop"):
        modelport.convert(LGBMClassifier(**SMALL, pred_early_stop=True).fit(X, BINARY))


def test_files_as_editors_save_them(tmp_path):
    model = LGBMRegressor(**SMALL).fit(X, Y)
    text = model.booster_.model_to_string()
    (tmp_path / "model.txt").write_text("\ufeff" + text.replace("\n", " \n"), newline="\r\n")
    assert_faithful(model, X, tmp_path / "model.txt")


def test_damaged_files(tmp_path):
    model = LGBMRegressor(**SMALL | {"n_estimators": 3}, linear_tree=True).fit(X, Y)
    text, path = model.booster_.model_to_string(), tmp_path / "model.txt"
    path.write_text(text[: text.index("feature_importances")])
    assert_damage_is_reported(path, 200)
    for damaged, message in [
        (re.sub(r"num_leaves=\d+", "num_leaves=9999999999", text), "tree 0 needs"),
        (re.sub(r"left_child=\S+", "left_child=0", text), "outside its tree"),
        (text.replace("objective=regression", "objective=novel"), "'novel' is not supported"),
        (json.dumps(model.booster_.dump_model()).replace('"<="', '">"'), "damaged"),
    ]:
        path.write_text(damaged)
        with pytest.raises(modelport.ModelportError, match=message):
            modelport.convert(path)


def test_unfitted():
    with pytest.raises(modelport.ModelportError, match="LGBMRegressor is not fitted"):
        modelport.convert(LGBMRegressor())
