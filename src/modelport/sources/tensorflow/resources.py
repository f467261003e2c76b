"""The values of variables and the content of tables, as the conversion goes on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import Array, Builder, DataType, Val, tensors
from modelport.ir.tensors import Tensor
from modelport.ops.fourier import Complex
from modelport.sources.tensorflow.functions import Function
from modelport.sources.tensorflow.handles import Lessons, Restart, Variable
from modelport.sources.tensorflow.program import Bundle

# Whether an Assert has failed. It passes through branches and loops as a variable does.
HAS_FAILED = "^has_failed"


class Resources:
    def __init__(
        self, b: Builder, program: Bundle, lessons: Lessons, run: Callable[[Function], Builder]
    ) -> None:
        """`run` runs the function that initialises them."""
        self._b, self._program, self._lessons, self._run = b, program, lessons, run
        self._weights: dict[str, Val] = {}
        self._constants: dict[Any, Any] = {}
        self.state: dict[str, Val] = {}  # the current value of each variable that the graph writes
        self.is_initializing = False
        self._failure = ""

    def constant(self, key: Any, data: Any, name: str = "") -> Val | Complex:
        """A constant, made once however often it is inlined. Float tensors are weights."""
        if key not in self._constants:
            if isinstance(data, np.ndarray) and data.dtype.kind == "c":
                return Complex(self._b.const(data.real), self._b.const(data.imag))
            tensor = tensors.from_array(data) if isinstance(data, np.ndarray) else data
            if tensor.dtype.is_floating_point() and tensor.size > 1:
                self._constants[key] = self._b.parameter(name or key, tensor)
            else:
                self._constants[key] = self._b.const(tensors.to_array(tensor))
        constant: Val = self._constants[key]
        return constant

    def saved(self, name: str) -> Tensor:
        if name not in self._program.variables:
            self._initialize()
        if name not in self._program.variables:
            raise Refusal(
                f"the variable {quoted(name)} has no saved value{self._failure}. "
                "Convert the SavedModel or the checkpoint, or freeze the graph"
            )
        return self._program.variables[name]()

    def read(self, variable: Variable) -> Val:
        name = variable.name
        if name in self.state:
            return self.state[name]
        if name not in self._weights:
            tensor = self.saved(name)
            is_trained = name not in self._program.untrained and tensor.dtype.is_floating_point()
            self._weights[name] = (self._b.parameter if is_trained else self._b.buffer)(
                name, tensor
            )
        return self._weights[name]

    def dereference(self, value: Any) -> Any:
        if not isinstance(value, Variable) or not value.is_reference:
            return value
        try:
            return self.read(value)
        except Refusal as refusal:
            return self._b.refuse("Variable", str(refusal))

    def write(self, variable: Variable, value: Val) -> None:
        if self.is_initializing:
            tensor = tensors.from_array(value.require_const("an initial value"))
            self._program.variables[variable.name] = lambda: tensor
            self._weights.pop(variable.name, None)
        elif variable.name in self.state:
            self.state[variable.name] = value
        elif value != self._weights.get(variable.name):  # Keras on JAX writes back what it read
            self.saved(variable.name)
            if variable.name in self._lessons.written:
                raise Refusal("a variable cannot be written here")
            self._lessons.written[variable.name] = None
            raise Restart

    def require(self, condition: Val) -> None:
        if self.is_initializing or (condition.is_const and np.all(condition.const)):
            return
        if HAS_FAILED not in self.state:
            self._lessons.may_fail = True
            raise Restart
        fails, before = ~self._b.scalar(condition), self.state[HAS_FAILED]
        self.state[HAS_FAILED] = fails if before.const == 0 else before | fails

    def table(self, name: str, key_type: DataType, value_type: DataType) -> tuple[Array, Array]:
        if name not in self._program.tables:
            self._initialize()
        if name not in self._program.tables:
            raise Refusal(f"nothing in the file fills the table {quoted(name)}{self._failure}")
        return self._program.tables[name](key_type, value_type)

    def fill(self, name: str, keys: Array, values: Array) -> None:
        self._program.tables[name] = lambda *_: (keys, values)

    def _initialize(self) -> None:
        """Run the graph's init operations on constants. A failure counts once a value is missed."""
        program = self._program
        names, program.initializers = program.initializers, []
        if names:
            scratch = self._run(Function("init", program.graph.operations, effects=names))
            scratch.output(0)
            try:
                scratch.finish()
            except ModelportError as error:
                self._failure = f" ({'; '.join(map(str.strip, str(error).splitlines()[1:]))})"
