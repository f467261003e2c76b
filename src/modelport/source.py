"""A source together with the options that say how to read it."""

from __future__ import annotations

import dataclasses
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from modelport.core import progress
from modelport.core.archives import Unpacked
from modelport.core.errors import ModelportError, blamed_on, quoted
from modelport.core.formats import Format
from modelport.core.ledger import Ledger
from modelport.core.memory import collector_paused
from modelport.core.options import Options
from modelport.ir import Builder
from modelport.ir.program import Program
from modelport.sources.detect import detect, is_archive, model_within

_BUILDER = Format("builder", "Builder", frozenset())


class Source:
    def __init__(self, named: Any, options: Options) -> None:
        self.named = Path(named) if isinstance(named, (str, os.PathLike)) else named
        self.options, self.files = options, Ledger()
        for path in (self.named, options.weights, options.caffe_proto):
            if isinstance(path, Path):
                self.files.add(path)
        self._unpacked: Unpacked | None = None

    @cached_property
    def given(self) -> Any:
        """What a reader gets: a live object, a Builder, a path, or the model in an archive."""
        if not isinstance(self.named, Path) or not is_archive(self.named):
            return self.named
        progress.stage("Unpacking")
        self._unpacked = Unpacked(self.named)
        return model_within(self._unpacked.folder, self.named)

    @cached_property
    def format(self) -> Format:
        return _BUILDER if isinstance(self.given, Builder) else detect(self.given)

    def read(self) -> Program:
        """A new graph each time, with the source's own structure and interface."""
        with collector_paused(), blamed_on(self.named), self.files.recording():
            try:
                self._check_options()
                if self.format is _BUILDER:
                    return self.given.finish().copy()
                progress.stage(f"Reading {self.format.title}")
                model: Program = self.format.reader().read(self.given, self.options)
                return model
            except OSError as error:
                name = quoted(error.filename or self.named)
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
