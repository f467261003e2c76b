"""Flags, made from the option records."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelport.core.options import Option


def add_options(parser: argparse.ArgumentParser, title: str, options: Mapping[str, Option]) -> None:
    group = parser.add_argument_group(title)
    for name, option in options.items():
        settings: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS}
        settings["help"] = option.help.replace("%", "%%")
        if option.metavar is None:
            settings["action"] = "store_false" if option.default else "store_true"
        else:
            settings |= {"metavar": option.metavar, "type": option.from_text}
            settings |= {"choices": option.choices or None}
            settings["action"] = "append" if option.is_list else "store"
        group.add_argument(option.flag, **settings)


def keywords(given: argparse.Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    """The options as the API takes them. One that takes several names may have been repeated."""
    values = {name: value for name, value in vars(given).items() if name in options}
    return {k: ",".join(value) if options[k].is_list else value for k, value in values.items()}


def add_source(parser: argparse.ArgumentParser) -> None:
    text = "A model file or folder. Its content tells the format."
    parser.add_argument("source", type=Path, metavar="SOURCE", help=text)


def add_common(parser: argparse.ArgumentParser) -> None:
    text = "A Python file that calls modelport.register."
    parser.add_argument("--plugin", type=Path, action="append", metavar="FILE", help=text)
    parser.add_argument(
        "--json", action="store_true", help="Print the result, or the error, as JSON."
    )
