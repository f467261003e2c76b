"""What an encoder of the package category_encoders knows of its columns."""

from __future__ import annotations

from typing import Any

from modelport.tabular.encoders import is_text
from modelport.tabular.missing import is_missing

PACKAGE = "category_encoders"


def is_encoder(estimator: Any) -> bool:
    return type(estimator).__module__.startswith(f"{PACKAGE}.")


def innermost(encoder: Any) -> Any:
    """A wrapper's first fitted encoder, which sees the same columns as the wrapper."""
    inner = [*getattr(encoder, "feature_encoders", {}).values()]
    inner += getattr(encoder, "encoder_list", None) or []
    inner += [encoder.feature_encoder] if hasattr(encoder, "feature_encoder") else []
    return innermost(inner[0]) if inner else encoder


def categories_of(encoder: Any) -> dict[Any, list[Any]]:
    """For each encoded column, the values that it saw in training, without the missing ones."""
    encoder = innermost(encoder)
    mapping = (getattr(encoder, "ordinal_encoder", None) or encoder).mapping or {}
    if isinstance(mapping, list):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    found = {}
    for column in encoder.cols:
        table, merged = mapping.get(column, {}), dict[Any, Any]()
        for name in ("min_group_lumping_", "_min_group_categories"):
            merged |= dict(getattr(encoder, name, {}).get(column, {}))
        # Rare values are merged into a group, whose name is no value of the column.
        groups = set(merged.values())
        keys = [*merged, *(key for key in getattr(table, "index", table) if key not in groups)]
        found[column] = [key for key in dict.fromkeys(keys) if not is_missing(key)]
    return found


def text_columns(encoder: Any) -> set[int]:
    names = list(getattr(innermost(encoder), "feature_names_in_", ()))
    categories = categories_of(encoder) if names else {}
    return {place for place, name in enumerate(names) if is_text(categories.get(name, []))}
