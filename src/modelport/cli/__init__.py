"""The `modelport` command. Each subcommand imports what it needs only when it runs."""

from __future__ import annotations

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from modelport import __version__
from modelport.cli import convert, display, inspect, ops, tf2onnx, verify, x2paddle
from modelport.cli import run as running
from modelport.cli.plugins import load_plugins
from modelport.core.errors import ModelportError, UsageError
from modelport.core.publishing import STOP_SIGNALS

_COMMANDS = {"convert": convert, "verify": verify, "run": running, "inspect": inspect, "ops": ops}
_DROP_INS = {"tf2onnx": tf2onnx.tf2onnx, "x2paddle": x2paddle.x2paddle}  # with parsers of their own


def parser() -> argparse.ArgumentParser:
    text = "Convert trained models between frameworks, faithfully or not at all."
    whole = argparse.ArgumentParser("modelport", description=text, allow_abbrev=False)
    whole.add_argument("--version", action="version", version=f"modelport {__version__}")
    commands = whole.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        about = module.__doc__ or ""
        summary = about.partition("\n")[0]
        module.describe(
            commands.add_parser(name, help=summary, description=about, allow_abbrev=False)
        )
    for name, function in _DROP_INS.items():
        commands.add_parser(name, help=function.__doc__)
    return whole


def run(arguments: Sequence[str]) -> int:
    """Do what the command line says, and give the exit status."""
    if arguments and arguments[0] in _DROP_INS:
        _DROP_INS[arguments[0]](arguments[1:])
        return 0
    # Plugins come first, since they may add sources and targets, and so flags.
    early = argparse.ArgumentParser("modelport", add_help=False, allow_abbrev=False)
    early.add_argument("--plugin", type=Path, action="append")
    if plugins := early.parse_known_args(arguments)[0].plugin:
        with display.working("--json" in arguments):
            load_plugins(plugins)
    given = parser().parse_args(arguments or ["--help"])
    status: int = _COMMANDS[given.command].run(given)
    return status


class _Stopped(BaseException):
    """A signal to stop. It unwinds the stack, which removes what is half written."""


def main() -> None:
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        raise _Stopped

    if isinstance(sys.stdout, io.TextIOWrapper):  # a model's names may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(20_000_000)  # imports and graphs make many objects, and little garbage
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        try:
            sys.exit(run(sys.argv[1:]))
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
        display.show_error(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
