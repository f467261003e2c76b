"""Converts to Paddle, imports the result and runs it."""

import ast
import importlib.util
import itertools
import sys
import warnings
from pathlib import Path

import modelport
from modelport.ir.registry import registry
from modelport.targets.paddle.trust import syntax

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # of a compiler cache that it would like
    import paddle

paddle.disable_signal_handler()  # other frameworks share the process
_numbers = itertools.count()


def imported(folder):
    spec = importlib.util.spec_from_file_location(f"model_{next(_numbers)}", folder / "model.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def ported(source, folder, **options):
    """The converted model as a loaded layer."""
    folder = folder / f"paddle_{next(_numbers)}"
    modelport.convert(source, **options).save_paddle(folder)
    if not registry("paddle")._added:  # so that later releases verify it without --trust
        syntax.check(ast.parse((folder / "model.py").read_bytes()))
    return imported(folder).load()


def text_of(net):
    return Path(sys.modules[type(net).__module__].__file__).read_text("utf-8")


def predict(net, *arrays):
    results = net(*map(paddle.to_tensor, arrays))
    return [y.numpy() for y in paddle.utils.flatten(results)]


def trainable(net):
    return {name: p for name, p in net.named_parameters() if not p.stop_gradient}


def kinds(net):
    return [type(layer).__name__ for layer in net.children()]
