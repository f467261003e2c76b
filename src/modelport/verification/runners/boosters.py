"""XGBoost, LightGBM, CatBoost and LIBSVM."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from modelport.detect import detect
from modelport.verification.job import Arrays, Job, Run
from modelport.verification.runners.sklearn import table_of


def load(job: Job) -> tuple[str, Run]:
    loaders = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost, "libsvm": _libsvm}
    return loaders[detect(job.source).name](job)


def _named(job: Job, values: Any, classes: Any = None) -> Arrays:
    """A library's one result under the names of the converted model's outputs."""
    values = np.asarray(values)
    if "prediction" in job.outputs:
        return {"prediction": values}
    if "probabilities" not in job.outputs:
        return {"scores" if job.options.raw_scores else "label": values}
    matrix = np.stack([1 - values, values], 1) if values.ndim == 1 else values
    is_exclusive = np.allclose(matrix.sum(1), 1, atol=1e-3)
    labels = (np.arange(matrix.shape[1]) if classes is None else np.asarray(classes))[
        matrix.argmax(1)
    ]
    return {"probabilities": matrix} | ({"label": labels} if is_exclusive else {})


def _xgboost(job: Job) -> tuple[str, Run]:
    import xgboost

    source = job.source
    booster = (
        xgboost.Booster(model_file=bytearray(source.read_bytes()))
        if isinstance(source, Path)
        else source
    )
    booster = booster.get_booster() if hasattr(booster, "get_booster") else booster
    best = None if booster is source else booster.attr("best_iteration")

    def run(feed: Arrays) -> Arrays:
        x = table_of(feed, categorical=True)
        kinds = booster.feature_types if isinstance(x, np.ndarray) else None
        matrix = xgboost.DMatrix(
            x,
            missing=getattr(source, "missing", np.nan),
            feature_types=kinds,
            enable_categorical=True,
        )
        trees = (0, 0 if best is None else int(best) + 1)
        values = booster.predict(
            matrix, job.options.raw_scores, validate_features=False, iteration_range=trees
        )
        if "probabilities" in job.outputs and b"multi:softmax" in booster.save_config().encode():
            return {"label": values}
        return _named(job, values, getattr(source, "classes_", None))

    return f"XGBoost {xgboost.__version__}", run


def _lightgbm(job: Job) -> tuple[str, Run]:
    import lightgbm

    source = job.source
    booster = (
        lightgbm.Booster(model_str=source.read_text("utf-8-sig"))
        if isinstance(source, Path)
        else source
    )

    def run(feed: Arrays) -> Arrays:
        x = table_of(feed, categorical=True)
        values = getattr(booster, "booster_", booster).predict(x, raw_score=job.options.raw_scores)
        return _named(job, values, getattr(source, "classes_", None))

    return f"LightGBM {lightgbm.__version__}", run


def _catboost(job: Job) -> tuple[str, Run]:
    import catboost

    model = job.source
    if isinstance(model, Path):
        is_binary = model.read_bytes().startswith(b"CBM1")
        model = catboost.CatBoost().load_model(str(model), "cbm" if is_binary else "json")
    categories = model.get_cat_feature_indices()

    def run(feed: Arrays) -> Arrays:
        x = np.hstack([column.astype(object) for column in feed.values()])
        for column in categories:
            if any(not isinstance(v, str) and v != int(v) for v in x[:, column]):
                raise ValueError("a category is a string or an integer")
            x[:, column] = [v if isinstance(v, str) else str(int(v)) for v in x[:, column]]
        if "probabilities" in job.outputs:
            return _named(job, model.predict(x, prediction_type="Probability"), model.classes_)
        is_logged = str(model.get_all_params().get("loss_function")).startswith(
            ("Poisson", "Tweedie")
        )
        kind = "Exponent" if is_logged and not job.options.raw_scores else "RawFormulaVal"
        return _named(job, model.predict(x, prediction_type=kind))

    return f"CatBoost {catboost.__version__}", run


def _libsvm(job: Job) -> tuple[str, Run]:
    from libsvm import svmutil

    model = svmutil.svm_load_model(str(job.source)) if isinstance(job.source, Path) else job.source
    main = "probabilities" if "probabilities" in job.outputs else "scores"

    def run(feed: Arrays) -> Arrays:
        rows = np.hstack(list(feed.values())).astype(float).tolist()
        labels, _, values = svmutil.svm_predict(
            [], rows, model, "-q" + " -b 1" * (main == "probabilities")
        )
        return {"label": np.array(labels), "prediction": np.array(labels), main: np.array(values)}

    return "LIBSVM", run
