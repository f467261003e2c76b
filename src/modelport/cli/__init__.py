"""The `modelport` command. Each subcommand imports what it needs only when it runs."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from modelport import __version__
from modelport.cli import convert, ops
from modelport.errors import ModelportError

app = typer.Typer(
    help="Convert trained models to ONNX or PaddlePaddle, faithfully or not at all.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(convert.convert)
app.command()(ops.ops)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"modelport {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="modelport")
    except ModelportError as error:
        from modelport.cli.display import show_error

        show_error(error)
        sys.exit(1)
