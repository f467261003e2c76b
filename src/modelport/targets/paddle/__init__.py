"""The PaddlePaddle target: a folder with `model.py` and its weights, written without Paddle."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

import onnx_ir as ir

from modelport.core import progress
from modelport.core.checksums import staged_folder
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.passes.pipeline import optimize_for_training
from modelport.targets.paddle import export, module, ops, weights
from modelport.targets.paddle.translation import translate

__all__ = ["ops", "save"]

PARTS = (module.FILE, module.WEIGHTS, "inference.json", "inference.pdiparams")


def save(
    graph: Program,
    folder: Path,
    inference_model: bool,
    optimize: bool,
    guard: AbstractContextManager[None],
) -> tuple[Program, dict[Path, int]]:
    """Write the files into `folder`, whose other files stay. Returns the graph and the files."""
    model = graph.copy()
    if inference_model:
        export.require_exportable(model)
    if optimize:
        progress.stage("Optimising")
        optimize_for_training(model)
    progress.stage("Writing Paddle code")
    program = translate(model)
    text = module.source(program)
    with staged_folder(folder / module.FILE, PARTS, model.note) as path, guard:
        path.write_text(text, "utf-8", newline="\n")
        weights.write(program.members.state, path.with_name(module.WEIGHTS))
        if inference_model:
            export.export(model, path.parent)
        written = sorted(path.parent.iterdir(), key=path.__ne__)
        sizes = {folder / file.name: file.stat().st_size for file in written}
    # Python takes compiled code for current if its source has the same size and second.
    for compiled in folder.glob("__pycache__/model.*.pyc"):
        compiled.unlink(missing_ok=True)
    return model, sizes
