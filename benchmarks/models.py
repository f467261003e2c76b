"""Builds the models that the benchmark converts, with random weights and data.

python benchmarks/models.py FOLDER [NAME ...]
"""

import pickle
import sys
from pathlib import Path

import numpy as np


def with_statistics(model):
    """Untrained biases and statistics are 0 and 1, which a converter might drop unnoticed."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name.startswith(("bias", "beta", "gamma", "moving")):
            weight.assign_add(rng.uniform(-0.1, 0.1, weight.shape).astype(weight.dtype))
    return model


def network(name):
    import keras
    from keras import layers

    if name == "bilstm":
        y = x = keras.Input((None,), dtype="int32")
        y = layers.Embedding(20_000, 128)(y)
        for is_inner in (True, False):
            y = layers.Bidirectional(layers.LSTM(128, return_sequences=is_inner))(y)
        return keras.Model(x, layers.Dense(2, activation="softmax")(y))
    if name == "bert":
        sizes = {"ids": 30_522, "positions": 512}
        inputs = [keras.Input((128,), dtype="int32", name=label) for label in sizes]
        words, places = (layers.Embedding(sizes[x.name], 768)(x) for x in inputs)
        y = layers.LayerNormalization()(words + places)
        for _ in range(12):
            y = layers.LayerNormalization()(y + layers.MultiHeadAttention(12, 64)(y, y))
            wide = layers.Dense(3072, activation="gelu")(y)
            y = layers.LayerNormalization()(y + layers.Dense(768)(wide))
        return keras.Model(inputs, y)
    family = {"resnet50": "ResNet50", "mobilenetv2": "MobileNetV2"}[name]
    return getattr(keras.applications, family)(weights=None)


def save_trees(path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 30)).astype(np.float32)
    y = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + rng.normal(size=len(x))
    boosting = {"n_estimators": 1000, "learning_rate": 0.02}
    if path.stem == "xgboost":
        import xgboost

        xgboost.XGBRegressor(max_depth=9, **boosting).fit(x, y).save_model(path)
    elif path.stem == "lightgbm":
        import lightgbm

        lightgbm.LGBMRegressor(num_leaves=255, verbose=-1, **boosting).fit(
            x, y
        ).booster_.save_model(path)
    else:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(
            100, max_leaf_nodes=5000, max_features=5, n_jobs=-1, random_state=0
        )
        path.write_bytes(pickle.dumps(forest.fit(x, y)))


def save_exported(path):
    """BERT-base, with an open batch and length."""
    import torch
    import transformers

    class Encoder(transformers.BertModel):
        def forward(self, input_ids, attention_mask):
            return super().forward(input_ids, attention_mask).last_hidden_state

    torch.manual_seed(0)
    model = Encoder(transformers.BertConfig(), add_pooling_layer=False).eval()
    for weight in model.parameters():
        weight.data += 0.01 * torch.randn_like(weight)
    sample = tuple(torch.ones(2, 16, dtype=torch.int64) for _ in range(2))
    sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    torch.export.save(torch.export.export(model, sample, dynamic_shapes=[sizes] * 2), path)


def save(path):
    if path.suffix == ".pt2":
        save_exported(path)
        return
    if path.stem in ("xgboost", "lightgbm", "forest"):
        save_trees(path)
        return
    model = with_statistics(network(path.stem))
    if path.suffix == ".tflite":
        import tensorflow as tf

        path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    elif path.suffix == ".keras":
        model.save(path)
    else:
        model.export(path, verbose=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:]:
        if not (folder / name).exists():
            save(folder / name)
