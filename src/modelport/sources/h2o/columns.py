"""From the columns of training to the row of numbers that a MOJO scores."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, INT64, STRING, Array, Builder, Val
from modelport.sources.h2o.mojo import Mojo
from modelport.tabular.encoders import lookup_spelled, one_hot
from modelport.tabular.inputs import Features
from modelport.tabular.table import Table

_PLAIN = ("AUTO", "Enum", "SortByResponse")


@dataclass(frozen=True)
class Rows:
    x: Val  # a level is its index, and a missing or unseen one is NaN
    offset: Val | None
    is_unchecked: bool = False  # the indices are the user's, and may be no level's

    def shifted(self, b: Builder, margins: Val) -> Val:
        return margins if self.offset is None else margins + b.cast(self.offset, margins.dtype)


def features(mojo: Mojo) -> Features:
    names, domains = _originals(mojo)
    names += [mojo.info["offset_column"]] if "offset_column" in mojo.info else []
    return Features(len(names), names, text=list(domains))


def rows(b: Builder, mojo: Mojo, table: Table) -> Rows:
    names, domains = _originals(mojo)
    offset = table.select(b, [-1]).matrix(b) if "offset_column" in mojo.info else None
    table = table.select(b, range(len(names)))
    holds_indices = table.is_array and table.dtype != STRING
    if is_plain(mojo) and holds_indices:
        return Rows(table.matrix(b), offset, is_unchecked=True)
    encoded, projected = {}, 0
    for index, levels in domains.items():
        column = table.column(b, index)
        with b.layer(names[index]):
            if holds_indices:
                column = b.cast(column, DOUBLE)
                is_known = (column >= 0) & (column < len(levels))
                codes = b.cast(b.Where(is_known, column, -1), INT64)
            else:
                codes = lookup_spelled(b, column, levels)
            encoded[index] = _encoded(b, mojo, codes, index, levels, projected)
        projected += len(levels)
    if _encoding(mojo) in ("OneHotExplicit", "Binary"):
        numeric = table.select(b, (i for i in range(len(names)) if i not in domains))
        x = Table([*numeric.blocks, *encoded.values()]).matrix(b)
    else:
        x = table.replaced(b, encoded).matrix(b)
    if x.size(1) != mojo.n_features:
        raise ValueError(f"its columns encode to {x.size(1)} features, not {mojo.n_features}")
    return Rows(x, offset)


def is_plain(mojo: Mojo) -> bool:
    """Whether the model takes a level as its index."""
    return _encoding(mojo) in _PLAIN


def _encoding(mojo: Mojo) -> str:
    return mojo.info.get("_genmodel_encoding", "AUTO")


def _originals(mojo: Mojo) -> tuple[list[str], dict[int, list[str]]]:
    """The features before H2O encoded them, and the levels of those that are categorical."""
    if is_plain(mojo) or "_n_orig_names" not in mojo.info:
        domains = {i: mojo.domains[i] for i in range(mojo.n_features) if i in mojo.domains}
        return mojo.columns[: mojo.n_features], domains
    special = mojo.columns[mojo.n_features :]
    names: list[str] = []
    domains = {}
    for index, name in enumerate(mojo.texts("_orig_names", int(mojo.info["_n_orig_names"]))):
        if name not in special:
            if count := int(mojo.info.get(f"_m_orig_domain_values_{index}", 0)):
                domains[len(names)] = mojo.texts(f"_orig_domain_values_{index}", count)
            names.append(name)
    return names, domains


def _encoded(b: Builder, mojo: Mojo, codes: Val, index: int, levels: list[str], start: int) -> Val:
    """The features for level indices, among which -1 is missing."""
    count = len(levels)
    values: Array | list[int]
    match _encoding(mojo):
        case plain if plain in _PLAIN:
            numbers = b.cast(codes, DOUBLE)
            return b.Where(numbers < 0, np.nan, numbers)
        case "OneHotExplicit":
            return one_hot(b, codes, [*range(count), -1], DOUBLE)
        case "Binary":
            return b.cast(b.Mod((codes + 1) / 2 ** np.arange(count.bit_length()), 2), DOUBLE)
        case "Eigen":
            values = mojo.numbers("_orig_projection_array")[start + np.arange(count)].astype("f4")
        case "LabelEncoder":
            is_whole = re.compile(r"[+-]?[0-9]{1,9}").fullmatch
            values = [int(level) if is_whole(level) else i for i, level in enumerate(levels)]
        case "EnumLimited":
            kept = {level: place for place, level in enumerate(mojo.domains[index])}
            values = np.array([kept.get(level, kept.get("other", np.nan)) for level in levels])
        case other:
            raise Refusal(f"the categorical encoding {quoted(other)} is not supported")
    return b.Gather(b.const(np.append(values, np.nan), DOUBLE), codes)
