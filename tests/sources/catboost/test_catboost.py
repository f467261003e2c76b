import json
import re

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor, Pool, sum_models
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport.sources.catboost.hashing import category_hash
from tests.tabular.support import (
    around,
    assert_damage_is_reported,
    assert_outputs,
    classes,
    customers,
    numbers,
    outputs_of,
)

X, Y = numbers(gaps=0.1)
X = X.astype(np.float32)
SMALL = {"iterations": 6, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
BINARY, THREE = classes(Y, 2), classes(Y)

CASES = {
    "binary": (CatBoostClassifier, {}, BINARY * 2 - 1),
    "booleans": (CatBoostClassifier, {}, Y > 0),
    "border": (CatBoostClassifier, {"target_border": 0.5}, Y),
    "entropy": (CatBoostClassifier, {"loss_function": "CrossEntropy"}, THREE / 2),
    "names": (CatBoostClassifier, {"class_names": ["z", "a", "m"]}, np.array(list("amz"))[THREE]),
    "floats": (CatBoostClassifier, {}, THREE + 0.5),
    "absent-class": (CatBoostClassifier, {"classes_count": 5}, THREE * 2),
    "one-versus-all": (CatBoostClassifier, {"loss_function": "MultiClassOneVsAll"}, THREE),
    "multilabel": (CatBoostClassifier, {"loss_function": "MultiLogloss"}, np.c_[BINARY, Y > 2]),
    "depthwise": (CatBoostClassifier, {"grow_policy": "Depthwise"}, THREE),
    "lossguide": (CatBoostRegressor, {"grow_policy": "Lossguide", "max_leaves": 6}, Y),
    "largest-nan": (CatBoostRegressor, {"nan_mode": "Max"}, Y),
    "poisson": (CatBoostRegressor, {"loss_function": "Poisson"}, THREE),
    "tweedie": (CatBoostRegressor, {"loss_function": "Tweedie:variance_power=1.5"}, THREE),
    "uncertainty": (CatBoostRegressor, {"loss_function": "RMSEWithUncertainty"}, Y),
    "targets": (CatBoostRegressor, {"loss_function": "MultiRMSE"}, np.c_[Y, Y**2]),
    "quantiles": (CatBoostRegressor, {"loss_function": "MultiQuantile:alpha=0.1,0.9"}, Y),
    "no-splits": (CatBoostRegressor, {"depth": 0}, Y),
}


def assert_every_form(model, x, folder, **options):
    want = {"prediction": model.predict(x)}
    if hasattr(model, "predict_proba"):
        want = {"label": want["prediction"], "probabilities": model.predict_proba(x)}
    model.save_model(str(folder / "model.cbm"))
    model.save_model(str(folder / "model.json"), format="json")
    for source in (model, folder / "model.cbm", folder / "model.json"):
        assert_outputs(outputs_of(modelport.convert(source, **options), x), want, 1e-9, 1e-12)


@pytest.mark.parametrize("name", CASES)
def test_estimators_and_their_files(name, tmp_path):
    kind, settings, y = CASES[name]
    assert_every_form(kind(**SMALL | settings).fit(X, y), X, tmp_path)


def test_threshold_scale_sum_and_ranker(tmp_path):
    model = CatBoostClassifier(**SMALL).fit(X, BINARY)
    model.set_probability_threshold(0.7)
    model.set_scale_and_bias(1.5, 0.2)
    assert_every_form(model, X, tmp_path)
    ranker = CatBoostRanker(**SMALL).fit(X, THREE, group_id=np.arange(len(X)) // 20)
    assert_every_form(ranker, X, tmp_path)
    parts = [CatBoostRegressor(**SMALL, random_seed=seed).fit(X, Y) for seed in (1, 2)]
    assert_every_form(sum_models(parts, [0.3, 0.7]), X, tmp_path)


def table():
    frame, y = customers(400)
    frame = frame.fillna({"plan": "none"}).assign(member=np.where(y > 2, "yes", "no")[::-1])
    return frame, y + 5 * ((frame.member == "yes") & (frame.plan == "free") & (frame.age > 40))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (CatBoostRegressor, {"one_hot_max_size": 99}),
        (CatBoostRegressor, {}),
        (CatBoostRegressor, {"simple_ctr": ["BinarizedTargetMeanValue:TargetBorderCount=3"]}),
        (CatBoostRegressor, {"simple_ctr": ["Borders:TargetBorderCount=3", "Buckets", "Counter"]}),
        (CatBoostClassifier, {}),
    ],
)
def test_categories(kind, settings, tmp_path):
    frame, y = table()
    model = kind(**SMALL | {"iterations": 40, "depth": 5, "max_ctr_complexity": 4} | settings)
    y = y if kind is CatBoostRegressor else classes(y)
    model.fit(frame, y, cat_features=["visits", "home town", "plan", "member"])
    later = pd.concat([frame, frame[:20].assign(plan="gold"), frame[:20].assign(visits=777)])
    assert_every_form(model, later, tmp_path, sample=frame)


def test_a_csv_sample_keeps_the_leading_zeros_of_a_category(tmp_path):
    frame = pd.DataFrame({"zip": np.array(["007", "7", "07"])[THREE], "month": THREE})
    model = CatBoostRegressor(**SMALL, one_hot_max_size=3).fit(frame, Y, cat_features=["zip"])
    frame.assign(month=frame.month.map("{:02}".format)).to_csv(tmp_path / "rows.csv")
    assert_every_form(model, frame, tmp_path, sample=tmp_path / "rows.csv")


def test_categories_that_the_sample_lacks_are_refused(tmp_path):
    frame, y = table()
    pool = Pool(frame, y, cat_features=["home town", "plan", "member"])
    model = CatBoostRegressor(**SMALL | {"iterations": 30}).fit(pool)
    with pytest.raises(
        modelport.ModelportError, match="1 of the 4 categories of column 'home town'"
    ):
        modelport.convert(model, sample=frame[frame["home town"] != "Bonn"])
    model.save_model(str(tmp_path / "model.json"), format="json", pool=pool)
    got = outputs_of(modelport.convert(tmp_path / "model.json", sample=frame[:1]), frame)
    assert_outputs(got, {"prediction": model.predict(frame)})


@settings(max_examples=8)
@given(
    st.integers(0, 2**31 - 1),
    st.sampled_from(["Min", "Max"]),
    st.sampled_from(["SymmetricTree", "Lossguide"]),
)
def test_rows_at_thresholds_reach_the_same_leaf(seed, nan_mode, policy):
    rng = np.random.default_rng(seed)
    x, y = numbers(400, 0.1, seed)
    x[:, 0], codes = np.nan_to_num(x[:, 0]), rng.integers(0, 12, len(x))
    model = CatBoostRegressor(**SMALL | {"iterations": 20}, nan_mode=nan_mode, grow_policy=policy)
    frame = pd.DataFrame(x[:, :4]).assign(code=codes).set_axis(range(5), axis=1)
    model.fit(frame, y + rng.normal(0, 3, 12)[codes], cat_features=[4])
    borders = model.get_borders()
    rows = around([borders[i] for i in range(4)] + [[0]], np.float32, seed=seed)
    rows[:, 4] = rng.integers(-3, 20, len(rows))
    got = outputs_of(modelport.convert(model), rows)["prediction"]
    np.testing.assert_allclose(got, model.predict(pd.DataFrame(rows).astype({4: int})), 0, 1e-12)


def test_hash_of_every_length(tmp_path):
    texts = [("é東" + "category " * 30)[size % 3 :][:size] for size in range(200)]
    pool = Pool([[text, i] for i, text in enumerate(texts)], np.arange(200), cat_features=[0])
    model = CatBoostRegressor(**SMALL, one_hot_max_size=255).fit(pool)
    model.save_model(str(tmp_path / "model.json"), format="json", pool=pool)
    listed = json.loads((tmp_path / "model.json").read_text())["features_info"]["cat_features_hash"]
    assert {e["value"]: e["hash"] for e in listed} == {t: category_hash(t) % 2**32 for t in texts}


@pytest.mark.parametrize("suffix", ["cbm", "json"])
def test_damaged_files(suffix, tmp_path):
    frame = pd.DataFrame({"a": X[:, 0], "b": THREE})
    model = CatBoostClassifier(**SMALL).fit(frame, BINARY, cat_features=["b"])
    for key in set(model.get_metadata()) - {"class_params"}:
        del model.get_metadata()[key]
    model.save_model(str(tmp_path / f"model.{suffix}"), format=suffix)
    assert_damage_is_reported(tmp_path / f"model.{suffix}")


def test_refusals():
    with pytest.raises(modelport.ModelportError, match="CatBoostRegressor is not fitted"):
        modelport.convert(CatBoostRegressor())
    places = pd.DataFrame({"place": list(numbers()[0])})
    model = CatBoostClassifier(**SMALL).fit(places, BINARY, embedding_features=["place"])
    with pytest.raises(modelport.ModelportError, match="embedding features"):
        modelport.convert(model)


@pytest.mark.parametrize("key", ["borders", "leaf_values"])
def test_a_null_among_the_numbers_is_refused(key, tmp_path):
    path = tmp_path / "model.json"
    model = CatBoostRegressor(2, silent=True, allow_writing_files=False).fit(*numbers())
    model.save_model(str(path), "json")
    path.write_text(re.sub(rf'("{key}":\s*\[\s*)[-0-9][^,\]]*', r"\1null", path.read_text()))
    with pytest.raises(modelport.ModelportError, match="is no number"):
        modelport.convert(path)
