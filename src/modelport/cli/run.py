"""Run a converted model on the rows or arrays of a file.

The outputs are printed as CSV, unless --output names a file.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
from pathlib import Path

from modelport.cli import display
from modelport.core.errors import ModelportError, quoted


def describe(parser: argparse.ArgumentParser) -> None:
    text = "The file or folder that `convert` wrote."
    parser.add_argument("converted", type=Path, metavar="CONVERTED", help=text)
    text = "The inputs: CSV, Parquet, .npy or .npz. Columns are matched by name."
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help=text)
    text = "The .csv or .npz file to write."
    parser.add_argument("--output", "-o", type=Path, metavar="OUT", help=text)
    parser.add_argument("--trust", action="store_true", help="Run a result that is code.")
    text = "Print the outputs, or the error, as JSON."
    parser.add_argument("--json", action="store_true", help=text)


def run(given: argparse.Namespace) -> int:
    with display.working(given.json):
        import numpy as np

        from modelport.api import predictions
        from modelport.api.running import Saved
        from modelport.tabular.metadata import classes_in

        if given.output is not None:
            predictions.check_path(given.output)
            if os.path.realpath(given.output) in map(
                os.path.realpath, (given.data, given.converted)
            ):
                raise ModelportError(f"writing {quoted(given.output)} would overwrite an input")
        saved = Saved.at(given.converted, given.trust)
        outputs = saved.run(given.data)
        classes = classes_in(saved.ends)
        if given.output is not None:
            predictions.save(outputs, classes, given.output)
    if given.json:
        lists = {
            name: [np.asarray(part).tolist() for part in y] if isinstance(y, list) else y.tolist()
            for name, y in outputs.items()
            if given.output is None
        }
        display.show_json({"output": given.output} if given.output else lists)
    elif given.output is not None:
        display.show_text(f"{given.data} -> {given.output} ({', '.join(outputs)})")
    elif sys.stdout.isatty():
        predictions.write_csv(outputs, classes, table := io.StringIO())
        display.show_text(table.getvalue().removesuffix("\n"))
    else:
        predictions.write_csv(outputs, classes, sys.stdout)
    return 0
