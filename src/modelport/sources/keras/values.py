"""The Python values that Keras spells out in JSON: tuples, slices, arrays and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import ModelportError
from modelport.sources.keras.structure import Ref

MAX_DEPTH = 100


def decode(value: Any, depth: int = 0) -> Any:
    """`value` with each spelled-out value in its place. Tuples become lists."""
    if depth > MAX_DEPTH:
        raise ModelportError(f"the model's configuration is nested more than {MAX_DEPTH} deep")
    if isinstance(value, (list, tuple)):
        return [decode(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "ndarray" and "value" in value:  # as Keras 2.2 wrote it
        return decode(value["value"], depth + 1)
    config = value.get("config")
    match value.get("class_name"):
        case "__tuple__" | "TensorShape":
            items = value.get("items", config)
            return decode(items["value"] if isinstance(items, dict) else items, depth + 1)
        case "__keras_tensor__":
            spec = decode(config, depth + 1)
            name, call, index = spec["keras_history"]
            return Ref(str(name), int(call), int(index), tuple(spec["shape"]), spec["dtype"])
        case "__numpy__" | "__tensor__":
            spec = decode(config, depth + 1)
            is_text = str(spec["dtype"]).startswith(("str", "object", "bytes"))
            return np.array(spec["value"], object if is_text else spec["dtype"])
        case "__slice__":
            return as_slice(decode(config, depth + 1))
        case "__ellipsis__":
            return ...
        case "__bytes__":
            return value["config"]["value"]
    return {key: decode(item, depth + 1) for key, item in value.items()}


def as_slice(bounds: dict[str, Any]) -> slice:
    return slice(bounds["start"], bounds["stop"], bounds["step"])
