"""A live module with an example of its inputs, seen as a function from named tensors to others."""

from __future__ import annotations

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from modelport.core.arrays import load_arrays
from modelport.core.errors import ModelportError, missing_package, printable, quoted
from modelport.core.files import require_content
from modelport.core.options import Options, Pinned
from modelport.core.pinning import pin_together
from modelport.ir import Array
from modelport.sources.pytorch.ports import Place, names_of

Tensors = dict[str, Any]
_MAX_CAUSE = 400


class Arguments(dict[str, Array]):
    """Inputs in the order of `forward`, under names that need not be its own."""


@dataclass
class Call:
    module: Any
    sample: Tensors
    invoke: Callable[[Tensors], Any]  # gives whatever the module does
    usual_shapes: dict[str, Pinned] = field(default_factory=dict)  # with the names of open sizes
    notes: list[str] = field(default_factory=list)
    unloaded: frozenset[str] = frozenset()  # weights that the file lacked, and that are random
    is_part: bool = False  # it runs only the half of the model that `signature` names

    def run(self, inputs: Tensors) -> Tensors:
        found = dict(tensors_in(self.invoke(inputs), ()))
        return dict(zip(names_of(found, self.sample), found.values(), strict=True))

    def shapes(self, pins: Mapping[str, Pinned | None]) -> dict[str, Pinned]:
        """The shapes to export for. What the user pins holds for each axis of that name."""
        chosen = {name: pin for name in self.sample if (pin := pins.get(name)) is not None}
        usual = dict(self.usual_shapes)
        for name in chosen.keys() & usual:  # a module may take other sizes than the usual ones
            usual[name] = tuple(dim if isinstance(dim, str) else None for dim in usual[name])
        shapes, _ = pin_together(usual, chosen)
        return chosen | {name: shape or () for name, shape in shapes.items()}


def require(package: str) -> Any:
    if find_spec(package) is None:
        raise missing_package(package, "torch")
    return import_module(package)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """A framework can raise anything, and warns of much that is no concern of the user's."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ModelportError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE]
        raise ModelportError(f"{what} ({type(error).__name__}: {printable(cause)})") from error


@contextmanager
def for_inference(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    try:
        for part, _ in modes:
            part.training = False
        yield
    finally:
        for part, mode in modes:
            part.training = mode


def tensor_of(array: Array) -> Any:
    torch = require("torch")
    if array.dtype.kind != "V" and not array.dtype.name.startswith("float8"):
        return torch.from_numpy(np.array(array))
    bits = torch.from_numpy(np.array(array).view(f"int{8 * array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def array_of(tensor: Any) -> Array:
    """The parts of a complex number lie along a last axis, as at a converted model's ports."""
    torch = require("torch")
    if not isinstance(tensor, torch.Tensor):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    name = str(tensor.dtype).removeprefix("torch.")
    if name == "bfloat16" or name.startswith("float8"):
        return np.array(tensor.float().numpy(), getattr(ml_dtypes, name))
    return np.array(tensor.numpy())


def tensors_in(nested: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """Each tensor and number of a result, with the keys that lead to it."""
    torch = require("torch")
    numbers = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
    if isinstance(nested, (torch.Tensor, *numbers)):
        yield place, nested
    elif nested is not None and not isinstance(nested, str):
        for key, item in _items(nested):
            yield from tensors_in(item, (*place, key))


def _items(nested: Any) -> Any:
    if isinstance(nested, Mapping):
        return nested.items()
    if isinstance(nested, (list, tuple)):
        return zip(getattr(nested, "_fields", range(len(nested))), nested, strict=True)
    if dataclasses.is_dataclass(nested):
        return vars(nested).items()
    raise ModelportError(
        f"the model gives an object of type {quoted(type(nested).__name__)}. "
        "It must give tensors, or lists and dicts of them."
    )


def sample_of(given: Any) -> Any:
    """A file's arrays, or the sample as it is."""
    if not isinstance(given, (str, PathLike)):
        return given
    require_content(Path(given))
    loaded = load_arrays(Path(given))
    return loaded if isinstance(loaded, np.ndarray) else Arguments(loaded)


def call_of(module: Any, options: Options) -> Call:
    """A tuple holds the arguments of `forward` in order, and a dict holds them by name."""
    torch, trees = require("torch"), import_module("torch.utils._pytree")
    sample = Arguments(_made_up(options)) if options.sample is None else sample_of(options.sample)
    names, takes_any = _parameters(module)
    is_by_name = isinstance(sample, Mapping) and (takes_any or set(sample) <= set(names))
    if is_by_name:
        arguments = {name: sample[name] for name in (*names, *sample) if name in sample}
    elif isinstance(sample, Arguments):
        arguments = dict(sample)
    else:
        given = sample if isinstance(sample, tuple) else (sample,)
        arguments = {names[i] if i < len(names) else f"input_{i}": x for i, x in enumerate(given)}
    entries, tree = trees.tree_flatten_with_path(arguments)
    leaves = {
        ".".join(str(*dataclasses.astuple(key)) for key in path): (
            tensor_of(leaf) if isinstance(leaf, np.ndarray) else leaf
        )
        for path, leaf in entries
    }

    def invoke(inputs: Tensors) -> Any:
        rebuilt = trees.tree_unflatten(list((leaves | inputs).values()), tree)
        return module(**rebuilt) if is_by_name else module(*rebuilt.values())

    return Call(module, {k: x for k, x in leaves.items() if isinstance(x, torch.Tensor)}, invoke)


def _parameters(module: Any) -> tuple[list[str], bool]:
    """The names that `forward` takes, and whether it takes any other."""
    if hasattr(module.forward, "schema"):  # TorchScript
        return [argument.name for argument in module.forward.schema.arguments[1:]], False
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return names, any(p.kind is p.VAR_KEYWORD for p in parameters)


def _made_up(options: Options) -> dict[str, Array]:
    shapes = {name: shape for name, shape in options.inputs.items() if shape is not None}
    if not shapes:
        raise ModelportError(
            "a module does not record its inputs. Give an example as sample= or --sample FILE.npz, "
            "or the shapes of float32 inputs, as in --inputs x[N,3,224,224]."
        )
    return {
        name: np.zeros(
            [d if isinstance(d, int) else 64 if i else 2 for i, d in enumerate(shape)], "float32"
        )
        for name, shape in shapes.items()
    }
