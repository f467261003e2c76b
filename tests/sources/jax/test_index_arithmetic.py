"""General gathers, scatters, windows and products with random settings, against JAX.

A conversion starts a process, so each test converts many drawn cases as one function.
"""

import jax
import numpy as np
import pytest
from jax import lax

import modelport
from tests.support import assert_same, run


def numbers(rng, shape):
    return rng.integers(-9, 10, shape).astype("float32")


def some(rng, items, least=0):
    """Any of the items, in any order."""
    return rng.permutation(list(items))[: rng.integers(least, len(items) + 1)].tolist()


def indexing(rng):
    """An operand, indices that may be out of range, a window, and the roles of the axes."""
    shape = rng.integers(1, 5, rng.integers(1, 5)).tolist()
    axes = range(len(shape))
    batched = sorted(some(rng, axes)[: min(len(shape) - 1, 2)]) if rng.random() < 0.5 else []
    free = [axis for axis in axes if axis not in batched]
    collapsed, indexed = sorted(some(rng, free)), some(rng, free, 1)
    window = [1 if i in batched + collapsed else int(rng.integers(shape[i])) + 1 for i in axes]
    leading = rng.integers(1, 4, len(batched) + rng.integers(3))
    partners = rng.permutation(len(leading))[: len(batched)].tolist()
    leading[partners] = [shape[axis] for axis in batched]
    indices = rng.integers(-1, 5, [*leading, len(indexed)]).astype("int32")
    kept = len(free) - len(collapsed)
    offsets = sorted(rng.permutation(len(leading) + kept)[:kept].tolist())
    roles = tuple(map(tuple, (offsets, collapsed, indexed, batched, partners)))
    return numbers(rng, shape), indices, window, roles


def gather(rng):
    x, indices, window, roles = indexing(rng)
    settings = lax.GatherDimensionNumbers(*roles)
    mode = rng.choice(["clip", "fill", "promise_in_bounds"])
    return lambda x, i: lax.gather(x, i, settings, window, mode=str(mode)), [x, indices]


def scatter(rng):
    x, indices, window, roles = indexing(rng)
    read = jax.eval_shape(
        lambda: lax.gather(x, indices, lax.GatherDimensionNumbers(*roles), window, mode="clip")
    )
    combine = rng.choice([lax.scatter_add, lax.scatter_max, lax.scatter_min, lax.scatter_sub])
    settings, mode = lax.ScatterDimensionNumbers(*roles), str(rng.choice(["clip", "drop"]))
    return lambda *a: combine(*a, settings, mode=mode), [x, indices, numbers(rng, read.shape)]


def sliding(rng, rank):
    """Sizes, and the window, strides, padding and dilations of the input and of the window."""

    def each(high):
        return (
            tuple(rng.integers(1, high + 1, rank).tolist()) if rng.random() < 0.7 else (1,) * rank
        )

    padding = rng.integers(-1 if rng.random() < 0.4 else 0, 3, (rank, 2)).tolist()
    spread = each(2) if rng.random() < 0.4 else (1,) * rank
    return rng.integers(7, 10, rank), each(3), each(3), list(map(tuple, padding)), spread, each(2)


def window(rng):
    shape, *settings = sliding(rng, rng.integers(1, 4))
    start, join = [(0.0, lax.add), (-np.inf, lax.max), (np.inf, lax.min)][rng.integers(3)]
    return lambda x: lax.reduce_window(x, start, join, *settings), [numbers(rng, shape)]


def convolution(rng):
    rank, groups = rng.integers(1, 3), [[1, 1], [2, 1], [1, 2]][rng.integers(3)]
    shape, kernel, *settings = sliding(rng, rank)
    orders = [tuple(rng.permutation(rank + 2).tolist()) for _ in range(3)]
    x, w = numbers(rng, [2, 2, *shape]), numbers(rng, [4, 2 // groups[0], *kernel])
    layout = lax.ConvDimensionNumbers(*orders)
    inputs = [y.transpose(np.argsort(order)) for y, order in zip((x, w), orders, strict=False)]
    return lambda x, w: lax.conv_general_dilated(x, w, *settings, layout, *groups), inputs


def product(rng):
    summed, shared, *own = (rng.integers(1, 4, rng.integers(3)).tolist() for _ in range(4))
    inputs, places = [], []
    for sizes in ([*summed, *shared, *free] for free in own):
        order = rng.permutation(len(sizes))
        inputs.append(numbers(rng, [sizes[axis] for axis in order]))
        places.append(np.argsort(order).tolist())
    cut, end = len(summed), len(summed) + len(shared)
    settings = [[side[:cut] for side in places], [side[cut:end] for side in places]]
    return lambda x, y: lax.dot_general(x, y, settings), inputs


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
@pytest.mark.parametrize("draw", [gather, scatter, window, convolution, product])
def test_random_settings_agree_with_jax(draw, seed):
    rng = np.random.default_rng(seed)
    functions, inputs = zip(*(draw(rng) for _ in range(40 if seed else 12)), strict=True)
    whole = jax.jit(lambda *cases: [f(*x) for f, x in zip(functions, cases, strict=True)])
    exported = jax.export.export(whole)(*inputs)
    flat = jax.tree.leaves(inputs)
    got = run(modelport.convert(exported), *(flat[i] for i in exported.module_kept_var_idx))
    assert_same(got, list(map(np.asarray, whole(*inputs))))
