"""A source together with the options that say how to read it."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx_ir as ir

from modelport.core import progress
from modelport.core.errors import ModelportError, blamed_on, quoted
from modelport.core.formats import Format
from modelport.core.memory import collector_paused
from modelport.core.options import Options
from modelport.ir import Builder
from modelport.ir.editing import copy
from modelport.sources.detect import detect

_BUILDER = Format("builder", "Builder", frozenset())


@dataclass
class Source:
    given: Any  # a Path, a live object or a Builder
    options: Options

    def __post_init__(self) -> None:
        if isinstance(self.given, (str, os.PathLike)):
            self.given = Path(self.given)

    @cached_property
    def format(self) -> Format:
        return _BUILDER if isinstance(self.given, Builder) else detect(self.given)

    def read(self) -> ir.Model:
        """A new graph each time, with the source's own structure and interface."""
        with collector_paused(), blamed_on(self.given):
            try:
                self._check_options()
                if self.format is _BUILDER:
                    return copy(self.given.finish())
                progress.stage(f"Reading {self.format.title}")
                model: ir.Model = self.format.reader().read(self.given, self.options)
                return model
            except OSError as error:
                name = quoted(error.filename or self.given)
                raise ModelportError(f"cannot read {name}: {error.strerror or error}") from error

    def signatures(self) -> list[str]:
        """The values that `signature` can take."""
        if "signature" not in self.format.options or not isinstance(self.given, Path):
            return []
        with blamed_on(self.given):
            names: list[str] = self.format.reader().signatures(self.given, self.options)
        return names

    def _check_options(self) -> None:
        defaults, honoured = Options(), self.format.options | {"trust"}
        for field in dataclasses.fields(Options):
            given, default = getattr(self.options, field.name), getattr(defaults, field.name)
            is_set = given is not None if default is None else given != default
            if is_set and field.name not in honoured:
                flag = field.name.replace("_", "-")
                raise ModelportError(f"--{flag} has no meaning for {self.format.title} models")
