"""Whole neural networks: images, classifiers, sequences, weights, cuts and damage."""

import numpy as np
import pytest
from coremltools.models.neural_network import quantization_utils
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import modelport
from modelport import ModelportError
from modelport.sources.coreml.common import unpack_bits
from tests.sources.coreml import references as ref
from tests.sources.coreml.cases.common import LSTM, M, X
from tests.sources.coreml.cases.layers import DENSE, SIZES, USUAL, conv, deconv, lstm_gates
from tests.sources.coreml.models import array, compute, ct, layer, network, spec, typed
from tests.support import assert_same, floats, operators, run

pytestmark = pytest.mark.filterwarnings("ignore")

PIXELS = abs(floats(2, 3, 2, 2)) * 80
W = floats(3, 12) / 100


def shapes(values):
    return {
        v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values
    }


def classifier(preprocessing, colours="BGR", **image):
    layers = [
        layer("innerProduct", {"inputChannels": 12, "outputChannels": 3, "weights": W}, "x", "a"),
        layer("activation", {"ReLU": {}}, "a", "b"),
        layer("softmax", {}, "b", "c"),
    ]
    return spec(
        "neuralNetworkClassifier",
        {
            "layers": layers,
            "preprocessing": [{"featureName": "x", **preprocessing}],
            "int64ClassLabels": {"vector": [7, 5, 9]},
        },
        [typed("x", "image", width=2, height=2, colorSpace=colours, **image)],
        [typed("p", "dictionary", int64KeyType={}), typed("label", "int64")],
        predictedFeatureName="label",
        predictedProbabilitiesName="p",
    )


SCALER = {"scaler": {"channelScale": 0.5, "redBias": 1, "greenBias": 20, "blueBias": -30}}


@pytest.mark.parametrize(
    ("preprocessing", "colours", "seen"),
    [
        (SCALER, "RGB", PIXELS / 2 + np.float32([1, 20, -30])[:, None, None]),
        (SCALER, "BGR", PIXELS / 2 + np.float32([-30, 20, 1])[:, None, None]),
        ({"meanImage": {"meanImage": PIXELS[0].ravel().tolist()}}, "RGB", PIXELS - PIXELS[0]),
    ],
)
def test_an_image_classifier(preprocessing, colours, seen):
    want = softmax(np.maximum(seen.reshape(2, -1) @ W.T, 0), 1)
    model = modelport.convert(classifier(preprocessing, colours))
    assert_same(run(model, PIXELS), [want, np.array([7, 5, 9])[want.argmax(1), None]])
    assert shapes(model.to_onnx().graph.output) == {"p": ["N", 3], "label": ["N", 1]}
    assert not {"Squeeze", "Unsqueeze", "Reshape"} & operators(model).keys()


def test_flexible_sizes_stay_flexible_unless_pinned():
    sizes = {"sizes": [{"width": 2, "height": 2}, {"width": 4, "height": 2}]}
    source = classifier(SCALER, enumeratedSizes=sizes)
    assert shapes(modelport.convert(source).to_onnx().graph.input) == {"x": ["N", 3, 2, "x_dim3"]}
    assert shapes(modelport.convert(source, inputs="x[1,3,2,2]").to_onnx().graph.input) == {
        "x": [1, 3, 2, 2]
    }
    with pytest.raises(ModelportError, match="cannot be"):
        modelport.convert(source, inputs="x[1,3,5,2]")


@pytest.mark.parametrize("mapping", ["RANK5_IMAGE_MAPPING", "RANK4_IMAGE_MAPPING"])
def test_an_image_among_layers_of_any_rank(mapping):
    image = {"width": 2, "height": 2, "colorSpace": "GRAYSCALE"}
    body = {
        "layers": [layer("copy"), layer("getShape", {}, "x", "s")],
        "imageInputShapeMapping": mapping,
    }
    source = spec(
        "neuralNetwork",
        body,
        [typed("x", "image", **image)],
        [typed("y", "image", **image), array("s")],
    )
    shape = np.float32([1] * (int(mapping[4]) - 2) + [2, 2])
    x = np.float32([[[[-3, 0.4], [7.6, 300]]]])
    assert_same(run(modelport.convert(source), x), [np.float32([[[[0, 0], [8, 255]]]]), shape])


def test_a_recurrent_network_takes_a_sequence_and_one_state():
    params = {"hasBiasVectors": True, "sequenceOutput": True, "cellClipThreshold": 50000}
    lstm = {**SIZES, "activations": USUAL, "weightParams": lstm_gates(LSTM), "params": params}
    x, h = floats(5, 3), floats(1, 2)
    inputs = [array("x", [3]), array("h", [2]), array("c", [2])]
    model = modelport.convert(
        network(
            [layer("uniDirectionalLSTM", lstm, "x h c", "y h2 c2")], inputs, "y h2 c2", exact=False
        )
    )
    y, *states = ref.lstm(x[:, None], h, -h, *LSTM)
    assert_same(run(model, x, h, -h), [y[:, 0], *states])
    assert operators(model)["LSTM"] == 1


def test_a_convolution_along_the_sequence():
    layers = [
        layer("permute", {"axis": [3, 1, 2, 0]}, "x", "a"),
        layer("pooling", {"kernelSize": [1, 2], "valid": {}}, "a", "b"),
        layer("permute", {"axis": [3, 1, 2, 0]}, "b"),
    ]
    assert_same(compute(layers, exact=False, x=M), [np.maximum(M[1:], M[:-1])])
    source = network(
        [layer("activation", {"ReLU": {}}, "w", "x"), *layers], [array("w", [4])], exact=False
    )
    assert_same(run(modelport.convert(source, inputs="x[T,4]"), M), [np.maximum(M[1:], M[:-1])])


def test_a_constant_under_the_rank_5_mapping():
    layers = [
        layer("loadConstant", {"shape": [4, 5, 6], "data": X[0]}, "", "c"),
        layer("add", {}, "x c"),
    ]
    assert_same(compute(layers, exact=False, x=X), [X + X[0]])


@pytest.mark.parametrize(
    ("bits", "mode"),
    [
        (16, "linear"),
        (8, "linear_symmetric"),
        (8, "linear"),
        (5, "linear"),
        (1, "linear"),
        (3, "linear_lut"),
    ],
)
def test_weights_that_coremltools_quantised(bits, mode):
    layers = [
        layer("convolution", conv(hasBias=True, bias=floats(6), valid={})),
        layer("convolution", deconv(valid={}, nGroups=1), "x", "z"),
        layer(
            "innerProduct", {"inputChannels": 120, "outputChannels": 3, "weights": DENSE}, "x", "w"
        ),
    ]
    source = network(layers, [array("x", X.shape[1:])], "y z w", exact=False)
    selector = quantization_utils.AdvancedQuantizedLayerSelector([], 0, 0)
    small = quantization_utils.quantize_weights(
        ct.models.MLModel(source), bits, mode, selector=selector
    )
    small = small.get_spec() if hasattr(small, "get_spec") else small
    assert not small.neuralNetwork.layers[1].convolution.weights.floatValue
    got = run(modelport.convert(small), X)
    if bits < 16:
        source = small
        quantization_utils._dequantize_nn_spec(source.neuralNetwork)
        assert source.neuralNetwork.layers[1].convolution.weights.floatValue
    assert_same(got, run(modelport.convert(source), X), atol=1e-4 if bits < 16 else 0.02)


def test_signed_weights():
    codes = np.int8([[-128, 127, 3, -1]])
    source = network(
        [layer("innerProduct", {"inputChannels": 4, "outputChannels": 1})], [array("x", M.shape)]
    )
    weights = source.neuralNetwork.layers[0].innerProduct.weights
    weights.int8RawValue, weights.quantization.numberOfBits = codes.tobytes(), 8
    weights.quantization.linearQuantization.scale.append(0.5)
    assert_same(run(modelport.convert(source), M), [M @ codes.T / 2])


@given(st.integers(1, 8), st.lists(st.integers(0, 255), max_size=30), st.booleans())
def test_unpacking_bits(bits, numbers, high_first):
    order = "big" if high_first else "little"
    want = np.array(numbers, np.uint8) >> (8 - bits)
    digits = np.unpackbits(want[:, None], axis=1, bitorder=order)
    packed = np.packbits(digits[:, -bits:] if high_first else digits[:, :bits], bitorder=order)
    assert_same(unpack_bits(packed, bits, len(want), high_first=high_first), want)


def test_a_custom_layer_is_refused_cut_away_or_added():
    custom = {"className": "Gain", "parameters": {"shift": {"doubleValue": 2}}, "weights": [M[0]]}
    layers = [layer("sin", {}, "x", "a"), layer("custom", custom, "a", "b"), layer("cos", {}, "b")]
    source = network(layers, [array("x", M.shape)])
    with pytest.raises(ModelportError, match=r"Gain at 'custom_b'.*register"):
        modelport.convert(source)
    assert_same(run(modelport.convert(source, outputs="a"), M), [np.sin(M)])
    assert_same(run(modelport.convert(source, inputs="b[N,4]"), M), [np.cos(M)])
    with pytest.raises(ModelportError, match="'q'"):
        modelport.convert(source, outputs="q")
    modelport.register("coreml", "Gain")(lambda b, x, *, shift, weights: x * weights[0] + shift)
    assert_same(run(modelport.convert(source), M), [np.cos(np.sin(M) * M[0] + 2)])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (layer("convolution", conv(outputChannels=2**40)), "weight of 288 bytes does not fit"),
        (layer("convolution", deconv(dilationFactor=[2, 2])), "dilating"),
        (layer("loopBreak", {}, "", "y"), "outside any loop"),
        (layer("sin", {}, "z"), "reads 'z'"),
    ],
)
def test_refusals(entry, message):
    with pytest.raises(ModelportError, match=message):
        compute([entry], x=X)


@settings(max_examples=200)
@given(st.integers(0, 999), st.integers(0, 255), st.booleans())
def test_damage_gives_a_message_or_a_model(tmp_path, at, byte, is_cut):
    data = bytearray(classifier(SCALER).SerializeToString())
    data[at % len(data)] = byte
    (tmp_path / "a.mlmodel").write_bytes(data[: at % len(data) if is_cut else None])
    try:
        model = modelport.convert(tmp_path / "a.mlmodel").to_onnx()
    except ModelportError as error:
        assert str(error)
    else:
        assert model.graph.output
