"""One verification, from choosing the inputs to naming the first layer that differs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from modelport.core import progress
from modelport.core.errors import ModelportError, listing
from modelport.ir import serialization
from modelport.ir.editing import copy
from modelport.ir.kernels import cast_for_runtime
from modelport.ir.schemas import versions_for
from modelport.ir.traversal import all_nodes
from modelport.source import Source
from modelport.tabular.feeds import source_values
from modelport.tabular.table import CATEGORIES, IS_SPARSE
from modelport.targets.onnx.precision import samples
from modelport.verification import comparison, inputs, layers, thresholds
from modelport.verification.job import Arrays, Job, Outcome, perform
from modelport.verification.pairing import Pairing, fed
from modelport.verification.results import CannotRunError, LayerError, OutputError, Verification
from modelport.verification.runners import RUNNERS

RUNS, TABLE_ROWS = 3, 512
NOISE_FACTOR = 30  # every layer rounds, and not only the input
MAX_NOISE = 0.01
TABULAR = ("catboost", "libsvm", "lightgbm", "sklearn", "xgboost")


class _Run(NamedTuple):
    """All three have the source's names and layout."""

    feed: Arrays
    got: Arrays
    want: Arrays


@dataclass
class Trial:
    source: Source
    reference: ir.Model  # the source as it was read, before any pass or change of its interface
    result: ir.Model  # the graph that `converted` holds
    converted: Path  # an ONNX file or a Paddle folder
    pairing: Pairing
    data: Any
    tolerance: float
    scratch: Path

    def run(self, with_layers: bool) -> Verification:
        try:
            return self._verify(with_layers)
        except CannotRunError as error:
            return Verification("not verified", str(error))

    @property
    def _is_table(self) -> bool:
        return self.source.format.name in TABULAR

    def _verify(self, with_layers: bool) -> Verification:
        if self.source.format.name not in RUNNERS:
            raise CannotRunError("modelport cannot run the framework of this format")
        framework, runs = self._runs()
        if self.data is None and not self._is_table:
            runs = [run for run in runs if self._is_telling(run)]
            if not runs:
                raise CannotRunError(
                    "on made-up inputs the model's own rounding is beyond the tolerance. "
                    "Give real ones with --data"
                )
        outputs = self._compared(runs, self.tolerance)
        passed = all(y.passed for y in outputs)
        self._require_conclusive(passed, runs[0].want)
        found = []
        if (with_layers or not passed) and not self.converted.is_dir() and not self._is_table:
            failing = (run for run in runs if not self._agrees(run, self.tolerance))
            found = self._by_layer(next(failing, runs[0]))
        return Verification(
            "passed" if passed else "failed",
            framework=framework,
            runs=len(runs),
            tolerance=self.tolerance,
            outputs=tuple(outputs),
            first_difference=None if passed else layers.first_difference(found, self.tolerance),
            layers=tuple(found),
        )

    def _runs(self) -> tuple[str, list[_Run]]:
        """The source's framework, and both sides on each feed that the source accepts."""
        feeds, enough = self._feeds()
        outcome = self._run_source(feeds, enough=enough)
        tried = list(zip(feeds, outcome.results, strict=False))
        accepted = [(feed, want) for feed, want in tried if not isinstance(want, str)]
        if not accepted or (self.data is not None and len(accepted) < len(feeds)):
            cause = next(want for _, want in tried if isinstance(want, str))
            advice = "" if self.data is not None else ". Give real ones with --data"
            raise CannotRunError(f"the source rejects the inputs ({cause}){advice}")
        results = self._run_result([feed for feed, _ in accepted])
        pairs = zip(accepted, results, strict=True)
        return outcome.framework, [_Run(feed, got, want) for (feed, want), got in pairs]

    def _feeds(self) -> tuple[list[Arrays], int | None]:
        """The feeds, and how many accepted ones are enough if not all are needed."""
        if self.data is not None:
            given = samples.feeds(self.data, list(self.pairing.inputs.values()))
            return list(map(self.pairing.source_feed, given)), None
        shapes = self.pairing.input_shapes()
        if not self._is_table and not thresholds.forests_of(self.reference):
            return inputs.generate(self.reference, shapes), RUNS
        feeds = inputs.generate(self.reference, shapes, TABLE_ROWS)
        base = feeds[min(1, len(feeds) - 1)]
        return feeds + thresholds.hard_rows(self.reference, base, self._run_reference), None

    def _require_conclusive(self, passed: bool, want: Arrays) -> None:
        if passed:
            states = {f"{name}_out" for name in inputs.states_of(self.reference)}
            missing = [name for name in self.pairing.outputs if name not in want]
            if set(missing) - states or len(missing) == len(self.pairing.outputs):
                raise CannotRunError(f"the source's framework does not give {listing(missing)}")
        elif any(
            node.op_type.startswith(("Random", "Multinomial"))
            for node in all_nodes(self.reference.graph)
        ):
            raise CannotRunError("the results differ, but the model draws random numbers")

    def _compared(self, runs: Sequence[_Run], tolerance: float) -> list[OutputError]:
        return [
            comparison.compare(
                y.name or "",
                [(self._comparable(y, run.got[name]), run.want[name]) for run in runs],
                tolerance,
                is_table=self._is_table,
                is_label=self._is_table and name.rstrip("_") == "label",
            )
            for name, y in self.pairing.outputs.items()
            if all(name in run.want for run in runs)
        ]

    def _comparable(self, y: ir.Value, got: Any) -> Any:
        """A runtime sorts the keys of a map, and a library gives a matrix in its classes' order."""
        node = y.producer()
        if not self._is_table or node is None or node.op_type != "ZipMap":
            return got
        [classes] = (attribute.value for attribute in node.attributes.values())
        return np.array([[row[name] for name in classes] for row in got])

    def _agrees(self, run: _Run, tolerance: float) -> bool:
        return all(y.passed for y in self._compared([run], tolerance))

    def _is_telling(self, run: _Run) -> bool:
        """A difference tells nothing if the input's last bit moves the output as much."""
        errors = {y.name: y.error for y in self._compared([run], self.tolerance) if not y.passed}
        if not errors or self.tolerance != comparison.EXACT:
            return True
        rng = np.random.default_rng(0)
        nudged = {name: _nudged(x, rng) for name, x in run.feed.items()}
        results = perform(Job("onnx", self._reference_file, [run.feed, nudged], [])).results
        pair = [result for result in results if not isinstance(result, str)]
        noise = self._compared([_Run(run.feed, *pair)], self.tolerance) if len(pair) == 2 else []
        return not noise or any(
            errors.get(y.name, 0) > min(NOISE_FACTOR * y.error, MAX_NOISE) for y in noise
        )

    def _by_layer(self, run: _Run) -> list[LayerError]:
        """Inner tensors come from the plain conversion if its outputs are the source's.

        It has every tensor of every format. Only where it is wrong itself is the framework asked.
        """
        names = layers.inner_names(self.reference)
        plain = self._run_reference(run.feed, names)
        own = comparison.usual_tolerance([self.reference])
        if plain is not None and self._agrees(run._replace(got=plain), own):
            [got] = self._run_result([run.feed], names)
            return layers.layer_errors(self.reference, got, plain)
        [inner] = self._run_source([run.feed], names).results
        got = plain or self._run_result([run.feed], names)[0]
        return layers.layer_errors(
            self.reference, got, run.want if isinstance(inner, str) else inner
        )

    @cached_property
    def _reference_file(self) -> Path:
        model = copy(self.reference)
        cast_for_runtime(model)
        model.ir_version = versions_for(model.opset_imports[""])[0]
        return serialization.save(model, self.scratch / "reference.onnx")[0]

    def _run_reference(self, feed: Arrays, names: list[str]) -> Arrays | None:
        outcome = perform(Job("onnx", self._reference_file, [feed], [], layers=names))
        return next((result for result in outcome.results if not isinstance(result, str)), None)

    def _run_source(
        self, feeds: list[Arrays], names: Sequence[str] = (), enough: int | None = None
    ) -> Outcome:
        progress.stage("Running the source")
        given, options, ports = self.source.given, self.source.options, fed(self.reference)
        if self._is_table:
            feeds = [source_values(feed, ports) for feed in feeds]
        job = Job(
            RUNNERS[self.source.format.name],
            given,
            feeds,
            list(self.pairing.outputs),
            # A sample may not survive the way to a child process, which has no use for it.
            replace(options, sample=None) if isinstance(given, Path) else options,
            layers=list(names),
            enough=enough,
            categories={x.name or "": x.meta[CATEGORIES] for x in ports if CATEGORIES in x.meta},
            is_sparse=any(x.meta.get(IS_SPARSE) for x in ports),
        )
        outcome = perform(job)
        if outcome.obstacle:
            raise CannotRunError(f"the source cannot be run: {outcome.obstacle}")
        return outcome

    def _run_result(self, feeds: list[Arrays], names: Sequence[str] = ()) -> list[Arrays]:
        progress.stage("Running the result")
        job = Job(
            "paddle" if self.converted.is_dir() else "onnx",
            self.converted,
            list(map(self.pairing.result_feed, feeds)),
            [y.name or "" for y in self.result.graph.outputs],
            layers=list(names),
        )
        outcome = perform(job)
        if outcome.obstacle.endswith("is not installed"):
            raise CannotRunError(f"the result cannot be run: {outcome.obstacle}")
        rejections = (result for result in outcome.results if isinstance(result, str))
        if cause := outcome.obstacle or next(rejections, ""):
            raise ModelportError(
                f"failed: the result does not run on inputs that the source takes: {cause}"
            )
        results = (result for result in outcome.results if not isinstance(result, str))
        return [result | self.pairing.source_outputs(result) for result in results]


def _nudged(x: Any, rng: np.random.Generator) -> Any:
    if not isinstance(x, np.ndarray) or x.dtype.kind != "f":
        return x
    return np.asarray(np.nextafter(x, rng.choice([-np.inf, np.inf], x.shape).astype(x.dtype)))
