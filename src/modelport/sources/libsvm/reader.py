"""Reads LIBSVM models into a program."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from modelport.core.files import read_text
from modelport.core.options import Options
from modelport.ir.program import Program
from modelport.sources.libsvm.document import from_live, parse
from modelport.sources.libsvm.machine import Machine
from modelport.tabular import predictor

TITLE = "LIBSVM"


def read(source: Any, options: Options) -> Program:
    with predictor.well_formed(TITLE):
        document = parse(read_text(source)) if isinstance(source, Path) else from_live(source)
    return predictor.build(Machine(document, options.sample is not None), TITLE, options)
