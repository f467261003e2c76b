"""Every stage against Spark: as recorded, and under `make test-jvm` as it runs now."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest

import modelport
from modelport.api.plugins import operators
from modelport.passes.sparsity import blocks
from modelport.sources.sparkml.saved import stages_of
from tests.sources.recordings import feed
from tests.support import assert_same, run, session_of

with tarfile.open(Path(__file__).with_name("spark4.tar.xz")) as packed:
    NAMES = sorted(set(json.load(packed.extractfile("answers.json"))["answers"]))


def assert_column(got, want):
    if got.dtype == object and got.ndim == 2:
        assert got.tolist() == [words + [""] * (got.shape[1] - len(words)) for words in want]
    elif got.dtype == object:
        assert got.tolist() == want
    else:
        want = np.array(want, float)
        assert_same(got.astype(float), want[..., 0] if want.ndim == 3 else want, 1e-9, 1e-12)


def check(recording, name):
    answers = recording.answers[name]
    model = modelport.convert(
        recording.folder / name, sample=recording.rows["usual"], outputs=list(answers["usual"])
    )
    session = session_of(model)
    for rows, want in answers.items():
        inputs = feed(session, recording.rows[rows])
        if want is None:
            with pytest.raises(Exception, match=r"unseen_|missing_value|out_of_bounds"):
                run(session, **inputs)
        else:
            for got, column in zip(run(session, **inputs), want.values(), strict=True):
                assert_column(got, column)


@pytest.mark.parametrize("name", NAMES)
def test_columns_are_as_in_spark(recording, name):
    if name.startswith("target-encoder") and name not in recording.answers:
        pytest.skip("Spark 3 has no TargetEncoder")
    check(recording, name)


@pytest.mark.parametrize("name", [n for n in NAMES if re.search("count|hash|idf|text|hot", n)])
def test_vectors_that_are_kept_sparse(recording, name, monkeypatch):
    monkeypatch.setattr(blocks, "WIDE", 0)
    check(recording, name)


def test_every_stage_and_every_recording_is_a_case(recording):
    assert set(recording.answers) <= set(NAMES)
    folders = (recording.folder / name for name in recording.answers)
    seen = {stage.kind for folder in folders for stage in stages_of(folder)}
    is_older = "target-encoder" not in recording.answers
    assert set(operators("sparkml")) - seen == ({"TargetEncoderModel"} if is_older else set())


@pytest.mark.parametrize(
    ("name", "options", "outputs"),
    [
        ("softmax", {}, {"label": "prediction", "probabilities": "probability"}),
        ("softmax", {"raw_scores": True}, {"label": "prediction", "scores": "rawPrediction"}),
        ("svc", {}, {"label": "prediction", "scores": "rawPrediction"}),
        ("named-labels", {}, {"label": "name", "probabilities": "probability"}),
        ("formula", {}, {"label": "prediction", "probabilities": "probability"}),
        ("text-classifier", {}, {"label": "prediction", "probabilities": "probability"}),
        ("boosted-regressor", {}, {"prediction": "prediction"}),
        ("mixture", {}, {"prediction": "prediction", "probabilities": "probability"}),
        ("bucketizer-keep", {}, {"output": "p"}),
        ("one-hot-keep", {"sample": {"whole": [1], "level": [1.0]}}, {"p": "p", "q": "q"}),
    ],
)
def test_usual_outputs_and_inputs(recording, name, options, outputs):
    session = session_of(modelport.convert(recording.folder / name, **options))
    assert [output.name for output in session.get_outputs()] == list(outputs)
    assert "kind" not in [given.name for given in session.get_inputs()]  # the label of training
    results = run(session, **feed(session, recording.rows["usual"]))
    for got, column in zip(results, outputs.values(), strict=True):
        assert_column(got, recording.answers[name]["usual"][column])


@pytest.mark.jvm
def test_a_live_model_with_a_spark_frame_as_its_sample(spark):
    from pyspark.ml import Pipeline, Transformer, feature, regression
    from pyspark.ml.util import DefaultParamsWritable

    from tests.sources.sparkml.record import columns, frame_of

    table = columns(30, 2, 0.5)
    frame = frame_of(spark, table)
    stages = [
        feature.StringIndexer(inputCol="whole", outputCol="index"),
        feature.VectorAssembler(inputCols=["v", "index", "single", "flag"], outputCol="features"),
        regression.LinearRegression(labelCol="y"),
    ]
    model = Pipeline(stages=stages).fit(frame)
    session = session_of(modelport.convert(model, sample=frame))
    [got] = run(session, **feed(session, table))
    assert_column(got, [row.prediction for row in model.transform(frame).collect()])
    with pytest.raises(modelport.ModelportError, match="no fitted model"):
        modelport.convert(stages[0])

    class Own(Transformer, DefaultParamsWritable):
        def _transform(self, dataset):
            return dataset

    with pytest.raises(modelport.ModelportError, match=r"Own.*user code"):
        modelport.convert(Pipeline(stages=[Own(), model]).fit(frame))
