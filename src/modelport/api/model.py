"""`Model`: the result of a conversion, ready to be written for any target."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import onnx

from modelport.api.keywords import WritingKeywords
from modelport.api.request import Request, target_for, target_named
from modelport.api.summary import Summary, summarize
from modelport.catalog.opened import Opened
from modelport.catalog.records import Target
from modelport.core.errors import ModelportError, blamed_on, quoted
from modelport.core.options import PathLike
from modelport.ir import serialization
from modelport.ir.description import Port, ports
from modelport.ir.program import Program
from modelport.ir.tensors import Deferred, Streamed
from modelport.passes.interface import Move
from modelport.verification.results import Verification

if TYPE_CHECKING:
    from modelport.api.running import Saved


class Model:
    """A converted model, as `modelport.convert` returns it. You can save, run and verify it.

    Large weights are read from the source only when they are needed, so leave the source's files
    as they are until you have saved the model.

    Attributes:
        source_format: The name of the format that it was read from, such as "TensorFlow".
    """

    def __init__(
        self, program: Program, request: Request, opened: Opened, moves: Mapping[str, Move]
    ) -> None:
        self._program, self._request, self._opened = program, request, opened
        self._moves = moves
        self._by_target: dict[str, Program] = {}
        self._saved: dict[str, Saved] = {}
        self.source_format = opened.source.title
        self._ports = program.as_stated.graph
        if request.writing.keys() - {"optimize"}:
            # So that `convert` itself refuses what cannot be written as asked.
            self._ports = self._lowered(request.target).graph

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The name, type and shape of each input."""
        return ports(self._ports.inputs)

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The name, type and shape of each output."""
        return ports(self._ports.outputs)

    def to_onnx(self) -> onnx.ModelProto:
        """Return the model as an `onnx.ModelProto`, with all its weights in memory.

        Raises:
            ModelportError: It cannot be written as ONNX, or the source has changed since `convert`.
        """
        lowered = self._lowered(target_named("onnx"))
        with self._reading_weights(), blamed_on(self._opened.named):
            return serialization.to_proto(lowered)

    def save(
        self, path: PathLike, to: str | None = None, **options: Unpack[WritingKeywords]
    ) -> Summary:
        """Write the model. An earlier result is replaced only once the new one is whole.

        Args:
            path: The file to write, or the folder for Paddle. An ONNX model above 2 GB also gets a
                file for its weights, whose name is the path with `.data` added.
            to: "onnx", "paddle" or "tflite". By default an ending of `.onnx` or `.tflite` chooses
                it, and otherwise it is the target that `convert` was given.
            **options: Further options for that target, such as `opset`.

        Returns:
            A `Summary` of what was written.

        Raises:
            ModelportError: The target cannot express the model, the path cannot be written or is
                part of the source, or the source has changed since `convert`.
        """
        target = target_for(path, to) or self._request.target
        settings, path = self._request.options_for(target, options), self._checked(path)
        for ending in target.sidecars:
            self._checked(f"{path}{ending}")
        lowered, notes = self._lowered(target, options), list[str]()
        folder = path if target.is_folder else path.parent
        with (
            blamed_on(self._opened.named),
            target.stage(path, notes.append) as place,
            self._reading_weights(),
        ):
            written = target.write(lowered, place, settings)
            files = sorted(place.parent.iterdir(), key=lambda file: (file != place, file.name))
            sizes = {self._checked(folder / file.name): file.stat().st_size for file in files}
        summary = summarize(written, sizes, notes, target)
        if (origin := self._program.origin) is None:
            return summary
        return replace(summary, source_nodes=origin.nodes, source_size=origin.size)

    def save_paddle(self, folder: PathLike, *, inference_model: bool = False) -> Summary:
        """Write the model as code and weights for PaddlePaddle 3, like `save(folder, "paddle")`.

        Args:
            folder: The folder that gets `model.py` and `model.pdparams`. Other files in it stay.
            inference_model: Also export the model for Paddle Inference. This needs Paddle.

        Returns:
            A `Summary` of what was written.

        Raises:
            ModelportError: As for `save`, and also if the export for Paddle Inference fails.
        """
        return self.save(folder, "paddle", inference_model=inference_model)

    def run(self, data: Any, *, to: str | None = None) -> dict[str, Any]:
        """Run the model in its target's runtime, which must be installed.

        Args:
            data: A DataFrame, an array, a dict of columns or of arrays, a list of dicts, or the
                path of a CSV, Parquet, `.npy` or `.npz` file. Columns are matched by name.
            to: The target to run. By default it is the one that `convert` was given.

        Returns:
            A dict from the name of each output to its array.

        Raises:
            ModelportError: The data does not fit the inputs, or the runtime is missing or fails.
        """
        from modelport.api.running import Saved

        target = self._request.target if to is None else target_named(to)
        if target.name not in self._saved:
            folder = tempfile.mkdtemp(prefix="modelport-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            path = Path(folder, f"model{target.suffix}")
            self.save(path, target.name)
            self._saved[target.name] = Saved(path, target, self._lowered(target))
        return self._saved[target.name].run(data)

    def verify(
        self,
        converted: PathLike | None = None,
        *,
        data: Any = None,
        tolerance: float | None = None,
        report: PathLike | None = None,
    ) -> Verification:
        """Run the source and this model on the same inputs, and compare their outputs.

        Args:
            converted: A file or folder that was saved from this model, to check in its place.
            data: Real inputs, as for `modelport.verify`. Without it, inputs are generated.
            tolerance: The largest relative error to accept. By default it is 1e-4 for float32, and
                is measured for lower precisions.
            report: The path of an HTML report to write.

        Returns:
            A `Verification`, which is true only if the model passed. A failure raises no exception.

        Raises:
            ModelportError: The saved result or the data cannot be read.
        """
        from modelport.verification.entry import verify_result

        def write(path: Path, target: Target) -> tuple[dict[str, int], tuple[str, ...]]:
            summary = self.save(path, target.name)
            return summary.operators, summary.notes

        return verify_result(
            self._opened,
            self._request.target if converted is None else Path(converted),
            graph=self._program,
            write=write,
            moves=self._moves,
            data=data,
            tolerance=tolerance,
            report=None if report is None else self._checked(report),
        )

    def _lowered(self, target: Target, more: Mapping[str, Any] = {}) -> Program:
        if more or target.name not in self._by_target:
            options = self._request.options_for(target, more)
            with self._reading_weights(), blamed_on(self._opened.named):
                lowered = target.lower(self._program, options, target.is_native)
            if more:
                return lowered
            self._by_target[target.name] = lowered
        return self._by_target[target.name]

    @contextmanager
    def _reading_weights(self) -> Iterator[None]:
        stored = (value.const_value for value in self._program.graph.initializers.values())
        if not any(isinstance(tensor, (Deferred, Streamed)) for tensor in stored):
            yield
            return
        self._opened.files.require_unchanged()
        try:
            yield
        finally:
            self._opened.files.require_unchanged()

    def _checked(self, path: PathLike) -> Path:
        """The path, unless writing there would replace a part of the source."""
        target = Path(os.path.realpath(path))
        for source in self._opened.files.real_paths:
            is_part = target.is_relative_to(source) and target.is_file()
            is_result = target.suffix in (".onnx", ".tflite") or ".onnx" in target.suffixes
            if source.is_relative_to(target) or (is_part and not is_result):
                raise ModelportError(f"writing {quoted(path)} would overwrite the source")
        return Path(path)
