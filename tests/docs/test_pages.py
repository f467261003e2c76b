"""What a page says about the project's own files stays true."""

import re
import shlex
import tomllib

import pytest

from tests.docs.pages import PAGES, PROJECT_FOLDERS, ROOT, blocks_of, name_of, prose_of

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
MOST_NOT_RUN = 2


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@each_page
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(rf"`((?:{'|'.join(PROJECT_FOLDERS)})[a-z0-9_./]*)`", prose_of(page))
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_pages_that_the_source_names_exist():
    texts = (path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    named = {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


@each_page
def test_excerpts_are_from_their_files(page):
    for block in blocks_of(page):
        if block.kind == "excerpt":
            text = block.text
            if block.language == "diff":  # what the file holds before the change
                text = re.sub(r"(?m)^\+.*\n|^[ -]", "", text)
            assert text in (ROOT / block.title).read_text("utf-8")


def is_known(command):
    match shlex.split(command.removeprefix("RECORD=1 "), comments=True):
        case ["pip", "install", wanted] if found := re.fullmatch(r"\.(?:\[(.*)\])?", wanted):
            return not found[1] or set(found[1].split(",")) <= EXTRAS.keys()
        case ["make", goal, *_]:
            return f"\n{goal}:" in (ROOT / "Makefile").read_text()
        case ["python" | ".venv/bin/python", "-m", module, *_]:
            return (ROOT / f"{module.replace('.', '/')}.py").is_file()
        case ["python" | ".venv/bin/python" | ".venv/bin/pytest", path, *_]:
            return (ROOT / path).exists()
    return False


@each_page
def test_commands_that_install_build_or_measure_name_what_exists(page):
    scripts = [block.text for block in blocks_of(page) if block.kind == "sh"]
    assert [line for text in scripts for line in text.splitlines() if not is_known(line)] == []


def test_no_block_escapes_the_tests():
    kinds = [(name_of(page), block.kind) for page in PAGES for block in blocks_of(page)]
    checked = {"python", "console", "sh", "file", "excerpt", "not run"}
    assert [entry for entry in kinds if entry[1] not in checked] == []
    assert sum(kind == "not run" for _, kind in kinds) <= MOST_NOT_RUN
    hidden = re.compile(r"^ *```|\n\n {4}\S", re.M)
    assert [name_of(page) for page in PAGES if hidden.search(prose_of(page))] == []
