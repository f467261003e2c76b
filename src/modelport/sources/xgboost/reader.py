"""Reads XGBoost models into a program."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir.program import Program
from modelport.sources.xgboost.booster import Booster
from modelport.sources.xgboost.document import parse
from modelport.tabular import predictor

TITLE = "XGBoost"


def read(source: Any, options: Options) -> Program:
    booster = load(source)
    return note_release(predictor.build(booster, TITLE, options), TITLE, booster.release)


def load(source: Any) -> Booster:
    """The predictor in a file, in bytes or in a live object."""
    if isinstance(source, (Path, bytes)):
        with predictor.well_formed(TITLE):
            return Booster(*parse(source))
    if hasattr(source, "save_raw"):
        return replace(load(bytes(source.save_raw("json"))), stops_early=False)
    if not hasattr(source, "get_booster"):
        raise ModelportError(f"an XGBoost {type(source).__name__} is no model")
    if not source.__sklearn_is_fitted__():
        raise ModelportError(f"the {type(source).__name__} is not fitted")
    return replace(
        load(bytes(source.get_booster().save_raw("json"))),
        role="classifier" if hasattr(source, "predict_proba") else "regressor",
        missing=source.missing,
    )
