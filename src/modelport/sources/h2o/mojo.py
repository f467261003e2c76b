"""The container: `model.ini`, the levels of each column, and the other files by name."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.core.files import inside
from modelport.ir import Array


class Mojo:
    def __init__(self, files: Collection[str], load: Callable[[str], bytes]) -> None:
        self.files, self._load = files, load
        sections: dict[str, list[str]] = {}
        section: list[str] = []
        for line in map(str.strip, self.lines("model.ini")):
            if line in ("[info]", "[columns]", "[domains]"):
                section = sections[line] = []
            elif line and not line.startswith("#"):
                section.append(line)
        pairs = (line.partition("=") for line in sections["[info]"])
        self.info = {key.strip(): text.strip() for key, _, text in pairs if text.strip() != "null"}
        self.version = float(self.info["mojo_version"])
        self.columns = sections["[columns]"]
        self.n_features, self.n_classes = int(self.info["n_features"]), int(self.info["n_classes"])
        if not 0 < self.n_features <= len(self.columns) == int(self.info["n_columns"]):
            raise ValueError("model.ini does not list the columns that it counts")
        if len(sections["[domains]"]) < int(self.info["n_domains"]):
            raise ValueError("model.ini does not list the domains that it counts")
        self.domains: dict[int, list[str]] = {}
        for line in sections["[domains]"]:
            column, count, name = line.replace(":", " ", 1).split(maxsplit=2)
            escaped = self.flag("escape_domain_values")
            self.domains[int(column)] = self.texts(f"domains/{name}", int(count), escaped=escaped)

    def within(self, folder: str) -> Mojo:
        """The model that an ensemble holds in a folder, whose name ends in a slash."""
        files = {name.removeprefix(folder) for name in self.files if name.startswith(folder)}
        return Mojo(files, lambda name: self._load(folder + name))

    def flag(self, key: str) -> bool:
        return self.info.get(key) == "true"

    def numbers(self, key: str) -> Array:
        return np.array(self.info[key].strip("[]").replace(",", " ").split(), float)

    def blob(self, name: str) -> bytes:
        if name not in self.files:
            raise ModelportError(f"the MOJO lacks its part {quoted(name)}")
        return self._load(name)

    def lines(self, name: str) -> list[str]:
        try:
            return re.split(r"\r\n?|\n", self.blob(name).decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise ModelportError(f"the MOJO's part {quoted(name)} is not UTF-8 text") from error

    def texts(self, name: str, count: int, *, escaped: bool = True) -> list[str]:
        """The `count` lines of a file."""
        lines = self.lines(name)
        if not 0 <= count <= len(lines) or any(lines[count:]) or lines[count - 1 :] == [""]:
            raise ValueError(f"{quoted(name)} does not hold the {count} lines stated")
        return [re.sub(r"\\(.)", _unescaped, line) if escaped else line for line in lines[:count]]


def _unescaped(match: re.Match[str]) -> str:
    return {"n": "\n", "r": "\r"}.get(match[1], match[1])


@contextmanager
def opened(path: Path) -> Iterator[Mojo]:
    if path.is_dir():
        files = {file.relative_to(path).as_posix() for file in path.rglob("*")}
        yield Mojo(files, lambda name: inside(path, name).read_bytes())
        return
    try:
        with zipfile.ZipFile(path) as archive:
            yield Mojo(set(archive.namelist()), archive.read)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(str(error) or "the archive ends early") from error
