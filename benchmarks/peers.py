"""What a user of each peer would run, where the peer has no command of its own.

python benchmarks/peers.py KIND SOURCE TARGET
"""

import pickle
import sys
from pathlib import Path

kind, source, target = sys.argv[1:]

if kind == "openvino":
    import openvino

    model = openvino.Core().read_model(source)
    openvino.save_model(model, f"{target}.xml", compress_to_fp16=False)
    sys.exit()
if kind == "torch":
    import torch

    torch.onnx.export(torch.export.load(source), f=target, verbose=False)
    sys.exit()
if kind == "keras":
    import keras
    import tensorflow as tf
    import tf2onnx

    network = keras.saving.load_model(source)
    specs = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in network.inputs]
    model, _ = tf2onnx.convert.from_keras(network, specs, opset=18)
elif kind == "sklearn":
    import skl2onnx
    from skl2onnx.common.data_types import FloatTensorType

    forest = pickle.loads(Path(source).read_bytes())
    model = skl2onnx.convert_sklearn(forest, initial_types=[("input", FloatTensorType([None, 30]))])
else:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("input", FloatTensorType([None, 30]))]
    if kind == "xgboost":
        import xgboost

        model = onnxmltools.convert_xgboost(xgboost.Booster(model_file=source), initial_types=types)
    else:
        import lightgbm

        model = onnxmltools.convert_lightgbm(
            lightgbm.Booster(model_file=source), initial_types=types
        )
Path(target).write_bytes(model.SerializeToString())
