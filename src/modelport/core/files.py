"""Reading the files that a model names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from modelport.core import ledger
from modelport.core.errors import ModelportError, quoted

# Weights hardly compress, so what unpacks to far more than this is no model.
MAX_RATIO = 200
ALWAYS_UNPACKED = 2**25
_LFS = b"version https://git-lfs"
# Where a Hugging Face cache keeps the content that a snapshot links to, from the cache's folder.
_SHARED_BLOB = re.compile(r"blobs/[0-9a-f]{2}/[0-9a-f]{64}")


def inside(folder: Path, name: str) -> Path:
    """The file that a model names, which must exist in the model's own folder."""
    root = Path(os.path.realpath(folder))
    path = None if "\0" in name else Path(os.path.realpath(root / name))
    if path is None or not (path.is_relative_to(root) or _is_cached(root, name, path)):
        raise ModelportError(
            f"the model names {quoted(name)}, which leads outside its folder {quoted(folder)}. "
            "If that is a link, put a copy of the file in its place."
        )
    if not os.path.exists(path):
        raise ModelportError(
            f"the model needs {quoted(name)}, which is missing from {quoted(folder)}"
        )
    require_content(path)
    return path


def _is_cached(root: Path, name: str, path: Path) -> bool:
    """Whether the name is a link in a snapshot of a Hugging Face cache, to one of its blobs."""
    if not Path(os.path.realpath((root / name).parent)).is_relative_to(root):
        return False
    for snapshots in (parent for parent in root.parents if parent.name == "snapshots"):
        repository, cache = snapshots.parent, snapshots.parent.parent
        if path.parent == repository / "blobs" or (
            path.is_relative_to(cache)
            and _SHARED_BLOB.fullmatch(path.relative_to(cache).as_posix())
        ):
            return (root / name).is_symlink()
    return False


def require_content(path: Path) -> None:
    """Refuse what only stands in the place of a file."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise ModelportError(f"{quoted(path)} {problem}")
    ledger.record(path)
    with path.open("rb") as file:
        if file.read(len(_LFS)) == _LFS:
            raise ModelportError(
                f"{quoted(path)} is a Git LFS pointer, not the file itself. Run: git lfs pull"
            )


def require_plausible(path: Path, unpacked: int) -> None:
    """Refuse a zip bomb, given the size that its content claims."""
    if unpacked > max(ALWAYS_UNPACKED, MAX_RATIO * path.stat().st_size):
        raise ModelportError(
            f"{quoted(path)} would unpack to {unpacked:,} bytes, "
            f"more than {MAX_RATIO} times its size, which no model does"
        )


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark, with any line ends."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelportError(
            f"{quoted(path)} is not UTF-8 text (at byte {error.start}). Save it as UTF-8."
        ) from error
