"""Extended isolation forests, whose forks are hyperplanes.

A tree is the number of features, and then its nodes in the order of a heap. Each has its number
and its kind, and then a normal and a point, or as a leaf the count of its rows.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import INT64, Array, Builder, Val
from modelport.ops.special import exp2
from modelport.sources.h2o.columns import Rows
from modelport.sources.h2o.decisions import Result
from modelport.sources.h2o.mojo import Mojo
from modelport.tabular.heads import Prediction

_EULER = 0.5772156649  # as far as H2O spells it


@dataclass
class _Node:
    children: list[int]  # a leaf leads to itself
    depth: int
    plane: Array  # the normal and the point
    length: float = 0.0


def predict(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    nodes: list[_Node] = []
    roots = []
    for index in range(int(mojo.info["ntrees"])):
        name = f"trees/t{index:02}.bin"
        roots.append(len(nodes))
        try:
            nodes += _tree(mojo, mojo.blob(name), len(nodes))
        except (struct.error, ValueError, KeyError) as error:
            raise ModelportError(f"the MOJO's tree {quoted(name)} is damaged") from error
    planes = np.stack([node.plane for node in nodes], 1).astype(rows.x.dtype.numpy())
    normals, points = (
        b.buffer(b.scoped("normals"), planes[0]),
        b.buffer(b.scoped("points"), planes[1]),
    )
    children = b.const(np.ravel([node.children for node in nodes]))
    x, at = (
        b.unsqueeze(rows.x, [1]),
        b.Expand(np.array(roots), b.vector(b.dim(rows.x, 0), len(roots))),
    )
    for _ in range(max(node.depth for node in nodes)):
        side = _sum_in_order(b, (x - b.Gather(points, at)) * b.Gather(normals, at))
        at = b.Gather(children, at * 2 + 1 - b.cast(side <= 0, INT64))  # so NaN goes right
    lengths = b.Gather(b.const(np.array([node.length for node in nodes])), at)
    mean = b.declare(_sum_in_order(b, lengths) / float(len(roots)), shape=rows.x.dims[:1])
    score = exp2(b, -mean / _usual_length(int(mojo.info["sample_size"])))
    return Prediction(score, scores=score, is_detector=True), {"mean_length": mean}


def _sum_in_order(b: Builder, x: Val) -> Val:
    return b.CumSum(x, x.rank - 1)[..., -1]


def _usual_length(count: int) -> float:
    """The mean depth of a failed search in a binary tree of so many rows."""
    if count <= 2:
        return float(count == 2)
    return float(2 * (np.log(count - 1) + _EULER) - 2 * (count - 1) / count)


def _tree(mojo: Mojo, content: bytes, first: int) -> list[_Node]:
    order, width = ">" if mojo.info.get("endianness") == "BIG_ENDIAN" else "<", mojo.n_features
    if struct.unpack_from(f"{order}i", content) != (width,):
        raise ValueError("its planes do not have the model's features")
    nodes: dict[int, _Node] = {}
    at, awaited = 4, {0}
    while awaited:
        number, kind = struct.unpack_from(f"{order}ic", content, at)
        awaited.remove(number)
        at, depth = at + 5, (number + 1).bit_length() - 1
        if kind == b"N":
            plane = np.frombuffer(content, f"{order}f8", 2 * width, at).reshape(2, width)
            nodes[number] = _Node([2 * number + 1, 2 * number + 2], depth, plane)
            awaited.update(nodes[number].children)
            at += plane.nbytes
        elif kind == b"L":
            length = depth + _usual_length(*struct.unpack_from(f"{order}i", content, at))
            nodes[number] = _Node([number, number], depth, np.zeros((2, width)), length)
            at += 4
        else:
            raise ValueError("a node is neither a fork nor a leaf")
    places = {number: place for place, number in enumerate(nodes, first)}
    for node in nodes.values():
        node.children = [places[child] for child in node.children]
    return list(nodes.values())
