"""List the operators, layers or estimators that can be converted."""

from __future__ import annotations

import argparse
import sys

from modelport.cli import display, flags
from modelport.core.errors import UsageError, printable


def describe(parser: argparse.ArgumentParser) -> None:
    text = "A source format or a target. Without it, a count for each."
    parser.add_argument("format", nargs="?", metavar="FORMAT", help=text)
    flags.add_common(parser)


def run(given: argparse.Namespace) -> int:
    from modelport.api.plugins import operators, registries

    if given.format is not None and given.format not in registries():
        raise UsageError(f"choose the format from {', '.join(registries())}")
    if given.json:
        display.show_json(
            operators(given.format) if given.format else {n: operators(n) for n in registries()}
        )
    elif given.format is None:
        for name in registries():
            print(f"{name:12}{len(operators(name)):4}")
    else:
        _show([printable(name) for name in operators(given.format)])
    return 0


def _show(names: list[str]) -> None:
    if sys.stdout.isatty():
        from rich.columns import Columns
        from rich.console import Console
        from rich.text import Text

        Console().print(Columns(map(Text, names), column_first=True))
    else:
        print("\n".join(names))
