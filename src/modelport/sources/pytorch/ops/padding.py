"""Padding. PyTorch lists the amounts before and after each axis, from the last axis back."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.sources.pytorch.ops.common import Number, aten, cast

_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@aten("pad")
def pad(
    b: Builder,
    x: Val,
    amounts: Sequence[Number],
    mode: str = "constant",
    value: Number | None = None,
) -> Val:
    if mode not in _MODES:
        raise Refusal(f"the mode {mode!r} is not supported")
    axes = [x.rank - 1 - i for i in range(len(amounts) // 2)]
    if mode in ("reflect", "replicate") and any(isinstance(n, int) and n < 0 for n in amounts):
        # PyTorch mirrors the whole axis and then crops, where ONNX crops first.
        added = [b.Max(b.vector(n), 0) for n in amounts]
        return pad(b, pad(b, x, added, mode), [b.Min(b.vector(n), 0) for n in amounts])
    fill = cast(b, value, x.dtype) if value else None
    return b.pad(x, amounts[::2], amounts[1::2], axes=axes, mode=_MODES[mode], value=fill)


@aten("constant_pad_nd")
def constant_pad(b: Builder, x: Val, amounts: Sequence[Number], value: Number = 0) -> Val:
    return pad(b, x, amounts, "constant", value)


@aten("reflection_pad1d", "reflection_pad2d", "reflection_pad3d")
def reflection_pad(b: Builder, x: Val, amounts: Sequence[Number]) -> Val:
    return pad(b, x, amounts, "reflect")


@aten("replication_pad1d", "replication_pad2d", "replication_pad3d")
def replication_pad(b: Builder, x: Val, amounts: Sequence[Number]) -> Val:
    return pad(b, x, amounts, "replicate")
