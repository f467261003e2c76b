"""Every example of the manual runs, and prints what the page shows.

With RECORD=1, output that differs is written into the page.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.docs.examples import renewed
from tests.docs.outputs import matches
from tests.docs.pages import PAGES, blocks_of, markers_of, name_of

WITH_EXAMPLES = [
    pytest.param(page, id=name_of(page), marks=[getattr(pytest.mark, m) for m in markers_of(page)])
    for page in PAGES
    if any(block.kind in ("python", "console") for block in blocks_of(page))
]


@pytest.fixture(scope="module")
def reader():
    """One fresh process for all pages, which no other test has left its settings in."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_print_what_the_page_shows(page, reader, tmp_path):
    real = reader.submit(renewed, page, tmp_path).result()
    if os.environ.get("RECORD"):
        page.write_text(real, "utf-8")
    assert page.read_text("utf-8") == real, "if the new output is right, run again with RECORD=1"


@pytest.mark.parametrize(
    ("shown", "printed", "is_match"),
    [
        ("done in 0.4 s", "done in 12.0 s", True),
        ("error 1e-07, largest difference 0", "error 3e-08, largest difference 2.4e-07", True),
        ("size 998 bytes\n[0.5 1.]", "size 1.01 kB [0.501 0.999]", True),
        ("first\n  ...\nlast", "first\nlast\nsecond\nlast", True),
        ("first\n...\n", "first\nsecond", True),
        ("nodes 100", "nodes 101", False),
        ("size 4 MB", "size 4 kB", False),
        ("[0.5]", "[0.6]", False),
        ("passed", "failed", False),
        ("first", "first\nsecond", False),
        ("first\n...\nlast", "first\nlast\nmore", False),
        ("", "error: no such file", False),
    ],
)
def test_only_unstable_figures_may_differ(shown, printed, is_match):
    assert matches(shown, printed) == is_match
