"""What the commands print. Names from a model are always text, never markup or escapes."""

from __future__ import annotations

import dataclasses
import json
import math
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from modelport.core import progress
from modelport.core.errors import ModelportError, printable

if TYPE_CHECKING:
    from modelport.api.summary import Summary
    from modelport.ir.description import Port

MAX_PORTS = 12
MAX_OPERATORS = 6
LABEL, WIDTH = 12, 100


def show_error(error: ModelportError) -> None:
    print("error:", _lines(str(error)), file=sys.stderr)


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def show_text(text: str) -> None:
    print(_lines(text))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value  # as JSON needs


def show_json(value: Any, **more: Any) -> None:
    print(
        json.dumps(_plain(value) | _plain(more) if more else _plain(value), indent=2, default=str)
    )


@contextmanager
def working(as_json: bool) -> Iterator[None]:
    """Around a command's work: shows its progress, and with --json its error on standard output."""
    try:
        with progress_bar():
            yield
    except ModelportError as error:
        if as_json:
            details = {
                key: getattr(error, key)
                for key in ("refusals", "verification")
                if hasattr(error, key)
            }
            show_json({"error": str(error), **details})
        raise


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show progress while the block runs, if a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def show(description: str, done: int, total: int | None) -> None:
            bar.tasks[0].total = total
            bar.update(task, description=description, completed=done)

        with progress.shown_by(show):
            yield


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} GB"


def show_row(label: str, text: str) -> None:
    lines = textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=f"  {label:{LABEL}}",
        subsequent_indent=" " * (LABEL + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )
    print(lines or f"  {label}")


def show_ports(heading: str, ports: tuple[Port, ...]) -> None:
    from modelport.ir.description import port_text

    shown = ports[:MAX_PORTS]
    width = max((len(printable(port.name)) for port in shown), default=0)
    for index, port in enumerate(shown):
        show_row("" if index else heading, f"{printable(port.name):{width}}  {port_text(port)}")
    if len(ports) > len(shown):
        show_row("", f"and {len(ports) - len(shown)} more")


def counts_text(counts: dict[str, int], most: int) -> str:
    parts = [f"{count} {name}" for name, count in counts.items()]
    return f"{sum(counts.values())} ({', '.join(parts[:most] + ['...'] * (len(parts) > most))})"


def show_summary(summary: Summary, heading: str) -> None:
    print(printable(heading))
    show_ports("inputs", summary.inputs)
    show_ports("outputs", summary.outputs)
    show_row("nodes", counts_text(summary.operators, MAX_OPERATORS))
    count = len(summary.files)
    show_row("size", size_text(summary.size) + f" in {count} files" * (count > 1))
    if summary.source_nodes is not None and summary.source_size is not None:
        show_row("before", f"{summary.source_nodes} nodes, {size_text(summary.source_size)}")
    if summary.runtime:
        show_row("needs", summary.runtime)
    for note in summary.notes:
        show_row("note", note)
