"""The user's own Python, traced on one table and run on others."""

import pickle
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import skops.io
from catboost import CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import modelport
from tests.sources.sklearn import own_code
from tests.sources.sklearn.cases import new
from tests.sources.sklearn.own_code import CLASSES, FUNCTIONS, NUMBERS, table
from tests.tabular.support import assert_outputs, assert_runs, expected_of

pytestmark = pytest.mark.filterwarnings("ignore")

TRAIN, LATER = table(0, gaps=0.15), table(1, 200, gaps=0.2)
Y = TRAIN.income - TRAIN.age / 2


def encoded():
    """Any table as numbers, with each value in a place of its own."""
    codes = new("OrdinalEncoder", handle_unknown="use_encoded_value", unknown_value=-1)
    numbers = make_column_selector(dtype_include=["number", "bool"])
    return make_column_transformer(("passthrough", numbers), remainder=codes)


def assert_traced(step):
    is_frame = hasattr(step.fit_transform(TRAIN), "columns")
    pipeline = make_pipeline(step, encoded() if is_frame else "passthrough")
    pipeline.fit(pd.concat([TRAIN, LATER], ignore_index=True))
    model = modelport.convert(pipeline, sample=table(2, 8))
    got, expected = model.run(LATER)["output"], pipeline.transform(LATER).astype(float)
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    assert_traced(FunctionTransformer(FUNCTIONS[name]))


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_class(kind):
    assert_traced(kind())


def churn():
    text = make_pipeline(FunctionTransformer(lambda s: s.str.lower()), new("TfidfVectorizer"))
    numbers = make_pipeline(new("SimpleImputer"), FunctionTransformer(lambda x: np.sqrt(x + 1)))
    dates = FunctionTransformer(lambda x: x.apply(lambda column: column.dt.month))
    columns = make_column_transformer(
        (text, "name"), (numbers, NUMBERS), (dates, ["opened"]), sparse_threshold=1
    )
    dense = FunctionTransformer(lambda x: x.toarray())
    return make_pipeline(columns, dense, new("RandomForestRegressor", n_estimators=5)).fit(TRAIN, Y)


@pytest.mark.slow
def test_steps_anywhere_in_a_pipeline_with_a_csv_sample(tmp_path):
    TRAIN.assign(target=Y).to_csv(tmp_path / "train.csv", index=False)
    model = assert_runs(churn(), LATER, sample=tmp_path / "train.csv")
    assert [port.name for port in model.inputs] == [*NUMBERS, "name", "opened"]
    assert model.verify().passed
    assert model.verify(data=tmp_path / "train.csv").passed


def test_columns_that_own_code_drops_are_no_inputs():
    step = FunctionTransformer(lambda x: x.assign(n=x.name.str.len())[["age", "income"]])
    frame = TRAIN.assign(lists=[[1]] * len(TRAIN))
    model = assert_runs(make_pipeline(step, new("Ridge")).fit(frame, Y), frame)
    assert [port.name for port in model.inputs] == ["income", "age"]
    assert model.verify().passed


def test_a_column_that_own_code_fills_can_be_missing():
    step = FunctionTransformer(lambda x: x[["kids"]].fillna(-1)).fit(TRAIN)
    assert_runs(step, TRAIN.assign(kids=TRAIN.kids.where(TRAIN.member)), sample=TRAIN)


def test_records_for_a_dict_vectorizer():
    step = FunctionTransformer(lambda x: x[["age", "name"]].to_dict("records"))
    assert_runs(make_pipeline(step, new("DictVectorizer")).fit(TRAIN), LATER, sample=TRAIN)


def test_boosters_take_the_categories_of_own_code():
    def prepared(x):
        return x[["age"]].assign(city=x.city.fillna("none").str.strip().astype("category"))

    for booster in (
        LGBMRegressor(n_estimators=5, verbose=-1, min_child_samples=3, min_data_per_group=3),
        CatBoostRegressor(
            iterations=9, cat_features=["city"], verbose=0, allow_writing_files=False
        ),
    ):
        pipeline = make_pipeline(FunctionTransformer(prepared), booster)
        assert_runs(pipeline.fit(TRAIN, TRAIN.city.str.len().fillna(9)), LATER, sample=TRAIN)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (own_code.NeverNegative(), Y),
        (own_code.Cautious(), np.where(Y > 30, "yes", "no")),
        (new("TransformedTargetRegressor", func=np.log10, inverse_func=lambda y: 10**y), Y + 50),
    ],
    ids=["regressor", "classifier", "target"],
)
def test_predictors(estimator, y):
    x, later = (frame[["income", "age"]].to_numpy() for frame in (TRAIN, LATER))
    assert_runs(estimator.fit(x, y), later, sample=x[:5])


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenizer": lambda text: text.split(",")},
        {"tokenizer": lambda text: [tag.strip() for tag in text.split(",")], "stop_words": ["c"]},
        {"analyzer": lambda text: text.split(", ")},
        {"preprocessor": lambda text: text.upper().replace(",", "x")},
    ],
    ids=["commas", "stripped", "analyzer", "preprocessor"],
)
def test_own_tokens(settings):
    texts = np.array(["A,b c", "b c, C,,a", "", "c", "Σ,x"], object)
    assert_runs(new("CountVectorizer", **settings).fit(texts[:4]), texts, sample=None)


def swallowing(x):
    try:
        return x[["debt"]] - x.debt.mean()
    except BaseException:
        return x[["debt"]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[["age"]] if x.age.max() < 100 else x[["age"]] / 9, "`max` runs over the rows"),
        (lambda x: x[["age"]] * (2 if (x.age > 0).all() else 1), "`all` runs over the rows"),
        (lambda x: x[["age"]] / len(x), "depend on the number of rows|number of rows"),
        (lambda x: x[["age"]].shift(1), r"`DataFrame\.shift` is not supported"),
        (lambda x: x.groupby("city")[["age"]].transform("mean"), r"`DataFrame\.groupby`"),
        (lambda x: np.sort(x[["age"]], axis=0), "`sort` is not supported"),
        (lambda x: pd.qcut(x.age, 2).to_frame(), "`qcut` is not supported"),
        (lambda x: pd.cut(x.age, 2).to_frame(), "from the whole batch"),
        (lambda x: x.city.astype("category").cat.codes, "categories that happen"),
        (lambda x: pd.get_dummies(x.city).values, "columns of get_dummies"),
        (lambda x: (datetime.now() - x.opened).dt.days, "reads the clock"),
        (lambda x: (pd.to_datetime("today") - x.opened).dt.days, "reads the clock"),
        (lambda x: x.age.apply(lambda v: len(f"{v}!")), "formats a value"),
        (lambda x: x[["age"]].fillna(0, limit=1), "`fillna` is not supported with"),
        (swallowing, "`mean` runs over the rows"),
    ],
)
def test_what_is_not_understood_is_refused_with_its_line(function, message):
    with pytest.raises(
        modelport.UnsupportedError, match=rf"test_own_code\.py, line \d+: .*({message})"
    ):
        modelport.convert(FunctionTransformer(function), sample=TRAIN)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[["age"]] + np.random.default_rng().random(), "may draw random numbers"),
        (lambda x: [age / sum([a for a in x.age]) for age in x.age], "depend on the other rows"),  # noqa: C416
        (lambda x: x.name.map(lambda s: sum(1 for _ in s.split())), "must make a list"),
        (lambda x: x.name.map(lambda s: any(w == "X" for w in s.split())), "must make a list"),
        (lambda x: x[x.age > 0][["age"]], "drops rows"),
        (lambda x: pd.get_dummies(x.city), "columns of get_dummies"),
    ],
)
def test_results_that_no_graph_gives_are_refused(function, message):
    with pytest.raises(modelport.UnsupportedError, match=message):
        modelport.convert(FunctionTransformer(function), sample=TRAIN)


def test_a_step_that_changes_the_input_of_the_next_branch_is_refused():
    def doubled(x):
        x["age"] *= 2
        return x[["age"]]

    frame = TRAIN[["age", "income"]]
    union = make_union(FunctionTransformer(doubled), new("StandardScaler")).fit(frame.copy())
    with pytest.raises(modelport.UnsupportedError, match="changes its input"):
        modelport.convert(union, sample=frame)
    assert frame.equals(TRAIN[["age", "income"]])


def test_a_run_fails_where_own_code_raises():
    step = FunctionTransformer(lambda x: x.city.apply(lambda city: len(city)))
    model = modelport.convert(step, sample=TRAIN.dropna())
    with pytest.raises(modelport.ModelportError, match="error_in_function"):
        model.run(LATER)


def test_a_file_is_traced_only_if_it_is_trusted(tmp_path):
    pipeline = make_pipeline(own_code.Winsorizer(), new("Ridge")).fit(TRAIN, Y)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline))
    model = modelport.convert(tmp_path / "model.pkl", sample=TRAIN, trust=True)
    assert_outputs(model.run(LATER), expected_of(pipeline, LATER))
    skops.io.dump(FunctionTransformer(np.power, kw_args={"x2": 2}), tmp_path / "model.skops")
    with pytest.raises(modelport.UnsupportedError, match="needs --trust"):
        modelport.convert(tmp_path / "model.skops", sample=np.ones((2, 2)))


@pytest.fixture(scope="module")
def calendar():
    step = FunctionTransformer(lambda x: FUNCTIONS["dates"](x).astype(float))
    return step, modelport.convert(step, sample=TRAIN[["opened", "closed"]])


@settings(max_examples=20)
@given(st.lists(st.datetimes(datetime(1, 1, 9), datetime(9999, 12, 1)), min_size=1, max_size=50))
def test_the_parts_of_any_date(calendar, moments):
    step, model = calendar
    frame = pd.DataFrame({"opened": moments, "closed": moments}, dtype="M8[us]")
    np.testing.assert_array_equal(model.run(frame)["output"], step.transform(frame))
