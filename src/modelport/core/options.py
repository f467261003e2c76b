"""Options, each declared once as a field of a record, and the ways that users spell them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from modelport.core.errors import ModelportError, listing, quoted

CUSTOM_DOMAIN = "ai.onnx.converters.tensorflow"
EXTRA_OPSETS = ("com.microsoft", "ai.onnx.contrib")

Pinned = tuple[int | str | None, ...]
R = TypeVar("R")
PathLike = str | os.PathLike[str]
Names = str | Iterable[str]
Inputs = Names | Mapping[str, Sequence[int | str | None] | None]


@dataclass(frozen=True)
class Option:
    """A keyword of `convert`, and the flag of the same name."""

    help: str
    metavar: str | None = None  # None for a switch. One that ends in ",..." takes several values.
    default: Any = None
    parse: Callable[[Any], Any] = lambda given: given  # from any spelling to the field's type
    from_text: Callable[[str], Any] = str  # from the command line to such a spelling
    choices: tuple[str, ...] = ()
    is_lossy: bool = False  # it changes what the model computes
    name: str = ""

    @property
    def flag(self) -> str:
        return flag_of(f"no_{self.name}" if self.default is True else self.name)

    @property
    def keyword_help(self) -> str:
        """`help` describes the flag, which for a switch that is on by default turns it off."""
        return f"If False: {self.help}" if self.default is True else self.help

    @property
    def is_list(self) -> bool:
        return (self.metavar or "").endswith(",...")

    def is_set(self, given: Any) -> bool:
        if given is None or self.default is None:
            return given is not None
        value = bool(given) if self.metavar is None else self.parse(given)
        return bool(value != self.default)


def option(help: str, metavar: str | None = None, **traits: Any) -> Any:
    """A field of a record that is an option. The `traits` are the other fields of `Option`."""
    declared = Option(help, metavar, traits.pop("default", None if metavar else False), **traits)
    return field(default_factory=lambda: copy(declared.default), metadata={"option": declared})


def options_of(record: type[Any]) -> dict[str, Option]:
    declared = (entry for entry in fields(record) if "option" in entry.metadata)
    return {entry.name: replace(entry.metadata["option"], name=entry.name) for entry in declared}


def parse_options(record: type[R], keywords: Mapping[str, Any], **plain: Any) -> R:
    """A record from those of the keywords that it has, as users spell them."""
    known = options_of(record)
    return record(**{k: known[k].parse(v) for k, v in keywords.items() if k in known}, **plain)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _custom_ops(given: Names | Mapping[str, str]) -> dict[str, str]:
    return {name: domain or CUSTOM_DOMAIN for name, domain in parse_pairs(given, ":").items()}


def _extra_opsets(given: Names) -> tuple[str, ...]:
    domains = tuple(parse_pairs(given, ":"))
    if unknown := [domain for domain in domains if domain not in EXTRA_OPSETS]:
        raise ModelportError(f"--extra-opset takes {listing(EXTRA_OPSETS)}, not {listing(unknown)}")
    return domains


def parse_names(given: Names | None) -> tuple[str, ...]:
    """Names from a list, or from one text in which commas outside brackets separate them."""
    if not isinstance(given, str):
        return tuple(given or ())
    return tuple(name.strip() for name in re.split(r",(?![^\[\]]*\])", given) if name.strip())


def parse_pairs(given: Names | Mapping[str, str] | None, separator: str) -> dict[str, str]:
    """`a=b,c=d` as a dict. A name without the separator maps to ""."""
    if isinstance(given, Mapping):
        return dict(given)
    parts = (name.partition(separator) for name in parse_names(given))
    return {key.strip(): value.strip() for key, _, value in parts}


def parse_inputs(given: Inputs | None) -> dict[str, Pinned | None]:
    """Input names, each with the shape that is pinned for it, as in `image[N,224,224,3]`."""
    shapes: dict[str, Sequence[Any] | None] = {}
    if isinstance(given, Mapping):
        shapes.update(given)
    else:
        for text in parse_names(given):
            match = re.fullmatch(r"(.+?)\s*\[([^\[\]]*)\]", text)
            if match is None and text.count("[") != text.count("]"):
                raise ModelportError(f"{quoted(text)} is no input. Write it as name[1,224,224,3].")
            name, dims = match.groups() if match else (text, None)
            shapes[name] = None if dims is None else dims.split(",") if dims.strip() else ()
    return {
        name: None if shape is None else tuple(_dimension(name, dim) for dim in shape)
        for name, shape in shapes.items()
    }


def _dimension(name: str, dim: Any) -> int | str | None:
    text = str(dim).strip()
    if text in ("-1", "?", "None"):
        return None
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    if text.isidentifier():
        return text
    raise ModelportError(
        f"{quoted(text)} is no dimension of the input {quoted(name)}. "
        "Give a size, a name, or -1 for an unknown one."
    )


@dataclass(frozen=True)
class Options:
    """How to read a model. Each source says which of these it honours, and may add its own."""

    inputs: dict[str, Pinned | None] = option(
        "Set the shapes of inputs, as in image[N,224,224,3], or start the model at inner tensors. "
        "A dimension is a size, a name, or -1 to leave it as it is.",
        "NAME[SHAPE],...",
        parse=parse_inputs,
        default={},
    )
    outputs: tuple[str, ...] = option(
        "The outputs to keep, or inner tensors to end the model at. For a tabular model, also "
        "further results such as leaves, or the names of steps.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    signature: str | None = option("Which function to convert, if the model has several.", "NAME")
    tags: tuple[str, ...] | None = option(
        "The tags that select a graph in a SavedModel. Default: serve.",
        "TAG,...",
        parse=parse_names,
    )
    sample: Any = option(
        "An example of the model's input, which shows its columns, types and shapes: a CSV, "
        "Parquet, .npy or .npz file.",
        "FILE",
        from_text=Path,
    )
    custom_ops: dict[str, str] = option(
        "TensorFlow or TFLite operators to keep as custom ONNX nodes, for a runtime that has its "
        "own kernels for them.",
        "NAME[:DOMAIN],...",
        parse=_custom_ops,
        default={},
    )
    extra_opset: tuple[str, ...] = option(
        "Allow operators from outside the ONNX standard: com.microsoft for those of ONNX Runtime, "
        "or ai.onnx.contrib for those of onnxruntime-extensions.",
        "DOMAIN,...",
        parse=_extra_opsets,
        default=(),
    )
    drop_asserts: bool = option("Leave out the Assert operators of a TensorFlow graph.")
    zipmap: bool = option(
        "Return a classifier's probabilities as one map from class to probability for each row, "
        "instead of a matrix."
    )
    raw_scores: bool = option(
        "Return raw scores instead of probabilities, or a regressor's value before its link "
        "function."
    )
    float32: bool = option(
        "Compute a tabular model in float32, for runtimes that lack float64. A row near a tree's "
        "threshold may then reach another leaf."
    )
    trust: bool = option(
        "Allow code in the model file to run, as a pickle or a Keras Lambda needs. Use it only on "
        "files whose author you trust."
    )


@dataclass(frozen=True)
class TargetOptions:
    """How to write a model. Each target adds its own."""

    optimize: bool = option(
        "Keep the graph as it was read, without simplifying it or fusing its nodes.", default=True
    )
