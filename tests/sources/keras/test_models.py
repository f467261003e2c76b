"""Whole models: their containers, their structure, their options and their code."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras.src.applications import convnext, inception_resnet_v2

import modelport
from tests.sources.keras.helpers import PACKAGES, check, model_of, predict, saved, shaken, tokens
from tests.support import assert_same, floats, operators, run

each_keras = pytest.mark.parametrize("k", PACKAGES.values(), ids=PACKAGES)
each_form = pytest.mark.parametrize("form", ["m.keras", "m.h5", "live"])
X = floats(3, 4)


def source_of(model, form, folder):
    return model if form == "live" else saved(model, folder / form)


def names(ports):
    return [port.name for port in ports]


@each_keras
@each_form
def test_nested_shared_and_frozen_layers(k, form, tmp_path):
    layers = k.layers
    shared, frozen = layers.Dense(4, "tanh"), layers.Dense(4, trainable=False)
    core = k.Sequential([k.Input((4,)), frozen, layers.BatchNormalization(), shared])
    a, z = k.Input((4,)), k.Input((4,))
    pair = k.Model([a, z], [core(a), layers.Dense(4)(core(shared(z)))], name="pair")
    right, left = k.Input((4,), name="right"), k.Input((4,), name="left")
    one, other = pair(pair([right, left])[::-1])
    model = shaken(k.Model([right, left], [layers.Add(name="sum")([one, shared(left)]), other]))
    converted = check(model, [X, -X], source_of(model, form, tmp_path))
    assert (names(converted.inputs), names(converted.outputs)) == (
        ["right", "left"],
        ["sum", "pair"],
    )


@each_keras
@each_form
def test_sequential_without_an_input_layer(k, form, tmp_path):
    inner = k.layers.SpectralNormalization(k.layers.Dense(2, k.layers.LeakyReLU(0.4)))
    model = k.Sequential([k.layers.Dense(3, name="first"), inner])
    model(X)
    converted = check(shaken(model), [X], source_of(model, form, tmp_path))
    assert len(converted.inputs) == 1


@each_keras
def test_dicts_of_inputs_and_outputs(k, tmp_path):
    z, a = k.Input((4,), name="z"), k.Input((4,), name="a")
    inner = k.Model({"z": z, "a": a}, {"q": k.layers.Subtract()([z, a]), "p": k.layers.Dense(4)(a)})
    u, v = k.Input((4,), name="u"), k.Input((4,), name="v")
    results = inner({"z": u, "a": v})
    model = k.Model({"v": v, "u": u}, k.layers.Concatenate()([results["q"], results["p"]]))
    converted = modelport.convert(saved(model, tmp_path / "m.h5"))
    assert_same(run(converted, u=X, v=-X), [np.asarray(model({"u": X, "v": -X}))])


def test_unpacked_folder_and_converting_without_keras(tmp_path):
    model = model_of(keras, keras.layers.Dense(2), [X])
    model.save(tmp_path / "folder", zipped=False)
    check(model, [X], tmp_path / "folder")
    code = (
        "import sys, modelport; modelport.convert(sys.argv[1]).to_onnx();"
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, saved(model, tmp_path / "m.keras")], check=True)


@pytest.mark.parametrize(("policy", "atol"), [("mixed_float16", 1e-2), ("float64", 1e-5)])
def test_dtype_policies(policy, atol, tmp_path):
    def build(x):
        for kind, args in (("Dense", [4]), ("BatchNormalization", []), ("LayerNormalization", [])):
            x = getattr(keras.layers, kind)(*args, dtype=policy)(x)
        return x

    model = model_of(keras, build, [X])
    check(model, [X], saved(model, tmp_path / "m.keras"), atol=atol)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "bfloat16"])
def test_bfloat16_layers_stay_within_their_own_rounding(policy, tmp_path):
    model = model_of(keras, keras.layers.Dense(4, dtype=policy), [X])
    [got] = run(modelport.convert(saved(model, tmp_path / "m.keras")), X)
    want = predict(model, [X])[0].astype(np.float32)
    assert_same(got, want, 0, 2 * 2**-8 * np.abs(want).max())


def test_a_cast_to_bfloat16_rounds():
    check(
        model_of(keras, lambda x: keras.ops.cast(keras.ops.cast(x, "bfloat16"), "float32"), [X]),
        [X],
    )


def test_a_term_outside_a_closed_vocabulary_stops_the_run():
    known = np.array([[7, 3]])
    model = model_of(
        keras, keras.layers.IntegerLookup(vocabulary=[3, 7], num_oov_indices=0), [known]
    )
    converted = check(model, [known])
    with pytest.raises(Exception, match="out of data bounds"):
        run(converted, known + 1)


@each_keras
@pytest.mark.parametrize("family", ["resnet50", "densenet", "mobilenet_v2"])
def test_preprocessing_of_applications(k, family, tmp_path):
    images = [np.abs(floats(2, 4, 4, 3)) * 99]
    model = model_of(k, getattr(k.applications, family).preprocess_input, images)
    check(model, images, saved(model, tmp_path / "m.h5"))


def test_bounding_boxes_are_refused(tmp_path):
    def build(images, boxes, labels):
        layer = keras.layers.MaxNumBoundingBoxes(5, bounding_box_format="xyxy")
        return layer({"images": images, "bounding_boxes": {"boxes": boxes, "labels": labels}})

    model = model_of(keras, build, [floats(2, 4, 4, 3), floats(2, 3, 4), floats(2, 3)])
    with pytest.raises(modelport.ModelportError, match="bounding boxes"):
        modelport.convert(saved(model, tmp_path / "m.keras"))


def test_int8_layers_and_lora(tmp_path):
    model = model_of(
        keras, lambda ids: keras.layers.Dense(3)(keras.layers.Embedding(6, 8)(ids)), [tokens()]
    )
    model.layers[-1].enable_lora(2)
    check(shaken(model), [tokens()], saved(model, tmp_path / "lora.keras"))
    model = keras.saving.load_model(tmp_path / "lora.keras")
    model.quantize("int8")
    assert operators(check(model, [tokens()], saved(model, tmp_path / "m.keras")))["MatMulInteger"]


@each_keras
@pytest.mark.parametrize("form", ["m.keras", "live"])
def test_adapted_preprocessing(k, form, tmp_path):
    texts = np.array([["b a b"], ["c, B"], ["d"]], object)
    numbers = np.array([[5], [7], [5]])
    steps = [k.layers.TextVectorization(), k.layers.TextVectorization(5, output_mode="tf_idf")]
    steps += [k.layers.StringLookup(mask_token=""), k.layers.IntegerLookup()]
    for step in steps:
        step.adapt((numbers if step is steps[-1] else texts)[:2])
    text, number = k.Input((1,), dtype="string"), k.Input((1,), dtype="int64")
    model = k.Model([text, number], [*(step(text) for step in steps[:-1]), steps[-1](number)])
    check(model, [texts, numbers + 2], source_of(model, form, tmp_path))


def test_pipeline_and_the_layers_of_applications(tmp_path):
    def build(x):
        steps = [
            keras.layers.Rescaling(0.5),
            keras.layers.Equalization(bins=2),
            keras.layers.Normalization(),
        ]
        y = convnext.StochasticDepth(0.5)(
            convnext.LayerScale(0.1, 3)(keras.layers.Pipeline(steps)(x))
        )
        return inception_resnet_v2.CustomScaleLayer(0.2)([x, y])

    arrays = [floats(2, 4, 4, 3)]
    model = model_of(keras, build, arrays)
    model.layers[1].layers[-1].finalize_state()
    check(model, arrays, saved(model, tmp_path / "m.keras"))


def test_operators_as_tensorflow_2_3_stored_them(tmp_path):
    path = saved(model_of(tf_keras, lambda x: x * 2.0, [X]), tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        layer = config["config"]["layers"][1]
        node = {
            "name": "sub",
            "op": "Sub",
            "input": ["c", "x0"],
            "attr": {"T": {"type": "DT_FLOAT"}},
        }
        layer.update(class_name="TensorFlowOpLayer", inbound_nodes=[[["x0", 0, 0, {}]]])
        layer["config"] = {"name": layer["name"], "node_def": node, "constants": {"0": 2.5}}
        file.attrs["model_config"] = json.dumps(config)
    check(tf_keras.models.load_model(path), [X], path)


def test_file_as_keras_2_2_wrote_it(tmp_path):
    layers = tf_keras.layers
    steps = [layers.Dense(3, input_shape=(4,)), layers.BatchNormalization(), layers.ReLU(0.5)]
    model = shaken(tf_keras.Sequential(steps))
    path = saved(model, tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:
        entries = json.loads(file.attrs["model_config"])["config"]["layers"][1:]
        entries[1]["class_name"] = "BatchNormalizationV1"
        entries[2]["config"]["max_value"] = {"type": "ndarray", "value": 0.5}
        config = json.dumps({"class_name": "Sequential", "config": entries})
        file.attrs.update(model_config=np.bytes_(config), keras_version=np.bytes_("2.2.0"))
    assert names(check(model, [X], path).inputs) == [f"{steps[0].name}_input"]


@each_keras
def test_dropout_that_stays_active(k):
    model = model_of(
        k, lambda x: k.layers.Dropout(0.5)(x, training=True), [np.ones((1, 999), np.float32)]
    )
    for y in (
        run(modelport.convert(model), np.ones((1, 999), np.float32)),
        predict(model, [np.ones((1, 999))]),
    ):
        assert set(np.unique(y)) == {0, 2}


def test_cutting_and_pinning(tmp_path):
    def build(ids):
        x = keras.layers.Embedding(6, 4, mask_zero=True, name="embed")(ids)
        y = keras.layers.Lambda(keras.ops.sin, name="code")(keras.layers.GRU(4, name="gru")(x))
        return keras.layers.Dense(2, name="head")(y)

    model = model_of(keras, build, [tokens()], free=(0, 1))
    path, layer = saved(model, tmp_path / "m.keras"), model.get_layer
    front = modelport.convert(path, inputs="x0[N,5]", outputs="gru,embed")
    assert (front.inputs[0].shape, names(front.outputs)) == (("N", 5), ["gru", "embed"])
    states, embedded = run(front, tokens())
    middle = modelport.convert(path, inputs="embed", outputs="gru")
    assert_same(run(middle, embed=embedded, embed_mask=tokens() > 0), [states])
    assert_same(run(modelport.convert(path, inputs="code"), X), [np.asarray(layer("head")(X))])
    with pytest.raises(modelport.ModelportError, match=r"named 'heed'.*'head'"):
        modelport.convert(path, outputs="heed")


@keras.saving.register_keras_serializable("tests")
class Attention(keras.layers.Layer):
    """Has the name of a built-in layer."""

    def __init__(self, power=2.0, **kwargs):
        super().__init__(**kwargs)
        self.power = power

    def build(self, shape):
        self.gain = self.add_weight((shape[-1],))

    def call(self, x):
        return x**self.power * self.gain

    def get_config(self):
        return {**super().get_config(), "power": self.power}


def with_code():
    inner = keras.Sequential(
        [keras.layers.Dense(4), Attention(name="mine"), keras.layers.Dense(3)], name="inner"
    )
    return model_of(
        keras, lambda x: keras.layers.Lambda(lambda y: y + 1, name="Code")(inner(x)), [X]
    )


@pytest.mark.parametrize("form", ["m.keras", "m.h5"])
def test_custom_code_is_refused_registered_or_traced(form, tmp_path):
    model = with_code()
    path = saved(model, tmp_path / form)
    with pytest.raises(modelport.UnsupportedError, match=r"modelport\.register.*--trust") as caught:
        modelport.convert(path)
    assert [(r.operator, r.layer) for r in caught.value.refusals] == [
        ("Attention", "inner/mine"),
        ("Lambda", "Code"),
    ]
    traced = check(model, [X], path, trust=True, inputs="x0[3,4]")
    assert (names(traced.inputs), names(traced.outputs), traced.inputs[0].shape) == (
        ["x0"],
        ["Code"],
        (3, 4),
    )
    modelport.register("keras", "Attention")(
        lambda b, x, *, weights, power: b.Pow(x, power) * weights[0]
    )
    modelport.register("keras", "Code")(lambda b, x: x + 1)
    check(model, [X], path)
    check(model, [X])


def test_a_custom_layer_says_what_it_does_with_a_mask(tmp_path):
    def build(ids):
        mine = Attention()
        mine.supports_masking = True
        return keras.layers.GRU(2)(mine(keras.layers.Embedding(6, 4, mask_zero=True)(ids)))

    model = model_of(keras, build, [tokens()])
    path = saved(model, tmp_path / "m.keras")
    modelport.register("keras", "Attention")(
        lambda b, x, *, weights, power: b.Pow(x, power) * weights[0]
    )
    with pytest.raises(modelport.UnsupportedError, match="its input has a mask"):
        modelport.convert(path)

    @modelport.register("keras", "Attention")
    def keeping(b, x, *, weights, power, mask, with_mask):
        return with_mask(b.Pow(x, power) * weights[0], mask)

    check(model, [tokens()], path)


def test_custom_activation(tmp_path):
    def cube(x):
        return x * x * x

    model = model_of(keras, keras.layers.Dense(2, cube), [X])
    path = saved(model, tmp_path / "m.keras")
    with pytest.raises(modelport.UnsupportedError, match="activation 'cube' is Python code"):
        modelport.convert(path)
    modelport.register("keras", "cube")(lambda b, x: cube(x))
    check(model, [X], path)


@each_keras
def test_live_subclassed_model_is_traced(k):
    class Net(k.Model):
        def __init__(self):
            super().__init__()
            self.dense = k.layers.Dense(2)

        def call(self, inputs):
            return {"y": self.dense(inputs["b"]) * tf.cast(inputs["a"], "float32")}

    model, sample = Net(), {"b": X, "a": np.array([[1], [2], [3]], np.int32)}
    want = model(sample)["y"].numpy()
    converted = modelport.convert(model, sample=sample)
    assert (names(converted.inputs), names(converted.outputs)) == (["a", "b"], ["y"])
    assert_same(run(converted, **sample), [want])


def test_attention_has_the_form_that_runtimes_fuse():
    arrays = [floats(2, 5, 8)]
    model = model_of(keras, lambda x: keras.layers.MultiHeadAttention(2, 4)(x, x), arrays, (0, 1))
    counts = {"MatMul": 6, "Add": 4, "Reshape": 4, "Transpose": 4, "Div": 1, "Softmax": 1}
    assert operators(check(model, arrays)) == counts


def test_example(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/keras_custom_layer.py"))
    assert "agrees" in capsys.readouterr().out
