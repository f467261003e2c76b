"""Which files a model was read from, and whether they are still the same."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from modelport.core.errors import ModelportError, quoted

_Fingerprint = tuple[int, int, int, int]


class Ledger:
    def __init__(self) -> None:
        self._fingerprints: dict[Path, _Fingerprint | None] = {}
        self.real_paths: set[Path] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Take down each file that `record` is told of."""
        token = _open.set(self)
        try:
            yield
        finally:
            _open.reset(token)

    def add(self, path: Path) -> None:
        self._fingerprints.setdefault(path, _fingerprint(path))
        self.real_paths.add(Path(os.path.realpath(path)))

    def require_unchanged(self) -> None:
        """A file that is gone is left to whoever needs it."""
        for path, before in self._fingerprints.items():
            if _fingerprint(path) not in (before, None):
                raise ModelportError(
                    f"{quoted(path)} has changed since it was read, and the weights "
                    "are taken from it when the model is saved. Convert it again."
                )


_open: ContextVar[Ledger | None] = ContextVar("ledger", default=None)


def record(path: Path) -> None:
    """Say that the model which is being read has this file, before it is opened."""
    if ledger := _open.get():
        ledger.add(path)


def _fingerprint(path: Path) -> _Fingerprint | None:
    try:
        status = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
