"""Finds PyTorch's tree of modules in a file that one of its exporters wrote."""

from __future__ import annotations

import re
from collections.abc import Iterable

import onnx

from modelport.ir.program import Program

_QUOTED = re.compile(r"'([^']*)'")
_SCOPED = re.compile(r"/(?:([\w./]+)/)?\w+")
_WEIGHT = re.compile(r"(\w+(?:\.\w+)*)\.(?:weight|bias|running_mean|running_var)")


def recognize(model: Program, nodes: Iterable[onnx.NodeProto]) -> None:
    """Fill in `modules` and `layer_modules`. Old exporters leave only the names of the weights."""
    modules: dict[str, str] = {}
    placed: dict[str, str] = {}
    for node in nodes:
        stack = _stated_stack(node)
        if stack is None and model.producer_name == "pytorch":
            stack = _named_stack(node.name)
        if stack is not None and node.name:
            modules |= stack
            placed[node.name] = next(reversed(stack))
    owners = [found[1] for name in model.graph.initializers if (found := _WEIGHT.fullmatch(name))]
    if owners and (modules or not any("/" in (node.name or "") for node in model.graph)):
        modules = dict.fromkeys(owners, "") | modules
    model.modules, model.layer_modules = modules, placed


def _stated_stack(node: onnx.NodeProto) -> dict[str, str] | None:
    """The modules around a node with their classes, as `torch.export` records them."""
    if not node.metadata_props:
        return None
    stated = {entry.key: entry.value for entry in node.metadata_props}
    paths, classes = (
        _QUOTED.findall(str(stated.get(f"pkg.torch.onnx.{key}", "")))[:-1]
        for key in ("name_scopes", "class_hierarchy")
    )
    names = [name.rpartition(".")[2] for name in classes]
    return dict(zip(paths, names, strict=True)) if paths and len(paths) == len(names) else None


def _named_stack(name: str) -> dict[str, str] | None:
    """From a name of the TorchScript exporter, such as `/layer1/layer1.0/conv1/Conv`."""
    if not (found := _SCOPED.fullmatch(name)):
        return None
    stack, path, outer = {"": ""}, "", ""
    for scope in found[1].split("/") if found[1] else ():
        # An item of a list repeats the list's name.
        own = scope.removeprefix(f"{outer}.") if outer else scope
        path, outer = f"{path}.{own}".lstrip("."), scope
        stack[path] = ""
    return stack
