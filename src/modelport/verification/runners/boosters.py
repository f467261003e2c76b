"""XGBoost, LightGBM, CatBoost and LIBSVM."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modelport.ir import Array
from modelport.sources.detect import detect
from modelport.verification.job import Arrays, Job, Runner
from modelport.verification.runners.tables import Methods, calling, columns_of, table_of


def load(job: Job) -> Runner:
    loaders = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost, "libsvm": _libsvm}
    return loaders[detect(job.source).name](job)


def _each_class(values: Array) -> Array:
    return np.stack([1 - values, values], 1) if values.ndim == 1 else values


def _xgboost(job: Job) -> Runner:
    import xgboost
    from scipy.special import softmax

    source = booster = job.source
    if isinstance(source, Path):
        content = source.read_bytes()
        if not content.startswith(b"{L"):  # XGBoost itself reads no JSON that an editor saved
            content = source.read_text("utf-8-sig").lstrip().encode()
        booster = xgboost.Booster(model_file=bytearray(content))
    elif hasattr(source, "get_booster"):
        booster = source.get_booster()
    best = None if booster is source else booster.attr("best_iteration")
    trees = (0, 0 if best is None else int(best) + 1)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    values = partial(booster.predict, validate_features=False, iteration_range=trees)
    margins = partial(values, output_margin=True)

    def prepare(feed: Arrays) -> Any:
        return xgboost.DMatrix(
            table_of(job, feed, booster.feature_names),
            missing=getattr(source, "missing", np.nan),
            feature_types=booster.feature_types,
            enable_categorical=True,
        )

    def probabilities(x: Any) -> Any:
        return softmax(margins(x), 1) if objective == "multi:softmax" else _each_class(values(x))

    def label(x: Any) -> Any:
        return probabilities(x).argmax(1) if objective.startswith("multi:") else values(x) > 0.5

    methods: Methods = {"label": label, "probabilities": probabilities, "scores": margins}
    methods["prediction"] = margins if job.options.raw_scores else values
    return Runner(f"XGBoost {xgboost.__version__}", calling(job, prepare, methods))


def _lightgbm(job: Job) -> Runner:
    import lightgbm

    model = job.source
    if isinstance(model, Path):
        model = lightgbm.Booster(model_str=model.read_text("utf-8-sig"))
    names = getattr(model, "booster_", model).feature_name()
    methods: Methods = {
        "prediction": partial(model.predict, raw_score=job.options.raw_scores),
        "scores": partial(model.predict, raw_score=True),
        "probabilities": lambda x: _each_class(model.predict(x)),
        "label": lambda x: _each_class(model.predict(x)).argmax(1),
    }
    if hasattr(model, "predict_proba"):
        methods |= {"label": model.predict, "probabilities": model.predict_proba}
    run = calling(job, lambda feed: table_of(job, feed, names), methods)
    return Runner(f"LightGBM {lightgbm.__version__}", run)


def _catboost(job: Job) -> Runner:
    import catboost

    model = job.source
    if isinstance(model, Path):
        is_binary = model.read_bytes().startswith(b"CBM1")
        kind = catboost.CatBoostRegressor if "prediction" in job.outputs else catboost.CatBoost
        model = kind().load_model(str(model), "cbm" if is_binary else "json")

    def prepare(feed: Arrays) -> Any:
        inputs = columns_of(feed, model.feature_names_).values()
        x = np.hstack([feed[name].astype(object) for name in inputs])
        for column in model.get_cat_feature_indices():
            if any(not isinstance(v, str) and v != int(v) for v in x[:, column]):
                raise ValueError("a category is a string or an integer")
            x[:, column] = [int(v) if isinstance(v, float) else v for v in x[:, column]]
        return x

    kinds = {"label": "Class", "probabilities": "Probability", "scores": "RawFormulaVal"}
    methods: Methods = {
        name: partial(model.predict, prediction_type=kind) for name, kind in kinds.items()
    }
    methods["prediction"] = methods["scores"] if job.options.raw_scores else model.predict
    return Runner(f"CatBoost {catboost.__version__}", calling(job, prepare, methods))


def _libsvm(job: Job) -> Runner:
    from libsvm import svmutil

    model = svmutil.svm_load_model(str(job.source)) if isinstance(job.source, Path) else job.source

    def predict(rows: Any, *, probable: bool) -> Any:
        """The labels, the accuracy, and the probabilities or else the decision values."""
        return svmutil.svm_predict([], rows, model, f"-q -b {int(probable)}")

    is_probable = model.is_probability_model() and model.get_svm_type() in (0, 1)  # a classifier
    methods: Methods = {
        "label": lambda rows: predict(rows, probable=is_probable)[0],
        "prediction": lambda rows: predict(rows, probable=False)[0],
        "probabilities": lambda rows: predict(rows, probable=True)[2],
        "scores": lambda rows: predict(rows, probable=False)[2],
    }
    run = calling(job, lambda feed: np.hstack(list(feed.values())).astype(float).tolist(), methods)
    return Runner("LIBSVM", run)
