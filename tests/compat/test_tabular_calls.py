"""The calls of skl2onnx and onnxmltools. Where skl2onnx converts a model, it is the oracle."""

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline, make_union

import modelport
from modelport.compat import onnxmltools, skl2onnx
from modelport.compat.onnxmltools.convert.xgboost.operator_converters import XGBoost
from modelport.compat.skl2onnx.common import data_types as types
from modelport.compat.skl2onnx.common import shape_calculator
from tests.sources.sklearn.cases import new
from tests.support import assert_same, operators, run, session_of
from tests.tabular.support import classes, numbers

pytestmark = pytest.mark.filterwarnings("ignore")

X, TARGET = numbers(80)
X, THREE = X.astype(np.float32), classes(TARGET)
TWO = np.array(["no", "yes"])[classes(TARGET, 2)]
MATRIX = [("input", types.FloatTensorType([None, 5]))]
PLAIN = {"zipmap": False}


def assert_as_in_skl2onnx(estimator, sample, feed, **options):
    peer = pytest.importorskip("skl2onnx")
    ours, theirs = (
        session_of(tool.to_onnx(estimator, sample, **options)) for tool in (skl2onnx, peer)
    )
    for side in ("get_inputs", "get_outputs"):
        ports = [[(port.name, port.type) for port in getattr(s, side)()] for s in (ours, theirs)]
        assert ports[0] == ports[1]
    assert [port.shape for port in ours.get_inputs()] == [
        port.shape for port in theirs.get_inputs()
    ]
    for got, want in zip(run(ours, **feed), run(theirs, **feed), strict=True):
        if isinstance(want, list):
            assert list(got[0]) == list(want[0])
            got, want = ([list(row.values()) for row in rows] for rows in (got, want))
        assert_same(np.asarray(got), np.asarray(want), 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("estimator", "y", "options"),
    [
        (new("Ridge"), TARGET, None),
        (new("LogisticRegression"), TWO, None),
        (new("LogisticRegression"), THREE * 1.0, {"zipmap": "columns"}),
        (new("LogisticRegression"), TWO, {"zipmap": "columns"}),
        (new("LogisticRegression"), TWO, PLAIN | {"raw_scores": True}),
        (new("LogisticRegression"), TWO, PLAIN | {"output_class_labels": True}),
        (new("LogisticRegression"), TWO, PLAIN | {"nocl": True}),
        (new("LinearSVC"), TWO, None),
        (new("SVC"), TWO, None),
        (new("DecisionTreeClassifier", max_depth=3), THREE, PLAIN | {"decision_leaf": True}),
        (new("KMeans", 3), None, None),
        (new("OneClassSVM", nu=0.01, kernel="linear"), None, None),
        (new("GaussianMixture", 2), None, {"score_samples": True}),
        (make_union(new("PCA", 2), new("StandardScaler")), None, None),
        (
            Pipeline([("s", new("StandardScaler")), ("m", new("GaussianNB"))]),
            THREE,
            {"m__zipmap": False},
        ),
    ],
    ids=lambda part: "" if isinstance(part, np.ndarray) else str(part)[:30],
)
def test_outputs_are_those_of_skl2onnx(estimator, y, options):
    assert_as_in_skl2onnx(estimator.fit(X, y), X[:1], {"X": X[:20] * 2}, options=options)


def test_each_column_of_a_frame_is_an_input():
    frame = pd.DataFrame({"net price": X[:, 0], "count": THREE, "kind": TWO, "unread": X[:, 1]})
    parts = (new("StandardScaler"), ["net price"]), (new("OneHotEncoder"), ["kind", "count"])
    pipeline = make_pipeline(make_column_transformer(*parts), new("Ridge")).fit(frame, TARGET)
    feed = {name.replace(" ", "_"): frame[name].to_numpy()[:, None] for name in frame}
    assert_as_in_skl2onnx(pipeline, frame[:1], feed)
    declared = types.guess_data_type(frame)
    [y] = run(skl2onnx.convert_sklearn(pipeline, initial_types=declared), **feed)
    assert_same(y[:, 0], pipeline.predict(frame).astype(np.float32))


def test_types_names_and_limits_are_honoured():
    tree = new("DecisionTreeRegressor", max_depth=3).fit(X, TARGET)
    declared = [
        ("left", types.FloatTensorType([None, 2])),
        ("right", types.FloatTensorType([None, 3])),
    ]
    model = skl2onnx.convert_sklearn(
        tree,
        "prices",
        declared,
        "What it costs",
        {"": 21, "ai.onnx.ml": 3},
        final_types=[("price", types.DoubleTensorType([None]))],
    )
    assert (model.graph.name, model.doc_string) == ("prices", "What it costs")
    assert {opset.domain: opset.version for opset in model.opset_import}["ai.onnx.ml"] <= 3
    assert [port.name for port in model.graph.output] == ["price"]
    assert_same(run(model, X[:, :2], X[:, 2:]), [tree.predict(X)])
    plain = skl2onnx.to_onnx(tree, X, black_op={"TreeEnsemble"})
    assert "TreeEnsemble" not in operators(plain)
    assert_same(run(plain, X)[0][:, 0], tree.predict(X).astype(np.float32))


@pytest.mark.parametrize("shape", [[None], [None, 1]])
def test_text_has_the_declared_rank(shape):
    texts = np.array(["red wine", "white wine"], object)
    vectorizer = new("CountVectorizer").fit(texts)
    model = skl2onnx.convert_sklearn(vectorizer, "words", [("text", types.StringTensorType(shape))])
    [counts] = run(model, texts.reshape(-1, *shape[1:]))
    np.testing.assert_array_equal(counts, vectorizer.transform(texts).toarray())


def test_a_booster_is_registered_as_before():
    from xgboost import XGBClassifier

    shapes = shape_calculator.calculate_linear_classifier_output_shapes
    skl2onnx.update_registered_converter(XGBClassifier, "Alias", shapes, XGBoost.convert_xgboost)
    pipeline = make_pipeline(new("StandardScaler"), XGBClassifier(n_estimators=2, n_jobs=1)).fit(
        X, THREE
    )
    model = skl2onnx.convert_sklearn(pipeline, "boosted", MATRIX, options={id(pipeline): PLAIN})
    assert_same(run(model, X), [pipeline.predict(X), pipeline.predict_proba(X)])
    with pytest.raises(modelport.ModelportError, match=r"modelport\.register"):
        skl2onnx.update_registered_converter(XGBClassifier, "Alias", shapes, print)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"options": {"decision_path": True}}, "decision_path"),
        ({"options": {id(X): {"raw_scores": True}}}, "raw_scores"),
        ({"custom_parsers": {int: print}}, "custom_parsers"),
        ({"intermediate": True}, "intermediate"),
        ({"white_op": {"Identity"}}, "white_op"),
        ({"final_types": [("one", None)]}, "an entry for each"),
        ({"initial_types": None}, "initial_types"),
    ],
)
def test_an_option_that_is_not_honoured_is_an_error(options, message):
    with pytest.raises(modelport.ModelportError, match=message):
        skl2onnx.convert_sklearn(
            new("GaussianNB").fit(X, TWO), **{"initial_types": MATRIX} | options
        )


@pytest.mark.parametrize(
    ("library", "feed", "is_zipped", "prediction"),
    [
        ("xgboost", "input", False, "variable"),
        ("lightgbm", "input", True, "variable"),
        ("catboost", "features", True, "predictions"),
    ],
)
def test_boosters(library, feed, is_zipped, prediction, tmp_path):
    prefix, settings = {
        "xgboost": ("XGB", {"n_jobs": 1}),
        "lightgbm": ("LGBM", {"n_jobs": 1, "verbose": -1}),
        "catboost": ("CatBoost", {"thread_count": 1, "verbose": 0, "allow_writing_files": False}),
    }[library]
    module, convert = pytest.importorskip(library), getattr(onnxmltools, f"convert_{library}")
    classifier = getattr(module, f"{prefix}Classifier")(n_estimators=3, **settings).fit(X, THREE)
    session = session_of(convert(classifier, initial_types=MATRIX))
    label, shares = session.run(["label", "probabilities"], {feed: X})
    shares = [list(row.values()) for row in shares] if is_zipped else shares
    np.testing.assert_array_equal(label, classifier.predict(X).ravel())
    np.testing.assert_allclose(shares, classifier.predict_proba(X), 1e-5)
    regressor = getattr(module, f"{prefix}Regressor")(n_estimators=3, **settings).fit(X, TARGET)
    onnxmltools.utils.save_model(convert(regressor, "name", MATRIX), tmp_path / "model.onnx")
    model = onnxmltools.load_model(tmp_path / "model.onnx")
    assert {opset.domain: opset.version for opset in model.opset_import}[""] == 15
    [y] = session_of(model).run([prediction], {feed: X})
    assert_same(y, regressor.predict(X).astype(np.float32)[:, None])


def test_lightgbm_without_onnx_ml():
    from lightgbm import LGBMClassifier

    booster = LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(X, THREE).booster_
    model = onnxmltools.convert_lightgbm(booster, initial_types=MATRIX, without_onnx_ml=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert_same(run(model, X)[1], booster.predict(X).astype(np.float32))


def test_a_mojo_takes_a_matrix_of_floats(tmp_path):
    from tests.sources.h2o.conftest import ARCHIVE
    from tests.sources.recordings import unpack

    mojo = unpack(ARCHIVE, tmp_path).folder / "gbm-bernoulli"
    model, x = onnxmltools.convert_h2o(str(mojo)), np.abs(np.c_[X, X[:, 0]])
    assert [port.name for port in model.graph.output] == ["label", "probabilities"]
    assert model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    want = modelport.convert(mojo, sample=x).run(x)
    assert_same(run(model, x), [want["label"], want["probabilities"].astype(np.float32)])


def test_spark_outputs_are_named_for_their_columns(tmp_path):
    from tests.sources.recordings import unpack
    from tests.sources.sparkml.conftest import archive

    stored = unpack(archive(4), tmp_path)
    declared = [("v", types.DoubleTensorType([None, 4]))]
    session = session_of(onnxmltools.convert_sparkml(stored.folder / "softmax", "spark", declared))
    names, want = ["prediction", "probability"], stored.answers["softmax"]["usual"]
    for name, got in zip(names, session.run(names, {"v": stored.rows["usual"]["v"]}), strict=True):
        np.testing.assert_allclose(got, want[name], 1e-6)
