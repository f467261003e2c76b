"""Tells the format of a model from its content, by the signs that the sources state."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from modelport.catalog.entries import sources
from modelport.catalog.records import Source
from modelport.catalog.signs import PICKLE, Certainty, InFolder, InText, InZip, Live, Prefix, Start
from modelport.core import archives
from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import require_content, require_plausible

S = TypeVar("S")

HEAD = 2**16
_COMPANION = r"[._](bin|data)$|shard\d+of\d+|^config\.json$"  # of the file that names it


def detect(source: object) -> Source:
    """The format of a path or a live model."""
    if not isinstance(source, Path):
        return _of_object(source)
    if source.is_dir():
        return _of_folder(source)
    for sign, record in _signs(Prefix):
        if not source.is_file() and os.path.isfile(f"{source}{sign.ending}"):
            return record
    return _of_file(source)


def _signs(kind: type[S]) -> Iterator[tuple[S, Source]]:
    for record in sources().values():
        yield from ((sign, record) for sign in record.signs if isinstance(sign, kind))


def _surest(*tests: tuple[type[Any], Callable[[Any], object]]) -> Source | None:
    found = [(sign, record) for kind, fits in tests for sign, record in _signs(kind) if fits(sign)]
    return max(found, key=lambda pair: pair[0].certainty)[1] if found else None


def _titles() -> str:
    return ", ".join(record.title for record in sources().values())


def _of_object(source: object) -> Source:
    known = {sign.package: record for sign, record in _signs(Live)}
    names = [kind.__module__.partition(".")[0] for kind in type(source).__mro__]
    names.append(getattr(getattr(source, "DESCRIPTOR", None), "full_name", ""))
    if found := next((known[name] for name in names if name in known), None):
        return found
    raise ModelportError(
        f"an object of type {quoted(type(source).__name__)} is no model that modelport reads. "
        f"Give a path, or a model of: {_titles()}."
    )


def onnx_files(folder: Path) -> list[Path]:
    """Those where Hugging Face's repositories keep them."""
    return sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])


def _of_folder(folder: Path) -> Source:
    ready = [path.relative_to(folder) for path in onnx_files(folder)]
    if ready and not _homes(folder, ""):
        raise ModelportError(
            f"{quoted(folder)} is a folder. Name its ONNX file: {listing(ready, 5)}"
        )
    if found := _surest((InFolder, lambda sign: any(folder.glob(sign.pattern)))):
        return found
    if snapshots := sorted(folder.glob("snapshots/*/")):  # as in Hugging Face's cache
        names = listing((path.relative_to(folder) for path in snapshots), 5)
        raise ModelportError(f"{quoted(folder)} holds a model's revisions. Name one: {names}")
    inner = [home.name for home in _homes(folder, "*/") if home != folder]
    if inner:
        raise ModelportError(f"{quoted(folder)} is no model, but holds models in {listing(inner)}")
    raise ModelportError(
        f"the folder {quoted(folder)} is no model: it holds none of "
        f"{listing(sign.pattern for sign, _ in _signs(InFolder))}. "
        f"It holds {listing(sorted(path.name for path in folder.iterdir()), 8)}."
    )


def _homes(folder: Path, depth: str) -> list[Path]:
    """The outermost folders that are models: surely, or else likely."""
    for certainty in (Certainty.SURE, Certainty.LIKELY):
        homes = {
            path.parents[sign.pattern.count("/")]
            for sign, _ in _signs(InFolder)
            for path in folder.glob(depth + sign.pattern)
            if sign.certainty == certainty and not _is_litter(path)
        }
        if homes:
            return sorted(home for home in homes if homes.isdisjoint(home.parents))
    return []


def _is_litter(path: Path) -> bool:
    return path.name.startswith("._") or "__MACOSX" in path.parts


def _of_file(path: Path) -> Source:
    require_content(path)
    with path.open("rb") as file:
        head = file.read(HEAD)
    if not head:
        raise ModelportError(f"{quoted(path)} is empty")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ModelportError(f"{quoted(path)} is UTF-16 text. Save it as UTF-8.")
    if head.startswith(archives.ZIP) and (zipped := _of_zip(path)):
        return zipped
    if is_archive(path):
        raise ModelportError(f"{quoted(path)} is an archive. Unpack it, and name the model in it.")
    is_text = not re.search(rb"[\0-\x08\x0e-\x1f]", head)
    text = head.decode("utf-8-sig", "replace").replace("\r", "\n") if is_text else ""
    if re.match(r"\s*<(!doctype )?html", text, re.I):
        raise ModelportError(f"{quoted(path)} is a web page, not a model. Its download went wrong.")

    def starts(sign: Start) -> object:
        fits = re.fullmatch(sign.name, path.name, re.S) and not (sign.is_binary and is_text)
        return fits and re.match(sign.pattern, head, re.S)

    if found := _surest(
        (Start, starts), (InText, lambda sign: re.search(sign.pattern, text, re.S | re.M))
    ):
        return found
    if not any(head):
        raise ModelportError(f"{quoted(path)} starts with only zeros. Its download went wrong.")
    raise ModelportError(f"{quoted(path)} is in no format that modelport reads: {_titles()}.")


def _of_zip(path: Path) -> Source | None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            require_plausible(path, sum(info.file_size for info in archive.infolist()))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise ModelportError(
            f"{quoted(path)} is a zip archive that is damaged or cut short"
        ) from error
    return _surest((InZip, lambda sign: any(re.fullmatch(sign.pattern, m) for m in members)))


def is_archive(path: Path) -> bool:
    """Whether the file only packs or compresses a model, and is no format's own."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        magic = file.read(8)
    if magic.startswith(archives.ZIP):
        return _of_zip(path) is None
    head = archives.content_head(path)
    return archives.is_tar(head) or (archives.is_compressed(magic) and not re.match(PICKLE, head))


def model_within(folder: Path, archive: Path) -> Path:
    """The one model among the unpacked files: a folder of some format, or else a single file."""
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and not _is_litter(path)]
    found = _homes(folder, "**/")
    if not found:
        found = [path for path in files if _is_model(path)]
        found = [path for path in found if not re.search(_COMPANION, path.name)] or found
    if len(found or files) == 1:
        return (found or files)[0]  # of a file that is no model, `detect` names the cause
    if not found:
        names = listing((path.relative_to(folder) for path in files), 8)
        raise ModelportError(f"{quoted(archive)} is an archive without a model. It holds {names}.")
    raise ModelportError(
        f"{quoted(archive)} holds several models: {listing(p.relative_to(folder) for p in found)}. "
        "Unpack it, and name one."
    )


def _is_model(path: Path) -> bool:
    with suppress(ModelportError):
        return bool(_of_file(path))
    return False
