"""Times the conversion of ever larger models, to show that time grows no faster than size.

python benchmarks/growth.py [--sizes 1000 10000] [--only plain|awkward]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import graphs

PLAIN = [
    ("ONNX", graphs.residual_blocks, "onnx"),
    ("TensorFlow", graphs.residual_convolutions, "onnx"),
    ("TensorFlow to Paddle", graphs.residual_convolutions, "paddle"),
    ("LightGBM", graphs.boosted_trees, "onnx"),
]


def seconds(content, target):
    """The CPU time of one whole process."""
    with tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch, "source"), Path(scratch, "result")
        source.write_bytes(content)
        command = [sys.executable, "-m", "modelport", "convert", source, "-o", result]
        before = os.times()
        subprocess.run([*command, "--to", target], check=True, stdout=subprocess.DEVNULL)
        after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def print_table(heading, rows, sizes):
    print(f"\n| {heading} | {' | '.join(f'{size:,}' for size in sizes)} |")
    print("|---" * (len(sizes) + 1) + "|")
    for title, make, *targets in rows:
        times = ([seconds(make(size), target) for target in targets] for size in sizes)
        cells = (" / ".join(f"{taken:.1f}" for taken in both) + " s" for both in times)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sizes", type=int, nargs="+")
parser.add_argument("--only", choices=["plain", "awkward"])
args = parser.parse_args()
if args.only != "awkward":
    print_table("Nodes or trees", PLAIN, args.sizes or (1_000, 10_000, 100_000))
if args.only != "plain":
    named = [(make.__name__.replace("_", " ").capitalize(), make) for make in graphs.AWKWARD]
    rows = [(*row, "onnx", "paddle") for row in named]
    print_table("Nodes, to ONNX / to Paddle", rows, args.sizes or (1_000, 10_000))
