"""Folders of results, whose list of checksums tells our unchanged output from the user's work."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from modelport.core.errors import ModelportError, quoted
from modelport.core.publishing import Earlier, staged

CHECKSUMS = ".modelport.sha256"  # as `sha256sum --check` reads it


@contextmanager
def staged_folder(
    target: Path, parts: Iterable[str], note: Callable[[str], None]
) -> Iterator[Path]:
    """As `staged`, for the main file of a folder. `parts` are the names that a result may have.

    The earlier result goes whole. If any of it is not as we wrote it, all of it is kept aside.
    """
    if target.parent.exists() and not target.parent.is_dir():
        raise ModelportError(f"cannot write into {quoted(target.parent)}: it is a file")
    with staged(target, partial(_earlier, set(parts)), note) as path:
        yield path
        names = sorted(set(os.listdir(path.parent)) - {CHECKSUMS})  # noqa: PTH208
        lines = "".join(f"{line}\n" for line in _lines(path.parent, names))
        path.with_name(CHECKSUMS).write_text(lines, "utf-8", newline="\n")


def _earlier(parts: set[str], new: Path, folder: Path) -> Earlier:
    recorded = _recorded(folder)
    listed = {line.partition("  ")[2].partition("/")[0] for line in recorded}
    wanted = (parts | listed | {path.name for path in new.iterdir()}) - {CHECKSUMS}
    names = sorted(path.name for path in folder.iterdir() if path.name in wanted)
    is_ours = (recorded | _recorded(new)).issuperset(_lines(folder, names))
    return Earlier(obsolete=names) if is_ours else Earlier(precious=names)


def _recorded(folder: Path) -> set[str]:
    path = folder / CHECKSUMS
    return set(path.read_text("utf-8", "replace").splitlines()) if path.is_file() else set()


def _lines(folder: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        path = folder / name
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            yield f"special  {name}"  # which no list holds
        elif path.is_dir():
            yield from _lines(folder, sorted(f"{name}/{inner.name}" for inner in path.iterdir()))
        else:
            with path.open("rb") as file:
                yield f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}"
