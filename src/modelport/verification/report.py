"""The HTML report: one page with no scripts and no links, in which every name is text."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from modelport.catalog.running import FULL
from modelport.core.errors import printable
from modelport.core.publishing import staged
from modelport.ir.description import Port, port_text
from modelport.verification.results import Verification

COSTLIEST = 10
WIDTH, HEIGHT, LEFT, BOTTOM = 880, 260, 52, 24
LOWEST, HIGHEST = -9, 1  # powers of ten on the plot

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --soft: #888; --mark: #2f6fdb; --bad: #d03b33; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 920px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; } h2 { font-size: 1.1rem; margin-top: 2rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: .25rem .75rem .25rem 0; border-bottom: 1px solid var(--line); }
td { overflow-wrap: anywhere; font-variant-numeric: tabular-nums; } th { color: var(--soft); }
.verdict { padding: .75rem 1rem; border-left: 5px solid #c98a00; background: #8881; }
p { overflow-wrap: anywhere; }
.passed { border-color: #1d9150; } .failed { border-color: var(--bad); }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 2rem; align-items: start; }
svg { width: 100%; } svg text { font-size: 12px; fill: var(--soft); }
"""


def _text(value: Any) -> str:
    return escape(printable(f"{value:.2g}" if isinstance(value, float) else str(value)))


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _verdict(result: Verification) -> str:
    first, *rest = str(result).split("\n")
    lines = [f"<strong>{_text(first[0].upper() + first[1:])}</strong>"]
    lines += [_text(line) for line in rest if not line.startswith(" ")]
    return f'<p class="verdict {result.status.split()[0]}">{"<br>".join(lines)}</p>'


def _plot(result: Verification) -> str:
    def height(error: float) -> float:
        power = min(max(math.log10(error) if error > 0 else LOWEST, LOWEST), HIGHEST)
        return round(8 + (HIGHEST - power) / (HIGHEST - LOWEST) * (HEIGHT - BOTTOM - 8), 1)

    step = (WIDTH - LEFT - 20) / len(result.layers)
    points = [
        (round(LEFT + 10 + (i + 0.5) * step, 1), height(layer.error))
        for i, layer in enumerate(result.layers)
    ]
    parts = [
        f'<path d="M{LEFT} {y}H{WIDTH}" stroke="var(--line)"/>'
        f'<text x="0" y="{y + 4}">1e{power}</text>'
        for power in range(LOWEST + 1, HIGHEST, 2)
        for y in [height(10.0**power)]
    ]
    limit = height(result.tolerance)
    parts.append(f'<path d="M{LEFT} {limit}H{WIDTH}" stroke="var(--bad)" stroke-dasharray="5 4"/>')
    parts.append(f'<text x="{LEFT}" y="{limit - 5}">tolerance</text>')
    line = " ".join(f"{x},{y}" for x, y in points)
    parts.append(f'<polyline fill="none" stroke="var(--mark)" points="{line}"/>')
    for (x, y), layer in zip(points, result.layers, strict=True):
        colour, radius = ("bad", 6) if layer == result.first_difference else ("mark", 3)
        title = f"<title>{_text(layer.name)}: {_text(layer.error)}</title>"
        parts.append(
            f'<circle cx="{x}" cy="{y}" r="{radius}" fill="var(--{colour})">{title}</circle>'
        )
    parts.append(
        f'<text x="{LEFT}" y="{HEIGHT - 4}">Layers in order. Point at one for its name.</text>'
    )
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img">{"".join(parts)}</svg>'


def _layers(result: Verification) -> str:
    if not result.layers:
        return ""
    parts = ["<h2>Relative error by layer</h2>", _plot(result)]
    if result.tolerance > FULL.ceiling or not result.passed:
        costly = sorted((x for x in result.layers if x.added > 0), key=lambda x: -x.added)
        rows = [(x.name, ", ".join(x.fused_with), x.added, x.error) for x in costly[:COSTLIEST]]
        parts += [
            "<h2>Layers that cost most</h2>",
            _table(("Layer", "Fused with", "Error added", "Error after"), rows),
        ]
    return "".join(parts)


def write_report(
    path: Path,
    title: str,
    result: Verification,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    before: Mapping[str, int],
    after: Mapping[str, int],
    notes: Sequence[str],
) -> None:
    errors = {
        y.name: (y.error, y.largest_difference, "passed" if y.passed else "differs")
        for y in result.outputs
    }
    operators = (
        _table((f"{label}: {sum(counts.values())}", "Count"), counts.items())
        for label, counts in (("Before", before), ("After", after))
    )
    body = [
        f"<h1>{_text(title)}</h1>",
        _verdict(result),
        *(f"<p>{_text(note)}</p>" for note in notes),
        "<h2>Inputs</h2>",
        _table(("Name", "Type"), ((x.name, port_text(x)) for x in inputs)),
        "<h2>Outputs</h2>",
        _table(
            ("Name", "Type", "Relative error", "Largest difference", "Verdict"),
            (
                (y.name, port_text(y), *errors.get(y.name, ("", "", "not compared")))
                for y in outputs
            ),
        ),
        _layers(result),
        f'<h2>Operators</h2><div class="pair">{"".join(operators)}</div>',
    ]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{_text(title)}</title><style>{_STYLE}</style>"
    )
    with staged(path) as target:
        page = f'<html lang="en"><head>{head}</head><body>{"".join(body)}</body></html>'
        target.write_text(f"<!doctype html>{page}\n", "utf-8")
