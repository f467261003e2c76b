"""The registry, and Caffe's ways with axes and windows.

A function takes the layer's bottoms, and the fields of its `*_param` as keywords. It may also ask
for `blobs` (its weights), `tops` (how many there are) and `phase`.
"""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.ir.registry import registry
from modelport.ir.types import shape_text

caffe = registry("caffe")
# How weights start out, and which library computes.
caffe.harmless |= {"engine", "filler", "weight_filler", "bias_filler", "scale_filler"}
op = caffe.op

Sizes = Sequence[int]


def need_rank(x: Val, rank: int) -> None:
    if x.rank != rank:
        raise Refusal(f"it takes {rank} axes, and its input is {shape_text(x.dims)}")


def per_axis(
    name: str, given: Sizes | int | None, h: int | None, w: int | None, rank: int, default: int = -1
) -> list[int]:
    """A window's size on each axis, from `NAME` or from `NAME_h` and `NAME_w`."""
    sizes = [given] if isinstance(given, int) else list(given or ())
    if h is not None or w is not None:
        if sizes or rank != 2:
            raise Refusal(f"its {name} is given twice, or by height and width for {rank} axes")
        sizes = [h or 0, w or 0]
    if not sizes and default < 0:
        raise Refusal(f"its {name} is missing")
    if len(sizes) not in (0, 1, rank):
        raise Refusal(f"its {name} has {len(sizes)} values for {rank} spatial axes")
    return sizes if len(sizes) == rank else (sizes or [default]) * rank
