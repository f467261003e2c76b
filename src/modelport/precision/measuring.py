"""Runs models on the user's data: for the ranges of tensors and the error of a transform."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core import progress
from modelport.core.errors import ModelportError, missing_package, printable
from modelport.ir import Val, serialization
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.schemas import versions_for
from modelport.ir.types import FLOAT, FLOAT16
from modelport.precision.deviation import Deviation, without_padding
from modelport.precision.samples import Feed

TINY = 1e-20  # a range below this counts as zero
# The noise that a scale may add to a tensor, relative to its values. Convolutions average it out.
MAX_NOISE, MAX_NOISE_OF_PRODUCTS = 0.15, 0.05


@dataclass(frozen=True)
class Range:
    """The finite values of a tensor. The range always holds zero."""

    low: float
    high: float
    rms: float

    @property
    def grid(self) -> tuple[float, int]:
        """The scale and the zero point with which uint8 spans it."""
        scale = (self.high - self.low) / 255 if self.high - self.low > TINY else 1.0
        return scale, round(-self.low / scale)

    def is_coarse(self, limit: float) -> bool:
        """Rounding to a step adds noise of that step over the root of 12.

        A tensor that was always 0 has shown no range at all.
        """
        width = self.high - self.low
        return width <= TINY or width / 255 / 12**0.5 > limit * self.rms


def runtime(module: str = "onnxruntime") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_package("onnxruntime") from error


def _results(
    model: Program, feeds: Sequence[Feed], task: str, in_floats: bool = False
) -> Iterator[list[Any]]:
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if in_floats:  # its optimiser brings integer kernels in, and fails on some channels-last graphs
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    halves = {value.name for value in model.graph.inputs if value.dtype == FLOAT16}
    with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
        serialization.save(model, path := Path(folder, "model.onnx"))
        try:
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            for feed in progress.track(feeds, task, len(feeds)):
                typed = {k: x.astype(np.float16) if k in halves else x for k, x in feed.items()}
                yield session.run(None, typed)
        except Exception as error:  # the runtime's errors have no common class
            cause = printable(str(error)[-400:])
            raise ModelportError(
                f"ONNX Runtime cannot run the model on the data: {cause}"
            ) from error


def ranges(source: Program, names: Collection[str], feeds: Sequence[Feed]) -> dict[str, Range]:
    """What these tensors of the main graph hold, over all the runs."""
    model = source.copy()
    model.ir_version = versions_for(model.opset_imports[""])[0]
    b, graph = Editor(model), model.graph
    values = [*graph.inputs, *(value for node in graph for value in node.outputs)]
    chosen = [Val(b, value) for value in values if value.name in names]
    if not chosen:
        return {}
    order = [x.name for x in chosen]
    graph.outputs.clear()
    for x in chosen:
        finite = b.Where(b.Abs(x) < np.inf, x, 0.0)
        reduced = (reduce(finite, keepdims=0) for reduce in (b.ReduceMin, b.ReduceMax, b.ReduceL2))
        b.output(b.stack([*reduced, b.cast(b.Size(x), FLOAT)]))
    runs = np.array(list(_results(b.finish(), feeds, "Calibrating")), np.float64)
    return {
        name: Range(
            low.min(initial=0), high.max(initial=0), math.hypot(*norm) / max(size.sum(), 1) ** 0.5
        )
        for name, (low, high, norm, size) in zip(order, runs.transpose(1, 2, 0), strict=True)
    }


def deviations(
    original: Program, changed: Program, feeds: Sequence[Feed], in_floats: bool = False
) -> list[Deviation]:
    """`in_floats` keeps ONNX Runtime's integer kernels out, for a model of another runtime."""
    original.ir_version = versions_for(original.opset_imports[""])[0]
    found = [Deviation(value.name or "") for value in original.graph.outputs]
    wanted = list(_results(original, feeds, "Running the original", in_floats))
    results = _results(changed, feeds, "Measuring the error", in_floats)
    for feed, got, want in zip(feeds, results, wanted, strict=True):
        for deviation, port, one, other in zip(
            found, original.graph.outputs, got, want, strict=True
        ):
            deviation.add(without_padding(one, port, feed), without_padding(other, port, feed))
    return found
