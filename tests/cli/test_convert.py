import os
import pty
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import assert_same, operators, proto_of, run

EXAMPLES = Path(__file__).parents[2] / "examples"
STRIPES = EXAMPLES / "stripes"
PLACEHOLDER = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape { dim { size: 2 } } } } }\nversions { producer: 99 }\n"""


def modelport(*arguments, cwd, **settings):
    command = [sys.executable, "-m", "modelport", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, **settings or {"capture_output": True, "text": True})


def test_the_summary_and_the_default_name(tmp_path):
    result = modelport("convert", STRIPES, "--inputs", "image[N,12,12,1]", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "(TensorFlow) -> stripes.onnx (ONNX, opset 21)" in result.stdout
    assert "image  float32 [N, 12, 12, 1]" in result.stdout
    assert "probabilities  float32 [N, 3]" in result.stdout
    assert f"nodes       {operators(tmp_path / 'stripes.onnx').total()} (2 Conv" in result.stdout


def test_the_summary_of_an_onnx_source_tells_what_it_was(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        sum (float[2] x) => (float[4000, 2] y) { same = Identity(x) y = Add(same, weight) }""")
    weight = onnx.numpy_helper.from_array(np.ones((4000, 2), np.float32), "weight")
    model.graph.initializer.append(weight)
    onnx.save(model, tmp_path / "old.onnx", save_as_external_data=True, location="weights")
    result = modelport("convert", "old.onnx", "-o", "new.onnx", cwd=tmp_path)
    assert "nodes       1 (1 Add)" in result.stdout
    assert "before      2 nodes, 32.2 kB" in result.stdout


def test_progress_shows_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    assert (
        modelport(
            "convert",
            STRIPES,
            cwd=tmp_path,
            stderr=theirs,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"TERM": "xterm"},
        ).returncode
        == 0
    )
    assert b"Starting" in os.read(ours, 2**16)


def test_converting_imports_no_framework_and_help_imports_no_numpy(tmp_path):
    script = f"""
import sys, modelport.cli
assert "numpy" not in sys.modules
import modelport
modelport.convert({str(STRIPES)!r}).to_onnx()
assert not {{"tensorflow", "keras", "onnxruntime", "h5py"}} & set(sys.modules)
rare = ("sympy", "rich", "onnx.reference", "modelport.tabular.table", "modelport.passes.raising")
assert not set(rare) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def torch_file(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", b"")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "'source' does not exist"),
        (
            lambda path: path.write_text("hello"),
            "is in no format that modelport reads: Caffe, CatBoost",
        ),
        (lambda path: path.mkdir(), "the folder 'source' is no model"),
        (torch_file, "torch.export.save"),
        (
            lambda path: path.write_text(
                PLACEHOLDER + r'node { name: "\033[2Jy" op: "Odd" input: "x" }'
            ),
            r"Odd at '\x1b[2Jy': not supported",
        ),
    ],
)
def test_a_failure_is_one_message_and_no_output(tmp_path, make, message):
    make(tmp_path / "source")
    result = modelport("convert", "source", "-o", "model.onnx", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("error: ") and message in result.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"source"}


@pytest.mark.parametrize(
    "flags", ["--to torch", "--to paddle --opset 13", "-o m --report m", "--to onnx -o m.tflite"]
)
def test_wrong_usage_is_status_2(tmp_path, flags):
    assert modelport("convert", STRIPES, *flags.split(), cwd=tmp_path).returncode == 2


def test_ops_gives_one_name_a_line(tmp_path):
    names = modelport("ops", "tensorflow", cwd=tmp_path).stdout.splitlines()
    assert names == sorted(names) and {"Conv2D", "While"} <= set(names)


def test_the_demo_agrees_with_tensorflow():
    result = subprocess.run(
        [sys.executable, EXAMPLES / "demo.py"], capture_output=True, text=True, check=True
    )
    assert "A diagonal stripe is seen as diagonal" in result.stdout


def test_the_builder_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "builder.py"))
    assert_same(run("built.onnx", np.full((1, 4), 5, np.float32)), [np.float32([[2.05, 2.05]])])


def test_the_plugin_example(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(
        PLACEHOLDER
        + """node { name: "amounts" op: "Const" attr { key: "value" value { tensor { dtype: DT_INT32
               tensor_shape { dim { size: 1 } dim { size: 2 } } int_val: [1, 2] } } } }
             node { name: "inverse" op: "Reciprocal" input: "x" }
             node { name: "y" op: "Pad" input: ["inverse", "amounts"] }"""
    )
    result = modelport(
        "convert", "graph.pbtxt", "--plugin", EXAMPLES / "pad_plugin.py", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    proto = proto_of(tmp_path / "graph.onnx")
    assert [(node.domain, node.op_type) for node in proto.graph.node] == [
        ("", "Div"),
        ("com.microsoft", "Pad"),
    ]
    assert_same(run(proto, np.float32([2, 4])), [np.float32([0, 0.5, 0.25, 0, 0])])
