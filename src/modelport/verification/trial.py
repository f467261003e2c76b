"""One verification, from choosing the inputs to naming the first layer that differs."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from modelport import progress
from modelport.errors import ModelportError, listing, quoted
from modelport.graph import serialization
from modelport.graph.editing import copy
from modelport.graph.kernels import cast_for_runtime
from modelport.graph.schemas import versions_for
from modelport.graph.traversal import all_nodes
from modelport.graph.types import from_ir_shape
from modelport.options import Options
from modelport.transforms import samples
from modelport.verification import comparison, inputs, layers, thresholds
from modelport.verification.job import Arrays, Job, Outcome, perform
from modelport.verification.results import CannotRunError, LayerError, OutputError, Verification
from modelport.verification.runners import RUNNERS

RUNS, TABLE_ROWS = 3, 512
NOISE_FACTOR = 30  # every layer rounds, and not only the input
TABULAR = ("catboost", "libsvm", "lightgbm", "sklearn", "xgboost")


def _nudged(x: Any, rng: np.random.Generator) -> Any:
    if not isinstance(x, np.ndarray) or x.dtype.kind != "f":
        return x
    return np.asarray(np.nextafter(x, rng.choice([-np.inf, np.inf], x.shape).astype(x.dtype)))


@dataclass
class Trial:
    source: Any
    format: str
    options: Options
    reference: ir.Model  # the source as it was read, before any pass or change of its interface
    result: ir.Model  # the graph that `converted` holds
    converted: Path  # an ONNX file or a Paddle folder
    channels_first: frozenset[str]  # the source's inputs and outputs whose channels were moved
    data: Any
    tolerance: float | None

    def run(self, with_layers: bool) -> Verification:
        try:
            with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
                self._scratch = Path(folder)
                return self._verify(with_layers)
        except CannotRunError as error:
            return Verification("not verified", str(error))

    def _paired(self, side: str) -> dict[str, ir.Value]:
        """The result's input or output for each of the source's: by name, or else by position."""
        theirs, ours = (
            [v for v in getattr(m.graph, side) if not v.is_initializer() or side == "outputs"]
            for m in (self.reference, self.result)
        )
        names, named = (
            [v.name or "" for v in theirs],
            {(v.name or "").removesuffix(":0"): v for v in ours},
        )
        if all(name.removesuffix(":0") in named for name in names) and len(ours) == len(theirs):
            return {name: named[name.removesuffix(":0")] for name in names}
        if len(ours) != len(theirs):
            raise ModelportError(
                f"the source has the {side} {listing(names)}, and {quoted(self.converted)} has "
                f"{listing(v.name for v in ours)}. Give the options that it was converted with."
            )
        return dict(zip(names, ours, strict=True))

    @cached_property
    def _inputs(self) -> dict[str, ir.Value]:
        return self._paired("inputs")

    @cached_property
    def _outputs(self) -> dict[str, ir.Value]:
        return self._paired("outputs")

    def _shape(self, theirs: ir.Value) -> list[Any] | None:
        """An input's shape in the source's layout, with the sizes that either side fixes."""
        own, ours = (
            from_ir_shape(theirs.shape),
            from_ir_shape(self._inputs[theirs.name or ""].shape),
        )
        if ours and theirs.name in self.channels_first:
            ours = (ours[0], *ours[2:], ours[1])
        if own is None or ours is None or len(own) != len(ours):
            return (
                None
                if own is None and ours is None
                else list(own if own is not None else ours or ())
            )
        return [a if isinstance(a, int) else z for a, z in zip(own, ours, strict=True)]

    def _feeds(self) -> list[Arrays]:
        if self.data is not None:
            given = samples.feeds(self.data, list(self._inputs.values()))
            return [
                {
                    name: self._moved(name, feed[x.name or ""], 1, -1)
                    for name, x in self._inputs.items()
                }
                for feed in given
            ]
        shapes = [self._shape(x) for x in self.reference.graph.inputs if not x.is_initializer()]
        if self.format not in TABULAR and not thresholds.forests_of(self.reference):
            return inputs.generate(self.reference, shapes)
        feeds = inputs.generate(self.reference, shapes, TABLE_ROWS)
        return feeds + thresholds.hard_rows(self.reference, feeds[1], self._run_reference)

    def _moved(self, name: str, x: Any, source: int, target: int) -> Any:
        return np.moveaxis(x, source, target) if name in self.channels_first else x

    @cached_property
    def _reference_file(self) -> Path:
        model = copy(self.reference)
        cast_for_runtime(model)
        model.ir_version = versions_for(model.opset_imports[""])[0]
        return serialization.save(model, self._scratch / "reference.onnx")[0]

    def _run_reference(self, feed: Arrays, names: list[str]) -> Arrays | None:
        outcome = perform(Job("onnx", self._reference_file, [feed], [], layers=names))
        return next((result for result in outcome.results if not isinstance(result, str)), None)

    def _run_source(
        self, feeds: list[Arrays], names: list[str] = [], enough: int | None = None
    ) -> Outcome:
        if self.format not in RUNNERS:
            raise CannotRunError("modelport cannot run the framework of this format")
        progress.stage("Running the source")
        options = (
            self.options
            if not isinstance(self.source, Path)
            else replace(self.options, sample=None)
        )
        outcome = perform(
            Job(
                RUNNERS[self.format],
                self.source,
                feeds,
                list(self._outputs),
                options,
                names,
                enough,
            )
        )
        if outcome.obstacle:
            raise CannotRunError(f"the source cannot be run: {outcome.obstacle}")
        return outcome

    def _run_result(self, feeds: list[Arrays], names: list[str] = []) -> list[Arrays]:
        progress.stage("Running the result")
        moved = [
            {x.name or "": self._moved(name, feed[name], -1, 1) for name, x in self._inputs.items()}
            for feed in feeds
        ]
        ordered = [
            {x.name or "": feed[x.name or ""] for x in self.result.graph.inputs if x.name in feed}
            for feed in moved
        ]
        runner, outputs = (
            "paddle" if self.converted.is_dir() else "onnx",
            [y.name or "" for y in self.result.graph.outputs],
        )
        outcome = perform(Job(runner, self.converted, ordered, outputs, layers=names))
        if outcome.obstacle.endswith("is not installed"):
            raise CannotRunError(f"the result cannot be run: {outcome.obstacle}")
        if cause := outcome.obstacle or next(
            (r for r in outcome.results if isinstance(r, str)), ""
        ):
            raise ModelportError(
                f"failed: the result does not run on inputs that the source takes: {cause}"
            )
        results = [result for result in outcome.results if not isinstance(result, str)]
        return [
            r
            | {name: self._moved(name, r[y.name or ""], 1, -1) for name, y in self._outputs.items()}
            for r in results
        ]

    def _compared(
        self, got: list[Arrays], want: list[Arrays], tolerance: float
    ) -> list[OutputError]:
        return [
            comparison.compare(
                y.name or "",
                [(g[name], w[name]) for g, w in zip(got, want, strict=True)],
                tolerance,
                self.format in TABULAR,
            )
            for name, y in self._outputs.items()
            if all(name in w for w in want)
        ]

    def _verify(self, with_layers: bool) -> Verification:
        feeds = self._feeds()
        is_sized = self.data is None and self.format not in TABULAR
        outcome = self._run_source(
            feeds, enough=RUNS if is_sized and len(feeds) == len(inputs.SIZES) else None
        )
        accepted = [
            (f, r) for f, r in zip(feeds, outcome.results, strict=False) if not isinstance(r, str)
        ]
        if not accepted or (self.data is not None and len(accepted) < len(feeds)):
            cause = next(result for result in outcome.results if isinstance(result, str))
            advice = "" if self.data is not None else ". Give real ones with --data"
            raise CannotRunError(f"the source rejects the inputs ({cause}){advice}")
        feeds, want = (list(side) for side in zip(*accepted, strict=True))
        tolerance = self.tolerance
        if tolerance is None:
            tolerance = comparison.usual_tolerance([self.reference, self.result])
        got = self._run_result(feeds)
        if self.data is None and self.format not in TABULAR:
            kept = [
                i
                for i in range(len(feeds))
                if self._is_telling(feeds[i], got[i], want[i], tolerance)
            ]
            if not kept:
                raise CannotRunError(
                    "on made-up inputs the model's own rounding is beyond the tolerance. "
                    "Give real ones with --data"
                )
            feeds, got, want = ([side[i] for i in kept] for side in (feeds, got, want))
        outputs = self._compared(got, want, tolerance)
        states = {f"{name}_out" for name in inputs.states_of(self.reference)}
        missing = [name for name in self._outputs if name not in want[0] and name not in states]
        passed = all(y.passed for y in outputs)
        if passed and (not outputs or (missing and self.format not in TABULAR)):
            raise CannotRunError(f"the source's framework does not give {listing(missing)}")
        if not passed and any(
            n.op_type.startswith(("Random", "Multinomial")) for n in all_nodes(self.reference.graph)
        ):
            raise CannotRunError("the results differ, but the model draws random numbers")
        found = []
        if (
            (with_layers or not passed)
            and not self.converted.is_dir()
            and self.format not in TABULAR
        ):
            fails = (
                i
                for i in range(len(feeds))
                if not all(y.passed for y in self._compared([got[i]], [want[i]], tolerance))
            )
            index = next(fails, 0)
            found = self._by_layer(feeds[index], want[index])
        first = None if passed else layers.first_difference(found, tolerance)
        status: Any = "passed" if passed else "failed"
        return Verification(
            status,
            "",
            outcome.framework,
            len(feeds),
            tolerance,
            tuple(outputs),
            first,
            tuple(found),
        )

    def _is_telling(self, feed: Arrays, got: Arrays, want: Arrays, tolerance: float) -> bool:
        """A difference tells nothing if the input's last bit moves the output as much."""
        errors = {y.name: y.error for y in self._compared([got], [want], tolerance) if not y.passed}
        if not errors or tolerance != comparison.EXACT:
            return True
        rng = np.random.default_rng(0)
        nudged = {name: _nudged(x, rng) for name, x in feed.items()}
        results = perform(Job("onnx", self._reference_file, [feed, nudged], [])).results
        pair = [result for result in results if not isinstance(result, str)]
        noise = self._compared(pair[:1], pair[1:], tolerance) if len(pair) == 2 else []
        return not noise or any(
            errors.get(y.name, 0) > min(NOISE_FACTOR * y.error, 0.01) for y in noise
        )

    def _by_layer(self, feed: Arrays, want: Arrays) -> list[LayerError]:
        """Inner tensors come from the plain conversion if its outputs are the source's.

        It has every tensor of every format. Only where it is wrong itself is the framework asked.
        """
        names = layers.inner_names(self.reference)
        plain, own = self._run_reference(feed, names), comparison.usual_tolerance([self.reference])
        if plain is not None and all(y.passed for y in self._compared([plain], [want], own)):
            return layers.layer_errors(self.reference, self._run_result([feed], names)[0], plain)
        [inner] = self._run_source([feed], names).results
        got = plain or self._run_result([feed], names)[0]
        return layers.layer_errors(self.reference, got, want if isinstance(inner, str) else inner)
