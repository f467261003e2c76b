"""TensorFlow's window attributes, which have an entry for the batch and the channels too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ops.layout import to_channels_first, to_channels_last, with_rank
from modelport.ops.padding import Padding

T = TypeVar("T")


class Layout:
    """The `data_format` of an operator whose tensors have `rank` axes."""

    def __init__(self, b: Builder, data_format: str, rank: int) -> None:
        if data_format not in ("NHWC", "NCHW", "NDHWC", "NCDHW", "CHANNELS_LAST", "CHANNELS_FIRST"):
            raise Refusal(f"the data format {quoted(data_format)} is not supported")
        self.b, self.rank = b, rank
        self.is_last = data_format.endswith(("C", "LAST"))

    def enter(self, x: Val) -> Val:
        x = with_rank(self.b, x, self.rank)
        return to_channels_first(self.b, x) if self.is_last else x

    def leave(self, y: Val) -> Val:
        return to_channels_last(self.b, y, self.rank) if self.is_last else y

    def spatial_part(self, values: Any) -> Any:
        return values[1:-1] if self.is_last else values[2:]

    def spatial(self, values: Sequence[T], neutral: Any = 1) -> list[T]:
        """The entries for the spatial axes. Those for batch and channels must do nothing."""
        if not values:
            return [neutral] * (self.rank - 2)
        if (
            len(values) != self.rank
            or values[0] != neutral
            or values[-1 if self.is_last else 1] != neutral
        ):
            raise Refusal(f"the window {list(values)} moves over the batch or the channels")
        return list(self.spatial_part(values))

    def padding(self, padding: str, explicit: Sequence[int] = ()) -> Padding:
        if padding == "EXPLICIT":
            return self.spatial(list(zip(explicit[::2], explicit[1::2], strict=True)), (0, 0))
        if padding not in ("SAME", "VALID"):
            raise Refusal(f"the padding {quoted(padding)} is unknown")
        return "same" if padding == "SAME" else "valid"
