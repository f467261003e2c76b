"""The `modelport` command. Each subcommand imports what it needs only when it runs."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from modelport import __version__
from modelport.cli import convert, inspect, ops, tf2onnx, verify, x2paddle
from modelport.core.errors import ModelportError
from modelport.core.publishing import STOP_SIGNALS

app = typer.Typer(
    help="Convert trained models to ONNX or PaddlePaddle, faithfully or not at all.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(convert.convert)
app.command()(verify.verify)
app.command()(inspect.inspect)
app.command()(ops.ops)
_OWN_PARSER = {"allow_extra_args": True, "ignore_unknown_options": True}
app.command(context_settings=_OWN_PARSER, add_help_option=False)(tf2onnx.tf2onnx)
app.command(context_settings=_OWN_PARSER, add_help_option=False)(x2paddle.x2paddle)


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


class _Stopped(BaseException):
    """A signal to stop. It unwinds the stack, which removes what is half written."""


def main() -> None:
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        raise _Stopped

    if isinstance(sys.stdout, io.TextIOWrapper):  # a model's names may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # importing makes many objects, and no garbage
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        try:
            app(prog_name="modelport")
        finally:
            gc.freeze()  # or Python takes the graph apart, object by object, before it exits
            for number in STOP_SIGNALS:
                if signal.getsignal(number) is stop:
                    signal.signal(number, signal.SIG_DFL)
            # A library may have made another error of `_Stopped`. Dying of the signal, and not
            # with a status, is what stops a shell's loop too.
            if received:
                from modelport.core.archives import remove_unpacked

                remove_unpacked()
                signal.raise_signal(received[0])
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again
        if not isinstance(error, BrokenPipeError):
            print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except ModelportError as error:
        from modelport.cli.display import show_error

        show_error(error)
        sys.exit(1)
