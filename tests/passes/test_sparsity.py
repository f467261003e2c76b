import numpy as np
import onnx
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import preprocessing
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier, RandomTreesEmbedding
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import modelport
from modelport.passes.sparsity import blocks, steps
from tests.support import operators, proto_of
from tests.tabular.support import assert_outputs, expected_of, numbers, outputs_of

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=200)
TEXTS = np.array(
    [" ".join(f"w{w % 400 + y}" for w in RNG.zipf(1.2, RNG.integers(30))) for y in Y], object
)
FRAME = pd.DataFrame(
    {
        "text": TEXTS,
        "shop": [f"s{n}" for n in RNG.integers(300, size=200)],
        "item": RNG.integers(300, size=200),
        "plan": RNG.choice(["a", "b", "c"], 200),
        "price": RNG.normal(size=200) + Y,
    }
)


def widest(model):
    """The most columns that a tensor with a row for each input has, outside loops."""
    graph = onnx.shape_inference.infer_shapes(proto_of(model), data_prop=True).graph
    dims = (value.type.tensor_type.shape.dim for value in graph.value_info)
    return max(d[1].dim_value for d in dims if len(d) > 1 and not d[0].dim_value)


def assert_sparse(pipeline, x, limit=blocks.WIDE, **options):
    pipeline.fit(x[:150], Y[:150])
    model = modelport.convert(pipeline, sample=x[:3], **options)
    for rows in (x, x[170:171]):
        assert_outputs(outputs_of(model, rows), expected_of(pipeline, rows), 1e-7, 1e-9)
    assert widest(model) <= limit
    return model


def mixed(**settings):
    return make_column_transformer(
        (TfidfVectorizer(), "text"),
        (StandardScaler(), ["price"]),
        (OneHotEncoder(handle_unknown="ignore", drop="first"), ["shop", "item", "plan"]),
        **settings,
    )


def union():
    parts = [("words", CountVectorizer()), ("letters", TfidfVectorizer(analyzer="char_wb"))]
    parts += [("hashed", HashingVectorizer(n_features=500))]
    return FeatureUnion(parts, transformer_weights={"words": 0.5})


TEXT_PIPELINES = {
    "hashing": [HashingVectorizer(), SGDClassifier(random_state=0)],
    "few buckets": [HashingVectorizer(n_features=70, ngram_range=(1, 2), norm="l1"), Ridge()],
    "trigrams": [TfidfVectorizer(ngram_range=(1, 3), sublinear_tf=True), LogisticRegression()],
    "only long runs": [CountVectorizer(ngram_range=(2, 3), binary=True), ComplementNB()],
    "runs without their starts": [CountVectorizer(ngram_range=(1, 3), max_df=9), MultinomialNB()],
    "unreachable terms": [
        CountVectorizer(vocabulary=[*(f"w{i}" for i in range(99)), "a b"]),
        Ridge(),
    ],
    "logarithms of zero": [CountVectorizer(), MultinomialNB(alpha=0)],
    "bernoulli": [TfidfVectorizer(), BernoulliNB(binarize=0.2)],
    "scalers": [CountVectorizer(), MaxAbsScaler(), Normalizer("max"), LogisticRegression()],
    "selection": [TfidfVectorizer(), SelectKBest(chi2, k=90), Normalizer(), LogisticRegression()],
    "union": [union(), Normalizer(), LogisticRegression()],
    "svd": [TfidfVectorizer(), TruncatedSVD(20), Normalizer(), LogisticRegression()],
    "centred": [CountVectorizer(), PCA(5), Ridge()],
    "mlp": [TfidfVectorizer(), MLPClassifier([12], max_iter=5)],
    "clusters": [CountVectorizer(), KMeans(4, random_state=0)],
}


@pytest.mark.parametrize("name", TEXT_PIPELINES)
def test_text_stays_sparse(name):
    pipeline = make_pipeline(*TEXT_PIPELINES[name])
    # Without smoothing, scikit-learn gives NaN for words that no one class has all of.
    assert_sparse(pipeline, np.tile(TEXTS[:150], 2)[:200] if "zero" in name else TEXTS)


@pytest.mark.parametrize(
    "last",
    [
        [LogisticRegression()],
        [Normalizer(), Ridge()],
        [StandardScaler(with_mean=False), MLPClassifier([12], max_iter=5)],
        [preprocessing.Binarizer(), MultinomialNB()],
        [SelectKBest(k=80), Ridge()],
    ],
    ids=str,
)
def test_columns_of_several_kinds_stay_sparse(last):
    assert_sparse(make_pipeline(mixed(), *last), FRAME)


@pytest.mark.parametrize("scaler", [StandardScaler(), preprocessing.MinMaxScaler((-1, 1))], ids=str)
def test_scalers_that_move_zero(scaler):
    assert_sparse(make_pipeline(mixed(sparse_threshold=0), scaler, LogisticRegression()), FRAME)


def test_support_vectors():
    assert_sparse(make_pipeline(TfidfVectorizer(), SVC()), TEXTS, limit=150)


@pytest.mark.parametrize(
    "first",
    [RandomTreesEmbedding(10, random_state=0), preprocessing.KBinsDiscretizer(20)],
    ids=str,
)
def test_leaves_and_bins_stay_sparse(first):
    assert_sparse(make_pipeline(first, LogisticRegression()), numbers()[0])


def test_records_stay_sparse():
    frame = FRAME[["shop", "plan", "price"]]
    records = frame.to_dict("records")
    pipeline = make_pipeline(DictVectorizer(), LogisticRegression()).fit(records[:150], Y[:150])
    model = modelport.convert(pipeline, sample=frame)
    assert_outputs(outputs_of(model, frame), expected_of(pipeline, records), 1e-7, 1e-9)
    assert widest(model) <= blocks.WIDE


@pytest.mark.parametrize("in_chunks", [False, True])
@pytest.mark.parametrize(
    "trees",
    [
        RandomForestClassifier(3, max_depth=4, random_state=0),
        XGBClassifier(n_estimators=2, max_depth=3, n_jobs=1),
        LGBMClassifier(n_estimators=2, min_child_samples=5, num_leaves=6, verbose=-1, n_jobs=1),
    ],
    ids=["forest", "xgboost", "lightgbm"],
)
def test_trees_get_only_the_columns_that_they_test(trees, in_chunks, monkeypatch):
    if in_chunks:
        monkeypatch.setattr(steps, "MAX_TESTED_AT_ONCE", 0)
        monkeypatch.setattr(blocks, "CHUNK", 130)
    pipeline = make_pipeline(mixed(), trees).fit(FRAME[:150], Y[:150])
    model = modelport.convert(pipeline, sample=FRAME)
    for rows in (FRAME, FRAME[:1], FRAME[:37]):
        assert_outputs(outputs_of(model, rows), expected_of(pipeline, rows))
    assert widest(model) <= blocks.WIDE
    assert ("Loop" in operators(model)) == in_chunks


@pytest.mark.parametrize("opset", [11, 13, 17])
def test_older_opsets(opset):
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), TruncatedSVD(9), Ridge())
    assert_sparse(pipeline, TEXTS, opset=opset)


def test_texts_without_terms_and_batches_without_rows():
    pipeline = make_pipeline(mixed(), TruncatedSVD(9), LogisticRegression())
    model, rows = assert_sparse(pipeline, FRAME), FRAME[:2].assign(text=["", "unheard of"])
    assert_outputs(outputs_of(model, rows), expected_of(pipeline, rows))
    pipeline = make_pipeline(RandomTreesEmbedding(10), TruncatedSVD(9), LogisticRegression())
    x, _ = numbers()
    assert outputs_of(assert_sparse(pipeline, x), x[:0])["probabilities"].shape == (0, 3)


def test_a_step_that_is_an_output_is_dense():
    pipeline = make_pipeline(TfidfVectorizer(), Ridge()).fit(TEXTS, Y)
    model = modelport.convert(pipeline, outputs=["prediction", "tfidfvectorizer"])
    expected = {
        "prediction": pipeline.predict(TEXTS),
        "tfidfvectorizer": pipeline[0].transform(TEXTS),
    }
    assert_outputs(outputs_of(model, TEXTS), expected)


def test_an_unknown_category_still_fails():
    pipeline = make_pipeline(OneHotEncoder(), Ridge()).fit(FRAME[["shop"]], Y)
    model = modelport.convert(pipeline, sample=FRAME[["shop"]])
    with pytest.raises(Exception, match="unknown_category"):
        outputs_of(model, pd.DataFrame({"shop": ["new"]}))
