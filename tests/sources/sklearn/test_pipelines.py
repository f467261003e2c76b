import io
import json
import pickle
import runpy
from pathlib import Path
from zipfile import ZipFile

import joblib
import numpy as np
import pytest
import skops.io
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import modelport
from tests.sources.sklearn.cases import CASES, fitted, new
from tests.tabular.support import assert_faithful, classes, customers, numbers, outputs_of

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME, AMOUNT = customers()
X, Y = numbers()
NUMBERS, STRINGS = ["age", "visits"], ["home town", "plan"]
BOOSTER = {"n_estimators": 8, "n_jobs": 1}


def prepared(sparse=False):
    scale = make_pipeline(new("SimpleImputer"), new("StandardScaler"))
    fill = new("SimpleImputer", strategy="constant", add_indicator=False)
    encode = make_pipeline(fill, new("OneHotEncoder", handle_unknown="ignore"))
    return make_column_transformer(
        (scale, NUMBERS), (encode, STRINGS), sparse_threshold=int(sparse)
    )


def churn():
    return make_pipeline(prepared(), new("LogisticRegression")).fit(
        FRAME, np.where(AMOUNT > 0, "a", "b")
    )


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (XGBRegressor(**BOOSTER), AMOUNT),
        (LGBMClassifier(**BOOSTER, verbose=-1), np.where(AMOUNT > 0, "stay", "leave")),
        (
            new(
                "StackingClassifier",
                [("a", XGBClassifier(**BOOSTER)), ("b", LGBMClassifier(**BOOSTER, verbose=-1))],
                cv=2,
            ),
            classes(AMOUNT),
        ),
        (new("CalibratedClassifierCV", XGBClassifier(**BOOSTER), cv=2), classes(AMOUNT, 2)),
        (new("SVR"), AMOUNT),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("sparse", [False, True])
def test_models_behind_dense_and_sparse_columns(model, y, sparse):
    assert_faithful(make_pipeline(prepared(sparse), clone(model)).fit(FRAME, y), FRAME)


SPARSE = csr_matrix(np.where(X > 0.3, X, 0))


def test_omitted_zeros_stay_omitted():
    quantiles = new("QuantileTransformer", n_quantiles=20, output_distribution="normal")
    assert_faithful(quantiles.fit(SPARSE), SPARSE)
    projection = new("SparseRandomProjection", n_components=4, random_state=0)
    assert_faithful(make_pipeline(projection, XGBRegressor(**BOOSTER)).fit(SPARSE, Y), SPARSE)


@pytest.mark.parametrize(
    ("step", "x"),
    [
        (new("QuantileTransformer", n_quantiles=20), SPARSE),
        (make_union(new("FunctionTransformer", np.rint), new("MaxAbsScaler")), SPARSE),
        (new("HashingVectorizer", n_features=4), FRAME["home town"].to_numpy(object) + " ab cd"),
    ],
)
def test_stored_zeros_in_front_of_xgboost(step, x):
    pipeline = make_pipeline(clone(step), new("MaxAbsScaler"), XGBRegressor(**BOOSTER))
    with pytest.raises(modelport.UnsupportedError, match="can store zeros"):
        modelport.convert(pipeline.fit(x, Y), sample=x)
    assert_faithful(pipeline.set_params(xgbregressor__missing=0).fit(x, Y), x)


def test_a_float32_is_not_the_float64_category_beside_it():
    x = np.array([[0.1], [0.5]])
    assert_faithful(new("OneHotEncoder", handle_unknown="ignore").fit(x), x.astype(np.float32))


@pytest.mark.parametrize(("function", "dtype"), [(np.square, "uint8"), (np.reciprocal, "int64")])
def test_functions_that_overflow_or_round_in_integers(function, dtype):
    x = np.array([[1, 2], [100, 200]], dtype)
    assert_faithful(new("FunctionTransformer", function), x)


def test_boosters_that_take_categories_themselves():
    columns = make_column_transformer(
        (new("StandardScaler"), NUMBERS),
        (new("SimpleImputer", strategy="constant"), STRINGS),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    cats = CatBoostRegressor(
        iterations=20, cat_features=STRINGS, verbose=0, allow_writing_files=False
    )
    assert_faithful(make_pipeline(columns, cats).fit(FRAME, AMOUNT), FRAME, sample=FRAME)
    frame = FRAME.astype(dict.fromkeys(STRINGS, "category"))
    columns = make_column_transformer(("passthrough", STRINGS), (new("StandardScaler"), NUMBERS))
    for model in (
        LGBMRegressor(**BOOSTER, verbose=-1, min_data_per_group=5),
        XGBRegressor(**BOOSTER, enable_categorical=True),
        new("HistGradientBoostingRegressor", max_iter=5),
    ):
        pipeline = make_pipeline(clone(columns).set_output(transform="pandas"), model)
        assert_faithful(pipeline.fit(frame, AMOUNT), frame)
        types = [port.dtype for port in modelport.convert(pipeline).inputs]
        assert types == ["float64", "float64", "string", "string"]


def test_inputs_come_from_the_model():
    search = new("GridSearchCV", churn(), {"logisticregression__C": [1]}, cv=2)
    frame = FRAME.assign(unread="x", visits=FRAME.visits * 1.0)
    model = assert_faithful(search.fit(frame, AMOUNT > 0), frame, sample=None)
    assert [(port.name, port.dtype, port.shape) for port in model.inputs] == [
        ("age", "float64", ("N", 1)),
        ("visits", "float64", ("N", 1)),
        ("home town", "string", ("N", 1)),
        ("plan", "string", ("N", 1)),
    ]
    assert modelport.convert(new("RandomForestRegressor").fit(X, Y)).inputs[0].dtype == "float32"


def test_wrappers_of_a_fitted_pipeline_know_its_inputs():
    frozen, frame = new("FrozenEstimator", churn()), FRAME.astype({"visits": float})
    y = np.where(AMOUNT > 0, "a", "b")
    for name in ("FixedThresholdClassifier", "CalibratedClassifierCV"):
        assert_faithful(new(name, frozen).fit(frame, y), frame, sample=None)


def test_a_label_encoder_gives_a_vector():
    model = modelport.convert(new("LabelEncoder").fit(["a", "b"]))
    assert [port.shape for port in (*model.inputs, *model.outputs)] == [("N",), ("N",)]


def test_a_sample_may_reorder_and_add_columns():
    assert_faithful(churn(), FRAME, sample=FRAME[FRAME.columns[::-1]].assign(target=1))


def test_dicts_with_text():
    records = FRAME.dropna().to_dict("records")
    vectorizer = new("DictVectorizer", sparse=False).fit(records)
    got = outputs_of(modelport.convert(vectorizer, sample=FRAME), FRAME.dropna())
    np.testing.assert_array_equal(got["output"], vectorizer.transform(records))


def test_options():
    pipeline = churn()
    maps = outputs_of(modelport.convert(pipeline, sample=FRAME, zipmap=True), FRAME)[
        "probabilities"
    ]
    np.testing.assert_allclose(
        [row["b"] for row in maps], pipeline.predict_proba(FRAME)[:, 1], 1e-6
    )
    scores = outputs_of(modelport.convert(pipeline, sample=FRAME, raw_scores=True), FRAME)["scores"]
    np.testing.assert_allclose(scores, pipeline.decision_function(FRAME))
    with pytest.raises(modelport.ModelportError, match="--zipmap needs a classifier"):
        modelport.convert(new("Ridge").fit(X, Y), zipmap=True)


def test_float32_says_what_it_gives_up(tmp_path):
    summary = modelport.convert(churn(), float32=True).save(tmp_path / "model.onnx")
    assert "gives up exactness" in summary.notes[0]
    assert [port.dtype for port in summary.outputs] == ["string", "float32"]


def test_a_run_fails_where_scikit_learn_raises():
    encoder = new("OneHotEncoder").fit(FRAME[STRINGS])
    with pytest.raises(InvalidArgument, match="unknown_category"):
        outputs_of(modelport.convert(encoder, sample=FRAME), FRAME.assign(plan="gold"))


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        return self

    def transform(self, x):
        return x * 2


class Ranked(Doubler):
    def transform(self, x):
        return x.argsort(axis=0)


class Shifted(StandardScaler):
    def transform(self, x):
        return super().transform(x) + x.mean()


class Renamed(StandardScaler):
    pass


def test_every_refusal_is_listed_with_its_step():
    pipeline = make_pipeline(
        make_union(Ranked(), Shifted(), Renamed()),
        new("FunctionTransformer", lambda x: x.cumsum(0)),
        new("SVC", kernel=lambda a, z: np.tanh(a @ z.T)),
    ).fit(X, classes(Y))
    with pytest.raises(modelport.UnsupportedError) as caught:
        modelport.convert(pipeline, sample=X)
    found = {refusal.layer: refusal.reason for refusal in caught.value.refusals}
    assert list(found) == [
        "featureunion/ranked",
        "featureunion/shifted",
        "functiontransformer",
        "svc",
    ]
    assert "modelport.register" in found["featureunion/shifted"]
    assert "`ndarray.cumsum` is not supported" in found["functiontransformer"]


@pytest.mark.parametrize(
    ("make", "sample", "message"),
    [
        (lambda: clone(churn()), None, r"'columntransformer' \(ColumnTransformer\) is not fitted"),
        (
            lambda: make_pipeline(Renamed().fit(X), new("Ridge")),
            X,
            "Ridge at 'ridge': it is not fitted",
        ),
        (
            lambda: make_pipeline(Renamed().fit(X), XGBRegressor()),
            X,
            "at 'xgbregressor'.*not fitted",
        ),
        (
            churn,
            FRAME.rename(columns={"age": "Age"}),
            r"'columntransformer' .* needs the column 'age'",
        ),
        (churn, X, "sample has 5 columns, but the step 'columntransformer'"),
        (churn, FRAME.assign(age="old"), "pipeline-1/simpleimputer.*column 'age'"),
        (churn, FRAME.assign(plan=1), "pipeline-2/.*column"),
        (churn, FRAME.assign(plan=[["a"]] * len(FRAME)), "column 'plan' holds a collection"),
        (lambda: new("FunctionTransformer"), None, "Show it with --sample"),
    ],
)
def test_messages_name_the_step(make, sample, message):
    with pytest.raises(modelport.ModelportError, match=message):
        modelport.convert(make(), sample=sample)


class Cubed(Doubler):
    def transform(self, x):
        return x**3


class FirstIsPositive(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, x):
        return x[:, 0]

    def predict(self, x):
        return self.classes_[(x[:, 0] > 0) * 1]


def test_estimators_of_a_user():
    modelport.register("sklearn", Cubed)(lambda b, estimator, x: x * x * x)
    modelport.register("sklearn", FirstIsPositive)(lambda b, estimator, x: {"scores": x[:, 0]})
    y = np.where(Y > 0, "up", "down")
    assert_faithful(make_pipeline(Cubed(), FirstIsPositive()).fit(X, y), X)
    assert_faithful(new("CalibratedClassifierCV", FirstIsPositive(), cv=2).fit(X, y), X)


@pytest.mark.parametrize("compress", [None, 0, 3, ("xz", 1)])
def test_pickles_need_trust(compress, tmp_path):
    pipeline, path = churn(), tmp_path / "model.pkl"
    if compress is None:
        path.write_bytes(pickle.dumps(pipeline))
    else:
        joblib.dump(pipeline, path, compress)
    with pytest.raises(modelport.ModelportError, match="add --trust"):
        modelport.convert(path)
    assert_faithful(pipeline, FRAME, path, trust=True)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(modelport.ModelportError, match=r"cannot be loaded|cut short"):
        modelport.convert(path, trust=True)


def test_other_pickles(tmp_path):
    path, booster = tmp_path / "model.pkl", XGBRegressor(**BOOSTER).fit(X, Y)
    path.write_bytes(pickle.dumps(booster.get_booster()))
    assert_faithful(booster, X, path, trust=True)
    path.write_bytes(pickle.dumps({"model": 1}))
    with pytest.raises(modelport.ModelportError, match="holds a dict, not an estimator"):
        modelport.convert(path, trust=True)


@pytest.mark.parametrize(
    "name",
    [
        *("RandomForestClassifier", "GradientBoostingClassifier", "HistGradientBoostingClassifier"),
        *("CalibratedClassifierCV", "KNeighborsClassifier", "MLPClassifier", "PoissonRegressor"),
        *(
            "GridSearchCV",
            "SelectKBest",
            "TfidfVectorizer",
            "GaussianProcessClassifier",
            "StackingClassifier",
        ),
    ],
)
def test_skops_files_need_no_trust(name, tmp_path):
    estimator, x = fitted(*next(case for case in CASES if case[0] == name))
    skops.io.dump(estimator, tmp_path / "model.skops")
    assert_faithful(estimator, x, tmp_path / "model.skops")


@pytest.mark.parametrize("scoring", ["f1", "neg_mean_squared_error", ["roc_auc", "accuracy"]])
def test_a_scored_search_needs_no_trust(scoring, tmp_path):
    search = new("GridSearchCV", new("LogisticRegression"), {"C": [1]}, cv=2, scoring=scoring)
    search.set_params(refit="accuracy" if isinstance(scoring, list) else True).fit(X, Y > 0)
    skops.io.dump(search, tmp_path / "model.skops")
    assert_faithful(search, X, tmp_path / "model.skops")


def test_skops_files_with_foreign_code_need_trust(tmp_path):
    skops.io.dump(churn(), tmp_path / "plain.skops")
    assert_faithful(churn(), FRAME, tmp_path / "plain.skops")
    skops.io.dump(make_pipeline(new("FunctionTransformer", print)), tmp_path / "model.skops")
    with pytest.raises(modelport.ModelportError, match=r"builtins\.print.*--trust"):
        modelport.convert(tmp_path / "model.skops")


def test_a_skops_file_with_a_stray_index_is_refused(tmp_path):
    selector = new("SelectFromModel", new("DecisionTreeRegressor")).fit(X, Y)
    selector.estimator_.tree_.feature[0] = 10**9
    skops.io.dump(selector, tmp_path / "model.skops")
    with pytest.raises(modelport.ModelportError, match="a tree points outside itself"):
        modelport.convert(tmp_path / "model.skops")


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_skops_file_with_an_inflated_count_is_refused(is_shared, tmp_path):
    sound = io.BytesIO(skops.io.dumps(new("DecisionTreeRegressor").fit(X, Y)))
    with ZipFile(sound) as old, ZipFile(tmp_path / "model.skops", "w") as damaged:
        schema = json.loads(old.read("schema.json"))
        fields = schema["content"]["content"]
        outputs = fields["tree_"]["__reduce__"]["args"]["content"][2]
        if is_shared:
            fields["criterion"] = {**outputs, "content": str(2**31 - 1)}
        else:
            outputs.update(content=str(2**31 - 1), __id__=1)
        for name in old.namelist():
            damaged.writestr(name, json.dumps(schema) if name == "schema.json" else old.read(name))
    with pytest.raises(modelport.ModelportError, match="more outputs than it holds"):
        modelport.convert(tmp_path / "model.skops")


@pytest.mark.parametrize("name", ["sklearn_pipeline.py", "sklearn_own_estimator.py"])
def test_examples(name, capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / name))
    assert capsys.readouterr().out.startswith("[")


@pytest.mark.parametrize("place", [0, 1])
def test_a_pipeline_of_imbalanced_learn_samples_only_in_fit(place):
    pytest.importorskip("imblearn")  # it lags behind the newest scikit-learn
    from imblearn import over_sampling, pipeline

    steps = [StandardScaler(), new("LogisticRegression")]
    steps.insert(place, over_sampling.SMOTE(random_state=0))
    assert_faithful(pipeline.make_pipeline(*steps).fit(X, Y > 1), X)
