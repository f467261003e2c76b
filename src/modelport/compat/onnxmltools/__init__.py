"""The conversion functions of onnxmltools."""

from modelport.compat.onnxmltools import convert, utils
from modelport.compat.onnxmltools.convert import (
    convert_catboost,
    convert_coreml,
    convert_h2o,
    convert_keras,
    convert_libsvm,
    convert_lightgbm,
    convert_sklearn,
    convert_sparkml,
    convert_tensorflow,
    convert_xgboost,
)
from modelport.compat.onnxmltools.utils import load_model, save_model

__all__ = [
    "convert",
    "convert_catboost",
    "convert_coreml",
    "convert_h2o",
    "convert_keras",
    "convert_libsvm",
    "convert_lightgbm",
    "convert_sklearn",
    "convert_sparkml",
    "convert_tensorflow",
    "convert_xgboost",
    "load_model",
    "save_model",
    "utils",
]
