"""Verification of tabular models: every output is compared, on the input that the library takes."""

import pickle

import numpy as np
import onnx
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from libsvm import svmutil
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier, XGBRegressor

import modelport
from modelport.verification.comparison import Output, compare
from tests.tabular.support import classes, customers, numbers

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = numbers()
BINARY, THREE = classes(Y, 2), classes(Y)
SPARSE = csr_matrix(np.round(np.abs(X)))
FRAME, AMOUNT = customers()
CATEGORIES = FRAME.astype(dict.fromkeys(["visits", "home town", "plan"], "category"))
REVERSED = {"sample": CATEGORIES[CATEGORIES.columns[::-1]]}
NAMED = pd.DataFrame(X[:, :2], columns=["label", "other"])
XGB = {"n_estimators": 4, "n_jobs": 1, "enable_categorical": True}
LGBM = {"n_estimators": 4, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5}
CAT = {"iterations": 6, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def with_threshold():
    model = CatBoostClassifier(**CAT).fit(X, BINARY)
    model.set_probability_threshold(0.7)
    return model


def behind_columns(step, names, model):
    columns = make_column_transformer((step, names)).set_output(transform="pandas")
    return make_pipeline(columns, model)


def libsvm():
    return svmutil.svm_train((2 - THREE).tolist(), X.tolist(), "-q -b 1")


CASES = {
    "softmax": (lambda: XGBClassifier(objective="multi:softmax", **XGB).fit(X, THREE), {}),
    "multilabel": (lambda: XGBClassifier(**XGB).fit(X, np.c_[BINARY, 1 - BINARY]), {}),
    "margins": (lambda: XGBClassifier(**XGB).fit(X, THREE), {"raw_scores": True}),
    "sparse": (lambda: XGBRegressor(**XGB).fit(SPARSE, Y), {"sample": SPARSE}),
    "booster": (lambda: XGBRegressor(**XGB).fit(X, Y).get_booster(), {}),
    "xgboost-categories": (lambda: XGBRegressor(**XGB).fit(CATEGORIES, AMOUNT), {}),
    "xgboost-reordered": (lambda: XGBRegressor(**XGB).fit(CATEGORIES, AMOUNT), REVERSED),
    "lightgbm-categories": (lambda: LGBMRegressor(**LGBM).fit(CATEGORIES, AMOUNT), {}),
    "lightgbm-reordered": (lambda: LGBMRegressor(**LGBM).fit(CATEGORIES, AMOUNT), REVERSED),
    "one-versus-all": (lambda: LGBMClassifier(objective="multiclassova", **LGBM).fit(X, THREE), {}),
    "threshold": (with_threshold, {}),
    "uncertainty": (
        lambda: CatBoostRegressor(loss_function="RMSEWithUncertainty", **CAT).fit(X, Y),
        {},
    ),
    "catboost-reordered": (
        lambda: CatBoostRegressor(**CAT).fit(NAMED, Y),
        {"sample": NAMED[["other", "label"]]},
    ),
    "passed-categories": (
        lambda: behind_columns("passthrough", ["plan"], LGBMRegressor(**LGBM)).fit(
            CATEGORIES, AMOUNT
        ),
        {},
    ),
    "number-categories": (
        lambda: make_pipeline(OneHotEncoder(), Ridge()).fit(THREE[:, None] + 1000, Y),
        {},
    ),
    "a-column-named-label": (lambda: LogisticRegression().fit(NAMED, BINARY), {"sample": NAMED}),
    "swapped-names": (
        lambda: Ridge().fit(NAMED, Y),
        {"sample": NAMED, "rename": "label=other,other=label"},
    ),
    "a-column-of-text": (lambda: CountVectorizer().fit(["ab cd"]), {"sample": FRAME[["plan"]]}),
    "columns-for-dicts": (
        lambda: DictVectorizer().fit(FRAME.dropna().to_dict("records")),
        {"sample": FRAME.dropna()},
    ),
    "hashed-words": (
        lambda: FeatureHasher(7, input_type="string"),
        {"sample": np.array([["ab", "cd"]], object)},
    ),
    "dicts": (lambda: DictVectorizer().fit([{"a": 1.0}]), {}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_sound_conversion_passes_on_every_output(name, tmp_path):
    make, options = CASES[name]
    sources = [source := make(), tmp_path / "model.pkl"]
    sources[-1].write_bytes(pickle.dumps(source))
    if hasattr(saver := getattr(source, "booster_", source), "save_model"):
        saver.save_model(str(path := tmp_path / "model.ubj"))
        sources.append(path)
    for source in sources:
        model = modelport.convert(source, trust=True, **options)
        result = model.verify()
        assert result.passed, str(result)
        assert [y.name for y in result.outputs] == [port.name for port in model.outputs]


@pytest.mark.parametrize("option", ["zipmap", "raw_scores"])
def test_classes_that_are_not_sorted(option):
    assert modelport.convert(libsvm(), **{option: True}).verify().passed


def test_wrong_probabilities_fail_though_the_labels_are_right(tmp_path):
    source = CASES["softmax"][0]()
    proto = modelport.convert(source).to_onnx()
    [softmax] = [node for node in proto.graph.node if node.op_type == "Softmax"]
    softmax.op_type = "Hardmax"
    onnx.save(proto, tmp_path / "model.onnx")
    result = modelport.verify(source, tmp_path / "model.onnx")
    assert [y.passed for y in result.outputs] == [True, False]


def test_an_output_that_was_not_compared_does_not_pass():
    result = modelport.convert(GaussianNB().fit(X, THREE), raw_scores=True).verify()
    assert str(result) == "not verified: the source's framework does not give 'scores'"


def test_labels_that_are_close_are_not_equal():
    label = Output("label", is_label=True)
    assert not compare(label, [label.read(20240101.0, 20240102.0)]).passed
