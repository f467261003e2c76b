"""What a verification finds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from modelport.catalog.running import FULL
from modelport.core.errors import ModelportError, listing, quoted

Status = Literal["passed", "failed", "not verified"]


@dataclass(frozen=True)
class OutputError:
    """How far one output is from the source's, over all runs."""

    name: str
    error: float  # the norm of the difference over that of the output; for labels, the share
    largest_difference: float
    passed: bool
    tolerance: float = 0.0  # the error that it was allowed
    # Of the vectors along its last axis, if it has any:
    cosine: float | None = None  # the lowest
    top1_agreement: float | None = None  # the share whose largest value is in the same place


@dataclass(frozen=True)
class LayerError:
    """The error behind a layer, and how much of it arose there."""

    name: str
    error: float
    added: float
    fused_with: tuple[str, ...] = ()  # source layers that the same node computes


@dataclass(frozen=True)
class Verification:
    """The result of comparing a conversion with its source. It is true only if the model passed.

    Attributes:
        status: "passed", "failed" or "not verified".
        reason: Why the model could not be verified, if that is the status.
        framework: The framework that ran the source.
        runs: How many sets of inputs were compared.
        tolerance: The largest relative error that any output was allowed.
        outputs: For each output, its `name`, relative `error`, `largest_difference`, `tolerance`
            and whether it `passed`.
        first_difference: The first layer whose result differs, with its `name` and `error`.
        layers: The error after each layer. It is filled only after a failure, or for a report.
        notes: Remarks on the comparison, such as runs that were left out.
    """

    status: Status
    reason: str = ""
    framework: str = ""
    runs: int = 0
    tolerance: float = 0.0
    outputs: tuple[OutputError, ...] = ()
    first_difference: LayerError | None = None
    layers: tuple[LayerError, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether the status is "passed"."""
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if self.status == "not verified":
            return f"not verified: {self.reason}"
        runs = f"{self.runs} run{'s' * (self.runs != 1)}"
        lines = [f"{self.status} against {self.framework} ({runs}, tolerance {self.tolerance:.2g})"]
        for y in self.outputs:
            figures = f"error {y.error:.2g}, largest difference {y.largest_difference:.2g}"
            if y.cosine is not None and y.tolerance > FULL.ceiling:
                figures += f", lowest cosine {y.cosine:.5f}, top-1 agreement {y.top1_agreement:.1%}"
            lines.append(f"  {quoted(y.name)}: {figures}{'' if y.passed else ' (differs)'}")
        if layer := self.first_difference:
            fused = (
                f", which is fused with {listing(layer.fused_with, 6)}" if layer.fused_with else ""
            )
            lines.append(f"The first layer that differs is {quoted(layer.name)}{fused}.")
        return "\n".join([*lines, *self.notes])


class VerificationError(ModelportError):
    """`convert(verify=True)` found a difference, or could not compare the result with the source.

    Attributes:
        verification: The `Verification`, with the status and the error of each output.
    """

    def __init__(self, verification: Verification) -> None:
        super().__init__(verification)
        self.verification = verification
