"""Opens each form that a PyTorch model comes in, as an exported program or as a module to call."""

from __future__ import annotations

import io
import zipfile
from functools import partial, reduce
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.options import Options
from modelport.ir import Array
from modelport.sources.pytorch import LEGACY_MAGIC, archive, exporting, folders, hugging_face
from modelport.sources.pytorch.archive import Exported
from modelport.sources.pytorch.calls import Call, array_of, call_of, failing_as, require

_HEAD = 2**24  # of a pickle, in which a module is sure to show
_WEIGHTS_ALONE = """holds only weights, and not the code that uses them. With your model's class:
  model.load_state_dict({load})
  program = torch.export.export(model.eval(), (example_input,))
  torch.export.save(program, "model.pt2")
Then convert model.pt2."""


def load(source: Any, options: Options) -> Exported | Call:
    if not isinstance(source, Path):
        return _of_object(source, options)
    if source.is_dir():
        return folders.load(source, options)
    with source.open("rb") as file:
        head = file.read(len(LEGACY_MAGIC))
        if head == LEGACY_MAGIC:
            return _of_pickle(source, file.read(_HEAD), options)
    if not head.startswith(b"PK\x03\x04"):
        raise _weights_alone(source, "safetensors.torch.load_file(path)")
    opened = zipfile.ZipFile(source)
    if (root := archive.root_of(opened)) is not None:
        return archive.load(opened, root, partial(_unpickled, options.trust))
    with opened:
        members = {name.split("/", 1)[-1]: name for name in opened.namelist()}
        if "data.pkl" in members and "constants.pkl" not in members:
            with opened.open(members["data.pkl"]) as pickled:
                return _of_pickle(source, pickled.read(_HEAD), options)
    is_script = "constants.pkl" in members
    _require_trust(source, "TorchScript" if is_script else "from PyTorch 2.8 or earlier", options)
    torch = require("torch")
    with failing_as(f"PyTorch cannot load {quoted(source)}"):
        model = _scripted(source) if is_script else torch.export.load(source)
    return _of_object(model, options)


def _scripted(path: Path) -> Any:
    """TorchScript loads parameters as plain tensors, which `torch.export` rejects."""
    torch = require("torch")
    model, parameters = torch.jit.load(path, "cpu"), dict[Any, Any]()
    for key, tensor in list(model.named_parameters(remove_duplicate=False)):
        *owners, name = key.split(".")
        parameter = torch.nn.Parameter(tensor, tensor.requires_grad)
        setattr(reduce(getattr, owners, model), name, parameters.setdefault(tensor, parameter))
    return model


def _of_object(model: Any, options: Options) -> Exported | Call:
    torch = require("torch")
    if isinstance(model, torch.export.ExportedProgram):
        return exporting.saved(model, partial(_unpickled, True))
    if not isinstance(model, torch.nn.Module):
        raise ModelportError(
            f"an object of type {quoted(type(model).__name__)} is no PyTorch model. "
            "Give a torch.nn.Module or an ExportedProgram."
        )
    if any(kind.__name__ == "PreTrainedModel" for kind in type(model).__mro__):
        return hugging_face.call_of(model, options)
    return call_of(model, options)


def _of_pickle(path: Path, head: bytes, options: Options) -> Exported | Call:
    if b"_forward_hooks" not in head:  # every module has this attribute
        raise _weights_alone(path, "torch.load(path)")
    _require_trust(path, "a pickled module", options)
    torch = require("torch")
    with failing_as(f"PyTorch cannot load {quoted(path)}, whose classes must be importable"):
        model = torch.load(path, "cpu", weights_only=False)
    if isinstance(model, dict):  # a checkpoint
        modules = [key for key, value in model.items() if isinstance(value, torch.nn.Module)]
        if len(modules) != 1:
            raise ModelportError(
                f"{quoted(path)} must hold one module, and holds {listing(modules)}. "
                "Load it, and pass the one that you want to modelport.convert."
            )
        model = model[modules[0]]
    return _of_object(model, options)


def _weights_alone(path: Path, load: str) -> ModelportError:
    if path.with_name("config.json").is_file():
        return ModelportError(
            f"{quoted(path)} holds only weights. Name its folder, which has their config.json."
        )
    return ModelportError(f"{quoted(path)} {_WEIGHTS_ALONE.format(load=load)}")


def _require_trust(path: Path, kind: str, options: Options) -> None:
    if not options.trust:
        raise ModelportError(
            f"{quoted(path)} is {kind}, so loading it can run code. If you trust it, pass --trust. "
            "A file from today's torch.export.save needs neither that nor PyTorch."
        )


def _unpickled(is_trusted: bool, key: str, content: bytes) -> Array:
    if not is_trusted:
        raise ModelportError(
            f"the weight {quoted(key)} is a pickle, so loading it can run code. "
            "If you trust the file, pass --trust."
        )
    torch = require("torch")
    with failing_as(f"the weight {quoted(key)} is no plain tensor"):
        tensor = torch.load(io.BytesIO(content), "cpu", weights_only=False)
        return array_of(tensor.as_subclass(torch.Tensor))
