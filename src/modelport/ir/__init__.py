"""The graph that every reader builds and every pass edits."""

from modelport.ir.builder import Builder
from modelport.ir.tensors import Array
from modelport.ir.types import (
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
    UINT64,
    DataType,
)
from modelport.ir.val import Node, Val

__all__ = [
    "BFLOAT16",
    "BOOL",
    "DOUBLE",
    "FLOAT",
    "FLOAT16",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "STRING",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "Array",
    "Builder",
    "DataType",
    "Node",
    "Val",
]
