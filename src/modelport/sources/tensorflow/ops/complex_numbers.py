"""Fourier transforms, and the operators that take their complex results."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, DataType, Val
from modelport.ops import complex_numbers, fourier
from modelport.ops.fourier import Complex
from modelport.sources.tensorflow.interpreter import COMPLEX, OPERATORS, Interpreter, handle_op, op
from modelport.sources.tensorflow.planning import Step

# How many axes each transforms.
_FORWARD = {"FFT": 1, "FFT2D": 2, "FFT3D": 3}
_INVERSE = {"IFFT": 1, "IFFT2D": 2, "IFFT3D": 3}
_FROM_REAL = {"RFFT": 1, "RFFT2D": 2, "RFFT3D": 3}
_TO_REAL = {"IRFFT": 1, "IRFFT2D": 2, "IRFFT3D": 3}


@op("Complex", harmless=["Tout"])
def complex_(b: Builder, real: Val, imag: Val) -> Complex:
    if real.shape is None or real.shape != imag.shape:
        real, imag = b.Expand(real, b.shape(imag)), b.Expand(imag, b.shape(real))
    return Complex(real, imag)


handle_op("Real", harmless=["Tout"])(complex_numbers.real)
handle_op("Imag", harmless=["Tout"])(complex_numbers.imag)
handle_op("Angle", harmless=["Tout"])(complex_numbers.angle)
handle_op("ComplexAbs", harmless=["Tout"])(complex_numbers.absolute)
handle_op("Conj")(complex_numbers.conjugate)


@handle_op(*_FORWARD, *_INVERSE)
def fft(b: Builder, z: Complex, *, op_type: str) -> Complex:
    for axis in range(-(_FORWARD | _INVERSE)[op_type], 0):
        z = fourier.fft(b, z, axis, inverse=op_type in _INVERSE)
    return z


@handle_op(*_FROM_REAL)
def rfft(b: Builder, x: Val, lengths: Val, *, op_type: str) -> Complex:
    return fourier.rfft(b, x, b.declare(lengths, shape=[_FROM_REAL[op_type]]))


@handle_op(*_TO_REAL)
def irfft(b: Builder, z: Complex, lengths: Val, *, op_type: str) -> Val:
    return fourier.irfft(b, z, b.declare(lengths, shape=[_TO_REAL[op_type]]))


_LINEAR = "Add AddN AddV2 BiasAdd BroadcastTo ConcatV2 Cumsum ExpandDims GatherNd GatherV2 Fill "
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


COMPLEX.op("Exp")(complex_numbers.exp)
COMPLEX.op("Mul")(complex_numbers.multiply)
COMPLEX.op("RealDiv", "Div")(complex_numbers.divide)
COMPLEX.op("Square")(complex_numbers.square)
COMPLEX.op("Cos")(complex_numbers.cos)
COMPLEX.op("Cosh")(complex_numbers.cosh)
COMPLEX.op("DivNoNan")(complex_numbers.divide_no_nan)
COMPLEX.op("Expm1")(complex_numbers.expm1)
COMPLEX.op("Inv", "Reciprocal")(complex_numbers.reciprocal)
COMPLEX.op("Log")(complex_numbers.log)
COMPLEX.op("Log1p")(complex_numbers.log1p)
COMPLEX.op("MulNoNan")(complex_numbers.multiply_no_nan)
COMPLEX.op("Pow")(complex_numbers.power)
COMPLEX.op("Rsqrt")(complex_numbers.rsqrt)
COMPLEX.op("Sigmoid")(complex_numbers.expit)
COMPLEX.op("Sign")(complex_numbers.sign)
COMPLEX.op("Sin")(complex_numbers.sin)
COMPLEX.op("Sinh")(complex_numbers.sinh)
COMPLEX.op("Sqrt")(complex_numbers.sqrt)
COMPLEX.op("SquaredDifference")(complex_numbers.squared_difference)
COMPLEX.op("Tan")(complex_numbers.tan)
COMPLEX.op("Tanh")(complex_numbers.tanh)


@COMPLEX.op("Equal", "NotEqual", harmless=["incompatible_shape_error"])
def equal(b: Builder, z: Complex, w: Complex, *, op_type: str) -> Val:
    is_equal = complex_numbers.equal(b, z, w)
    return is_equal if op_type == "Equal" else ~is_equal


@COMPLEX.op("OnesLike")
def ones_like(b: Builder, z: Complex) -> Complex:
    return Complex(*(b.full(b.shape(z.real), part, z.real.dtype) for part in (1, 0)))


@COMPLEX.op("ConjugateTranspose")
def conjugate_transpose(b: Builder, z: Complex, order: Val) -> Complex:
    axes = order.ints("its order of axes")
    return Complex(b.transpose(z.real, axes), -b.transpose(z.imag, axes))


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
    z = complex_numbers.conjugate(b, z) if adj_x else z
    w = complex_numbers.conjugate(b, w) if adj_y else w
    return complex_numbers.matmul(b, z, w, transpose_a or adj_x, transpose_b or adj_y)


@COMPLEX.op("Cast")
def cast(b: Builder, z: Complex, *, DstT: DataType, Truncate: bool = False) -> Val | Complex:
    if Truncate or DstT == DataType.BOOL:
        raise Refusal("this cast of a complex tensor is not supported")
    return complex_numbers.astype(b, z, DstT)
