"""A model that the user named, with its format and the options that say how to read it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modelport.catalog.detection import detect, is_archive, model_within
from modelport.catalog.records import Source
from modelport.core import progress
from modelport.core.archives import Unpacked
from modelport.core.errors import ModelportError, blamed_on, quoted
from modelport.core.ledger import Ledger
from modelport.core.options import flag_of, parse_options
from modelport.ir import Builder
from modelport.ir.pinning import pin_inputs
from modelport.ir.program import Program

_BUILDER = Source("builder", "Builder", (), lambda b, options: b.finish().copy())


class Opened:
    """`given` is what a reader gets: a live object, or a path, which may be an unpacked copy."""

    def __init__(self, named: Any, keywords: Mapping[str, Any] = {}) -> None:
        self.named = self.given = Path(named) if isinstance(named, (str, os.PathLike)) else named
        self.files = Ledger()
        with self._reading():
            if isinstance(self.named, Path):
                self.files.add(self.named)
                if is_archive(self.named):
                    progress.stage("Unpacking")
                    self._unpacked = Unpacked(self.named)
                    self.given = model_within(self._unpacked.folder, self.named)
            self.source = _BUILDER if isinstance(named, Builder) else detect(self.given)
        if foreign := [name for name in keywords if not self.source.takes(name)]:
            title = self.source.title
            raise ModelportError(f"{flag_of(foreign[0])} has no meaning for {title} models")
        self.options = parse_options(self.source.options, keywords)
        for value in vars(self.options).values():
            if isinstance(value, Path):
                self.files.add(value)

    def read(self) -> Program:
        """A new program each time, with the source's own structure and ports."""
        progress.stage(f"Reading {self.source.title}")
        with self._reading():
            program = self.source.read(self.given, self.options)
        if self.source.is_tabular and self.options.inputs:  # whose readers take any number of rows
            pin_inputs(program, self.options.inputs)
        return program

    def signatures(self) -> list[str]:
        """The values that `signature` can take."""
        if self.source.signatures is None or not isinstance(self.given, Path):
            return []
        with self._reading():
            return self.source.signatures(self.given, self.options)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with blamed_on(self.named), self.files.recording():
            try:
                yield
            except OSError as error:
                name = quoted(error.filename or self.named)
                raise ModelportError(f"cannot read {name}: {error.strerror or error}") from error
