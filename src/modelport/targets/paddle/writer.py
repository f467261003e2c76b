"""Writes the folder: the code, the weights and, on request, the export."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelport.catalog.records import Note
from modelport.core import progress
from modelport.core.checksums import staged_folder
from modelport.ir import Node
from modelport.ir.editing import rewrite
from modelport.ir.program import Program
from modelport.ir.registry import registry
from modelport.passes import ml_operators
from modelport.passes.decomposition import IsNative
from modelport.passes.pipeline import optimize_for_training
from modelport.targets.paddle import (
    FILE,
    PARTS,
    WEIGHTS,
    PaddleOptions,
    export,
    module,
    pytorch_exports,
    weights,
)
from modelport.targets.paddle import ops as ops  # importing it registers the operators
from modelport.targets.paddle.structure.assembly import Assembly
from modelport.targets.paddle.translation import translate


def lower(source: Program, options: PaddleOptions, is_native: IsNative) -> Program:
    program = source.require_modern().copy()
    if options.inference_model:
        export.require_exportable(program)
    if program.layer_modules:
        rewrite(program, pytorch_exports.rules)
    if options.optimize:
        progress.stage("Optimising")
        optimize_for_training(program, is_native)
    ml_operators.spell_out(program, stays=_stays, max_unrolled=1)
    return program


def _stays(node: Node) -> bool:
    """Paddle looks up integers itself, and a user may have given code for an operator.

    Maps and text are left for the translation, which lists them with all else that it refuses.
    """
    name = node.node.op_type
    if any(map(registry("paddle").is_added, (name, node.op_type))):
        return True
    if name in ("ZipMap", "DictVectorizer") or node.inputs[0].dtype.is_string():
        return True
    return name == "LabelEncoder" and bool(node.inputs[0].dtype.is_integer())


@contextmanager
def stage(folder: Path, note: Note) -> Iterator[Path]:
    with staged_folder(folder / FILE, PARTS, note) as path:
        yield path
    # Python takes compiled code for current if its source has the same size and second.
    for compiled in folder.glob("__pycache__/model.*.pyc"):
        compiled.unlink(missing_ok=True)


def write(lowered: Program, path: Path, options: PaddleOptions) -> Program:
    progress.stage("Writing Paddle code")
    program = lowered.copy()  # translating replaces nodes
    listing = translate(program)
    assembly = Assembly(listing)
    path.write_text(module.source(listing, assembly), "utf-8", newline="\n")
    weights.write(assembly.state, path.with_name(WEIGHTS))
    if options.inference_model:
        export.export(program, path.parent)
    return program
