"""`modelport ops`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from modelport.cli.plugins import load_plugins
from modelport.errors import printable


def ops(
    format_name: Annotated[
        str | None,
        typer.Argument(
            metavar="[FORMAT]", help="A source format, or paddle. Without it, a count for each."
        ),
    ] = None,
    plugin: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A Python file that registers more.")
    ] = None,
) -> None:
    """List the operators, layers or estimators that can be converted."""
    from modelport.operators import LISTED, operators

    if format_name is not None and format_name not in LISTED:
        raise typer.BadParameter(f"choose from {', '.join(LISTED)}", param_hint="FORMAT")
    load_plugins(plugin)
    if format_name is None:
        for name in LISTED:
            print(f"{name:12}{len(operators(name)):4}")
        return
    names = [printable(name) for name in operators(format_name)]
    if sys.stdout.isatty():
        from rich.columns import Columns
        from rich.console import Console
        from rich.text import Text

        Console().print(Columns(map(Text, names), column_first=True))
    else:
        print("\n".join(names))
