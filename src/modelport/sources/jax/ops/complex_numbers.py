"""Operations on complex numbers, and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ops import complex_numbers, fourier
from modelport.ops.fourier import Complex
from modelport.sources.jax.interpreter import COMPLEX, Site
from modelport.sources.jax.parts import on_parts
from modelport.sources.jax.values import by_parts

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
    """The real parts decide the order, and the imaginary ones a tie."""
    if comparison_direction in ("EQ", "NE"):
        is_equal = complex_numbers.equal(b, z, w)
        return is_equal if comparison_direction == "EQ" else ~is_equal
    if comparison_direction not in ("GE", "GT", "LE", "LT"):
        raise Refusal(f"{quoted(comparison_direction)} is no comparison")
    low, high = (z, w) if comparison_direction[0] == "L" else (w, z)
    breaks_tie = low.imag < high.imag if comparison_direction[1] == "T" else low.imag <= high.imag
    return (low.real < high.real) | (b.Equal(low.real, high.real) & breaks_tie)


@COMPLEX.op("maximum", "minimum")
def extreme(b: Builder, z: Complex, w: Complex, *, op_type: str) -> Any:
    wins = compare(b, z, w, comparison_direction="GE" if op_type == "maximum" else "LE")
    return by_parts(b.Where, wins, z, w)


@COMPLEX.op("dynamic_reduce_window", "reduce", "reduce_window", "scatter", "sort")
def with_function(b: Builder, *inputs: Any, site: Site, **attrs: Any) -> list[Any]:
    return site.interpreter.run(on_parts(site.operation), [])


@COMPLEX.op("fft")
def fft(b: Builder, x: Any, *, fft_type: str, fft_length: Sequence[int]) -> Val | Complex:
    if fft_type in ("RFFT", "IRFFT"):
        transform = fourier.rfft if fft_type == "RFFT" else fourier.irfft
        return transform(b, x, b.vector(fft_length))
    z: Complex = x
    for axis in range(-len(fft_length), 0):
        z = fourier.fft(b, z, axis, inverse=fft_type == "IFFT")
    return z
