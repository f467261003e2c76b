"""What passes and targets need to know of an operator, stated once."""

from __future__ import annotations

from enum import IntFlag, auto
from functools import lru_cache


class Trait(IntFlag):
    NONE = 0
    UNARY = auto()  # it maps each element of its first input; other inputs are settings
    BROADCASTING = auto()  # it combines the elements of all its inputs, which broadcast
    REDUCING = auto()  # it removes axes, or keeps them with size 1
    RESHAPING = auto()  # it changes the shape and leaves the elements in their order
    RANDOM = auto()  # two runs may differ


_STANDARD = {
    Trait.UNARY: "Abs Acos Acosh Asin Asinh Atan Atanh BitCast BitwiseNot Cast Ceil Celu Clip Cos "
    "Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log "
    "Log1p Mish Neg Not Reciprocal RegexFullMatch Relu Round Selu Shrink Sigmoid Sign Sin Sinh "
    "Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu",
    Trait.UNARY | Trait.RANDOM: "Bernoulli Dropout RandomNormalLike RandomUniformLike",
    Trait.RANDOM: "Multinomial RandomNormal RandomUniform",
    Trait.BROADCASTING: "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater "
    "GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow PRelu StringConcat Sub Sum Where "
    "Xor",
    Trait.REDUCING: "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
    "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    Trait.RESHAPING: "Flatten Reshape Squeeze Unsqueeze",
}
_traits = {name: trait for trait, names in _STANDARD.items() for name in names.split()}

# The `axis` of an operator whose node states none.
DEFAULT_AXIS = {
    **dict.fromkeys(("ArgMax", "ArgMin", "Concat", "Gather", "Split", "SplitToSequence"), 0),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), 1),
    **dict.fromkeys(("LogSoftmax", "Softmax"), -1),
}


@lru_cache(maxsize=4096)
def has(op_type: str, trait: Trait) -> bool:
    """Whether the operator has any of these traits."""
    return bool(_traits.get(op_type, Trait.NONE) & trait)


def standard(trait: Trait) -> list[str]:
    """The standard's operators that have any of these traits."""
    return [name for known, names in _STANDARD.items() if known & trait for name in names.split()]


def declare(op_type: str, trait: Trait) -> None:
    _traits[op_type] = trait
    has.cache_clear()
