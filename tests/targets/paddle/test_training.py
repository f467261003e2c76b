"""A converted model has the source's layers and parameters, and trains as the source does."""

import numpy as np
import pytest

import modelport
from tests.support import assert_same, floats
from tests.targets.cases import recurrent
from tests.targets.paddle.support import kinds, paddle, ported, predict, text_of, trainable


@pytest.fixture(scope="module")
def keras():
    import keras

    keras.utils.set_random_seed(0)
    return keras


def converted(model, folder):
    model.save(folder / "source.keras")
    return ported(folder / "source.keras", folder)


def count(net):
    return sum(int(np.prod(p.shape)) for p in trainable(net).values())


def sgd_step(net, x, y, rate):
    net.train()
    loss = ((net(paddle.to_tensor(x)) - paddle.to_tensor(y)) ** 2).mean()
    net.clear_gradients(set_to_zero=False)
    loss.backward()
    paddle.optimizer.SGD(rate, parameters=net.parameters()).step()
    return loss.item()


def resnet(keras):
    layers = keras.layers

    def unit(x, name, size=3, stride=1):
        x = layers.Conv2D(6, size, stride, "same", use_bias=size == 1, name=f"conv_{name}")(x)
        return layers.BatchNormalization(momentum=0.8, name=f"norm_{name}")(x)

    image = keras.Input((8, 8, 3))
    x = layers.ReLU()(unit(image, "stem"))
    branch = unit(layers.ReLU()(unit(x, "a", stride=2)), "b")
    x = layers.ReLU()(layers.Add()([unit(x, "skip", 1, 2), branch]))
    return keras.Model(image, layers.Dense(4, name="head")(layers.GlobalAveragePooling2D()(x)))


@pytest.mark.parametrize("frozen", [(), ("conv_stem", "norm_stem")])
def test_a_resnet_takes_the_same_step_as_in_keras(keras, frozen, tmp_path):
    model = resnet(keras)
    for name in frozen:
        model.get_layer(name).trainable = False
    net = converted(model, tmp_path)
    assert kinds(net).count("BatchNorm2D") == kinds(net).count("Conv2D") == 4
    assert count(net) == sum(int(np.prod(w.shape)) for w in model.trainable_weights)

    x, y, before = floats(5, 8, 8, 3), floats(5, 4), model.get_layer("conv_a").get_weights()[0]
    model.compile(keras.optimizers.SGD(0.1), "mse", run_eagerly=True)
    assert sgd_step(net, x, y, 0.1) == pytest.approx(float(model.train_on_batch(x, y)), 1e-4)
    assert np.abs(model.get_layer("conv_a").get_weights()[0] - before).max() > 1e-3
    for layer in model.layers:
        if weights := layer.get_weights():
            weights[0] = weights[0].transpose(3, 2, 0, 1) if "conv" in layer.name else weights[0]
            assert_same([p.numpy() for p in getattr(net, layer.name).parameters()], weights)


def test_an_lstm_learns(keras, tmp_path):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            layers.Embedding(11, 5, mask_zero=True),
            layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
            layers.LayerNormalization(),
            layers.GRU(6),
            layers.Dropout(0.01),
            layers.Dense(2),
        ]
    )
    net = converted(model, tmp_path)
    assert kinds(net) == ["Embedding", "LSTM", "LayerNorm", "GRU", "Dropout", "Linear"]
    x, y = np.random.default_rng(0).integers(0, 11, (6, 7), np.int32), floats(6, 2)
    assert_same(predict(net, x), [np.asarray(model(x))])
    paddle.seed(0)
    losses = [sgd_step(net, x, y, 0.1) for _ in range(25)]
    assert losses[-1] < losses[0] / 2
    assert [name for name, p in trainable(net).items() if not p.grad.abs().sum() > 0] == []


@pytest.mark.parametrize(
    "row", [recurrent("GRU"), recurrent("LSTM", clip=3.0), recurrent("RNN", direction="reverse")]
)
def test_every_recurrent_weight_gets_a_gradient(row, tmp_path):
    net = ported(row.model(), tmp_path)
    net.train()
    net(paddle.to_tensor(row.feed[0]))[0].square().sum().backward()
    assert count(net) == sum(x.value.size for x in row.inputs[1:])
    assert all(p.grad.abs().sum() > 0 for p in trainable(net).values())


def test_dropout_acts_only_in_training(tmp_path):
    b = modelport.Builder()
    b.output(b.Dropout(b.input("x", "float32", [4000]), np.float32(0.25)), "y")
    net, ones = ported(b, tmp_path), np.ones(4000, np.float32)
    assert_same(predict(net, ones), [ones])
    net.train()
    assert (predict(net, ones)[0] == 0).mean() == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("second", ["same", "transposed", "gemm"])
def test_tied_weights_stay_tied(second, tmp_path):
    b, matrix, x = modelport.Builder(), floats(3, 3), floats(2, 3)
    w = b.parameter("w", matrix)
    hidden = b.Tanh(b.input("x", "float32", ["N", 3]) @ w)
    uses = {"same": lambda: hidden @ w, "transposed": lambda: hidden @ b.Transpose(w)}
    b.output(uses.get(second, lambda: b.Gemm(hidden, w, transB=1))(), "y")
    net = ported(b, tmp_path)
    assert count(net) == 9
    assert_same(predict(net, x), [np.tanh(x @ matrix) @ (matrix if second == "same" else matrix.T)])


def test_equal_weights_stay_apart_and_buffers_do_not_train(tmp_path):
    b, matrix = modelport.Builder(), floats(3, 3)
    x = b.input("x", "float32", ["N", 3]) - b.buffer("mean", floats(3))
    x = x @ b.parameter("one", matrix) @ b.parameter("two", matrix) @ b.buffer("fixed", matrix)
    b.output(x, "y")
    net = ported(b, tmp_path)
    assert count(net) == 18
    assert [name for name, _ in net.named_buffers()] == ["mean"]


LAYERS = {
    "lstm": lambda layers: layers.LSTM(4),
    "lstm_without_bias": lambda layers: layers.LSTM(4, use_bias=False),
    "lstm_in_a_loop": lambda layers: layers.LSTM(4, activation="softsign"),
    "frozen_lstm": lambda layers: layers.LSTM(4, trainable=False),
    "bidirectional": lambda layers: layers.Bidirectional(layers.SimpleRNN(4)),
    "gru_with_two_biases": lambda layers: layers.GRU(4),
    "gru_with_one_bias": lambda layers: layers.GRU(4, reset_after=False),
    "batch_norm_without_scale": lambda layers: layers.BatchNormalization(scale=False, momentum=0.5),
    "batch_norm_without_bias": lambda layers: layers.BatchNormalization(center=False),
    "layer_norm_without_scale": lambda layers: layers.LayerNormalization(scale=False),
    "frozen_layer_norm": lambda layers: layers.LayerNormalization(
        gamma_initializer="random_normal", trainable=False
    ),
    "instance_norm_without_bias": lambda layers: layers.GroupNormalization(-1, center=False),
    "maximum_of_ties": lambda layers: layers.GlobalMaxPooling1D(),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_takes_the_same_step_as_in_keras(keras, name, tmp_path):
    layers = keras.layers
    middle = LAYERS[name](layers)
    model = keras.Sequential(
        [keras.Input((5, 3)), layers.Dense(3), middle, layers.Flatten(), layers.Dense(2)]
    )
    net = converted(model, tmp_path)
    assert count(net) == sum(int(np.prod(w.shape)) for w in model.trainable_weights)
    x, y = floats(6, 5, 3), floats(6, 2)
    x[:, 3:] = 0  # padding
    model.compile(keras.optimizers.SGD(0.2), "mse", run_eagerly=True)
    model.train_on_batch(x, y)
    sgd_step(net, x, y, 0.2)
    net.eval()
    assert_same(predict(net, x), [np.asarray(model(x))])


@pytest.mark.parametrize(
    "name", ["lstm", "lstm_without_bias", "bidirectional", "gru_with_two_biases"]
)
def test_a_recurrent_layer_that_is_called_twice_stays_tied(keras, name, tmp_path):
    x, layer = keras.Input((5, 3)), LAYERS[name](keras.layers)
    model = keras.Model(x, keras.layers.Add()([layer(x), layer(keras.layers.ReLU()(x))]))
    net = converted(model, tmp_path)
    assert count(net) == model.count_params()


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize("name", ["lstm", "bidirectional"])
def test_a_traced_recurrent_layer_stays_tied_and_frozen(keras, name, is_frozen, tmp_path):
    import tensorflow as tf

    layer, spec = LAYERS[name](keras.layers), tf.TensorSpec([None, 5, 3])
    layer(floats(1, 5, 3))
    layer.trainable = not is_frozen
    module = tf.Module()
    module.weights = [tf.Variable(w.numpy(), not is_frozen) for w in layer.weights]

    def twice(x):
        with keras.StatelessScope(zip(layer.weights, module.weights, strict=True)):
            return layer(x) + layer(tf.nn.relu(x))

    module.serve = tf.function(twice, input_signature=[spec])
    tf.saved_model.save(module, tmp_path / "saved", module.serve)
    net = ported(tmp_path / "saved", tmp_path)
    assert len(kinds(net)) == 1
    assert count(net) == (0 if is_frozen else layer.count_params())


def test_attention_keeps_its_dropout(keras, tmp_path):
    x = keras.Input((5, 4))
    y = keras.layers.MultiHeadAttention(2, 2, dropout=0.25)(x, x)
    net = converted(keras.Model(x, keras.layers.Attention(dropout=0.5)([y, y])), tmp_path)
    assert [layer.p for layer in net.sublayers() if type(layer).__name__ == "Dropout"] == [0.5]
    assert "dropout_p=0.25" in text_of(net)


def test_spatial_dropout_drops_whole_channels(keras, tmp_path):
    model = keras.Sequential([keras.Input((3, 3, 40)), keras.layers.SpatialDropout2D(0.5)])
    net, ones = converted(model, tmp_path), np.ones((5, 3, 3, 40), np.float32)
    assert_same(predict(net, ones), [ones])
    net.train()
    [y] = predict(net, ones)
    assert (y == y[:, :1, :1]).all()
    assert set(y.ravel()) == {0, 2}
    assert (y[0] != y[1]).any()


def test_a_stopped_gradient_stays_stopped(keras, tmp_path):
    x = keras.Input((3,))
    hidden = keras.layers.Dense(3, name="hidden")(x)
    model = keras.Model(x, keras.layers.Dense(2)(hidden * keras.ops.stop_gradient(hidden)))
    net, x, y = converted(model, tmp_path), floats(4, 3), floats(4, 2)
    model.compile(keras.optimizers.SGD(0.1), "mse", run_eagerly=True)
    model.train_on_batch(x, y)
    sgd_step(net, x, y, 0.1)
    assert_same([net.hidden.weight.numpy()], model.get_layer("hidden").get_weights()[:1])


@pytest.mark.parametrize("shape", [(2, 2, 3), (2, 3)])
def test_keras_2_corrects_the_variance_of_images_only(shape, tmp_path):
    import tf_keras

    norm = tf_keras.layers.BatchNormalization(momentum=0.5, name="norm")
    model, x = tf_keras.Sequential([tf_keras.Input(shape), norm]), floats(2, *shape)
    model.save(tmp_path / "source.h5")
    net = ported(tmp_path / "source.h5", tmp_path)
    net.train()
    assert_same(predict(net, x), [model(x, training=True).numpy()])
    assert_same([net.norm._variance.numpy()], [norm.moving_variance.numpy()])


def test_nested_models_become_one_class_in_a_list(keras, tmp_path):
    def block(index):
        x = keras.Input((4,))
        y = keras.layers.Dense(4)(keras.layers.Dense(6, "relu", name=f"block_{index}_up")(x))
        return keras.Model(x, keras.layers.LayerNormalization()(x + y), name=f"block_{index}")

    model = keras.Sequential([keras.Input((4,)), *map(block, range(3)), keras.layers.Dense(2)])
    net, x = converted(model, tmp_path), floats(2, 4)
    assert [type(layer).__name__ for layer in net.block] == ["Block"] * 3
    assert {"block.2.up.weight", "block.1.dense.bias"} <= set(net.state_dict())
    assert_same(predict(net, x), [np.asarray(model(x))])


def test_a_traced_layer_norm_stays_one_although_it_stops_a_gradient(keras, tmp_path):
    model = keras.Sequential([keras.Input((5, 4)), keras.layers.LayerNormalization()])
    model.export(tmp_path / "saved", verbose=False)
    assert kinds(ported(tmp_path / "saved", tmp_path)) == ["LayerNorm"]
