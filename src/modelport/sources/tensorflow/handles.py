"""What flows through a TensorFlow graph besides tensors: variables, tables and lists."""

from __future__ import annotations

from dataclasses import dataclass, field

from modelport.core.errors import ModelportError
from modelport.ir import DataType, Val
from modelport.sources.tensorflow.functions import Operation


@dataclass(frozen=True)
class Variable:
    name: str
    is_reference: bool = False  # TensorFlow 1's kind, which any operator can read


@dataclass(frozen=True)
class Table:
    name: str
    key_type: DataType | None
    value_type: DataType | None


@dataclass(frozen=True)
class Opaque:
    """A handle that carries nothing, such as that of a TensorArray or an iterator."""

    grows: bool = False


@dataclass
class Lessons:
    """What a first attempt can only learn late. Each new lesson starts the conversion again."""

    written: dict[str, None] = field(default_factory=dict)  # variables that become state
    sequences: set[Operation] = field(default_factory=set)  # lists that no stacked tensor can hold
    boxed: dict[Operation, DataType] = field(default_factory=dict)  # the types in lists of variants
    may_fail: bool = False  # whether an Assert depends on the inputs


class Restart(ModelportError):  # noqa: N818
    """Raised after adding to the `Lessons`."""


@dataclass(frozen=True)
class Ragged:
    """A ragged tensor that is wrapped in a variant."""

    splits: tuple[Val, ...]
    values: Val
    is_batched: bool
