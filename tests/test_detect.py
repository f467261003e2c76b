import pickle
import zipfile

import onnx
import pytest

from modelport import ModelportError
from modelport.catalog.detection import detect
from modelport.sources.tensorflow import messages

ONNX = onnx.ModelProto(ir_version=10, producer_name="maker")
GRAPH = messages.GraphDef(node=[{"name": "x", "op": "Placeholder"}])
BINARY = [
    ("onnx", ONNX.SerializeToString()),
    ("tensorflow", GRAPH.SerializeToString()),
    ("keras", b"\x89HDF\r\n\x1a\n\0"),
    ("tflite", b"\x1c\0\0\0TFL3"),
    ("catboost", b"CBM1\0"),
    ("xgboost", b"{L\0\0\0\0\0\0\0\x07learner"),
    ("sklearn", pickle.dumps({})),
]
TEXT = [
    ("lightgbm", "tree\nversion=v4\n"),
    ("libsvm", "svm_type c_svc\n"),
    ("tfjs", '{\n"modelTopology": {"class_name": "Model"}}'),
    ("xgboost", '{\n"learner": {}}'),
    ("catboost", '{\n"oblivious_trees": []}'),
    ("tensorflow", '# a graph\n  node {\n  input: "x"\n}'),
    ("caffe", '# node {\nname: "net"\nlayer {\n}'),
    ("caffe", 'name: "net"\n\tinput: "data"\n'),
]


@pytest.mark.parametrize(("name", "content"), BINARY)
def test_the_content_decides_and_not_the_name(tmp_path, name, content):
    (tmp_path / "model.json").write_bytes(content)
    assert detect(tmp_path / "model.json").name == name


@pytest.mark.parametrize(("name", "text"), TEXT)
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("ascii", "\r")]
)
def test_text_as_any_editor_saves_it(tmp_path, name, text, encoding, end):
    (tmp_path / "model").write_text(text, encoding, newline=end)
    assert detect(tmp_path / "model").name == name


@pytest.mark.parametrize(
    ("member", "name"), [("config.json", "keras"), ("model.ini", "h2o"), ("schema.json", "sklearn")]
)
def test_archives(tmp_path, member, name):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr(member, "")
    assert detect(tmp_path / "model").name == name


@pytest.mark.parametrize(
    ("member", "name"),
    [("saved_model.pb", "tensorflow"), ("Manifest.json", "coreml"), ("metadata", "sparkml")],
)
def test_folders(tmp_path, member, name):
    (tmp_path / member).touch()
    assert detect(tmp_path).name == name


def test_a_checkpoints_prefix_and_a_folder_of_versions(tmp_path):
    (tmp_path / "3").mkdir()
    (tmp_path / "3/saved_model.pb").touch()
    with pytest.raises(ModelportError, match="holds models in '3'"):
        detect(tmp_path)
    (tmp_path / "model.ckpt.meta").touch()
    assert detect(tmp_path / "model.ckpt").name == "tensorflow"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n<!DOCTYPE html><html>", "a web page"),
        ("tree\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_files_that_are_something_else(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelportError, match=message):
        detect(tmp_path / "model")


def test_live_objects():
    assert detect(ONNX).name == "onnx"
    with pytest.raises(ModelportError, match="type 'dict' is no model"):
        detect({})
