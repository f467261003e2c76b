"""Traces one call of the user's code, and checks the result against the real call."""

from __future__ import annotations

import copy
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from pandas.api.types import is_object_dtype
from sklearn import get_config

from modelport.catalog.entries import targets
from modelport.catalog.running import Job
from modelport.core.errors import ModelportError, Refusal, missing_package, printable
from modelport.ir import STRING, Builder, Val
from modelport.ir.program import Program
from modelport.sources.sklearn.builder import EstimatorBuilder
from modelport.sources.sklearn.tracing.arrays import Array, as_array
from modelport.sources.sklearn.tracing.elements import DTYPE, IS_WHOLE, isna, marked, settled, where
from modelport.sources.sklearn.tracing.frames import Frame, Records, Series
from modelport.sources.sklearn.tracing.namespace import World
from modelport.sources.sklearn.tracing.session import Trace, Untraceable, refuse, tracing
from modelport.sources.sklearn.tracing.symbolic import StandIn, Symbolic, holds_stand_in, understood
from modelport.tabular import feeds, missing, samples, times
from modelport.tabular.inputs import Features, declare_inputs
from modelport.tabular.retyping import Retyped
from modelport.tabular.table import CATEGORIES, SEEN, Table

# The user's call, given the input and a function that adapts the user's objects to it.
Call = Callable[[Any, Callable[[Any], Any]], Any]
# Converts a method of a library's estimator: (builder, estimator, method, input, as which class).
Convert = Callable[[Builder, Any, str, Table, type | None], Table]

_TOLERANCE, _MAX_VALUES = 1e-5, 1_000_000


def traced(b: EstimatorBuilder, call: Call, table: Table, given: Any, convert: Convert) -> Table:
    """`given` is what the real call gets for the sample, and `table` its place in the graph."""
    result = _run(b, call, table, given, convert)
    return _labelled(b, result, checked(b, call, given, convert))


def checked(outer: EstimatorBuilder, call: Call, given: Any, convert: Convert) -> Any:
    """The real result, once a graph of this call alone has given the same."""
    rows = max(_MAX_VALUES // max((*np.shape(given), 1)[1], 1), 8)
    given = given.iloc[:rows] if hasattr(given, "iloc") else given[:rows]
    data = _as_data(given)
    program = _alone(outer, call, given, data, convert)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = call(copy.deepcopy(given), lambda thing: thing)
    except Exception as error:  # the user's code can raise anything
        raise Refusal(f"it fails on the sample ({_cause(error)})") from error
    _compare(_outputs(program, data), expected, len(data))
    return expected


def _as_data(given: Any) -> Any:
    """A matrix of numbers, or else a frame."""
    if not hasattr(given, "iloc"):
        given = given.toarray() if hasattr(given, "toarray") else given
        given = np.asarray(given, None if hasattr(given, "dtype") else object)
        if given.dtype.kind in "biuf":
            return given.reshape(len(given), -1)
    frame = pandas.DataFrame(given, dtype=getattr(given, "dtype", None))
    return frame.set_axis([f"x{i}" for i in range(frame.shape[1])], axis=1)


def _alone(outer: EstimatorBuilder, call: Call, given: Any, data: Any, convert: Convert) -> Program:
    known, sample = Features(takes_times=True), samples.load(data)
    while True:
        b = outer.apart()
        try:
            result = _run(b, call, declare_inputs(b, known, sample), given, convert)
        except Retyped as retyped:
            known = replace(known, with_gaps=known.with_gaps | retyped.with_gaps)
        else:
            for place, y in enumerate(result.blocks):
                b.output(settled(b, y) if y.dtype == STRING else y, f"y{place}")
            return b.finish()


def _run(b: Builder, call: Call, table: Table, given: Any, convert: Convert) -> Table:
    def inner(estimator: Any, method: str, x: Any, kind: type | None) -> Any:
        return _inner_result(b, convert, estimator, method, x, kind)

    if table.is_map:
        raise Refusal("own code is traced on arrays and frames, not on dicts")
    world = World()
    trace = Trace(b, table.blocks[0], understood(inner, "transform"), world.for_single_values)
    with tracing(trace), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with suppress(Untraceable):
            x = _stand_in(b, table, given)
            before = list(x.table_.blocks)
            result = _as_table(call, x, world)
            if table.is_shared and list(x.table_.blocks) != before:
                refuse(
                    "it changes its input, which the union's other parts read too. Copy it first"
                )
    if trace.refusal is not None:
        raise Refusal(trace.refusal)
    if (
        trace.has_looped
        and len(pandas.DataFrame(_as_data(given)).astype(str).drop_duplicates()) < 3
    ):
        raise Refusal(
            "it loops over the rows, and checking that takes a sample of three that differ"
        )
    return result


def _as_table(call: Call, x: Symbolic, world: World) -> Table:
    try:
        result = call(x, world.adapted)
        result = result.frame_ if isinstance(result, Records) else result
        if isinstance(result, StandIn) and not isinstance(result, Symbolic):
            result.needed_()
        if not holds_stand_in(result):
            refuse("its result is not made from its input")
        result = result if isinstance(result, Symbolic) and result.ndim else as_array(result)
    except Refusal as refusal:
        refuse(str(refusal), refusal)
    except ModelportError:
        raise
    except Exception as error:
        refuse(f"it cannot be traced ({_cause(error)})", error)
    if result.subset_ is not None:
        refuse("it drops rows, and a graph gives a row for each row")
    table: Table = result.table_
    return table


def _stand_in(b: Builder, table: Table, given: Any) -> Symbolic:
    shape = np.shape(given)
    if len(shape) not in (1, 2) or (*shape, 1)[1] != table.width:
        raise Refusal(f"the sample gives it the shape {list(shape)}, not {table.width} columns")
    is_pandas = hasattr(given, "iloc")
    if not is_pandas and hasattr(given, "columns"):
        raise Refusal(f"own code is traced for pandas and NumPy, not for {type(given).__module__}")
    kinds: list[Any] = (
        list(pandas.DataFrame(given).dtypes) if is_pandas else [getattr(given, "dtype", None)]
    )
    kinds, blocks, start = kinds * (1 if is_pandas else table.width), [], 0
    for block in table.blocks:
        own = kinds[start : (start := start + block.size(1))]
        is_plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in own)
        if is_plain and {kind.kind for kind in own} == {block.dtype.numpy().kind}:
            blocks.append(block)
        else:
            columns = (Table([block]).column(b, place) for place in range(len(own)))
            blocks += map(_typed, columns, own)
    table = Table(blocks, is_sparse=hasattr(given, "toarray"), stores_zeros=table.stores_zeros)
    if not is_pandas:
        return Array(table, len(shape))
    return Frame(table, given.columns) if len(shape) == 2 else Series(table, given.name)


def _typed(x: Val, dtype: Any) -> Val:
    """A column, with what its real type tells beyond that of the graph."""
    if dtype is None or (isinstance(dtype, np.dtype) and dtype.kind == "f"):
        return x
    if isinstance(dtype, pandas.CategoricalDtype) and not CATEGORIES.is_set(x.value):
        CATEGORIES.set(x.value, None)
    is_whole = dtype.kind in "iu" and x.dtype.is_floating_point()
    is_told = x.dtype != STRING and dtype == x.dtype.numpy()
    return marked(marked(x, IS_WHOLE, is_whole), DTYPE, None if is_told else dtype)


def _inner_result(
    b: Builder, convert: Convert, estimator: Any, method: str, x: Any, kind: type | None
) -> Any:
    """What a library's estimator gives the user's code."""
    x = x if isinstance(x, Symbolic) and x.ndim else as_array(x)
    names = list(map(str, x.columns)) if isinstance(x, Frame) else None
    given = replace(x.table_, names=names, is_array=isinstance(x, Array))
    result = convert(b, estimator, method, given, kind)
    is_single = result.width == 1 and (method != "transform" or hasattr(estimator, "classes_"))
    blocks = [
        column
        for y in result.blocks
        for column in (
            [Table([y]).column(b, i) for i in range(y.size(1))] if y.dtype == STRING else [y]
        )
    ]
    table = Table(blocks, is_sparse=result.is_sparse, stores_zeros=result.stores_zeros)
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    container = getattr(last, "_sklearn_output_config", {}).get(
        method, get_config()["transform_output"]
    )
    if method == "transform" and container == "pandas" and not is_single:
        return Frame(table, estimator.get_feature_names_out(), x.subset_)
    return Array(table, 1 if is_single else 2, x.subset_)


def _labelled(b: Builder, table: Table, expected: Any) -> Table:
    """The table, with what the real result tells of it."""
    blocks, place = [], 0
    for y in table.blocks:
        blocks.append(_text(b, y, _as_frame(expected).iloc[:, place]) if y.dtype == STRING else y)
        place += y.size(1)
    table = replace(table, blocks=blocks)
    expected = _as_frame(expected) if _are_records(expected) else expected
    if not hasattr(expected, "columns"):
        return replace(table, names=None, is_array=not table.is_sparse)
    levels = {
        str(label): np.asarray(dtype.categories)
        for label, dtype in expected.dtypes.items()
        if isinstance(dtype, pandas.CategoricalDtype)
    }
    return Table(table.blocks, list(map(str, expected.columns)), levels)


def _text(b: Builder, y: Val, real: Any) -> Val:
    """pandas' own types for text turn None into NaN."""
    is_unchanged = not missing.IS_SETTLED.of(y.value) and DTYPE.of(y.value) == real.dtype
    if not is_object_dtype(real) and not is_unchanged:
        y = where(b, isna(b, y), np.nan, y)
    if not SEEN.is_set(y.value):  # some libraries find their categories among the sample's values
        SEEN.set(y.value, np.array(list(map(missing.spelled, real)), object)[:, None])
    return y


def _outputs(program: Program, data: Any) -> list[Any]:
    """Each column that the graph gives, in ONNX Runtime."""
    target = targets()["onnx"]
    ports = list(program.graph.inputs)
    feed = feeds.feed_of(data, ports)
    feed = {x.name or "": feed[x.name or ""].astype(x.dtype.numpy()) for x in ports if x.dtype}
    names, options = [y.name or "" for y in program.graph.outputs], target.options()
    lowered = target.lower(program, options, target.is_native)
    with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
        target.write(lowered, path := Path(folder, "step.onnx"), options)
        try:
            results = target.runner(Job(target.runner, path, [feed], names)).run(feed)
        except ModuleNotFoundError as error:
            raise missing_package("onnxruntime") from error
        except Exception as error:  # a runtime can raise anything
            raise Refusal(f"its graph fails on the sample ({_cause(error)})") from error
    return [column for name in names for column in results[name].T]


def _are_records(result: Any) -> bool:
    return isinstance(result, list) and isinstance(result[0], dict)


def _as_frame(result: Any) -> Any:
    if hasattr(result, "iloc") or _are_records(result):
        return pandas.DataFrame(result)
    array = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
    return pandas.DataFrame(array, dtype=object if array.dtype.kind in "OU" else None)


def _compare(got: list[Any], expected: Any, rows: int) -> None:
    frame = _as_frame(expected)
    if frame.shape != (rows, len(got)):
        raise Refusal(
            f"for {rows} rows of the sample it gives the shape {list(frame.shape)}, "
            f"and its graph {[rows, len(got)]}"
        )
    for column, (label, series) in zip(got, frame.items(), strict=True):
        wanted = _as_in_graph(series, column)
        if column.dtype.kind == "f" and wanted.dtype.kind in "biuf":
            scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=0)
            agrees = np.isclose(column, wanted, _TOLERANCE, scale * _TOLERANCE / 10, True)
        else:
            agrees = np.asarray(column.astype(object) == wanted.astype(object))
        if not agrees.all():
            row = int(np.argmin(agrees))
            raise Refusal(
                f"for row {row} of the sample, it gives {printable(str(wanted[row]))} in column "
                f"{printable(str(label))}, and its graph {printable(str(column[row]))}. It may "
                "draw random numbers, keep a state, or depend on the other rows or their labels"
            )


def _as_in_graph(series: Any, column: Any) -> Any:
    if column.dtype == object:
        has_one_gap = not is_object_dtype(series)
        spelled = (
            next((text for text in missing.other_spellings(value) if text == own), None)
            or (own if own == missing.NONE and missing.is_missing(value) and has_one_gap else None)
            or missing.spelled(value)
            for value, own in zip(series, column, strict=True)
        )
        return np.array(list(spelled), object)
    if series.isna().all() and column.dtype.kind == "f":
        return np.full(len(series), np.nan)
    values = samples.load(series.to_frame("x")).columns["x"]
    return times.microseconds(values) if values.dtype.kind in "Mm" else values


def _cause(error: BaseException) -> str:
    return printable(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
