import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor

import modelport
from tests.tabular.support import assert_damage_is_reported, assert_outputs, expected_of

SMALL = {
    "iterations": 25,
    "depth": 4,
    "thread_count": 1,
    "verbose": 0,
    "allow_writing_files": False,
}
WORDS = [
    "good",
    "bad",
    "Good",
    "slow",
    "naïve",
    "東京",
    "a,b",
    "tab\there",
    "unquestionably-long",
    "x",
]


def reviews(seed, words=WORDS, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "title": [" ".join(rng.choice(words, rng.integers(3))) for _ in range(rows)],
            "stars": rng.normal(size=rows),
            "body": [" ".join(rng.choice([*words, ""], rng.integers(12))) for _ in range(rows)],
            "shop": rng.choice(list("abcd"), rows),
            "kind": rng.choice(["new", "used"], rows),
        }
    )
    y = frame.body.str.count("good") - 2 * frame.body.str.count("slow x") + frame.stars / 2
    return frame, y - frame.title.str.count("bad") + (frame.shop == "a") + (frame.kind == "new")


def fitted(classes=2, **settings):
    frame, y = reviews(0)
    model = (CatBoostClassifier if classes else CatBoostRegressor)(**SMALL, **settings)
    target = np.digitize(y, [0.5, 1.5][: classes - 1]) if classes else y
    return model.fit(frame, target, text_features=["title", "body"], cat_features=["shop", "kind"])


TRIPLES = {
    "tokenizers": [{"tokenizer_id": "Marks", "delimiter": " ,\t", "split_by_set": "true"}],
    "dictionaries": [{"dictionary_id": "Triples", "gram_order": "3", "max_dictionary_size": "200"}],
    "feature_calcers": ["BoW", "NaiveBayes"],
}


@pytest.mark.parametrize(("classes", "settings"), [(0, {}), (2, {}), (3, {}), (2, TRIPLES)])
def test_text_features(classes, settings):
    model, rows = fitted(classes, **settings), reviews(1, [*WORDS, "unseen"])[0]
    converted = modelport.convert(model, sample=reviews(0)[0])
    assert_outputs(converted.run(rows), expected_of(model, rows), 1e-9, 1e-12)
    assert_outputs(
        converted.run(rows[:1].assign(body="")), expected_of(model, rows[:1].assign(body=""))
    )


def test_the_sample_must_spell_the_words():
    with pytest.raises(modelport.UnsupportedError, match="words only as hashes"):
        modelport.convert(fitted(), sample=reviews(0)[0].assign(body="good"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feature_calcers": ["BM25"]}, "BM25"),
        ({"tokenizers": [{"tokenizer_id": "Space", "lowercasing": "true"}]}, "tokenizer"),
        (
            TRIPLES
            | {"dictionaries": [{"dictionary_id": "Letters", "token_level_type": "Letter"}]},
            "letters",
        ),
    ],
)
def test_other_processing_is_refused(settings, message):
    with pytest.raises(modelport.ModelportError, match=message):
        modelport.convert(fitted(**settings), sample=reviews(0)[0])


def test_a_saved_model_verifies_and_damage_is_reported(tmp_path):
    frame = reviews(0)[0]
    fitted().save_model(str(path := tmp_path / "model.cbm"))
    assert modelport.convert(path, sample=frame).verify(data=frame)
    assert_damage_is_reported(path, 20)
