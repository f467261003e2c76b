"""What the commands print. Names from a model are always text, never markup or escapes."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from modelport import progress
from modelport.errors import ModelportError, printable

if TYPE_CHECKING:
    from modelport.model import Port, Summary

MAX_PORTS = 12
MAX_OPERATORS = 6


def show_error(error: ModelportError) -> None:
    print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)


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


def show_ports(heading: str, ports: tuple[Port, ...]) -> None:
    shown = ports[:MAX_PORTS]
    width = max((len(printable(port.name)) for port in shown), default=0)
    for index, port in enumerate(shown):
        dims = (
            "..."
            if port.shape is None
            else ", ".join("?" if d is None else str(d) for d in port.shape)
        )
        label = "" if index else heading
        print(f"  {label:8}{printable(port.name):{width}}  {port.dtype} [{printable(dims)}]")
    if len(ports) > len(shown):
        print(f"  {'':8}and {len(ports) - len(shown)} more")


def show_summary(summary: Summary, heading: str) -> None:
    print(printable(heading))
    show_ports("inputs", summary.inputs)
    show_ports("outputs", summary.outputs)
    counts = [f"{count} {printable(name)}" for name, count in summary.operators.items()]
    listed = ", ".join(counts[:MAX_OPERATORS] + ["..."] * (len(counts) > MAX_OPERATORS))
    print(f"  {'nodes':8}{sum(summary.operators.values())} ({listed})")
    print(
        f"  {'size':8}{size_text(summary.size)}"
        + (f" in {len(summary.files)} files" * (len(summary.files) > 1))
    )
    for note in summary.notes:
        print(f"  {'note':8}{printable(note)}")
