"""Runs a TensorFlow function on Vals, which builds its ONNX graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from modelport.core import progress
from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.core.options import Options
from modelport.ir import Builder, Val
from modelport.ir.registry import F, registry
from modelport.ops.fourier import Complex
from modelport.sources.tensorflow import custom
from modelport.sources.tensorflow.functions import Function, Operation, Ref
from modelport.sources.tensorflow.handles import Lessons, Variable
from modelport.sources.tensorflow.planning import NESTING, Planner, Step, is_write
from modelport.sources.tensorflow.program import Bundle
from modelport.sources.tensorflow.resources import Resources

OPERATORS = registry("tensorflow")
op = OPERATORS.op

# These only restate the types and the number of an operator's inputs.
OPERATORS.harmless.update(
    [
        "Index",
        "N",
        "PARAMS_RAGGED_RANK",
        "RAGGED_RANK",
        "SrcT",
        "T",
        "TArgs",
        "TI",
        "T_threshold",
        "Ta",
        "Taxis",
        "Tb",
        "Tblock_shape",
        "Tcomplex",
        "Tcond",
        "Tcrops",
        "Tdim",
        "Tidx",
        "Tin",
        "Tindex",
        "Tindices",
        "Tk",
        "Tlabels",
        "Tlen",
        "Tmultiples",
        "Tnumsegments",
        "Tpaddings",
        "Tparams",
        "Tperm",
        "Treal",
        "Tsegmentids",
        "Tshape",
        "Tshift",
        "Tsplits",
        "U",
    ]
)
# The operators that take variables, tables or lists, and those that take complex tensors.
TAKE_HANDLES: set[str] = set()
COMPLEX = registry("tensorflow.complex")
COMPLEX.harmless = OPERATORS.harmless

_TENSOR = (Val, type(None))  # or an input that is not needed
_REASONS = {
    **dict.fromkeys(
        ("PyFunc", "PyFuncStateless", "EagerPyFunc"), "it calls Python, which is not in the file"
    ),
    "StatelessMultinomial": "its numbers depend on how many threads TensorFlow has",
    "Merge": "its inputs are not the two branches of one condition",
}
_UNKNOWN = "not supported. Add it with modelport.register, or keep it with --custom-ops"


def handle_op(*names: str, harmless: Iterable[str] = ()) -> Callable[[F], F]:
    """Register a function whose inputs may be handles."""
    TAKE_HANDLES.update(names)
    return op(*names, harmless=harmless)


class Interpreter:
    """An operator's function gets this as its keyword `graph`, and its own operation as `step`."""

    def __init__(
        self, b: Builder, program: Bundle, planner: Planner, options: Options, lessons: Lessons
    ) -> None:
        self.b, self.program, self.planner, self.options = b, program, planner, options
        self.lessons = lessons
        self.resources = Resources(self.b, self.program, self.lessons, self._run_initializers)
        self.inputs: list[Any] = []
        # For an input of records that are parsed, the inputs that stand for its features.
        self.features: dict[Val, dict[Hashable, Val]] = {}

    def _run_initializers(self, function: Function) -> Builder:
        """Run a function on constants, in a graph that is thrown away."""
        scratch = Interpreter(Builder(), self.program, self.planner, self.options, Lessons())
        scratch.resources.is_initializing = True
        scratch.run(function, [], [])
        return scratch.b

    def call(self, function: Function, args: Sequence[Any], outputs: Iterable[int]) -> list[Any]:
        """The function's results, with None for those that are not among `outputs`."""
        wanted = sorted(outputs)
        values = dict(
            zip(
                wanted, self.run(function, args, [function.results[i] for i in wanted]), strict=True
            )
        )
        return [values.get(index) for index in range(len(function.results))]

    def run(
        self, function: Function, args: Sequence[Any], refs: Sequence[Ref], effects: bool = True
    ) -> list[Any]:
        """The values of some tensors of a function."""
        bound, results = function.param_index, dict[str, Any]()

        def value(ref: Ref) -> Any:
            if ref in bound:
                return args[bound[ref]]
            outputs = results[ref[0]]
            if not isinstance(outputs, list):
                return outputs  # poison
            if ref[1] >= len(outputs):
                raise ModelportError(
                    f"{quoted(ref[0])} has no output {ref[1]} that can be converted"
                )
            return outputs[ref[1]]

        steps: Any = self.planner.plan(function, refs, effects).steps
        for step in progress.track(steps, "Converting", len(steps)) if len(steps) > 500 else steps:
            operation = step.operation
            inputs = [
                value(ref) if i in step.inputs else None for i, ref in enumerate(operation.inputs)
            ]
            with self.b.layer(operation.name):
                results[operation.name] = self.apply(step, inputs)
        return [value(ref) for ref in refs]

    def apply(self, step: Step, inputs: list[Any]) -> Any:
        """Convert one operation into a list of outputs, or poison."""
        b, operation = self.b, step.operation
        name, attrs = operation.op, operation.attrs
        if (
            operation.name in self.program.constants
            and self.program.graph.operations.get(operation.name) is operation
        ):
            return [self.resources.constant(operation.name, self.program.constants[operation.name])]
        if name in self.program.library:
            name, attrs = "PartitionedCall", {}
        context = {"graph": self, "step": step, "args": inputs}
        if name in NESTING and not OPERATORS.is_added(name):
            inputs = []  # they come as `args`, so that poison does not hide the bodies
        elif name not in ("Switch", "Enter"):
            skip = is_write(name)
            inputs = [*inputs[:skip], *map(self.resources.dereference, inputs[skip:])]
        is_known = OPERATORS.find(name) is not None  # which may add to TAKE_HANDLES
        others = [] if name in TAKE_HANDLES else [x for x in inputs if not isinstance(x, _TENSOR)]
        if name in self.options.custom_ops:
            domain, tensors = self.options.custom_ops[step.operation.op], map(self.tensor, inputs)
            result = custom.pass_through(self.b, self.program.library, step, domain, tensors)
        elif others and any(isinstance(x, Complex) for x in others):
            result = COMPLEX.apply(
                b, name, inputs, attrs, context, "complex inputs are not supported"
            )
        elif others and is_known:
            result = b.refuse(name, "it is given a list or a resource, which is not supported")
        else:
            result = OPERATORS.apply(b, name, inputs, attrs, context, _REASONS.get(name, _UNKNOWN))
        if isinstance(result, Val) and result.is_poisoned:
            return result
        outputs = list(result) if isinstance(result, (list, tuple)) else [result]
        if missing := [
            port for port in step.outputs if port >= len(outputs) or outputs[port] is None
        ]:
            return b.refuse(name, f"its output {min(missing)} is not supported")
        return self._with_stated_ranks(operation, outputs)

    def _with_stated_ranks(self, operation: Operation, outputs: list[Any]) -> list[Any]:
        """Take ranks from the graph's hints. Their sizes may be stale once a graph was edited."""
        for port, y in enumerate(outputs):
            if isinstance(y, Val) and y.value.shape is None and "_output_shapes" in operation.raw:
                hints = operation.raw["_output_shapes"].list.shape
                if port < len(hints) and not hints[port].unknown_rank:
                    outputs[port] = self.b.declare(y, shape=[None] * len(hints[port].dim))
        return outputs

    def require_extra(self, domain: str) -> str:
        if domain not in self.options.extra_opset:
            raise Refusal(
                f"standard ONNX lacks it. Allow the runtime's own with --extra-opset {domain}"
            )
        return domain

    def tensor(self, value: Any) -> Val:
        """A value that must be a plain tensor."""
        value = self.resources.read(value) if isinstance(value, Variable) else value
        if not isinstance(value, Val):
            kind = "complex tensor" if isinstance(value, Complex) else "list or resource"
            raise Refusal(f"a {kind} cannot stand here")
        return value
