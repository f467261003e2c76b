"""One module for each framework, with `load(job) -> Runner`.

Each is imported only where that framework may be loaded.
"""

GRAPH_RUNNER = "onnx"  # for modelport's own graphs
TABULAR = ("catboost", "libsvm", "lightgbm", "sklearn", "xgboost")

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
