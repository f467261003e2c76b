"""Runs the source, the result and the graphs that stand in for them, all in the source's terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.opened import Opened
from modelport.catalog.running import Arithmetic, Arrays, Job, Rows, Runner
from modelport.core import progress
from modelport.core.errors import CannotRunError, ModelportError, Refusal
from modelport.ir import graph as ir
from modelport.ir import serialization
from modelport.ir.program import Program
from modelport.ir.schemas import versions_for
from modelport.tabular.feeds import source_values
from modelport.tabular.table import CATEGORIES, IS_SPARSE
from modelport.targets.onnx import TARGET as ONNX
from modelport.targets.onnx import runtime
from modelport.verification import dither
from modelport.verification.job import Outcome, perform
from modelport.verification.pairing import Pairing, fed

Draws = list[tuple[Arrays, list[Arrays]]]  # for each feed, the plain outputs and the dithered ones


@dataclass
class Sides:
    opened: Opened
    reference: Program  # the source as it was read, before any pass or change of its interface
    result: Program  # the graph that `converted` holds
    converted: Path
    result_runner: Callable[[Job], Runner]
    pairing: Pairing
    scratch: Path

    @property
    def is_table(self) -> bool:
        return self.opened.source.is_tabular

    def require_runner(self) -> Callable[[Job], Runner]:
        if self.opened.source.runner is None:
            raise CannotRunError("modelport cannot run the framework of this format")
        return self.opened.source.runner

    def run_source(
        self, feeds: list[Arrays], layers: Sequence[str] = (), enough: int | None = None
    ) -> Outcome:
        progress.stage("Running the source")
        given, options, ports = self.opened.given, self.opened.options, fed(self.reference)
        if self.is_table:
            feeds = [self._with_unread(x, ports) for x in feeds]
        job = Job(
            self.require_runner(),
            given,
            feeds,
            list(self.pairing.outputs),
            # A sample may not survive the way to a child process, which has no use for it.
            replace(options, sample=None) if isinstance(given, Path) else options,
            layers=list(layers),
            enough=enough,
            categories={x.name or "": CATEGORIES.of(x) for x in ports if CATEGORIES.is_set(x)},
            is_sparse=any(IS_SPARSE.of(x) for x in ports),
        )
        outcome = perform(job)
        if outcome.obstacle:
            raise CannotRunError(f"the source cannot be run: {outcome.obstacle}")
        return outcome

    def _with_unread(self, feed: Arrays, ports: Sequence[ir.Value]) -> Arrays:
        """The source needs the columns that are no inputs, though they change nothing."""
        columns = list((feed if isinstance(feed, Rows) else source_values(feed, ports)).items())
        for place, (name, values) in self.reference.unread.items():
            columns.insert(place, (name, np.resize(values, (len(columns[0][1]), 1))))
        return Rows(dict(columns), feed.given) if isinstance(feed, Rows) else dict(columns)

    def run_result(self, feeds: list[Arrays], layers: Sequence[str] = ()) -> list[Arrays]:
        progress.stage("Running the result")
        job = Job(
            self.result_runner,
            self.converted,
            list(map(self.pairing.result_feed, feeds)),
            [y.name or "" for y in self.result.graph.outputs],
            layers=list(layers),
        )
        outcome = perform(job)
        if outcome.lacks_package:
            raise CannotRunError(f"the result cannot be run: {outcome.obstacle}")
        rejections = (result for result in outcome.results if isinstance(result, str))
        if cause := outcome.obstacle or next(rejections, ""):
            raise ModelportError(
                f"failed: the result does not run on inputs that the source takes: {cause}"
            )
        return [result | self._in_source_terms(result) for result in outcome.accepted]

    def _in_source_terms(self, result: Arrays) -> Arrays:
        outputs = self.pairing.source_outputs(result)
        for name, y in self.pairing.outputs.items():
            # A runtime sorts the keys of a map, and a library gives a matrix in its classes' order.
            if self.is_table and (node := y.producer()) and node.op_type == "ZipMap":
                [classes] = (attribute.value for attribute in node.attributes.values())
                outputs[name] = np.array([[row[key] for key in classes] for row in outputs[name]])
        return outputs

    def run_reference(self, feeds: list[Arrays], layers: Sequence[str] = ()) -> list[Arrays]:
        """Nothing, if the runtime cannot run it."""
        job = Job(ONNX.runner, self._reference_file, feeds, [], layers=list(layers))
        return perform(job).accepted

    def dither_source(self, feeds: list[Arrays], draws: int, unseen: Arithmetic) -> Draws | None:
        return self._dithered(self.reference, feeds, draws, with_weights=False, unseen=unseen)

    def dither_result(self, feeds: list[Arrays], draws: int, unseen: Arithmetic) -> Draws | None:
        given = list(map(self.pairing.result_feed, feeds))
        found = self._dithered(self.result, given, draws, with_weights=True, unseen=unseen)
        moved = self._in_source_terms
        return found and [(moved(plain), list(map(moved, rest))) for plain, rest in found]

    def _dithered(
        self, model: Program, feeds: list[Arrays], draws: int, **rounding: Any
    ) -> Draws | None:
        """None if the graph has operators that no twin can be built or run with."""
        progress.stage("Measuring the rounding")
        try:
            path = self._saved(dither.twin_of(model, **rounding), "twin.onnx")
        except (ModelportError, Refusal):
            return None
        seeds = np.reshape(dither.seeds(len(feeds) * draws), (len(feeds), draws))
        seeded = [
            feed | {dither.SEED: np.array(seed, np.float32)}
            for feed, own in zip(feeds, seeds, strict=True)
            for seed in (0, *own)
        ]
        results = perform(Job(ONNX.runner, path, seeded, [])).accepted
        if len(results) < len(seeded):
            return None
        starts = range(0, len(results), draws + 1)
        return [(results[i], results[i + 1 : i + draws + 1]) for i in starts]

    @cached_property
    def _reference_file(self) -> Path:
        return self._saved(self.reference.copy(), "reference.onnx")

    def _saved(self, model: Program, name: str) -> Path:
        runtime.adapt(model, is_own_format=True)
        model.ir_version = versions_for(model.opset_imports[""])[0]
        serialization.save(model, self.scratch / name)
        return self.scratch / name
