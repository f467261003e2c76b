"""The sample as the estimator itself takes it, for running the user's own code on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import STRING
from modelport.tabular import missing, samples, times
from modelport.tabular.inputs import Features, spellings_of
from modelport.tabular.sample import Sample

MAX_ROWS, MADE_UP_ROWS = 20_000, 16
_DOCUMENTS = ["One, two; three  four.", " É ü, ß-1 ", "one", "a,b, c|d"]


def real_input(known: Features, given: Any, sample: Sample | None, is_implied: bool) -> Any:
    import pandas

    if is_implied and sample is not None and sample.array is not None:
        return np.array(_DOCUMENTS, object) if sample.array.tolist() == [""] else sample.array
    if sample is None:
        if known.names or known.text or known.count is None:
            raise Refusal("own code is converted by running it on a sample. Give one with --sample")
        shape = MADE_UP_ROWS, known.count
        return np.random.default_rng(0).uniform(0.1, 2, shape).astype(known.dtype.numpy())
    if hasattr(given, "iloc"):
        rows = given.iloc[:MAX_ROWS].copy()
    elif hasattr(given, "tocsr"):
        return given.tocsr()[:MAX_ROWS].copy()
    elif (
        isinstance(given, (np.ndarray, list)) and getattr(given, "dtype", np.dtype("O")).kind != "V"
    ):
        rows = given[:MAX_ROWS].copy()
    elif sample.array is not None:
        rows = _with_gaps(sample.array[:MAX_ROWS], "")
    else:
        rows = _frame(samples.with_dates(sample, known.dates))
        rows = rows if known.names or known.count is None else rows.to_numpy()
    if not len(rows):
        raise Refusal("own code is converted by running it on the sample, which has no rows")
    if not known.names or np.ndim(rows) != 2:
        return rows
    if not hasattr(rows, "columns"):
        return pandas.DataFrame(rows, columns=list(known.names))
    found = spellings_of(known.names, list(map(str, rows.columns)))
    renamed = rows.rename(columns=str).rename(columns={given: own for own, given in found.items()})
    return renamed.loc[:, ~renamed.columns.duplicated()].reindex(columns=list(known.names))


def _with_gaps(values: Any, blank: Any) -> Any:
    if values.dtype != STRING.numpy():
        return values.copy()
    gaps = {missing.NONE: None, missing.NAN: np.nan, "": blank}
    return np.array([gaps.get(text, text) for text in values.flat], object).reshape(values.shape)


def _frame(sample: Sample) -> Any:
    """As pandas would have read it."""
    import pandas

    columns = {}
    for name, column in sample.columns.items():
        values = _with_gaps(column[:MAX_ROWS], "" if sample.is_frame else np.nan)
        if name in sample.zones:
            zoned = times.Time(zone=sample.zones[name])
            values = times.for_library(times.microseconds(values), zoned)
        levels = sample.levels.get(name)
        columns[name] = values if levels is None else pandas.Categorical(values, levels)
    return pandas.DataFrame(columns)
