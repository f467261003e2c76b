"""All options of `convert`, and which of them goes to the source, the target and the checks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

from modelport.catalog.entries import sources, targets
from modelport.catalog.records import Target
from modelport.core.errors import ModelportError, UsageError, listing, quoted
from modelport.core.options import (
    Option,
    Options,
    PathLike,
    TargetOptions,
    option,
    options_of,
    parse_names,
    parse_options,
    parse_pairs,
)


@dataclass(frozen=True)
class Interface:
    """Changes to the inputs and outputs, for any source and target."""

    rename: dict[str, str] = option(
        "Give inputs and outputs new names.",
        "OLD=NEW,...",
        parse=partial(parse_pairs, separator="="),
        default={},
    )
    inputs_as_nchw: tuple[str, ...] = option(
        "Channels-last inputs that should take channels-first data instead.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    outputs_as_nchw: tuple[str, ...] = option(
        "Channels-last outputs that should return channels-first data instead.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    inputs_as_nhwc: tuple[str, ...] = option(
        "Channels-first inputs that should take channels-last data instead.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    outputs_as_nhwc: tuple[str, ...] = option(
        "Channels-first outputs that should return channels-last data instead.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    dynamic_batch: bool = option("Make a model with a fixed batch size accept batches of any size.")

    def __post_init__(self) -> None:
        first, last = (
            {name.removesuffix(":0") for name in (*inputs, *outputs)}
            for inputs, outputs in (
                (self.inputs_as_nchw, self.outputs_as_nchw),
                (self.inputs_as_nhwc, self.outputs_as_nhwc),
            )
        )
        if both := sorted(first & last):
            raise UsageError(f"{listing(both)} cannot be made both channels-first and -last")


@dataclass(frozen=True)
class Evidence:
    """What a verification runs on, accepts and leaves behind."""

    data: Any = option(
        "Real inputs, on which to verify the result, calibrate int8 and measure the error of a "
        "lower precision: a .npy, .npz, CSV or Parquet file, or a folder of NumPy files.",
        "FILE",
        from_text=Path,
    )
    tolerance: float | None = option(
        "The largest relative error to accept in any output, such as 0.01.",
        "ERROR",
        from_text=float,
    )
    report: Path | None = option(
        "Verify the result, and write the findings to this HTML file.", "FILE.html", parse=Path
    )


@dataclass(frozen=True)
class Goal:
    to: str = option(
        "The format to write: onnx, paddle or tflite. Default: tflite for an output that ends in "
        ".tflite, and otherwise onnx.",
        "TARGET",
        default="onnx",
    )
    verify: bool = option(
        "Run the source and the result on the same inputs, and write nothing if they differ. This "
        "needs the source's framework."
    )


def reading_options() -> dict[str, Option]:
    return {k: v for source in sources().values() for k, v in options_of(source.options).items()}


def writing_options() -> dict[str, Option]:
    return {k: v for target in targets().values() for k, v in options_of(target.options).items()}


def all_options() -> dict[str, Option]:
    general = options_of(Goal) | options_of(Evidence) | options_of(Interface)
    return general | reading_options() | writing_options()


def chosen(keywords: Mapping[str, Any], known: Mapping[str, Option], caller: str) -> dict[str, Any]:
    """The keywords that ask for something other than the default."""
    if unknown := [name for name in keywords if name not in known]:
        raise TypeError(f"{caller}() got an unexpected keyword argument {unknown[0]!r}")
    return {name: value for name, value in keywords.items() if known[name].is_set(value)}


def target_named(name: str) -> Target:
    if name not in targets():
        raise UsageError(f"the target is one of {listing(targets())}, not {quoted(name)}")
    return targets()[name]


def target_for(path: PathLike, to: str | None) -> Target | None:
    """The target that is named, or else the one whose files end as `path` does."""
    ending = Path(path).suffix.lower()
    implied = next(
        (target for target in targets().values() if ending and target.suffix == ending), None
    )
    if to is None:
        return implied
    target = target_named(to)
    if implied not in (None, target):
        raise UsageError(
            f"{quoted(path)} is no name for a {target.title} result. "
            f"End it in {target.suffix}, or choose another target."
        )
    return target


class Request:
    def __init__(self, keywords: Mapping[str, Any]) -> None:
        given, reading, writing = (
            chosen(keywords, all_options(), "convert"),
            reading_options(),
            writing_options(),
        )
        goal = parse_options(Goal, given)
        self.target = target_named(goal.to)
        self.interface = parse_options(Interface, given)
        self.evidence = parse_options(Evidence, given)
        self.verifies = goal.verify or self.evidence.report is not None
        self.reading = {name: value for name, value in given.items() if name in reading}
        self.writing = {name: value for name, value in given.items() if name in writing}
        _require_known(self.target, self.writing)
        self._lossy = {name: given[name] for name in self.writing if writing[name].is_lossy}
        if not self._lossy and not self.verifies and given.keys() & {"data", "tolerance"}:
            raise ModelportError(
                "--data and --tolerance go with --fp16, --int8, --int4 or --verify"
            )
        self.options_for(self.target)

    @property
    def writes_extra_opsets(self) -> bool:
        return any(field.name == "extra_opset" for field in fields(self.target.options))

    def options_for(self, target: Target, more: Mapping[str, Any] = {}) -> TargetOptions:
        """What another target has no use for is left out, unless it would change the results."""
        more = chosen(more, writing_options(), "save")
        _require_known(target, self._lossy | more)
        # A target that lowers the precision calibrates on the data, and measures its error there.
        is_measured = self._lossy and (self.evidence.data is not None or not self.verifies)
        own = {field.name for field in fields(target.options)}
        evidence = {k: v for k, v in vars(self.evidence).items() if is_measured and k in own}
        if "extra_opset" in own:  # it allows operators to the reader and to the writer
            evidence["extra_opset"] = parse_options(Options, self.reading).extra_opset
        return parse_options(target.options, self.writing | more, **evidence)


def _require_known(target: Target, keywords: Mapping[str, Any]) -> None:
    for name in keywords:
        if name not in options_of(target.options):
            owners = (
                other.name for other in targets().values() if name in options_of(other.options)
            )
            raise UsageError(f"{writing_options()[name].flag} goes with --to {' or '.join(owners)}")
