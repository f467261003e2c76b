"""Which folders `verify` runs without --trust."""

import ast
import pickle
import tarfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import modelport
from modelport.targets.paddle import helpers, module
from modelport.targets.paddle.trust import syntax

FORWARD = "        return "
EDITS = {
    "an import": ("import paddle\n", "import os\nimport paddle\n"),
    "another module under a known name": ("import paddle\n", "import os as paddle\n"),
    "a statement in the module": ("class Model", "paddle.seed(1)\nclass Model"),
    "a changed load": ("model.eval()", "model.train()"),
    "a decorator": ("    def forward", "    @paddle.no_grad()\n    def forward"),
    "another method": ("    def forward", "    def eval(self):\n        pass\n    def forward"),
    "another base": ("(nn.Layer)", "(dict)"),
    "a builtin that load calls": ("class Model", "def str(path):\n    return 'a'\nclass Model"),
    "a computed default": ("def forward(self, x", "def forward(self, x=print()"),
    "a computed annotation": ("def forward(self, x", "def forward(self, x: print()"),
    "no Python": ("class Model", "class class"),
}
LINES = [
    *("print(x)", "open('log.txt', 'w')", "import os", "paddle.save(x, 'x.pdtensor')", "load('b')"),
    *("x.numpy().tofile('x.bin')", "library = paddle", "kind = nn.Linear", "x.__class__"),
    *("self._parameters", "self.apply(abs)", "self.state_dict = abs", "getattr(x, 'shape')"),
    *("f'{x}'", "'{}'.format(x)", "assert x", "del x", "Path('a')", "self['a'] = x", "self = x"),
    *("[0 for print in x], print(x)", "(lambda print: 0), print(x)", "(yield x)", "paddle = x"),
    *("self.numpy = x; self.numpy.numpy()", "x.shape = 1", "with x: pass", "global x2"),
]


@pytest.fixture
def released(tmp_path):
    """A recurrent TFLite model, and the folder that the first release wrote for it."""
    with tarfile.open(Path(__file__).with_name("first_release.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "rnn.tflite", tmp_path / "rnn_paddle"


def edit(folder, old, new):
    code = folder / "model.py"
    head, found, tail = code.read_text().partition(old)
    assert found
    code.write_text(head + new + tail)


def test_a_folder_of_the_first_release_verifies(released):
    source, folder = released
    assert len(modelport.convert(source).inputs) == 2  # its state is an input now
    assert modelport.verify(source, folder).passed
    edit(folder, FORWARD, f"{FORWARD}2 * ")
    assert modelport.verify(source, folder).status == "failed"


@pytest.mark.parametrize("change", [*EDITS, *LINES])
def test_edited_code_needs_trust(released, change):
    source, folder = released
    edit(folder, *EDITS.get(change, (FORWARD, f"        {change}\n{FORWARD}")))
    with pytest.raises(modelport.ModelportError, match=r"line \d+ of .* needs --trust"):
        modelport.verify(source, folder)


def test_edited_code_runs_with_trust(released):
    source, folder = released
    edit(folder, FORWARD, f"        print(x.shape)\n{FORWARD}")
    assert modelport.verify(source, folder, trust=True).passed


def test_weights_must_be_plain_arrays(released):
    source, folder = released
    (folder / "model.pdparams").write_bytes(pickle.dumps({"a": np.ones(1), "b": Fraction(1, 3)}))
    with pytest.raises(modelport.ModelportError, match="more than plain arrays"):
        modelport.verify(source, folder)
    (folder / "model.pdparams").unlink()
    with pytest.raises(modelport.ModelportError, match="is missing"):
        modelport.verify(source, folder)


def test_every_helper_is_harmless():
    syntax.check(ast.parse("\n".join([*helpers.sources().values(), module.EXPORT])))
