"""Chooses the inputs of a verification, and runs both sides on them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from modelport.catalog.running import Arrays, Rows
from modelport.core.errors import CannotRunError
from modelport.ir import STRING, Array
from modelport.ir import graph as ir
from modelport.precision import samples
from modelport.tabular import missing, times
from modelport.tabular.feeds import table_for
from modelport.tabular.times import Time
from modelport.verification import inputs, thresholds
from modelport.verification.clipping import calibrated_ranges
from modelport.verification.job import Outcome
from modelport.verification.pairing import fed
from modelport.verification.sides import Sides

RUNS, TABLE_ROWS, HARD_ROWS = 6, 512, 2048


class Run(NamedTuple):
    """All three have the source's names and layout."""

    feed: Arrays
    got: Arrays
    want: Arrays
    is_extreme: bool = False


def on_made_up_inputs(sides: Sides) -> tuple[Outcome, list[Run]]:
    """Feeds that the source rejects are left out."""
    reference, shapes = sides.reference, sides.pairing.input_shapes()
    if sides.is_table or thresholds.forests_of(reference):
        feeds, enough = inputs.generate(reference, shapes, TABLE_ROWS), None
        base = inputs.generate(reference, shapes, HARD_ROWS)[:2][-1]
        feeds += thresholds.hard_rows(reference, base, sides.run_reference)
        feeds = list(map(sides.pairing.in_common_types, feeds))
    else:
        ranges = calibrated_ranges(sides.result)
        limits = {n: ranges[x.name] for n, x in sides.pairing.inputs.items() if x.name in ranges}
        feeds, enough = inputs.generate(reference, shapes, limits=limits), RUNS
    outcome = sides.run_source(feeds, enough=enough)
    kept = [i for i, want in enumerate(outcome.results) if not isinstance(want, str)]
    if not kept:
        raise CannotRunError(
            f"the source rejects the inputs ({outcome.results[0]}). Give real ones with --data"
        )
    results = sides.run_result([feeds[i] for i in kept])
    return outcome, [
        Run(feeds[i], got, want, enough is not None and inputs.is_extreme(i))
        for i, got, want in zip(kept, results, outcome.accepted, strict=True)
    ]


def on_data(sides: Sides, data: Any) -> tuple[Outcome, list[Run]]:
    """Every row of the user's counts, so the source must accept them all."""
    ports = [_port(x, sides.pairing.inputs[x.name or ""]) for x in fed(sides.reference)]
    feeds: list[Arrays] = []
    for item in samples.items(data):
        parts = samples.feeds([item], ports, whole=sides.is_table)
        parts = list(map(sides.pairing.source_feed, parts))
        given = _as_given(item, ports, sides) if sides.is_table and len(parts) == 1 else None
        feeds += parts if given is None else [Rows(parts[0], given)]
    if not feeds:
        samples.feeds([], ports)  # which names the mistake
    outcome = sides.run_source(feeds)
    if cause := next((want for want in outcome.results if isinstance(want, str)), None):
        raise CannotRunError(f"the source rejects the inputs ({cause})")
    return outcome, list(map(Run, feeds, sides.run_result(feeds), outcome.accepted))


def _port(own: ir.Value, other: ir.Value) -> ir.Value:
    """The result's input in the source's type, so that only the result gets rounded data."""
    is_float = all(x.dtype and x.dtype.is_floating_point() for x in (own, other))
    port = ir.Value(name=other.name, shape=other.shape, type=own.type if is_float else other.type)
    port.metadata_props.update({**own.metadata_props, **other.metadata_props})
    return port


def _as_given(item: Any, ports: list[ir.Value], sides: Sides) -> Any:
    """The user's own table, with the source's names. None for a file of plain arrays."""
    names = {x.name: name for name, x in sides.pairing.inputs.items()}
    if isinstance(item, (str, os.PathLike)):
        if not samples.is_table_file(item) or not any(x.dtype == STRING for x in ports):
            return None
        # A feed may spell all gaps alike, so the source gets the file's own. An empty cell is
        # NaN, as pandas reads it, unless the input states what it means.
        rows = table_for(item, ports)
        stated = {
            port.name: port for port in ports if missing.is_stated(port) and not rows.is_frame
        }
        columns = {
            name: _with_gaps(x, stated.get(name), rows.is_frame) if x.dtype == object else x
            for name, x in rows.columns.items()
        }
        for name, zone in rows.zones.items():
            columns[name] = times.for_library(times.microseconds(columns[name]), Time(zone=zone))
        return {names.get(name, name): x for name, x in columns.items()} or None
    if isinstance(item, Mapping):
        known = {names.get(name, name): np.asarray(x) for name, x in item.items()}
        is_matrix = len(known) == 1 and list(names.values()) == ["input"]
        return next(iter(known.values())) if is_matrix else known
    table = item.to_pandas() if hasattr(item, "to_pandas") else item
    return table.rename(columns=names) if hasattr(table, "columns") else table


def _with_gaps(column: Array, port: ir.Value | None, has_own_gaps: bool) -> Array:
    if port is not None:
        return missing.from_feed(column, port)
    gaps = {missing.NONE: None, missing.NAN: np.nan, "": "" if has_own_gaps else np.nan}
    return np.array([gaps.get(text, text) for text in column], object)
