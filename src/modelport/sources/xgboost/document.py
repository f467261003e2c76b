"""Decodes an XGBoost file, with each tree's lists as arrays."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError
from modelport.core.files import read_text
from modelport.formats.releases import Release, release_of
from modelport.sources.xgboost import binary

_ARRAYS = {
    "left_children": np.int32,
    "right_children": np.int32,
    "split_indices": np.int32,
    "split_conditions": np.float32,
    "default_left": np.uint8,
    "sum_hessian": np.float32,
}
_BINARY_HEADER = 136  # bytes, most of them zeros
_STATISTICS = ("loss_changes", "parents")


def parse(source: Path | bytes) -> tuple[Any, Release]:
    """The learner, and the release that saved it."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            head = file.read(_BINARY_HEADER)
    else:
        head = source[:_BINARY_HEADER]
    if b"\0" in head:
        content = source.read_bytes() if isinstance(source, Path) else source
        document = _from_ubjson(content) if head.startswith(b"{L\0") else binary.parse(content)
    else:
        text = read_text(source) if isinstance(source, Path) else source
        document = json.loads(text, object_hook=_compact)
    document = document.get("Model", document)
    learner = document["learner"]
    if "generic_param" in learner and "attributes" not in learner:
        raise ModelportError("this is the configuration of an XGBoost model, without its trees")
    if not (release := release_of(document["version"])):
        raise ValueError("its version is no list of numbers")
    return learner, release


def _from_ubjson(content: bytes) -> Any:
    import ubjson

    # A counted list of nulls or booleans takes no bytes, so it could be of any length.
    if re.search(rb"[\[{]\$[ZTFN]#[lL]", content):
        raise ValueError("it holds a list that XGBoost never writes")
    try:
        return ubjson.loadb(content, object_hook=_compact, no_bytes=True)
    except ubjson.DecoderException as error:
        raise ValueError(error.args[0]) from error
    except MemoryError as error:
        raise ValueError("it states a list that is longer than the file") from error


def _compact(entry: dict[str, Any]) -> dict[str, Any]:
    """Shrinks each tree as it is decoded, so that the lists of all are never held at once."""
    if "left_children" in entry:
        if None in entry["split_conditions"]:
            raise ValueError("a threshold or a leaf is null")
        for key, dtype in _ARRAYS.items():
            entry[key] = np.array(entry.get(key, ()), dtype)
        has_vectors = int(entry["tree_param"].get("size_leaf_vector", 1)) > 1
        for key in _STATISTICS if has_vectors else (*_STATISTICS, "base_weights"):
            entry.pop(key, None)
        if not entry.get("categories_nodes"):
            entry.pop("split_type", None)
    return entry
