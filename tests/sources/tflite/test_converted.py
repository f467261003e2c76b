"""Models as TensorFlow's own converter writes them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import TensorProto

import modelport
from tests.sources.keras.helpers import shaken
from tests.sources.tflite.models import assert_close, converted, interpreter_of, invoke, zero_states
from tests.support import assert_same, floats, operators, run

SETS = tf.lite.OpsSet


def lite(function, specs, trackable=None, **settings):
    concrete = tf.function(function).get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [concrete], trackable or tf.Module()
    )
    return configured(converter, **settings)


def configured(converter, ops=None, types=None, sample=None, ports=None, optimize=False):
    if optimize or types or sample is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if sample is not None:
        converter.representative_dataset = lambda: (
            [floats(*sample.shape, seed=n)] for n in range(20)
        )
    if ports:
        converter.inference_input_type = converter.inference_output_type = ports
    converter.target_spec.supported_ops = ops or [SETS.TFLITE_BUILTINS]
    converter.target_spec.supported_types = types or []
    return converter.convert()


@pytest.fixture(scope="module")
def network():
    x = tf_keras.Input((8, 8, 3), 1, name="image")
    layers = tf_keras.layers
    y = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
    y = layers.Add()([y, layers.DepthwiseConv2D(3, padding="same", activation=tf.nn.relu6)(y)])
    y = layers.Conv2DTranspose(4, 2, 2)(layers.MaxPooling2D()(y))
    y = layers.Reshape((32, 16))(layers.Concatenate()([y, layers.Activation("sigmoid")(y)]))
    y = layers.Dense(80)(layers.Dense(6)(y))
    return shaken(
        tf_keras.Model(x, layers.Dense(16, name="scores")(layers.GlobalAveragePooling1D()(y)))
    )


IMAGE = floats(1, 8, 8, 3, seed=3)
INT16 = SETS.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


def from_keras(model, **settings):
    return configured(tf.lite.TFLiteConverter.from_keras_model(model), **settings)


@pytest.mark.parametrize("types", [None, [tf.float16]])
def test_float_models(network, types, tmp_path):
    content = from_keras(network, types=types)
    model = converted(content, tmp_path)
    assert [[port.name for port in ports] for ports in (model.inputs, model.outputs)] == [
        ["image"],
        ["scores"],
    ]
    assert_same(run(model, IMAGE), invoke(interpreter_of(content), [IMAGE]))


def test_dynamic_range_weights_stay_integers(network, tmp_path):
    content = from_keras(network, optimize=True)
    [want] = invoke(interpreter_of(content), [IMAGE])
    for dequantize in (False, True):
        model = converted(content, tmp_path, dequantize=dequantize)
        stored = {weight.data_type for weight in model.to_onnx().graph.initializer}
        assert bool(stored & {TensorProto.INT8, TensorProto.UINT8}) != dequantize
        # TFLite also rounds the activations, to 1/127 of their largest.
        assert_same(run(model, IMAGE), [want], 0, np.abs(want).max() * 2 / 127)


@pytest.mark.parametrize(("ports", "ops"), [(tf.int8, None), (tf.uint8, None), (tf.int16, [INT16])])
def test_integer_models(network, ports, ops, tmp_path):
    content = from_keras(network, sample=IMAGE, ports=ports, ops=ops)
    interpreter = interpreter_of(content, OpResolverType.BUILTIN_REF)
    (scale, zero), (out_scale, out_zero) = (
        details[0]["quantization"]
        for details in (interpreter.get_input_details(), interpreter.get_output_details())
    )
    x = np.clip(np.round(IMAGE / scale + zero), ports.min, ports.max).astype(ports.name)
    [want] = invoke(interpreter, [x])
    # The source's own rounding: how far the interpreter is from the float model.
    steps = np.ceil(np.abs(network(IMAGE) / out_scale + out_zero - want).max())
    for options in ({}, {"optimize": False}, {"opset": 13}):
        assert_close(run(converted(content, tmp_path, **options), x), [want], steps)
    real = converted(content, tmp_path, dequantize=True)
    assert not operators(real).keys() & {"QuantizeLinear", "DequantizeLinear"}
    [got] = run(real, ((x * 1.0 - zero) * scale).astype(np.float32))
    assert np.abs(got / out_scale + out_zero - want).max() <= steps


@pytest.mark.parametrize("quantized", [False, True])
def test_fused_lstm_keeps_its_cell_clip(quantized, tmp_path):
    x = floats(1, 30, 4)
    model = shaken(
        tf_keras.Sequential(
            [tf_keras.Input((30, 4), 1), tf_keras.layers.LSTM(5, return_sequences=True)]
        )
    )
    content = from_keras(model, sample=x if quantized else None)
    interpreter = interpreter_of(content)
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in {o["op_name"] for o in interpreter._get_ops_details()}
    assert_same(
        run(converted(content, tmp_path, zero_state=True), x),
        invoke(interpreter, [x]),
        atol=3 / 127 if quantized else 1e-5,
    )
    interpreter.reset_all_variables()
    streaming = converted(content, tmp_path)
    states = zero_states(streaming, 1)
    for _ in range(2):
        y, *states = run(streaming, x, *states)
        assert_same([y], invoke(interpreter, [x]), atol=3 / 127 if quantized else 1e-5)


def test_flex_operators_and_their_lists(tmp_path):
    model = shaken(
        tf_keras.Sequential(
            [tf_keras.Input((None, 4)), tf_keras.layers.GRU(3, return_sequences=True)]
        )
    )
    model = tf_keras.Model(model.input, tf.math.erf(model.output))
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter._experimental_lower_tensor_list_ops = False
    content = configured(converter, ops=[SETS.TFLITE_BUILTINS, SETS.SELECT_TF_OPS])
    assert b"FlexTensorListSetItem" in content
    assert b"FlexErf" in content
    assert_same(
        run(converted(content, tmp_path), floats(3, 5, 4)), [model(floats(3, 5, 4)).numpy()]
    )


def test_short_time_fourier_transform(tmp_path):
    content = lite(lambda x: tf.abs(tf.signal.stft(x, 16, 4)), [tf.TensorSpec([2, 40])])
    x = floats(2, 40)
    assert_same(run(converted(content, tmp_path), x), invoke(interpreter_of(content), [x]))


def test_quantized_embedding_is_gathered_first(tmp_path):
    table = floats(200, 16)
    content = lite(lambda ids: tf.gather(table, ids), [tf.TensorSpec([3], tf.int32)], optimize=True)
    ids = np.array([7, 0, 199], np.int32)
    model = converted(content, tmp_path)
    assert_same(run(model, ids), invoke(interpreter_of(content), [ids]))
    assert model.to_onnx().graph.node[0].op_type == "Gather"


class Counter(tf.Module):
    def __init__(self):
        self.total, self.gain = tf.Variable([0.0, 0.0], name="total"), tf.Variable(3.0, name="gain")

    @tf.function(
        input_signature=[tf.TensorSpec([2], name="x"), tf.TensorSpec([], tf.int32, name="count")]
    )
    def add(self, x, count):
        for step in tf.range(count):
            if step % 2 == 0:
                self.total.assign(self.total + x * self.gain)
        return {"x": self.total + 0}

    @tf.function(input_signature=[tf.TensorSpec([None], name="z"), tf.TensorSpec([None], name="a")])
    def mix(self, z, a):
        return {"sum": z + a * 2, "difference": z - a}


@pytest.fixture(scope="module")
def signatures(tmp_path_factory):
    module, folder = Counter(), str(tmp_path_factory.mktemp("saved"))
    tf.saved_model.save(module, folder, {"add": module.add, "mix": module.mix})
    return configured(tf.lite.TFLiteConverter.from_saved_model(folder))


def test_signatures(signatures, tmp_path):
    with pytest.raises(modelport.ModelportError, match="--signature: 'add', 'mix'"):
        converted(signatures, tmp_path)
    with pytest.raises(modelport.ModelportError, match="no signature named 'max'"):
        converted(signatures, tmp_path, signature="max")
    model = converted(signatures, tmp_path, signature="mix", inputs="z[3]")
    assert [(port.name, port.shape) for port in model.inputs] == [("a", ("a_dim0",)), ("z", (3,))]
    assert [port.name for port in model.outputs] == ["difference", "sum"]
    a, z = floats(3), floats(3, seed=1)
    assert_same(run(model, a, z), [z - a, z + a * 2])


def test_a_variable_that_changes_inside_control_flow(signatures, tmp_path):
    model = converted(signatures, tmp_path, signature="add")
    assert [port.name for port in model.inputs] == ["count", "x", "total"]
    assert [port.name for port in model.outputs] == ["x_out", "total_out"]
    runner, total = interpreter_of(signatures).get_signature_runner("add"), np.zeros(2, np.float32)
    for count in np.array([3, 0, 2], np.int32):
        y, total = run(model, count, floats(2), total)
        assert_same(y, runner(x=floats(2), count=np.array(count))["x"])


def test_each_operator_of_a_quantized_transformer_block(tmp_path):
    """Steps add up along a chain, so each operator is cut out and fed the interpreter's tensors."""
    x = keras.Input((6, 8), 1)
    y = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(2, 4)(x, x))
    sample = floats(1, 6, 8)
    content = from_keras(shaken(keras.Model(x, keras.layers.Dense(4, "gelu")(y))), sample=sample)
    assert run(converted(content, tmp_path), sample)[0].shape == (1, 6, 4)
    interpreter = Interpreter(model_content=content, experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    invoke(interpreter, [sample])
    names = {tensor["index"]: tensor["name"] for tensor in interpreter.get_tensor_details()}
    computed = {interpreter.get_input_details()[0]["index"]}
    for operator in interpreter._get_ops_details():
        fed = {names[i]: interpreter.get_tensor(i) for i in operator["inputs"] if i in computed}
        [output] = operator["outputs"]
        computed.add(output)
        model = converted(content, tmp_path, inputs=dict.fromkeys(fed), outputs=[names[output]])
        assert_close(run(model, **fed), [interpreter.get_tensor(output)], 1)


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_the_layers_of_a_transformer_are_found_again(package, tmp_path):
    layers, x = package.layers, package.Input((5, 8))
    y = layers.LayerNormalization()(x)
    y = y + layers.MultiHeadAttention(2, 4)(y, y, use_causal_mask=True)
    network = shaken(package.Model(x, layers.LayerNormalization(epsilon=1e-6)(y)))
    (tmp_path / "model.tflite").write_bytes(from_keras(network))
    model, data = modelport.convert(tmp_path / "model.tflite", opset=23), floats(3, 5, 8)
    assert_same(run(model, data), [network(data)])
    found = operators(model)
    assert (found["LayerNormalization"], found["Attention"], found["Transpose"]) == (2, 1, 0)
