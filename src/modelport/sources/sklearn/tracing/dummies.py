"""The stand-in for the result of `get_dummies`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal
from modelport.ir import BOOL
from modelport.sources.sklearn.tracing import elements, recoding
from modelport.sources.sklearn.tracing.frames import Frame, Series, side_by_side
from modelport.sources.sklearn.tracing.session import refuse
from modelport.sources.sklearn.tracing.symbolic import (
    StandIn,
    combined,
    holds_stand_in,
)


class Dummies(StandIn):
    """What `get_dummies` makes. Its columns depend on the batch until `reindex` names them."""

    real_ = pandas.DataFrame

    def __init__(self, rest: Frame, encoded: dict[str, Series], dtype: Any) -> None:
        self.rest_, self.encoded_, self.dtype_ = rest, encoded, dtype  # `encoded` is by prefix
        self.filled_: set[str] = set()

    @staticmethod
    def among(parts: Sequence[Any]) -> Dummies:
        own = [part for part in parts if isinstance(part, Dummies)]
        rest = side_by_side([part.rest_ if isinstance(part, Dummies) else part for part in parts])
        return Dummies(
            rest, {k: v for part in own for k, v in part.encoded_.items()}, own[0].dtype_
        )

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_"):
            return super().__getattr__(name)
        return self.needed_()

    def __getitem__(self, key: Any) -> Any:
        if (
            not pandas.api.types.is_list_like(key)
            or not set(key) - set(self.columns) <= self.filled_
        ):
            self.needed_()
        return self.reindex(list(key), 0)

    @property
    def columns(self) -> Any:
        """Those of a batch without any category, for code that adds the missing ones as 0."""
        return self.rest_.columns

    def __contains__(self, label: Any) -> bool:
        return label in self.rest_

    def __setitem__(self, label: Any, value: Any) -> None:
        if not isinstance(label, str) or label in self.rest_ or holds_stand_in(value) or value != 0:
            self.needed_()
        self.filled_.add(label)

    def needed_(self, *_: Any, **__: Any) -> Any:
        refuse(
            "the columns of get_dummies depend on the batch. "
            "Follow it with reindex(columns=..., fill_value=0)"
        )

    def reindex(self, columns: Any, fill_value: Any = np.nan) -> Any:
        if fill_value != 0:
            self.needed_()
        result = self.rest_.copy()
        for label in (label for label in columns if label not in self.rest_):
            matches = [
                _is_spelled(column, str(label).removeprefix(prefix))
                for prefix, column in self.encoded_.items()
                if str(label).startswith(prefix)
            ]
            result[label] = reduce(np.logical_or, matches).astype(self.dtype_) if matches else 0
        return result[list(columns)]


def _is_spelled(column: Any, text: str) -> Any:
    x = column.value_
    if elements.is_text(x):
        return column == text
    if x.dtype == BOOL or elements.is_whole(x):
        return combined(recoding.spelled, column).where(column.notna(), "") == text
    raise Refusal("dummies of floats are named as pandas spells them, which is not supported")
