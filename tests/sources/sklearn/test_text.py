import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

import modelport
from tests.support import operators
from tests.tabular.support import assert_faithful, assert_outputs, expected_of, outputs_of

LATIN = (
    "The the cat CAT and a of it's e-mail 42 x_1 3.5 Café CAFÉ cafe\u0301 naïve Straße İstanbul "
    "istanbul KİM aİb ﬁne ½ ①② Ǆ 北京 天気，です 서울 ＡＢＣ c++ #tag 🙂 ١٢ \x02 x\u00a0y"
)
GREEK = " ΟΔΟΣ οδος οδοσ Σ ΣΑΣ. Α'Σ ΑΣ'Α ΑΣ\u0301"
BLANKS = [" ", " ", " ", "  ", "\t", ".\n ", "", "-"]


def documents(words, count=60):
    rng, words = np.random.default_rng(0), words.split(" ")
    parts = (
        [rng.choice(p) for _ in range(rng.integers(9)) for p in (words, BLANKS)]
        for _ in range(count)
    )
    return np.array(["".join(own) for own in parts], object)


SETTINGS = [
    {},
    {"lowercase": False, "binary": True},
    {"stop_words": "english", "ngram_range": (1, 3)},
    {"stop_words": ["the", "cat"], "ngram_range": (2, 2)},
    {"strip_accents": "unicode", "ngram_range": (1, 2)},
    {"strip_accents": "ascii", "lowercase": False},
    {"strip_accents": "ascii"},
    {"analyzer": "char", "ngram_range": (1, 3)},
    {"analyzer": "char_wb", "ngram_range": (1, 4)},
    {"analyzer": "char_wb", "ngram_range": (5, 6), "strip_accents": "unicode"},
]
PATTERNS = [
    r"(?u)\b\w+\b",
    r"\S+",
    r"\b[a-z]{3,}\b",
    r"[^\W\d_]+",
    r"\w+(?:[-']\w+)*",
    r"\w+|[^\w\s]",
    r"(?a)\b\w{2,3}\b",
    r"(\w{1,})",
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (CountVectorizer, LATIN),
        (CountVectorizer, LATIN + GREEK),
        (HashingVectorizer, LATIN + GREEK),
    ],
    ids=["latin", "greek", "hashing"],
)
def test_analyzers(kind, words, settings):
    texts = documents(words)
    size = {"n_features": 97} if kind is HashingVectorizer else {}
    vectorizer = kind(**settings, **size).fit(texts[:40])
    model = assert_faithful(vectorizer, texts, sample=None)
    blank = np.array(["", " "], object)
    assert_outputs(outputs_of(model, blank), expected_of(vectorizer, blank))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_token_patterns(pattern):
    texts = documents(LATIN)
    assert_faithful(CountVectorizer(token_pattern=pattern, ngram_range=(1, 2)).fit(texts), texts)


@pytest.mark.parametrize(
    "settings",
    [
        {"sublinear_tf": True, "norm": "l1", "dtype": np.float32},
        {"use_idf": False, "binary": True},
        {"vocabulary": ["cat", "the cat", "absent", "a b c"], "ngram_range": (1, 2)},
        {"vocabulary": ["the", "cat"], "stop_words": ["the"], "norm": None},
    ],
    ids=str,
)
def test_tfidf(settings):
    texts = documents(LATIN)
    assert_faithful(TfidfVectorizer(**settings).fit(texts), texts)


def test_the_usual_vectorizer_needs_no_loop():
    model = modelport.convert(TfidfVectorizer().fit(["a small cat", "a large dog"]))
    assert model.inputs[0].shape == ("N",)
    assert "Loop" not in operators(model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"token_pattern": r"c|cat"}, "token_pattern"),
        ({"token_pattern": r"(?<=c)\w+"}, "token_pattern"),
        ({"token_pattern": r"c(\w+)"}, "token_pattern"),
        ({"tokenizer": sorted, "token_pattern": None}, "needs the values themselves"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(modelport.UnsupportedError, match=message):
        modelport.convert(CountVectorizer(**settings).fit(["a cat"]))
