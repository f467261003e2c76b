"""Reads LightGBM models into a program."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError
from modelport.core.files import read_text
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir.program import Program
from modelport.sources.lightgbm import document, dump
from modelport.sources.lightgbm.booster import Booster
from modelport.tabular import predictor

TITLE = "LightGBM"


def read(source: Any, options: Options) -> Program:
    booster = load(source)
    model = predictor.build(booster, TITLE, options)
    return note_release(model, "LightGBM model format", booster.document.header.get("version"))


def load(source: Any) -> Booster:
    """The predictor in a file or a live object."""
    if isinstance(source, Path) or hasattr(source, "model_to_string"):
        with predictor.well_formed(TITLE):
            text = read_text(source) if isinstance(source, Path) else source.model_to_string()
            return Booster((dump if text.lstrip().startswith("{") else document).parse(text))
    if not hasattr(source, "__sklearn_is_fitted__"):
        raise ModelportError(f"a LightGBM {type(source).__name__} is no model")
    if not source.__sklearn_is_fitted__():
        raise ModelportError(f"the {type(source).__name__} is not fitted")
    if source.get_params().get("pred_early_stop"):
        raise ModelportError(
            f"the {type(source).__name__} has pred_early_stop, which leaves out trees row by row "
            "and is not supported. Turn it off with set_params."
        )
    # With an objective of the user's own, even the classifier predicts raw scores.
    classifies = hasattr(source, "predict_proba") and not callable(source.objective_)
    return replace(
        load(source.booster_), classifies=classifies, classes=getattr(source, "classes_", None)
    )
