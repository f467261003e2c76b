"""Run a model and its conversion on the same inputs, and compare.

Give those of the options below that it was converted with. The exit status is 0 if it passed,
1 if it failed, and 3 if it could not be verified.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from modelport.api import request
from modelport.cli import display, flags
from modelport.core.options import options_of

EXIT_STATUS = {"passed": 0, "failed": 1, "not verified": 3}


def describe(parser: argparse.ArgumentParser) -> None:
    flags.add_source(parser)
    text = "The file or folder that was made from it."
    parser.add_argument("converted", type=Path, metavar="CONVERTED", help=text)
    flags.add_common(parser)
    flags.add_options(parser, "checks", options_of(request.Evidence))
    flags.add_options(parser, "inputs and outputs", options_of(request.Interface))
    flags.add_options(parser, "reading", request.reading_options())


def run(given: argparse.Namespace) -> int:
    with display.working(given.json):
        from modelport.api.conversion import verify

        result = verify(
            given.source, given.converted, **flags.keywords(given, request.all_options())
        )
    if given.json:
        display.show_json(result)
    else:
        display.show_text(str(result))
    return EXIT_STATUS[result.status]
