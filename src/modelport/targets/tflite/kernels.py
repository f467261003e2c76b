"""What each built-in operator takes. The newest LiteRT takes more in places, and phones may not."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.ir import (
    BFLOAT16,
    BOOL,
    DOUBLE,
    FLOAT,
    FLOAT16,
    INT8,
    INT16,
    INT32,
    INT64,
    STRING,
    UINT8,
    UINT16,
    UINT32,
    DataType,
    traits,
)
from modelport.ir.traits import Trait

DOMAIN = "tflite"

Types = frozenset[DataType]

# A kernel takes integers of 8 and 16 bits for quantised reals, unless it only moves them.
_FLOAT, _BOOL = frozenset({FLOAT}), frozenset({BOOL})
_WORDS = frozenset({FLOAT, INT32})
_NUMBERS = _WORDS | {INT64}
_PLAIN = _NUMBERS | _BOOL
_MOVED = _PLAIN | {INT8, UINT8}
_CAST = _MOVED | {INT16, UINT16, UINT32, FLOAT16, BFLOAT16, DOUBLE}
TYPES = _CAST | {STRING}


@dataclass(frozen=True)
class Kernel:
    types: Types
    data: slice  # the inputs that have one of the types. Others are indices, sizes and the like.
    options: int  # the number of its table of options, or 0 if it has none


KERNELS: dict[str, Kernel] = {}
_FIRST, _SECOND, _ALL = slice(1), slice(1, 2), slice(None)


def _define(types: Types, data: slice, names: str = "", **with_options: int) -> None:
    for name, options in (dict.fromkeys(names.split(), 0) | with_options).items():
        KERNELS[name] = Kernel(types, data, options)


_define(_FLOAT, _ALL, "ABS ATAN2 CEIL COS ELU EXP FLOOR HARD_SWISH LOG LOGISTIC LOG_SOFTMAX")
_define(_FLOAT, _ALL, "POW PRELU RELU RELU6 RELU_N1_TO_1 ROUND SIGN SIN SQRT SQUARE TANH")
_define(_FLOAT, _ALL, "SQUARED_DIFFERENCE", GELU=116, LEAKY_RELU=75, SOFTMAX=9)
_define(_FLOAT, _ALL, CONV_2D=1, CONV_3D=106, DEPTHWISE_CONV_2D=2, FULLY_CONNECTED=8)
_define(_FLOAT, _ALL, AVERAGE_POOL_2D=5, MAX_POOL_2D=5, LOCAL_RESPONSE_NORMALIZATION=13)
_define(_FLOAT, _ALL, BATCH_MATMUL=101)
_define(_FLOAT, _ALL, UNIDIRECTIONAL_SEQUENCE_LSTM=71, UNIDIRECTIONAL_SEQUENCE_RNN=31)
_define(_FLOAT, slice(1, None), TRANSPOSE_CONV=49)
_define(_FLOAT, _FIRST, "NON_MAX_SUPPRESSION_V4 QUANTIZE", MULTINOMIAL=114, RESIZE_BILINEAR=15)
_define(_FLOAT | {INT8, UINT8}, _FIRST, RESIZE_NEAREST_NEIGHBOR=74)
_define(_WORDS, _ALL, "FLOOR_DIV", DIV=29)
_define(_WORDS, _FIRST, "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN")
_define(_WORDS, _FIRST, "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM")
_define(_WORDS, _FIRST, ARG_MAX=40, ARG_MIN=57)
_define(_NUMBERS, _ALL, "FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM NEG RANGE")
_define(_NUMBERS, _ALL, ADD=11, MUL=21, SUB=28)
_define(_NUMBERS, _FIRST, "TOPK_V2", CUMSUM=102, MIRROR_PAD=77, UNIQUE=80)
_define(_NUMBERS, _FIRST, MEAN=27, REDUCE_MAX=27, REDUCE_MIN=27, REDUCE_PROD=27, SUM=27)
_define(_NUMBERS, _FIRST, "PAD", DEPTH_TO_SPACE=94, SPACE_TO_DEPTH=19, SPLIT_V=79)
_define(_NUMBERS, _SECOND, "SCATTER_ND")
_define(_WORDS, _SECOND, SPLIT=35)
_define(_NUMBERS, slice(0, 3, 2), "PADV2")
_define(_PLAIN, _ALL, CONCATENATION=10)
_define(_PLAIN | {STRING}, _ALL, "EQUAL NOT_EQUAL")
_define(_PLAIN, slice(1, 3), "SELECT_V2")
_define(_PLAIN, slice(2), "DYNAMIC_UPDATE_SLICE")
_define(_PLAIN, _SECOND, "FILL")
_define(_MOVED, _FIRST, "BROADCAST_TO GATHER_ND TILE TRANSPOSE")
_define(_MOVED | {STRING}, _FIRST, GATHER=23, STRIDED_SLICE=32)
_define(TYPES - {FLOAT16, BFLOAT16}, _FIRST, "EXPAND_DIMS RESHAPE", SQUEEZE=30)
_define(_BOOL, _FIRST, "LOGICAL_AND LOGICAL_NOT LOGICAL_OR WHERE", REDUCE_ALL=27, REDUCE_ANY=27)
_define(frozenset({INT32}), _ALL, "BITWISE_XOR", RANDOM_STANDARD_NORMAL=114, RANDOM_UNIFORM=114)
_define(_CAST, _FIRST, "BITCAST CAST DEQUANTIZE")
_define(TYPES, slice(0), "ASSIGN_VARIABLE READ_VARIABLE", CALL_ONCE=103, VAR_HANDLE=111)
_define(TYPES, slice(0), IF=92, SHAPE=55, WHILE=93)

for _name in ("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"):
    traits.declare(_name, Trait.RANDOM)

# The highest rank in which these broadcast or work at all.
MAX_RANK = {
    **dict.fromkeys(("ADD", "MUL", "TRANSPOSE"), 6),
    **dict.fromkeys(("BATCH_MATMUL", "DIV", "MAXIMUM", "MINIMUM", "SELECT_V2", "SUB"), 5),
    **dict.fromkeys(("PAD", "STRIDED_SLICE"), 5),
    "BROADCAST_TO": 8,
}
USUAL_RANK = 4
XNNPACK_RANK = 6  # above it, XNNPACK fails on some operators, where it should leave them alone


def own(*names: str) -> tuple[str, ...]:
    """The names that rules know these operators by."""
    return tuple(f"{DOMAIN}::{name}" for name in names)
