"""Classical models and pipelines, against scikit-learn or the format's definition."""

import numpy as np
import pytest
from scipy.special import expit, ndtr, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC, SVR

import modelport
from modelport import ModelportError
from modelport.api.plugins import operators
from tests.sources.coreml import references as ref
from tests.sources.coreml.cases.common import BOXES, SCORES
from tests.sources.coreml.models import array, ct, flexible, layer, model, spec, typed
from tests.support import assert_same, floats, run

X = floats(40, 3).astype(float)
Y = np.argmax(X + floats(40, 3, seed=1), 1)
WEIGHTS, OFFSET = floats(3, 3).astype(float), [0.5, -1, 2]
SCORED = X @ WEIGHTS.T + OFFSET
NAMES = np.array(["b", "c", "a"])
ROWS, Y_OUT = [array("x", [3], "DOUBLE")], [array("y", [], "DOUBLE")]
PREDICTED = {"predictedFeatureName": "label", "predictedProbabilitiesName": "p"}
CLASSIFIED = [typed("label", "string"), typed("p", "dictionary", stringKeyType={})]


def linear(rows, **more):
    return {
        "weights": [{"value": row} for row in WEIGHTS[:rows].tolist()],
        "offset": OFFSET[:rows],
        **more,
    }


def vector(*values):
    return {"vector": values}


def stumps(dimensions, behaviour="BranchOnValueLessThan", **more):
    """The root comes last. Rows that pass its test add 1 to the last score."""
    nodes = [
        {"nodeId": 7, "nodeBehavior": "LeafNode"},
        {
            "nodeId": 3,
            "nodeBehavior": "LeafNode",
            "evaluationInfo": [{"evaluationIndex": dimensions - 1, "evaluationValue": 1}],
        },
        {
            "nodeId": 9,
            "nodeBehavior": behaviour,
            "branchFeatureIndex": 1,
            "branchFeatureValue": X[0, 1],
            "trueChildNodeId": 3,
            "falseChildNodeId": 7,
            **more,
        },
    ]
    return {
        "nodes": nodes,
        "numPredictionDimensions": dimensions,
        "basePredictionValue": OFFSET[:dimensions],
    }


PASSED = (X[:, 1:2] < X[0, 1]).astype(float)
HOLES = np.where(X > 1, np.nan, X)
TESTS = {
    "LessThanEqual": np.less_equal,
    "GreaterThanEqual": np.greater_equal,
    "GreaterThan": np.greater,
    "Equal": np.equal,
    "NotEqual": np.not_equal,
}
TRANSFORMS = [
    ("identity", {}, X, X),
    ("scaler", {"shiftValue": [1], "scaleValue": OFFSET}, X, (X + 1) * OFFSET),
    ("normalizer", {}, X, X / abs(X).max(1, keepdims=True)),
    ("normalizer", {"normType": "L2"}, X, X / np.linalg.norm(X, axis=1, keepdims=True)),
    ("imputer", {"imputedDoubleArray": vector(*OFFSET)}, HOLES, np.where(X > 1, OFFSET, X)),
    (
        "imputer",
        {"imputedDoubleValue": 9, "replaceDoubleValue": 0},
        X.round(),
        np.where(X.round(), X.round(), 9),
    ),
    ("arrayFeatureExtractor", {"extractIndex": [2, 0]}, X, X[:, [2, 0]]),
    ("glmRegressor", linear(3), X, SCORED),
    ("glmRegressor", linear(1, postEvaluationTransform="Probit"), X, ndtr(SCORED[:, :1])),
    (
        "treeEnsembleRegressor",
        {"treeEnsemble": stumps(2), "postEvaluationTransform": "Regression_Logistic"},
        X,
        expit(PASSED * [0, 1] + OFFSET[:2]),
    ),
    *(
        (
            "treeEnsembleRegressor",
            {"treeEnsemble": stumps(1, f"BranchOnValue{name}", missingValueTracksTrueChild=route)},
            HOLES,
            np.where(X[:, 1:2] > 1, route, test(X[:, 1:2], X[0, 1])) + 0.5,
        )
        for name, test in TESTS.items()
        for route in (False, True)
    ),
]


@pytest.mark.parametrize(("kind", "body", "x", "want"), TRANSFORMS)
def test_follows_the_definition(kind, body, x, want):
    assert_same(run(modelport.convert(spec(kind, body, ROWS, Y_OUT)), x), [want], 1e-9, 1e-9)


def classify(kind, body, count=3, outputs=CLASSIFIED, **options):
    labels = {"stringClassLabels": vector(*NAMES[:count].tolist())}
    return run(
        modelport.convert(spec(kind, body | labels, ROWS, outputs, **PREDICTED), **options), X
    )


def with_zero(scores):
    return softmax(np.pad(scores, [(0, 0), (1, 0)]), 1)


CLASSIFIERS = [
    ("glmClassifier", linear(1), with_zero(SCORED[:, :1])),
    ("glmClassifier", linear(1, postEvaluationTransform="Probit"), ndtr(SCORED[:, :1] * [-1, 1])),
    ("glmClassifier", linear(2), with_zero(SCORED[:, :2])),
    (
        "glmClassifier",
        linear(3, classEncoding="OneVsRest"),
        expit(SCORED) / expit(SCORED).sum(1, keepdims=True),
    ),
    *(
        (
            "treeEnsembleClassifier",
            {"treeEnsemble": stumps(count), "postEvaluationTransform": name},
            want,
        )
        for count, name, want in (
            (1, "Regression_Logistic", with_zero(PASSED + 0.5)),
            (3, "Classification_SoftMax", softmax(PASSED * [0, 0, 1] + OFFSET, 1)),
            (
                2,
                "Classification_SoftMaxWithZeroClassReference",
                with_zero(PASSED * [0, 1] + OFFSET[:2]),
            ),
        )
    ),
]


@pytest.mark.parametrize(("kind", "body", "want"), CLASSIFIERS)
def test_classifiers(kind, body, want):
    assert_same(
        classify(kind, body, want.shape[1]), [NAMES[want.argmax(1), None], want], 1e-9, 1e-9
    )


def test_zipmap():
    _, rows = classify("glmClassifier", linear(2), zipmap=True)
    assert rows[0] == pytest.approx(dict(zip(NAMES, with_zero(SCORED[:, :2])[0], strict=True)))
    with pytest.raises(ModelportError, match="--zipmap"):
        modelport.convert(spec("identity", {}, ROWS, Y_OUT), zipmap=True)


def test_a_forest_of_scikit_learn():
    forest = RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, Y)
    nodes = []
    for index, tree in enumerate(estimator.tree_ for estimator in forest):
        for n in reversed(range(tree.node_count)):
            leaf = [
                {"evaluationIndex": k, "evaluationValue": p / 3}
                for k, p in enumerate(tree.value[n, 0])
            ]
            fork = {
                "branchFeatureIndex": int(tree.feature[n]),
                "branchFeatureValue": tree.threshold[n],
                "trueChildNodeId": int(tree.children_left[n]),
                "falseChildNodeId": int(tree.children_right[n]),
            }
            own = (
                fork
                if tree.children_left[n] > 0
                else {"nodeBehavior": "LeafNode", "evaluationInfo": leaf}
            )
            nodes.append({"treeId": index, "nodeId": n, **own})
    got = classify(
        "treeEnsembleClassifier", {"treeEnsemble": {"nodes": nodes, "numPredictionDimensions": 3}}
    )
    assert_same(got, [NAMES[forest.predict(X), None], forest.predict_proba(X)])


KERNELS = {
    "linear": {},
    "rbf": {"gamma": 0.3},
    "poly": {"gamma": 0.3, "degree": 2, "c": 1},
    "sigmoid": {"gamma": 0.3, "c": 1},
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_support_vectors_of_scikit_learn(kernel):
    settings = {"kernel": kernel, "gamma": 0.3, "degree": 2, "coef0": 1}
    svr, svc = SVR(**settings).fit(X, Y), SVC(**settings).fit(X, Y)
    sparse = [
        {"nodes": [{"index": i, "value": v} for i, v in enumerate(row, 1)]}
        for row in svr.support_vectors_
    ]
    shared = {"kernel": {f"{kernel}Kernel": KERNELS[kernel]}}
    body = {
        "sparseSupportVectors": {"vectors": sparse},
        "coefficients": {"alpha": svr.dual_coef_[0].tolist()},
        "rho": -svr.intercept_[0],
    }
    converted = modelport.convert(
        spec("supportVectorRegressor", shared | body, ROWS, [typed("y", "double")])
    )
    assert_same(run(converted, X), [svr.predict(X)[:, None]])
    body = {
        "numberOfSupportVectorsPerClass": svc.n_support_.tolist(),
        "rho": (-svc.intercept_).tolist(),
        "denseSupportVectors": {
            "vectors": [{"values": row} for row in svc.support_vectors_.tolist()]
        },
        "coefficients": [{"alpha": row} for row in svc.dual_coef_.tolist()],
    }
    assert_same(
        classify("supportVectorClassifier", shared | body, outputs=CLASSIFIED[:1]),
        [NAMES[svc.predict(X), None]],
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_of_libsvm(classes):
    from libsvm.svmutil import svm_predict, svm_train

    trained = svm_train((Y % classes).tolist(), X.tolist(), "-b 1 -q")
    labels, _, want = svm_predict([], X.tolist(), trained, "-b 1 -q")
    pairs = classes * (classes - 1) // 2
    body = {
        "kernel": {"rbfKernel": {"gamma": trained.param.gamma}},
        "numberOfSupportVectorsPerClass": trained.nSV[:classes],
        "denseSupportVectors": {
            "vectors": [{"values": list(v.values())} for v in trained.get_SV()]
        },
        "coefficients": [{"alpha": row} for row in zip(*trained.get_sv_coef(), strict=True)],
        "int64ClassLabels": vector(*trained.get_labels()),
        **{name: getattr(trained, name)[:pairs] for name in ("rho", "probA", "probB")},
    }
    outputs = [typed("label", "int64"), typed("p", "dictionary", int64KeyType={})]
    converted = spec("supportVectorClassifier", body, ROWS, outputs, **PREDICTED)
    assert_same(run(modelport.convert(converted), X), [np.int64(labels)[:, None], np.array(want)])


def test_a_pipeline_of_named_features():
    text, counts = typed("colour", "string"), typed("counts", "dictionary", int64KeyType={})
    words, code = typed("words", "dictionary", stringKeyType={}), typed("code", "int64")
    sparse = typed("colour", "dictionary", int64KeyType={})
    widths = {"colour": 2, "counts": 3, "code": 1, "bag": 2}
    columns = [{"inputColumn": name, "inputDimensions": n} for name, n in widths.items()]
    parts = [
        model("imputer", {"imputedStringValue": "red", "replaceStringValue": ""}, [text], [text]),
        model(
            "categoricalMapping",
            {"stringToInt64Map": {"map": {"red": 7}}, "int64Value": -1},
            [text],
            [code],
        ),
        model(
            "oneHotEncoder",
            {"stringCategories": vector("red", "blue"), "outputSparse": True},
            [text],
            [sparse],
        ),
        model(
            "dictVectorizer",
            {"stringToIndex": vector("b", "a")},
            [words],
            [array("bag", [2], "DOUBLE")],
        ),
        model(
            "featureVectorizer",
            {"inputList": columns},
            [code, sparse, counts, array("bag", [2], "DOUBLE")],
            Y_OUT,
        ),
    ]
    converted = modelport.convert(spec("pipeline", {"models": parts}, [text, counts, words], Y_OUT))
    for colour, start in (("", [1, 0, 0, 0, 5, 7]), ("blue", [0, 1, 0, 0, 5, -1])):
        got = run(
            converted, colour=np.array([[colour]]), counts={2: 5.0}, words={"a": 3.0, "z": 1.0}
        )
        assert_same(got, [np.array([[*start, 0, 3]], float)])
    with pytest.raises(Exception, match="unknown category"):
        run(converted, colour=np.array([["green"]]), counts={2: 5.0}, words={"a": 3.0})


def suppression(inputs, shape=(), **more):
    names = {
        f"{feature}{side}FeatureName": feature + suffix
        for feature in ("confidence", "coordinates")
        for side, suffix in (("Input", ""), ("Output", "_kept"))
    }
    outputs = [array("confidence_kept", shape), array("coordinates_kept")]
    return "nonMaximumSuppression", names | {"iouThreshold": 0.2} | more, inputs, outputs


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize(("rows", "floor"), [(0, 1.0), (0, 9.0), (2, 0.0), (12, 1.0)])
def test_suppression(per_class, rows, floor):
    inputs = [
        flexible("confidence", (9, 3), [0]),
        flexible("coordinates", (9, 4), [0]),
        typed("floor", "double"),
    ]
    arguments = suppression(
        inputs,
        (rows, 3) if rows else (),
        pickTop={"perClass": per_class},
        confidenceThresholdInputFeatureName="floor",
    )
    kept = ref.survivors(BOXES[0], SCORES[0], 0.2, floor, per_class)[: rows or None]
    want = [
        np.pad(table[0, kept], [(0, max(rows - len(kept), 0)), (0, 0)]) for table in (SCORES, BOXES)
    ]
    assert_same(run(modelport.convert(spec(*arguments)), SCORES[0], BOXES[0], [[floor]]), want)


def test_a_detector_is_a_network_and_then_suppression():
    raw = [array("confidence", (9, 3)), array("coordinates", (9, 4))]
    layers = [
        layer(
            "slice",
            {"startIndex": start, "endIndex": end, "stride": 1, "axis": "WIDTH_AXIS"},
            "x",
            name,
        )
        for name, start, end in (("confidence", 0, 3), ("coordinates", 3, 7))
    ]
    x, last = [array("x", (1, 9, 7))], suppression(raw)
    parts = [model("neuralNetwork", {"layers": layers}, x, raw), model(*last)]
    detector = spec("pipeline", {"models": parts}, x, last[3])
    kept = ref.survivors(BOXES[0], SCORES[0], 0.2, 0, False)
    feed = np.concatenate([SCORES, BOXES], 2)[:1, None]
    assert_same(run(modelport.convert(detector), feed), [SCORES[0, kept], BOXES[0, kept]])
    assert_same(run(modelport.convert(detector, outputs="coordinates"), feed), [BOXES[:1]])


def test_every_part_that_cannot_be_converted_is_listed():
    parts = [
        model(kind, {}, ROWS, [array(kind, [3])]) for kind in ("visionFeaturePrint", "linkedModel")
    ]
    pipeline = spec(
        "pipeline", {"models": parts}, ROWS, [array("visionFeaturePrint"), array("linkedModel")]
    )
    with pytest.raises(
        ModelportError, match=r"(?s)model0.*operating system.*model1.*another model"
    ):
        modelport.convert(pipeline)


def test_a_pipeline_is_cut_after_a_part_that_the_system_holds():
    image = [typed("image", "image", width=4, height=4, colorSpace="BGR")]
    parts = [
        model("visionFeaturePrint", {}, image, ROWS),
        model("glmRegressor", linear(3), ROWS, Y_OUT),
    ]
    converted = modelport.convert(spec("pipeline", {"models": parts}, image, Y_OUT), inputs="x")
    assert_same(run(converted, X), [SCORED])


@pytest.mark.parametrize("child", [9, 4])
def test_nodes_that_form_no_tree_are_refused(child):
    with pytest.raises(ModelportError, match="trees"):
        modelport.convert(
            spec(
                "treeEnsembleRegressor",
                {"treeEnsemble": stumps(1, trueChildNodeId=child)},
                ROWS,
                Y_OUT,
            )
        )


def test_every_model_has_a_case():
    tested = {row[0] for row in TRANSFORMS + CLASSIFIERS} | {"nonMaximumSuppression"}
    tested |= {"supportVectorRegressor", "supportVectorClassifier", "categoricalMapping"}
    tested |= {"oneHotEncoder", "dictVectorizer", "featureVectorizer"}
    kinds = {field.name for field in ct.proto.Model_pb2.Model.DESCRIPTOR.oneofs[0].fields}
    assert kinds & set(operators("coreml")) == tested


def test_float32_has_no_doubles_and_still_fills_the_gaps():
    source = spec(
        "imputer", {"imputedDoubleArray": vector(*OFFSET)}, ROWS, [array("y", [3], "DOUBLE")]
    )
    [got] = run(modelport.convert(source, float32=True), np.float32([[np.nan, 7, np.nan]]))
    assert (got.dtype, got.tolist()) == (np.float32, [[0.5, 7, 2]])
