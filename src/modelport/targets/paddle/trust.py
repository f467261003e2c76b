"""Decides whether a Paddle folder, which is code, may be run without `--trust`."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, quoted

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


def check_is_ours(folder: Path, written: Path) -> None:
    """Its code must be what modelport writes for the source, and its weights plain arrays."""
    code = folder / "model.py"
    foreign = [path for path in folder.glob("*.pdparams") if not _holds_only_arrays(path)]
    if code.read_bytes() != (written / code.name).read_bytes():
        foreign.insert(0, code)
    if foreign:
        raise ModelportError(
            f"{quoted(foreign[0])} is not what modelport writes for this source. "
            "Verifying runs it, which needs --trust."
        )


def _holds_only_arrays(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            _ArraysOnly(file).load()
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError):
        return False
    return True
