"""Reads PyTorch models into a program."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from modelport.core.errors import ModelportError
from modelport.core.options import Options
from modelport.ir.program import Program
from modelport.sources.pytorch import containers, exporting, interface
from modelport.sources.pytorch.archive import Exported


def read(source: Any, options: Options) -> Program:
    model = containers.load(source, options)
    if options.signature is not None and (isinstance(model, Exported) or not model.is_part):
        raise ModelportError(
            "--signature is for a Hugging Face model with an encoder and a decoder"
        )
    if isinstance(model, Exported):
        if options.sample is not None:
            raise ModelportError("--sample is for modules. An exported program has its inputs.")
        return interface.build(model, options)
    shapes = model.shapes(options.inputs)
    exported = exporting.export(model, shapes)
    program = interface.build(exported, replace(options, inputs=options.inputs | shapes))
    for note in model.notes:
        program.note(note)
    return program
