"""What other releases of scikit-learn compute: older ones in pickles, and the newest live."""

import pickle

import numpy as np
import pytest
import sklearn
from scipy.special import expit, logit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

import modelport
from modelport.formats.releases import release_of
from tests.tabular.support import assert_faithful, classes, customers, numbers, outputs_of

X, Y = numbers()
THREE = classes(Y)


@pytest.fixture
def saved_by(tmp_path, monkeypatch):
    def convert(release, estimator):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", release)
            (tmp_path / "model.pkl").write_bytes(pickle.dumps(estimator))
        return modelport.convert(tmp_path / "model.pkl", trust=True, sample=X)

    return convert


def test_leaves_held_counts(saved_by):
    forest = RandomForestClassifier(4, max_depth=2, random_state=0).fit(X, THREE)
    want = forest.predict_proba(X)
    for tree in (member.tree_ for member in forest.estimators_):
        tree.value[:] *= tree.weighted_n_node_samples[:, None, None]
    np.testing.assert_allclose(outputs_of(saved_by("1.3.2", forest), X)["probabilities"], want)


def test_partial_least_squares_scaled_its_input(saved_by):
    model = PLSRegression().fit(X * 3, Y)
    want = model.predict(X)
    model.coef_ *= model._x_std
    np.testing.assert_allclose(outputs_of(saved_by("1.4.2", model), X)["prediction"], want)


def test_newton_cholesky_was_one_against_rest(saved_by):
    model = LogisticRegression(solver="newton-cholesky").fit(X, THREE)
    each = expit(model.decision_function(X))
    got = outputs_of(saved_by("1.5.2", model), X)["probabilities"]
    np.testing.assert_allclose(got, each / each.sum(1, keepdims=True), 1e-6)


@pytest.mark.parametrize("member", [DecisionTreeClassifier(max_depth=2), LogisticRegression()])
def test_adaboost_summed_real_confidences(saved_by, member):
    model = AdaBoostClassifier(member, n_estimators=3).fit(X, THREE)
    model.algorithm, model.estimator_weights_ = "SAMME.R", np.ones(3)
    logs = [np.log(each.predict_proba(X).clip(np.finfo(float).eps)) for each in model.estimators_]
    got = outputs_of(saved_by("1.5.2", model), X)["probabilities"]
    np.testing.assert_allclose(got, softmax(sum(logs) / 3, 1), 1e-6)


def test_a_warning_did_not_join_the_infrequent_categories(saved_by):
    model = OneHotEncoder(handle_unknown="warn", min_frequency=8).fit(X.round())
    assert not outputs_of(saved_by("1.7.2", model), X + 99)["output"].any()
    assert outputs_of(saved_by("1.8.0", model), X + 99)["output"].any()


def test_calibration_took_probabilities_and_now_takes_their_logits(saved_by):
    model = CalibratedClassifierCV(GaussianNB(), ensemble=False).fit(X, Y > 0)
    [fold] = model.calibrated_classifiers_
    shares = fold.estimator.predict_proba(X)[:, 1]
    for release, given in [("1.8.0", shares), ("1.10.99", logit(shares))]:
        got = outputs_of(saved_by(release, model), X)["probabilities"][:, 1]
        np.testing.assert_allclose(got, fold.calibrators[0].predict(given), 1e-4)


def test_a_release_before_1_0_is_refused(saved_by):
    with pytest.raises(modelport.ModelportError, match=r"scikit-learn '0\.24\.2'"):
        saved_by("0.24.2", Ridge().fit(X, Y))


def test_a_newer_release_is_named(saved_by, tmp_path):
    [note] = saved_by("9.1.0", Ridge().fit(X, Y)).save(tmp_path / "model.onnx").notes
    assert "scikit-learn 9.1.0, which is newer" in note


CATEGORICAL = {
    "tree": lambda **own: DecisionTreeClassifier(max_depth=5, **own),
    "regression-tree": lambda **own: DecisionTreeRegressor(**own),
    "extra-tree": lambda **own: ExtraTreeRegressor(**own),
    "forest": lambda **own: RandomForestClassifier(5, **own),
    "regression-forest": lambda **own: RandomForestRegressor(5, **own),
    "extra-trees": lambda **own: ExtraTreesClassifier(5, max_depth=4, **own),
    "extra-regression-trees": lambda **own: ExtraTreesRegressor(5, **own),
}
needs_categories = pytest.mark.skipif(
    release_of(sklearn.__version__) < (1, 10), reason="this scikit-learn has no categorical trees"
)


@needs_categories
@pytest.mark.parametrize("name", CATEGORICAL)
def test_categorical_trees(name):
    frame, y = customers()
    model = CATEGORICAL[name](categorical_features=["visits", "home town", "plan"], random_state=0)
    model.fit(frame, classes(y, 2) if hasattr(model, "predict_proba") else y)
    later = frame.replace({"home town": {"Pune": "Kobe"}, "visits": {3: 300}})
    assert_faithful(model, later)
    assert [port.dtype for port in modelport.convert(model).inputs[2:]] == ["string"] * 2


@needs_categories
def test_categorical_trees_inside_an_ensemble():
    x = np.c_[X[:, :2], (X[:, 2:] * 3).round()]
    model = BaggingRegressor(DecisionTreeRegressor(categorical_features=[2, 4]), 3, random_state=0)
    assert_faithful(model.fit(x[:150], Y[:150]), x)
