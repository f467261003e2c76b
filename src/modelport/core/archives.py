"""Unpacks zip and tar archives and compressed files, which are untrusted."""

from __future__ import annotations

import bz2
import gzip
import lzma
import shutil
import stat
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from modelport.core.errors import ModelportError, printable, quoted
from modelport.core.files import require_plausible

MAX_MEMBERS = 100_000
PIECE = 2**20
ZIP = b"PK\x03\x04"

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError)
_unpacked: weakref.WeakSet[tempfile.TemporaryDirectory[str]] = weakref.WeakSet()


class Unpacked:
    """The content of an archive, in a temporary folder that lasts as long as this object."""

    def __init__(self, archive: Path) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="modelport-")
        _unpacked.add(self._scratch)
        self.folder = Path(self._scratch.name, archive.name)  # so that messages name the archive
        self.folder.mkdir()
        try:
            with _blamed_on(archive):
                head = content_head(archive)
                unpack = _unzip if head.startswith(ZIP) else _untar if is_tar(head) else _decompress
                unpack(archive, self.folder)
        except BaseException:
            self._scratch.cleanup()
            raise


def remove_unpacked() -> None:
    """For a process that is about to die of a signal, which runs no finalisers."""
    for scratch in list(_unpacked):
        scratch.cleanup()


def is_compressed(head: bytes) -> bool:
    return head.startswith(tuple(_OPENERS))


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def content_head(path: Path) -> bytes:
    """The first bytes of a file, decompressed."""
    with _blamed_on(path), _opened(path) as file:
        return file.read(tarfile.BLOCKSIZE)


def _opened(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        magic = file.read(8)
    opener = next((opener for mark, opener in _OPENERS.items() if magic.startswith(mark)), open)
    opened: IO[bytes] = opener(path, "rb")
    return opened


@contextmanager
def _blamed_on(archive: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, EOFError, ValueError) as error:
        raise ModelportError(f"{quoted(archive)} is damaged or cut short") from error
    except (OSError, RuntimeError) as error:  # a full disk, a password, an unknown compression
        cause = printable(str(getattr(error, "strerror", None) or error))
        raise ModelportError(f"cannot unpack {quoted(archive)}: {cause}") from error


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = [info for info in opened.infolist() if not info.is_dir()]
        _require_few(archive, len(members))
        require_plausible(archive, sum(info.file_size for info in members))
        for info in members:
            if stat.S_ISLNK(info.external_attr >> 16):
                raise _no_file(archive, info.filename)
            with opened.open(info) as content:
                _write(content, _place(archive, folder, info.filename))


def _untar(archive: Path, folder: Path) -> None:
    with _opened(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as opened:
        size = 0
        for count, member in enumerate(opened, 1):
            size += member.size
            _require_few(archive, count)
            require_plausible(archive, max(size, member.offset_data))
        # A link becomes a copy of its target, which must be a file in the archive.
        for member in opened.getmembers():
            if member.isdir():
                continue
            try:
                content = opened.extractfile(member)
            except (KeyError, RecursionError):
                content = None
            if content is None:
                raise _no_file(archive, member.name)
            if not member.isfile():
                size += content.seek(0, 2)
                require_plausible(archive, size)
                content.seek(0)
            _write(content, _place(archive, folder, member.name))
        # The checksum of a compressed archive stands behind its last member.
        while stream.read(PIECE):
            require_plausible(archive, stream.tell())


def _decompress(archive: Path, folder: Path) -> None:
    with _opened(archive) as content, (folder / archive.stem).open("wb") as file:
        while piece := content.read(PIECE):
            require_plausible(archive, content.tell())
            file.write(piece)


def _require_few(archive: Path, count: int) -> None:
    if count > MAX_MEMBERS:
        raise ModelportError(f"{quoted(archive)} holds more than {MAX_MEMBERS:,} files")


def _no_file(archive: Path, name: str) -> ModelportError:
    return ModelportError(
        f"{quoted(archive)} holds {quoted(name)}, which is a link or a device and not a file. "
        "Pack a copy of the file in its place."
    )


def _place(archive: Path, folder: Path, name: str) -> Path:
    relative = PurePosixPath(name.replace("\\", "/"))
    place = folder / relative
    if ".." in relative.parts or not place.is_relative_to(folder):
        raise ModelportError(f"{quoted(archive)} holds {quoted(name)}, which leads outside it")
    return place


def _write(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file, PIECE)
