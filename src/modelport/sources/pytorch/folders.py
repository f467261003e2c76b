"""Loads a Hugging Face folder with `transformers`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from modelport.catalog.detection import onnx_files
from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import inside, read_text
from modelport.core.options import Options
from modelport.sources.pytorch.calls import (
    Call,
    failing_as,
    require,
)
from modelport.sources.pytorch.hugging_face import call_of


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
