"""What every TensorFlow container is read into."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modelport.ir import Array, DataType
from modelport.ir.tensors import Tensor
from modelport.sources.tensorflow.frames import structure
from modelport.sources.tensorflow.functions import Function, Operation, Ref, operations_of
from modelport.sources.tensorflow.library import Library
from modelport.sources.tensorflow.values import Sizes

# Up to this version, a Placeholder's empty shape meant an unknown one.
LAST_AMBIGUOUS_SCALAR = 21

TableContent = Callable[[DataType, DataType], tuple[Array, Array]]


@dataclass
class Parsed:
    """An input of `tf.Example` records. `features` gives the key and any padding of new inputs."""

    rank: int
    features: dict[str, tuple[str, Any]] = field(default_factory=dict)
    is_sequence: bool = False  # for `tf.SequenceExample`
    lengths: dict[str, str] = field(default_factory=dict)  # the input for each list's length


@dataclass
class Signature:
    inputs: dict[str, Ref] = field(default_factory=dict)
    outputs: dict[str, Ref] = field(default_factory=dict)
    shapes: dict[str, Sizes | None] = field(default_factory=dict)


@dataclass
class Bundle:
    graph: Function
    library: Library
    has_ambiguous_scalars: bool
    # What wrote it. A bare graph knows only the version of its format.
    release: tuple[str, object]
    name: str = "model"
    signature: Signature | None = None
    # Saved values by the name of the operation that stands for the variable, table or constant.
    variables: dict[str, Callable[[], Tensor]] = field(default_factory=dict)
    parsed: dict[str, Parsed] = field(default_factory=dict)  # by input, once it is converted
    live_table_sizes: dict[str, Callable[[], int]] = field(default_factory=dict)
    tables: dict[str, TableContent] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    untrained: set[str] = field(default_factory=set)
    initializers: list[str] = field(default_factory=list)
    # Where the graph's file names lead. None for a live graph, which may name any file.
    folder: Path | None = None
    # For running it in TensorFlow: the file, its message and the number of its graph; the
    # operation that restores the variables, the tensor that names their checkpoint, and that name.
    file: tuple[Path, str, int] = (Path(), "", 0)
    restorer: str = ""
    restorer_file: str = ""
    checkpoint: str = ""

    @classmethod
    def of(cls, graph_def: Any, op_defs: Any = ()) -> Bundle:
        operations = operations_of(graph_def.node)
        structure(operations)
        old = (
            graph_def.versions.producer <= LAST_AMBIGUOUS_SCALAR and not graph_def.library.function
        )
        release = ("TensorFlow graph version", graph_def.versions.producer)
        return cls(Function("graph", operations), Library(graph_def, op_defs), old, release)


def resource_name(operation: Operation) -> str:
    """What identifies a variable or table, even when several operations stand for it."""
    shared = operation.attrs.get("shared_name")
    is_named = isinstance(shared, str) and shared and not shared.startswith("cd2c89b7-88b7")
    return str(shared) if is_named else operation.name
