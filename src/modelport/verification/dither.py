"""Measures what rounding does to a model, with a twin that rounds a little differently each run.

Wherever the model rounds, the twin adds an error of that size. The errors follow from one more
input, the seed, since runtimes lack the random operators at some opsets. Seed 0 adds none.
"""

from __future__ import annotations

import numpy as np

from modelport.catalog.running import BYTES, FULL, Arithmetic
from modelport.ir import FLOAT, Array, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.verification.arithmetic import SHORT_FLOATS, is_integer_layer

SEED = "modelport_dither_seed"
# Rounding to a step leaves an error with a variance of 1/12 of its square. These are the heights,
# in steps, of a sine that does the same: by itself, before a rounding, and added to a stored code.
ALONE, BEFORE_ROUNDING, ON_A_CODE = 0.41, 0.13, 0.5043
FOR_A_LAYER = 0.5176  # twice the variance, where the weights must stand for the activations too

_PRODUCTS = {"Conv", "ConvTranspose", "Einsum", "GRU", "Gemm", "LSTM", "MatMul", "RNN"}
_ROUNDING = _PRODUCTS | {"Add", "Cast", "Div", "Exp", "Gelu", "Log", "Mul", "Pow", "Sigmoid", "Sub"}
_ROUNDING |= {"BatchNormalization", "LayerNormalization", "ReduceMean", "ReduceSum", "Softmax"}
_ROUNDING |= {"Attention", "AveragePool", "Cos", "GlobalAveragePool", "Sin", "Sqrt", "Sum", "Tanh"}


def seeds(count: int) -> Array:
    return np.random.default_rng(0).uniform(2e3, 4e3, count)


def twin_of(model: Program, *, with_weights: bool, unseen: Arithmetic = FULL) -> Program:
    """`with_weights` counts the rounding of stored weights, which two sides may have in common.

    `unseen` is a type that the framework computes in, though the graph shows float32.
    """
    twin = model.copy()
    nodes = list(all_nodes(twin.graph))
    b = _Ditherer(twin, with_weights, unseen)
    for node in nodes:
        with b.at(node):
            b.disturb(Node(b, node))
    return b.finish()


def _origin(x: Val) -> str:
    return x.producer.op_type if x.producer else ""


def _is_stored(x: Val) -> bool:
    """A weight, or rows of one."""
    while x.producer and _origin(x) in ("Cast", "DequantizeLinear", "Gather", "Transpose"):
        x = x.producer.inputs[0]
    return x.is_const


class _Ditherer(Editor):
    def __init__(self, model: Program, with_weights: bool, unseen: Arithmetic) -> None:
        super().__init__(model)
        self._with_weights, self._unseen = with_weights, unseen
        self._rng = np.random.default_rng(0)
        seed = ir.Value(name=SEED, type=ir.TensorType(FLOAT), shape=())
        model.graph.inputs.append(seed)
        self._seed = Val(self, seed)

    def disturb(self, node: Node) -> None:
        # No input is replaced until all are judged, since each is judged beside the others.
        changed = {
            index: self.cast(moved, x.dtype)
            for index, x in enumerate(node.inputs)
            if x is not None and x.value.dtype is not None
            if (moved := self._moved(node, index, x)) is not None
        }
        for index, x in changed.items():
            node.node.replace_input_with(index, x.value)

    def _moved(self, node: Node, index: int, x: Val) -> Val | None:
        if x.dtype.is_integer():
            height = FOR_A_LAYER if node.op_type.startswith(("QLinear", "QGemm")) else ON_A_CODE
            return self._code(x, height) if self._holds_codes(node, x) else None
        if not x.dtype.is_floating_point():
            return None
        if _origin(x) == "DequantizeLinear" and _is_stored(x):
            return self._weight(x) if self._with_weights else None
        if node.op_type == "QuantizeLinear" and index == 0:
            step = self.ReduceMean(self.cast(node.inputs[1], FLOAT), keepdims=0)
            return self._by(x, step * BEFORE_ROUNDING)
        if node.op_type == "DynamicQuantizeLinear":
            return self._by(x, self._step(x) * BEFORE_ROUNDING)
        if self._is_quantized_on_the_fly(node, index, x):
            return self._by(x, self._step(x) * ALONE)
        arithmetic = SHORT_FLOATS.get(x.dtype, self._unseen if x.dtype == FLOAT else FULL)
        if arithmetic in SHORT_FLOATS.values() and node.op_type in _ROUNDING:
            is_shared = _is_stored(x) and not self._with_weights and arithmetic != self._unseen
            return None if is_shared else self._float(x, arithmetic.unit)
        return None

    def _holds_codes(self, node: Node, x: Val) -> bool:
        """Whether `x` is a quantised weight that no DequantizeLinear decodes."""
        if x.dtype.bitwidth != 8 or x.shape is None or x.rank < 2 or not _is_stored(x):
            return False
        if node.op_type == "Cast":
            return self._with_weights
        # Zero points have fewer axes than their weights.
        ranks = [other.rank for other in node.inputs if other is not None and other.is_const]
        return is_integer_layer(node.node) and x.is_const and x.rank == max(ranks)

    def _is_quantized_on_the_fly(self, node: Node, index: int, x: Val) -> bool:
        """Runtimes may round the float input of a layer that has integer weights."""
        if index or _origin(x) == "DequantizeLinear" or x.is_const:
            return False
        if node.op_type not in _PRODUCTS:
            return is_integer_layer(node.node)
        weights = node.input(1)
        is_quantized = weights is not None and _origin(weights) == "DequantizeLinear"
        return is_quantized or self._unseen == BYTES

    def _wobble(self, x: Val, is_weight: bool = False) -> Val:
        """Values from -1 to 1 that look random, and change with the seed."""
        size = self.Min(self.Abs(self.cast(x, FLOAT)), 1e30) + 1e-30
        phase = self.Log(size)
        for axis, count in enumerate(x.shape or () if is_weight else ()):
            if isinstance(count, int):  # equal codes were rounded from different weights
                shape = [count] + [1] * (x.rank - axis - 1)
                phase = phase + self._rng.random(shape, np.float32)
        return self.Sin(phase * self._seed)

    def _step(self, x: Val) -> Val:
        real = self.cast(x, FLOAT)
        top, bottom = self.ReduceMax(real, keepdims=0), self.ReduceMin(real, keepdims=0)
        return (self.Max(top, 0.0) - self.Min(bottom, 0.0)) / 255.0

    def _by(self, x: Val, height: Val) -> Val:
        real = self.cast(x, FLOAT)
        return real + self._wobble(x) * height * self.Sign(real)  # zero is exact

    def _float(self, x: Val, unit: float) -> Val:
        real = self.cast(x, FLOAT)
        is_count = self.And(self.Equal(self.Floor(real), real), self.Abs(real) <= 1 / unit)
        return self.Where(is_count, real, real * (self._wobble(x) * unit + 1.0))

    def _code(self, x: Val, height: float) -> Val:
        limits = np.iinfo(x.dtype.numpy())
        moved = self.cast(x, FLOAT) + self.Round(self._wobble(x, True) * height)
        return self.Clip(moved, float(limits.min), float(limits.max))

    def _weight(self, x: Val) -> Val | None:
        assert x.producer is not None
        codes, scale = x.producer.inputs[:2]
        if codes.dtype.bitwidth > 16:
            return None
        noise = self.cast(self._wobble(x, True) * 127.0, ir.DataType.INT8)
        steps = self.DequantizeLinear(noise, self.cast(scale, FLOAT), **x.producer.attrs)
        return self.cast(x, FLOAT) + self.cast(steps, FLOAT) * (ALONE / 127)
