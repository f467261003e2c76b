import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from tests.support import assert_same, operators, run

FIXTURES = Path(__file__).with_name("fixtures")
NAMES = sorted(folder.name for folder in FIXTURES.iterdir())


def check(folder, source=None):
    data, model = np.load(folder / "data.npz"), modelport.convert(source or folder)
    inputs = {key.removeprefix("in_"): data[key] for key in data if key.startswith("in_")}
    assert [port.name for port in model.inputs] == sorted(inputs)
    assert_same(run(model, **inputs), [data[f"out_{port.name}"] for port in model.outputs])
    return model


@pytest.fixture(params=["graph-cnn", "layers-cnn"])
def folder(request, tmp_path):
    return shutil.copytree(FIXTURES / request.param, tmp_path / "model")


def edit(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def refused(folder, message):
    with pytest.raises(modelport.ModelportError, match=message):
        modelport.convert(folder)


@pytest.mark.parametrize("name", NAMES)
def test_models_agree_with_their_sources(name):
    check(FIXTURES / name, FIXTURES / name / "model.json")


def test_the_converters_fused_operators_come_apart():
    text = (FIXTURES / "graph-cnn/model.json").read_text()
    assert all(
        name in text for name in ("_FusedConv2D", "FusedDepthwiseConv2dNative", "_FusedMatMul")
    )
    assert operators(check(FIXTURES / "graph-cnn")).keys() >= {"Conv", "PRelu", "Gemm"}


def test_json_as_an_editor_saves_it(folder):
    text = json.dumps(json.loads((folder / "model.json").read_text()), indent=2)
    (folder / "model.json").write_text(text, "utf-8-sig", newline="\r\n")
    check(folder)


def test_missing_shard(folder):
    next(folder.glob("*shard2of*")).unlink()
    refused(folder, r"needs 'group1-shard2of\d\.bin', which is missing")


@pytest.mark.parametrize(("change", "message"), [(-4, "cut short"), (4, "different models")])
def test_shard_of_another_size(folder, change, message):
    shard = next(folder.glob("*shard1of*"))
    shard.write_bytes(bytes(shard.stat().st_size + change))
    refused(folder, message)


def test_shard_outside_the_folder(folder):
    (folder.parent / "secret.bin").write_bytes(bytes(700))
    edit(folder, lambda model: model["weightsManifest"][0]["paths"].__setitem__(0, "../secret.bin"))
    refused(folder, "leads outside its folder")


def test_half_a_model(folder):
    edit(folder, lambda model: model["weightsManifest"].clear())
    refused(folder, "not in the weightsManifest|but the file holds 0")
    edit(folder, lambda model: model.update(modelTopology=None))
    refused(folder, "holds only weights")


def test_infinity_for_a_type(tmp_path):
    folder = shutil.copytree(FIXTURES / "graph-cnn", tmp_path / "model")
    attributes = {"dtype": {"type": float("inf")}}
    edit(folder, lambda model: model["modelTopology"]["node"][-1]["attr"].update(attributes))
    refused(folder, "the graph in .* is damaged")


@settings(max_examples=150)
@given(st.data())
def test_any_damage_gives_an_error_or_a_model(tmp_path, data):
    folder = shutil.copytree(
        FIXTURES / data.draw(st.sampled_from(NAMES)), tmp_path, dirs_exist_ok=True
    )

    def change(nest):
        while True:
            key = data.draw(
                st.sampled_from(list(nest) if isinstance(nest, dict) else range(len(nest)))
            )
            if not (
                isinstance(nest[key], (dict, list)) and nest[key] and data.draw(st.integers(0, 5))
            ):
                nest[key] = data.draw(st.sampled_from([None, -1, 2**40, "x", [], {}, [[1]]]))
                return
            nest = nest[key]

    edit(folder, change)
    try:
        graph = modelport.convert(folder).to_onnx().graph
    except modelport.ModelportError as error:
        assert str(error)
    else:
        assert graph.output
