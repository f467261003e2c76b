"""The package category_encoders.

Once fitted, each of its encoders is a table from a column's value to a few numbers. The encoder
itself fills that table, so its many settings and releases need no second implementation.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, FLOAT, STRING, Array, Builder, Val
from modelport.sources.sklearn.category_encoders import PACKAGE, categories_of, innermost
from modelport.sources.sklearn.steps import not_callable, op
from modelport.tabular import heads
from modelport.tabular.encoders import lookup, one_hot
from modelport.tabular.numerics import fail_where
from modelport.tabular.table import Table

_ENCODERS = """BackwardDifference BaseN Binary CatBoost Count CountTarget GLMM Gray Helmert
    JamesStein LeaveOneOut MEstimate OneHot Ordinal Polynomial Quantile RankHot Sum Summary Target
    WOE"""
_NAMES = [f"{name}Encoder" for name in _ENCODERS.split()] + ["NestedCVWrapper", "PolynomialWrapper"]
_NO_TABLES = {
    "HashingEncoder": "ONNX has none of hashlib's hashes",
    "MultiHotEncoder": "it splits its values. Use a CountVectorizer with binary=True",
}


@dataclass(frozen=True)
class _Answers:
    """What the encoder gives for each value of one column. The last row is for an unknown value."""

    keys: list[Any]
    rows: Array
    raises: Array

    def codes(self, b: Builder, x: Val) -> Val:
        x = b.cast(x, DOUBLE) if x.dtype == FLOAT else x
        codes = lookup(b, x, self.keys, default=len(self.keys))
        if not self.raises.any():
            return codes
        return fail_where(b, codes, b.Gather(self.raises, codes), "unknown_category")


@op(*(f"{PACKAGE}.{name}" for name in _NAMES))
def encoder(b: Builder, model: Any, *, table: Table) -> Table:
    inner = innermost(model)
    _check(inner)
    names, categories = list(inner.feature_names_in_), categories_of(model)
    usual = {
        name: (categories.get(name) or [np.nan])[0] if name in categories else 0 for name in names
    }
    first = _transformed(model, usual, names[0], [usual[names[0]]])
    outputs = list(first.columns)
    blocks = {
        place: table.column(b, names.index(name))
        for place, name in enumerate(outputs)
        if name in names and name not in categories
    }
    taken = set(blocks)
    for name, known in categories.items():
        x = table.column(b, names.index(name))
        answers = _ask(model, usual, name, known, x.dtype == STRING, len(outputs))
        given = answers.rows[~answers.raises]
        own = np.flatnonzero(~np.isclose(given, given[0], 0, 0, equal_nan=True).all(0))
        if taken & set(own):
            raise Refusal("one of its outputs depends on several columns")
        taken |= set(own)
        with b.layer(b.scoped(str(name))):
            codes = answers.codes(b, x)
            for run in np.split(own, np.flatnonzero(np.diff(own) > 1) + 1) if own.size else ():
                blocks[int(run[0])] = _rows_at(b, answers.rows[:, run], codes)
    for place in set(range(len(outputs))) - taken:
        constant = b.const(float(first.iloc[0, place]), DOUBLE)
        blocks[place] = b.full([b.dim(table.blocks[0], 0), 1], constant)
    has_names = getattr(model, "return_df", True)
    return Table(
        [blocks[k] for k in sorted(blocks)], list(map(str, outputs)) if has_names else None
    )


def _check(model: Any) -> None:
    if getattr(model, "feature_names_in_", None) is None:
        raise Refusal("it is not fitted")
    if reason := _NO_TABLES.get(type(model).__name__):
        raise Refusal(reason)
    if getattr(model, "composite_cols", None):
        raise Refusal("it encodes combinations of columns. Join those into one column first")
    not_callable("handle_unknown", model.handle_unknown)


def _transformed(model: Any, usual: dict[Any, Any], name: Any, values: list[Any]) -> Any:
    """The encoder's frame for rows that differ only in one column."""
    import pandas as pd

    cells = {key: values if key == name else [value] * len(values) for key, value in usual.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = model.transform(pd.DataFrame(cells, dtype=object))
    if hasattr(result, "iloc"):
        return result
    return pd.DataFrame(np.asarray(result), columns=model.get_feature_names_out())


def _ask(
    model: Any, usual: dict[Any, Any], name: Any, known: list[Any], is_text: bool, width: int
) -> _Answers:
    if odd := [key for key in known if not isinstance(key, (str, int, float, np.number, np.bool_))]:
        raise Refusal(f"the category {quoted(odd[0])} of {quoted(name)} has no ONNX form")
    if any(isinstance(key, str) for key in known):
        unknown: Any = "?" * (max(len(str(key)) for key in known) + 1)
    else:
        unknown = 2 * max((abs(float(key)) for key in known if np.isfinite(key)), default=0) + 2
    values = [*known, *[None] * is_text, np.nan, unknown]
    rows, raises = np.zeros((len(values), width)), np.zeros(len(values), bool)
    pending = [np.arange(len(values))]
    while pending:
        places = pending.pop()
        try:
            result = _transformed(model, usual, name, [values[place] for place in places])
        except ValueError:  # which is how it answers under handle_unknown="error" and its kin
            raises[places] = len(places) == 1
            pending += np.split(places, [max(len(places) - 3, len(places) // 2)]) * (
                len(places) > 1
            )
        else:
            rows[places] = result.to_numpy(float, na_value=np.nan)
    return _Answers(values[:-1], rows, raises)


def _rows_at(b: Builder, rows: Array, codes: Val) -> Val:
    is_one = rows == 1
    if rows.shape[1] > 1 and np.all(is_one | (rows == 0)) and np.all(is_one.sum(0) == 1):
        return one_hot(b, codes, is_one.argmax(0), DOUBLE)
    return b.Gather(b.const(rows), heads.flat(b, codes))
