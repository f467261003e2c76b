"""Runs a model in its own framework: a file in a child process, a live object in this one."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from modelport.catalog.lazy import Lazy
from modelport.catalog.running import FULL, Arithmetic, Arrays, Job
from modelport.core.errors import CannotRunError, how_to_install, printable

# Any other module may be one that a model names, and a package of that name may be a stranger's.
_FRAMEWORKS = {"ai_edge_litert", "onnxruntime", "onnxruntime_extensions", "paddle", "jax", "torch"}
_FRAMEWORKS |= {"keras", "tensorflow", "tensorflow_text", "tf_keras", "transformers"}
_FRAMEWORKS |= {"catboost", "libsvm", "lightgbm", "pandas", "sklearn", "xgboost"}


@dataclass
class Outcome:
    framework: str = ""
    # For each feed that was tried: the results, or why the model rejected it.
    results: list[Arrays | str] = field(default_factory=list)
    obstacle: str = ""
    lacks_package: bool = False
    arithmetic: Arithmetic = FULL
    steps: dict[str, float] = field(default_factory=dict)

    @property
    def accepted(self) -> list[Arrays]:
        return [result for result in self.results if not isinstance(result, str)]


def cause_of(error: BaseException) -> str:
    return printable(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def _work(job: Job) -> Outcome:
    try:
        runner = job.load(job)
    except ImportError as error:
        name = (error.name or "").partition(".")[0]
        cause = f"{printable(name or str(error))} is not installed"
        advice = f". {how_to_install(name)}" if name in _FRAMEWORKS else ""
        return Outcome(obstacle=cause + advice, lacks_package=True)
    except CannotRunError as error:
        return Outcome(obstacle=str(error))
    except Exception as error:  # a framework can raise anything
        return Outcome(obstacle=f"its framework cannot load it ({cause_of(error)})")
    outcome, accepted = (
        Outcome(runner.framework, arithmetic=runner.arithmetic, steps=runner.steps),
        0,
    )
    for feed in job.feeds:
        try:
            outcome.results.append(runner.run(feed))
            accepted += 1
        except Exception as error:
            outcome.results.append(cause_of(error))
        if accepted == job.enough:
            break
    return outcome


def perform(job: Job) -> Outcome:
    if not isinstance(job.source, Path) or not isinstance(job.load, Lazy):
        return _work(job)
    with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
        path = Path(folder, "job")
        path.write_bytes(pickle.dumps(job))
        # -P keeps the working folder, which may be the model's, off the module path.
        command = [sys.executable, "-P", "-c", f"import {__name__} as job; job.serve()", str(path)]
        quiet = {
            "TF_CPP_MIN_LOG_LEVEL": "3",
            "CUDA_VISIBLE_DEVICES": "-1",
            "TF_ENABLE_ONEDNN_OPTS": "0",
        }
        child = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=os.environ | quiet
        )
        if child.returncode:
            last = printable(
                child.stderr.decode(errors="replace").strip().rpartition("\n")[2][-300:]
            )
            return Outcome(obstacle=f"its framework stopped with status {child.returncode}: {last}")
        outcome: Outcome = pickle.loads(path.read_bytes())
        return outcome


def serve() -> None:
    """The child's side: replace the job in the file by its outcome."""
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps(_work(pickle.loads(path.read_bytes()))))
    os._exit(0)  # some frameworks crash or linger while the interpreter shuts down
