"""Writing a result whole or not at all, without losing what lay in its place."""

from __future__ import annotations

import itertools
import os
import shutil
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from modelport.core.errors import ModelportError, listing, quoted

STOP_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGHUP", "SIGINT", "SIGTERM")
]


@dataclass(frozen=True)
class Earlier:
    """The files of an earlier result in the target's folder, by name."""

    obsolete: Sequence[str] = ()  # they go, even where no new file takes their place
    precious: Sequence[str] = ()  # they move into a new subfolder


# Given the folder of new files and the target's folder.
Survey = Callable[[Path, Path], Earlier]


@contextmanager
def staged(
    target: Path,
    survey: Survey = lambda new, folder: Earlier(),
    note: Callable[[str], None] = lambda text: None,
) -> Iterator[Path]:
    """Yield a path to write in place of `target`, and move it there if all goes well.

    The path lies in a scratch folder beside the target. Files or folders written next to it
    are moved along with it, and what they replace comes back if any move fails.
    """
    folder = target.parent
    try:
        with ExitStack() as cleanup:
            with _uninterrupted():
                for parent in reversed(list(itertools.takewhile(_is_absent, target.parents))):
                    parent.mkdir(exist_ok=True)
                    cleanup.callback(_remove_if_empty, parent)
                scratch = Path(tempfile.mkdtemp(prefix=".modelport-", dir=folder))
                cleanup.callback(_remove, scratch)
            new, old = scratch / "new", scratch / "old"
            new.mkdir()
            old.mkdir()
            yield new / target.name
            written = sorted(new.iterdir(), key=lambda path: path.name == target.name)
            with _locked(folder):
                _require_replaceable(written, folder)
                earlier = survey(new, folder)
                _inherit_permissions(new, target)
                places = dict.fromkeys([*earlier.obsolete, *(path.name for path in written)], old)
                with _uninterrupted():
                    if earlier.precious:
                        kept = _new_subfolder(folder)
                        cleanup.callback(_remove_if_empty, kept)
                        places |= dict.fromkeys(earlier.precious, kept)
                    _publish(written, folder, places)
            if earlier.precious:
                note(
                    f"The earlier {listing(earlier.precious)} moved to {quoted(kept)}, "
                    "since modelport cannot tell that they are its own unchanged output."
                )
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


def _new_subfolder(folder: Path) -> Path:
    candidates = (folder / f"previous-{number}" for number in itertools.count(1))
    subfolder = next(filter(_is_absent, candidates))
    subfolder.mkdir()
    return subfolder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lets one writer at a time move files into the folder, where the system can lock it."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # a folder that cannot be read, or a network file system
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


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


def _require_replaceable(written: list[Path], folder: Path) -> None:
    for path in written:
        older = folder / path.name
        if older.exists() and not (older.is_dir() if path.is_dir() else older.is_file()):
            kind = "folder" if older.is_dir() else "file" if older.is_file() else "device or pipe"
            raise ModelportError(f"cannot write {quoted(older)}: it is a {kind}")


def _inherit_permissions(new: Path, target: Path) -> None:
    """A file is open to whom its predecessor was, or else to whom the earlier target was."""
    for path in new.rglob("*"):
        candidates = (target.parent / path.relative_to(new), *[target] * path.is_file())
        older = next((other.stat() for other in candidates if other.exists()), None)
        if older is None:
            continue
        mode = older.st_mode & 0o777 | (stat.S_IRWXU if path.is_dir() else 0)
        if sys.platform != "win32":
            try:
                os.chown(path, older.st_uid if os.geteuid() == 0 else -1, older.st_gid)
            except OSError:  # the group's rights must not pass to another group
                mode &= ~stat.S_IRWXG
        if stat.S_IMODE(path.stat().st_mode) != mode:
            path.chmod(mode)


def _publish(written: list[Path], folder: Path, places: dict[str, Path]) -> None:
    """Move each name's older file to its place, and the written ones into the folder."""
    if len(places) == 1 and written[0].is_file() and places[written[0].name].parent != folder:
        written[0].replace(folder / written[0].name)
        return
    moves = [(folder / name, place / name) for name, place in places.items()]
    moves = [move for move in moves if not _is_absent(move[0])]
    moves += [(path, folder / path.name) for path in written]
    done = []
    try:
        for origin, destination in moves:
            origin.replace(destination)
            done.append((origin, destination))
    except BaseException:
        for origin, destination in reversed(done):
            destination.replace(origin)
        raise
