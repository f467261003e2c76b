"""None, NaN and the empty string are three values."""

import itertools

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from xgboost import XGBRegressor

import modelport
from modelport.sources.onnx.loading import load
from modelport.tabular.feeds import feed_of, source_values
from tests.support import session_of

GAPS = [None, np.nan, ""]
TRAINED = [kinds for count in range(4) for kinds in itertools.combinations(GAPS, count)]


def frame_of(values):
    return pd.DataFrame({"tag": pd.Series(values, dtype=object)})


def ports_of(model):
    return list(load(model.to_onnx())[0].graph.inputs)


def answer(model, frame):
    return session_of(model).run(None, feed_of(frame, ports_of(model)))[0]


def hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def imputer(**settings):
    return SimpleImputer(**{"strategy": "constant", "fill_value": "gap"} | settings)


STEPS = {
    "one-hot": lambda: [hot()],
    "ordinal": lambda: [OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)],
    "imputed": lambda: [imputer(), hot()],
    "none-imputed": lambda: [imputer(missing_values=None), hot()],
    "all-imputed": lambda: [imputer(missing_values=pd.NA), hot()],
    "blank-imputed": lambda: [imputer(missing_values=""), hot()],
    "imputed-by-blank": lambda: [imputer(fill_value=""), hot()],
    "indicator": lambda: [MissingIndicator(features="all")],
}


@pytest.mark.parametrize("trained", TRAINED, ids=str)
@pytest.mark.parametrize("name", STEPS)
def test_each_kind_of_gap_gets_its_own_answer(name, trained):
    kinds = [None, ""] if name in ("none-imputed", "blank-imputed") else GAPS  # those refuse NaN
    frame = frame_of(["a", "b", *(kind for kind in trained if kind in kinds)])
    pipeline, later = make_pipeline(*STEPS[name]()).fit(frame), frame_of(["a", "z", *kinds])
    model = modelport.convert(pipeline, sample=frame[:2])
    np.testing.assert_array_equal(answer(model, later), pipeline.transform(later))


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("name", ["one-hot", "imputed"])
def test_an_empty_string_stands_for_the_one_gap_of_training(name, gap):
    frame = frame_of(["a", "b", gap])
    pipeline = make_pipeline(*STEPS[name]()).fit(frame)
    model, feed = modelport.convert(pipeline), {"tag": np.array([[""]], object)}
    np.testing.assert_array_equal(
        session_of(model).run(None, feed)[0], pipeline.transform(frame[2:])
    )
    assert repr(source_values(feed, ports_of(model))["tag"][0, 0]) == repr(gap)


def test_an_imputer_passes_an_empty_string_on():
    model = modelport.convert(imputer().fit(frame_of(["a", np.nan])))
    assert answer(model, frame_of(["a", np.nan, ""])).ravel().tolist() == ["a", "gap", ""]


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_boosters_tell_an_empty_category_from_a_gap(name):
    tags, y = ["a", "", "b" if name == "catboost" else None] * 40, [0, 5, 9] * 40
    frame = frame_of(tags).astype("category")
    booster = {
        "xgboost": XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1),
        "lightgbm": LGBMRegressor(n_estimators=3, min_data_per_group=2, n_jobs=1, verbose=-1),
        "catboost": CatBoostRegressor(3, cat_features=[0], silent=True, allow_writing_files=False),
    }[name].fit(frame, y)
    model = modelport.convert(booster, sample=frame)
    np.testing.assert_allclose(answer(model, frame), booster.predict(frame), 1e-5)


def test_verify_gives_the_source_all_three():
    frame = frame_of(["a", *GAPS])
    pipeline = make_pipeline(imputer(), hot(), Ridge()).fit(frame, [1, 2, 4, 8])
    model = modelport.convert(pipeline, sample=frame)
    assert model.verify(data=frame).passed
    other = make_pipeline(imputer(missing_values=pd.NA), hot(), Ridge()).fit(frame, [1, 2, 4, 8])
    assert answer(modelport.convert(other), frame)[1] != answer(model, frame)[1]


def test_none_beside_nan_among_numbers_is_refused():
    frame = frame_of([1, 1, 2, None])
    pipeline = make_pipeline(SimpleImputer(strategy="constant", fill_value=0), hot()).fit(frame)
    with pytest.raises(modelport.ModelportError, match="tells None from NaN"):
        modelport.convert(pipeline, sample=frame)
