"""Functions that stand in for what Paddle lacks.

The modules here are never imported. Their functions are copied into a `model.py` that
calls them. A size in them may be a tensor, as an open one is during an export.
"""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

from modelport.targets.paddle.statements import names_in


@cache
def sources() -> dict[str, str]:
    found = {}
    for file in sorted(files(__name__).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".py") and file.name != "__init__.py":
            for text in re.split(r"^def ", file.read_text("utf-8"), flags=re.MULTILINE)[
                1:
            ]:
                found[text.partition("(")[0]] = f"def {text.rstrip()}"
    return found


def needed_by(code: str) -> list[str]:
    """The source of each helper that `code` calls, and of those that they call."""
    needed = [code]
    for text in needed:
        own = set(re.findall(r"^(?:def|class) (\w+)", code, re.MULTILINE))
        called = [
            name for name in names_in(text) if name in sources() and name not in own
        ]
        for name in dict.fromkeys(called):
            if sources()[name] not in needed:
                needed.append(sources()[name])
    return needed[1:]
