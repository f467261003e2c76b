"""Cases for resizing, detection, recurrence and quantisation."""

import numpy as np

from tests.sources.coreml import references as ref
from tests.sources.coreml.cases.common import (
    BACK,
    BOXES,
    CODES,
    GRIDS,
    GRU,
    H2,
    LSTM,
    NMS,
    PLACES,
    RNN,
    ROI,
    SCORES,
    STEPS,
    C,
    D,
    Fed,
    H,
    M,
    X,
    both_ways,
    case,
    crops,
    image,
    ints,
    m,
    recurrent,
    resample,
)
from tests.support import floats

CASES = [
    image(
        "upsample_nearest_neighbor",
        X.repeat(2, 2).repeat(3, 3),
        scale_factor_height=2,
        scale_factor_width=3,
    ),
    image(
        "upsample_nearest_neighbor",
        X[:, :, np.arange(7) * 5 // 7, ::2],
        scale_factor_height=1.5,
        scale_factor_width=0.5,
    ),
    image(
        "resize_nearest_neighbor",
        X[:, :, [0, 2, 4]].repeat(2, 3),
        target_size_height=3,
        target_size_width=12,
    ),
    image(
        "upsample_bilinear",
        ref.bilinear(X, 10, 6, "STRICT_ALIGN_CORNERS"),
        15,
        scale_factor_height=2,
    ),
    image(
        "upsample_bilinear",
        ref.bilinear(X, 7, 15, "UNALIGN_CORNERS"),
        15,
        scale_factor_height=1.5,
        scale_factor_width=2.5,
        align_corners=False,
    ),
    image(
        "upsample_bilinear",
        ref.bilinear(X, 5, 12, "DEFAULT"),
        scale_factor_width=2,
        align_corners=False,
        half_pixel_centers=False,
    ),
    *(
        image(
            "resize_bilinear",
            ref.bilinear(X, height, 9, mode),
            target_size_height=height,
            target_size_width=9,
            sampling_mode=mode,
        )
        for mode in GRIDS
        for height in (1, 3)
    ),
    image(
        "resize",
        ref.bilinear(X, 5, 4, "UNALIGN_CORNERS"),
        shape=Fed(ints(7, 0, 4)),
        resized_dims=np.uint32(2),
        sampling_mode="UNALIGN_CORNERS",
    ),
    image("resize", ref.bilinear(X, 5, 8, "DEFAULT"), shape=[8], resized_dims=np.uint32(1)),
    image(
        "resize",
        X.repeat(2, 2),
        shape=[10, 6],
        resized_dims=np.uint32(2),
        interpolation_mode="NEAREST_NEIGHBOR",
    ),
    resample(
        "constant", "grid-constant", "normalized_minus_one_to_one", True, (PLACES + 1) / 2 * [5, 4]
    ),
    resample("border", "nearest", "unnormalized", True, PLACES, "nearest"),
    resample("reflection", "mirror", "normalized_zero_to_one", False, PLACES * [6, 5] - 0.5),
    resample("symmetric", "reflect", "normalized_zero_to_one", True, PLACES * [5, 4]),
    image(
        "affine",
        ref.sample(X, np.array([1, 2, 3])[:, None] + [-1, 1], [[1.25, 6.25]], "grid-constant"),
        transform_matrix=np.float32([[1, 0, 0.5, 0.5, 0.5, 0]]),
        output_height=3,
        output_width=2,
        sampling_mode="bilinear",
        padding_mode="constant",
        padding_value=0.0,
        coordinates_mode="normalized_minus_one_to_one",
        align_corners=True,
    ),
    *(
        case(
            "crop_resize",
            crops(mode)[:, None],
            15,
            x=Fed(X[:1]),
            roi=Fed(ROI[:, None, :, None, None], True),
            target_height=2,
            target_width=3,
            sampling_mode=mode,
        )
        for mode in GRIDS[:4]
    ),
    case(
        "crop_resize",
        crops("UNALIGN_CORNERS", 1),
        x=Fed(X),
        boxes=Fed(np.float32([[0.4, 0.5, 0.8, 0.5], [0.7, 0.5, 0.6, 1]])),
        box_indices=Fed(ints(1, 0)),
        target_height=2,
        target_width=3,
        normalized_coordinates=True,
        box_coordinate_mode="CENTER_SIZE_WIDTH_FIRST",
        sampling_mode="UNALIGN_CORNERS",
    ),
    case(
        "crop_resize",
        np.stack([X[..., :1, 4], X[..., :1, 0] * 0 + 9], -1)[None],
        16,
        x=Fed(X),
        roi=np.float32([0, 8, 0, 12]).reshape(1, 1, 4, 1, 1),
        target_width=2,
        spatial_scale=0.5,
        sampling_mode="STRICT_ALIGN_CORNERS",
        pad_value=9.0,
    ),
    *(
        case(
            "non_maximum_suppression",
            ref.padded_survivors(BOXES, SCORES, 0.2, floor, 4, per_class),
            15,
            boxes=Fed(BOXES, True),
            scores=Fed(SCORES, True),
            iou_threshold=0.2,
            score_threshold=floor,
            max_boxes=4,
            per_class_suppression=per_class,
        )
        for floor, per_class in ((1.0, True), (9.0, False))
    ),
    case(
        "non_maximum_suppression",
        [NMS[0].swapaxes(1, 2), NMS[1].swapaxes(1, 2), NMS[2]],
        boxes=Fed(BOXES.swapaxes(1, 2), True),
        scores=Fed(SCORES.swapaxes(1, 2), True),
        iou_threshold=0.2,
        max_boxes=12,
    ),
    recurrent("rnn", ref.rnn(STEPS[::-1], H, *RNN), RNN, direction="reverse", output_sequence=True),
    recurrent("gru", [ref.gru(STEPS, H, *GRU)[0][-1:], ref.gru(STEPS, H, *GRU)[1]], GRU),
    recurrent(
        "gru",
        ref.gru(STEPS, H, *GRU, input_bias=-GRU[2]),
        GRU,
        input_bias=-GRU[2],
        reset_after=True,
        output_sequence=True,
    ),
    *(
        recurrent(
            "lstm",
            ref.lstm(
                STEPS, H, H2, *LSTM, floats(3, 2), (ref.hard_sigmoid, np.tanh, np.positive), limit
            ),
            LSTM,
            initial_c=Fed(H2),
            peephole=floats(3, 2).ravel(),
            recurrent_activation="hard_sigmoid",
            activation="linear",
            clip=limit,
            output_sequence=True,
        )
        for limit in (0.3, 1000.0)
    ),
    recurrent(
        "lstm",
        both_ways(),
        LSTM,
        initial_h=Fed(np.hstack([H, H2])),
        initial_c=np.hstack([H2, H]),
        weight_ih_back=BACK[0],
        weight_hh_back=BACK[1],
        bias_back=BACK[2],
        direction="bidirectional",
        output_sequence=True,
    ),
    case(
        "quantize",
        np.round(M / D * 50 + 3).clip(0, 255),
        input=m,
        scale=D / 50,
        zero_point=np.full(4, 3, np.uint8),
        axis=1,
        output_dtype="uint8",
    ),
    case("dequantize", CODES * np.float32(0.5), input=Fed(CODES), scale=0.5),
    case(
        "constexpr_cast", M.astype(np.float16), source_val=M.astype(np.float16), output_dtype="fp32"
    ),
    case(
        "constexpr_affine_dequantize",
        (CODES - 3.0) * D[:, None],
        16,
        quantized_data=CODES,
        zero_point=np.int8(3),
        scale=D,
        axis=0,
    ),
    case(
        "constexpr_lut_to_dense",
        C[[0, 3, 2, 1, 3]],
        16,
        indices=np.uint8([0b01101100, 0b11]),
        lut=C,
        shape=np.uint32([5]),
    ),
    case(
        "constexpr_sparse_to_dense",
        [[0, C[0]], [C[1], 0]] * np.ones(2),
        16,
        nonzero_data=C[:2],
        mask=np.uint8([0b0110]),
        shape=np.uint32([2, 2]),
    ),
    case(
        "resample",
        X[:, :, :1, [1, 3, 5, 4]],
        x=Fed(X),
        coordinates=Fed(np.float32([[[[0.5, 0], [2.5, 0], [4.5, 0], [6.5, 0]]]] * 2)),
        sampling_mode="nearest",
        padding_mode="symmetric",
        padding_value=0.0,
        coordinates_mode="unnormalized",
        align_corners=False,
    ),
]
