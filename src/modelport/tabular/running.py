"""What the runners of the tabular libraries share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelport.catalog.running import Arrays, Job, Rows, Run
from modelport.ir import Array
from modelport.tabular import times
from modelport.tabular.inputs import spellings_of

Methods = dict[str, Callable[[Any], Any] | None]


def calling(job: Job, prepare: Callable[[Arrays], Any], methods: Methods) -> Run:
    """Calls the method for each output on the prepared feed."""
    # An output has underscores after its name if an input column has that name.
    chosen = {name: methods.get(name) or methods.get(name.rstrip("_")) for name in job.outputs}

    def run(feed: Arrays) -> Arrays:
        x = prepare(feed)
        results = {name: method(x) for name, method in chosen.items() if method}
        return {
            name: y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            for name, y in results.items()
        }

    return run


def columns_of(feed: Arrays, names: Sequence[str] | None) -> dict[str, str]:
    """The input for each of the model's names, in their order, which a sample need not have."""
    inputs = spellings_of(() if names is None else names, list(feed))
    return inputs if set(inputs.values()) == set(feed) else {name: name for name in feed}


def table_of(job: Job, feed: Arrays, names: Sequence[str] | None) -> Any:
    """The inputs as the library takes them: one matrix, or a DataFrame of the columns."""
    if isinstance(feed, Rows) and not job.is_sparse:
        return _as_given(job, feed, names)
    if list(feed) == ["input"]:
        if not job.is_sparse:
            return feed["input"]
        from scipy import sparse

        return sparse.csr_matrix(feed["input"])
    import pandas

    columns = {}
    for name, given in columns_of(feed, names).items():
        column = feed[given][:, 0]
        if given in job.categories:
            columns[name] = _categorical(column, job.categories[given])
        else:
            columns[name] = series_of(column)
    return pandas.DataFrame(columns)


def series_of(column: Array) -> Any:
    """Text stays in a column of objects, in which pandas tells None from NaN."""
    import pandas

    has_zone = column.dtype == object and any(map(times.zone_of, column))
    return pandas.Series(column, dtype=None if has_zone else column.dtype)


def _as_given(job: Job, feed: Rows, names: Sequence[str] | None) -> Any:
    """The user's own values and types. Only the choice and order of the columns is the model's."""
    table = feed.given
    if not isinstance(table, dict) and not hasattr(table, "columns"):
        return table
    import pandas

    if isinstance(table, dict):
        columns = {name: x.ravel() for name, x in table.items()}
        table = pandas.DataFrame({n: series_of(x) for n, x in columns.items()})
    labels = {str(label): label for label in table.columns}
    if list(feed) == ["input"] and "input" not in labels:
        chosen = spellings_of(() if names is None else names, list(labels))
        if names is None or len(chosen) < len(names):
            return table.to_numpy()
    else:
        chosen = columns_of(feed, names)
    own = {
        name: table[labels[given]]
        if given in labels
        else series_of(feed[given][:, 0]).set_axis(table.index)
        for name, given in chosen.items()
    }
    for name, given in chosen.items():
        if given in job.categories and own[name].dtype != "category":
            own[name] = _categorical(own[name].to_numpy(), job.categories[given])
    return pandas.DataFrame(own)


def _categorical(column: Array, levels: Sequence[Any] | None) -> Any:
    import pandas

    if levels is None:
        return pandas.Categorical(column)
    codes = pandas.Index(levels).get_indexer(column)
    if np.any((codes < 0) & pandas.notna(column)):
        raise ValueError("a column holds an unknown category")
    return pandas.Categorical.from_codes(codes, levels)


def each_class(values: Array) -> Array:
    return np.stack([1 - values, values], 1) if values.ndim == 1 else values
