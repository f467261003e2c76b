"""Reads an exported JAX function into a program."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, no_such
from modelport.core.options import Options
from modelport.core.pinning import pin_together
from modelport.ir import Builder
from modelport.ir.program import Program
from modelport.ops.fourier import Complex
from modelport.sources.jax import exported
from modelport.sources.jax.calling import call, parameters
from modelport.sources.jax.module import Value
from modelport.sources.jax.values import part_type


def read(source: Any, options: Options) -> Program:
    if not isinstance(source, Path):
        model = exported.of_object(exported.export(source, options))
    elif options.sample is not None:
        raise ModelportError("--sample is for functions. An exported one has its inputs.")
    else:
        model = exported.load(source)
    if model.devices > 1:
        raise ModelportError(f"it was exported for {model.devices} devices. Export it for one.")
    names, outputs = model.input_names, model.output_names
    for kind, chosen, known in (
        ("input", options.inputs, names),
        ("output", options.outputs, outputs),
    ):
        if unknown := [name for name in chosen if name not in known]:
            raise no_such(kind, unknown[0], known)
    b, ports = Builder(), parameters(model.main, model.platforms)
    shapes = _shapes(names, ports, model.shapes, options)
    inputs = [_input(b, *port) for port in zip(names, ports, shapes, strict=True)]
    results = dict(zip(outputs, call(b, model.main, inputs, model.platforms), strict=True))
    for name in options.outputs or outputs:
        y = results[name]
        b.output(b.stack([y.real, y.imag], -1) if isinstance(y, Complex) else y, name)
    return b.finish()


def _shapes(
    names: Sequence[str], ports: Sequence[Value], stated: Sequence[Sequence[str]], options: Options
) -> list[list[Any]]:
    declared = {
        name: [texts[axis] if size is None else size for axis, size in enumerate(port.shape or ())]
        for name, port, texts in zip(names, ports, stated, strict=True)
    }
    return [list(shape or ()) for shape in pin_together(declared, options.inputs)[0].values()]


def _input(b: Builder, name: str, port: Value, shape: list[Any]) -> Any:
    dtype = part_type(port.dtype)
    if dtype == port.dtype:
        return b.input(name, dtype, shape)
    pairs = b.input(name, dtype, [*shape, 2])
    return Complex(pairs[..., 0], pairs[..., 1])
