"""`Model`: the result of a conversion, ready to be written for any target."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from modelport.core.errors import ModelportError, blamed_on, quoted
from modelport.core.memory import collector_paused
from modelport.ir import serialization
from modelport.ir.program import Program
from modelport.source import Source
from modelport.summary import Port, Summary, ports, summarize
from modelport.targets.onnx import writer as onnx_writer
from modelport.verification.results import Verification


class Model:
    """A converted model, as `modelport.convert` returns it.

    Its weights are read from the source when it is saved, so the source must stay as it is.
    """

    def __init__(
        self,
        graph: Program,
        settings: onnx_writer.Settings,
        source: Source,
        channels_first: frozenset[str],
    ) -> None:
        self._graph, self._settings, self._source = graph, settings, source
        self._channels_first, self._file = channels_first, source.named
        self.source_format = source.format.title
        if settings.opset is not None or settings.precision.is_reduced:
            _ = self._onnx  # so that `convert` refuses what cannot be written as asked

    @property
    def inputs(self) -> tuple[Port, ...]:
        return ports(self._interface.inputs)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return ports(self._interface.outputs)

    @property
    def _interface(self) -> ir.Graph:
        return (self._onnx if self._settings.precision.fp16_io else self._graph.as_stated).graph

    @cached_property
    def _onnx(self) -> Program:
        with collector_paused(), self._reading_weights(), blamed_on(self._file):
            return onnx_writer.prepare(self._graph, self._settings)

    def to_onnx(self) -> onnx.ModelProto:
        """The ONNX model, with its weights in memory."""
        with self._reading_weights(), blamed_on(self._file):
            return serialization.to_proto(self._onnx)

    def save(self, path: str | os.PathLike[str]) -> Summary:
        """Write an ONNX file. Above 2 GB, the weights go beside it into `NAME.data`."""
        target = self._checked(path)
        if Path(os.path.realpath(f"{target}.data")) in self._source.files.real_paths:
            raise ModelportError(f"writing {quoted(path)} would overwrite the source's weights")
        notes: list[str] = []
        with blamed_on(self._file):
            guard = self._reading_weights()
            files = serialization.save(self._onnx, target, guard=guard, note=notes.append)
        summary = summarize(self._onnx, files)
        return replace(summary, notes=(*summary.notes, *notes))

    def save_paddle(
        self, folder: str | os.PathLike[str], *, inference_model: bool = False
    ) -> Summary:
        """Write a folder with `model.py` and the weights, for PaddlePaddle 3."""
        from modelport.targets import paddle

        if self._settings.precision.is_reduced:
            raise ModelportError("--fp16, --int8 and --int4 are for the ONNX target only")
        self._require_same_source()
        with collector_paused(), blamed_on(self._file):
            written, files = paddle.save(
                self._graph.require_modern(),
                self._checked(folder),
                inference_model,
                self._settings.optimize,
                self._reading_weights(),
            )
        return summarize(written, files)

    def verify(
        self,
        converted: str | os.PathLike[str] | None = None,
        *,
        data: Any = None,
        tolerance: float | None = None,
        report: str | os.PathLike[str] | None = None,
    ) -> Verification:
        """Compare the source with this model as ONNX, or with a file or folder saved from it."""
        from modelport.verification.entry import verify_result

        return verify_result(
            self._source,
            None if converted is None else Path(converted),
            graph=self._graph,
            write=lambda path, to_paddle: (self.save_paddle if to_paddle else self.save)(path),
            channels_first=self._channels_first,
            data=data,
            tolerance=tolerance,
            report=None if report is None else self._checked(report),
        )

    @contextmanager
    def _reading_weights(self) -> Iterator[None]:
        self._require_same_source()
        try:
            yield
        finally:
            self._require_same_source()

    def _require_same_source(self) -> None:
        stored = (value.const_value for value in self._graph.graph.initializers.values())
        if any(isinstance(tensor, ir.LazyTensor) for tensor in stored):
            self._source.files.require_unchanged()

    def _checked(self, path: str | os.PathLike[str]) -> Path:
        target = Path(os.path.realpath(path))
        for source in self._source.files.real_paths:
            within = target.is_relative_to(source) and target.exists() and target.suffix != ".onnx"
            if source.is_relative_to(target) or within:
                raise ModelportError(f"writing {quoted(path)} would overwrite the source")
        return Path(path)
