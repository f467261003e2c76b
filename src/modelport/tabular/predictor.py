"""The way from a file that holds one predictor to its graph."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from modelport.core.errors import ModelportError, Refusal, printable
from modelport.core.options import Options
from modelport.ir import Builder
from modelport.ir.program import Program
from modelport.tabular.builder import TabularBuilder
from modelport.tabular.heads import Prediction, declare_outputs
from modelport.tabular.inputs import Features, declare_inputs
from modelport.tabular.table import Table

MAX_OUTPUTS = 2**20
_MALFORMED = (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError, struct.error)


class Predictor(Protocol):
    @property
    def features(self) -> Features: ...

    def predict(self, b: Builder, table: Table) -> Prediction: ...


@contextmanager
def well_formed(title: str) -> Iterator[None]:
    """Report a missing or misshapen part of a file as damage."""
    try:
        yield
    except (LookupError, *_MALFORMED) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelportError(
            f"the {title} model is damaged or cut short: {printable(cause[:200])}"
        ) from error


def output_count(stated: int) -> int:
    """A number of classes or targets from a file, checked before anything of that size is made."""
    if not 1 <= stated <= MAX_OUTPUTS:
        raise ValueError(f"it states {stated} outputs, and 1 to {MAX_OUTPUTS} are possible")
    return stated


def build(model: Predictor, title: str, options: Options) -> Program:
    b = TabularBuilder(float32=options.float32)
    with well_formed(title):
        features = model.features
    table = declare_inputs(b, features, options.sample)
    try:
        with well_formed(title):
            result = model.predict(b, table)
    except Refusal as refusal:
        b.refuse(title, str(refusal))
    else:
        declare_outputs(b, result, options)
    return b.finish()
