"""The names that a case can use. Each case is an expression, and a line of its table."""

import functools
import math

import torch
import torch.ao.quantization.fx._decomposed

from tests.sources.pytorch.harness import perturbed, randn

nan, inf = math.nan, math.inf
AWKWARD = [0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.3, 7, -20, 90, 1e-6, nan, inf, -inf, 1, 7]


def inputs(n, m, h, w):
    """The sizes `n`, `m`, `h` and `w` stay open."""
    x, y, odd = randn(n, 4, m), randn(n, 4, m, seed=1), torch.tensor(AWKWARD)
    return {
        "x": x,
        "y": y,
        "d": x.double(),
        "positive": x.abs() + 0.1,
        "i": (x * 5).long(),
        "j": (y * 3).long() * 2 + 1,  # never 0
        "small": (x * 5).int(),
        "byte": (x.abs() * 50).to(torch.uint8),
        "mask": x > 0,
        "other_mask": y > 0,
        "index": (y.abs() * 100).long() % 4,
        "ids": torch.arange(n) * 3 % 4,
        "row": randn(m),
        "matrix": randn(n, 4),
        "scalar": torch.tensor(0.75 + n),
        "count": torch.tensor(n - 1),
        "odd": odd.repeat(n, 1),
        "crossed": odd[:, None].clone(),  # against `odd[0]`, each value meets each other
        "ties": torch.tensor([[2, 1, 2, 0, 0], [1, nan, 3, nan, inf], [-inf] * 5]).repeat(n, 1, 1),
        "image": randn(n, 4, h, w),
        "still": randn(n, 4, 7, 10),
        "volume": randn(n, 2, 4, 5, 6),
        "line": randn(n, 4, 11),
        "heads": randn(n, 4, m, 8),
        "keys": randn(n, 4, h, 8, seed=1),
        "steps": randn(5, n, 4),
    }


@functools.cache
def layer(name, *arguments, **keywords):
    return perturbed(getattr(torch.nn, name)(*arguments, **keywords))


def written(x, write):
    """A copy of `x`, after `write` has changed it in place."""
    y = x.clone()
    write(y)
    return y


NAMES = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten, "math": math}
NAMES |= {"nan": nan, "inf": inf, "layer": layer, "written": written}
NAMES |= {"w": functools.cache(randn), "T": torch.tensor, "Q": torch.ops.quantized_decomposed}


def lines(text):
    return [line.strip() for line in text.strip().splitlines() if line.strip()]


def each(pattern, names):
    return [pattern.replace("$", name) for name in names.split()]
