"""Runs the user's own Python files, which call `modelport.register`."""

from __future__ import annotations

import runpy
from collections.abc import Sequence
from pathlib import Path

from modelport.core.errors import ModelportError, quoted


def load_plugins(paths: Sequence[Path] | None) -> None:
    for path in paths or ():
        if not path.is_file():
            raise ModelportError(f"the plugin {quoted(path)} does not exist")
        try:
            runpy.run_path(str(path))
        except Exception as error:
            import traceback

            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
            ]
            place = f" at line {frames[-1].lineno}" if frames else ""
            raise ModelportError(
                f"the plugin {quoted(path)} failed{place}: {type(error).__name__}: {error}"
            ) from error
