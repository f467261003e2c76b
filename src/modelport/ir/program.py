"""`Program`: a graph, with all that is known about it beyond its nodes."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from modelport.core.errors import UnsupportedError
from modelport.ir import graph as ir
from modelport.ir.tensors import Array
from modelport.ir.types import is_static

# In an ONNX file, the key of the metadata that holds a state's first value as JSON.
INITIAL_STATE = "initial_state."
STATES_ARE_OPTIONAL = (
    "Each recurrent cell's state is an optional input, and starts from zeros without it. "
    "To go on from run to run, feed it the output NAME_out."
)


@dataclass(frozen=True, eq=False)
class State:
    """An input that the source remembers from run to run, and the output with its next value."""

    input: str
    output: str
    initial: Array | None = None  # None for zeros
    is_optional: bool = False  # a run that is not given it starts from `initial`

    def first_value(self, port: ir.Value) -> Array | None:
        """None if its size is open."""
        if self.initial is not None or not is_static(port.shape):
            return self.initial
        return None if port.dtype is None else np.zeros(port.shape, port.dtype.numpy())  # type: ignore[arg-type]


@dataclass(frozen=True)
class Origin:
    """What a program that was read from ONNX remembers of its source."""

    opsets: dict[str, int]
    nodes: int
    size: int  # in bytes, with its external data
    has_retired_operators: bool = False
    # Why the source has no form at opset 21 or later. The program then is the verbatim one.
    obstacle: UnsupportedError | None = None


class Program:
    """Its ports are the graph's inputs and outputs."""

    def __init__(
        self,
        graph: ir.Graph,
        *,
        ir_version: int,
        producer_name: str = "",
        model_version: int = 0,
        functions: Iterable[ir.Function] = (),
        metadata_props: Mapping[str, str] = {},
    ) -> None:
        self.graph, self.ir_version = graph, ir_version
        self.producer_name, self.model_version = producer_name, model_version
        self.producer_version = self.domain = self.doc_string = ""
        self.functions = {function.identifier: function for function in functions}
        self.metadata_props = dict(metadata_props)
        self.states: tuple[State, ...] = ()
        self.notes: tuple[str, ...] = ()  # for the summary
        self.source_operators: dict[tuple[str, str], None] = {}  # each layer with its operator
        self.refused_outputs: tuple[str, ...] = ()
        # The source's tree of modules: each path, such as `encoder.layer.3`, with its class's name.
        # A node's layer is then its module's path, "/" and its own name. The root's path is "".
        self.modules: dict[str, str] = {}
        self.layer_modules: dict[str, str] = {}  # the paths, where layers are named otherwise
        # The columns that change no output, by their place among the source's: a name and values.
        self.unread: dict[int, tuple[str, Array]] = {}
        # Its source has no Softmax, mean and the like, so that passes must find them again.
        self.is_spelled_out = False
        self.origin: Origin | None = None
        # An ONNX source's own nodes at its own opset, with the same ports as this program.
        # None once a change has been made that only this program has.
        self.verbatim: Program | None = None

    @property
    def opset_imports(self) -> dict[str, int]:
        return self.graph.opset_imports

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes += (text,)

    def take_facts(self, other: Program) -> None:
        self.states, self.notes, self.origin = other.states, other.notes, other.origin
        self.unread, self.is_spelled_out = other.unread, other.is_spelled_out
        self.source_operators, self.refused_outputs = other.source_operators, other.refused_outputs
        self.modules, self.layer_modules = other.modules, other.layer_modules

    def copy(self) -> Program:
        """A program that can be edited apart from this one. The two share their weights."""
        twin = copy.copy(self)
        twin.graph, twin.metadata_props = self.graph.clone(), dict(self.metadata_props)
        twin.verbatim = None
        return twin

    def rename_states(self, names: dict[str, str]) -> None:
        self.states = tuple(
            replace(s, input=names.get(s.input, s.input), output=names.get(s.output, s.output))
            for s in self.states
        )

    @property
    def forms(self) -> list[Program]:
        """The program and its verbatim form, for a change that must be made to both."""
        return [self] if self.verbatim in (None, self) else [self, self.as_stated]

    @property
    def as_stated(self) -> Program:
        """The form whose ports and nodes are closest to the source's."""
        return self if self.verbatim is None else self.verbatim

    def require_modern(self) -> Program:
        """The program, if passes can work on it."""
        if self.origin is not None and self.origin.obstacle is not None:
            raise self.origin.obstacle
        return self

    def without_verbatim(self) -> Program:
        """The program alone, for a change that only passes can make."""
        self.require_modern().verbatim = None
        return self
