"""Operators on complex tensors, each of which is a pair of real ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, DataType, Val
from modelport.ops import complex_numbers, einsum
from modelport.ops.fourier import Complex
from modelport.sources.pytorch import memory
from modelport.sources.pytorch.graph import mapped
from modelport.sources.pytorch.ops.common import OPERATORS, aten, cast

# Operators that only move or add up values, so that each part goes through them alone.
_BY_PARTS = memory.SAME | memory.RESHAPED | memory.PICKED | memory.MAYBE_RESHAPED
_BY_PARTS |= {"clone", "contiguous", "lift_fresh_copy", "flip", "roll", "repeat", "tile", "neg"}
_BY_PARTS |= {"index", "index_select", "gather", "sum", "mean", "cumsum", "tril", "triu"}
_BY_PARTS |= {"zeros", "empty", "zeros_like", "empty_like", "new_zeros", "new_empty", "zero"}
_BY_PARTS |= {"fft_fftshift", "fft_ifftshift", "sym_size", "sym_numel"}
# The same, but the arguments at these places may be real, and then have no imaginary part.
_MIXED = {
    "add": (0, 1),
    "sub": (0, 1),
    "rsub": (0, 1),
    "where": (1, 2),
    "masked_fill": (0, 2),
    "cat": (0,),
    "stack": (0,),
    "copy": (0, 1),
    "fill": (0, 1),
    "full": (1,),
    "scalar_tensor": (0,),
    "to": (0,),
    "_to_copy": (0,),
    "type_as": (0,),
    "slice_scatter": (0, 1),
    "select_scatter": (0, 1),
    "index_put": (0, 2),
    "constant_pad_nd": (0, 2),
    "pad": (0, 3),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": complex_numbers.absolute,
    "bmm": complex_numbers.matmul,
    "div": complex_numbers.divide,
    "exp": complex_numbers.exp,
    "matmul": complex_numbers.matmul,
    "mm": complex_numbers.matmul,
    "mul": complex_numbers.multiply,
    "reciprocal": lambda b, z: complex_numbers.divide(b, as_complex(b, 1, z.real.dtype), z),
    "square": complex_numbers.square,
}
# The operators whose own functions take complex tensors.
AWARE = {"complex", "polar", "real", "imag", "angle", "conj", "_conj", "conj_physical"}
AWARE |= {"view_as_real", "view_as_complex", "stft", "istft"}


def as_complex(b: Builder, x: Any, dtype: DataType) -> Complex:
    if isinstance(x, (Complex, complex)):
        return Complex(cast(b, x.real, dtype), cast(b, x.imag, dtype))
    real = cast(b, x, dtype)
    return Complex(real, b.full(b.shape(real), 0, dtype))


def _part(name: str, x: Any) -> Any:
    return getattr(x, name) if isinstance(x, Complex) else x


def apply(
    b: Builder,
    operator: str,
    real_form: Callable[[list[Any]], list[Any]],
    arguments: list[Any],
    keywords: Mapping[str, Any],
    context: Mapping[str, Any],
) -> list[Any]:
    """The results of an operator that takes or gives a complex tensor."""
    name, dtype = operator.removeprefix("aten::").partition(".")[0], context["dtype"]

    def by_parts(function: Callable[[list[Any]], list[Any]], operands: list[Any]) -> list[Any]:
        real, imag = (function(mapped(partial(_part, p), operands)) for p in ("real", "imag"))
        return real if name.startswith("sym_") else list(map(Complex, real, imag))

    if any(isinstance(x, complex) for x in keywords.values()):
        raise Refusal("it has a complex setting")
    if name in _BY_PARTS and operator != "aten::view.dtype":
        return by_parts(real_form, arguments)
    if name in _MIXED:
        widened = [
            mapped(lambda x: as_complex(b, x, dtype), x)
            if i in _MIXED[name] and x is not None
            else x
            for i, x in enumerate(arguments)
        ]
        return by_parts(real_form, widened)
    if name in ("mul", "div") and not isinstance(arguments[1], (Complex, complex)):
        return by_parts(real_form, arguments)
    if name in _FUNCTIONS and not keywords:
        b.record(operator)
        return [_FUNCTIONS[name](b, *(as_complex(b, x, dtype) for x in arguments))]
    if name == "einsum" and len(arguments[1]) == 2:
        b.record(operator)
        z, w = (as_complex(b, x, dtype) for x in arguments[1])
        return [complex_numbers.product(lambda *xs: einsum.einsum(b, arguments[0], xs), z, w)]
    if name in AWARE or name.startswith(("fft_", "_fft_")) or not OPERATORS.is_built_in(operator):
        return real_form(arguments)
    raise Refusal("it is not supported for complex numbers")


@aten("complex")
def complex_(b: Builder, real: Val, imag: Val) -> Complex:
    if real.shape == imag.shape:
        return Complex(real, imag)
    return Complex(b.Expand(real, b.shape(imag)), b.Expand(imag, b.shape(real)))


@aten("polar")
def polar(b: Builder, size: Val, angle: Val) -> Complex:
    return Complex(size * b.Cos(angle), size * b.Sin(angle))


@aten("view_as_complex")
def view_as_complex(b: Builder, x: Val) -> Complex:
    return Complex(x[..., 0], x[..., 1])


@aten("view_as_real")
def view_as_real(b: Builder, z: Complex) -> Val:
    return b.stack([z.real, z.imag], -1)


@aten("real")
def real(b: Builder, z: Val | Complex) -> Val:
    return z.real if isinstance(z, Complex) else z


@aten("imag")
def imag(b: Builder, z: Complex) -> Val:
    return z.imag


@aten("conj", "_conj", "conj_physical")
def conj(b: Builder, z: Val | Complex) -> Val | Complex:
    return complex_numbers.conjugate(b, z) if isinstance(z, Complex) else z


@aten("angle")
def angle(b: Builder, z: Val | Complex, *, dtype: DataType) -> Val:
    if isinstance(z, Complex):
        return complex_numbers.angle(b, z)
    x = b.cast(z, dtype)
    return b.Where(x < 0, math.pi, b.Where(b.IsNaN(x), x, 0))
