"""Models of Hugging Face's `transformers`: their folders, usual inputs and key-value caches."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import inside, read_text
from modelport.core.options import Options, Pinned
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
_CACHES = (PAST, "cache_params", "mems")
# The size of each open axis in the example that is exported.
_EXAMPLE = {"batch": 2, "image_batch": 3, "length": 7, "decoder_length": 5, "past": 4}
_EXAMPLE |= {"past + length": 11, "height": 224, "width": 256, "samples": 16000}


def load(folder: Path, options: Options) -> Call:
    """Nothing is downloaded, and the folder's own code runs only with `trust`."""
    ready = [
        path.relative_to(folder) for glob in ("*.onnx", "onnx/*.onnx") for path in folder.glob(glob)
    ]
    found = f"The folder also holds ONNX, which converts as it is: {listing(sorted(ready), 3)}."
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
        kind = _class_of(settings, is_trusted)
        # The configuration could name a kernel to download in its place.
        attention = "sdpa" if getattr(kind, "_supports_sdpa", False) else "eager"
        model, report = kind.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            attn_implementation=attention,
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
    if options.sample is None:
        sample = {name: _example(model, name, shape) for name, shape in shapes.items()}
        if model.main_input_name not in sample:
            raise ModelportError(
                f"the usual inputs of {quoted(type(model).__name__)} are not known. "
                "Give an example as sample= or --sample FILE.npz."
            )
    else:
        sample = _given(model, sample_of(options.sample), list(parameters))
    if any(name.startswith(PAST) for name in sample) or (
        options.sample is None and _is_decoder(model, parameters)
    ):
        cache = _cache_shapes(model, sample)
        shapes |= cache | {"attention_mask": ("batch", "past + length")}
        if options.sample is None:
            shapes |= {"position_ids": ("batch", "length")} if "position_ids" in parameters else {}
            shapes.pop("token_type_ids", None)
            order = sorted(shapes, key=lambda name: name in cache)
            sample = {name: _example(model, name, shapes[name]) for name in order}

    def invoke(inputs: Tensors) -> Any:
        keywords = {name: x for name, x in inputs.items() if not name.startswith(PAST)}
        if len(keywords) < len(inputs):
            return _with_cache(model, keywords, inputs)
        results = model(**keywords, **({"use_cache": False} if "use_cache" in parameters else {}))
        is_named = isinstance(results, Mapping)
        return {k: y for k, y in results.items() if k not in _CACHES} if is_named else results

    fitting = {k: s for k, s in shapes.items() if k in sample and sample[k].dim() == len(s)}
    usual = {
        name: tuple(
            d if isinstance(d, str) else n for d, n in zip(shape, sample[name].shape, strict=True)
        )
        for name, shape in fitting.items()
    }
    return Call(model, sample, invoke, usual)


def _given(model: Any, sample: Any, names: list[str]) -> Tensors:
    if not isinstance(sample, Mapping):
        sample = dict(zip(names, sample if isinstance(sample, tuple) else [sample], strict=False))
    torch = require("torch")
    if others := [name for name, x in sample.items() if not hasattr(x, "shape")]:
        raise ModelportError(f"the sample must hold tensors, and {listing(others)} is none")
    return {name: x if isinstance(x, torch.Tensor) else tensor_of(x) for name, x in sample.items()}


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
    if PAST not in parameters or getattr(model.config, "is_encoder_decoder", False):
        return False
    is_causal = any(getattr(part, "is_causal", False) is True for part in model.modules())
    return bool(model.can_generate() or (model.base_model is model and is_causal))


def _cache_shapes(model: Any, sample: Tensors) -> dict[str, Pinned]:
    """The model shows them by running once."""
    torch = require("torch")
    with torch.no_grad(), for_inference(model), failing_as("the model does not run"):
        results = _with_cache(model, {"input_ids": sample["input_ids"]}, {})
    return {
        f"{PAST}.{index}.{part}": ("batch", x.shape[1], "past", x.shape[3])
        for index, layer in enumerate(results["present"])
        for part, x in layer.items()
    }


def _with_cache(model: Any, keywords: Tensors, past: Tensors) -> dict[str, Any]:
    cache = require("transformers").DynamicCache()
    for index in range(sum(name.startswith(PAST) for name in past) // 2):
        cache.update(past[f"{PAST}.{index}.key"], past[f"{PAST}.{index}.value"], index)
    results = dict(model(**keywords, past_key_values=cache, use_cache=True, return_dict=True))
    layers = results.pop(PAST).layers
    return results | {"present": [{"key": x.keys, "value": x.values} for x in layers]}
