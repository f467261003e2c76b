"""Convert a model."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from modelport.api import request
from modelport.catalog.entries import targets
from modelport.cli import display, flags
from modelport.cli.verify import EXIT_STATUS
from modelport.core.options import options_of


def describe(parser: argparse.ArgumentParser) -> None:
    flags.add_source(parser)
    text = "The file or folder to write. Default: the source's name, in this folder."
    parser.add_argument("--output", "-o", type=Path, metavar="OUT", help=text)
    flags.add_common(parser)
    general = options_of(request.Goal) | options_of(request.Evidence)
    flags.add_options(parser, f"target ({', '.join(targets())}) and checks", general)
    flags.add_options(parser, "inputs and outputs", options_of(request.Interface))
    flags.add_options(parser, "reading", request.reading_options())
    flags.add_options(parser, "writing", request.writing_options())


def run(given: argparse.Namespace) -> int:
    started = time.perf_counter()
    with display.working(given.json):
        from modelport.api.conversion import convert_and_save

        keywords = flags.keywords(given, request.all_options())
        done = convert_and_save(given.source, given.output, **keywords)
    if given.json:
        display.show_json(done.summary, format=done.source_format, verification=done.verification)
    else:
        kind = done.target + f", opset {done.summary.opset}" * bool(done.summary.opset)
        seconds = time.perf_counter() - started
        way = f"{given.source} ({done.source_format}) -> {done.output} ({kind})"
        display.show_summary(done.summary, f"{way} in {seconds:.1f} s")
        if done.verification is not None:
            display.show_text(str(done.verification))
    return 0 if done.verification is None else EXIT_STATUS[done.verification.status]
