"""Models of Hugging Face's `transformers`: their folders, usual inputs and key-value caches."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.detection import onnx_files
from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import inside, read_text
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

PAST = "past_key_values"
_CACHE_ARGUMENTS = ("cache", PAST)  # its name depends on the release of transformers
# The size of each open axis in the example that is exported.
_EXAMPLE = {"batch": 2, "image_batch": 3, "length": 7, "decoder_length": 5, "past": 4}
_EXAMPLE |= {"past + length": 11, "height": 224, "width": 256, "samples": 16000}


def load(folder: Path, options: Options) -> Call:
    """Nothing is downloaded, and the folder's own code runs only with `trust`."""
    ready = [path.relative_to(folder) for path in onnx_files(folder)]
    found = f"The folder also holds ONNX, which converts as it is: {listing(ready, 3)}."
    try:
        model, unloaded = _loaded(folder, options.trust)
    except ModelportError as error:
        raise ModelportError(f"{error}\n{found}" if ready else str(error)) from error.__cause__
    call = call_of(model, options)
    call.unloaded, call.notes = unloaded, call.notes + [found] * bool(ready)
    return call


def _loaded(folder: Path, is_trusted: bool) -> tuple[Any, frozenset[str]]:
    settings = _json(inside(folder, "config.json"))
    has_safetensors = any(folder.glob("model*.safetensors"))
    if not has_safetensors and not is_trusted:
        raise ModelportError(
            f"the weights in {quoted(folder)} are a pickle, so loading them can run code. "
            "If you trust them, pass --trust."
        )
    if "quantization_config" in settings:
        raise ModelportError("the model is quantised. Convert the original, with --int8 or --int4.")
    names = [path.name for path in folder.glob("model*.safetensors")]
    for index in folder.glob("*.index.json"):
        if has_safetensors == ("safetensors" in index.name):
            names += _json(inside(folder, index.name))["weight_map"].values()
    for name in {*names, *filter(None, [settings.get("transformers_weights")])}:
        inside(folder, name)
    transformers, torch = require("transformers"), require("torch")
    if settings.get("model_type") not in transformers.CONFIG_MAPPING and not is_trusted:
        way = "To run its own code, pass --trust." if "auto_map" in settings else "Upgrade it."
        raise ModelportError(
            f"transformers {transformers.__version__} does not know the model type "
            f"{quoted(settings.get('model_type'))}. {way}"
        )
    local = {"local_files_only": True, "trust_remote_code": is_trusted}
    with _offline_and_quiet(), failing_as(f"transformers cannot load {quoted(folder)}"):
        config = transformers.AutoConfig.from_pretrained(folder, **local)
        model, report = _class_of(settings, is_trusted).from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            attn_implementation=None,  # the configuration could name a kernel to fetch and run
            use_safetensors=has_safetensors,
            output_loading_info=True,
            **local,
        )
    return model, frozenset(report["missing_keys"])


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise ModelportError(f"{quoted(path)} is no JSON object: {error}") from error


def _class_of(settings: Mapping[str, Any], is_trusted: bool) -> Any:
    transformers = require("transformers")
    name = next(iter(settings.get("architectures") or ()), None)
    if name is None:
        return transformers.AutoModel
    for automatic, own in settings.get("auto_map", {}).items() if is_trusted else ():
        if own.endswith(f".{name}"):
            return getattr(transformers, automatic)
    kind = getattr(transformers, name, None)
    if not isinstance(kind, type) or not issubclass(kind, transformers.PreTrainedModel):
        raise ModelportError(f"transformers {transformers.__version__} has no model {quoted(name)}")
    return kind


@contextmanager
def _offline_and_quiet() -> Iterator[None]:
    hub: Any = import_module("huggingface_hub.constants")
    logging = import_module("transformers.utils.logging")
    before = hub.HF_HUB_OFFLINE, logging.get_verbosity(), logging.is_progress_bar_enabled()
    hub.HF_HUB_OFFLINE = True
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        hub.HF_HUB_OFFLINE = before[0]
        logging.set_verbosity(before[1])
        if before[2]:
            logging.enable_progress_bar()


def call_of(model: Any, options: Options) -> Call:
    """Without a sample, the model gets the inputs that are usual for its kind."""
    parameters = inspect.signature(model.forward).parameters
    shapes = _usual_shapes(model, parameters)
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


def _by_name(sample: Any, names: list[str]) -> Tensors:
    if isinstance(sample, Mapping):
        return dict(sample)
    return dict(zip(names, sample if isinstance(sample, tuple) else [sample], strict=False))


def _invoke(model: Any, inputs: Tensors) -> Any:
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
    """The model shows the sizes of its cache by running once."""
    shapes: dict[str, Pinned] = {"input_ids": ("batch", "length")}
    shapes["attention_mask"] = ("batch", "past + length")
    if "position_ids" in parameters:
        shapes["position_ids"] = ("batch", "length")
    tokens = {"input_ids": _example(model, "input_ids", shapes["input_ids"])}
    problem = "the model has no plain key-value cache. Give a --sample to convert it without one"
    with require("torch").no_grad(), for_inference(model), failing_as(problem):
        for index, layer in enumerate(_with_cache(model, tokens, {})["present"]):
            for part, x in layer.items():
                shapes[f"{PAST}.{index}.{part}"] = ("batch", x.shape[1], "past", x.shape[3])
    return shapes


def _with_cache(model: Any, keywords: Tensors, past: Tensors) -> dict[str, Any]:
    """The cache keeps every step. A sliding window is then applied by the mask alone."""
    cache = require("transformers").DynamicCache()
    for index in range(sum(name.startswith(PAST) for name in past) // 2):
        cache.update(past[f"{PAST}.{index}.key"], past[f"{PAST}.{index}.value"], index)
    argument = next(n for n in _CACHE_ARGUMENTS if n in inspect.signature(model.forward).parameters)
    results = model(**keywords, **{argument: cache}, use_cache=True, return_dict=True)
    present = [{"key": layer.keys, "value": layer.values} for layer in cache.layers]
    return {name: y for name, y in results.items() if y is not cache} | {"present": present}
