"""The export for Paddle Inference, which needs Paddle and so runs in a child process."""

from __future__ import annotations

import importlib.util
import subprocess
import sys
from pathlib import Path

from modelport.core import progress
from modelport.core.errors import ModelportError, listing, missing_package, printable
from modelport.ir import graph as ir
from modelport.ir import traits
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.traits import Trait
from modelport.ir.traversal import all_nodes
from modelport.ir.val import PIN_HINT
from modelport.targets.paddle.module import has_spec

_NOT_RUN = "The inference model loads, but was not run. Compare it with model.py on real data."


def require_exportable(model: Program) -> None:
    if importlib.util.find_spec("paddle") is None:
        raise missing_package("paddle")
    inputs = [x for x in Editor(model).model_inputs if not x.value.is_initializer()]
    if vague := [x.name for x in inputs if not has_spec(x)]:
        raise ModelportError(
            f"--inference-model needs tensors of known rank, unlike {listing(vague)}. {PIN_HINT}"
        )


def export(model: Program, folder: Path) -> None:
    """Write `inference.json` and `inference.pdiparams` beside the `model.py` in `folder`."""
    progress.stage("Exporting for Paddle Inference")
    trial = "run" if all(map(_is_repeatable, all_nodes(model.graph))) else "load"
    script = Path(__file__).with_name("exporter.py")
    # -P keeps the script's folder, where `code.py` would hide Python's own, off the path.
    command = [sys.executable, "-B", "-P", str(script), str(folder), trial]
    child = subprocess.run(
        command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
    )
    verdict = child.stdout.strip().rpartition("\n")[2]
    if child.returncode:
        cause = verdict or f"it ended with status {child.returncode}"
        raise ModelportError(
            f"Paddle cannot export this model for inference: {printable(cause[:600])}. "
            "Without --inference-model, the code and the weights are written."
        )
    if verdict != "compared":
        model.note(_NOT_RUN)


def _is_repeatable(node: ir.Node) -> bool:
    """Whether two runs on a made-up input agree."""
    is_off = node.op_type == "Dropout" and len(node.inputs) <= 2
    return is_off or not traits.has(node.op_type, Trait.RANDOM)
