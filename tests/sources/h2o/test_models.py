"""Every algorithm against h2o-genmodel: as recorded, and under `make test-jvm` as it runs now."""

import numpy as np
import pytest

import modelport
from modelport.sources.h2o.algorithms import ALGORITHMS
from tests.sources.h2o.cases import CASES
from tests.sources.h2o.mojos import CLASSES, LEVELS, MIXED, TITLES
from tests.sources.recordings import feed
from tests.support import assert_same, operators, run, session_of


def expected(name, answers):
    raw = np.array([row[0] for row in answers])
    if "isolationforest" in name:
        value = raw[:, 0].astype(np.int64) if raw.shape[1] == 3 else raw[:, 0]
        return {"prediction": value, "scores": raw[:, -2], "mean_length": raw[:, -1]}
    if "classes" not in CASES[name].keywords:
        return {"prediction": raw[:, 0]}
    labels = np.array(CLASSES[raw.shape[1] - 1])[raw[:, 0].astype(int)]
    outputs = {"label": labels, "probabilities": raw[:, 1:]}
    if answers[0][1]:
        outputs["calibrated_probabilities"] = np.array([row[1][1:] for row in answers])
    return outputs


def check(name, session, inputs, answers):
    is_scored = np.array([row is not None for row in answers])
    for row in np.flatnonzero(~is_scored):
        with pytest.raises(Exception, match="missing_level"):
            run(session, **{key: x[[row]] for key, x in inputs.items()})
    want = expected(name, list(filter(None, answers)))
    got = run(session, **{key: x[is_scored] for key, x in inputs.items()})
    assert [output.name for output in session.get_outputs()] == list(want)
    got = [y.astype(float) if y.dtype == np.float32 else y for y in got]
    # XGBoost computes in float32, also inside an ensemble.
    tolerance = 1e-5 if name.startswith(("xgboost", "stacked")) else 1e-10
    assert_same(got, list(want.values()), tolerance, tolerance / 10)


@pytest.mark.parametrize("name", CASES)
def test_named_columns(recording, name):
    table = recording.rows["usual"]
    session = session_of(modelport.convert(recording.folder / name, sample=table))
    check(name, session, feed(session, table), recording.answers[name])


@pytest.mark.parametrize(
    "name", ["gbm-bernoulli", "gbm-Binary", "drf-ties", "glm-binomial", "xgboost-sparse"]
)
def test_a_matrix_holds_level_indices(recording, name):
    table = dict(recording.rows["usual"])
    for column, levels in LEVELS.items():
        table[column] = [levels.index(v) if v in levels else np.nan for v in table[column]]
    order = MIXED if name[:3] in ("gbm", "drf") else [*LEVELS, "a", "gap", "zeros"]
    x = np.column_stack([table[column] for column in order])
    session = session_of(modelport.convert(recording.folder / name, sample=x[:2]))
    check(name, session, {"input": x}, recording.answers[name])
    if name.startswith("gbm"):
        x[:, 1] = np.nan_to_num(x[:, 1], nan=len(LEVELS["city"]))
        check(name, session, {"input": x}, recording.answers[name])


def test_a_column_of_numbers_holds_the_levels_themselves(recording):
    table = dict(recording.rows["usual"])
    table["grade"] = np.array([float(level or "nan") for level in table["grade"]])
    session = session_of(modelport.convert(recording.folder / "drf-regression", sample=table))
    check("drf-regression", session, feed(session, table), recording.answers["drf-regression"])


def test_inputs_without_a_sample(recording):
    model = modelport.convert(recording.folder / "gbm-offset")
    inputs = {given.name: given.type for given in session_of(model).get_inputs()}
    kinds = {name: "string" if name in LEVELS else "double" for name in [*MIXED, "shift"]}
    assert inputs == {name: f"tensor({kind})" for name, kind in kinds.items()}
    assert operators(model)["TreeEnsemble"] == 1
    [matrix] = session_of(modelport.convert(recording.folder / "glm-numbers")).get_inputs()
    assert (matrix.name, matrix.shape) == ("input", ["N", 3])


def test_raw_scores_are_those_before_the_link(recording):
    session = session_of(modelport.convert(recording.folder / "gbm-poisson", raw_scores=True))
    [margins] = run(session, **feed(session, recording.rows["usual"]))
    want = expected("gbm-poisson", recording.answers["gbm-poisson"])
    assert_same(np.exp(margins), want["prediction"])


def test_the_cases_hold_ties_and_every_algorithm(recording):
    shares = np.sort(expected("drf-ties", recording.answers["drf-ties"])["probabilities"])
    assert np.sum(shares[:, -1] == shares[:, -2]) > 10
    tested = {ALGORITHMS[TITLES[name.partition("-")[0]]] for name in recording.answers}
    assert tested == set(ALGORITHMS.values())
