"""Stops a run where the source raises an error. ONNX has no operator for that."""

from __future__ import annotations

from modelport.ir import INT64, Builder, Val


def unless(b: Builder, has_failed: Val, x: Val) -> Val:
    """`x`, or else an index out of range, which the standard defines as an error."""
    if has_failed.is_const and not has_failed.const:
        return x
    return b.Gather(b.unsqueeze(x, [0]), b.cast(has_failed, INT64))
