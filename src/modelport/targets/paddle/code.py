"""`Code`, which an operator's function writes with, and `Operand`, a value inside that code."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Array, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.registry import registry
from modelport.ir.traversal import is_used
from modelport.targets.paddle import helpers, naming, spelling
from modelport.targets.paddle.members import Members, Weight, is_stored
from modelport.targets.paddle.roles import ROLES
from modelport.targets.paddle.scopes import Path, Scopes
from modelport.targets.paddle.spelling import Source, held, literal
from modelport.targets.paddle.statements import Statement, Variable

MAX_INLINE = 8  # a larger literal is a buffer
MAX_SIZES = 16

op = registry("paddle").op


class Operand(Val):
    """A `Val` that formats as the source of its Paddle tensor, as in `f"paddle.tanh({x})"`."""

    __slots__ = ("_code",)

    def __init__(self, code: Code, value: ir.Value) -> None:
        super().__init__(code.b, value)
        self._code = code

    def __str__(self) -> str:
        return self._code._tensor(self)

    @property
    def held(self) -> str:
        """The name of the Paddle type that holds it."""
        return held(self.dtype)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point()

    @property
    def setting(self) -> Array | None:
        """The values of a constant that training does not change."""
        return None if self.kind == "parameter" and self.is_float else self.const

    @property
    def listed(self) -> list[Any] | None:
        """`setting` as a flat list."""
        return None if (array := self.setting) is None else array.ravel().tolist()

    @property
    def sizes(self) -> list[Source] | None:
        """Its elements as Python integers, if it is a literal or comes from shapes alone."""
        if self.value in self._code._sizes:
            return self._code._sizes[self.value]
        if self.kind != "literal" or self.rank > 1 or not self.dtype.is_integer():
            return None
        return self._spelled() if math.prod(map(int, self.dims)) <= MAX_SIZES else None

    def _spelled(self) -> list[Source]:
        return [Source(literal(x)) for x in self.require_const("it").astype(self.held).ravel()]

    @property
    def items(self) -> list[Source] | None:
        """Its elements as Python numbers, if their count is known."""
        if self.setting is not None:
            return self._spelled()
        if self.sizes is not None or self.shape is None:
            return self.sizes
        if all(dim == 1 for dim in self.dims):
            return [Source(f"{self}.item()")]
        count = self.dims[0]
        if self.rank > 1 or not isinstance(count, int) or count > MAX_SIZES:
            return None
        return [Source(f"{self}[{i}].item()") for i in range(count)]

    @property
    def vector(self) -> Source:
        """Source for a Python list of its elements."""
        items = self.items
        return Source(f"{self}.flatten().tolist()" if items is None else literal(items))

    @property
    def number(self) -> Source:
        """Source for its one element as a Python number."""
        return (self.items or [Source(f"{self}.item()")])[0]

    def extent(self, axis: int) -> Source:
        """Source for the size of an axis."""
        dim = None if self.shape is None else self.dims[axis]
        return Source(dim if isinstance(dim, int) else f"{self}.shape[{axis}]")

    def astype(self, dtype: str) -> str:
        text = str(self)
        if self.held == dtype:
            return text
        return text.removesuffix('.astype("int32")') + f".astype({literal(dtype)})"


class Code:
    """Collects the statements of the whole model. Every operator's function gets it first."""

    def __init__(
        self, editor: Editor, scopes: Scopes, write_graph: Callable[[Code, ir.Graph], None]
    ) -> None:
        self.b = editor  # for functions that build other ONNX nodes in place of code
        self.node: Node
        self.scope: Path = ()  # that of the node
        self.members = Members(scopes)
        self.variables: dict[str, Variable] = {}
        self.statements: list[Statement] = []
        self.definitions: dict[str, None] = {}
        self.natural: set[str] = set()  # variables that hold integers which are never negative
        self.unrounded: set[ir.Value] = set()  # steps within one operator of the source
        self._write_graph = write_graph
        self._arguments = naming.Namespace(naming.PYTHON | naming.MODULE | set(helpers.sources()))
        self._tensors: dict[ir.Value, str] = {}
        self._sizes: dict[ir.Value, list[Source]] = {}
        self._depth = 0

    # For any operator, a user's too

    def let(self, name: str, expression: str) -> Source:
        """Assign to a new variable that is called much like `name`, and return the variable."""
        return self.unpack([name], expression)[0]

    def define(self, source: str) -> None:
        """Put a function or a class into `model.py`, once however often this is called."""
        self.definitions[source] = None

    def sublayer(self, constructor: str, **weights: Val | Weight | None) -> str | None:
        """Source for a sublayer that holds these constants under the keywords' names.

        None if it cannot own them: they are computed, not float32, or part of another sublayer.
        """
        given = {k: w if isinstance(w, Weight) else Weight(w) for k, w in weights.items() if w}
        return self.members.sublayer(self.node, self.scope, constructor, given)

    # Values

    def operand(self, x: Val | ir.Value) -> Operand:
        return Operand(self, x.value if isinstance(x, Val) else x)

    @property
    def result(self) -> Val:
        """The first output of the current node."""
        return self.node.outputs[0]

    def wants(self, index: int) -> bool:
        """Whether anything reads this output of the current node."""
        outputs = self.node.outputs
        return index < len(outputs) and is_used(outputs[index].value)

    def argument(self, x: Val) -> Source:
        name = Source(self._arguments.fresh(x.name))
        self.variables[name] = Variable()
        return name

    def variable(self, x: Val | str) -> Source:
        """A temporary name. The last one is chosen when the code has been cut into methods."""
        name = Source(f"variable__{len(self.variables)}_")
        if isinstance(x, str):
            self.variables[name] = Variable(naming.identifier(x, "x"), is_named=True)
        else:
            role = ROLES.get(self.node.node.op_type, "")
            self.variables[name] = Variable("mask" if role and x.value.dtype == BOOL else role)
        return name

    def has(self, x: Val) -> bool:
        return x.value in self._tensors or x.value in self._sizes

    def bind(self, x: Val, source: str | Sequence[str]) -> None:
        """Say that a variable holds `x`, or that these Python integers are its elements."""
        if isinstance(source, str):
            self._tensors[x.value] = source
            if source in self.variables:
                _describe(self.variables[source], x)
        else:
            self._sizes[x.value] = [Source(item) for item in source]

    def give(self, x: Val, expression: str) -> None:
        """Compute `x` here. If it is the result of a later node, that node is left out."""
        if not re.fullmatch(r"[\w.]+", expression):
            variable = self.variable(x)
            self.assign([variable], expression)
            if expression.partition("(")[0] in self.members.words:
                self.variables[variable].role = ""
            expression = variable
        self.bind(x, expression)

    def _tensor(self, x: Operand) -> str:
        if x.value in self._sizes:
            sizes = self._sizes[x.value]
            return spelling.call(
                "paddle.to_tensor", sizes if x.shape else sizes[0], literal(x.held)
            )
        if x.value in self._tensors:
            return self._tensors[x.value]
        if not is_stored(x):
            raise Refusal("it reads a result that its operator does not give")
        is_small = x.kind == "literal" and math.prod(map(int, x.dims)) <= MAX_INLINE
        if is_small and spelling.survives_export(x.require_const("it")):
            return spelling.tensor(x.require_const("it"), x.held)
        return self.members.tensor(x, self.scope)

    # Statements

    def assign(self, targets: Sequence[str], expression: str) -> None:
        self.statements.append(Statement(self._depth, targets, expression, self.scope))

    def line(self, text: str) -> None:
        self.assign((), text)

    def unpack(self, names: Sequence[str | Val], expression: str) -> list[Source]:
        variables = [self.variable(name) for name in names]
        self.assign(variables, expression)
        return variables

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def run(self, graph: ir.Graph) -> list[Operand]:
        """Write the nodes of a graph whose inputs are bound, and return its outputs."""
        self._write_graph(self, graph)
        return [self.operand(value) for value in graph.outputs]


def _describe(variable: Variable, x: Val) -> None:
    if isinstance(x.value.type, ir.TensorType) and not variable.is_tensor:
        variable.is_tensor, variable.is_float = True, x.dtype.is_floating_point()
        variable.dims = x.shape
        variable.is_mask = x.dtype == BOOL
