"""Branches, loops, lists, states and the head of a classifier.

A list is one tensor, with its elements along the first axis. It grows by padding.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelport.ir import BOOL, Builder, Val
from modelport.sources.coreml.common import integers, mil
from modelport.sources.coreml.ops.elementwise import type_named
from modelport.tabular.heads import labels

Blocks = Sequence[Callable[..., list[Val]]]


@mil("cond")
def cond(b: Builder, pred: Val, *, blocks: Blocks) -> list[Val]:
    then, otherwise = blocks
    return b.if_(b.cast(pred, BOOL), then, otherwise)


@mil("while_loop")
def while_loop(b: Builder, *loop_vars: Val, blocks: Blocks) -> list[Val]:
    condition, body = blocks

    def step(_: Val, *state: Val) -> tuple[Val, list[Val], list[Val]]:
        following = body(*state)
        return condition(*following)[0], following, []

    return b.loop(step, loop_vars, condition=condition(*loop_vars)[0])


@mil("make_list", harmless=["dynamic_length"])
def make_list(
    b: Builder, init_length: Val | None = None, *elem_shape: Val, dtype: str = "fp32"
) -> Val:
    """A size that is a name is learned from the first element that is written."""
    listed = [size for x in elem_shape for size in np.ravel(x.require_const("its shape")).tolist()]
    sizes = [size if isinstance(size, int) else 0 for size in listed]
    return b.full([init_length or 1, sizes], 0, type_named(dtype))


@mil("list_length")
def list_length(b: Builder, ls: Val) -> Val:
    return b.scalar(b.dim(ls, 0))


@mil("list_read")
def list_read(b: Builder, ls: Val, index: Val) -> Val:
    return ls[b.scalar(index)]


@mil("list_gather")
def list_gather(b: Builder, ls: Val, indices: Val) -> Val:
    return b.Gather(ls, indices)


@mil("list_scatter")
def list_scatter(b: Builder, ls: Val, indices: Val, value: Val) -> Val:
    places = b.vector(integers(b, indices))
    sizes = b.vector(b.Max(b.ReduceMax(places) + 1, b.dim(ls, 0)), b.shape(value, 1))
    grown = b.pad(ls, [0] * value.rank, sizes - b.shape(ls))
    return b.ScatterND(b.declare(grown, shape=[None, *value.dims[1:]]), places[:, None], value)


@mil("list_write")
def list_write(b: Builder, ls: Val, index: Val, value: Val) -> Val:
    return list_scatter(b, ls, index, value[None])


@mil("read_state")
def read_state(b: Builder, input: Val) -> Val:
    return input


@mil("write_state")
def write_state(b: Builder, input: Val, data: Val) -> Val:
    """The state's next value."""
    return b.declare(data, shape=input.shape)


@mil("classify")
def classify(b: Builder, probabilities: Val, *, classes: list[Any]) -> list[Val]:
    scores = b.reshape(probabilities, -1, len(classes))
    return [labels(b, classes, b.ArgMax(scores, axis=1)), scores]
