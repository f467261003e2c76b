"""Exports modules with real PyTorch, converts them, and compares at other sizes."""

import warnings

import numpy as np
import torch

import modelport
from tests.support import assert_same, run, session_of

DYNAMIC = torch.export.Dim.DYNAMIC


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return self.function(*inputs)


def randn(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng([seed, *shape]).normal(size=shape)).float()


def perturbed(module):
    """Fresh biases, scales and statistics are all 0 or 1, which hides mistakes."""
    torch.manual_seed(0)
    statistics = (x for name, x in module.named_buffers() if "running" in name)
    with torch.no_grad():
        for weight in (*module.parameters(), *statistics):
            weight += 0.05 * torch.randn_like(weight)
    return module.eval()


def open_axes(sample, other):
    return [
        {axis: DYNAMIC for axis, size in enumerate(x.shape) if size != y.shape[axis]}
        for x, y in zip(sample, other, strict=True)
    ]


def export(function, sample, other=None):
    """The axes in which `other` differs stay open."""
    with warnings.catch_warnings(action="ignore"):
        shapes = (open_axes(sample, other or sample),)
        return torch.export.export(Function(function), (copies(sample),), dynamic_shapes=shapes)


def copies(tensors):
    return [x.clone() for x in tensors]


def saved(program, folder):
    with warnings.catch_warnings(action="ignore"):
        torch.export.save(program, folder / "model.pt2")
    return folder / "model.pt2"


def arrays(nested):
    """Each tensor and number, as a converted model gives it."""
    leaves = [x for x in torch.utils._pytree.tree_leaves(nested) if x is not None]
    tensors = [x.detach() if torch.is_tensor(x) else torch.from_numpy(np.array(x)) for x in leaves]
    return [
        (torch.view_as_real(x.resolve_conj()) if x.is_complex() else x).numpy() for x in tensors
    ]


def check(function, sample, other=None, **options):
    """The converted function agrees on both sets of inputs. Gives the converted model."""
    model = modelport.convert(export(function, sample, other), **options)
    session = session_of(model)
    for inputs in filter(None, (sample, other)):
        assert_same(run(session, *arrays(inputs)), arrays(function(*copies(inputs))))
    return model
