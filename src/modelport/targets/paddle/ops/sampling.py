"""Resizing, sampling at given points, and the operators of detection models."""

from __future__ import annotations

from typing import Any

from modelport.ir import Val
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.spelling import Source, call, literal, single

_HALF_PIXEL = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")


@op("Upsample")
def upsample(c: Code, x: Operand, scales: Operand, *, mode: str = "nearest") -> Val:
    return c.b.Resize(
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )


@op("Resize")
def resize(
    c: Code,
    x: Operand,
    roi: Operand | None = None,
    scales: Operand | None = None,
    sizes: Operand | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> str:
    coordinates = coordinate_transformation_mode
    crops = coordinates == "tf_crop_and_resize"
    along = [axis % x.rank for axis in axes or range(x.rank)]
    by_size = sizes is not None and sizes.shape != (0,)
    given = _elements(sizes if by_size else scales, len(along))
    targets: dict[int, dict[str, Any]] = {
        axis: {"size" if by_size else "scale": item}
        for axis, item in zip(along, given, strict=True)
    }
    if by_size and keep_aspect_ratio_policy != "stretch":
        ratios = ", ".join(f"{t['size']} / {x.extent(axis)}" for axis, t in targets.items())
        pick = "min" if keep_aspect_ratio_policy == "not_larger" else "max"
        scale = c.let("scale", f"{pick}([{ratios}])")
        for axis in along:
            targets[axis] = {
                "size": Source(f"int({x.extent(axis)} * {scale} + 0.5)"),
                "scale": scale,
            }
    elif not crops and coordinates != "tf_half_pixel_for_nn":
        targets = {axis: t for axis, t in targets.items() if not _keeps(c, x, axis, t)}
    how = nearest_mode if mode == "nearest" else mode
    is_plain = x.is_float and not crops and not antialias and keep_aspect_ratio_policy == "stretch"
    if targets and is_plain and (text := _interpolate(x, targets, how, coordinates)):
        return text
    rounds = not x.is_float and mode != "nearest"
    text = x.astype("float64") if rounds else str(x)
    box = _elements(roi, 2 * len(along)) if crops and roi else None
    for axis, target in targets.items():
        text = call(
            "resize_axis",
            *(text if axis == next(iter(targets)) else c.let("resized", text), axis),
            **target,
            mode=how,
            coordinates=coordinates,
            cubic_a=single(cubic_coeff_a) if mode == "cubic" else None,
            antialias=bool(antialias) or None,
            exclude_outside=bool(exclude_outside) or None,
            roi=(box[along.index(axis) :: len(along)] if box else [0, 1]) if crops else None,
            outside=single(extrapolation_value) if crops else None,
        )
    if rounds:
        return f"{text}.round().clip({x.dtype.min}, {x.dtype.max}).astype({literal(x.held)})"
    return text


def _elements(v: Any, count: int) -> list[Source]:
    items: list[Source] = v.items or [Source(f"{v}[{i}].item()") for i in range(count)]
    return items


def _keeps(c: Code, x: Operand, axis: int, target: dict[str, Any]) -> bool:
    if "scale" in target:
        return bool(target["scale"] == "1.0")
    return c.result.shape is not None and c.result.dims[axis] == x.dims[axis]


def _factor(x: Operand, axis: int, target: dict[str, Any]) -> int | None:
    """By how many whole times an axis grows."""
    [(kind, text)] = target.items()
    if not text.replace(".", "", 1).isdigit():
        return None
    dim = 1 if kind == "scale" else x.dims[axis]
    factor = float(text) / dim if isinstance(dim, int) and dim else 0.0
    return int(factor) if factor >= 1 and factor.is_integer() else None


def _interpolate(
    x: Operand, targets: dict[int, dict[str, Any]], mode: str, coordinates: str
) -> str | None:
    """A call of `F.interpolate`, where that takes the same samples."""
    if x.rank not in (4, 5) or min(targets) < 2:
        return None
    spatial = range(2, x.rank)
    factors = [_factor(x, axis, targets[axis]) if axis in targets else 1 for axis in spatial]
    if all(factors):
        amount: dict[str, Any] = {"scale_factor": factors}
    elif all("size" in target for target in targets.values()):
        amount = {"size": [targets[i]["size"] if i in targets else x.extent(i) for i in spatial]}
    else:
        return None
    if mode != "linear":
        repeats = (coordinates, mode) == ("asymmetric", "floor") or (
            coordinates in _HALF_PIXEL and mode.startswith("round")
        )
        # Paddle multiplies by a rounded 1 / factor, which is safe for the small ones.
        is_safe = x.rank == 4 and all(factor and factor <= 32 for factor in factors)
        return call("F.interpolate", x, **amount, mode="nearest") if repeats and is_safe else None
    # Paddle takes the first cell for a result of one cell.
    is_wide = all(size.isdigit() and size != "1" for size in amount.get("size", ()))
    if coordinates in _HALF_PIXEL and coordinates != "pytorch_half_pixel" and not is_wide:
        return None
    if coordinates not in (*_HALF_PIXEL, "asymmetric", "align_corners"):
        return None
    return call(
        "F.interpolate",
        x,
        **amount,
        mode="bilinear" if x.rank == 4 else "trilinear",
        align_corners=coordinates == "align_corners" or None,
        align_mode=1 if coordinates == "asymmetric" else None,
    )


@op("GridSample")
def grid_sample(
    c: Code,
    x: Operand,
    grid: Operand,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> str:
    corners = bool(align_corners)
    if mode == "linear" and len(x.shape or ()) == 4 and x.held == grid.held:
        return call(
            "F.grid_sample",
            f"*tracked({x}, {grid})",
            padding_mode=padding_mode,
            align_corners=corners,
        )
    source = x if x.is_float else x.astype("float64")
    text = call("grid_sample", source, grid, mode=mode, padding=padding_mode, align_corners=corners)
    return text if x.is_float else f"{text}.astype({literal(x.held)})"


@op("RoiAlign")
def roi_align(
    c: Code,
    x: Operand,
    rois: Operand,
    images: Operand,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> str:
    return call(
        "roi_align" if mode == "avg" else "roi_align_each",
        *(x, rois, images, [output_height, output_width]),
        scale=single(spatial_scale),
        samples=sampling_ratio,
        aligned=coordinate_transformation_mode == "half_pixel",
        largest=mode == "max" or None,
    )


@op("NonMaxSuppression")
def non_max_suppression(
    c: Code,
    boxes: Operand,
    scores: Operand,
    limit: Operand | None = None,
    overlap: Operand | None = None,
    threshold: Operand | None = None,
    *,
    center_point_box: int = 0,
) -> str:
    most = limit.listed if limit else [0]
    return call(
        "non_max_suppression",
        boxes,
        scores,
        limit=min(max(most[0], 0), 2**31 - 1) if most else limit and limit.number,
        overlap=overlap and overlap.number,
        threshold=threshold and threshold.number,
        centered=bool(center_point_box) or None,
    )
