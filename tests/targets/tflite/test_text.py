"""Categories that are text are looked up by comparing them with each key."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

import modelport
from modelport.ir.schemas import ML
from tests.support import assert_same, run
from tests.targets.tflite.support import ported

KEYS = ["red", "", "grün", "re", "red"]
NUMBERS = [5, 6, 7, 8, 9]
WORDS = np.array([["grün", "red", "reds"], ["", "RED", "re"]], object)
LOOKUPS = [
    ("LabelEncoder", {"keys_strings": KEYS, "values_int64s": NUMBERS, "default_int64": -3}),
    ("LabelEncoder", {"keys_strings": KEYS, "values_floats": [0.5, np.nan, 2.0, 3.0, 4.0]}),
    ("LabelEncoder", {"keys_strings": KEYS, "values_strings": list("abcde")}),
    ("CategoryMapper", {"cats_strings": KEYS, "cats_int64s": NUMBERS, "default_int64": -3}),
    ("OneHotEncoder", {"cats_strings": KEYS}),
]


@pytest.mark.parametrize(("op_type", "attrs"), LOOKUPS)
def test_a_lookup_follows_onnx_runtime(op_type, attrs, tmp_path):
    b = modelport.Builder()
    b.output(b.node(op_type, b.input("x", str, ["N", 3]), domain=ML, **attrs)[0], "y")
    for words in (WORDS, WORDS[:1], np.tile(WORDS, (3, 1))):
        assert_same(list(modelport.convert(b).run(words, to="tflite").values()), run(b, words))


def test_the_comparison_has_the_version_that_brought_text(tmp_path):
    b = modelport.Builder()
    b.output(b.Equal(b.slice(b.input("x", str, ["N", 3]), 1, 3, 1), "re"), "y")
    net = ported(b, tmp_path)
    assert net.versions == {("EQUAL", 3), ("STRIDED_SLICE", 5)}
    assert_same(net.predict(WORDS), run(b, WORDS))


def test_a_pipeline_takes_missing_and_unknown_categories():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "city": rng.choice(np.array(["Oslo", "Köln", np.nan], object), 60),
            "plan": rng.choice(["free", "paid"], 60),
            "size": rng.choice(["S", "M", "L"], 60),
            "age": rng.normal(size=60).astype(np.float32),
        }
    )
    filled = SimpleImputer(strategy="most_frequent")
    columns = make_column_transformer(
        (make_pipeline(filled, OneHotEncoder(handle_unknown="ignore")), ["city", "plan"]),
        (OrdinalEncoder(), ["size"]),
        remainder="passthrough",
    )
    pipeline = make_pipeline(columns, LogisticRegression()).fit(rows, rng.choice(["a", "b"], 60))
    rows.loc[0, "city"] = "Lima"
    results = modelport.convert(pipeline, sample=rows, to="tflite", float32=True).run(rows)
    assert results["label"].tolist() == pipeline.predict(rows).tolist()
    np.testing.assert_allclose(results["probabilities"], pipeline.predict_proba(rows), rtol=1e-4)


def test_joined_columns_are_looked_up(tmp_path):
    b = modelport.Builder()
    x = b.input("x", str, ["N", 3])
    joined = b.concat([x[:, 2:], x[:, :1]], 1)
    b.output(b.node("LabelEncoder", joined, domain=ML, **LOOKUPS[0][1])[0], "y")
    assert_same(ported(b, tmp_path).predict(WORDS), run(b, WORDS))


@pytest.mark.parametrize(("axis", "indices"), [(0, 1), (1, [2, -3]), (-1, [[1], [0]])])
def test_text_is_gathered_from_a_matrix(axis, indices):
    b = modelport.Builder()
    b.output(b.Gather(b.input("x", str, ["N", 3]), indices, axis=axis), "y")
    assert_same(list(modelport.convert(b).run(WORDS, to="tflite").values()), run(b, WORDS))
