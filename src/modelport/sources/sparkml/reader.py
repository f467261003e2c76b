"""Reads Spark ML models into a program."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir.program import Program
from modelport.sources.sparkml import ops, pipeline, saved
from modelport.tabular.predictor import well_formed

__all__ = ["ops", "read"]  # importing the first ones registers their operators


def read(source: Any, options: Options) -> Program:
    if isinstance(source, Path):
        with well_formed("Spark ML"):
            model = pipeline.build(saved.stages_of(source), options)
            return note_release(
                model, "Spark", saved.Stage(source, source).metadata["sparkVersion"]
            )
    name = type(source).__name__
    if not hasattr(source, "transform") or not hasattr(source, "params"):
        raise ModelportError(f"a Spark {name} is no fitted model. Give what its fit() returns.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        try:
            source.save(f"file:{folder.as_posix()}")
        except Exception as error:  # py4j and Spark Connect each have their own kinds
            raise ModelportError(f"Spark cannot save the {name}: {quoted(error)}") from error
        try:
            return read(folder, options)
        except saved.MissingPartError as error:
            raise ModelportError(
                f"{error}. A cluster saves on its workers' disks: save the model to shared "
                "storage, and convert a local copy of that folder."
            ) from error
