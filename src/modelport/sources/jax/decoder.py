"""A program of its own: StableHLO's bytecode comes in, and its functions go out as plain data.

MLIR ends its process on some damaged input, and clashes with the copy of it in TensorFlow.
"""

from __future__ import annotations

import pickle
import re
import sys
from typing import Any

import ml_dtypes
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _mlirHlo, _sdy, _stablehlo

_AXIS_RECORDS = {
    "#stablehlo.conv<": _stablehlo.ConvDimensionNumbers,
    "#stablehlo.dot<": _stablehlo.DotDimensionNumbers,
    "#stablehlo.gather<": _stablehlo.GatherDimensionNumbers,
    "#stablehlo.scatter<": _stablehlo.ScatterDimensionNumbers,
}
_SETTINGS = ("mhlo.attributes", "mhlo.backend_config")  # other names with a dot are only hints
_TYPES = {"i1": "bool", "index": "int64", "bf16": "bfloat16"}
_TYPES |= {"complex<f32>": "complex64", "complex<f64>": "complex128"}


def _element(type_: Any) -> str:
    """NumPy's name for the type, if it has one."""
    text = str(type_)
    if plain := re.fullmatch(r"(f|i|ui)(\d\d|[248])", text):
        return {"f": "float", "i": "int", "ui": "uint"}[plain[1]] + plain[2]
    return _TYPES.get(text, re.sub(r"^f(\d)E", r"float\1_E", text).lower())


def _type(type_: Any) -> tuple[str, tuple[int | None, ...] | None]:
    if not isinstance(type_, ir.RankedTensorType):
        return str(type_), None
    return _element(type_.element_type), tuple(None if n < 0 else n for n in type_.shape)


def _printed(holder: Any, dtype: Any) -> Any:
    """The bindings give no buffer for the types that Python's own protocol lacks."""
    text = str(holder).partition("dense<")[2].partition(">")[0]
    if text.startswith('"0x'):
        return np.frombuffer(bytes.fromhex(text[3:-1]), dtype)
    part = ml_dtypes.finfo(dtype).dtype if dtype.kind == "c" else dtype
    numbers = [
        np.array(int(word, 16), f"u{part.itemsize}").view(part) if "x" in word else float(word)
        for word in re.findall(r"[-+.\w]+", text)
    ]
    return np.array(numbers, part).view(dtype)


def _array(attr: Any) -> tuple[Any, tuple[int, ...]]:
    """The elements, or the one that all of them are, and the shape."""
    dtype, shape = np.dtype(_element(attr.type.element_type)), tuple(attr.type.shape)
    if 0 in shape:
        return np.zeros(shape, dtype), shape
    if dtype.kind not in "biuf" or dtype.isbuiltin != 1:
        values = _printed(attr, dtype)
    elif attr.is_splat:
        values = np.array(attr.get_splat_value().value).astype(dtype)
    elif dtype.kind == "b" or str(attr.type.element_type) == "index":
        values = np.array(list(attr), dtype)
    else:
        values = np.array(attr, dtype)
    return values.reshape(() if attr.is_splat else shape), shape


def _attribute(attr: Any) -> Any:
    if isinstance(attr, ir.DenseElementsAttr):
        return _array(attr)
    if isinstance(attr, ir.DictAttr):
        return {entry.name: _attribute(entry.attr) for entry in attr}
    if isinstance(attr, ir.ArrayAttr):
        return [_attribute(item) for item in attr]
    if isinstance(attr, (ir.DenseI64ArrayAttr, ir.DenseBoolArrayAttr)):
        return list(attr)
    if isinstance(attr, ir.StringAttr):
        return attr.value_bytes.decode(errors="replace")
    if isinstance(attr, (ir.BoolAttr, ir.IntegerAttr, ir.FloatAttr, ir.FlatSymbolRefAttr)):
        return attr.value
    choice = re.fullmatch(r"#\w+<\w+ (\w+)>", str(attr))
    return choice[1] if choice else str(attr)


def _attributes(operation: Any) -> dict[str, Any]:
    attrs: dict[str, Any] = {}
    if operation.name == "stablehlo.constant":
        element, shape = _type(operation.result.type)
        if element.startswith("complex"):  # the bindings have no class for such an attribute
            values = _printed(operation.get_asm(use_local_scope=True), np.dtype(element))
            return {"value": (values.reshape(() if values.size == 1 else shape), shape)}
    for name in operation.attributes:
        attr = operation.attributes[name]
        if name.endswith("dimension_numbers"):
            record = next(r for start, r in _AXIS_RECORDS.items() if str(attr).startswith(start))
            fields = [key for key, member in vars(record).items() if isinstance(member, property)]
            attrs |= {key: getattr(record(attr), key) for key in fields}
        elif "." not in name or name in _SETTINGS:
            attrs[name] = _attribute(attr)
    return attrs


def _name(located: Any) -> str:
    """The last name before the source's lines, as in loc("add:"("jit(f)/dense/add"(...)))."""
    found = re.match(r'loc\((?:"[^"]*:"\()?"([^"]*)"(?!:)', str(located.location))
    return found[1] if found else ""


def _block(region: Any, numbers: dict[Any, int]) -> dict[str, Any]:
    def defined(values: Any) -> list[Any]:
        return [(numbers.setdefault(value, len(numbers)), _type(value.type)) for value in values]

    [block] = region.blocks
    arguments = defined(block.arguments)
    operations = [
        {
            "name": operation.name,
            "layer": _name(operation),
            "operands": [numbers[value] for value in operation.operands],
            "attrs": _attributes(operation),
            "regions": [_block(inner, numbers) for inner in operation.regions],
            "results": defined(operation.results),
        }
        for operation in (view.operation for view in block.operations)
    ]
    return {
        "arguments": arguments,
        "names": [_name(argument) for argument in block.arguments],
        "operations": operations[:-1],
        "results": operations[-1]["operands"],
    }


def functions_of(bytecode: bytes) -> dict[str, Any]:
    context, upstream = ir.Context(), ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(upstream)
    context.append_dialect_registry(upstream)
    context.load_all_available_dialects()
    for dialect in (_chlo, _sdy, _stablehlo):
        dialect.register_dialect(context)
    _mlirHlo.register_mhlo_dialect(context)
    with context:
        module = _stablehlo.deserialize_portable_artifact(context, bytecode)
        return {
            attrs["sym_name"]: _block(view.regions[0], {}) | {"attrs": attrs}
            for view in module.body.operations
            if view.operation.name == "func.func" and (attrs := _attributes(view.operation))
        }


if __name__ == "__main__":
    try:
        pickle.dump(functions_of(sys.stdin.buffer.read()), sys.stdout.buffer, protocol=5)
    except ValueError as error:
        sys.exit(str(error))
