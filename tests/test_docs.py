"""The manual stays true. Its code runs in a child process, since registering lasts."""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import modelport
from modelport.api.request import all_options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python(code, cwd):
    result = subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/extending.md",
        "docs/jax.md",
        "docs/pytorch.md",
        "docs/reference.md",
        "docs/to-tflite.md",
        "docs/verifying.md",
    ],
)
def test_the_code_of_a_page_runs(name, tmp_path):
    shutil.copytree(ROOT / "examples/stripes", tmp_path / "examples/stripes")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text("utf-8"), re.S)
    assert blocks
    python("\n".join(blocks), tmp_path)


def test_the_operator_tables_are_current():
    check = "assert m.PAGE.read_text('utf-8') == m.page(), 'run: make docs'"
    python(
        f"import sys; sys.dont_write_bytecode = True; import make_operators as m; {check}",
        ROOT / "docs",
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_each_option_is_a_keyword_and_in_the_reference():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [
        option.flag for option in all_options().values() if f"`{option.flag}`" not in text
    ] == []
    assert list(inspect.signature(modelport.convert).parameters) == ["source", *all_options()]


def test_each_public_name_loads_and_is_in_the_reference():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [getattr(modelport, name).__name__ for name in modelport.__all__] == modelport.__all__
    assert [name for name in modelport.__all__ if f"`{name}`" not in text] == []
