"""Layers on the axes of the rank-5 mapping: sequence, batch, channel, height and width."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.axes import along, axis_of
from modelport.sources.coreml.common import Ints, merge_last, on_images, op
from modelport.sources.coreml.layers.windows import borders
from modelport.sources.coreml.ops import images, indexing, shaping
from modelport.sources.coreml.schema import label

_GRIDS = {
    "DEFAULT": "DEFAULT",
    "ALIGN_CORNERS_TRUE": "STRICT_ALIGN_CORNERS",
    "ALIGN_CORNERS_FALSE": "UNALIGN_CORNERS",
    "STRICT_ALIGN_ENDPOINTS_MODE": "STRICT_ALIGN_CORNERS",
    "ALIGN_ENDPOINTS_MODE": "ALIGN_CORNERS",
    "UPSAMPLE_MODE": "DEFAULT",
    "ROI_ALIGN_MODE": "OFFSET_CORNERS",
}


def with_sequence(b: Builder, x: Val) -> Val:
    """A blob with all five axes."""
    return b.unsqueeze(x, range(5 - x.rank))


def _grid(mode: Any) -> str:
    return "STRICT_ALIGN_CORNERS" if mode is None else _GRIDS[label(mode, "samplingMethod")]


@op("upsample")
def upsample(
    b: Builder,
    x: Val,
    *,
    scalingFactor: Ints = (1, 1),
    fractionalScalingFactor: Sequence[float] = (),
    mode: str = "NN",
    linearUpsampleMode: str = "DEFAULT",
) -> Val:
    grid = None if mode == "NN" else _GRIDS[linearUpsampleMode]
    return images.upsample(b, x, fractionalScalingFactor or scalingFactor, grid)


@op("resizeBilinear")
def resize_bilinear(b: Builder, x: Val, *, targetSize: Ints = (1, 1), mode: Any = None) -> Val:
    return images.bilinear(b, x, b.vector(targetSize), _grid(mode))


@op("cropResize")
def crop_resize(
    b: Builder,
    x: Val,
    roi: Val,
    *,
    targetSize: Ints = (1, 1),
    normalizedCoordinates: bool = False,
    mode: Any = None,
    boxIndicesMode: Any = None,
    spatialScale: float = 0.0,
) -> Val:
    return images.crop_resize(
        b,
        b.reshape(x, -1, b.shape(x, -3)),
        with_sequence(b, roi),
        target_height=targetSize[0],
        target_width=targetSize[1],
        normalized_coordinates=normalizedCoordinates,
        spatial_scale=spatialScale or 1.0,
        box_coordinate_mode=label(boxIndicesMode, "boxMode")
        if boxIndicesMode
        else "CORNERS_HEIGHT_FIRST",
        sampling_mode=_grid(mode),
    )


@op("padding")
def padding(
    b: Builder,
    x: Val,
    *,
    paddingAmounts: Any = None,
    constant: Any = None,
    reflection: Any = None,
    replication: Any = None,
) -> Val:
    mode = "reflect" if reflection else "replicate" if replication else "constant"
    amounts = b.vector(borders(paddingAmounts))
    return shaping.pad_(b, x, amounts, mode=mode, constant_val=constant.value if constant else 0.0)


@op("crop")
def crop(
    b: Builder, x: Val, like: Val | None = None, *, cropAmounts: Any = None, offset: Ints = (0, 0)
) -> Val:
    if like is None:
        amounts = borders(cropAmounts)
        return indexing.crop(b, x, crop_height=amounts[:2], crop_width=amounts[2:])
    y = b.slice(x, offset, b.shape(like, -2) + list(offset), [-2, -1])
    return b.declare(y, shape=[None] * (x.rank - 2) + list(like.dims[-2:]))


@op("reorganizeData")
def reorganize(b: Builder, x: Val, *, blockSize: int, mode: str = "SPACE_TO_DEPTH") -> Val:
    if mode == "SPACE_TO_DEPTH":
        return on_images(b, x, lambda y: b.SpaceToDepth(y, blocksize=blockSize))
    order = "CRD" if mode == "PIXEL_SHUFFLE" else "DCR"
    return on_images(b, x, lambda y: b.DepthToSpace(y, blocksize=blockSize, mode=order))


@op("flatten")
def flatten(b: Builder, x: Val, *, mode: str = "CHANNEL_FIRST") -> Val:
    if mode == "CHANNEL_LAST" and x.dims[-2:] != (1, 1):
        x = b.move_axis(x, axis_of(x, -3), -1)
    return b.unsqueeze(merge_last(b, x, 3), [-2, -1])


@op("reshape")
def reshape(b: Builder, x: Val, *, targetShape: Ints, mode: str = "CHANNEL_FIRST") -> Val:
    """A fourth size, which comes first, is the sequence's. The batch is kept apart."""
    if len(targetShape) not in (3, 4):
        raise Refusal("its shape must have three or four sizes")
    *steps, channels, height, width = targetShape
    is_last = mode == "CHANNEL_LAST"
    sizes = [height, width, channels] if is_last else [channels, height, width]
    y = b.move_axis(x, axis_of(x, -3), -1) if is_last else x
    if not steps or (steps == [1] and x.rank == 4):
        y = b.reshape(y, b.shape(x, 0, -3), sizes)
    else:
        y = b.move_axis(with_sequence(b, y), 0, 1)
        y = b.move_axis(b.reshape(y, b.dim(y, 0), steps, sizes), 0, 1)
    return b.move_axis(y, -1, -3) if is_last else y


@op("permute")
def permute(b: Builder, x: Val, *, axis: Ints = (0, 1, 2, 3)) -> Val:
    """The order leaves out the batch."""
    if sorted(axis) != [0, 1, 2, 3]:
        raise Refusal(f"{list(axis)} is no order of four axes")
    if x.rank == 4 and axis[0] == 0:
        return b.transpose(x, axis)
    first, *rest = (index + (index > 0) for index in axis)
    return b.transpose(with_sequence(b, x), [first, 1, *rest])


@op("concat")
def concat(b: Builder, *parts: Val, sequenceConcat: bool = False) -> Val:
    if sequenceConcat or len({part.rank for part in parts}) > 1:
        parts = tuple(with_sequence(b, part) for part in parts)
    return b.concat(parts, axis_of(parts[0], -5 if sequenceConcat else -3))


@op("split", harmless=["nOutputs"])
def split(b: Builder, x: Val, *, outputs: int) -> list[Val]:
    return b.split(x, outputs, axis_of(x, -3))


@op("sequenceRepeat")
def sequence_repeat(b: Builder, x: Val, *, nRepetitions: int = 0) -> Val:
    return b.Tile(with_sequence(b, x), [nRepetitions or 1, 1, 1, 1, 1])


@op("slice")
def slice_(
    b: Builder,
    x: Val,
    *,
    startIndex: int = 0,
    endIndex: int = 0,
    stride: int = 0,
    axis: str = "CHANNEL_AXIS",
) -> Val:
    return along(x, "CHW".index(axis[0]) - 3, slice(startIndex, endIndex, stride))
