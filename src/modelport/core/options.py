"""What a reader is told about the conversion, with the user's spellings parsed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted

CUSTOM_DOMAIN = "ai.onnx.converters.tensorflow"
EXTRA_OPSETS = ("com.microsoft", "ai.onnx.contrib")

Pinned = tuple[int | str | None, ...]
PathLike = str | os.PathLike[str]
Names = str | Iterable[str]
Inputs = Names | Mapping[str, Sequence[int | str | None] | None]


@dataclass(frozen=True)
class Options:
    """Each field is the keyword argument of `convert` with the same name."""

    inputs: dict[str, Pinned | None] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    weights: Path | None = None
    signature: str | None = None
    tags: tuple[str, ...] | None = None
    sample: Any = None
    trust: bool = False
    custom_ops: dict[str, str] = field(default_factory=dict)
    extra_opset: tuple[str, ...] = ()
    dequantize: bool = False
    zero_state: bool = False
    drop_asserts: bool = False
    zipmap: bool = False
    raw_scores: bool = False
    float32: bool = False
    caffe_proto: Path | None = None


def parse_options(**given: Any) -> Options:
    """Options from keyword arguments as users spell them."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "inputs": parse_inputs,
        "outputs": parse_names,
        "weights": Path,
        "tags": parse_names,
        "custom_ops": _custom_ops,
        "extra_opset": _extra_opsets,
        "caffe_proto": Path,
    }
    return Options(
        **{k: parsers[k](v) if k in parsers else v for k, v in given.items() if v is not None}
    )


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


def pin(
    name: str, declared: Sequence[int | str | None] | None, pinned: Pinned | None
) -> Pinned | None:
    """An input's shape, from what the model declares and what the user pins."""
    if pinned is None or declared is None:
        return pinned if declared is None else tuple(declared)
    pairs = list(zip(declared, pinned, strict=False))
    if len(declared) != len(pinned) or any(
        isinstance(old, int) and new is not None and new != old for old, new in pairs
    ):
        shown = [
            f"[{','.join('-1' if d is None else str(d) for d in s)}]" for s in (declared, pinned)
        ]
        raise ModelportError(
            f"the input {quoted(name)} has the shape {shown[0]}, so it cannot be {shown[1]}"
        )
    return tuple(old if new is None else new for old, new in pairs)
