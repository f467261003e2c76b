"""Runs a saved result on the user's data, through its target's runner."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.entries import target_of
from modelport.catalog.records import Target
from modelport.catalog.running import Arrays, Job, Runner
from modelport.core.arrays import load_arrays
from modelport.core.errors import ModelportError, listing, missing_package, quoted
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.types import MapType
from modelport.precision import samples
from modelport.tabular.encoders import map_of
from modelport.verification.job import cause_of


@dataclass
class Saved:
    """A result on disk. `ends` has its inputs, outputs and states, and need have no nodes."""

    path: Path
    target: Target
    ends: Program
    _runner: tuple[list[str], Runner] | None = None

    @staticmethod
    def at(path: Path, trust: bool) -> Saved:
        target = target_of(path)
        if target.require_harmless and not trust:
            raise ModelportError(
                f"{quoted(path)} is code, and running it needs --trust. Add it if you trust "
                "its author."
            )
        read = target.ends or target.reopen
        if read is None:
            raise ModelportError(f"the target {target.title} cannot read its results again")
        with _failures():
            return Saved(path, target, read(path).as_stated)

    def run(self, data: Any) -> Arrays:
        feed = self._feed(data)
        parts, count = _batches(feed, self._inputs)
        with _failures():
            runner = self._loaded(parts[0])
            results = [runner.run(part) for part in parts]
        names = [y.name or "" for y in self.ends.graph.outputs]
        if count is None:
            return {name: results[0][name] for name in names}
        size = len(next(iter(parts[0].values())))
        if apart := [name for name in names if np.shape(results[0][name])[:1] != (size,)]:
            raise ModelportError(
                f"the model takes {size} rows at a time, and its output {listing(apart)} has no "
                f"value for each row. Give {size} rows, not {count}."
            )
        return {name: np.concatenate([y[name] for y in results])[:count] for name in names}

    @property
    def _inputs(self) -> list[ir.Value]:
        return [x for x in self.ends.graph.inputs if not x.is_initializer()]

    def _feed(self, data: Any) -> Arrays:
        inputs = self._inputs
        if len(inputs) == 1 and isinstance(inputs[0].type, MapType):
            records = [data] if isinstance(data, Mapping) else data
            if not isinstance(records, Sequence) or not all(
                isinstance(r, Mapping) for r in records
            ):
                raise ModelportError("the model takes a dict, or a list of dicts")
            return {inputs[0].name or "": [map_of(record, inputs[0]) for record in records]}
        if isinstance(data, (str, os.PathLike)) and not samples.is_table_file(data):
            data = load_arrays(Path(data))
        given = set(data) if isinstance(data, Mapping) else set()
        every = {x.name: x for x in self.ends.graph.inputs}
        starts = {
            state.input: start
            for state in self.ends.states
            if state.input not in given
            and (start := state.first_value(every[state.input])) is not None
        }
        ports = [x for x in every.values() if x in inputs or x.name in given]
        feed = samples.by_input(data, [x for x in ports if x.name not in starts]) | starts
        return {x.name or "": feed[x.name or ""] for x in ports}

    def _loaded(self, feed: Arrays) -> Runner:
        if self._runner is None or self._runner[0] != list(feed):
            outputs = [y.name or "" for y in self.ends.graph.outputs]
            job = Job(self.target.runner, self.path, [feed], outputs)
            self._runner = list(feed), job.load(job)
        return self._runner[1]


def _batches(feed: Arrays, inputs: Sequence[ir.Value]) -> tuple[list[Arrays], int | None]:
    """The feed, or its rows in batches of the model's fixed size, and then their number."""
    shapes = {x.name or "": x.shape for x in inputs}
    sizes = {shape[0] if shape else None for shape in shapes.values()}
    counts = {len(x) if np.ndim(x) else 0 for x in feed.values()}
    size, count = next(iter(sizes), None), max(counts, default=0)
    parts, is_split = [feed], len(sizes) == len(counts) == 1 and count not in (0, size)
    if is_split and isinstance(size, int) and size:
        rows = np.minimum(np.arange(count + -count % size), count - 1).reshape(-1, size)
        parts = [{name: x[batch] for name, x in feed.items()} for batch in rows]
    for name, shape in shapes.items():
        samples.require_fit(name, np.shape(parts[0][name]), shape, np.shape(feed[name]))
    return parts, None if parts[0] is feed else count


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except ModelportError:
        raise
    except ModuleNotFoundError as error:
        raise missing_package((error.name or "").partition(".")[0]) from error
    except Exception as error:  # a runtime can raise anything
        raise ModelportError(f"the model does not run on this data: {cause_of(error)}") from error
