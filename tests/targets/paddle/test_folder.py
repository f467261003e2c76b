"""The folder that is written: its names, its weights, and what is refused."""

import ast
import pickle
import runpy
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

import modelport
from modelport.ir import tensors
from modelport.ir.registry import registry
from modelport.targets.paddle import helpers, naming
from modelport.targets.paddle.spelling import literal
from modelport.targets.paddle.statements import wrapped
from tests.support import assert_same, floats
from tests.targets.paddle.support import imported, kinds, paddle, ported, predict, text_of
from tests.targets.single_nodes import case

EXAMPLES = Path(__file__).parents[3] / "examples"
NAMES = [
    *("a/b", "a.b", "a_b", "A_B", "a_b_1", "class", "self", "paddle", "F", "range", "forward"),
    *("train", "pad", "0", "1x", "it's", 'say "hi"', "two\nlines", "back\\", '"""', "重み", "ß"),
    *("ﬁ", "fi", "_", "__init__", "{x}", "\u202e", "x" * 500, "load", "step"),
]


def dense():
    b = modelport.Builder()
    x = b.input("x", "float32", ["N", 3])
    b.output(x @ b.parameter("fc.weight", floats(3, 2)) + b.parameter("fc.bias", floats(2)), "y")
    return b


def test_any_name_is_safe(tmp_path):
    b, x = modelport.Builder(), floats(2, 2)
    for i, name in enumerate(NAMES):
        with b.layer(name):
            y = b.input(name, "float32", [2, 2]) @ b.parameter(
                f"{name}/kernel", floats(2, 2, seed=i)
            )
            b.output(b.pad(y * b.parameter(f"{name} ", floats(2)), [0, -1], [0, 0]), f"{name}!")
    modelport.convert(b).save_paddle(tmp_path)
    module = imported(tmp_path)
    assert (NAMES, [f"{name}!" for name in NAMES]) == (module.INPUTS, module.OUTPUTS)
    assert (tmp_path / "model.py").read_bytes().isascii()
    want = [((x + i) @ floats(2, 2, seed=i) * floats(2))[:, 1:] for i in range(len(NAMES))]
    assert_same(predict(module.load(), *(x + i for i in range(len(NAMES)))), want)


@given(st.lists(st.text()))
def test_identifiers_are_valid_and_distinct(names):
    space = naming.Namespace(naming.PYTHON)
    given = [space.fresh(name) for name in names * 2]
    assert len(set(given)) == len(given)
    assert all(name.isidentifier() and name.isascii() for name in given)
    assert not naming.PYTHON & set(given)


@given(st.recursive(st.text() | st.floats(allow_nan=False, allow_infinity=False), st.lists))
def test_values_stay_themselves_however_a_line_is_broken(value):
    assert ast.literal_eval("\n".join(wrapped(literal([value] * 9)))) == [value] * 9


def test_no_name_hides_a_part_of_a_layer():
    assert {name for name in dir(paddle.nn.Layer()) if name[0] != "_"} <= naming.LAYER


def test_each_helper_has_one_definition():
    files = Path(helpers.__file__).parent.glob("[a-z]*.py")
    assert sum(file.read_text().count("\ndef ") for file in files) == len(helpers.sources())


def test_the_folder_can_be_moved_and_loaded_twice(tmp_path):
    summary = modelport.convert(dense()).save_paddle(tmp_path / "here")
    assert [file.name for file in summary.files] == ["model.py", "model.pdparams"]
    module = imported((tmp_path / "here").rename(tmp_path / "there"))
    one, other, x = module.load(), module.load(), floats(4, 3)
    one.fc.bias.set_value(np.zeros(2, np.float32))
    assert not other.training
    assert_same(predict(other, x), [x @ floats(3, 2) + floats(2)])
    assert "modelport" not in text_of(one).partition("\n")[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fc.bias": None}, "fc.bias is missing"),
        ({"fc.weight": floats(2, 3)}, r"fc.weight has shape \[2, 3\], not \[3, 2\]"),
        ({"extra": floats(1)}, "extra is no weight"),
    ],
)
def test_weights_load_strictly(change, message, tmp_path):
    modelport.convert(dense()).save_paddle(tmp_path)
    file = tmp_path / "model.pdparams"
    state = pickle.loads(file.read_bytes()) | change
    file.write_bytes(pickle.dumps({key: x for key, x in state.items() if x is not None}))
    with pytest.raises(ValueError, match=message):
        imported(tmp_path).load()


def test_other_files_stay_and_the_bytes_repeat(tmp_path):
    (tmp_path / "train.py").write_text("mine")
    contents = []
    for _ in range(2):
        modelport.convert(dense()).save_paddle(tmp_path)
        contents.append({file.name: file.read_bytes() for file in tmp_path.iterdir()})
    assert contents[0] == contents[1]
    assert sorted(contents[0]) == [".modelport.sha256", "model.pdparams", "model.py", "train.py"]
    assert contents[0]["train.py"] == b"mine"
    with pytest.raises(modelport.ModelportError, match="it is a file"):
        modelport.convert(dense()).save_paddle(tmp_path / "train.py")


def test_weights_are_streamed(tmp_path):
    b = modelport.Builder()
    x = b.input("x", "float32", [1, 512])
    for i in range(40):
        x @= b.parameter(f"w{i}", tensors.lazy(lambda: np.ones((512, 512), "f4"), "f4", (512, 512)))
    b.output(x, "y")
    model = modelport.convert(b)
    tracemalloc.start()
    size = model.save_paddle(tmp_path).size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4


def test_all_that_paddle_lacks_is_refused_at_once(tmp_path):
    b = modelport.Builder()
    with b.layer("join"):
        b.output(b.StringConcat(b.input("text", str, [1]), "s"), "joined")
    x = b.input("x", "float32", [1, 1])
    with b.layer("tiny"):
        b.output(b.cast(b.Cast(x, to=TensorProto.FLOAT8E5M2), "float32"), "rounded")
    with b.layer("zip"):
        b.output(b.node("ZipMap", x, domain="ai.onnx.ml", classlabels_int64s=[1])[0], "map")
    with b.layer("own"):
        b.output(b.declare(b.node("Odd", x, domain="vendor")[0], "float32"), "odd")
    with pytest.raises(modelport.ModelportError) as error:
        modelport.convert(b).save_paddle(tmp_path / "out")
    for part in (
        "'join': Paddle has no tensors of strings",
        "float8_e5m2",
        "no maps",
        "vendor::Odd",
    ):
        assert part in str(error.value)
    assert list(tmp_path.iterdir()) == []


def test_a_type_that_paddle_lacks_is_widened_with_a_note(tmp_path):
    row = case("Add", np.array([65535], np.uint16), np.array([3], np.uint16))
    notes = modelport.convert(row.model()).save_paddle(tmp_path).notes
    assert "Paddle has no uint16, so such an input is int32." in notes
    given = [x.astype(np.int32) for x in row.feed]
    assert_same(predict(imported(tmp_path).load(), *given), [np.array([2], np.int32)])


def test_control_flow_deeper_than_python_allows_is_an_error(tmp_path):
    b = modelport.Builder()
    trips = b.input("n", "int64", [])

    def nested(x, depth):
        if not depth:
            return b.Tanh(x)
        return b.loop(lambda _, y: (None, [nested(y, depth - 1)], []), [x], trips=trips)[0]

    b.output(nested(b.input("x", "float32", [1]), 22), "y")
    with pytest.raises(modelport.ModelportError, match="nested"):
        modelport.convert(b, optimize=False).save_paddle(tmp_path)


def convert_by_command(*arguments):
    """In a process that cannot import Paddle, and whose plug-ins stay there."""
    start = "import sys; sys.modules['paddle'] = None; from modelport.cli import main; main()"
    command = [sys.executable, "-c", start, "convert", "--to", "paddle", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_plugin_gives_code_for_a_custom_operator(tmp_path):
    b, x = modelport.Builder(), floats(2, 3) * 4
    [y] = b.node("SoftClip", b.input("x", "float32", [2, 3]), domain="example", limit=2.0)
    b.output(b.Relu(y) + b.const(1, "float32"), "y")
    b.save(tmp_path / "source.onnx")
    plugin = EXAMPLES / "paddle_custom.py"
    done = convert_by_command(tmp_path / "source.onnx", "-o", tmp_path / "out", "--plugin", plugin)
    assert done.returncode == 0, done.stderr
    got = predict(imported(tmp_path / "out").load(), x)
    assert_same(got, [np.maximum(np.tanh(x / 2) * 2, 0) + 1])


def test_a_plugin_gives_a_trainable_layer_for_caffe(tmp_path):
    runpy.run_path(str(EXAMPLES / "paddle_custom.py"))
    b, x = modelport.Builder(), floats(2, 3)
    gain = b.parameter("shrink/gain", np.float32([3]))
    attrs, context = {"threshold": 0.5}, {"blobs": [gain]}
    y = registry("caffe").apply(b, "Shrink", [b.input("x", "float32", [2, 3])], attrs, context)
    b.output(y, "y")
    net = ported(b, tmp_path)
    assert (kinds(net), len(net.parameters())) == (["Shrink"], 1)
    assert_same(predict(net, x), [np.where(abs(x) > 0.5, x, 0) * 3])


def test_the_command_says_when_the_export_needs_paddle(tmp_path):
    dense().save(tmp_path / "source.onnx")
    done = convert_by_command(tmp_path / "source.onnx", "-o", tmp_path / "out", "--inference-model")
    assert done.returncode == 1
    assert "pip install paddlepaddle" in done.stderr
    assert not (tmp_path / "out").exists()


def test_no_optimize_keeps_the_nodes(tmp_path):
    b = modelport.Builder()
    b.output(b.Transpose(b.Transpose(b.input("x", "float32", [2, 3]))), "y")
    assert text_of(ported(b, tmp_path, optimize=False)).count(".transpose(") == 2
    assert ".transpose(" not in text_of(ported(b, tmp_path))


def test_a_product_and_its_bias_are_one_linear(tmp_path):
    net = ported(dense(), tmp_path, optimize=False)
    assert kinds(net) == ["Linear"]
    assert "y = self.fc(x)" in text_of(net)
