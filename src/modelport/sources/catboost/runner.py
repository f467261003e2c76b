"""Runs a model in CatBoost itself."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.running import Arrays, Job, Runner
from modelport.tabular.running import Methods, calling, columns_of


def load(job: Job) -> Runner:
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
    methods["leaves"] = model.calc_leaf_indexes
    methods["prediction"] = methods["scores"] if job.options.raw_scores else model.predict
    return Runner(f"CatBoost {catboost.__version__}", calling(job, prepare, methods))
