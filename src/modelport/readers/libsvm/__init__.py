"""LIBSVM: a model file, or a live `svm_model`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx_ir as ir

from modelport.files import read_text
from modelport.ml import predictor
from modelport.options import Options
from modelport.readers.libsvm.document import from_live, parse
from modelport.readers.libsvm.machine import Machine

TITLE = "LIBSVM"


def read(source: Any, options: Options) -> ir.Model:
    with predictor.well_formed(TITLE):
        document = parse(read_text(source)) if isinstance(source, Path) else from_live(source)
    return predictor.build(Machine(document, options.sample is not None), TITLE, options)
