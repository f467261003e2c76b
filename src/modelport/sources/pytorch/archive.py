"""A `.pt2` file: a zip archive with the graph as JSON, and each weight as raw bytes."""

from __future__ import annotations

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir import Array
from modelport.ir.tensors import ALWAYS_FOLDED, MAX_FOLD_RATIO, Streamed, Tensor, lazy
from modelport.sources.pytorch.graph import (
    Graph,
    Ref,
    TensorType,
    parse_argument,
    parse_graph,
    parse_type,
    variant,
)
from modelport.sources.pytorch.ports import output_names
from modelport.sources.pytorch.sizes import example_of

SCHEMA_VERSION = 8  # the major one, which changes when old readers would go wrong
_PIECE = 2**24  # most weights then come in one piece, which needs no joining
_STORED = {
    "parameter": "parameter_name",
    "buffer": "buffer_name",
    "tensor_constant": "tensor_constant_name",
}
_MUTATED = {
    "buffer_mutation": "buffer_name",
    "parameter_mutation": "parameter_name",
    "user_input_mutation": "user_input_name",
}

Unpickle = Callable[[str, bytes], Array]


@dataclass(frozen=True, eq=False)
class Weight:
    """Tied weights are one object, named by the first of their keys."""

    name: str
    kind: str  # "parameter", "buffer" or "tensor_constant"
    type: TensorType
    tensor: Tensor  # the parts of a complex number lie along a last axis
    storage: str


@dataclass(frozen=True)
class Exported:
    graph: Graph
    weights: dict[str, Weight]  # by their names in the graph
    inputs: dict[str, str]  # the name of each port, with its name in the graph
    outputs: dict[str, Any]  # the name of each port, with a Ref or a number
    # In a graph without in-place operators: each input that the model changes, with its new value.
    mutations: dict[str, Ref]
    ranges: dict[str, tuple[int | None, int | None]]  # of each symbol
    guards: list[str]  # further conditions on the inputs' sizes, as Python


def root_of(archive: zipfile.ZipFile) -> str | None:
    """The folder that holds the program, if the archive has the layout of PyTorch 2.9 and later."""
    names = archive.namelist()
    marks = (name for name in names if name.rpartition("/")[2] == "archive_format")
    root = next(marks, "").removesuffix("archive_format")
    is_current = any(name.startswith(root) and name.endswith("_config.json") for name in names)
    return root if is_current else None


def load(archive: zipfile.ZipFile, root: str, unpickle: Unpickle) -> Exported:
    """The weights are read when they are needed, so the archive stays open."""
    try:
        return _load(archive, root, unpickle)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = quoted(f"{type(error).__name__}: {error}")
        raise ModelportError(f"the model is damaged: its JSON is no program ({cause})") from error


def _load(archive: zipfile.ZipFile, root: str, unpickle: Unpickle) -> Exported:
    models = [
        name.removeprefix(f"{root}models/").removesuffix(".json")
        for name in archive.namelist()
        if name.startswith(f"{root}models/") and name.endswith(".json")
    ]
    if "model" not in models and len(models) != 1:
        raise ModelportError(
            f"the file must hold one exported program, and holds {listing(models)}. "
            "Save the one to convert with torch.export.save."
        )
    model = "model" if "model" in models else models[0]
    program = json.loads(_content(archive, f"{root}models/{model}.json"))
    if (version := program["schema_version"]["major"]) != SCHEMA_VERSION:
        raise ModelportError(
            f"the file has version {quoted(version)} of PyTorch's format, "
            f"and modelport reads version {SCHEMA_VERSION}"
        )
    if _content(archive, f"{root}byteorder") != b"little":
        raise ModelportError("the file was saved on a big-endian machine, which is not supported")
    stored: dict[str, tuple[str, dict[str, Any]]] = {}
    for kind in ("weights", "constants"):
        folder = f"{root}data/{kind}/"
        table = json.loads(_content(archive, f"{folder}{model}_{kind}_config.json"))["config"]
        stored |= {key: (folder + entry["path_name"], entry) for key, entry in table.items()}
    return _exported(program, partial(_weight, archive, stored, unpickle, {}))


def _exported(program: dict[str, Any], weight_of: Callable[[str, str], Weight]) -> Exported:
    module = program["graph_module"]
    weights, inputs, keys = {}, {}, {}
    for kind, spec in map(variant, module["signature"]["input_specs"]):
        if kind in _STORED:
            keys[spec[_STORED[kind]]] = spec["arg"]["name"]
            weights[spec["arg"]["name"]] = weight_of(spec[_STORED[kind]], kind)
        elif kind == "user_input" and isinstance(given := parse_argument(spec["arg"]), Ref):
            inputs[given.name] = given.name
        elif kind not in ("user_input", "constant_input"):
            raise ModelportError(f"the model has an input of the kind {quoted(kind)}, no tensor")
    results, mutations = [], {}
    for kind, spec in map(variant, module["signature"]["output_specs"]):
        if kind in _MUTATED:
            key = spec[_MUTATED[kind]]
            mutations[key if kind == "user_input_mutation" else keys[key]] = Ref(
                spec["arg"]["name"]
            )
        elif kind == "user_output":
            results.append(parse_argument(spec["arg"]))
        else:
            raise ModelportError(f"the model has an output of the kind {quoted(kind)}, no result")
    tree = json.loads(module["module_call_graph"][0]["signature"]["out_spec"])[1]
    names = output_names(tree, module.get("treespec_namedtuple_fields", {}), inputs)
    outputs = {
        name: y for name, y in zip(names, results, strict=True) if not isinstance(y, str | None)
    }
    ranges = {k: (v["min_val"], v["max_val"]) for k, v in program["range_constraints"].items()}
    graph = parse_graph(module["graph"])
    if untyped := {*inputs, *weights} - graph.types.keys():
        raise ModelportError(f"the model is damaged: {listing(sorted(untyped))} has no type")
    return Exported(
        graph, weights, inputs, outputs, mutations, ranges, program.get("guards_code", [])
    )


def _weight(
    archive: zipfile.ZipFile,
    stored: dict[str, tuple[str, dict[str, Any]]],
    unpickle: Unpickle,
    seen: dict[Any, Weight],
    key: str,
    kind: str,
) -> Weight:
    if key not in stored or stored[key][1]["tensor_meta"] is None:
        raise ModelportError(f"the model is damaged: it lacks the weight {quoted(key)}")
    member, entry = stored[key]
    type_ = parse_type(entry["tensor_meta"])
    if type_.is_sparse:
        raise ModelportError(f"the weight {quoted(key)} is sparse. Export it after to_dense().")
    if (member, type_) not in seen:
        if entry["use_pickle"]:
            array = unpickle(key, _content(archive, member))
            tensor = lazy(lambda: array, array.dtype, array.shape)
        else:
            tensor = _tensor(archive, member, type_, key)
        seen[member, type_] = Weight(key, kind, type_, tensor, member)
    return seen[member, type_]


def _tensor(archive: zipfile.ZipFile, member: str, type_: TensorType, key: str) -> Tensor:
    shape, strides = (list(map(example_of, part)) for part in (type_.sizes, type_.strides))
    offset, dtype = example_of(type_.offset), type_.dtype.numpy()
    if type_.scalar_type.is_complex:
        shape, strides, offset = [*shape, 2], [*(2 * s for s in strides), 1], 2 * offset
    if min([*shape, *strides, offset]) < 0:
        raise ModelportError(f"the model is damaged: the weight {quoted(key)} has a negative size")
    if 0 in shape:
        return lazy(lambda: np.zeros(shape, dtype), type_.dtype, shape)
    end = offset + sum((size - 1) * step for size, step in zip(shape, strides, strict=True)) + 1
    held = _info(archive, member).file_size
    if held < end * dtype.itemsize:
        raise ModelportError(
            f"the weight {quoted(key)} needs {end * dtype.itemsize:,} bytes, and the file holds "
            f"{held:,}. It is damaged, or the model was exported without its weights."
        )
    if math.prod(shape) > ALWAYS_FOLDED + MAX_FOLD_RATIO * end:
        raise ModelportError(
            f"the weight {quoted(key)} repeats {end:,} values to a shape of {shape}"
        )
    is_in_order = all(
        size == 1 or step == math.prod(shape[axis + 1 :])
        for axis, (size, step) in enumerate(zip(shape, strides, strict=True))
    )
    if is_in_order and held == math.prod(shape) * dtype.itemsize:
        return Streamed(partial(_pieces, archive, member), type_.dtype, shape)

    def load() -> Array:
        steps = [step * dtype.itemsize for step in strides]
        return np.ndarray(shape, dtype, _content(archive, member), offset * dtype.itemsize, steps)

    return lazy(load, type_.dtype, shape)


def _info(archive: zipfile.ZipFile, member: str) -> zipfile.ZipInfo:
    try:
        return archive.getinfo(member)
    except KeyError:
        raise ModelportError(f"the model is damaged: it lacks {quoted(member)}") from None


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    try:
        with archive.open(_info(archive, member)) as content:
            yield from iter(partial(content.read, _PIECE), b"")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
        raise ModelportError(f"the model is damaged: {quoted(member)} cannot be read") from error


def _content(archive: zipfile.ZipFile, member: str) -> bytes:
    return b"".join(_pieces(archive, member))
