"""Weights stored as 8-bit or 4-bit integers, with all arithmetic still in floating point.

Each weight is quantised when it is written, so a model of any size needs little memory.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from modelport.ir import FLOAT, FLOAT16, INT8, DataType, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.tensors import Array, Deferred
from modelport.ir.traversal import all_nodes
from modelport.precision.chunks import CHUNK, chunks, mapped

MIN_SIZE = 1024  # elements; a smaller weight is not worth its error
BLOCK = 32  # 4-bit weights that share a scale
_SHRINKS = (1.0, 0.94, 0.88, 0.82)  # a narrower range clips the extremes and resolves the rest

Stored = tuple[Val, Val, dict[str, int]]  # codes, scales, and the attributes that decode them


def weight_axes(node: Node) -> dict[int, int]:
    """The inputs that hold a layer's weights, each with the axis of its output channels."""
    match node.op_type:
        case "Conv":
            axes = {1: 0}
        case "ConvTranspose":
            axes = {1: 1}
        case "Gemm":
            axes = {1: 0 if node.attrs.get("transB") else 1}
        case "MatMul":
            axes = {1: -1}
        case "GRU" | "LSTM" | "RNN":
            axes = {1: 1, 2: 1}
        case "Gather" if node.attrs.get("axis", 0) == 0:
            axes = {0: 0}
        case _:
            axes = {}
    return {index: axis for index, axis in axes.items() if _is_weight(node.inputs[index])}


def _is_weight(x: Val) -> bool:
    return x.value.is_initializer() and x.dtype in (FLOAT, FLOAT16) and x.rank >= 2


def compress(
    model: Program, kept: Collection[ir.Node], bits: int, only: Collection[str] | None = None
) -> int:
    """Change the model in place, and count the weights. Only matrix products get 4 bits."""
    b = Editor(model)
    stored: dict[tuple[Val, int, bool], Stored] = {}
    for source in list(all_nodes(model.graph)):
        node = Node(b, source)
        if source in kept or (only is not None and node.op_type not in only):
            continue
        for index, axis in weight_axes(node).items():
            w, axis = node.inputs[index], axis % node.inputs[index].rank
            in_blocks = bits == 4 and node.op_type in ("Gemm", "MatMul") and w.rank == 2
            key = w, axis, in_blocks
            if key not in stored and np.prod(w.dims) >= MIN_SIZE:
                found = _in_blocks(b, w, 1 - axis) if in_blocks else by_channel(b, w, axis)
                stored |= {key: found} if found else {}
            if key in stored:
                with b.at(source):
                    _read_from(b, node, index, *stored[key])
    b.finish()
    if not stored and only is None:
        b.note("This model has no weights that are large enough to be quantised.")
    return len(stored)


def _read_from(b: Editor, node: Node, index: int, codes: Val, scale: Val, attrs: Any) -> None:
    if node.op_type != "Gather":
        node.node.replace_input_with(index, b.DequantizeLinear(codes, scale, **attrs).value)
        return
    # Only the rows that are looked up are decoded.
    ids, trailing = node.inputs[1], range(1 - codes.rank, 0)
    rows = b.cast(b.Gather(codes, ids), scale.dtype) * b.unsqueeze(b.Gather(scale, ids), trailing)
    b.replace(node.node, [rows])


def _usable(scale: Array, dtype: Any) -> Array:
    """The scale as it will be stored, and never zero."""
    rounded: Array = scale.astype(dtype)
    tiny = np.finfo(dtype).smallest_subnormal
    return np.where(np.abs(rounded) < tiny, tiny, rounded).astype(np.float32)


def by_channel(b: Editor, w: Val, axis: int, least_scales: Any = 0) -> Stored | None:
    tensor, others = w.value.const_value, tuple(i for i in range(w.rank) if i != axis)
    assert tensor is not None
    tops = [np.abs(rows).max(others, keepdims=True) for _, rows in chunks(tensor)]
    top = np.max(tops, 0) if axis else np.concatenate(tops)
    if not np.isfinite(top).all():
        return None
    steps = np.maximum(top.astype(np.float32).ravel() / 127, least_scales).reshape(top.shape)
    scales = _usable(steps, w.dtype.numpy())

    def codes(place: slice, rows: Array) -> Array:
        return np.asarray(np.clip(np.rint(rows / (scales if axis else scales[place])), -127, 127))

    return (
        b.buffer(f"{w.name}_quantized", mapped(tensor, codes, INT8)),
        b.buffer(f"{w.name}_scale", scales.ravel().astype(w.dtype.numpy())),
        {"axis": axis},
    )


def _blocks(axis: int, w: Array) -> tuple[Array, Array]:
    """Codes from -8 to 7 and scales, with the least squared error among a few ranges."""
    rows = np.moveaxis(w, axis, 0).astype(np.float32)
    padded = np.pad(rows, ((0, -len(rows) % BLOCK), (0, 0))).reshape(-1, BLOCK, rows.shape[1])
    extreme = np.take_along_axis(padded, np.abs(padded).argmax(1, keepdims=True), 1)

    def codes(scale: Array) -> Array:
        return np.asarray(np.clip(np.rint(padded / scale), -8, 7))

    options = np.array([_usable(extreme * (shrink / -8), w.dtype) for shrink in _SHRINKS])
    errors = [np.square(codes(s) * s - padded).sum(1, keepdims=True) for s in options]
    best = np.choose(np.argmin(errors, 0), options)
    chosen = codes(best).reshape(-1, rows.shape[1])[: len(rows)].astype(np.int8)
    return np.moveaxis(chosen, 0, axis), np.moveaxis(best[:, 0], 0, axis)


def _in_blocks(b: Editor, w: Val, axis: int) -> Stored | None:
    tensor = w.value.const_value
    assert tensor is not None
    if not all(np.isfinite(rows).all() for _, rows in chunks(tensor)):
        return None

    def part(index: int, dtype: DataType, shape: list[int]) -> Deferred:
        def compute(array: Array) -> Array:
            strips = np.array_split(array, min(array.size // CHUNK + 1, w.size(1 - axis)), 1 - axis)
            return np.concatenate([_blocks(axis, strip)[index] for strip in strips], 1 - axis)

        return Deferred(compute, [tensor], dtype, shape)

    sizes = [w.size(0), w.size(1)]
    blocks = [-(-size // BLOCK) if i == axis else size for i, size in enumerate(sizes)]
    return (
        b.buffer(f"{w.name}_quantized", part(0, DataType.INT4, sizes)),
        b.buffer(f"{w.name}_scale", part(1, w.dtype, blocks)),
        {"axis": axis, "block_size": BLOCK},
    )
