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
    "cosine": complex_numbers.cos,
    "divide": complex_numbers.divide,
    "exponential": complex_numbers.exp,
    "exponential_minus_one": complex_numbers.expm1,
    "imag": complex_numbers.imag,
    "log": complex_numbers.log,
    "log_plus_one": complex_numbers.log1p,
    "logistic": complex_numbers.expit,
    "multiply": complex_numbers.multiply,
    "power": complex_numbers.power,
    "real": complex_numbers.real,
    "rsqrt": complex_numbers.rsqrt,
    "sign": complex_numbers.sign,
    "sine": complex_numbers.sin,
    "sqrt": complex_numbers.sqrt,
    "subtract": complex_numbers.subtract,
    "tan": complex_numbers.tan,
    "tanh": complex_numbers.tanh,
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


@COMPLEX.op("convert")
def convert(b: Builder, x: Val | Complex, *, site: Site) -> Val | Complex:
    return complex_numbers.astype(b, x, site.dtype())


@COMPLEX.op("compare", harmless=["compare_type"])
def compare(b: Builder, z: Complex, w: Complex, *, comparison_direction: str) -> Val:
    if comparison_direction not in ("EQ", "NE"):
        raise Refusal("complex numbers have no order")
    is_equal = complex_numbers.equal(b, z, w)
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
