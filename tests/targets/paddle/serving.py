"""Exports a converted model, and runs it in Paddle Inference at the default settings."""

import sys
from pathlib import Path

from tests.targets.paddle.support import paddle, ported


def served(prefix, *arrays):
    weights = Path(f"{prefix}.pdiparams")
    config = paddle.inference.Config(f"{prefix}.json", str(weights) if weights.exists() else "")
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    # A predictor serves many requests, and must keep nothing of an earlier one.
    earlier = [paddle.to_tensor(x * 2 if x.dtype.kind == "f" else x) for x in arrays]
    predictor.run(earlier)
    return [y.numpy() for y in predictor.run([paddle.to_tensor(x) for x in arrays])]


def exported_results(source, feed, folder):
    net, prefix = ported(source, folder), folder / "inference"
    sys.modules[type(net).__module__].export(net, prefix)
    return served(prefix, *feed)
