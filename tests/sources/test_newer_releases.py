"""A network from a release newer than any tested says so in its summary."""

import json

import h5py
import pytest

import modelport


def keras_file(folder, release):
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 2]}},
        {"class_name": "ReLU", "config": {"name": "relu"}},
    ]
    config = {"class_name": "Sequential", "config": {"name": "net", "layers": layers}}
    with h5py.File(folder / "model.h5", "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version=release)
        file.create_group("model_weights").attrs["layer_names"] = [b"relu"]
        file.create_group("model_weights/relu").attrs["weight_names"] = []
    return folder / "model.h5"


def graph_file(folder, release):
    dtype = "value { type: DT_FLOAT }"
    (folder / "graph.pbtxt").write_text(
        f'node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" {dtype} }} }}\n'
        f'node {{ name: "y" op: "Relu" input: "x" attr {{ key: "T" {dtype} }} }}\n'
        f"versions {{ producer: {release} }}\n"
    )
    return folder / "graph.pbtxt"


def coreml_file(folder, release):
    from coremltools.models import datatypes, neural_network

    x, y = ([(name, datatypes.Array(2))] for name in "xy")
    builder = neural_network.NeuralNetworkBuilder(x, y, disable_rank5_shape_mapping=True)
    builder.add_activation("relu", "RELU", "x", "y")
    builder.spec.specificationVersion = release
    (folder / "model.mlmodel").write_bytes(builder.spec.SerializeToString())
    return folder / "model.mlmodel"


@pytest.mark.parametrize(
    ("write", "tested", "newer"),
    [(keras_file, "3.16.9", "30.1.0"), (graph_file, 2000, 99999), (coreml_file, 4, 99)],
)
def test_the_summary_names_a_newer_release(write, tested, newer, tmp_path):
    for release in (tested, newer):
        notes = modelport.convert(write(tmp_path, release)).save(tmp_path / "model.onnx").notes
        assert any("which is newer" in note for note in notes) == (release == newer)
