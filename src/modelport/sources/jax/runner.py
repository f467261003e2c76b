"""JAX runs what was exported, on the CPU."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jax
import numpy as np

from modelport.catalog.running import BRAIN, FULL, HALF, Arrays, Job, Runner
from modelport.sources.jax import exported


def load(job: Job) -> Runner:
    if isinstance(job.source, Path):
        function = jax.export.deserialize(bytearray(job.source.read_bytes()))
    else:
        function = exported.export(job.source, job.options)
    model = exported.of_object(function)
    names = dict(zip(function.module_kept_var_idx, model.input_names, strict=True))
    types = {y.element for operation in model.main.operations for y in operation.results}

    def run(feed: Arrays) -> Arrays:
        sizes = {
            str(dim): size
            for index, name in names.items()
            for dim, size in zip(function.in_avals[index].shape, feed[name].shape, strict=False)
        }
        leaves = [
            _given(feed[names[index]], x) if index in names else _unread(x, sizes)
            for index, x in enumerate(function.in_avals)
        ]
        args, keywords = function.in_tree.unflatten(leaves)
        with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
            results = jax.tree.leaves(function.call(*args, **keywords))
        return dict(zip(model.output_names, map(_array, results), strict=True))

    coarsest = max((kind for kind in (HALF, BRAIN) if kind.name in types), default=FULL)
    return Runner(f"JAX {jax.__version__}", run, coarsest)


def _is_key(x: Any) -> bool:
    return bool(jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key))


def _given(array: Any, like: Any) -> Any:
    if _is_key(like):
        return jax.random.wrap_key_data(array)
    return np.ascontiguousarray(array).view(like.dtype)[..., 0] if like.dtype.kind == "c" else array


def _unread(like: Any, sizes: dict[str, int]) -> Any:
    shape = [dim if isinstance(dim, int) else sizes.get(str(dim), 1) for dim in like.shape]
    return jax.numpy.zeros(shape, like.dtype) if _is_key(like) else np.zeros(shape, like.dtype)


def _array(y: Any) -> Any:
    array = np.asarray(jax.random.key_data(y) if _is_key(y) else y)
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
