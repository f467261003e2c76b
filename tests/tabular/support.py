"""Data and comparisons for the tests of the tabular readers."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_clusterer

import modelport
from tests.support import session_of

TRAIN = 150


def numbers(rows=200, gaps=0.0, seed=0):
    """Five features, and a target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    y = x @ [2, -1, 1, 0.5, 0] + x[:, 0] * x[:, 1] + rng.normal(0, 0.3, rows)
    return np.where(rng.random(x.shape) < gaps, np.nan, x), y


def classes(y, count=3):
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def customers(rows=200):
    rng = np.random.default_rng(1)
    x, y = numbers(rows)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, np.round(40 + 10 * x[:, 0], 1)),
            "visits": rng.poisson(np.exp(1 + x[:, 1] / 2)),
            "home town": rng.choice(
                ["Oslo", "Lima", "Pune", "Bonn"], rows, p=[0.5, 0.3, 0.15, 0.05]
            ),
            "plan": rng.choice(np.array(["free", "pro", "team", np.nan], object), rows),
        }
    )
    return frame, y + 4 * (frame["home town"] == "Lima") - 3 * (frame.plan == "pro")


def around(thresholds, dtype, rows=300, seed=0):
    """Rows whose values lie on a threshold of their column, one float beside it, or are odd."""
    rng, columns = np.random.default_rng(seed), []
    for own in thresholds:
        with np.errstate(over="ignore"):
            on = np.array(own, float).astype(dtype)
        on = on[np.abs(on) < 1e30]
        near = np.r_[on, np.nextafter(on, dtype(np.inf)), np.nextafter(on, dtype(-np.inf))]
        odd = rng.choice([np.nan, np.nan, 0, -0.0, 1e-40, -1e-36, 1e30, -1e30], rows)
        picked = rng.choice(near, rows) if len(near) else odd
        columns.append(np.where(rng.random(rows) < 0.15, odd, picked))
    return np.column_stack(columns).astype(dtype)


def _column(series):
    values = series.astype(object)
    if any(isinstance(value, str) for value in values):
        return values.fillna("").to_numpy(object)[:, None]
    return np.array(values.tolist(), None if series.dtype == "category" else series.dtype)[:, None]


def outputs_of(model, x):
    """The outputs by name, for an array, a DataFrame or dicts."""
    session = session_of(model)
    names = [output.name for output in session.get_outputs()]
    if isinstance(x, list):
        rows = [session.run(None, {"input": row}) for row in x]
        return dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True))
    if isinstance(x, pd.DataFrame):
        feed = {port.name: _column(x[port.name]) for port in session.get_inputs()}
        for port in session.get_inputs():
            if port.type == "tensor(double)" and feed[port.name].dtype.kind in "biu":
                feed[port.name] = feed[port.name].astype(float)
    else:
        feed = {"input": x.toarray() if sparse.issparse(x) else x}
    return dict(zip(names, session.run(None, feed), strict=True))


def expected_of(estimator, x):
    """What an estimator with scikit-learn's interface gives, by the names of the outputs."""
    if type(estimator).__name__ == "NearestNeighbors":
        distances, indices = estimator.kneighbors(x)
        return {"indices": indices, "distances": distances}
    if type(estimator).__name__ == "KernelDensity":
        return {"score_samples": estimator.score_samples(x)}
    if not hasattr(estimator, "predict"):
        return {"output": estimator.transform(x)}
    is_classifier = len(getattr(estimator, "classes_", ())) > 0
    expected = {"label" if is_classifier else "prediction": estimator.predict(x)}
    if hasattr(estimator, "predict_proba"):
        if not isinstance(probabilities := estimator.predict_proba(x), list):
            expected["probabilities"] = probabilities
    elif hasattr(estimator, "decision_function"):
        expected["scores"] = estimator.decision_function(x)
    elif hasattr(estimator, "transform") and is_clusterer(estimator):
        expected["distances"] = estimator.transform(x)
    return expected


def assert_outputs(got, expected, rtol=1e-4, atol=1e-5):
    assert list(got) == list(expected)
    for name, want in expected.items():
        want = np.asarray(want.toarray() if sparse.issparse(want) else want)
        value = got[name]
        if value.shape == (*want.shape, 1) or want.shape == (*value.shape, 1):
            value = value.reshape(want.shape)
        assert value.shape == want.shape, name
        if want.dtype.kind == "f" and name != "label":
            np.testing.assert_allclose(value, want, rtol, atol, err_msg=name)
        else:
            np.testing.assert_array_equal(value, want, err_msg=name)


def assert_faithful(estimator, x, source=None, **options):
    options.setdefault("sample", x[:3])
    model = modelport.convert(estimator if source is None else source, **options)
    assert_outputs(outputs_of(model, x), expected_of(estimator, x))
    return model


def assert_runs(estimator, x, **options):
    """As `assert_faithful`, with the data as it is."""
    options.setdefault("sample", x)
    model = modelport.convert(estimator, **options)
    assert_outputs(model.run(x), expected_of(estimator, x), rtol=1e-6, atol=1e-9)
    return model


def assert_damage_is_reported(path, rounds=60):
    """A file that is cut short is refused, and one with changed bytes raises nothing else."""
    content, rng = path.read_bytes(), random.Random(0)
    damaged = path.with_name(f"damaged{path.suffix}")
    damaged.write_bytes(content[: len(content) // 5])
    with pytest.raises(modelport.ModelportError):
        modelport.convert(damaged)
    for _ in range(rounds):
        changed = bytearray(content)
        for _ in range(rng.choice([1, 1, 5])):
            changed[rng.randrange(len(changed))] = rng.choice(b"0199-e. \xff\x00\x7f")
        damaged.write_bytes(changed)
        try:
            model = modelport.convert(damaged)
        except modelport.ModelportError:
            continue
        assert model.to_onnx().graph.output
