"""A saved stage: its JSON metadata and its Parquet tables. Nested pipelines become one list."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, missing_package, quoted
from modelport.core.files import inside, read_text
from modelport.ir import Array

MAX_STAGES, MAX_ELEMENTS = 10_000, 2**28
VERSIONS = ("3", "4")
_PACKAGES = ("org.apache.spark.ml.", "pyspark.ml.")
_WRAPPERS = {
    "CrossValidatorModel": "bestModel",
    "TrainValidationSplitModel": "bestModel",
    "RFormulaModel": "pipelineModel",
}
_BOOKKEEPING = ("ColumnPruner", "VectorAttributeRewriter")  # of RFormula; they change no value


class MissingPartError(ModelportError):
    """A folder of the model is absent or empty."""


@dataclass
class Stage:
    root: Path
    folder: Path

    def child(self, name: str) -> Stage:
        return Stage(self.root, self.folder / name)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        texts = (read_text(path) for path in self._parts("metadata", "part-*"))
        return dict(json.loads("".join(texts)))

    @property
    def kind(self) -> str:
        """The short name of a class of Spark's own, and the full name of any other."""
        name = str(self.metadata["class"])
        return name.rpartition(".")[2] if name.startswith(_PACKAGES) else name

    @property
    def uid(self) -> str:
        return str(self.metadata["uid"])

    @cached_property
    def params(self) -> dict[str, Any]:
        return {**self.metadata.get("defaultParamMap", {}), **self.metadata["paramMap"]}

    def table(self, name: str = "data") -> Any:
        """All parts of a Parquet folder, as one table of pyarrow."""
        try:
            import pyarrow
            from pyarrow import parquet
        except ImportError as error:
            raise missing_package("pyarrow") from error
        try:
            files = [parquet.ParquetFile(path) for path in self._parts(name, "part-*.parquet")]
            if sum(map(_stated_values, files)) > MAX_ELEMENTS:
                raise ModelportError(f"{self._title(name)} holds over {MAX_ELEMENTS} values")
            return pyarrow.concat_tables([file.read(use_threads=False) for file in files])
        except (pyarrow.ArrowException, OSError) as error:
            raise ModelportError(
                f"{self._title(name)} is damaged or cut short: {quoted(error)}"
            ) from error

    @cached_property
    def data(self) -> dict[str, Any]:
        """The one row that most stages save, with vectors and matrices as arrays."""
        [row] = self.table().to_pylist()
        return {name: decoded(cell) for name, cell in row.items()}

    def _title(self, name: str) -> str:
        return quoted((self.folder / name).relative_to(self.root).as_posix())

    def _parts(self, name: str, pattern: str) -> list[Path]:
        found = sorted((self.folder / name).glob(pattern))
        if not found:
            raise MissingPartError(f"the Spark model lacks its part {self._title(name)}")
        # Empty partitions leave gaps in the numbers, so only a checksum tells of a lost file.
        for checksum in (self.folder / name).glob(".part-*.crc"):
            if checksum.with_name(checksum.stem[1:]) not in found:
                lost = self._title(f"{name}/{checksum.stem[1:]}")
                raise MissingPartError(f"the Spark model lacks its part {lost}")
        return [inside(self.root, str(path.relative_to(self.root))) for path in found]


def _stated_values(file: Any) -> int:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    return sum(group.column(i).num_values for group in groups for i in range(group.num_columns))


def decoded(cell: Any) -> Any:
    """Spark's vectors and matrices, dense (type 1) or sparse, as arrays. Other cells stay."""
    if isinstance(cell, list) and cell and isinstance(cell[0], dict):
        return [decoded(item) for item in cell]
    if not isinstance(cell, dict) or "values" not in cell:
        return cell
    values = np.array(cell["values"], float)
    if "numRows" not in cell:
        return values if cell["type"] == 1 else _scattered(cell["size"], cell["indices"], values)
    shape = (cell["numRows"], cell["numCols"])
    major, minor = shape if cell["isTransposed"] else shape[::-1]
    if cell["type"] != 1:
        starts = np.searchsorted(cell["colPtrs"], np.arange(len(values)), "right") - 1
        values = _scattered(major * minor, starts * minor + cell["rowIndices"], values)
    return values.reshape(shape, order="C" if cell["isTransposed"] else "F")


def _scattered(size: int, places: Any, values: Array) -> Array:
    if size > MAX_ELEMENTS:
        raise ModelportError(f"a sparse array has {size} elements; at most {MAX_ELEMENTS} fit")
    dense = np.zeros(size)
    dense[np.array(places, np.int64)] = values
    return dense


def stages_of(root: Path) -> list[Stage]:
    """The stages in the order in which they run."""
    pending = [Stage(root, root)]
    found: list[Stage] = []
    for _ in range(MAX_STAGES):
        if not pending:
            return found
        stage = pending.pop()
        version = str(stage.metadata["sparkVersion"])
        if version.partition(".")[0] not in VERSIONS:
            raise ModelportError(
                f"the model was saved by Spark {quoted(version)}. Those of Spark 3 and 4 are read, "
                "so load it there and save it again."
            )
        if stage.kind == "PipelineModel":
            uids = stage.params["stageUids"]
            names = [f"stages/{i:0{len(str(len(uids)))}}_{uid}" for i, uid in enumerate(uids)]
            pending += map(stage.child, reversed(names))
        elif stage.kind in _WRAPPERS:
            pending.append(stage.child(_WRAPPERS[stage.kind]))
        elif stage.kind in ("Pipeline", "CrossValidator", "TrainValidationSplit"):
            raise ModelportError(f"this {stage.kind} is not fitted. Save what its fit() returns.")
        elif stage.kind not in _BOOKKEEPING:
            found.append(stage)
    raise ModelportError(f"the pipeline has more than {MAX_STAGES} stages")
