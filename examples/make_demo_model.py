"""Trains the SavedModel that `demo.py` converts, and writes its inputs and answers."""

import keras
import numpy as np
import tensorflow as tf
from demo import CLASSES, SOURCE, draw
from keras import layers

keras.utils.set_random_seed(0)
images = np.stack([draw(kind, place) for kind in CLASSES for place in range(2, 10)] * 20)
labels = np.tile(np.repeat(range(3), 8), 20)
model = keras.Sequential(
    [
        keras.Input((12, 12, 1), name="image"),
        layers.Conv2D(8, 3, padding="same"),
        layers.BatchNormalization(momentum=0.8),
        layers.ReLU(),
        layers.MaxPooling2D(),
        layers.Conv2D(8, 3, activation="relu"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(3, activation="softmax"),
    ],
    name="stripes",
)
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
model.fit(
    images + np.random.default_rng(0).normal(0, 0.1, images.shape), labels, epochs=4, verbose=0
)

module = tf.Module()
module.weights = [variable.value for variable in model.variables]
serve = tf.function(lambda image: {"probabilities": model(image)})
tf.saved_model.save(module, SOURCE, serve.get_concrete_function(tf.TensorSpec([None, 12, 12, 1])))
(SOURCE / "fingerprint.pb").unlink()
np.save(SOURCE.with_suffix(".npy"), model(np.stack([draw(kind, 4) for kind in CLASSES])))

# Faint and noisy, so that the model is unsure enough for a lower precision to show.
clear = np.stack([draw(kind, place) for place in (4, 2, 6, 8) for kind in CLASSES])
faint = clear / 4 + np.random.default_rng(0).uniform(0, 0.1, clear.shape)
np.save(SOURCE.with_name("images.npy"), faint.astype(np.float32))
