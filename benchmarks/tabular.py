"""Runs modelport's tabular results beside those of skl2onnx and onnxmltools, and prints tables.

    python -m benchmarks.tabular [--work FOLDER] [NAME ...]

Fitted models and the peers' results are kept in the work folder. modelport's are made anew.
"""

import argparse
import pickle
import subprocess
import sys
import warnings
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets, ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import modelport
from benchmarks.timing import latencies, print_header, print_row, session_of

ROWS, TEXTS, FEATURES = 10_000, 500, 30
NUMBERS, CATEGORIES = [f"x{i}" for i in range(6)], [f"c{i}" for i in range(4)]


@cache
def numbers(classes, dtype=np.float32):
    """Rows to fit on, their targets, and other rows. Without classes, it is a regression."""
    shape = {"n_samples": 2 * ROWS, "n_features": FEATURES, "n_informative": 15, "random_state": 0}
    if classes:
        x, y = datasets.make_classification(n_classes=classes, **shape)
    else:
        x, y = datasets.make_regression(**shape)
    x = x.astype(dtype)
    return x[:ROWS], y[:ROWS], x[ROWS:]


@cache
def frame(levels):
    rng = np.random.default_rng(0)
    x, y, rest = numbers(2)
    table = pd.DataFrame(np.r_[x, rest][:, : len(NUMBERS)], columns=NUMBERS)
    for name in CATEGORIES:
        table[name] = [f"level{code}" for code in rng.integers(levels, size=len(table))]
    return table[:ROWS], y, table[ROWS:]


@cache
def texts():
    """Documents of 20 to 100 words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=5 * TEXTS)
    words = (rng.zipf(1.2, rng.integers(20, 100)) % 20_000 + label for label in y)
    x = np.array([" ".join(f"w{word}" for word in row) for row in words], object)
    return x[TEXTS:], y[TEXTS:], x[:TEXTS]


def encoded(model):
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((StandardScaler(), NUMBERS), (encoder, CATEGORIES))
    return make_pipeline(columns, model)


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


forest = partial(ensemble.RandomForestClassifier, random_state=0)
logistic = linear_model.LogisticRegression
bigrams = partial(TfidfVectorizer, ngram_range=(1, 2))
two, five, real = (partial(numbers, classes) for classes in (2, 5, 0))
doubles = partial(numbers, 5, np.float64)

MODELS = {
    "forest, 2 classes": (forest(), two),
    "forest, 5 classes": (forest(), five),
    "forest of depth 8, 2 classes": (forest(max_depth=8), two),
    "forest of depth 8, 5 classes": (forest(max_depth=8), five),
    "forest with leaves of 5 rows, 5 classes": (forest(min_samples_leaf=5), five),
    "extra trees, 2 classes": (ensemble.ExtraTreesClassifier(random_state=0), two),
    "forest regressor": (ensemble.RandomForestRegressor(max_features=5, random_state=0), real),
    "one tree of depth 8": (DecisionTreeClassifier(max_depth=8, random_state=0), five),
    "gradient boosting": (ensemble.GradientBoostingClassifier(max_features=5), two),
    "XGBoost, 2 classes": (XGBClassifier(n_jobs=1), two),
    "XGBoost, 5 classes": (XGBClassifier(n_jobs=1), five),
    "XGBoost regressor": (XGBRegressor(n_jobs=1), real),
    "LightGBM, 2 classes": (LGBMClassifier(n_jobs=1, verbose=-1), two),
    "LightGBM, 5 classes": (LGBMClassifier(n_jobs=1, verbose=-1), five),
    "LightGBM regressor": (LGBMRegressor(n_jobs=1, verbose=-1), real),
    "logistic, 2 classes": (logistic(), two),
    "scaler, logistic, 2 classes": (scaled(logistic()), two),
    "scaler, logistic, 5 classes": (scaled(logistic()), five),
    "scaler, PCA, logistic": (scaled(PCA(10), logistic()), five),
    "scaler, ridge": (scaled(linear_model.Ridge()), real),
    "min-max, logistic": (make_pipeline(MinMaxScaler(), logistic()), five),
    "logistic, float64": (logistic(), doubles),
    "scaler, logistic, float64": (scaled(logistic()), doubles),
    "one-hot of 40, logistic": (encoded(logistic()), partial(frame, 10)),
    "one-hot of 4,000, logistic": (encoded(logistic()), partial(frame, 1000)),
    "one-hot of 40, forest": (encoded(forest()), partial(frame, 10)),
}
TEXT_MODELS = {
    "hashing, SGD": (make_pipeline(HashingVectorizer(), linear_model.SGDClassifier()), texts),
    "counts, naive Bayes": (make_pipeline(CountVectorizer(), MultinomialNB()), texts),
    "bigrams, logistic": (make_pipeline(bigrams(), logistic()), texts),
    "bigrams, SVD, logistic": (make_pipeline(bigrams(), TruncatedSVD(100), logistic()), texts),
    "TF-IDF, MLP": (make_pipeline(TfidfVectorizer(), MLPClassifier(max_iter=3)), texts),
    "bigrams, forest": (make_pipeline(bigrams(), forest()), texts),
}

# Prints by how many megabytes one run raises the memory of a process. It needs Linux.
MEMORY = """
import pickle, sys
from pathlib import Path
from benchmarks.timing import session_of
def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
session, feed = session_of(sys.argv[1]), pickle.load(sys.stdin.buffer)
Path("/proc/self/clear_refs").write_text("5")
before = peak()
session.run(None, feed)
print(f"{peak() - before:,.0f}")
"""


def by_peer(model, x):
    """The peer's fastest form: float32, and probabilities as a tensor."""
    if isinstance(model, (XGBClassifier, XGBRegressor, LGBMClassifier, LGBMRegressor)):
        import onnxmltools
        from onnxmltools.convert.common.data_types import FloatTensorType

        types = [("input", FloatTensorType([None, FEATURES]))]
        if isinstance(model, (XGBClassifier, XGBRegressor)):
            return onnxmltools.convert_xgboost(model, initial_types=types)
        return onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    import skl2onnx
    from skl2onnx.common.data_types import StringTensorType

    last = model[-1] if hasattr(model, "steps") else model
    options = {type(last): {"zipmap": False}} if hasattr(last, "predict_proba") else {}
    if x.ndim == 2:
        sample = x[:1] if isinstance(x, pd.DataFrame) else x[:1].astype(np.float32)
        return skl2onnx.to_onnx(model, sample, options=options)
    if isinstance(model[0], HashingVectorizer):
        return None
    options[type(model[0])] = {"locale": "C.UTF-8"}
    types = [("input", StringTensorType([None]))]
    return skl2onnx.to_onnx(model, initial_types=types, options=options)


def prepared(name, work):
    """The fitted model, rows that it has not seen, and the files of modelport and the peer."""
    model, data = (MODELS | TEXT_MODELS)[name]
    x, y, rows = data()
    stem = "_".join(name.replace(",", "").split())
    fitted, ours, theirs = (work / f"{stem}.{end}" for end in ("pkl", "onnx", "peer.onnx"))
    if not fitted.exists():
        if result := by_peer(model.fit(x, y), x):
            theirs.write_bytes(result.SerializeToString())
        fitted.write_bytes(pickle.dumps(model))
    model = pickle.loads(fitted.read_bytes())
    modelport.convert(model, sample=x[:100]).save(ours)
    return model, rows, [path for path in (ours, theirs) if path.exists()]


def feed_of(session, rows):
    if isinstance(rows, pd.DataFrame):
        return {x.name: rows[[x.name]].to_numpy().copy() for x in session.get_inputs()}
    [port] = session.get_inputs()
    return {port.name: rows.astype(np.float32) if port.type == "tensor(float)" else rows}


def runner(session, batches):
    feeds = cycle([feed_of(session, rows) for rows in batches])
    return lambda: session.run(None, next(feeds))


def compared(sessions, batches, unit):
    times = latencies([runner(session, batches) for session in sessions], 0.5)
    shown = " / ".join(f"{time / unit:,.{1 if time > 10 * unit else 2}f}" for time in times)
    return shown, f"{times[0] / times[1]:.2f}" if len(times) == 2 else ""


def error_of(session, model, rows):
    """The largest difference from the library, as a share of its largest output."""
    outputs = session.run(None, feed_of(session, rows))
    method = next(
        filter(partial(hasattr, model), ("predict_proba", "decision_function", "predict"))
    )
    expected = getattr(model, method)(rows)
    error = np.abs(outputs[-1].reshape(expected.shape) - expected).max() / np.abs(expected).max()
    wrong = np.sum(outputs[0].ravel() != model.predict(rows)) if len(outputs) > 1 else 0
    return f"{error:.0e}" + f" and {wrong} labels" * bool(wrong)


def megabytes(path, feed):
    command = [sys.executable, "-c", MEMORY, path]
    return subprocess.check_output(command, input=pickle.dumps(feed)).decode().strip()


def print_table(names, work, count, with_memory):
    titles = ["Model", "1 row, µs", "Ratio", f"{count:,} rows, ms", "Ratio", "Error"]
    print_header(*titles, *["Memory, MB"] * with_memory)
    for name in names:
        model, rows, paths = prepared(name, work)
        sessions = list(map(session_of, paths))
        # With one row again and again, the processor would learn its way through the trees.
        singles = [rows[i : i + 1] for i in range(min(len(rows), 1000))]
        cells = [*compared(sessions, singles, 1e-6), *compared(sessions, [rows], 1e-3)]
        cells.append(" / ".join(error_of(session, model, rows) for session in sessions))
        if with_memory:
            cells.append(" / ".join(megabytes(path, {"input": rows}) for path in paths))
        print_row(name, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a part of a model's name")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/tabular"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for models, count in ((MODELS, ROWS), (TEXT_MODELS, TEXTS)):
        if names := [name for name in models if any(part in name for part in args.names or [""])]:
            print_table(names, args.work, count, models is TEXT_MODELS and sys.platform == "linux")


if __name__ == "__main__":
    main()
