"""What `jax.export` makes, from a file, from the object itself, or from a jitted function."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, Refusal, no_such, quoted
from modelport.core.options import Options
from modelport.formats.flatbuffer import Reader
from modelport.sources.jax.calling import parameters
from modelport.sources.jax.module import Block, decode

_TABLES = {
    "Exported": "_, _, _, inputs [Type], _, _, short_devices ushort, _, _, platforms [text], "
    "_, _, _, module span, _, kept [ushort], _, _, devices uint, types [Type], _, _, "
    "input_types [uint]",
    "Type": "_, shape [text]",
}


@dataclass
class Exported:
    main: Block
    platforms: Sequence[str]
    shapes: list[Sequence[str]]  # of the inputs that it reads, with sizes such as "8" or "2*batch"
    devices: int

    @property
    def input_names(self) -> list[str]:
        return _names([x.name for x in parameters(self.main, self.platforms)], "input")

    @property
    def output_names(self) -> list[str]:
        pairs = zip(self.main.results, self.main.result_names, strict=True)
        paths = [name.removeprefix("result") for y, name in pairs if not y.is_token]
        return _names(paths, "output", self.input_names)


def _names(paths: Sequence[str], kind: str, taken: Sequence[str] = ()) -> list[str]:
    """`batch['image']` as `batch_image`, and `[0]` as `output_0`."""
    names = ["_".join(re.findall(r"\w+", path)) or kind for path in paths]
    names = [f"{kind}_{name}" if name[0].isdigit() or name in taken else name for name in names]
    is_unique = len({*names, *taken}) == len(names) + len(taken)
    return names if is_unique else [f"{kind}_{index}" for index in range(len(names))]


def load(path: Path) -> Exported:
    reader = Reader(path.read_bytes(), _TABLES)
    try:
        root = reader.root(_TABLES["Exported"])
        types = root["inputs"] or [root["types"][index] for index in root["input_types"]]
        shapes = [types[index]["shape"] for index in root["kept"]]
        main = decode(reader.read(root["module"]))
        ranks = [len(x.shape or ()) for x in parameters(main, root["platforms"])]
        if ranks != [len(shape) for shape in shapes]:
            raise ValueError("its signature is not that of its function")
    except (IndexError, TypeError, ValueError, struct.error) as error:
        raise ModelportError(f"{quoted(path)} is damaged or cut short") from error
    except Refusal as refusal:
        raise ModelportError(f"cannot read {quoted(path)}: {refusal}") from refusal
    return Exported(main, root["platforms"], shapes, max(root["devices"], root["short_devices"]))


def of_object(exported: Any) -> Exported:
    kept = [exported.in_avals[index] for index in exported.module_kept_var_idx]
    shapes: list[Sequence[str]] = [list(map(str, x.shape)) for x in kept]
    main = decode(exported.mlir_module_serialized)
    return Exported(main, exported.platforms, shapes, exported.nr_devices)


def export(source: Any, options: Options) -> Any:
    """JAX's own object. A function is traced on the sample, with the sizes that `inputs` gives."""
    import jax

    if isinstance(source, jax.export.Exported):
        return source
    if not isinstance(source, jax.stages.Wrapped) or options.sample is None:
        raise ModelportError("Give what jax.export made, or jax.jit(function) and a sample.")
    sample = options.sample
    keywords = sample if isinstance(sample, Mapping) else {}
    args = () if keywords else sample if isinstance(sample, tuple) else (sample,)
    first = jax.export.export(source)(*args, **keywords)
    if not any(options.inputs.values()):
        return first
    places = dict(zip(of_object(first).input_names, first.module_kept_var_idx, strict=True))
    types = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in first.in_avals]
    scope = jax.export.SymbolicScope()
    for name, shape in options.inputs.items():
        if name not in places:
            raise no_such("input", name, places)
        if shape is not None:
            text = ",".join(f"{name}_dim{i}" if d is None else str(d) for i, d in enumerate(shape))
            sizes = jax.export.symbolic_shape(text, scope=scope)
            types[places[name]] = jax.ShapeDtypeStruct(sizes, types[places[name]].dtype)
    args, keywords = first.in_tree.unflatten(types)
    return jax.export.export(source)(*args, **keywords)
