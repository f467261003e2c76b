"""Runs a model in XGBoost itself."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.running import Arrays, Job, Runner
from modelport.tabular.running import Methods, calling, each_class, table_of


def load(job: Job) -> Runner:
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
        return softmax(margins(x), 1) if objective == "multi:softmax" else each_class(values(x))

    def label(x: Any) -> Any:
        return probabilities(x).argmax(1) if objective.startswith("multi:") else values(x) > 0.5

    methods: Methods = {"label": label, "probabilities": probabilities, "scores": margins}
    methods["leaves"] = lambda x: values(x, pred_leaf=True).reshape(x.num_row(), -1).astype(int)
    methods["prediction"] = margins if job.options.raw_scores else values
    return Runner(f"XGBoost {xgboost.__version__}", calling(job, prepare, methods))
