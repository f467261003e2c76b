"""What each built-in layer is made of: its weights, in Keras's order, and the layers inside it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from modelport.sources.keras.structure import Layer

Config = dict[str, Any]

NEVER_TRAINED = frozenset(
    {"moving_mean", "moving_variance", "moving_stddev", "renorm_mean", "renorm_stddev"}
    | {"mean", "variance", "count", "kernel_scale", "embeddings_scale"}
)
CELLS = {
    "SimpleRNN": "SimpleRNNCell",
    "GRU": "GRUCell",
    "LSTM": "LSTMCell",
    **{f"ConvLSTM{rank}D": "ConvLSTMCell" for rank in (1, 2, 3)},
}


def _biased(*names: str) -> Callable[[Config], list[str]]:
    return lambda config: [*names, "bias"] if config.get("use_bias", True) else list(names)


def _chosen(**wanted: Any) -> list[str]:
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _affine(config: Config) -> list[str]:
    is_rms = config.get("rms_scaling")
    return _chosen(
        gamma=config.get("scale", True) or is_rms, beta=config.get("center", True) and not is_rms
    )


def _batch_normalization(config: Config) -> list[str]:
    renorm = ["moving_stddev", "renorm_mean", "renorm_stddev"] if config.get("renorm") else []
    return [*_affine(config), "moving_mean", "moving_variance", *renorm]


WEIGHTS: dict[str, Callable[[Config], list[str]]] = {
    **dict.fromkeys(("Dense", "TernaryDense"), _biased("kernel")),
    **{f"Conv{n}D{end}": _biased("kernel") for n in (1, 2, 3) for end in ("", "Transpose")},
    **{
        f"{kind}{n}D": _biased("kernel")
        for n in (1, 2)
        for kind in ("DepthwiseConv", "LocallyConnected")
    },
    **{f"SeparableConv{n}D": _biased("depthwise_kernel", "pointwise_kernel") for n in (1, 2)},
    **dict.fromkeys(CELLS.values(), _biased("kernel", "recurrent_kernel")),
    **dict.fromkeys(("LayerNormalization", "GroupNormalization"), _affine),
    **dict.fromkeys(("BatchNormalization", "SyncBatchNormalization"), _batch_normalization),
    "AdditiveAttention": lambda c: _chosen(scale=c.get("use_scale")),
    "Attention": lambda c: _chosen(
        scale=c.get("use_scale"), concat_score_weight=c.get("score_mode") == "concat"
    ),
    "EinsumDense": lambda c: _chosen(kernel=True, bias=c.get("bias_axes")),
    "Embedding": lambda c: ["embeddings"],
    "InputLayer": lambda c: [],
    "LayerScale": lambda c: ["gamma"],
    "Normalization": lambda c: ["mean", "variance", "count"] if c.get("mean") is None else [],
    "PReLU": lambda c: ["alpha"],
    "RMSNormalization": lambda c: ["scale"],
    "ReversibleEmbedding": lambda c: _chosen(
        embeddings=True, reverse_embeddings=not c.get("tie_weights", True)
    ),
    "STFTSpectrogram": lambda c: _chosen(
        real_kernel=c.get("mode") != "imag", imag_kernel=c.get("mode") != "real"
    ),
    "StackedRNNCells": lambda c: [],
}


def weight_names(layer: Layer) -> list[str] | None:
    """The names of a layer's own weights, or None if only its code knows them."""
    if layer.is_custom and layer.network is None:
        return None
    if mode := quantization(layer):
        if mode != "int8" or layer.kind not in ("Dense", "Embedding"):
            return None
        names = WEIGHTS[layer.kind](layer.config)
        return [*names, f"{names[0]}_scale"]
    return WEIGHTS[layer.kind](layer.config) if layer.kind in WEIGHTS else []


def policy(layer: Layer) -> str | None:
    """The name of a layer's dtype policy, such as float32 or mixed_float16."""
    given = layer.config.get("dtype")
    if isinstance(given, dict):
        config = given.get("config") or {}
        if "source_name" in config:
            return f"{config.get('mode')}_from_{config['source_name']}"
        given = config.get("name")
    return given if isinstance(given, str) else None


def quantization(layer: Layer) -> str | None:
    """The mode that `Model.quantize` gave a layer that has weights of its own."""
    mode, found, _ = (policy(layer) or "").partition("_from_")
    return mode if found and layer.kind in WEIGHTS else None


def add_children(layer: Layer, parse: Callable[[Any], Layer]) -> None:
    """Give a layer the layers inside it, in the order of their weights."""
    config, children = layer.config, layer.children

    def part(kind: str, name: str, settings: Config) -> Layer:
        return Layer(kind, kind, name, settings, is_trainable=layer.is_trainable)

    activation = config.get("activation")
    is_layer = isinstance(activation, dict) and isinstance(activation.get("config"), dict)
    if is_layer and "name" in config["activation"]["config"] and layer.kind not in CELLS:
        children["activation"] = parse(activation)
    if layer.kind in CELLS:
        children["cell"] = part(CELLS[layer.kind], "cell", config)
    elif layer.kind == "RNN":
        children["cell"] = parse(config.pop("cell"))
    elif layer.kind == "StackedRNNCells":
        children |= {str(i): parse(cell) for i, cell in enumerate(config.pop("cells"))}
    elif layer.kind in ("TimeDistributed", "SpectralNormalization"):
        children["layer"] = parse(config.pop("layer"))
    elif layer.kind == "Bidirectional":
        forward, backward = config.pop("layer"), config.pop("backward_layer", None)
        if backward is None:
            is_backward = not forward["config"].get("go_backwards")
            backward = {**forward, "config": forward["config"] | {"go_backwards": is_backward}}
            backward.pop("shared_object_id", None)
        children |= {"forward_layer": parse(forward), "backward_layer": parse(backward)}
    elif layer.kind in ("MultiHeadAttention", "GroupedQueryAttention"):
        settings = {"use_bias": config.get("use_bias", True), "dtype": config.get("dtype")}
        for name in _chosen(query=1, key=1, gate=config.get("use_gate"), value=1, output=1):
            children[f"{name}_dense"] = part("Dense", name, settings)
