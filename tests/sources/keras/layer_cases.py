"""One row for each way to use a layer: its name, its arguments, and the shapes of its inputs."""

from dataclasses import dataclass, field

import numpy as np

from tests.support import floats


@dataclass
class Case:
    kind: str
    args: tuple
    settings: dict
    inputs: list = field(default_factory=list)
    free: tuple = (0,)
    call: dict = field(default_factory=dict)
    only: str = ""
    spread: bool = False
    atol: float = 1e-5

    def on(self, *inputs, **more):
        self.inputs = [
            floats(*x, seed=i) if isinstance(x, tuple) else np.asarray(x)
            for i, x in enumerate(inputs)
        ]
        self.__dict__.update(more)
        return self


def case(kind, *args, **settings):
    return Case(kind, args, settings)


ROW, SEQ, IMAGE, VOLUME = (3, 6), (2, 7, 4), (2, 7, 6, 4), (2, 5, 4, 6, 2)
BY_RANK = {1: SEQ, 2: IMAGE, 3: VOLUME}
FIRST = {"data_format": "channels_first"}
K2, K3 = {"only": "keras2"}, {"only": "keras3"}
PIXELS = np.random.default_rng(0).uniform(0, 255, (2, 9, 7, 3)).astype(np.float32)
IDS = np.array([[0, 3, 3, 1], [4, 2, 0, 0]], np.int32)
EVERY_LENGTH = np.array([[0, 7, -(2**63)], *([7**n, -(7**n), 10 ** (n % 19)] for n in range(23))])
WORDS = np.array([["b", "zz", ""], ["a", "é", "a"]], object)
TEXTS = np.array([["The cat, the HAT!"], [""], ["  É é\tdon't\ncat  sat - on"], ["?!"]], object)
TERMS = ["the", "cat", "hat", "é", "dont", "the cat", "The", "cat sat on"]
ACTIVATIONS = (
    "celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu linear "
    "log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus "
    "softsign sparse_plus sparse_sigmoid sparsemax squareplus tanh tanh_shrink"
)
AUGMENTATIONS = {
    **dict.fromkeys(("AugMix", "CutMix", "MixUp", "Mosaic", "RandAugment"), ()),
    **dict.fromkeys(("RandomColorJitter", "RandomElasticTransform", "RandomErasing"), ()),
    **dict.fromkeys(("RandomFlip", "RandomGaussianBlur", "RandomGrayscale", "RandomInvert"), ()),
    **dict.fromkeys(("RandomPerspective", "RandomShear", "Solarization"), ()),
    **dict.fromkeys(("RandomBrightness", "RandomColorDegeneration", "RandomContrast"), (0.3,)),
    **dict.fromkeys(("RandomHue", "RandomRotation", "RandomSaturation", "RandomSharpness"), (0.3,)),
    **dict.fromkeys(("RandomTranslation", "RandomZoom"), (0.2, 0.2)),
    "RandomPosterization": (4,),
}

CASES = [
    *(case("Activation", name).on(floats(*ROW) * 3, **K3) for name in ACTIVATIONS.split()),
    *(case("Activation", n).on(floats(*ROW) * 3, **K2) for n in ("hard_sigmoid", "swish", "gelu")),
    case("ReLU").on(ROW),
    case("ReLU", 0.8).on(ROW),
    case("ReLU", 0.9, 0.1, 0.3).on(ROW),
    case("ReLU", None, 0.2).on(ROW),
    case("LeakyReLU", 0.1).on(ROW),
    case("ELU", 0.7).on(ROW),
    case("PReLU", shared_axes=[1, 2]).on(IMAGE),
    case("ThresholdedReLU", 0.4).on(ROW, **K2),
    case("Softmax", 1).on(SEQ),
    case("Softmax", [1, 2]).on(IMAGE),
    case("Dense", 3, "relu").on(SEQ, free=(0, 1)),
    case("Dense", 3, use_bias=False).on(IDS),
    case("TernaryDense", 3).on(ROW, **K3),
    case("TernaryDense", 3, threshold=0.2).on(ROW, **K3),
    case("EinsumDense", "abc,cde->abde", (None, 2, 3), "tanh", "de").on(SEQ),
    case("EinsumDense", "...x,xy->...y", 3, bias_axes="y").on(IMAGE),
    case("EinsumDense", "abc,bd->adc", (3, 4), bias_axes="d").on(SEQ),
    case("Embedding", 5, 3).on(IDS.astype(np.float32)),
    case("ReversibleEmbedding", 5, 4).on(IDS, **K3),
    case("ReversibleEmbedding", 5, 4, tie_weights=False, logit_soft_cap=2.0).on(
        SEQ, call={"reverse": True}, **K3
    ),
    case("Masking", 3.0).on(np.where(IDS[..., None] == 3, 3, floats(2, 4, 2))),
    case("Identity").on(ROW),
    case("Rescaling", 1 / 255, -0.5).on(PIXELS.astype(np.uint8)),
    case("Rescaling", [1.0, 2.0, 3.0]).on(PIXELS),
    *(case(f"Conv{n}D", 4, 3, 2, "same", groups=2).on(x, free=(0, 1)) for n, x in BY_RANK.items()),
    case("Conv1D", 3, 3, padding="causal", dilation_rate=2, activation="softmax").on(SEQ),
    case("Conv2D", 3, (3, 2), dilation_rate=(2, 1), padding="same", use_bias=False).on(IMAGE),
    case("Conv2D", 3, 2, **FIRST).on(IMAGE, **K3),
    case("Conv1D", 3, 2).on(IMAGE, **K2),
    *(case(f"DepthwiseConv{n}D", 3, 2, "same", 2).on(BY_RANK[n]) for n in (1, 2)),
    *(
        case(f"SeparableConv{n}D", 3, 2, dilation_rate=2, depth_multiplier=2).on(BY_RANK[n])
        for n in (1, 2)
    ),
    *(case(f"Conv{n}DTranspose", 2, 3, 2, "same").on(x, free=(0, 1)) for n, x in BY_RANK.items()),
    case("Conv2DTranspose", 2, (2, 4), (3, 2)).on(IMAGE),
    case("Conv2DTranspose", 2, (1, 4), (2, 3), "same").on(IMAGE),
    case("Conv2DTranspose", 2, (3, 4), 3, "same", output_padding=(1, 2)).on(IMAGE),
    case("Conv2DTranspose", 2, 3, 2, output_padding=1).on(IMAGE),
    case("Conv2DTranspose", 2, 3, padding="same", dilation_rate=2).on(IMAGE, **K2),
    case("LocallyConnected1D", 2, 3, 2).on(SEQ, **K2),
    case("LocallyConnected2D", 2, (3, 2), (1, 2), activation="relu").on(IMAGE, **K2),
    *(
        row
        for n, x in BY_RANK.items()
        for how in ("Max", "Average")
        for row in (
            case(f"{how}Pooling{n}D", 3, 2, "same").on(x, free=(0, 1)),
            case(f"Global{how}Pooling{n}D", keepdims=n == 2).on(x),
            case(f"Global{how}Pooling{n}D", **FIRST).on(x),
            case(f"Adaptive{how}Pooling{n}D", 3).on(x, **K3),
        )
    ),
    case("AdaptiveAveragePooling2D", (1, 2)).on(IMAGE, **K3),
    case("MaxPooling2D").on(IMAGE),
    case("BatchNormalization").on(IMAGE),
    case("BatchNormalization", 1, center=False, scale=False).on(SEQ),
    case("BatchNormalization", renorm=True, epsilon=0.1).on(ROW),
    case("BatchNormalization", [1, 3]).on(IMAGE, **K2),
    case("SyncBatchNormalization").on(ROW, **K2),
    case("LayerNormalization").on(SEQ),
    case("LayerNormalization", [1, 3], center=False).on(IMAGE),
    case("LayerNormalization", 1, scale=False).on(SEQ),
    case("LayerNormalization", rms_scaling=True).on(SEQ, **K3),
    case("RMSNormalization").on(SEQ, **K3),
    case("GroupNormalization", 2).on(IMAGE, free=(0, 1)),
    case("GroupNormalization", -1, scale=False).on(SEQ),
    case("GroupNormalization", 3).on(ROW),
    case("GroupNormalization", 7, axis=1).on(SEQ),
    case("UnitNormalization", [1, 2]).on(SEQ),
    case("Normalization", axis=1).on(SEQ),
    case("Normalization", axis=None, mean=1.0, variance=4.0, invert=True).on(SEQ),
    case("Normalization", mean=[1.0, 2, 3], variance=[1.0, 0, 4]).on(PIXELS),
    *(
        case(kind).on(SEQ, SEQ, (2, 4))
        for kind in ("Add", "Average", "Multiply", "Maximum", "Minimum")
    ),
    case("Subtract").on(SEQ, (2, 1, 4)),
    case("Concatenate", 1).on(SEQ, (2, 3, 4)),
    case("Dot", 1, True).on(ROW, ROW),
    case("Dot", (1, 2)).on(SEQ, (2, 3, 7)),
    case("Dot", -1).on(IMAGE, (2, 4)),
    case("Reshape", (-1, 2)).on(IMAGE, free=(0, 1)),
    case("Flatten").on(IMAGE),
    case("Flatten", **FIRST).on(IMAGE),
    case("Permute", (3, 1, 2)).on(IMAGE),
    case("RepeatVector", 2).on(ROW),
    case("ZeroPadding1D", (1, 2)).on(SEQ),
    case("ZeroPadding2D", ((1, 0), (2, 3)), **FIRST).on(IMAGE),
    case("ZeroPadding3D", (1, 2, 0)).on(VOLUME),
    case("Cropping1D", (2, 0)).on(SEQ, free=(0, 1)),
    case("Cropping2D", ((0, 1), (2, 1)), **FIRST).on(IMAGE),
    case("Cropping3D", 1).on(VOLUME),
    *(case(f"UpSampling{n}D", 3).on(x, free=(0, 1)) for n, x in BY_RANK.items()),
    case("UpSampling2D", (2, 3), interpolation="bilinear").on(IMAGE, free=(0, 1, 2)),
    case("Dropout", 0.5).on(ROW),
    case("Dropout", 0.5, (None, 1)).on(ROW),
    *(case(kind, 0.3).on(ROW) for kind in ("AlphaDropout", "GaussianDropout", "GaussianNoise")),
    *(case(f"SpatialDropout{n}D", 0.3).on(x) for n, x in BY_RANK.items()),
    case("ActivityRegularization", 0.1).on(ROW),
    *(case(kind, *args).on(PIXELS, **K3) for kind, args in AUGMENTATIONS.items()),
    *(case(kind, 0.2).on(PIXELS, **K2) for kind in ("RandomHeight", "RandomWidth", "RandomZoom")),
    case("UpSampling2D", interpolation="bilinear").on(PIXELS.astype(np.uint8)),
    case("UpSampling2D", interpolation="bilinear", dtype="float64").on(IMAGE),
    case("GlobalAveragePooling2D").on(PIXELS.astype(np.int32)),
    case("Activation", "sigmoid").on(IDS, **K3),
    case("CategoryEncoding", 5, dtype="mixed_float16").on(IDS, **K3),
    case("Discretization", [0.1, 1000.4]).on(np.float16([[0.1, 1000.0, 1000.5]]), **K3),
    case("MaxNumBoundingBoxes", 3).on(PIXELS, **K3),
    case("RandomCrop", 4, 5).on(PIXELS / 255),
    case("CenterCrop", 4, 4).on(PIXELS),
    case("CenterCrop", 12, 5).on(PIXELS / 255),
    case("CenterCrop", 12, 5).on(PIXELS / 255, free=(0, 1), **K2),
    case("AutoContrast").on(PIXELS, atol=1e-4, **K3),
    *(
        case("Resizing", 5, 11, how).on(PIXELS / 255)
        for how in ("bilinear", "nearest", "bicubic", "lanczos3")
    ),
    case("Resizing", 4, 3, "area").on(PIXELS / 255, **K2),
    case("Resizing", 4, 6, crop_to_aspect_ratio=True).on(PIXELS, free=(0, 1, 2)),
    case("Resizing", 4, 6, pad_to_aspect_ratio=True, fill_value=3.0).on(PIXELS, **K3),
    case("Resizing", 4, 3, antialias=True).on(PIXELS, **K3),
    *(case("CategoryEncoding", 6, mode).on(IDS) for mode in ("multi_hot", "count")),
    case("CategoryEncoding", 6, "one_hot").on(IDS[:, :1]),
    case("Discretization", [-1.0, 0.0, 0.5]).on(np.round(floats(*ROW), 1)),
    case("Discretization", [-1.0, 0.0], output_mode="count").on(ROW),
    case("HashedCrossing", 101).on(EVERY_LENGTH[:, :1], EVERY_LENGTH[:, 1:2]),
    case("HashedCrossing", 5, "one_hot").on(IDS[0], IDS[1]),
    case("HashedCrossing", 103).on(WORDS[:, :1], WORDS[:, 1:2]),
    case("Hashing", 1013, mask_value="a").on(WORDS),
    case("Hashing", 1019, salt=[3, 4]).on(WORDS),
    case("Hashing", 1021, salt=7).on(EVERY_LENGTH),
    case("StringLookup", vocabulary=["b"], num_oov_indices=9, mask_token="").on(WORDS),
    case("TextVectorization", vocabulary=[*"aeé t"], split="character").on(TEXTS),
    case("Hashing", 1009, mask_value=0).on(EVERY_LENGTH),
    case("IntegerLookup", vocabulary=[7], num_oov_indices=5, oov_method="farmhash").on(
        EVERY_LENGTH, **K3
    ),
    case("StringLookup", vocabulary=["a", "é"]).on(WORDS),
    case("StringLookup", vocabulary=["a", "b"], mask_token="").on(WORDS),
    case("StringLookup", vocabulary=["a", "b"], mask_token="", output_mode="count").on(WORDS),
    case("StringLookup", vocabulary=["a", "b"], idf_weights=[0.5, 2], output_mode="tf_idf").on(
        WORDS
    ),
    case("StringLookup", vocabulary=["a", "b"], invert=True).on(IDS.astype(np.int64)),
    case("IntegerLookup", vocabulary=[3, 9], num_oov_indices=3, mask_token=0).on(
        IDS.astype(np.int64)
    ),
    case("IntegerLookup", 6, vocabulary=[3, 1], output_mode="multi_hot", pad_to_max_tokens=True).on(
        IDS.astype(np.int64)
    ),
    case("TextVectorization", vocabulary=TERMS, output_sequence_length=4).on(TEXTS),
    case("TextVectorization", vocabulary=TERMS, standardize=None, ngrams=(1, 3)).on(TEXTS),
    case(
        "TextVectorization", vocabulary=TERMS, standardize="lower", ngrams=2, output_mode="count"
    ).on(TEXTS[:, 0]),
    *(
        case("STFTSpectrogram", mode, 8, 3, 8, padding="same", expand_dims=mode == "psd").on(
            (2, 20, 2), **K3
        )
        for mode in ("log", "psd", "stft", "real", "angle", "magnitude")
    ),
    case("MelSpectrogram", 32, 8, 21, num_mel_bins=5).on((2, 80), atol=1e-4, **K3),
    case("MultiHeadAttention", 2, 3).on(SEQ, (2, 5, 6), spread=True, free=(0, 1)),
    case("MultiHeadAttention", 2, 3, 5, use_bias=False, output_shape=(2, 3)).on(
        SEQ,
        SEQ,
        (2, 7, 3),
        spread=True,
        call={"use_causal_mask": True, "return_attention_scores": True},
    ),
    case("MultiHeadAttention", 2, 3).on(
        IMAGE, IMAGE, spread=True, call={"return_attention_scores": True}
    ),
    case("MultiHeadAttention", 2, 3, attention_axes=(2,)).on(IMAGE, IMAGE, spread=True),
    case("MultiHeadAttention", 2, 3, use_gate=True, sliding_window=2).on(
        SEQ, SEQ, spread=True, **K3
    ),
    case("GroupedQueryAttention", 3, 4, 2).on(
        SEQ, SEQ, spread=True, call={"use_causal_mask": True}, **K3
    ),
    case("Attention", True).on(SEQ, (2, 3, 4), call={"return_attention_scores": True}),
    case("Attention", True, "concat").on(SEQ, SEQ, SEQ, call={"use_causal_mask": True}),
    case("AdditiveAttention").on(SEQ, (2, 3, 4)),
    case("SimpleRNN", 3, "relu", return_sequences=True, go_backwards=True).on(SEQ, free=(0, 1)),
    case("SimpleRNN", 3, "gelu", use_bias=False).on(SEQ),
    case("GRU", 3, return_state=True, unroll=True).on(SEQ),
    case("GRU", 3, "softsign", "hard_sigmoid", reset_after=False, return_sequences=True).on(SEQ),
    *(case("GRU", 3, "selu", reset_after=after).on(SEQ, free=(0, 1)) for after in (True, False)),
    case("LSTM", 3, return_sequences=True, return_state=True, dropout=0.2).on(SEQ, free=(0, 1)),
    case("LSTM", 3, None, "hard_sigmoid", go_backwards=True).on(SEQ),
    case("LSTM", 3, "elu", "hard_sigmoid").on(SEQ),
    case("LSTM", 3, "swish", return_sequences=True, go_backwards=True).on(SEQ),
    case("LSTM", 3, time_major=True, return_sequences=True).on(SEQ, free=(), **K2),
    case("ConvLSTM1D", 2, 3, 2, return_state=True).on(IMAGE, free=(0, 1)),
    case("ConvLSTM2D", 2, (3, 2), padding="same", return_sequences=True, go_backwards=True).on(
        VOLUME
    ),
    case("ConvLSTM3D", 2, 2, dilation_rate=2).on((1, 2, 3, 4, 3, 2)),
]
