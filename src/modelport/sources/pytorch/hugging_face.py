"""Models of Hugging Face's `transformers`: their usual inputs and key-value caches."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, no_such, quoted
from modelport.core.options import Options, Pinned
from modelport.sources.pytorch import calls
from modelport.sources.pytorch.calls import (
    Call,
    Tensors,
    failing_as,
    for_inference,
    require,
    sample_of,
    tensor_of,
)

PAST, ENCODED = "past_key_values", "encoder_hidden_states"
_CACHE_ARGUMENTS = ("cache", PAST)  # its name depends on the release of transformers
# The size of each open axis in the example that is exported.
_EXAMPLE = {"batch": 2, "image_batch": 3, "length": 7, "decoder_length": 5, "past": 4}
_EXAMPLE |= {"past + length": 11, "height": 224, "width": 256, "samples": 16000}


def call_of(model: Any, options: Options) -> Call:
    """Without a sample, the model gets the inputs that are usual for its kind."""
    parameters = inspect.signature(model.forward).parameters
    shapes = _usual_shapes(model, parameters)
    if options.signature is not None and "decoder_input_ids" in shapes:
        return _half(model, options.signature, shapes)
    if options.sample is not None:
        sample = _by_name(sample_of(options.sample), list(parameters))
        if not all(hasattr(x, "shape") for x in sample.values()):
            return calls.call_of(model, options)
        sample = {k: tensor_of(x) if isinstance(x, np.ndarray) else x for k, x in sample.items()}
        if any(name.startswith(PAST) for name in sample):
            shapes |= _decoder_shapes(model, parameters)
    elif model.main_input_name not in shapes:
        raise ModelportError(
            f"the usual inputs of {quoted(type(model).__name__)} are not known. "
            "Give an example as sample= or --sample FILE.npz."
        )
    else:
        shapes = _decoder_shapes(model, parameters) if _is_decoder(model, parameters) else shapes
        sample = {name: _example(model, name, shape) for name, shape in shapes.items()}
    usual = {
        name: tuple(
            d if isinstance(d, str) else n for d, n in zip(shapes[name], x.shape, strict=True)
        )
        for name, x in sample.items()
        if name in shapes and len(shapes[name]) == x.dim()
    }
    return Call(model, sample, partial(_invoke, model), usual)


def _half(model: Any, name: str, whole: Mapping[str, Pinned]) -> Call:
    """The encoder, to run once, or the decoder with its cache, to run for each token."""
    if name not in ("encoder", "decoder"):
        raise no_such("signature", name, ["encoder", "decoder"])
    shapes = {key: shape for key, shape in whole.items() if key != "decoder_input_ids"}
    sample = {key: _example(model, key, shape) for key, shape in shapes.items()}
    encode = Call(model, sample, lambda inputs: model.get_encoder()(**inputs), shapes, is_part=True)
    if name == "encoder":
        return encode
    with require("torch").no_grad(), for_inference(model), failing_as("the encoder does not run"):
        encoded = encode.run(sample)["last_hidden_state"]
    length = "length" if "input_ids" in shapes else encoded.shape[1]
    shapes = {
        "decoder_input_ids": whole["decoder_input_ids"],
        ENCODED: ("batch", length, encoded.shape[2]),
    } | {key: shape for key, shape in shapes.items() if key == "attention_mask"}
    shapes |= _cache_shapes(model, shapes)
    sample = {key: _example(model, key, shape) for key, shape in shapes.items()}
    return Call(model, sample, partial(_invoke, model), shapes, is_part=True)


def _by_name(sample: Any, names: list[str]) -> Tensors:
    if isinstance(sample, Mapping):
        return dict(sample)
    return dict(zip(names, sample if isinstance(sample, tuple) else [sample], strict=False))


@contextmanager
def _with_plain_experts(model: Any) -> Iterator[None]:
    """A mixture of experts then uses batched products, in place of a kernel of its own."""
    before = getattr(model.config, "_experts_implementation", None)
    model.config._experts_implementation = "batched_mm"
    try:
        yield
    finally:
        model.config._experts_implementation = before


def _invoke(model: Any, inputs: Tensors) -> Any:
    with _with_plain_experts(model):
        return _forward(model, inputs)


def _forward(model: Any, inputs: Tensors) -> Any:
    keywords = {name: x for name, x in inputs.items() if not name.startswith(PAST)}
    if len(keywords) < len(inputs):
        return _with_cache(model, keywords, inputs)
    if "use_cache" in inspect.signature(model.forward).parameters:
        keywords["use_cache"] = False
    return model(**keywords)


def _usual_shapes(model: Any, parameters: Mapping[str, Any]) -> dict[str, Pinned]:
    config, shapes = model.config, dict[str, Pinned]()
    has_text = "input_ids" in parameters
    if has_text:
        shapes["input_ids"] = ("batch", "length")
        if "attention_mask" in parameters:
            shapes["attention_mask"] = ("batch", "length")
        if "token_type_ids" in parameters and getattr(config, "type_vocab_size", 0) > 1:
            shapes["token_type_ids"] = ("batch", "length")
    if "pixel_values" in parameters and not (has_text and model.can_generate()):
        vision = getattr(config, "vision_config", None) or getattr(config, "encoder", config)
        size = getattr(vision, "image_size", None) or ("height", "width")
        sizes = (size, size) if isinstance(size, int) else tuple(size)
        batch = "image_batch" if has_text else "batch"
        shapes["pixel_values"] = (batch, getattr(vision, "num_channels", 3), *sizes)
    if "input_values" in parameters and not hasattr(config, "num_mel_bins"):
        shapes["input_values"] = ("batch", "samples")
    if "input_features" in parameters and config.model_type == "whisper":
        shapes["input_features"] = ("batch", config.num_mel_bins, 2 * config.max_source_positions)
    if "decoder_input_ids" in parameters and getattr(config, "is_encoder_decoder", False):
        shapes["decoder_input_ids"] = ("batch", "decoder_length")
    return shapes


def _example(model: Any, name: str, shape: Pinned) -> Any:
    torch = require("torch")
    sizes = [_EXAMPLE[dim] if isinstance(dim, str) else dim for dim in shape]
    dtype = torch.int64 if name.endswith(("_ids", "_mask")) else model.dtype
    return torch.ones(sizes, dtype=dtype, device=model.device)


def _is_decoder(model: Any, parameters: Mapping[str, Any]) -> bool:
    """Whether it reads text from left to right. A classifier does so too, but needs no cache."""
    if parameters.keys().isdisjoint(_CACHE_ARGUMENTS) or getattr(
        model.config, "is_encoder_decoder", False
    ):
        return False
    is_causal = any(getattr(part, "is_causal", False) is True for part in model.modules())
    return bool(model.can_generate() or (model.base_model is model and is_causal))


def _decoder_shapes(model: Any, parameters: Mapping[str, Any]) -> dict[str, Pinned]:
    shapes: dict[str, Pinned] = {"input_ids": ("batch", "length")}
    shapes["attention_mask"] = ("batch", "past + length")
    if "position_ids" in parameters:
        shapes["position_ids"] = ("batch", "length")
    return shapes | _cache_shapes(model, {"input_ids": shapes["input_ids"]})


def _cache_shapes(model: Any, given: Mapping[str, Pinned]) -> dict[str, Pinned]:
    """The model shows them by running once, on inputs of the given shapes."""
    tokens = {name: _example(model, name, shape) for name, shape in given.items()}
    shapes: dict[str, Pinned] = {}
    problem = "the model has no plain key-value cache. Give a --sample to convert it without one"
    torch = require("torch")
    with torch.no_grad(), for_inference(model), _with_plain_experts(model), failing_as(problem):
        for index, layer in enumerate(_with_cache(model, tokens, {})["present"]):
            for part, x in layer.items():
                shapes[f"{PAST}.{index}.{part}"] = ("batch", x.shape[1], "past", x.shape[3])
    return shapes


def _with_cache(model: Any, keywords: Tensors, past: Tensors) -> dict[str, Any]:
    """The cache keeps every step. A sliding window is then applied by the mask alone."""
    transformers = require("transformers")
    cache = given = transformers.DynamicCache()
    for index in range(sum(name.startswith(PAST) for name in past) // 2):
        cache.update(past[f"{PAST}.{index}.key"], past[f"{PAST}.{index}.value"], index)
    if ENCODED in keywords and model.config.is_encoder_decoder:
        given = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
        encoded = transformers.modeling_outputs.BaseModelOutput(keywords[ENCODED])
        keywords = {k: x for k, x in keywords.items() if k != ENCODED} | {
            "encoder_outputs": encoded
        }
    argument = next(n for n in _CACHE_ARGUMENTS if n in inspect.signature(model.forward).parameters)
    results = model(**keywords, **{argument: given}, use_cache=True, return_dict=True)
    own = {k: y for k, y in results.items() if y is not given and not k.startswith("encoder_")}
    return own | {"present": [{"key": layer.keys, "value": layer.values} for layer in cache.layers]}
