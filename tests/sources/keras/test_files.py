"""Files that are damaged, incomplete or hostile."""

import json
import shutil
import zipfile

import h5py
import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from tests.sources.keras.helpers import check, model_of, saved
from tests.support import floats

X = floats(2, 3, 4)
KERNEL = "model_weights/dense/dense/kernel"


@pytest.fixture(scope="module")
def model():
    def build(x):
        y = keras.layers.Bidirectional(keras.layers.GRU(2))(
            keras.layers.Dense(4, name="dense")(x) + x
        )
        return keras.Sequential([keras.layers.BatchNormalization()])(y)

    return model_of(keras, build, [X])


@pytest.fixture(scope="module")
def files(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    return {form: saved(model, folder / f"m.{form}") for form in ("keras", "h5")}


def refused(path, message):
    with pytest.raises(modelport.ModelportError, match=message):
        modelport.convert(path).to_onnx()


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, content, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


def test_half_a_model(model, files, tmp_path):
    model.save_weights(tmp_path / "m.weights.h5")
    refused(tmp_path / "m.weights.h5", "holds only weights")
    (tmp_path / "m.json").write_text(model.to_json())
    refused(tmp_path / "m.json", "architecture but no weights")
    content = members(files["keras"])
    del content["model.weights.h5"]
    refused(zipped(tmp_path / "m.keras", content), r"lacks model\.weights\.h5")


def test_recompressed_files(model, files, tmp_path):
    check(model, [X], zipped(tmp_path / "m.keras", members(files["keras"]), zipfile.ZIP_DEFLATED))
    with h5py.File(shutil.copy(files["h5"], tmp_path), "r+") as file:
        values = file.pop(KERNEL)[()]
        file.create_dataset(KERNEL, data=values.astype(">f4"), compression="gzip")
    check(model, [X], tmp_path / "m.h5")


def virtual(file, other):
    layout = h5py.VirtualLayout((4, 4), "f4")
    layout[:] = h5py.VirtualSource(other, "w", (4, 4))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (lambda f, other: f.__setitem__(KERNEL, h5py.ExternalLink(other, "w")), "is a link"),
        (lambda f, other: f.__setitem__(KERNEL, h5py.SoftLink(f"/{KERNEL}")), "is a link"),
        (virtual, "virtual dataset"),
        (
            lambda f, other: f.create_dataset(KERNEL, (4, 4), "f4", external=[(other, 0, 64)]),
            "another file",
        ),
        (
            lambda f, other: f.create_dataset(KERNEL, (2**20, 2**20), "f4", chunks=(9, 9)),
            "unpacks to",
        ),
        (lambda f, other: f.create_dataset(KERNEL, data=floats(5, 4)), "do not fit"),
        (lambda f, other: None, "damaged"),
    ],
)
def test_weights_that_keras_never_writes(replace, message, files, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["w"] = floats(4, 4)
    with h5py.File(shutil.copy(files["h5"], tmp_path), "r+") as file:
        del file[KERNEL]
        replace(file, str(tmp_path / "other.h5"))
    refused(tmp_path / "m.h5", message)


def test_zip_bomb(files, tmp_path):
    content = members(files["keras"]) | {"model.weights.h5": bytes(2**26)}
    refused(zipped(tmp_path / "m.keras", content, zipfile.ZIP_DEFLATED), "would unpack to")


@pytest.mark.parametrize("form", ["keras", "h5"])
def test_cut_short(form, files, tmp_path):
    content = files[form].read_bytes()
    (tmp_path / "m").write_bytes(content[: len(content) * 3 // 4])
    refused(tmp_path / "m", "cut short")


def test_a_changed_weight_fails_the_archives_checksum(model, files, tmp_path):
    weight = np.asarray(model.get_layer("dense").kernel).tobytes()
    (tmp_path / "m.keras").write_bytes(
        files["keras"].read_bytes().replace(weight, bytes(len(weight)))
    )
    refused(tmp_path / "m.keras", "CRC")


def with_config(files, folder, change):
    content = members(files["keras"])
    config = json.loads(content["config.json"])
    return zipped(
        folder / "m.keras", content | {"config.json": json.dumps(change(config) or config)}
    )


def test_configurations_that_make_no_model(files, tmp_path):
    def cycle(config):
        config["config"]["layers"][1]["inbound_nodes"][0]["args"][0]["config"]["keras_history"][
            0
        ] = "dense"

    def nested(config):
        for _ in range(60):
            config = {"class_name": "Sequential", "config": {"layers": [config]}}
        return config

    def doubling(config):
        for depth in range(20):
            config["shared_object_id"] = depth
            again = {**config, "config": {"name": config["config"]["name"]}}
            config = {
                "class_name": "Sequential",
                "config": {"name": "s", "layers": [config, again]},
            }
        return config

    refused(with_config(files, tmp_path, cycle), "feeds itself")
    refused(with_config(files, tmp_path, nested), "nested more than")
    refused(with_config(files, tmp_path, doubling), "calls its layers more than")
    new_setting = lambda config: config["config"]["layers"][1]["config"].update(twist=1)  # noqa: E731
    refused(with_config(files, tmp_path, new_setting), "Dense at 'dense': the attribute 'twist'")


@pytest.mark.parametrize("name", ["flaot32", "floa\udcf832", "f4,(", "(-1,)f4"])
def test_a_misspelt_type(name, files, tmp_path):
    def misspell(config):
        config["config"]["layers"][0]["config"]["dtype"] = name

    refused(with_config(files, tmp_path, misspell), "the type .* has no ONNX form")


def places(nest):
    items = (
        nest.items()
        if isinstance(nest, dict)
        else enumerate(nest)
        if isinstance(nest, list)
        else ()
    )
    for key, item in items:
        if not str(key).endswith(("initializer", "regularizer", "constraint")):
            yield nest, key
            yield from places(item)


@settings(max_examples=200)
@given(st.data())
def test_any_damaged_configuration_gives_an_error_or_a_model(files, tmp_path, data):
    def change(config):
        options = list(places(config))
        nest, key = options[data.draw(st.integers(0, len(options) - 1))]
        nest[key] = data.draw(st.sampled_from([None, -1, 2**40, "x", [], {}, [[1]], 0.5]))

    try:
        graph = modelport.convert(with_config(files, tmp_path, change)).to_onnx().graph
    except modelport.ModelportError as error:
        assert str(error)
    else:
        assert graph.output
