"""One member of each family of `keras.applications`, with random weights and statistics."""

import keras
import numpy as np
import pytest

import modelport
from tests.support import assert_same, operators, run

FAMILIES = (
    "ConvNeXtTiny DenseNet121 EfficientNetB0 EfficientNetV2B0 InceptionResNetV2 InceptionV3 "
    "MobileNet MobileNetV2 MobileNetV3Small NASNetMobile ResNet50 ResNet50V2 VGG16 Xception"
)
TAKE_BYTES = ("ConvNeXt", "EfficientNet", "MobileNetV3", "VGG")


def with_random_statistics(model, images):
    """Statistics near those of the images, without which the signal dies out or explodes."""
    rng = np.random.default_rng(0)
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for weight in model.weights:
        if weight.name in ("bias", "beta") or "layer_scale" in weight.path:
            weight.assign(rng.normal(0, 0.1, weight.shape))
    for layer in norms:
        layer.momentum = 0.0
    model(images, training=True)
    for layer in norms:
        deviation = np.sqrt(layer.moving_variance)
        layer.moving_mean.assign_add(deviation * rng.normal(0, 0.1, deviation.shape))
        layer.moving_variance.assign(deviation**2 * rng.uniform(1, 2, deviation.shape))
    return model


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES.split())
def test_logits(name, tmp_path):
    keras.utils.set_random_seed(0)
    make = getattr(keras.applications, name)
    settings = {"weights": None, "input_shape": (128, 128, 3), "classifier_activation": None}
    scale = 255 if name.startswith(TAKE_BYTES) else 1
    images = np.random.default_rng(1).uniform(0, scale, (4, 128, 128, 3)).astype(np.float32)
    model = with_random_statistics(make(**settings), images)
    model.save(tmp_path / "m.keras")
    converted = modelport.convert(tmp_path / "m.keras")
    want = np.asarray(model(images, training=False))
    assert np.ptp(want, axis=0).max() > 1e-3 * np.abs(want).max(), "the logits ignore the image"
    assert_same(run(converted, images), [want], atol=1e-4 * np.abs(want).max())
    assert name.startswith("ConvNeXt") or operators(converted)["Transpose"] <= 2
