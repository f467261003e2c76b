"""`Model`: the result of a conversion, ready to be written for any target."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import onnx
import onnx_ir as ir

from modelport.errors import ModelportError, blamed_on, quoted
from modelport.graph import serialization
from modelport.graph.builder import NOTES
from modelport.graph.origin import all_forms, require_modern
from modelport.graph.traversal import all_nodes
from modelport.graph.types import MapType, from_ir_shape, is_anonymous, type_name
from modelport.graph.val import operator_name
from modelport.memory import collector_paused
from modelport.writers import onnx as onnx_writer


@dataclass(frozen=True)
class Port:
    """An input or output. A dimension is a size, a name or None; an unknown rank is no shape."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class Summary:
    """What was written."""

    files: tuple[Path, ...]
    size: int
    opset: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: dict[str, int]
    notes: tuple[str, ...]


class Model:
    """A converted model, as `modelport.convert` returns it.

    Its weights are read from the source when it is saved, so the source must still be there.
    """

    def __init__(
        self,
        graph: ir.Model,
        settings: onnx_writer.Settings,
        source_format: str,
        sources: Sequence[Path],
    ) -> None:
        self._graph, self._settings, self._sources = graph, settings, sources
        self._file = next(iter(sources), None)
        self.source_format = source_format
        if settings.opset is not None or settings.precision.is_reduced:
            _ = self._onnx  # so that `convert` refuses what cannot be written as asked

    @property
    def inputs(self) -> tuple[Port, ...]:
        return _ports(self._interface.inputs)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return _ports(self._interface.outputs)

    @property
    def _interface(self) -> ir.Graph:
        return (
            self._onnx if self._settings.precision.fp16_io else all_forms(self._graph)[-1]
        ).graph

    @cached_property
    def _onnx(self) -> ir.Model:
        with collector_paused(), blamed_on(self._file):
            return onnx_writer.prepare(self._graph, self._settings)

    def to_onnx(self) -> onnx.ModelProto:
        """The ONNX model, with its weights in memory."""
        with blamed_on(self._file):
            return serialization.to_proto(self._onnx)

    def save(self, path: str | os.PathLike[str]) -> Summary:
        """Write an ONNX file. Above 2 GB, the weights go beside it into `NAME.data`."""
        target = self._checked(path)
        if Path(os.path.realpath(f"{target}.data")) in self._sources:
            raise ModelportError(f"writing {quoted(path)} would overwrite the source's weights")
        with blamed_on(self._file):
            return _summary(self._onnx, serialization.save(self._onnx, target))

    def save_paddle(
        self, folder: str | os.PathLike[str], *, inference_model: bool = False
    ) -> Summary:
        """Write a folder with `model.py` and the weights, for PaddlePaddle 3."""
        from modelport.writers import paddle

        if self._settings.precision.is_reduced:
            raise ModelportError("--fp16, --int8 and --int4 are for the ONNX target only")
        with collector_paused(), blamed_on(self._file):
            written, files = paddle.save(
                require_modern(self._graph),
                self._checked(folder),
                inference_model,
                self._settings.optimize,
            )
        return _summary(written, files)

    def _checked(self, path: str | os.PathLike[str]) -> Path:
        target = Path(os.path.realpath(path))
        for source in (Path(os.path.realpath(source)) for source in self._sources):
            within = target.is_relative_to(source) and target.exists() and target.suffix != ".onnx"
            if source.is_relative_to(target) or within:
                raise ModelportError(f"writing {quoted(path)} would overwrite the source")
        return Path(path)


def _ports(values: Sequence[ir.Value]) -> tuple[Port, ...]:
    def port(value: ir.Value) -> Port:
        shape = from_ir_shape(value.shape)
        dims = None if shape is None else tuple(None if is_anonymous(d) else d for d in shape)
        return Port(value.name or "", _type_text(value.type), dims)

    return tuple(port(value) for value in values if not value.is_initializer())


def _type_text(type_: object) -> str:
    if isinstance(type_, ir.TensorType):
        return type_name(type_.dtype)
    if isinstance(type_, MapType):
        return f"map of {type_name(type_.key)} to {type_name(type_.dtype)}"
    if isinstance(type_, (ir.SequenceType, ir.OptionalType)):
        kind = "sequence of" if isinstance(type_, ir.SequenceType) else "optional"
        return f"{kind} {_type_text(type_.elem_type)}"
    return "unknown"


def _summary(model: ir.Model, files: Sequence[Path]) -> Summary:
    return Summary(
        files=tuple(files),
        size=sum(path.stat().st_size for path in files),
        opset=model.opset_imports.get("", 0),
        inputs=_ports(model.graph.inputs),
        outputs=_ports(model.graph.outputs),
        operators=dict(Counter(map(operator_name, all_nodes(model.graph))).most_common()),
        notes=model.meta.get(NOTES, ()),
    )
