"""The option `outputs`: what an estimator's other methods give, and its inner steps."""

import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from xgboost import XGBClassifier

import modelport
from tests.sources.sklearn.cases import new
from tests.tabular.support import assert_outputs, classes, numbers

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = numbers()
X, LATER = X + 1, numbers(40, seed=1)[0] + 1
METHODS = {
    "leaves": lambda model, x: model.apply(x),
    "std": lambda model, x: model.predict(x, return_std=True)[1],
    "score_samples": lambda model, x: model.score_samples(x),
    "scores": lambda model, x: model.decision_function(x),
    "indices": lambda model, x: model.kneighbors(x)[1],
    "distances": lambda model, x: model.kneighbors(x)[0],
}
FEW = {"n_estimators": 3}
CASES = [
    *(
        (new(name, **settings), "leaves", None)
        for name, settings in (
            ("DecisionTreeClassifier", {}),
            ("ExtraTreesRegressor", FEW),
            ("GradientBoostingClassifier", FEW),
            ("GradientBoostingRegressor", FEW),
            ("RandomTreesEmbedding", FEW),
        )
    ),
    (XGBClassifier(**FEW), "leaves", None),
    (LGBMClassifier(**FEW, verbose=-1), "leaves", lambda m, x: m.predict(x, pred_leaf=True)),
    (
        CatBoostClassifier(iterations=3, verbose=0, allow_writing_files=False),
        "leaves",
        lambda m, x: m.calc_leaf_indexes(x),
    ),
    (
        new("DecisionTreeRegressor", max_leaf_nodes=9),
        "decision_path",
        lambda m, x: m.decision_path(x),
    ),
    (new("RandomForestClassifier", **FEW), "decision_path", lambda m, x: m.decision_path(x)[0]),
    (new("BayesianRidge"), "std", None),
    (new("ARDRegression"), "std", None),
    (new("GaussianProcessRegressor", alpha=0.1, normalize_y=True), "std", None),
    *(
        (new(name), "score_samples", None)
        for name in ("BayesianGaussianMixture", "EllipticEnvelope", "OneClassSVM", "SGDOneClassSVM")
    ),
    (new("IsolationForest", **FEW), "score_samples", None),
    (new("LocalOutlierFactor", novelty=True), "score_samples", None),
    (new("PCA", n_components=2), "score_samples", None),
    (new("FactorAnalysis", n_components=2), "score_samples", None),
    *(
        (new("KernelDensity", kernel=kernel, bandwidth=4.0), "score_samples", None)
        for kernel in ("gaussian", "tophat", "epanechnikov", "exponential", "linear")
    ),
    (new("LogisticRegression"), "scores", None),
    (new("NearestNeighbors", metric="manhattan"), "distances", None),
    (new("KNeighborsClassifier"), "indices", None),
    (new("KNeighborsRegressor"), "distances", None),
    (new("KNeighborsTransformer"), "indices", None),
]


@pytest.mark.parametrize(
    ("estimator", "name", "method"), CASES, ids=[f"{type(c[0]).__name__}-{c[1]}" for c in CASES]
)
def test_further_output(estimator, name, method):
    estimator.fit(X, classes(Y) if is_classifier(estimator) else Y)
    model = modelport.convert(estimator, sample=X, outputs=[name])
    assert_outputs(model.run(LATER), {name: (method or METHODS[name])(estimator, LATER)})
    assert model.verify(data=LATER).passed


def nested():
    union = make_union(new("StandardScaler"), make_pipeline(new("StandardScaler"), new("PCA")))
    members = [("tree", new("DecisionTreeClassifier")), ("linear", new("LogisticRegression"))]
    vote = new("VotingClassifier", members, voting="soft")
    return Pipeline([("prepare", union), ("vote", vote)]).fit(X, classes(Y))


def test_inner_steps_by_name():
    pipeline = nested()
    prepared, members = pipeline[0].transform(LATER), pipeline[1].named_estimators_
    expected = {
        "label": pipeline.predict(LATER),
        "prepare": prepared,
        "pca": prepared[:, 5:],
        "prepare__standardscaler": prepared[:, :5],
        "tree/leaves": members.tree.apply(prepared),
        "vote/linear/probabilities": members.linear.predict_proba(prepared),
    }
    model = modelport.convert(pipeline, outputs=list(expected))
    assert_outputs(model.run(LATER), expected)
    assert model.verify().passed


def test_steps_after_the_last_output_may_be_refused():
    pipeline = make_pipeline(new("StandardScaler"), new("SVR", kernel=lambda a, z: a @ z.T))
    model = modelport.convert(pipeline.fit(X, Y), outputs="standardscaler")
    assert_outputs(model.run(LATER), {"standardscaler": pipeline[0].transform(LATER)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "std"}, "no output named 'std'. The choices are 'label'.*'prepare'"),
        ({"outputs": "standardscaler"}, "could mean 'prepare/standardscaler'"),
    ],
)
def test_names_that_mean_no_one_output(options, message):
    with pytest.raises(modelport.ModelportError, match=message):
        modelport.convert(nested(), **options)


def test_a_mixture_has_no_raw_scores():
    with pytest.raises(modelport.ModelportError, match="needs a decision function"):
        modelport.convert(new("GaussianMixture").fit(X), raw_scores=True)
