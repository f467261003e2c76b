"""Constants, inputs and variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import STRING, Builder, DataType, Val, tensors
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ops import gathering, scattering
from modelport.sources.tensorflow.boundary import PLACEHOLDERS
from modelport.sources.tensorflow.handles import Opaque, Variable
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op
from modelport.sources.tensorflow.planning import FEEDS, Step
from modelport.sources.tensorflow.program import resource_name
from modelport.sources.tensorflow.values import array_of, is_uniform, layout_of

_WRITING = ("dtype", "validate_shape", "use_locking", "bad_indices_policy")
_SHARING = ("container", "shared_name")


@op("Const", "HostConst", harmless=["dtype"])
def const(b: Builder, *, value: Any, graph: Interpreter, step: Step) -> Any:
    dtype, shape = layout_of(value)
    if dtype == STRING or dtype.name.startswith("COMPLEX"):
        return graph.resources.constant(step.operation, array_of(value), step.operation.name)
    tensor = tensors.lazy(lambda: array_of(value), dtype, shape)
    if is_uniform(value):
        array = array_of(value)
        if tensor.size > 16 * MAX_IMMEDIATE or not array.any():
            return b.full(shape, array.flat[0], dtype) if shape and array.size else b.const(array)
        tensor = tensors.from_array(array)
    return graph.resources.constant(step.operation, tensor, step.operation.name)


@op(
    *PLACEHOLDERS,
    *FEEDS,
    harmless=("dtype", "shape", "output_types", "output_shapes", "component_types", "timeout_ms"),
)
def feed(b: Builder, *unread: None) -> Val:
    """In the main graph these are the model's inputs, and never come here."""
    raise Refusal("it asks for input from within a function")


@op("PlaceholderWithDefault", harmless=("dtype", "shape"))
def default(b: Builder, x: Val) -> Val:
    """It is an input only if `--inputs` names it."""
    return x


@op(
    "IteratorV2",
    "FIFOQueueV2",
    harmless=(*_SHARING, "output_types", "output_shapes", "component_types", "shapes", "capacity"),
)
def source_of_input(b: Builder) -> Opaque:
    return Opaque()


@op(
    "VarHandleOp",
    "VariableV2",
    "Variable",
    harmless=(*_SHARING, "dtype", "shape", "debug_name", "allowed_devices"),
)
def variable(b: Builder, *, step: Step, op_type: str) -> Variable:
    return Variable(resource_name(step.operation), is_reference=op_type != "VarHandleOp")


@handle_op("ReadVariableOp", harmless=["dtype"])
def read(b: Builder, handle: Variable, *, graph: Interpreter) -> Val:
    return graph.tensor(handle)


@handle_op("VariableShape")
def variable_shape(
    b: Builder, handle: Variable, *, out_type: DataType = DataType.INT32, graph: Interpreter
) -> Val:
    return b.cast(b.shape(graph.tensor(handle)), out_type)


@handle_op("VarIsInitializedOp")
def is_initialized(b: Builder, handle: Variable, *, graph: Interpreter) -> Val:
    graph.tensor(handle)
    return b.const(True)


@handle_op("ResourceGather", harmless=("dtype", "validate_indices"))
def resource_gather(
    b: Builder, handle: Variable, indices: Val, *, batch_dims: int = 0, graph: Interpreter
) -> Val:
    axis = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return gathering.gather(b, graph.tensor(handle), indices, axis, axis)


@handle_op("ResourceGatherNd", harmless=["dtype"])
def resource_gather_nd(b: Builder, handle: Variable, indices: Val, *, graph: Interpreter) -> Val:
    return b.GatherND(graph.tensor(handle), indices)


def _write(*names: str) -> Callable[[Callable[..., Val]], None]:
    """Register `change(b, read, *operands)`, which gives a variable's new value."""

    def register(change: Callable[..., Val]) -> None:
        @handle_op(*names, harmless=_WRITING)
        def write(b: Builder, handle: Variable, *operands: Val, graph: Interpreter) -> Variable:
            if not isinstance(handle, Variable):
                raise Refusal("it writes to something that is not a variable")
            value = change(b, lambda: graph.tensor(handle), *map(graph.tensor, operands))
            graph.resources.write(handle, value)
            return handle

    return register


_write("AssignVariableOp", "Assign")(lambda b, old, x: x)
_write("AssignAddVariableOp", "AssignAdd")(lambda b, old, x: old() + x)
_write("AssignSubVariableOp", "AssignSub")(lambda b, old, x: old() - x)


def _scatter(
    reduction: scattering.Reduction | None, is_nd: bool, negate: bool = False
) -> Callable[..., Val]:
    def change(b: Builder, old: Callable[[], Val], indices: Val, updates: Val) -> Val:
        target = old()
        if not is_nd:
            updates = b.Expand(updates, b.vector(b.shape(indices), b.shape(target, 1)))
            indices = b.unsqueeze(indices, [-1])
        return scattering.scatter_nd(b, target, indices, -updates if negate else updates, reduction)

    return change


_write("ResourceScatterUpdate", "ScatterUpdate")(_scatter(None, False))
_write("ResourceScatterAdd", "ScatterAdd")(_scatter("add", False))
_write("ResourceScatterSub")(_scatter("add", False, negate=True))
_write("ResourceScatterNdUpdate")(_scatter(None, True))
_write("ResourceScatterNdAdd")(_scatter("add", True))
