"""Boxes that a detector gives relative to its anchors."""

from __future__ import annotations

from modelport.ir import Builder, Val


def corners(b: Builder, shift: Val, growth: Val, centre: Val, size: Val) -> Val:
    """Move an anchor by `shift` times its size, and scale it by `exp(growth)`.

    Each argument has two numbers on its last axis. The result has the low corner, then the high.
    """
    middle, half = shift * size + centre, b.Exp(growth) * (size * 0.5)
    return b.concat([middle - half, middle + half], -1)
