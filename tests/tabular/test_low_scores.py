"""Probabilities keep their digits, and their ratios, however low the scores are."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import modelport
from tests.tabular.support import classes, numbers, outputs_of

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = numbers()
FAR = X * np.geomspace(1, 3000, len(X))[:, None]
QUIET = {"silent": True, "allow_writing_files": False, "thread_count": 1}
ESTIMATORS = {
    "logistic": lambda: LogisticRegression(),
    "sgd": lambda: SGDClassifier(loss="log_loss", random_state=0),
    "one-vs-rest": lambda: OneVsRestClassifier(LogisticRegression()),
    "calibrated": lambda: CalibratedClassifierCV(LinearSVC(), cv=2),
    "bayes": lambda: GaussianNB(),
    "discriminant": lambda: LinearDiscriminantAnalysis(),
    "network": lambda: MLPClassifier([4], max_iter=20, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=1, learning_rate=30),
    "lightgbm": lambda: LGBMClassifier(n_estimators=1, learning_rate=30, n_jobs=1, verbose=-1),
    "catboost": lambda: CatBoostClassifier(3, **QUIET),
    "xgboost": lambda: XGBClassifier(n_estimators=1, learning_rate=18, n_jobs=1),
}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_small_probabilities_are_right_in_their_own_size(name, count):
    estimator = ESTIMATORS[name]().fit(X, classes(Y, count))
    if name == "catboost":
        estimator.set_scale_and_bias(150, [0] * (count if count > 2 else 1))
    got = outputs_of(modelport.convert(estimator, sample=X), FAR)["probabilities"]
    want = estimator.predict_proba(FAR)
    if count == 2:  # the first is what the second leaves of 1
        got, want = got[:, 1], want[:, 1]
    np.testing.assert_allclose(got, want, 1e-4, np.finfo(want.dtype).tiny * 100)


@pytest.mark.parametrize("member", [GaussianNB(), LinearDiscriminantAnalysis()])
def test_logarithms_of_probabilities_that_underflow(member):
    chain = ClassifierChain(member, chain_method="predict_log_proba").fit(X, X[:, :2] > 0)
    got = outputs_of(modelport.convert(chain, sample=X), FAR)
    np.testing.assert_allclose(got["probabilities"], chain.predict_proba(FAR), 1e-4, 1e-9)


def test_a_vote_between_two_certainties_goes_to_the_same_class():
    x, y = load_digits(return_X_y=True)
    members = [(name, ESTIMATORS[name]()) for name in ("sgd", "bayes")]
    vote = VotingClassifier(members, voting="soft").fit(x[:900], y[:900])
    got = outputs_of(modelport.convert(vote, sample=x), x)["label"]
    np.testing.assert_array_equal(got, vote.predict(x))


@pytest.mark.parametrize("opset", [13, 18])
def test_an_old_opset_sums_leaves_in_float64(opset):
    model = LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1).fit(X, classes(Y))
    got = outputs_of(modelport.convert(model, opset=opset, raw_scores=True), X)["scores"]
    np.testing.assert_allclose(got, model.predict(X, raw_score=True), 0, 1e-13)
