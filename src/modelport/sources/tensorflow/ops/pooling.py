"""Max and average pooling."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import INT64, Builder, DataType, Val
from modelport.ops import gathering, pooling
from modelport.ops.padding import Window
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.windows import Layout

Ints = Sequence[int]


@op("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def pool(
    b: Builder,
    x: Val,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    op_type: str,
) -> Val:
    layout = Layout(b, data_format, len(ksize))
    if op_type == "MaxPool" and layout.is_last and ksize[-1] > 1:
        return pooling.max_pool_channels(b, x, ksize, strides)
    function = pooling.max_pool if op_type.startswith("Max") else pooling.average_pool
    amounts = layout.padding(padding, explicit_paddings)
    return layout.leave(
        function(
            b,
            layout.enter(x),
            layout.spatial(ksize),
            strides=layout.spatial(strides),
            padding=amounts,
        )
    )


@op("MaxPoolV2")
def pool_with_inputs(
    b: Builder, x: Val, ksize: Val, strides: Val, *, padding: str, data_format: str = "NHWC"
) -> Val:
    window, steps = ksize.ints("its window"), strides.ints("its strides")
    return pool(
        b,
        x,
        ksize=window,
        strides=steps,
        padding=padding,
        data_format=data_format,
        op_type="MaxPool",
    )


@op("MaxPoolWithArgmax")
def pool_with_argmax(
    b: Builder,
    x: Val,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    Targmax: DataType = INT64,
    include_batch_in_index: bool = False,
) -> list[Val]:
    layout = Layout(b, "NHWC", 4)
    window = Window.of(layout.spatial(ksize), layout.spatial(strides), None)
    places = gathering.positions(b, b.shape(x, 0 if include_batch_in_index else 1))
    found = pooling.places_of_maxima(
        b,
        layout.enter(x),
        layout.enter(b.Expand(places, b.shape(x))),
        window,
        layout.padding(padding),
    )
    y = pool(b, x, ksize=ksize, strides=strides, padding=padding, op_type="MaxPool")
    return [y, b.cast(layout.leave(found), Targmax)]
