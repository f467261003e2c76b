"""Writes operators.md from the registries."""

import textwrap
from pathlib import Path

from modelport.api.plugins import operators, records, registries
from modelport.catalog.records import Target

PAGE = Path(__file__).with_name("operators.md")


def title_of(record):
    return f"To {record.title}" if isinstance(record, Target) else record.title


def page():
    titles = {name: title_of(records()[name]) for name in registries()}
    lines = [
        "# Operators",
        "",
        "`make docs` writes this page from the registries, as `modelport ops FORMAT` lists them.",
        "",
    ]
    lines += ["| Format | Count |", "|---|---|"]
    lines += [f"| {title} | {len(operators(name))} |" for name, title in titles.items()]
    for name, title in titles.items():
        names = ", ".join(f"`{operator}`" for operator in operators(name))
        lines += ["", f"## {title}", "", textwrap.fill(names, 100, break_on_hyphens=False)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
