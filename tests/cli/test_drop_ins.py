"""The command lines in the READMEs of tf2onnx and X2Paddle, with the first words changed."""

import json
import runpy
import shlex
import shutil
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf

import modelport
from modelport import cli
from tests.support import assert_same, floats, run

TESTS = Path(__file__).parents[1]
A, B, W = floats(2, 4, 4, 3), floats(2, 4, 4, 3, seed=1), floats(3)


def compute(a, b, w):
    return a * w - b


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    import keras

    folder, v1 = tmp_path_factory.mktemp("sources"), tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        a, b = (v1.placeholder(tf.float32, [None, None, 4, 3], f"input{i}") for i in range(2))
        gain = v1.placeholder_with_default(1.0, [], "gain")
        y = tf.identity(compute(a, b, v1.Variable(W)) * gain, "output0")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(folder / "trained"))
        v1.saved_model.simple_save(session, str(folder / "v1"), {"a": a, "b": b}, {"y": y})
        frozen = v1.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), ["output0"]
        )
    (folder / "tf_model.pb").write_bytes(frozen.SerializeToString())

    module, spec = tf.Module(), tf.TensorSpec([None, 4, 4, 3])
    module.w = tf.Variable(W)
    module.f = tf.function(lambda a, b: {"y": compute(a, b, module.w)}, [spec, spec])
    tf.saved_model.save(module, folder / "saved", {"serving_default": module.f})
    lite = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert()
    (folder / "model.tflite").write_bytes(lite)

    a, b = (keras.Input((None, 4, 3), name=name) for name in "ab")
    scaled = keras.layers.Rescaling(W.tolist())(a)
    keras.Model([a, b], keras.layers.Subtract(name="y")([scaled, b])).save(folder / "model.keras")
    modelport.convert(folder / "saved").save(folder / "onnx_model.onnx")
    shutil.copytree(TESTS / "sources/tfjs/fixtures/graph-cnn", folder / "tfjs")
    return folder


@pytest.fixture
def command(sources, tmp_path, monkeypatch, capsys):
    """Runs a command line among copies of the sources, and returns what it prints."""
    shutil.copytree(sources, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        with pytest.raises(SystemExit) as end:
            sys.exit(cli.run(shlex.split(line)))
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed.err if status else printed.out

    return call


def names(path="model.onnx"):
    graph = onnx.load(path).graph
    return " ".join(value.name for value in (*graph.input, *graph.output))


CUT = "--inputs input0:0,input1:0 --outputs output0:0"
TENSORS = "input0:0 input1:0 output0:0"


@pytest.mark.parametrize(
    ("flags", "opset", "ports"),
    [
        ("--saved-model saved", 15, "a b y"),
        ("--saved-model saved --opset 18", 18, "a b y"),
        (f"--checkpoint trained.meta {CUT}", 15, TENSORS),
        (f"--graphdef tf_model.pb {CUT}", 15, TENSORS),
        (f"--input tf_model.pb {CUT} --use_default gain", 15, TENSORS),
        ("--saved-model saved --tag serve --signature_def serving_default", 15, "a b y"),
        ("--saved saved --signature=serving_default", 15, "a b y"),
        ("--saved-model saved --use-graph-names", 15, "a:0 b:0 Identity:0"),
        ("--saved-model saved --inputs a:0,b:0 --outputs Identity:0", 15, "a:0 b:0 Identity:0"),
        ("--saved-model v1", 15, "a b y"),
        ("--saved-model v1 --use-graph-names", 15, TENSORS),
        ("--saved-model saved --rename-inputs b,a --rename-outputs z", 15, "b a z"),
        (f"--graphdef tf_model.pb {CUT} --rename-inputs x", 15, "x input1:0 output0:0"),
        ("--keras model.keras", 15, "a b y"),
        ("--keras model.keras --inputs a:0[2,4,4,3],b:0", 15, "a:0 b:0 y"),
        ("--saved-model saved --custom-ops Odd:mine --extra_opset mine:1", 15, "a b y"),
    ],
)
def test_tf2onnx_keeps_its_opset_and_its_names(command, flags, opset, ports):
    command(f"tf2onnx {flags} --output model.onnx")
    assert onnx.load("model.onnx").opset_import[0].version == opset
    assert names() == ports
    assert_same(run("model.onnx", A, B), [compute(A, B, W)])


def test_tflite_ports_have_the_names_of_their_tensors(command):
    command("tf2onnx --opset 16 --tflite model.tflite --output model.onnx --dequantize")
    feed = {"serving_default_a:0": A, "serving_default_b:0": B}
    assert_same(run("model.onnx", **feed), [compute(A, B, W)])
    assert names().endswith(" StatefulPartitionedCall:0")


def test_a_keras_input_is_pinned_under_tensorflows_spelling(sources):
    model = modelport.convert(sources / "model.keras", inputs="a:0[2,5,4,3]")
    assert model.inputs[0].shape == (2, 5, 4, 3)


def test_tfjs(command):
    command("tf2onnx --tfjs tfjs/model.json --output model.onnx")
    assert onnx.load("model.onnx") == modelport.convert("tfjs", opset=15).to_onnx()


def test_pinned_shapes_channels_first_and_a_default_as_an_input(command):
    printed = command(
        "tf2onnx --graphdef tf_model.pb --output model.onnx --outputs output0:0"
        " --inputs input0:0[-1,4,4,3],input1:0[2,4,4,3] --ignore_default gain"
        " --inputs-as-nchw input0:0 --outputs-as-nchw output0:0"
    )
    assert "input1:0  float32 [2, 4, 4, 3]" in printed
    got = run("model.onnx", A.transpose(0, 3, 1, 2), B, np.float32(2))
    assert_same(got, [2 * compute(A, B, W).transpose(0, 3, 1, 2)])


def test_large_model_is_an_archive(command):
    for name in ("model.zip", "again.zip"):
        command(f"tf2onnx --saved-model saved --large_model --output {name}")
    with zipfile.ZipFile("model.zip") as archive:
        assert_same(run(archive.extract("__MODEL_PROTO.onnx"), A, B), [compute(A, B, W)])
    assert Path("model.zip").read_bytes() == Path("again.zip").read_bytes()


def test_tf2onnx_names_the_flags_without_a_meaning(command):
    flags = "--target rs6,--load_op_libraries x.so,--output_frozen_graph f.pb,--continue_on_error"
    flags = f"{flags},--verbose,--debug,--tag serve".split(",")
    before = set(Path().iterdir())
    printed = command(f"tf2onnx --keras model.keras {' '.join(flags)}")
    assert [flag for flag in flags if f"{flag.split()[0]} has no effect" not in printed] == []
    assert "Nothing was written" in printed and set(Path().iterdir()) == before


def test_json(command):
    result = json.loads(command("tf2onnx --saved-model saved --output model.onnx --debug --json"))
    assert (result["files"], result["opset"]) == (["model.onnx"], 15)
    assert result["notes"][0].startswith("--debug has no effect")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tf2onnx --output model.onnx", "one of the arguments --saved-model"),
        ("tf2onnx --saved-model saved --concrete_function 0", "Choose with --signature_def"),
        ("x2paddle --model=tf_model.pb --save_dir=out", "--framework must be one of"),
        ("x2paddle -f caffe -p deploy.prototxt -s out", "needs --weight"),
        ("x2paddle -f onnx -m onnx_model.onnx -s out -isd a=1", "takes shapes by name"),
    ],
)
def test_wrong_usage(command, line, message):
    assert message in command(line, status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tf2onnx --saved-model saved --rename-outputs p,q", "2 names, but the outputs are 'y'"),
        ("tf2onnx --keras model.keras --large_model --output model.keras", "overwrite the source"),
        ("x2paddle --convert_torch_project --project_dir=x --save_dir=out", "torch.export.save"),
        ("x2paddle -f caffe -p model.keras -w x -s out", "is no Caffe network"),
    ],
)
def test_refusals(command, line, message):
    with pytest.raises(modelport.ModelportError, match=message):
        command(line)


def test_a_refusal_of_a_project_is_json_too(capsys):
    with pytest.raises(modelport.ModelportError):
        cli.run(shlex.split("x2paddle -tp -s out --json"))
    assert "torch.export.save" in json.loads(capsys.readouterr().out)["error"]


def run_code(folder, *arrays):
    import paddle

    return runpy.run_path(f"{folder}/x2paddle_code.py")["main"](*map(paddle.to_tensor, arrays))


def test_x2paddle_writes_the_folder_that_scripts_expect(command):
    import paddle

    command("x2paddle --framework=tensorflow --model=tf_model.pb --save_dir=pd_model")
    assert_same(run_code("pd_model", A, B).numpy(), compute(A, B, W))
    exported = paddle.jit.load("pd_model/inference_model/model")
    assert_same(exported(paddle.to_tensor(A), paddle.to_tensor(B)).numpy(), compute(A, B, W))
    assert Path("pd_model/model.pdparams").is_file()


@contextmanager
def without_paddle():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "paddle", None)
        yield


def test_x2paddle_from_onnx_into_the_sources_own_folder(command):
    with without_paddle():
        printed = command(
            "x2paddle --framework=onnx --model=onnx_model.onnx --save_dir=. --to_lite=False -d"
            " --input_shape_dict=\"{'a': [2, 4, 4, 3]}\""
        )
    assert "a  float32 [2, 4, 4, 3]" in printed
    assert "--define_input_shape has no effect" in printed
    assert "inference_model/ was not written" in printed
    assert_same(run_code(".", A, B).numpy(), compute(A, B, W))


def test_x2paddle_from_caffe(command):
    from modelport.sources.caffe.weights import classes

    Path("deploy.prototxt").write_text(
        'input: "x" input_shape { dim: [2, 3, 4, 4] }'
        'layer { name: "gain" type: "Scale" bottom: "x" top: "y" }'
    )
    layer = {"name": b"gain", "blobs": [{"shape": {"dim": [3]}, "data": [W.tobytes()]}]}
    Path("deploy.caffemodel").write_bytes(classes()["Net"](layer=[layer]).SerializeToString())
    with without_paddle():
        command(
            "x2paddle --framework=caffe --prototxt=deploy.prototxt --weight=deploy.caffemodel"
            " --save_dir=pd_model"
        )
    x = floats(2, 3, 4, 4)
    assert_same(run_code("pd_model", x).numpy(), x * W[:, None, None])
