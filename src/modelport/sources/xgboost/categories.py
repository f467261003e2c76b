"""Turns the categorical columns of a DataFrame into the codes that the trees test."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, STRING, Builder
from modelport.tabular.encoders import lookup
from modelport.tabular.missing import NAN, NONE
from modelport.tabular.numerics import fail_where
from modelport.tabular.table import CATEGORIES, SEEN, Table


def stored(model: Any) -> dict[int, Any]:
    """The categories of each feature, which XGBoost saves since version 3.1."""
    entries = model.get("cats", {}).get("enc", ())
    return {i: entry for i, entry in enumerate(entries) if any(map(_is_filled, entry.values()))}


def _is_filled(part: Any) -> bool:
    return isinstance(part, list) and bool(part)


def as_codes(b: Builder, table: Table, model: Any, kinds: Sequence[str]) -> Table:
    if table.is_array and table.dtype != STRING:
        return table  # an array holds codes already
    known, columns = stored(model), {}
    for index in (i for i, kind in enumerate(kinds) if kind == "c"):
        x = table.column(b, index)
        levels: Any = table.levels.get(table.names[index]) if table.names else None
        if index in known and "offsets" not in known[index]:
            levels = known[index]["values"]
        elif index in known and x.dtype != STRING:
            raise Refusal(f"{table.title(index)} holds numbers, but its categories are text")
        elif index in known:
            shown = [] if levels is None else [levels]
            shown.append(np.unique(SEEN.of(x.value)))
            levels = _texts(known[index], shown, table.title(index))
        elif levels is None:
            continue
        else:
            b.note("The model holds no categories, so they are numbered as in the sample.")
        CATEGORIES.set(x.value, levels)
        gaps = [np.nan, None] if x.dtype == STRING else [np.nan]
        places = [-1] * len(gaps) + list(range(len(levels)))
        codes = lookup(b, x, [*gaps, *levels], places, default=-2)
        coded = b.Where(codes < 0, np.nan, b.cast(codes, FLOAT))
        columns[index] = fail_where(b, coded, codes < -1, "unknown_category")
    return table.replaced(b, columns) if columns else table


def _texts(entry: Any, shown: Sequence[Any], title: str) -> list[str]:
    content, offsets = np.array(entry["values"]).astype(np.uint8).tobytes(), entry["offsets"]
    if content.isascii():
        return [content[start:end].decode() for start, end in pairwise(offsets)]
    # XGBoost counts characters but stores bytes, which cuts the text short.
    for levels in shown:
        texts = [str(level) for level in levels if level not in ("", NAN, NONE)]
        lengths = ([len(text) for text in texts], [len(text.encode()) for text in texts])
        if "".join(texts).encode().startswith(content) and np.diff(offsets).tolist() in lengths:
            return texts
    raise Refusal(
        f"XGBoost saves categories outside ASCII cut short, as in {title}. "
        "Give a sample in which that column has all the categories of training"
    )
