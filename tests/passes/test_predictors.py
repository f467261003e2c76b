import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from xgboost import XGBClassifier

import modelport
from tests.support import operators
from tests.tabular.support import assert_faithful, assert_runs, classes, numbers, outputs_of

X, Y = numbers()
TWO = classes(Y, 2)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_linear_pipeline_is_one_product(dtype, count):
    x = (X * [1, 10, 0.1, 5, 2] + 7).astype(dtype)
    pipeline = make_pipeline(MinMaxScaler(), StandardScaler(), PCA(4), LogisticRegression())
    found = operators(assert_faithful(pipeline.fit(x, classes(Y, count)), x))
    assert found["Gemm"] == 1
    assert found.total() <= (5 if count == 2 else 4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_that_overflows_is_a_certainty(dtype):
    model = LogisticRegression().fit(X.astype(dtype), TWO)
    x = np.nan_to_num(np.array([[np.inf, 0, 0, 0, 0], [-np.inf, 0, 0, 0, 0]], dtype))
    assert np.isinf(model.decision_function(x)).all()
    assert_faithful(model, x)


def test_a_mean_far_beyond_the_spread_is_subtracted_first():
    x = X + 1e12
    assert "Sub" in operators(assert_runs(make_pipeline(StandardScaler(), Ridge()).fit(x, Y), x))


def test_a_scaler_keeps_its_rounding_before_a_model_in_doubles():
    pipeline = make_pipeline(StandardScaler(), Ridge()).fit(X, Y)
    x = X.astype(np.float32)
    got = outputs_of(modelport.convert(pipeline, sample=x), x)["prediction"]
    np.testing.assert_allclose(got, pipeline.predict(x), 0, 1e-13)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(fit_intercept=False),
        GradientBoostingClassifier(n_estimators=2, min_samples_leaf=200),
        LGBMClassifier(n_estimators=2, min_child_samples=200, n_jobs=1, verbose=-1),
        XGBClassifier(n_estimators=2, min_child_weight=200, n_jobs=1),
    ],
    ids=["logistic", "boosting", "lightgbm", "xgboost"],
)
def test_a_score_of_zero_gets_the_label_of_the_source(model):
    x = np.zeros((2, 5))
    assert model.fit(X, TWO).predict_proba(x)[0, 0] == 0.5
    assert_faithful(model, x)


@pytest.mark.parametrize("score", [1e-17, 1.2e-16, 2.5e-16, -2.5e-16, 1e-9])
def test_a_label_that_comes_from_rounded_probabilities(score):
    model = LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1).fit(X, TWO)
    for leaf in range(model.booster_.dump_model()["tree_info"][0]["num_leaves"]):
        model.booster_.set_leaf_output(0, leaf, score)
    assert "Softmax" in operators(assert_faithful(model, X[:3]))


def test_a_forest_averages_by_itself():
    forest, x = RandomForestClassifier(7, random_state=0).fit(X, classes(Y)), numbers(seed=1)[0]
    model = modelport.convert(forest, sample=x)
    assert "Div" not in operators(model)
    np.testing.assert_array_equal(outputs_of(model, x)["probabilities"], forest.predict_proba(x))
