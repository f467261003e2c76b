"""The arithmetic that lets one factorisation serve real and complex matrices."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.ir import Builder, Val
from modelport.ops import complex_numbers
from modelport.ops.fourier import Complex


@dataclass(frozen=True)
class Reals:
    b: Builder

    def multiply(self, x: Val, y: Val) -> Val:
        return x * y

    def divide(self, x: Val, y: Val) -> Val:
        return x / y

    def conjugate(self, x: Val) -> Val:
        return x

    def real(self, x: Val) -> Val:
        return x

    def size(self, x: Val) -> Val:
        """What LAPACK compares to choose a pivot."""
        return self.b.Abs(x)


class Pairs(Reals):
    """Complex numbers, with their two parts on the first axis of one tensor."""

    def pack(self, z: Complex) -> Val:
        return self.b.stack([z.real, z.imag])

    def unpack(self, x: Val) -> Complex:
        return Complex(x[0], x[1])

    def multiply(self, x: Val, y: Val) -> Val:
        return self.pack(complex_numbers.multiply(self.b, self.unpack(x), self.unpack(y)))

    def divide(self, x: Val, y: Val) -> Val:
        return self.pack(complex_numbers.divide(self.b, self.unpack(x), self.unpack(y)))

    def conjugate(self, x: Val) -> Val:
        return self.pack(complex_numbers.conjugate(self.b, self.unpack(x)))

    def real(self, x: Val) -> Val:
        return x[0]

    def size(self, x: Val) -> Val:
        return self.b.ReduceL1(x, [0], keepdims=0)
