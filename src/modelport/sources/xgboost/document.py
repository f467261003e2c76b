"""Decodes an XGBoost file, with each tree's lists as arrays."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError
from modelport.core.files import read_text

_ARRAYS = {
    "left_children": np.int32,
    "right_children": np.int32,
    "split_indices": np.int32,
    "split_conditions": np.float32,
    "default_left": np.uint8,
    "sum_hessian": np.float32,
}
_STATISTICS = ("loss_changes", "parents")


def learner_of(source: Path | bytes) -> Any:
    if isinstance(source, Path):
        with source.open("rb") as file:
            head = file.read(4)
    else:
        head = source[:4]
    if head == b"binf":
        raise ModelportError(
            "this is XGBoost's retired binary format. Load it with XGBoost 1.6 to 3.0, "
            'and save it again: booster.save_model("model.json")'
        )
    if head.startswith(b"{L"):
        document = _from_ubjson(source.read_bytes() if isinstance(source, Path) else source)
    else:
        text = read_text(source) if isinstance(source, Path) else source
        document = json.loads(text, object_hook=_compact)
    learner = document.get("Model", document)["learner"]
    if "generic_param" in learner and "attributes" not in learner:
        raise ModelportError("this is the configuration of an XGBoost model, without its trees")
    return learner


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
        for key, dtype in _ARRAYS.items():
            entry[key] = np.array(entry.get(key, ()), dtype)
        has_vectors = int(entry["tree_param"].get("size_leaf_vector", 1)) > 1
        for key in _STATISTICS if has_vectors else (*_STATISTICS, "base_weights"):
            entry.pop(key, None)
        if not entry.get("categories_nodes"):
            entry.pop("split_type", None)
    return entry
