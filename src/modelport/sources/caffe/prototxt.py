"""Reads a prototxt into the layers that Caffe runs in its TEST phase."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import read_text
from modelport.formats.protobuf import parse_text
from modelport.ir.registry import registry

MAX_PROTOTXT = 2**26
# Layers that read a data set. Their tops become inputs.
DATA = ("AnnotatedData", "Data", "HDF5Data", "ImageData", "VideoData", "WindowData")

_COMMENT_OR_STRING = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")
_FIELD = re.compile(r"\b([A-Za-z_]\w*+)\s*+[:{<]")
_LAYER_OR_BRACKET = re.compile(r"\blayers?\b|[{<}>]")
# What says how a layer is wired and trained. All its other fields are attributes.
_WIRING = frozenset(
    {"name", "type", "bottom", "top", "phase", "include", "exclude", "param", "blobs"}
    | {"loss_weight", "propagate_down", "blobs_lr", "weight_decay", "blob_share_mode"}
)
_NET = frozenset(
    {"name", "input", "input_shape", "input_dim", "state", "layer", "layers"}
    | {"force_backward", "debug_info"}
)


@dataclass
class Layer:
    name: str
    type: str
    bottoms: list[str]
    tops: list[str]
    line: int = 0
    params: dict[str, Any] = field(default_factory=dict)  # as in {"relu_param": {...}}
    shared_as: list[str] = field(default_factory=list)  # for each blob a name, or ""
    blobs: list[Any] = field(default_factory=list)  # weights that are written in the text
    phase: str = "TEST"
    schema: Descriptor | None = None

    @property
    def place(self) -> str:
        return f"the layer {quoted(self.name)}" + (f" in line {self.line}" if self.line else "")


def read_layers(path: Path, net_class: Any) -> list[Layer]:
    """The layers in order. Inputs that the header declares come first, as an Input layer."""
    if path.stat().st_size > MAX_PROTOTXT:
        raise ModelportError(f"{quoted(path)} is over {MAX_PROTOTXT >> 20} MB: it is no prototxt")
    bare = _COMMENT_OR_STRING.sub("", read_text(path))
    message = _parse(path, net_class, bare)
    net = {described.name: value for described, value in message.ListFields()}
    if unknown := net.keys() - _NET:
        raise ModelportError(f"the net's field {listing(sorted(unknown))} is not supported")
    if "layer" in net and "layers" in net:
        raise ModelportError(f"{quoted(path)} mixes 'layer' with the older 'layers'. Use one.")
    entries = net.get("layer") or net.get("layers") or []
    lines = _layer_lines(bare)
    stages = set(net["state"].stage) if "state" in net else set()
    layers = [
        _layer(entry, lines[index] if len(lines) == len(entries) else 0)
        for index, entry in enumerate(entries)
        if _is_run(entry, stages)
    ]
    if not layers:
        raise ModelportError(f"{quoted(path)} has no layers for the TEST phase")
    return [*_header_inputs(net), *layers]


def _parse(path: Path, net_class: Any, bare: str) -> Any:
    try:
        return parse_text(net_class, path, "Caffe prototxt", once=True)
    except ModelportError as error:
        if re.search(r"^\s*(net|train_net|base_lr)\s*:", bare, re.M):
            raise ModelportError(
                f"{quoted(path)} describes a solver. Give the prototxt of the net itself."
            ) from error
        if re.search(r'V1Layer" has no field named "layer"', str(error)):
            raise ModelportError(
                f"{quoted(path)} is in the V0 format of 2013. Run Caffe's upgrade_net_proto_text."
            ) from error
        if "has no field named" not in str(error) and "has no value named" not in str(error):
            raise
        lacking = ", ".join(list(_unknown_fields(bare, net_class.DESCRIPTOR))[:20])
        raise ModelportError(
            re.sub(r'"caffe\.P_(\w+)"', r'"\1_param"', str(error))
            + (f"\nAll the fields that are not known: {lacking}." if lacking else "")
            + "\nIf the model is for a fork of Caffe, give its caffe.proto with --caffe-proto."
        ) from error


def _unknown_fields(bare: str, root: Descriptor) -> Iterator[str]:
    """The parser stops at the first. This finds every name that no message of the schema has."""
    known: set[str] = set()
    for message in root.file.message_types_by_name.values():
        known.update(message.fields_by_name)
    starts = _line_starts(bare)
    for match in _FIELD.finditer(bare):
        if match[1] not in known:
            known.add(match[1])
            yield f"{quoted(match[1])} (line {bisect(starts, match.start())})"


def _line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", text))]


def _layer_lines(bare: str) -> list[int]:
    starts, lines, depth = _line_starts(bare), [], 0
    for match in _LAYER_OR_BRACKET.finditer(bare):
        depth += (match[0] in "{<") - (match[0] in "}>")
        if depth == 0 and match[0].startswith("layer"):
            lines.append(bisect(starts, match.start()))
    return lines


def _is_run(entry: Any, stages: set[str]) -> bool:
    def holds(rule: dict[str, Any]) -> bool:
        return bool(
            rule.get("phase", "TEST") == "TEST"
            and rule.get("min_level", 0) <= 0 <= rule.get("max_level", 0)
            and stages.issuperset(rule.get("stage", ()))
            and stages.isdisjoint(rule.get("not_stage", ()))
        )

    include, exclude = (
        [as_dict(rule) for rule in getattr(entry, name, ())] for name in ("include", "exclude")
    )
    if include and exclude:
        raise ModelportError(f"the layer {quoted(entry.name)} has both include and exclude rules")
    return any(map(holds, include)) if include else not any(map(holds, exclude))


def _layer(entry: Any, line: int) -> Layer:
    given = as_dict(entry, skip="blobs")
    kind = given.get("type", "")
    if kind and not isinstance(entry.type, str):  # V1 spells InnerProduct as INNER_PRODUCT
        names = {name.upper(): name for name in (*registry("caffe").names(), *DATA, "HDF5Output")}
        kind = names.get(kind.replace("_", "")) or kind.title().replace("_", "")
    tops = given.get("top", [])
    return Layer(
        given.get("name") or next(iter(tops), kind),
        kind,
        given.get("bottom", []),
        tops,
        line,
        {key: value for key, value in given.items() if key not in _WIRING},
        [
            spec if isinstance(spec, str) else spec.get("name", "")
            for spec in given.get("param", ())
        ],
        list(getattr(entry, "blobs", ())),
        given.get("phase", "TEST"),
        entry.DESCRIPTOR,
    )


def _header_inputs(net: dict[str, Any]) -> list[Layer]:
    names, dims = list(net.get("input", ())), list(net.get("input_dim", ()))
    shapes = [as_dict(shape) for shape in net.get("input_shape", ())]
    if (dims and (shapes or len(dims) != 4 * len(names))) or len(shapes) not in (0, len(names)):
        raise ModelportError(
            f"each input ({listing(names)}) needs one input_shape or four input_dim, and the "
            f"prototxt has {len(shapes)} input_shape and {len(dims)} input_dim"
        )
    shapes += [{"dim": dims[start : start + 4]} for start in range(0, len(dims), 4)]
    params = {"input_param": {"shape": shapes}}
    return [Layer("input", "Input", [], names, params=params)] if names else []


def as_dict(message: Any, skip: str = "") -> dict[str, Any]:
    """The fields that are set, as plain values. An enum is its name."""
    return {
        described.name: [plain(described, item) for item in value]
        if described.is_repeated
        else plain(described, value)
        for described, value in message.ListFields()
        if described.name != skip
    }


def plain(described: FieldDescriptor, value: Any) -> Any:
    if described.enum_type is not None:
        return described.enum_type.values_by_number[value].name
    return value if described.message_type is None else as_dict(value)
