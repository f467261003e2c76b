"""Objects of a running TensorFlow: a GraphDef, a Graph, a function or a module."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, listing, no_such
from modelport.core.options import Options
from modelport.ir import Array, DataType, tensors
from modelport.sources.tensorflow import containers, messages
from modelport.sources.tensorflow.functions import Operation, ref_of
from modelport.sources.tensorflow.program import Bundle, Signature


def load(source: Any, options: Options) -> Bundle:
    tf = sys.modules["tensorflow"]  # the object's own package, so it is there already
    if isinstance(source, tf.Graph):
        source = source.as_graph_def(add_shapes=True)
    if isinstance(source, tf.compat.v1.GraphDef):
        return containers.from_graph_def(_ours(messages.GraphDef, source), options)
    function = concrete_function(tf, source, options)
    graph_def = function.graph.as_graph_def(add_shapes=True)
    nodes = [*graph_def.node, *(node for f in graph_def.library.function for node in f.node_def)]
    kinds = {node.op for node in nodes} - {f.signature.name for f in graph_def.library.function}
    op_defs = [_ours(messages.OpDef, function.graph.op_def_for_type(kind)) for kind in kinds]
    program = Bundle.of(_ours(messages.GraphDef, graph_def), op_defs)
    count = len(function.inputs) - len(function.captured_inputs)
    for placeholder, value in zip(function.inputs[count:], function.captured_inputs, strict=True):
        _capture(tf, program, placeholder.op.name, value, function.graph.variables)
    inputs = {_given_name(tensor): ref_of(tensor.name) for tensor in function.inputs[:count]}
    refs = [ref_of(tensor.name) for tensor in function.outputs]
    program.signature = Signature(
        inputs, dict(zip(_output_names(function, len(refs)), refs, strict=True))
    )
    program.graph.effects = [operation.name for operation in function.graph.control_outputs]
    return program


def concrete_function(tf: Any, source: Any, options: Options) -> Any:
    return _concrete(tf, _chosen(tf, source, options.signature), options.sample)


def _ours(kind: Any, message: Any) -> Any:
    return kind.FromString(message.SerializeToString())


def _chosen(tf: Any, source: Any, name: str | None) -> Any:
    """The function to convert: the object itself, a signature, or a method of a module."""
    if isinstance(source, tf.types.experimental.ConcreteFunction) or hasattr(
        source, "get_concrete_function"
    ):
        return source
    functions = dict(getattr(source, "signatures", {}))
    for key, member in {**vars(type(source)), **vars(source)}.items():
        if hasattr(member, "get_concrete_function"):
            functions.setdefault(key, getattr(source, key))
    if name is not None:
        if name not in functions:
            raise no_such("signature or tf.function", name, functions)
        return functions[name]
    for usual in (containers.DEFAULT_SIGNATURE, "__call__"):
        if usual in functions:
            return functions[usual]
    if len(functions) > 1:
        raise ModelportError(
            f"the module has several functions. Choose with signature=: {listing(functions)}."
        )
    if not functions and not callable(source):
        raise ModelportError(
            f"this {type(source).__name__} has no tf.function and cannot be called"
        )
    return next(iter(functions.values())) if functions else tf.function(source)


def _concrete(tf: Any, function: Any, sample: Any) -> Any:
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        return function

    def spec(value: Any) -> Any:
        if isinstance(value, tf.TypeSpec):
            return value
        tensor = tf.convert_to_tensor(value)
        return tf.TensorSpec([None, *tensor.shape[1:]][: tensor.shape.rank], tensor.dtype)

    try:
        if isinstance(sample, Mapping):
            return function.get_concrete_function(
                **{key: spec(value) for key, value in sample.items()}
            )
        arguments = (
            () if sample is None else sample if isinstance(sample, (list, tuple)) else [sample]
        )
        return function.get_concrete_function(*map(spec, arguments))
    except (TypeError, ValueError) as error:
        raise ModelportError(
            "the function cannot be traced. Give it an input_signature, or pass sample= with an "
            f"array or tf.TensorSpec for each argument. TensorFlow says: {error}"
        ) from error


def _given_name(tensor: Any) -> str:
    attrs = tensor.op.node_def.attr
    given = attrs["_user_specified_name"].s.decode() if "_user_specified_name" in attrs else ""
    return given if given and tensor.op.name == given.lower() else str(tensor.op.name)


def _output_names(function: Any, count: int) -> list[str]:
    structure = function.structured_outputs
    if isinstance(structure, Mapping) and len(structure) == count:
        return [str(key) for key in sorted(structure)]
    return [f"output_{index}" for index in range(count)]


def _capture(tf: Any, program: Bundle, placeholder: str, value: Any, variables: Any) -> None:
    if value.dtype != tf.resource:
        program.constants[placeholder] = np.asarray(
            value.numpy(), object if value.dtype == tf.string else None
        )
        return
    variable = next((v for v in variables if v.handle is value), None)
    name = placeholder if variable is None else str(variable.name).removesuffix(":0")
    while name in program.variables:
        name += "_"
    handle = Operation(placeholder, "HashTableV2" if variable is None else "VarHandleOp", [])
    handle.attrs["shared_name"] = name
    program.graph.operations[placeholder] = handle
    if variable is None:
        program.tables[name] = partial(_export, tf, value)
        program.live_table_sizes[name] = lambda: int(
            tf.raw_ops.LookupTableSizeV2(table_handle=value)
        )
        return
    array = np.asarray(variable.numpy(), object if variable.dtype == tf.string else None)
    program.variables[name] = lambda: tensors.from_array(array)
    if not variable.trainable:
        program.untrained.add(name)


def _export(tf: Any, handle: Any, key_type: DataType, value_type: DataType) -> tuple[Array, Array]:
    types = [tf.as_dtype(dtype.numpy()) for dtype in (key_type, value_type)]
    content = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=types[0], Tvalues=types[1])
    keys, values = (tensors.to_array(tensors.from_array(part.numpy())) for part in content)
    order = np.argsort(keys)  # a hash table's own order differs from run to run
    return keys[order], values[order]
