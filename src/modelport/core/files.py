"""Reading files that a model names, and writing results whole or not at all."""

from __future__ import annotations

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from modelport.core.errors import ModelportError, quoted

# Weights hardly compress, so what unpacks to far more than this is no model.
MAX_RATIO = 200
ALWAYS_UNPACKED = 2**25
_LFS = b"version https://git-lfs"
STOP_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGHUP", "SIGINT", "SIGTERM")
]


def inside(folder: Path, name: str) -> Path:
    """The file that a model names, which must exist in the model's own folder."""
    root = Path(os.path.realpath(folder))
    path = None if "\0" in name else Path(os.path.realpath(root / name))
    if path is None or not path.is_relative_to(root):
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


def require_content(path: Path) -> None:
    """Refuse what only stands in the place of a file."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise ModelportError(f"{quoted(path)} {problem}")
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


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write in place of `target`, and move it there if all goes well.

    The path lies in a scratch folder beside the target. Files or folders written next to it
    are moved along with it, and what they replace comes back if any move fails.
    """
    try:
        with ExitStack() as cleanup:
            with _uninterrupted():
                for folder in reversed(list(takewhile(_is_absent, target.parents))):
                    folder.mkdir(exist_ok=True)
                    cleanup.callback(_remove_if_empty, folder)
                scratch = Path(tempfile.mkdtemp(prefix=".modelport-", dir=target.parent))
                cleanup.callback(_remove, scratch)
            new, old = scratch / "new", scratch / "old"
            new.mkdir()
            old.mkdir()
            yield new / target.name
            written = sorted(new.iterdir(), key=lambda path: path.name == target.name)
            with _uninterrupted():
                _publish(written, target.parent, old)
    except OSError as error:
        raise ModelportError(f"cannot write {quoted(target)}: {error.strerror or error}") from error


def _is_absent(path: Path) -> bool:
    return not os.path.lexists(path)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove(scratch: Path) -> None:
    with _uninterrupted():
        shutil.rmtree(scratch)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its kin until the block ends. Only the main thread receives them."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in STOP_SIGNALS if is_main and signal.getsignal(n) is not None]
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _publish(written: list[Path], folder: Path, backup: Path) -> None:
    for path in written:
        older = folder / path.name
        if older.exists() and not (older.is_dir() if path.is_dir() else older.is_file()):
            kind = "folder" if older.is_dir() else "file" if older.is_file() else "device or pipe"
            raise ModelportError(f"cannot write {quoted(older)}: it is a {kind}")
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
