"""What `verify` asks of a source's or a target's runner, and what it gets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from modelport.core.options import Options

Arrays = dict[str, Any]
Run = Callable[[Arrays], Arrays]


class Arithmetic(NamedTuple):
    """They sort from the finest to the coarsest."""

    ceiling: float  # the largest relative error that its rounding may ever excuse
    name: str
    unit: float = 0.0  # the relative error of rounding one float


FULL = Arithmetic(1e-4, "float32", 2.0**-24)
HALF = Arithmetic(1e-2, "float16", 2.0**-11)
BRAIN = Arithmetic(8e-2, "bfloat16", 2.0**-8)
BYTES = Arithmetic(1e-1, "int8")
NIBBLES = Arithmetic(3e-1, "int4")


class Rows(dict[str, Any]):
    """A feed that was made from a table of the user's. A source reads `given`, the table itself."""

    def __init__(self, feed: Arrays, given: Any) -> None:
        super().__init__(feed)
        self.given = given


@dataclass
class Runner:
    """A model in its framework, ready to run."""

    framework: str
    run: Run
    # What the model's graph may not show: the coarsest type that the framework computes it in, and
    # the step of each float output that was quantised.
    arithmetic: Arithmetic = FULL
    steps: dict[str, float] = field(default_factory=dict)


@dataclass
class Job:
    load: Callable[[Job], Runner]
    source: Any
    feeds: list[Arrays]
    outputs: list[str]
    options: Options = field(default_factory=Options)
    layers: list[str] = field(default_factory=list)  # inner tensors to give too, where it can
    enough: int | None = None  # stop after this many runs that the model accepts
    # The inputs that are categorical columns of pandas, with their categories if these are fixed.
    categories: dict[str, Any] = field(default_factory=dict)
    is_sparse: bool = False  # the input is a sparse matrix
