"""Follows dimensions through the small integer tensors that compute shapes.

The *elements* of such a tensor are an object array of sizes, symbols and None for the unknown.
They give Reshape and its kin a shape where ONNX's own inference sees only a run-time input.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.ir.annotations import ELEMENTS
from modelport.ir.evaluation import MOVEMENT
from modelport.ir.tensors import Array
from modelport.ir.types import INT32, INT64, Dim, Shape, is_static
from modelport.ir.val import Val

MAX_ELEMENTS = 64

Partial = tuple[Dim | None, ...]
Inputs = Sequence[Any]  # Vals, and None for omitted ones


def _is_small(shape: Sequence[Any] | None) -> bool:
    return shape is not None and is_static(shape) and math.prod(shape) <= MAX_ELEMENTS


@dataclass(frozen=True)
class _Shifted:
    """A symbol plus a number, as in (H - 1) * 2 + 2. It may be negative, so it is no size."""

    symbol: Dim
    offset: int


def elements(x: Val) -> Array | None:
    """What is known of each element of a small integer tensor."""
    known = _terms(x)
    if known is None or x.is_const:
        return known
    sizes = [None if isinstance(term, _Shifted) else term for term in known.flat]
    return np.array(sizes, object).reshape(known.shape)


def _terms(x: Val) -> Array | None:
    if x.value.dtype not in (INT32, INT64) or not _is_small(x.shape):
        return None
    if (array := x.const) is not None:
        return array.astype(object)
    known: Array | None = ELEMENTS.of(x.value)
    return np.full(x.dims, None, object) if known is None else known  # type: ignore[type-var]


def _vector(x: Val | None) -> list[Any] | None:
    known = None if x is None else elements(x)
    return None if known is None else known.ravel().tolist()


class Product(str):
    """The anonymous symbol for a number times other symbols, such as 49 * N."""

    factor: int
    symbols: tuple[str, ...]

    @classmethod
    def of(cls, factor: int, symbols: Sequence[str]) -> Dim:
        if not symbols or not factor or (factor == 1 and len(symbols) == 1):
            return symbols[0] if symbols and factor else factor
        product = cls(f"?{factor}*{sorted(symbols)}")
        product.factor, product.symbols = factor, tuple(symbols)
        return product


class _Capped(str):
    """The anonymous symbol for the smaller of a symbol and a number above 1."""

    symbol: str

    @classmethod
    def of(cls, symbol: str, cap: int) -> _Capped:
        capped = cls(f"?min({symbol!r}, {cap})")
        capped.symbol = symbol
        return capped


def _larger(x: Dim | None, y: Dim | None) -> Dim | None:
    """A symbol broadcasts with its capped form only where the two are equal."""
    pairs = ((x, y), (y, x))
    return next((a for a, z in pairs if isinstance(z, _Capped) and z.symbol == a), None)


def _sum(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    """The sizes of a sum such as `tokens + positions[:length]` that ONNX leaves open."""
    shapes = [x.shape for x in inputs]
    if len(shapes) != 2 or None in shapes:
        return None
    return tuple(map(_larger, *_aligned(*shapes)))


def _aligned(*shapes: Sequence[Dim | None]) -> list[list[Dim | None]]:
    rank = max(map(len, shapes))
    return [[*[1] * (rank - len(dims)), *dims] for dims in shapes]


def _factored(dims: Sequence[Any]) -> tuple[int, Counter[str]]:
    factor = math.prod(d if isinstance(d, int) else getattr(d, "factor", 1) for d in dims)
    return factor, Counter(
        s for d in dims if isinstance(d, str) for s in getattr(d, "symbols", (d,))
    )


def _arithmetic(op_type: str, x: Dim | None, y: Dim | None) -> Dim | None:
    if isinstance(x, int) and isinstance(y, int):
        if op_type == "Div":
            return x // y if x >= 0 < y else None
        result = {"Add": x + y, "Sub": x - y, "Mul": x * y}[op_type]
        return result if abs(result) < 2**31 else None
    neutral = 0 if op_type in ("Add", "Sub") else 1
    if y == neutral:
        return x
    if x == neutral and op_type in ("Add", "Mul"):
        return y
    if op_type in ("Mul", "Div") and not any(isinstance(d, int) and d < 0 for d in (x, y)):
        return quotient((x, y), ()) if op_type == "Mul" else quotient((x,), (y,))
    return 0 if op_type == "Sub" and x is not None and x == y else None


def _term_arithmetic(op_type: str, x: Any, y: Any) -> Any:
    is_plain = not isinstance(x, _Shifted) and not isinstance(y, _Shifted)
    if is_plain and (result := _arithmetic(op_type, x, y)) is not None:
        return result
    if x is None or y is None:
        return None
    if isinstance(x, int) and op_type in ("Add", "Mul"):
        x, y = y, x
    if isinstance(x, int):
        return None
    left, right = (t if isinstance(t, _Shifted) else _Shifted(t, 0) for t in (x, y))
    if not isinstance(y, int):
        is_same = op_type == "Sub" and left.symbol == right.symbol
        return left.offset - right.offset if is_same else None
    if op_type == "Div" or (op_type == "Mul" and y < 1):
        return None
    symbol = _arithmetic("Mul", left.symbol, y) if op_type == "Mul" else left.symbol
    offset = _arithmetic(op_type, left.offset, y)
    if symbol is None or not isinstance(offset, int):
        return None
    return _Shifted(symbol, offset) if offset else symbol


def output_elements(op_type: str, inputs: Inputs, attrs: dict[str, Any]) -> list[Array] | None:
    """The elements of each output of a node whose outputs are small integer tensors."""
    if op_type == "Shape" and (shape := inputs[0].shape) is not None:
        return [np.array(shape[attrs.get("start", 0) : attrs.get("end")], object)]
    if op_type == "Size" and (shape := inputs[0].shape) is not None:
        return [np.array(quotient(shape, ()), object)]
    if op_type == "ReduceProd" and (factors := elements(inputs[0])) is not None:
        is_whole = factors.ndim == 1 and not attrs.get("noop_with_empty_axes")
        if not is_whole or any(isinstance(d, int) and d < 0 for d in factors):
            return None
        product = np.array([quotient(factors.tolist(), ())], object)
        return [product if attrs.get("keepdims", 1) else product.reshape(())]
    if op_type == "Where":
        return _chosen(*inputs)
    if op_type not in MOVEMENT and op_type not in ("Cast", "Add", "Sub", "Mul", "Div"):
        return None
    data = len(inputs) if op_type == "Concat" or op_type not in MOVEMENT else 1
    known = [_terms(x) for x in inputs[:data]]
    if any(k is None for k in known) or not all(x is None or x.is_const for x in inputs[data:]):
        return None
    if op_type == "Cast":
        fits = all(not isinstance(e, int) or abs(e) < 2**31 for e in np.ravel(known[0]))  # type: ignore[arg-type]
        return known if fits else None  # type: ignore[return-value]
    if op_type in MOVEMENT:
        result = MOVEMENT[op_type](*known, *(x and x.const for x in inputs[data:]), **attrs)
    else:
        result = np.frompyfunc(lambda x, y: _term_arithmetic(op_type, x, y), 2, 1)(*known)
    return [np.array(part, object) for part in (result if op_type == "Split" else [result])]


def _chosen(condition: Val, x: Val, y: Val) -> list[Array] | None:
    """As where PyTorch's `expand` turns each -1 among its sizes into 1."""
    test = condition.producer
    if test is None or test.op_type != "Equal":
        return None
    known = [elements(operand) for operand in (*test.inputs, x, y)]
    if any(own is None for own in known):
        return None

    def choose(left: Dim | None, right: Dim | None, yes: Any, no: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            return yes if left == right else no
        return no if isinstance(left, str) and isinstance(right, int) and right < 0 else None

    return [np.array(np.frompyfunc(choose, 4, 1)(*known), object)]


def quotient(whole: Sequence[Dim | None], part: Sequence[Dim | None]) -> Dim | None:
    """The product of `whole` over the product of `part`, if it is sure to be whole."""
    if None in whole or None in part:
        return None
    (above, symbols), (below, cancelled) = _factored(whole), _factored(part)
    symbols.subtract(cancelled)
    if below == 0 or above % below or -symbols or symbols.total() > 8:
        return None
    return Product.of(above // below, list(symbols.elements()))


def multiples(sizes: Val, dims: Sequence[Dim | None]) -> list[int] | None:
    """How many whole times each of the sizes holds its dimension, if that is sure for all."""
    known = _vector(sizes)
    if known is None or len(known) != len(dims):
        return None
    found = [quotient((size,), (dim,)) for size, dim in zip(known, dims, strict=True)]
    whole = [factor for factor in found if isinstance(factor, int) and factor > 0]
    return whole if len(whole) == len(found) else None


def _reshape(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    source, target = inputs[0].shape, _vector(inputs[1])
    if target is None:
        return None
    if not attrs.get("allowzero"):
        target = [(source[i] if source else None) if d == 0 else d for i, d in enumerate(target)]
    return reshaped(source, target)


def reshaped(source: Shape | None, target: Sequence[Dim | None]) -> Partial:
    """The target of a reshape, with its -1 or its one unknown size worked out where it can be."""
    fixed = [dim for dim in target if dim not in (-1, None)]
    alone = source is not None and len(fixed) == len(target) - 1
    rest = quotient(source or (), fixed) if alone else None
    return tuple(rest if dim in (-1, None) else dim for dim in target)


def _expand(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    source, target = inputs[0].shape, _vector(inputs[1])
    if source is None or target is None:
        return None

    def broadcast(x: Dim | None, y: Dim | None) -> Dim | None:
        if x == 1 or (isinstance(y, int) and y != 1):
            return y
        return x if y in (1, x) or isinstance(x, int) else _larger(x, y)

    return tuple(map(broadcast, *_aligned(source, target)))


def _filled(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    target = _vector(inputs[0])
    return None if target is None else tuple(target)


def _tile(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    source, repeats = inputs[0].shape, _vector(inputs[1])
    if source is None or repeats is None:
        return None
    return tuple(quotient(pair, ()) for pair in zip(source, repeats, strict=True))


def _range(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    start, limit, delta = map(_vector, inputs)
    return tuple(limit) if start == [0] and delta == [1] and limit else None


def _flatten(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    source, axis = inputs[0].shape, attrs.get("axis", 1)
    return None if source is None else (quotient(source[:axis], ()), quotient(source[axis:], ()))


def _padded(inputs: Inputs) -> list[Any]:
    return [*inputs, None, None, None][:4]


def _changed_axes(source: Shape, axes: Val | None, count: int) -> list[int] | None:
    chosen = list(range(count)) if axes is None else _vector(axes)
    if chosen is None or not all(isinstance(axis, int) for axis in chosen):
        return None
    return [axis % len(source) for axis in chosen]


def _slice(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    x, starts, ends, axes = _padded(inputs)
    if x.shape is None:
        return None
    first = _vector(starts)
    changed = _changed_axes(x.shape, axes, len(x.shape) if first is None else len(first))
    dims = [None if changed is None or i in changed else d for i, d in enumerate(x.shape)]
    is_forward = len(inputs) < 5 or inputs[4] is None or _vector(inputs[4]) == [1]
    if changed and first == [0] and is_forward:
        [end], size = _vector(ends) or [None], x.shape[changed[0]]
        if isinstance(end, str) and isinstance(size, int) and size > 1:
            dims[changed[0]] = _Capped.of(end, size)
    return tuple(dims)


def _pad(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    x, pads, _, axes = _padded(inputs)
    amounts = _vector(pads)
    if x.shape is None:
        return None
    changed = amounts and _changed_axes(x.shape, axes, len(amounts) // 2)
    if not amounts or not changed:
        return (None,) * len(x.shape)
    dims = list(x.shape)
    for i, axis in enumerate(changed):
        added = _arithmetic("Add", amounts[i], amounts[i + len(changed)])
        dims[axis] = _arithmetic("Add", dims[axis], added)
    return tuple(dims)


def _resize(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    x, _, scales, sizes = _padded(inputs)
    if x.shape is None or attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return None
    dims, axes = list(x.shape), attrs.get("axes", range(len(x.shape)))
    targets = _vector(sizes)
    if targets is None and scales is not None and scales.is_const and scales.const.size:
        targets = [
            quotient((dims[axis], int(scale)), ()) if scale.is_integer() else None
            for axis, scale in zip(axes, scales.const.tolist(), strict=True)
        ]
    for axis, target in zip(axes, targets or [None] * len(axes), strict=True):
        dims[axis] = target
    return tuple(dims)


def _pool(inputs: Inputs, attrs: dict[str, Any]) -> Partial | None:
    """ONNX's inference counts a last window that starts in the padding; runtimes drop it."""
    source = inputs[0].shape
    if source is None or not attrs.get("ceil_mode") or attrs.get("auto_pad", "NOTSET") != "NOTSET":
        return None
    dims, rank = list(source[:2]), len(source) - 2
    ones, pads = [1] * rank, attrs.get("pads", [0] * 2 * rank)
    for i, size in enumerate(source[2:]):
        stride = attrs.get("strides", ones)[i]
        span = (attrs["kernel_shape"][i] - 1) * attrs.get("dilations", ones)[i] + 1
        if isinstance(size, int):
            count = -((span - size - pads[i] - pads[i + rank]) // stride) + 1
            dims.append(count - ((count - 1) * stride >= size + pads[i]))
        else:
            dims.append(None)
    return tuple(dims)


SHAPE_RULES: dict[str, Callable[[Inputs, dict[str, Any]], Partial | None]] = {
    "Add": _sum,
    "AveragePool": _pool,
    "ConstantOfShape": _filled,
    "Expand": _expand,
    "Flatten": _flatten,
    "LpPool": _pool,
    "MaxPool": _pool,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Tile": _tile,
}


def counts_through(indices: Val, x: Val, axis: int = 0) -> bool:
    """Whether the indices are known to be 0, 1 and so on, one for each place on an axis of `x`."""
    if not x.shape or indices.shape != (x.dims[axis],):
        return False
    if indices.is_const:
        return indices.ints("") == list(range(indices.size(0)))
    steps = indices.producer
    if steps is None or steps.op_type != "Range":
        return False
    return bool(steps.inputs[0].const == 0 and steps.inputs[2].const == 1)
