"""The user's data, as a list of inputs for one run each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.arrays import load_arrays
from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir import graph as ir
from modelport.ir.tensors import Array
from modelport.ir.types import STRING, shape_text, type_name
from modelport.tabular.feeds import columns_in, feed_of, takes_columns
from modelport.tabular.missing import to_feed

ROWS = 8  # in one run, where the model takes any number

Feed = dict[str, Array]


def items(data: Any) -> Iterable[Any]:
    """`data` is an array, a dict of arrays, a file or folder of them, or an iterable of those."""
    if isinstance(data, (str, os.PathLike)) and Path(data).is_dir():
        return sorted(path for path in Path(data).iterdir() if path.suffix in (".npy", ".npz"))
    if isinstance(data, (str, os.PathLike, Mapping)) or hasattr(data, "__array__"):
        return [data]
    if not isinstance(data, Iterable):
        raise ModelportError(f"data of type {quoted(type(data).__name__)} holds no arrays")
    return data


def feeds(data: Any, inputs: Sequence[ir.Value], *, whole: bool = False) -> list[Feed]:
    """With `whole`, an item is split only if the model cannot take all its rows at once."""
    runs = [feed for item in items(data) for feed in _runs(by_input(item, inputs), inputs, whole)]
    if not runs:
        raise ModelportError("the data is empty")
    return runs


def is_table_file(path: str | os.PathLike[str]) -> bool:
    """Any file but NumPy's, which may hold tensors of any rank."""
    if Path(path).suffix.lower() in (".npy", ".npz") or not Path(path).is_file():
        return Path(path).suffix.lower() not in (".npy", ".npz")
    with Path(path).open("rb") as file:
        return file.read(4) != b"\x93NUM"


def _is_table(item: Any, inputs: Sequence[ir.Value]) -> bool:
    if isinstance(item, (str, os.PathLike)) or hasattr(item, "columns"):
        return True
    if isinstance(item, Mapping):
        are_columns = len(item) > 1 and len(inputs[0].shape or ()) == 2 if inputs else False
        if len(inputs) == 1 and (columns_in(inputs[0]) or are_columns):
            keys = {str(key).removesuffix(":0") for key in item}
            return not keys & {"arr_0", (inputs[0].name or "").removesuffix(":0")}
        is_flat = any(not isinstance(x, np.ndarray) or x.ndim < 3 for x in item.values())
        return takes_columns(inputs) and is_flat and all(x.name in item for x in inputs)
    is_records = isinstance(item, (list, tuple)) and any(isinstance(x, Mapping) for x in item[:1])
    return is_records or (len(inputs) > 1 and takes_columns(inputs))


def by_input(item: Any, inputs: Sequence[ir.Value]) -> Feed:
    """One item of the data as an array for each input, in the input's type."""
    names = [value.name or "" for value in inputs]
    if isinstance(item, (str, os.PathLike)) and not is_table_file(item):
        item = load_arrays(Path(item))
    item = item.toarray() if hasattr(item, "tocsr") else item
    if _is_table(item, inputs):
        item = feed_of(item, inputs)
    if not isinstance(item, Mapping):
        has_own_gaps = not isinstance(item, np.ndarray) or item.dtype == object
        if has_own_gaps and [x.dtype for x in inputs] == [STRING]:
            item = to_feed(np.asarray(item, object), inputs[0])
        item = {"arr_0": item}
    known = {str(name).removesuffix(":0"): array for name, array in item.items()}
    if len(names) == len(known) == 1:
        known = {names[0].removesuffix(":0"): next(iter(known.values()))}
    if missing := [name for name in names if name.removesuffix(":0") not in known]:
        raise ModelportError(
            f"the data has no array for the input {listing(missing)}. It holds {listing(item)}."
        )
    return {
        name: _typed(known[name.removesuffix(":0")], value)
        for name, value in zip(names, inputs, strict=True)
    }


def _typed(given: Any, value: ir.Value) -> Array:
    if not isinstance(value.type, ir.TensorType):
        raise ModelportError(f"the input {quoted(value.name)} is no tensor, so it takes no data")
    dtype = value.type.dtype
    if dtype == STRING:
        is_bytes = isinstance(given, np.ndarray) and given.dtype.kind == "S"
        texts = np.asarray(given.astype(str) if is_bytes else given, object)
        return to_feed(texts, value, keeps_blanks=True)
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ModelportError(f"the rows for {quoted(value.name)} differ in length") from error
    if array.dtype == object:
        with suppress(TypeError, ValueError):
            array = array.astype(float)
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            typed = array.astype(dtype.numpy(), copy=False)
        if dtype.is_floating_point() or np.array_equal(typed, array):
            return typed
        if array.dtype.kind == "f":
            raise ModelportError(
                f"the data for {quoted(value.name)} holds {array[typed != array].flat[0]}, "
                f"which is no {type_name(dtype)}. For a column with fractions or gaps, convert "
                "with a sample that has floats there."
            )
    raise ModelportError(
        f"the data for {quoted(value.name)} is {array.dtype.name}, not {type_name(dtype)}"
    )


def _runs(arrays: Feed, inputs: Sequence[ir.Value], whole: bool) -> Iterator[Feed]:
    """Split along the first axis, which is the batch or, if there is one more, counts the runs."""
    shapes = [value.shape for value in inputs]
    pairs = [(a, s) for a, s in zip(arrays.values(), shapes, strict=True) if s is not None]
    lengths = {array.shape[0] if array.ndim else None for array in arrays.values()}
    count = lengths.pop() if len(lengths) == 1 else None
    keys: Sequence[Any] = [...]
    if count is not None and pairs and all(a.ndim == len(s) + 1 for a, s in pairs):
        keys = range(count)
    elif count is not None:
        fixed = next((s[0] for _, s in pairs if s and isinstance(s[0], int) and s[0]), None)
        size = fixed or (max(count, 1) if whole else ROWS)
        # A fixed batch fills its last run with rows from the one before.
        last = max(count - size, 0) if fixed else count
        keys = [slice(min(start, last), start + size) for start in range(0, count, size)]
    for key in keys:
        feed = {name: np.asarray(array[key]) for name, array in arrays.items()}
        for (name, array), shape in zip(feed.items(), shapes, strict=True):
            require_fit(name, array.shape, shape, arrays[name].shape)
        yield feed


def require_fit(
    name: str, sizes: Sequence[int], shape: Sequence[int | str] | None, whole: Sequence[int]
) -> None:
    """`sizes` are those of a part of the data, whose own are `whole`."""
    if shape is None:
        return
    pairs = zip(sizes, shape, strict=False)
    if len(sizes) != len(shape) or any(isinstance(d, int) and d != n for n, d in pairs):
        raise ModelportError(
            f"the data for {quoted(name)} has the shape {list(whole)}, "
            f"and the model takes {shape_text(shape)}"
        )
