"""Decides whether a Paddle folder, which is code, may be run without `--trust`."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from modelport.errors import ModelportError, quoted

_ARRAY_PARTS = {
    "_frombuffer",
    "_reconstruct",
    "dtype",
    "ndarray",
    "scalar",
    "encode",
    "OrderedDict",
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (
            module.partition(".")[0] not in ("numpy", "_codecs", "collections")
            or name not in _ARRAY_PARTS
        ):
            raise pickle.UnpicklingError(f"{module}.{name}")
        return super().find_class(module, name)


def check_is_ours(folder: Path, written: Path) -> None:
    """Its code must be what modelport writes for the source, and its weights plain arrays."""
    changed = [
        path
        for path in folder.rglob("*")
        if path.suffix in (".py", ".so", ".pyd")
        or (path.suffix == ".pyc" and path.parent == folder)
        if not (twin := written / path.relative_to(folder)).is_file()
        or twin.read_bytes() != path.read_bytes()
    ]
    for path in folder.glob("*.pdparams"):
        try:
            with path.open("rb") as file:
                _ArraysOnly(file).load()
        except (pickle.UnpicklingError, EOFError, ValueError, TypeError):
            changed.append(path)
    if changed:
        raise ModelportError(
            f"{quoted(changed[0])} is not what modelport writes for this source. "
            "Verifying runs it, which needs --trust."
        )
