"""Archives of models with their framework's answers, for tests that run without the framework."""

import json
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

EPOCH = 10**9  # any fixed time that a zip archive can hold


@dataclass
class Recording:
    folder: Path  # holds a folder for each model
    rows: dict  # tables of columns, by name
    answers: dict  # by model


def pack(folder, rows, answers, archive):
    """The archive holds no owner, no real time and no checksum file."""
    listed = {
        title: {name: [column.dtype.str, column.tolist()] for name, column in table.items()}
        for title, table in rows.items()
    }
    (folder / "answers.json").write_text(json.dumps({"rows": listed, "answers": answers}))
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(folder.rglob("[!.]*")):
            if path.is_file():
                entry = tarfile.TarInfo(path.relative_to(folder).as_posix())
                entry.size, entry.mtime = path.stat().st_size, EPOCH
                with path.open("rb") as file:
                    packed.addfile(entry, file)


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    stored = json.loads((folder / "answers.json").read_text())
    rows = {
        title: {name: np.array(cells, dtype) for name, (dtype, cells) in table.items()}
        for title, table in stored["rows"].items()
    }
    return Recording(folder, rows, stored["answers"])


def feed(session, table):
    """The columns that a converted model takes, each as a matrix."""
    columns = {given.name: table[given.name] for given in session.get_inputs()}
    return {name: column.reshape(len(column), -1) for name, column in columns.items()}


def renewed(record, archive, folder):
    """A fresh recording. It takes the place of `archive` under `make test-jvm RECORD=1`."""
    target = archive if os.environ.get("RECORD") else folder / archive.name
    record(target)
    return unpack(target, folder)


def copied(recording, name, folder):
    """One model, for a test to change."""
    return Path(shutil.copytree(recording.folder / name, folder / name))
