"""Fourier transforms, and the operators that take their complex results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, DataType, Val
from modelport.ops import einsum, fourier
from modelport.ops.fourier import Complex
from modelport.ops.special import arctan2
from modelport.sources.tensorflow.interpreter import COMPLEX, OPERATORS, Interpreter, handle_op, op
from modelport.sources.tensorflow.planning import Step

_RANKS = {"": 1, "2D": 2, "3D": 3}


@op("Complex", harmless=["Tout"])
def complex_(b: Builder, real: Val, imag: Val) -> Complex:
    if real.shape is None or real.shape != imag.shape:
        real, imag = b.Expand(real, b.shape(imag)), b.Expand(imag, b.shape(real))
    return Complex(real, imag)


def _abs(b: Builder, z: Complex) -> Val:
    return b.Sqrt(z.real * z.real + z.imag * z.imag)


def _conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


handle_op("Real", harmless=["Tout"])(lambda b, z: z.real)
handle_op("Imag", harmless=["Tout"])(lambda b, z: z.imag)
handle_op("Angle", harmless=["Tout"])(lambda b, z: arctan2(b, z.imag, z.real))
handle_op("ComplexAbs", harmless=["Tout"])(_abs)
handle_op("Conj")(_conjugate)


@handle_op(*(f"{kind}{rank}" for kind in ("FFT", "IFFT") for rank in _RANKS))
def fft(b: Builder, z: Complex, *, op_type: str) -> Complex:
    for axis in range(-_RANKS[op_type.partition("FFT")[2]], 0):
        z = fourier.fft(b, z, axis, inverse=op_type.startswith("I"))
    return z


@handle_op(*(f"{kind}{rank}" for kind in ("RFFT", "IRFFT") for rank in _RANKS))
def real_fft(b: Builder, x: Any, lengths: Val, *, op_type: str) -> Val | Complex:
    lengths = b.declare(lengths, shape=[_RANKS[op_type.partition("FFT")[2]]])
    return fourier.irfft(b, x, lengths) if op_type.startswith("I") else fourier.rfft(b, x, lengths)


_LINEAR = "Add AddN AddV2 BroadcastTo ConcatV2 Cumsum ExpandDims GatherNd GatherV2 Fill "
_LINEAR += "Mean MirrorPad Neg Pack Pad PadV2 Reshape ReverseV2 Roll Select SelectV2 Slice "
_LINEAR += "Split SplitV Squeeze StridedSlice Sub Sum Tile Transpose Unpack ZerosLike"


@COMPLEX.op(*_LINEAR.split())
def on_each_part(
    b: Builder, *inputs: Any, op_type: str, graph: Interpreter, step: Step, **attrs: Any
) -> Any:
    """These treat the real and the imaginary part alike."""
    real, imag = (
        OPERATORS.apply(
            b,
            op_type,
            [getattr(x, part) if isinstance(x, Complex) else x for x in inputs],
            attrs,
            {"graph": graph, "step": step},
        )
        for part in ("real", "imag")
    )
    if isinstance(real, list):
        return list(map(Complex, real, imag))
    return real if real.is_poisoned else Complex(real, imag)


@COMPLEX.op("Rank", "Size")
def on_either_part(b: Builder, z: Complex, *, op_type: str, **attrs: Any) -> Any:
    return OPERATORS.apply(b, op_type, [z.real], attrs)


def _product(times: Callable[[Val, Val], Val], z: Complex, w: Complex) -> Complex:
    return Complex(
        times(z.real, w.real) - times(z.imag, w.imag), times(z.real, w.imag) + times(z.imag, w.real)
    )


@COMPLEX.op("Mul")
def multiply(b: Builder, z: Complex, w: Complex) -> Complex:
    return _product(b.Mul, z, w)


@COMPLEX.op("Square")
def square(b: Builder, z: Complex) -> Complex:
    return multiply(b, z, z)


@COMPLEX.op("RealDiv", "Div")
def divide(b: Builder, z: Complex, w: Complex) -> Complex:
    top, norm = multiply(b, z, _conjugate(b, w)), w.real * w.real + w.imag * w.imag
    return Complex(top.real / norm, top.imag / norm)


@COMPLEX.op("Exp")
def exp(b: Builder, z: Complex) -> Complex:
    size = b.Exp(z.real)
    return Complex(size * b.Cos(z.imag), size * b.Sin(z.imag))


@COMPLEX.op("MatMul", "BatchMatMulV2", harmless=("grad_a", "grad_b", "grad_x", "grad_y"))
def matmul(
    b: Builder,
    z: Complex,
    w: Complex,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adj_x: bool = False,
    adj_y: bool = False,
) -> Complex:
    z, w = _conjugate(b, z) if adj_x else z, _conjugate(b, w) if adj_y else w
    return _product(
        lambda x, y: einsum.matmul(b, x, y, transpose_a or adj_x, transpose_b or adj_y), z, w
    )


@COMPLEX.op("Cast")
def cast(b: Builder, z: Complex, *, DstT: DataType, Truncate: bool = False) -> Val | Complex:
    if Truncate or DstT == DataType.BOOL:
        raise Refusal("this cast of a complex tensor is not supported")
    if DstT not in (DataType.COMPLEX64, DataType.COMPLEX128):
        return b.cast(z.real, DstT)
    part = np.finfo(DstT.numpy()).dtype
    return Complex(b.cast(z.real, part), b.cast(z.imag, part))
