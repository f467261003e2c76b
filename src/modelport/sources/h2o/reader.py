"""Reads H2O models into a program."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from modelport.core.errors import Refusal
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir.program import Program
from modelport.sources.h2o import columns
from modelport.sources.h2o.algorithms import scorer_of
from modelport.sources.h2o.mojo import opened
from modelport.tabular.builder import TabularBuilder
from modelport.tabular.heads import declare_output, declare_outputs
from modelport.tabular.inputs import declare_inputs
from modelport.tabular.predictor import well_formed

TITLE = "H2O"


def read(source: Path, options: Options) -> Program:
    b = TabularBuilder(float32=options.float32)
    with well_formed(TITLE), opened(source) as mojo:
        scorer = scorer_of(mojo)
        table = declare_inputs(b, columns.features(mojo), options.sample)
        try:
            result, more = scorer(b, mojo, columns.rows(b, mojo, table))
        except Refusal as refusal:
            b.refuse(mojo.info["algorithm"], str(refusal))
        else:
            further = {name: partial(b.const, y) for name, y in more.items()}
            declare_outputs(b, result.offering(**further), options)
            for name, y in () if options.outputs else more.items():
                declare_output(b, y, name)
    return note_release(b.finish(), TITLE, mojo.info.get("h2o_version"))
