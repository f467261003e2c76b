"""The PaddlePaddle target: a folder with `model.py` and its weights, written without Paddle."""

from __future__ import annotations

from pathlib import Path

import onnx_ir as ir

from modelport.core import progress
from modelport.core.errors import ModelportError, quoted
from modelport.core.files import staged
from modelport.ir.editing import copy
from modelport.passes.pipeline import optimize_for_training
from modelport.targets.paddle import export, module, ops, weights
from modelport.targets.paddle.translation import translate

__all__ = ["ops", "save"]


def save(
    graph: ir.Model, folder: Path, inference_model: bool, optimize: bool = True
) -> tuple[ir.Model, list[Path]]:
    """Write the files into `folder`, whose other files stay. Returns the graph and the files."""
    if folder.exists() and not folder.is_dir():
        raise ModelportError(f"cannot write into {quoted(folder)}: it is a file")
    model = copy(graph)
    if inference_model:
        export.require_exportable(model)
    if optimize:
        progress.stage("Optimising")
        optimize_for_training(model)
    progress.stage("Writing Paddle code")
    program = translate(model)
    text = module.source(program)
    with staged(folder / module.FILE) as path:
        path.write_text(text, "utf-8", newline="\n")
        weights.write(program.members.state, path.with_name(module.WEIGHTS))
        if inference_model:
            export.export(model, path.parent)
        names = sorted((file.name for file in path.parent.iterdir()), key=module.FILE.__ne__)
    return model, [folder / name for name in names]
