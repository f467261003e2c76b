"""One module for each framework. Each is imported only where that framework may be loaded."""

RUNNERS = {
    "catboost": "boosters",
    "keras": "keras",
    "libsvm": "boosters",
    "lightgbm": "boosters",
    "onnx": "onnx",
    "sklearn": "sklearn",
    "tensorflow": "tensorflow",
    "tflite": "tflite",
    "xgboost": "boosters",
}
