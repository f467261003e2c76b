"""Puts an ONNX file in its place, and reads it again."""

from __future__ import annotations

import mmap
import os
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import onnx

from modelport.catalog.opened import Opened
from modelport.catalog.records import Note
from modelport.core.errors import ModelportError, quoted
from modelport.core.publishing import Earlier, staged
from modelport.ir import serialization
from modelport.ir.program import Program
from modelport.targets.onnx import OnnxOptions


def stage(path: Path, note: Note) -> AbstractContextManager[Path]:
    return staged(path, partial(_earlier_data, path), note)


def write(program: Program, path: Path, options: OnnxOptions) -> Program:
    serialization.save(program, path)
    return program


def reopen(path: Path) -> Program:
    opened = Opened(path)
    if opened.source.name != "onnx":
        raise ModelportError(f"{quoted(path)} is neither an ONNX file nor another target's result")
    return opened.read()


def _earlier_data(path: Path, new: Path, folder: Path) -> Earlier:
    """The weights of a model that is replaced go with it. Another file of that name is kept."""
    name = f"{path.name}.data"
    if not (folder / name).is_file():
        return Earlier()
    if path.is_file() and path.stat().st_size:
        location = onnx.StringStringEntryProto(key="location").SerializeToString()
        location += b"\x12" + serialization.varint(len(os.fsencode(name))) + os.fsencode(name)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as older:
            if older.find(location) >= 0:
                return Earlier(obsolete=[name])
    return Earlier(precious=[name] if (new / name).exists() else [])
