"""Runs a model in LightGBM itself."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from modelport.catalog.running import Job, Runner
from modelport.tabular.running import Methods, calling, each_class, table_of


def load(job: Job) -> Runner:
    import lightgbm

    model = job.source
    if isinstance(model, Path):
        model = lightgbm.Booster(model_str=model.read_text("utf-8-sig"))
    names = getattr(model, "booster_", model).feature_name()
    methods: Methods = {
        "prediction": partial(model.predict, raw_score=job.options.raw_scores),
        "scores": partial(model.predict, raw_score=True),
        "leaves": partial(model.predict, pred_leaf=True),
        "probabilities": lambda x: each_class(model.predict(x)),
        "label": lambda x: each_class(model.predict(x)).argmax(1),
    }
    if hasattr(model, "predict_proba"):
        methods |= {"label": model.predict, "probabilities": model.predict_proba}
    run = calling(job, lambda feed: table_of(job, feed, names), methods)
    return Runner(f"LightGBM {lightgbm.__version__}", run)
