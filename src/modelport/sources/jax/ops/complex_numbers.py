"""Operations on complex numbers, and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops import complex_numbers, fourier
from modelport.ops.fourier import Complex
from modelport.sources.jax.interpreter import COMPLEX, Site

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": complex_numbers.absolute,
    "add": complex_numbers.add,
    "divide": complex_numbers.divide,
    "exponential": complex_numbers.exp,
    "imag": complex_numbers.imag,
    "multiply": complex_numbers.multiply,
    "real": complex_numbers.real,
    "subtract": complex_numbers.subtract,
}


@COMPLEX.op(*_FUNCTIONS)
def function(b: Builder, *inputs: Complex, op_type: str) -> Any:
    return _FUNCTIONS[op_type](b, *inputs)


@COMPLEX.op("complex")
def complex_(b: Builder, real: Val, imag: Val) -> Complex:
    return Complex(real, imag)


@COMPLEX.op("negate")
def negate(b: Builder, z: Complex) -> Complex:
    return Complex(-z.real, -z.imag)


@COMPLEX.op("log")
def log(b: Builder, z: Complex) -> Complex:
    return Complex(b.Log(complex_numbers.absolute(b, z)), complex_numbers.angle(b, z))


@COMPLEX.op("convert")
def convert(b: Builder, x: Val | Complex, *, site: Site) -> Val | Complex:
    return complex_numbers.astype(b, x, site.dtype())


@COMPLEX.op("compare", harmless=["compare_type"])
def compare(b: Builder, z: Complex, w: Complex, *, comparison_direction: str) -> Val:
    if comparison_direction not in ("EQ", "NE"):
        raise Refusal("complex numbers have no order")
    is_equal = b.Equal(z.real, w.real) & b.Equal(z.imag, w.imag)
    return is_equal if comparison_direction == "EQ" else ~is_equal


@COMPLEX.op("fft")
def fft(b: Builder, x: Any, *, fft_type: str, fft_length: Sequence[int]) -> Val | Complex:
    if fft_type in ("RFFT", "IRFFT"):
        transform = fourier.rfft if fft_type == "RFFT" else fourier.irfft
        return transform(b, x, b.vector(fft_length))
    z: Complex = x
    for axis in range(-len(fft_length), 0):
        z = fourier.fft(b, z, axis, inverse=fft_type == "IFFT")
    return z
