"""The binary format that XGBoost wrote until 3.0, decoded into the shape of its JSON."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np

from modelport.ir import Array

_MARK = b"binf"
_NODE = np.dtype("<i4,<i4,<i4,<u4,<f4")  # parent, left, right, column and default, number
_STATISTICS = np.dtype("<f4,<f4,<f4,<i4")  # gain, sum of the Hessians, weight, unused


class _Stream(io.BytesIO):
    def fields(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def array(self, dtype: Any, count: int) -> Array:
        return np.frombuffer(self.read(count * np.dtype(dtype).itemsize), dtype, count)

    def counted(self, dtype: Any) -> Array:
        return self.array(dtype, *self.fields("Q"))

    def text(self) -> str:
        return self.counted("u1").tobytes().decode()


def parse(content: bytes) -> dict[str, Any]:
    stream = _Stream(content.removeprefix(_MARK))
    base, features, classes, has_attributes, major, minor, targets = stream.fields("fIii4xIII104x")
    objective, booster = stream.text(), {"name": stream.text()}
    model: dict[str, Any] = {}
    if booster["name"] == "gblinear":
        stream.fields("136x")
        model["weights"] = stream.counted("<f4")
    elif booster["name"] in ("gbtree", "dart"):
        count, parallel = stream.fields("Ii152x")
        model["gbtree_model_param"] = {"num_parallel_tree": max(parallel, 1)}
        model["trees"] = [_tree(stream) for _ in range(count)]
        model["tree_info"] = stream.array("<i4", count)
        if booster["name"] == "dart" and count:
            model["weight_drop"] = stream.counted("<f4").tolist()
    else:
        raise ValueError(f"it names the booster {booster['name']!r}")
    pairs = range(*stream.fields("Q")) if has_attributes else ()
    settings = {"base_score": repr(base), "num_feature": features, "num_class": classes}
    learner = {
        "learner_model_param": settings | {"num_target": max(targets, 1)},
        "objective": {"name": objective},
        "gradient_booster": booster | {"model": model},
        "attributes": {stream.text(): stream.text() for _ in pairs},
    }
    return {"learner": learner, "version": [major, minor]}  # before 1.0, both are 0


def _tree(stream: _Stream) -> dict[str, Array]:
    roots, size = stream.fields("iI140x")
    if roots > 1:
        raise ValueError(f"a tree has {roots} roots")
    nodes, statistics = stream.array(_NODE, size), stream.array(_STATISTICS, size)
    return {
        "left_children": nodes["f1"],
        "right_children": nodes["f2"],
        "split_indices": (nodes["f3"] & 0x7FFFFFFF).astype(np.int32),
        "default_left": nodes["f3"] >> 31,
        "split_conditions": nodes["f4"],
        "sum_hessian": statistics["f1"],
    }
