"""`modelport ops`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from modelport.cli import display, flags
from modelport.cli.plugins import load_plugins
from modelport.core.errors import printable


def ops(
    format_name: Annotated[
        str | None,
        typer.Argument(
            metavar="[FORMAT]", help="A source format, or paddle. Without it, a count for each."
        ),
    ] = None,
    plugin: flags.Plugin = None,
    json: flags.Json = False,
) -> None:
    """List the operators, layers or estimators that can be converted."""
    from modelport.core.formats import WITH_OPERATORS
    from modelport.operators import operators

    if format_name is not None and format_name not in WITH_OPERATORS:
        raise typer.BadParameter(f"choose from {', '.join(WITH_OPERATORS)}", param_hint="FORMAT")
    with display.working(json):
        load_plugins(plugin)
    if json:
        display.show_json(
            operators(format_name) if format_name else {n: operators(n) for n in WITH_OPERATORS}
        )
        return
    if format_name is None:
        for name in WITH_OPERATORS:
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
