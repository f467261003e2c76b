"""Trains small models with the installed XGBoost, of any age, and stores them with its answers.

Run it once for each release of `old_releases.npz`: `python record.py`. It adds to that file.
"""

import tempfile
from pathlib import Path

import numpy as np
import xgboost

ARCHIVE = Path(__file__).with_name("old_releases.npz")
CASES = {
    "linear": {"objective": "reg:linear"},
    "logistic": {"objective": "binary:logistic"},
    "logitraw": {"objective": "binary:logitraw"},
    "poisson": {"objective": "count:poisson"},
    "softprob": {"objective": "multi:softprob", "num_class": 3},
    "dart": {"booster": "dart", "rate_drop": 0.5},
    "pruned": {"tree_method": "exact", "gamma": 0.5, "max_depth": 4, "num_parallel_tree": 2},
    "gblinear": {"booster": "gblinear", "objective": "multi:softprob", "num_class": 3},
}


def record():
    rng = np.random.RandomState(0)
    x = rng.normal(size=(60, 3)).astype(np.float32)
    y = x[:, 0] + x[:, 1] ** 2
    x[rng.rand(*x.shape) < 0.1] = np.nan
    stored = dict(np.load(ARCHIVE)) if ARCHIVE.exists() else {}
    stored["rows"] = x[:20]
    for name, settings in CASES.items():
        labels = np.digitize(y, [0.5, 1.5] if "num_class" in settings else [0.5])
        usual = {"base_score": 0.3, "max_depth": 2, "nthread": 1, "verbosity": 0}
        booster = xgboost.train({**usual, **settings}, xgboost.DMatrix(x, labels), 3)
        booster.set_attr(purpose="test")
        for suffix in ("bin",) if xgboost.__version__ < "1" else ("bin", "json"):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"model.{suffix}")
                booster.save_model(str(path))
                key = f"{xgboost.__version__}-{name}.{suffix}"
                stored[key] = np.fromfile(path, np.uint8)
            # Without a limit, an old DART drops trees at random while it predicts.
            limit = {"ntree_limit": 3} if name == "dart" else {}
            stored[f"{key}-answer"] = booster.predict(xgboost.DMatrix(x[:20]), **limit)
    np.savez_compressed(ARCHIVE, **stored)


if __name__ == "__main__":
    record()
