"""Gives a converted tabular model the inputs and outputs that the old tools would give it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from modelport.api.conversion import convert
from modelport.compat.data_types import DataType, Declared, guess_numpy_type
from modelport.core.errors import ModelportError, listing
from modelport.ir import DOUBLE, FLOAT, INT64, STRING, Array, Builder, Val
from modelport.ir.editing import Editor
from modelport.ir.schemas import ML, versions_for
from modelport.ir.traversal import sort
from modelport.tabular import heads
from modelport.targets.onnx import OLDEST_OPSET

Opset = int | Mapping[str, int] | None


def opset_for(target: Opset, default: int) -> int:
    """The target is an upper bound, for each domain."""
    if not isinstance(target, Mapping):
        return target or default
    opset = target.get("", target.get("ai.onnx", default))
    while opset > OLDEST_OPSET and versions_for(opset)[1] > target.get(ML, float("inf")):
        opset -= 1
    return opset


def identifier(name: str) -> str:
    """A name as the old tools spell it in a graph."""
    return re.sub(r"^(?=\d)|[^\w+]", "_", name)


def _is_map(kind: DataType) -> bool:
    return hasattr(kind, "key_type")


def _width(kind: DataType, known: int | None = None) -> int:
    width = kind.shape[-1] if len(kind.shape) > 1 else 1 if kind.shape else None
    if not (isinstance(width, int) and width > 0) and not (width := known):
        raise ModelportError(f"the model does not say how many columns {kind} has. State that.")
    return int(width)


def example(kind: DataType, known_width: int | None = None) -> Array:
    dtype = guess_numpy_type(kind)
    return np.full((1, _width(kind, known_width)), "" if dtype is np.object_ else 0, dtype)


@dataclass(frozen=True)
class Plan:
    """A sample for `convert`, and for each input that results, the declared one that feeds it."""

    declared: Declared
    sample: Any
    sources: dict[str, tuple[int, int | None]]  # with the column, or None for the whole input


def required(declared: Declared | None) -> Declared:
    if not declared:
        raise ModelportError("initial_types must list a name and a type for each input")
    return declared


def plan(model: Any, declared: Declared | None, data: Any = None) -> Plan:
    """`data` is the array or the DataFrame that the types were taken from, if there is one."""
    declared = required(declared)
    known = [str(name) for name in getattr(model, "feature_names_in_", ())]
    first, kind = declared[0]
    if _is_map(kind):
        is_text = guess_numpy_type(kind.key_type) is np.object_  # type: ignore[attr-defined]
        return Plan(declared, [{"" if is_text else 0: 0.0}], {"input": (0, None)})
    is_column = hasattr(data, "columns") or (first in known and kind.shape[1:] == [1])
    if len(declared) == 1 and not is_column:
        return Plan(declared, _matrix(model, kind) if data is None else data, {"input": (0, None)})
    places = [(i, j) for i, (_, kind) in enumerate(declared) for j in range(_width(kind))]
    spelled = {identifier(name): name for name in known}
    names = [
        spelled.get(declared[i][0], declared[i][0]) + (f"_{j}" if j else "") for i, j in places
    ]
    if data is None:
        names = known if len(known) == len(names) and not set(names) <= set(known) else names
        data = {
            name: example(declared[i][1])[:, j] for name, (i, j) in zip(names, places, strict=True)
        }
    return Plan(declared, data, dict(zip(names, places, strict=True)))


def _matrix(model: Any, kind: DataType) -> Array:
    """A sample for the only input. If its width is left open, the model tells it."""
    known = getattr(model, "n_features_in_", None)
    if not (known or len(kind.shape) == 1 or (kind.shape and isinstance(kind.shape[-1], int))):
        shapes = [port.shape or () for port in convert(model).inputs]
        known = sum(int(shape[1] or 1) if len(shape) > 1 else 1 for shape in shapes)
    return example(kind, known)


class Draft:
    """A converted model that has its declared inputs, and no outputs yet."""

    def __init__(self, source: Any, inputs: Plan, **options: Any) -> None:
        model = convert(source, sample=inputs.sample, **options)
        program = model._program.copy()
        self.b, self._graph = Editor(program), program.graph
        self.results = {(y.name or "").rstrip("_"): Val(self.b, y) for y in self._graph.outputs}
        self._graph.outputs.clear()
        for name, y in self.results.items():
            self.b.rename(y.value, f"computed/{name}")
        self._take_inputs(inputs)
        self._named_sizes = {size for _, kind in inputs.declared for size in kind.shape}
        has_doubles = any(port.dtype == DOUBLE for port in self._graph.inputs)
        self.real = DOUBLE if has_doubles else FLOAT
        self.outputs: dict[str, Val] = {}

    def _take_inputs(self, inputs: Plan) -> None:
        b, old = self.b, {port.name or "": port for port in self._graph.inputs}
        for name, port in old.items():
            b.rename(port, f"given/{name}")
        if _is_map(inputs.declared[0][1]):
            b.rename(old["input"], identifier(inputs.declared[0][0]))
            return
        new = [_declared_input(b, name, kind) for name, kind in inputs.declared]
        for name, port in old.items():
            if name not in inputs.sources:
                raise ModelportError(f"the model takes the inputs {listing(old)}. Declare each.")
            place, column = inputs.sources[name]
            x, wanted = new[place], Val(b, port)
            x.value.metadata_props.update(port.metadata_props)
            with b.at(self._graph.first_node):
                if wanted.rank != x.rank:
                    x = b.unsqueeze(x, [1]) if x.rank == 1 else b.Reshape(x, [-1])
                if column is not None and x.dims[1] != 1:
                    x = x[:, column : column + 1]
                port.replace_all_uses_with(b.cast(x, wanted.dtype).value)
            self._graph.inputs.remove(port)
        sort(self._graph)

    @property
    def classes(self) -> list[Any]:
        return heads.CLASSES.of(self.results["label"].value)

    def numbers(self, name: str) -> Val:
        """A result as a matrix, in the type of the inputs."""
        return self.b.cast(heads.as_columns(self.b, self.results[name]), self.real)

    def label(self) -> Val:
        y = self.results["label"]
        if y.dtype.is_floating_point() and any(label % 1 for label in self.classes):
            raise ModelportError("labels with fractions cannot be int64. Use modelport.convert.")
        return y if y.dtype == STRING else self.b.cast(y, INT64)

    def shares(self, *, has_both: bool = True) -> Val:
        """The probabilities, or else the scores. With `has_both`, a single one counts twice."""
        y = self.numbers("probabilities" if "probabilities" in self.results else "scores")
        return self.b.concat([-y, y], 1) if has_both and y.size(1) == 1 else y

    def zipped(self, shares: Val) -> Val:
        if shares.size(1) != len(self.classes):
            raise ModelportError("zipmap needs one score for each class. Turn it off.")
        return heads.zip_map(self.b, shares, self.classes)

    def retype(self, final_types: Sequence[tuple[str, DataType | None]]) -> None:
        if len(final_types) != len(self.outputs):
            raise ModelportError(f"final_types needs an entry for each of {listing(self.outputs)}")
        given, self.outputs = self.outputs.values(), {}
        for y, (name, kind) in zip(given, final_types, strict=True):
            if kind is not None and not hasattr(kind, "element_type"):
                y = self.b.cast(y, np.dtype(guess_numpy_type(kind)))
                if y.rank == 1 and len(kind.shape) == 2:
                    y = heads.as_columns(self.b, y)
                y = heads.flat(self.b, y) if len(kind.shape) == 1 else y
            self.outputs[name] = y

    def finish(self, **options: Any) -> onnx.ModelProto:
        if not self._graph.outputs:
            taken = {port.name for port in self._graph.inputs}
            for name, y in self.outputs.items():
                self.b.output(y, f"{name}1" if name in taken else name)
        model = convert(self.b, **options).to_onnx()
        for port in (*model.graph.input, *model.graph.output):
            for dim in port.type.tensor_type.shape.dim:
                if dim.HasField("dim_param") and dim.dim_param not in self._named_sizes:
                    dim.ClearField("dim_param")
        return model


def _declared_input(b: Builder, name: str, kind: DataType) -> Val:
    rows, *rest = kind.shape or (None, None)
    x = b.input(identifier(name), np.dtype(guess_numpy_type(kind)), [rows or "N", *rest])
    x.value.doc_string = kind.doc_string or ""
    return x


def described(model: onnx.ModelProto, name: str | None, doc_string: str) -> onnx.ModelProto:
    model.graph.name = name or model.graph.name
    model.doc_string = doc_string or model.doc_string
    return model
