"""Converts damaged copies of models, each in a child process with limited memory and time."""

import faulthandler
import importlib
import json
import multiprocessing
import os
import pkgutil
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import modelport
from modelport import sources
from modelport.core.errors import UnexpectedError
from tests.fuzz.damage import damage

MEMORY, SECONDS = 2 * 10**9, 20
SOUND = ("converted", "refused", "unexplained")


@dataclass
class Seed:
    """A sound model. A Path among the options is a file of the model, and is damaged in turn."""

    source: Path
    options: dict = field(default_factory=dict)


@dataclass
class Outcome:
    verdict: str  # one of SOUND, or traceback, memory, hang, crash, noise or leftover
    detail: str
    damage: str = ""
    seconds: float = 0
    peak: int = 0  # bytes


def damaged_copy(seed, number, folder):
    """The same number gives the same copy. Returns it, and what was done to it."""

    def copied(path):
        copy = shutil.copytree if path.is_dir() else shutil.copyfile
        return Path(copy(path, folder / path.name))

    source = copied(seed.source)
    files = {key: copied(path) for key, path in seed.options.items() if isinstance(path, Path)}
    rng = random.Random(number)
    return Seed(source, seed.options | files), damage(rng.choice([source, *files.values()]), rng)


def trial(seed, number, paddle=False):
    with tempfile.TemporaryDirectory() as scratch:
        copy, how = damaged_copy(seed, number, Path(scratch))
        outcome = attempt(copy, paddle)
    outcome.damage = how
    return outcome


def attempt(seed, paddle=False):
    """Convert and save in a child, and judge how that ends."""
    with tempfile.TemporaryDirectory() as scratch:
        work, log, answer = (Path(scratch, name) for name in ("work", "log", "answer"))
        work.mkdir()
        sys.stdout.flush()
        started = time.monotonic()
        if not (child := os.fork()):
            try:
                _confine(work, log)
                answer.write_text(json.dumps(_convert(seed, work / "result", paddle)))
            finally:
                os._exit(0)
        _, status, usage = os.wait4(child, 0)
        printed = log.read_text(errors="replace")
        if answer.exists():
            verdict, detail = json.loads(answer.read_text())
        else:
            verdict, detail = "hang" if status == signal.SIGALRM else "crash", printed
        left = {path.name for path in work.iterdir()}
        if verdict in SOUND and left != ({"result"} if verdict == "converted" else set()):
            verdict, detail = "leftover", str(left)
        if verdict in SOUND and printed:
            verdict, detail = "noise", printed
    return Outcome(verdict, detail, "", time.monotonic() - started, usage.ru_maxrss * 1024)


def _confine(work, log):
    os.chdir(work)
    tempfile.tempdir = str(work)
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    for limit, most in (("AS", MEMORY), ("FSIZE", MEMORY), ("CORE", 0)):
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (most, most))
    faulthandler.enable(2)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.register(signal.SIGALRM, 2, chain=True)
    signal.alarm(SECONDS)


def _convert(seed, target, paddle):
    try:
        model = modelport.convert(seed.source, **seed.options)
        (model.save_paddle if paddle else model.save)(target)
    except modelport.ModelportError as error:
        story = traceback.format_exc()
        # An error that only the limit brought about would have been a swapping machine without it.
        if re.search("MemoryError|not enough memory|File too large", str(error)):
            return "memory", story
        # Within an operator, any error names that operator and its layer.
        is_placed = hasattr(error.__cause__, "__notes__")
        if isinstance(error, UnexpectedError) and not is_placed:
            return "unexplained", story
        return "refused", str(error)
    except BaseException:
        return "traceback", traceback.format_exc()
    return "converted", ""


def _warm_up():
    every_reader = (
        f"sources.{module.name}.reader" for module in pkgutil.iter_modules(sources.__path__)
    )
    for name in (
        "api.conversion",
        "targets.onnx.preparation",
        "targets.paddle.writer",
        *every_reader,
    ):
        importlib.import_module(f"modelport.{name}")
    importlib.import_module("skops.io")  # which takes seconds, in every child


def clean_parent():
    """A process to fork from: the tests' own has frameworks loaded, with threads and gigabytes."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _warm_up)
