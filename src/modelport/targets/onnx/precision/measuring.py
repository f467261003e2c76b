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
import onnx_ir as ir

from modelport.core import progress
from modelport.core.errors import ModelportError, missing_package, printable, quoted
from modelport.ir import Val, serialization
from modelport.ir.editing import Editor, copy
from modelport.ir.schemas import versions_for
from modelport.ir.types import FLOAT, FLOAT16
from modelport.targets.onnx.precision.samples import Feed


@dataclass(frozen=True)
class Range:
    """The finite values of a tensor. The range always holds zero."""

    low: float
    high: float
    rms: float


def runtime(module: str = "onnxruntime") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_package("onnxruntime") from error


def _results(model: ir.Model, feeds: Sequence[Feed], task: str) -> Iterator[list[Any]]:
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    halves = {value.name for value in model.graph.inputs if value.dtype == FLOAT16}
    with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
        [path, *_] = serialization.save(model, Path(folder, "model.onnx"))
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


def ranges(source: ir.Model, names: Collection[str], feeds: Sequence[Feed]) -> dict[str, Range]:
    """What these tensors of the main graph hold, over all the runs."""
    model = copy(source)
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


@dataclass
class Deviation:
    """How far one output has moved, summed over all runs."""

    name: str
    is_float: bool = True
    squared: float = 0.0  # of the differences; for labels and indices, how many differ
    reference: float = 0.0  # the same sum for the original values; for labels, how many there are
    largest: float = 0.0

    def add(self, got: Any, want: Any) -> None:
        if isinstance(want, (list, dict)):
            parts = (list(x.values()) if isinstance(x, dict) else x for x in (got, want))
            if len(got) != len(want):
                self.squared = math.inf
            for one, other in zip(*parts, strict=False):
                self.add(one, other)
            return
        got, want = np.asarray(got), np.asarray(want)
        self.is_float = want.dtype.kind == "f"
        if got.shape != want.shape:
            self.squared = self.largest = math.inf
        elif self.is_float:
            got, want = got.astype(np.float64), want.astype(np.float64)
            same = (got == want) | (np.isnan(got) & np.isnan(want))
            with np.errstate(all="ignore"):
                gaps = np.nan_to_num(np.abs(got - want)[~same], nan=np.inf, posinf=np.inf)
                self.squared += float(np.sum(gaps**2))
            self.reference += float(np.sum(want[np.isfinite(want)] ** 2))
            self.largest = max(self.largest, float(gaps.max(initial=0)))
        else:
            self.squared += int(np.sum(got != want))
            self.reference += want.size

    @property
    def error(self) -> float:
        """The norm of the difference over the norm of the original, or the share that differs."""
        if not self.reference:
            return math.inf if self.squared else 0.0
        return (self.squared / self.reference) ** (0.5 if self.is_float else 1)

    def __str__(self) -> str:
        if math.isinf(self.squared):
            return f"{quoted(self.name)} has another shape, or a new NaN or infinity"
        if not self.is_float:
            return f"{self.error:.2%} of {quoted(self.name)} has changed"
        return (
            f"{quoted(self.name)} has a relative error of {self.error:.2g}, "
            f"and a largest difference of {self.largest:.2g}"
        )


def deviations(original: ir.Model, changed: ir.Model, feeds: Sequence[Feed]) -> list[Deviation]:
    original.ir_version = versions_for(original.opset_imports[""])[0]
    found = [Deviation(value.name or "") for value in original.graph.outputs]
    wanted = list(_results(original, feeds, "Running the original"))
    for got, want in zip(_results(changed, feeds, "Measuring the error"), wanted, strict=True):
        for deviation, one, other in zip(found, got, want, strict=True):
            deviation.add(one, other)
    return found
