"""The pages of the manual, and their fenced blocks. docs/contributing/manual.md has the rules."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROJECT_FOLDERS = ("benchmarks/", "docs/", "examples/", "src/", "tests/")

FENCE = re.compile(
    r"^(?:<!-- not run: (?P<excuse>[^\n]+) -->\n)?"
    r'```(?P<language>\w*)(?: title="(?P<title>[^"]+)")?\n(?P<text>.*?)^```\n'
    r'(?:\n```text title="Output"\n(?P<output>.*?)^```\n)?',
    re.M | re.S,
)


@dataclass(frozen=True)
class Block:
    excuse: str | None  # why it cannot be run
    language: str
    title: str | None
    text: str
    output: str | None  # what the page says that it prints

    @property
    def kind(self):
        if self.excuse:
            return "not run"
        if self.title:
            return "excerpt" if self.title.startswith(PROJECT_FOLDERS) else "file"
        return self.language


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    return [Block(**found.groupdict()) for found in FENCE.finditer(page.read_text("utf-8"))]


def markers_of(page):
    return re.findall(r"<!-- pytest: (\w+) -->", prose_of(page).replace("`<!--", ""))


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))
