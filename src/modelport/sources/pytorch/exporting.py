"""Has PyTorch export a live module, and reads the result as it would read a file."""

from __future__ import annotations

import tempfile
import weakref
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modelport.core import progress
from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.options import Pinned
from modelport.core.pinning import Sizes, resolved
from modelport.ir import Array
from modelport.sources.pytorch import archive, patches
from modelport.sources.pytorch.archive import Exported, Unpickle
from modelport.sources.pytorch.calls import Call, array_of, failing_as, for_inference, require
from modelport.sources.pytorch.graph import Graph, mapped

_INNER = "inner"  # the module's name in the wrapper that is exported


def saved(program: Any, unpickle: Unpickle) -> Exported:
    """The file also keeps the weights as they are now, while the module may go on training."""
    file = tempfile.TemporaryFile(prefix="modelport-")  # noqa: SIM115
    with failing_as("PyTorch cannot save the exported program"), patches.saving_rounded_sizes():
        require("torch").export.save(program, file)
    opened = zipfile.ZipFile(file)
    weakref.finalize(opened, file.close)
    if (root := archive.root_of(opened)) is None:
        raise ModelportError("this needs PyTorch 2.9 or later. Run: pip install --upgrade torch")
    return archive.load(opened, root, unpickle)


def export(call: Call, shapes: Mapping[str, Pinned]) -> Exported:
    """Each axis that `shapes` gives no size is left open."""
    torch, names = require("torch"), list[str]()
    progress.stage("Exporting with PyTorch")

    class Flat(torch.nn.Module):  # type: ignore[misc, name-defined]
        def forward(self, tensors: list[Any]) -> list[Any]:
            results = call.run(dict(zip(call.sample, tensors, strict=True)))
            names[:] = results
            return list(results.values())

    wrapper = Flat()
    wrapper.add_module(_INNER, call.module)
    examples = {
        dim: max(size, 2)
        for name, x in call.sample.items()
        for dim, size in zip(shapes.get(name, ()), x.shape, strict=False)
        if isinstance(dim, str) and dim.isidentifier()
    }
    tensors = [_fitted(name, x, shapes.get(name), examples) for name, x in call.sample.items()]
    open_axes = [
        {
            i: torch.export.Dim.AUTO
            for i, d in enumerate(shapes.get(name, ()))
            if not isinstance(d, int)
        }
        for name in call.sample
    ]
    with (
        for_inference(call.module),
        torch.jit.optimized_execution(False),  # TorchScript's optimiser would fix every size
        failing_as("torch.export cannot export the module"),
        patches.recurring_over_open_lengths(),
    ):
        program = torch.export.export(wrapper, (tensors,), dynamic_shapes=(open_axes,))

    def own_values(key: str, content: bytes) -> Array:
        return array_of((program.state_dict | program.constants)[key].as_subclass(torch.Tensor))

    exported = _unwrapped(saved(program, own_values), list(call.sample), names)
    _require_open(exported, shapes)
    read = {name for node in exported.graph.nodes for name in node.reads}
    if random := [
        w.name for k, w in exported.weights.items() if w.name in call.unloaded and k in read
    ]:
        raise ModelportError(f"the model needs weights that its files lack: {listing(random, 5)}")
    return exported


def _fitted(name: str, x: Any, shape: Pinned | None, examples: Sizes) -> Any:
    """The sample, repeated or cut to the sizes. PyTorch takes 0 and 1 for fixed ones."""
    if shape is not None and len(shape) != x.dim():
        raise ModelportError(f"the input {quoted(name)} has {x.dim()} axes, not {len(shape)}")
    for axis, dim in enumerate(shape or ()):
        size, example = x.shape[axis], resolved(dim, examples)
        wanted = example if isinstance(example, int) else max(size, 2)
        if wanted != size and size:
            x = x.index_select(axis, require("torch").arange(wanted, device=x.device) % size)
        elif wanted != size:
            x = x.new_zeros([*x.shape[:axis], wanted, *x.shape[axis + 1 :]])
    return x.detach().contiguous().clone()  # one tensor that is given twice would become one input


def _require_open(exported: Exported, shapes: Mapping[str, Pinned]) -> None:
    for name, shape in shapes.items():
        sizes = exported.graph.types[exported.inputs[name]].sizes
        for axis, (size, dim) in enumerate(zip(sizes, shape, strict=True)):
            if isinstance(size, int) and isinstance(dim, str):
                raise ModelportError(
                    f"axis {axis} of {quoted(name)} cannot stay open: torch.export finds that the "
                    f"module's code fixes it at {size}. Give it a size with --inputs."
                )


def _unwrapped(exported: Exported, inputs: list[str], outputs: list[str]) -> Exported:
    """The program with the module's own names in place of the wrapper's."""
    weights = {w: replace(w, name=_own(w.name)) for w in set(exported.weights.values())}
    guards = exported.guards
    for index, name in enumerate(inputs):
        guards = [guard.replace(f"L['tensors'][{index}]", name) for guard in guards]
    return replace(
        exported,
        graph=_with_own_paths(exported.graph),
        weights={name: weights[weight] for name, weight in exported.weights.items()},
        inputs=dict(zip(inputs, exported.inputs.values(), strict=True)),
        outputs=dict(zip(outputs, exported.outputs.values(), strict=True)),
        guards=guards,
    )


def _own(path: str) -> str:
    return "" if path == _INNER else path.removeprefix(f"{_INNER}.")


def _with_own_paths(graph: Any) -> Any:
    if not isinstance(graph, Graph):
        return graph
    nodes = [
        replace(
            node,
            modules={_own(path): kind for path, kind in node.modules.items() if path},
            arguments=mapped(_with_own_paths, node.arguments),
        )
        for node in graph.nodes
    ]
    return replace(graph, nodes=nodes)
