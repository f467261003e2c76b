"""Reads CatBoost models into a program."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError
from modelport.core.files import read_text
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir.program import Program
from modelport.sources.catboost import binary, text
from modelport.sources.catboost.booster import Booster
from modelport.tabular import predictor

TITLE = "CatBoost"


def read(source: Any, options: Options) -> Program:
    booster = load(source)
    tag = re.search(r"tags/(v[0-9.]+)", str(booster.document.info.get("catboost_version_info")))
    return note_release(predictor.build(booster, TITLE, options), TITLE, tag and tag[1])


def load(source: Any) -> Booster:
    """The predictor in a file or a live object."""
    if isinstance(source, Path):
        with predictor.well_formed(TITLE):
            content = source.read_bytes()
            is_binary = content.startswith(binary.MAGIC)
            return Booster(binary.parse(content) if is_binary else text.parse(read_text(source)))
    if not hasattr(source, "is_fitted"):
        raise ModelportError(f"a CatBoost {type(source).__name__} is no model")
    if not source.is_fitted():
        raise ModelportError(f"the {type(source).__name__} is not fitted")
    booster = Booster(binary.parse(bytes(source._serialize_model())))
    if hasattr(source, "predict_proba"):
        return replace(booster, classifies=True)
    # Of the other classes, only the regressor applies the link of its loss.
    return replace(booster, has_link=hasattr(source, "_get_default_prediction_type"))
