"""Runs a model in LIBSVM itself."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.running import Job, Runner
from modelport.tabular.running import Methods, calling


def load(job: Job) -> Runner:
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
