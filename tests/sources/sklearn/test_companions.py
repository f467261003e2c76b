"""The estimators of category_encoders, imbalanced-learn and skl2onnx."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import modelport
from modelport.api.plugins import operators
from tests.support import operators as nodes_of
from tests.tabular.support import assert_faithful, assert_outputs, classes, customers, numbers

ce = pytest.importorskip("category_encoders")
wrapper = pytest.importorskip("category_encoders.wrapper")
ensemble = pytest.importorskip("imblearn.ensemble")
sklapi = pytest.importorskip("skl2onnx.sklapi")
pytestmark = pytest.mark.filterwarnings("ignore")

COLUMNS = ["visits", "home town", "plan"]


def names_in(package):
    prefix = f"{package}."
    return [name.removeprefix(prefix) for name in operators("sklearn") if name.startswith(prefix)]


def new_rows(frame):
    """With unknown values, and with gaps where training had none."""
    rows = frame[:40].astype({"visits": float})
    rows.loc[:2, "home town"], rows.loc[5, "plan"] = ["Kyiv", np.nan, "?"], "gold"
    rows.loc[7:8, "visits"] = [999, np.nan]
    return rows


def check(estimator, y=None, rows=None, **options):
    frame, target = customers()
    estimator.fit(frame, pd.Series(classes(target, y or 2)))
    rows = new_rows(frame) if rows is None else rows
    model = modelport.convert(estimator, **options)
    assert_outputs(
        model.run(rows), {"output": np.asarray(estimator.transform(rows), float)}, 1e-12, 0
    )
    return model


@pytest.mark.parametrize("name", [n for n in names_in("category_encoders") if "Wrapper" not in n])
def test_each_encoder(name):
    if name == "GLMMEncoder":
        pytest.importorskip("statsmodels")
    check(getattr(ce, name)(cols=COLUMNS))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("OneHotEncoder", {"handle_unknown": "indicator", "use_cat_names": True}),
        ("OneHotEncoder", {"handle_unknown": "return_nan", "handle_missing": "return_nan"}),
        ("BinaryEncoder", {"drop_invariant": True, "return_df": False}),
        ("CountEncoder", {"min_group_size": 35, "normalize": True, "cols": COLUMNS}),
        ("TargetEncoder", {"min_group_size": 35}),
        (
            "TargetEncoder",
            {
                "cols": ["home town", "plan"],
                "hierarchy": {"home town": {"A": ("Oslo", "Bonn"), "B": ("Lima", "Pune")}},
            },
        ),
        (
            "OrdinalEncoder",
            {
                "mapping": [
                    {"col": "plan", "mapping": {"free": 0, "pro": 5}},
                    {"col": "home town", "mapping": {"Oslo": 2}},
                ]
            },
        ),
    ],
)
def test_settings_of_encoders(name, settings):
    check(getattr(ce, name)(**settings))


def test_wrappers():
    check(wrapper.PolynomialWrapper(ce.TargetEncoder()), y=3)
    check(wrapper.NestedCVWrapper(ce.LeaveOneOutEncoder()))


def test_the_run_fails_where_the_encoder_raises():
    frame, _ = customers()
    model = check(ce.OneHotEncoder(handle_unknown="error"), rows=frame)
    with pytest.raises(Exception, match="unknown_category"):
        model.run(new_rows(frame))


def test_encoders_inside_a_pipeline():
    frame, y = customers()
    parts = (ce.WOEEncoder(), ["plan"]), (ce.BinaryEncoder(), ["home town"])
    columns = make_column_transformer(*parts, (StandardScaler(), ["visits"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, classes(y, 2))
    assert_faithful(pipeline, frame, sample=None)
    codes = np.random.default_rng(0).integers(5, size=(200, 3))
    assert_faithful(make_pipeline(ce.TargetEncoder(cols=[0, 2]), Ridge()).fit(codes, y), codes + 1)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (wrapper.NestedCVWrapper(ce.HashingEncoder(max_process=1)), "hashlib"),
        (ce.TargetEncoder(composite_cols=[("plan", "home town")]), "combinations of columns"),
        (ce.OrdinalEncoder(handle_unknown=lambda value, mapping: len(value)), "Python function"),
    ],
)
def test_an_encoder_that_is_no_table_is_refused(encoder, message):
    frame, y = customers()
    with pytest.raises(modelport.UnsupportedError, match=message):
        modelport.convert(encoder.fit(frame, y), sample=frame)


@pytest.mark.parametrize("name", names_in("imblearn"))
@pytest.mark.parametrize("count", [2, 3])
def test_balanced_ensembles(name, count):
    x, y = numbers()
    labels = np.array(["rare", "some", "most"])[np.digitize(y, [-2.5, -1][: count - 1])]
    estimator = getattr(ensemble, name)(n_estimators=3, random_state=0).fit(x, labels)
    model = assert_faithful(estimator, numbers(seed=1)[0])
    if name.startswith("Balanced"):
        assert nodes_of(model)["TreeEnsemble"] == 1


INTERVALS = {
    "intervals": [[(-1, 0), (0, 1, True, False), (0.5, np.inf)], "passthrough", [(0.1, 1)]]
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(
            sklapi.CastTransformer(dtype=np.float64), StandardScaler(), sklapi.CastTransformer()
        ),
        sklapi.CastTransformer(dtype=np.int64),
        sklapi.ReplaceTransformer(from_value=0.1),
        sklapi.WOETransformer(**INTERVALS),
        sklapi.WOETransformer(**INTERVALS, weights=[[0.5, 2, -3]], onehot=False),
    ],
)
def test_the_estimators_of_skl2onnx(estimator, dtype):
    x, y = numbers()
    x = x.round(1).astype(dtype)
    estimator.fit(x, y)
    # A pipeline that ends in a step without a state does not know that it is fitted.
    if hasattr(estimator, "steps"):
        estimator[-1].fitted_ = True
    assert_faithful(estimator, x)


def test_cast_regressor():
    x, y = numbers()
    estimator = sklapi.CastRegressor(DecisionTreeRegressor(max_depth=3)).fit(x, y)
    assert_outputs(
        modelport.convert(estimator, sample=x).run(x), {"prediction": estimator.predict(x)}, 0, 0
    )


@pytest.mark.parametrize("name", ["TraceableCountVectorizer", "TraceableTfidfVectorizer"])
def test_traceable_vectorizers(name):
    texts = np.array(["The cat sat down", "the dog sat", "", "Cat, dog and cat sat"], object)
    assert_faithful(getattr(sklapi, name)(ngram_range=(1, 2)).fit(texts[:3]), texts)
