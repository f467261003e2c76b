"""Describe a model, and list all that a conversion would refuse."""

from __future__ import annotations

import argparse

from modelport.api.request import reading_options
from modelport.cli import display, flags
from modelport.core.errors import UnsupportedError, printable


def describe(parser: argparse.ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_common(parser)
    flags.add_options(parser, "reading", reading_options())


def run(given: argparse.Namespace) -> int:
    with display.working(given.json):
        from modelport.api.inspection import inspect

        found = inspect(given.source, **flags.keywords(given, reading_options()))
    if given.json:
        display.show_json(found)
        return 0
    print(printable(f"{given.source} ({found.format})"))
    if found.signatures:
        names = (
            f"{name} (shown)" if name == found.signature else name for name in found.signatures
        )
        display.show_row("signatures", ", ".join(names))
    display.show_ports("inputs", found.inputs)
    display.show_ports("outputs", found.outputs)
    display.show_row("operators", display.counts_text(found.operators, len(found.operators)))
    display.show_row(
        "parameters",
        f"{found.parameters:,}" + f", and {found.buffers:,} in buffers" * bool(found.buffers),
    )
    display.show_row("refused", "" if found.refusals else "nothing")
    if found.refusals:
        display.show_text(
            "\n".join(f"  {line}" for line in str(UnsupportedError(found.refusals)).split("\n")[1:])
        )
    return 0
