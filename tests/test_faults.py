"""A signal, a full disk or an unwritable folder leaves nothing, and an older result stays whole."""

import errno
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import modelport
from modelport.core.errors import UnexpectedError
from modelport.ir import serialization

STRIPES = Path(__file__).parents[1] / "examples/stripes"
# A plugin that sends the signal when some weights are written and others are not.
INTERRUPT = """
import signal
from modelport.core import progress
track = progress.track

def interrupted(items, description, total):
    for index, item in enumerate(track(items, description, total)):
        if description.startswith("Writing") and index == total - 1:
            signal.raise_signal({number})
        yield item

progress.track = interrupted
"""
TARGETS = [("onnx", "model.onnx"), ("paddle", "model.py")]


def start(*arguments, **settings):
    command = [sys.executable, "-B", "-m", "modelport", *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **settings)


def convert_over_older(folder, to, name, *flags, **settings):
    folder.mkdir()
    (folder / name).write_text("older")
    output = folder / name if to == "onnx" else folder
    result = start("convert", STRIPES, "--to", to, "-o", output, *flags, **settings)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "older"}
    return result


@pytest.mark.parametrize(
    ("number", "target"),
    [(signal.SIGINT, TARGETS[0]), (signal.SIGTERM, TARGETS[1]), (signal.SIGHUP, TARGETS[0])],
)
def test_a_signal_while_writing(tmp_path, number, target):
    (tmp_path / "stop.py").write_text(INTERRUPT.format(number=int(number)))
    result = convert_over_older(
        tmp_path / "out",
        *target,
        "--plugin",
        tmp_path / "stop.py",
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    assert (result.returncode, result.stderr) == (-number, "")


@pytest.mark.parametrize("target", TARGETS)
def test_a_disk_that_fills_up(tmp_path, target):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = convert_over_older(tmp_path / "out", *target, preexec_fn=limit)
    assert result.returncode == 1
    assert result.stderr.startswith("error: cannot write") and result.stderr.count("\n") == 1


@pytest.mark.parametrize("method", ["save", "save_paddle"])
def test_an_unwritable_folder(tmp_path, monkeypatch, method):
    save = getattr(modelport.convert(STRIPES), method)
    (tmp_path / "file").touch()
    with pytest.raises(modelport.ModelportError, match=r"cannot write .*Not a directory"):
        save(tmp_path / "file/model")

    def denied(**_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    tmp_path.chmod(0o555)
    if os.access(tmp_path, os.W_OK):  # no mode holds root back
        monkeypatch.setattr(tempfile, "mkdtemp", denied)
    with pytest.raises(modelport.ModelportError, match=r"cannot write .*Permission denied"):
        save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_reader_that_has_gone_away_is_no_error_message():
    reading, writing = os.pipe()
    os.close(reading)
    result = start("ops", "caffe", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, "")


def test_an_unforeseen_error_names_the_file_and_keeps_its_cause(tmp_path, monkeypatch):
    model = modelport.convert(STRIPES)
    monkeypatch.setattr(serialization, "_write_tensor", lambda *_: {}["\x1b[2J"])
    with pytest.raises(UnexpectedError, match=r"stripes' seems to be damaged \(KeyError") as caught:
        model.save(tmp_path / "model.onnx")
    assert isinstance(caught.value.__cause__, KeyError)
    assert not any(tmp_path.iterdir())
