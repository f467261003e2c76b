"""From probabilities to H2O's label, and to its calibrated probabilities."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, Builder, Val
from modelport.ops.special import expit
from modelport.sources.h2o.mojo import Mojo
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import argmax, interpolate

Result = tuple[Prediction, dict[str, Val]]  # with the further outputs by name


def classify(
    b: Builder,
    mojo: Mojo,
    probabilities: Val,
    scores: Val | None = None,
    index: Val | None = None,
) -> Result:
    count = probabilities.size(1)
    classes = mojo.domains.get(len(mojo.columns) - 1) or [str(i) for i in range(count)]
    if len(classes) != count:
        raise ValueError(f"it names {len(classes)} classes and scores {count}")
    if index is None and count == 2:
        index = b.cast(probabilities[:, 1], DOUBLE) >= float(mojo.info["default_threshold"])
    index = argmax(b, probabilities) if index is None else index
    result = heads.classify(b, classes, probabilities=probabilities, scores=scores, index=index)
    if "calib_method" not in mojo.info:
        return result, {}
    calibrated = _calibrated(b, mojo, b.cast(probabilities, DOUBLE))
    return result, {"calibrated_probabilities": heads.both_classes(b, calibrated)}


def _calibrated(b: Builder, mojo: Mojo, probabilities: Val) -> Val:
    method = mojo.info["calib_method"]
    if method == "platt":
        slope, intercept = mojo.numbers("calib_glm_beta").tolist()
        return expit(b, probabilities[:, :1] * slope + intercept)
    if method != "isotonic":
        raise Refusal(f"the calibration {quoted(method)} is not supported")
    xs, ys = (np.frombuffer(mojo.blob(f"calib/thresholds_{a}"), ">f8", offset=4) for a in "xy")
    return interpolate(b, probabilities[:, 1:], xs[None], ys[None])
