"""One function for each library."""

from modelport.compat.onnxmltools.convert import common
from modelport.compat.onnxmltools.convert.main import (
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

__all__ = [
    "common",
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
]
