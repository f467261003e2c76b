"""What can be told of a folder without running it."""

from __future__ import annotations

import ast
import pickle
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.targets.paddle import FILE, WEIGHTS
from modelport.targets.paddle.trust import syntax

_HINT = "Verifying runs it, which needs --trust."
_ARRAY_PARTS = {
    "numpy": ("_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"),
    "_codecs": ("encode",),
    "collections": ("OrderedDict",),
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _ARRAY_PARTS.get(module.partition(".")[0], ()):
            raise pickle.UnpicklingError(f"{module}.{name}")
        return super().find_class(module, name)


def require_harmless(folder: Path, written: Path) -> None:
    """Its code must be what a release of modelport writes, and its weights plain arrays.

    `written` is a fresh conversion, which also vouches for the code of the user's plug-ins.
    """
    code, weights = folder / FILE, folder / WEIGHTS
    text = code.read_bytes()
    if text != (written / FILE).read_bytes() and (line := _foreign_line(text)):
        raise ModelportError(f"line {line} of {quoted(code)} is not what modelport writes. {_HINT}")
    if not weights.is_file():
        raise ModelportError(f"{quoted(weights)} is missing")
    if not _holds_only_arrays(weights):
        raise ModelportError(f"{quoted(weights)} holds more than plain arrays. {_HINT}")


def _foreign_line(code: bytes) -> int | None:
    try:
        syntax.check(ast.parse(code))
    except syntax.ForeignCodeError as error:
        return error.line
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return getattr(error, "lineno", None) or 1
    return None


def stated_inputs(folder: Path) -> list[str] | None:
    """The `INPUTS` of its code, which is not run."""
    try:
        for node in ast.parse((folder / FILE).read_bytes()).body:
            match node:
                case ast.Assign([ast.Name("INPUTS")], ast.List() as names):
                    return list(map(str, ast.literal_eval(names)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass  # running it says what is wrong
    return None


def _holds_only_arrays(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            _ArraysOnly(file).load()
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError):
        return False
    return True
