"""`Source` and `Target`: all that the rest of modelport knows of a format."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelport.catalog.running import Job, Runner
from modelport.catalog.signs import Sign
from modelport.core.options import Options, TargetOptions, options_of
from modelport.core.publishing import staged

if TYPE_CHECKING:
    from modelport.ir import Node
    from modelport.ir.program import Program

# Groups of the fields of `Options`.
CUTS = frozenset({"inputs", "outputs"})
EMBEDS_TENSORFLOW = CUTS | {"custom_ops", "drop_asserts"}
TABULAR = frozenset({"sample", "zipmap", "raw_scores", "float32"}) | CUTS

Note = Callable[[str], None]


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    signs: tuple[Sign, ...]
    read: Callable[[Any, Any], Program]  # from a path or a live object, and the options
    honours: Collection[str] = ()  # the fields of `Options` that it reads
    options: type[Options] = Options  # a subclass adds the options that only this source has
    runner: Callable[[Job], Runner] | None = None  # runs it in its own framework, for `verify`
    signatures: Callable[[Path, Any], list[str]] | None = None  # what `signature` can name
    operators: str | None = None  # the module whose import fills `registry(name)`
    is_tabular: bool = False

    def takes(self, option: str) -> bool:
        is_own = option in options_of(self.options) and option not in options_of(Options)
        return is_own or option in self.honours or option in ("trust", "extra_opset")


def _one_file(path: Path, note: Note) -> AbstractContextManager[Path]:
    return staged(path)


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    suffix: str  # of a result that is named after its source
    is_result: Callable[[Path], bool]  # whether it may have written this file or folder
    # Gives a copy of the program in the form that is written, from the options and `is_native`.
    lower: Callable[[Program, Any, Callable[[Node], bool]], Program]
    # Writes at the path that `stage` gave, and beside it. Gives the program as it was written.
    write: Callable[[Program, Path, Any], Program]
    runner: Callable[[Job], Runner]
    options: type[TargetOptions] = TargetOptions
    native: Collection[str] = ()  # the composites that it takes whole
    stage: Callable[[Path, Note], AbstractContextManager[Path]] = _one_file
    is_folder: bool = False
    sidecars: tuple[str, ...] = ()  # endings of the files that may go with a result
    # Reads a result again, so that `verify` knows its own ports and arithmetic.
    reopen: Callable[[Path], Program] | None = None
    # Reads only a result's inputs and outputs, to run it. Without this, `reopen` serves.
    ends: Callable[[Path], Program] | None = None
    runtime: Callable[[Program], str | None] = lambda written: None  # the oldest that loads it
    # For a result that is code: refuses to run it untrusted, given a fresh one to compare with.
    require_harmless: Callable[[Path, Path], None] | None = None
    # For a result that cannot be reopened: the names of its inputs, if it states them.
    stated_inputs: Callable[[Path], list[str] | None] | None = None
    operators: str | None = None  # the module whose import fills `registry(name)`
    registry: str | None = None  # its name there, if a source's registry has the target's name

    def is_native(self, node: Node) -> bool:
        return node.node.op_type in self.native
