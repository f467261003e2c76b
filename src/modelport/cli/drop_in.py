"""What the commands that stand in for other tools share.

They parse with argparse, as those tools do, so that abbreviated flags keep working too.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from modelport.cli import display

if TYPE_CHECKING:
    from modelport.api.model import Model
    from modelport.api.summary import Summary


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(prog=f"modelport {command}", description=description)
        self._reasons: dict[argparse.Action, str] = {}
        self.add_argument("--json", action="store_true", help="Print the result as JSON.")

    def ignore(self, flags: Mapping[str, str]) -> None:
        """Accept flags that have no meaning here. A key is `--long -s`, and then any `VALUE`."""
        for spelling, reason in flags.items():
            names, text = spelling.removesuffix(" VALUE").split(), f"No effect: {reason}."
            if spelling.endswith(" VALUE"):
                self._reasons[self.add_argument(*names, metavar="VALUE", help=text)] = reason
            else:
                self._reasons[self.add_argument(*names, action="count", help=text)] = reason

    def notes(self, given: argparse.Namespace) -> list[str]:
        """A line for each such flag that was given."""
        return [
            f"{action.option_strings[0]} has no effect: {reason}."
            for action, reason in self._reasons.items()
            if getattr(given, action.dest) is not None
        ]


def show(model: Model, summary: Summary, heading: str, notes: list[str], as_json: bool) -> None:
    summary = replace(summary, notes=(*summary.notes, *notes))
    if as_json:
        display.show_json(summary, format=model.source_format)
    else:
        display.show_summary(summary, heading)
