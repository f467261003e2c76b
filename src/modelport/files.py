"""Reading files that a model names, and writing results whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelport.errors import ModelportError, quoted


def inside(folder: Path, name: str) -> Path:
    """The file that a model names, which must exist in the model's own folder."""
    root = Path(os.path.realpath(folder))
    path = None if "\0" in name else Path(os.path.realpath(root / name))
    if path is None or not path.is_relative_to(root):
        raise ModelportError(
            f"the model names {quoted(name)}, which leads outside its folder {quoted(folder)}. "
            "If that is a link, put a copy of the file in its place."
        )
    if not os.path.isfile(path):
        raise ModelportError(
            f"the model needs {quoted(name)}, which is missing from {quoted(folder)}"
        )
    return path


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark, with any line ends."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelportError(
            f"{quoted(path)} is not UTF-8 text (at byte {error.start}). Save it as UTF-8."
        ) from error


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write in place of `target`, and move it there if all goes well.

    The path lies in a scratch folder beside the target. Files or folders written next to it
    are moved along with it, and what they replace comes back if any move fails.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".modelport-", dir=target.parent) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new / target.name
            _publish(sorted(new.iterdir(), key=lambda p: p.name == target.name), target.parent, old)
    except OSError as error:
        raise ModelportError(f"cannot write {quoted(target)}: {error.strerror or error}") from error


def _publish(written: list[Path], folder: Path, backup: Path) -> None:
    for path in written:
        if (folder / path.name).exists() and (folder / path.name).is_dir() != path.is_dir():
            kind = "file" if path.is_dir() else "folder"
            raise ModelportError(f"cannot write {quoted(folder / path.name)}: it is a {kind}")
    if len(written) == 1 and written[0].is_file():
        written[0].replace(folder / written[0].name)
        return
    try:
        for path in written:
            if os.path.lexists(folder / path.name):
                (folder / path.name).replace(backup / path.name)
            path.replace(folder / path.name)
    except BaseException:
        for path in written:
            if not path.exists():
                shutil.move(folder / path.name, path)
            if os.path.lexists(backup / path.name):
                (backup / path.name).replace(folder / path.name)
        raise
