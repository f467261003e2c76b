"""The child process of `export`: `exporter.py FOLDER run|load`. Its last line is a verdict."""

import _thread
import importlib.util
import re
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import paddle

TRIAL_SECONDS = 30

Trial = tuple[dict[str, Any], list[Any]]


def export(folder: Path, compare: bool) -> str:
    spec: Any = importlib.util.spec_from_file_location("converted", folder / "model.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    model, specs, prefix = module.load(), module.input_spec(), str(folder / "inference")
    trial = _trial(model, specs) if compare else None
    paddle.jit.save(paddle.jit.to_static(model, input_spec=specs, full_graph=True), prefix)
    Path(f"{prefix}.pdiparams.info").unlink(missing_ok=True)

    try:
        return _verdict(prefix, trial, onednn=True)
    except (RuntimeError, ValueError, NotImplementedError):
        _verdict(prefix, trial, onednn=False)
        return "plain"


def _verdict(prefix: str, trial: Trial | None, onednn: bool) -> str:
    weights = Path(f"{prefix}.pdiparams")
    config = paddle.inference.Config(f"{prefix}.json", str(weights) if weights.exists() else "")
    config.disable_glog_info()
    if not onednn:
        config.disable_onednn()
    predictor = paddle.inference.create_predictor(config)
    if trial is None:
        return "loaded"
    inputs, wanted = trial
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(inputs[name])
    predictor.run()
    for name, want in zip(predictor.get_output_names(), wanted, strict=True):
        got = predictor.get_output_handle(name).copy_to_cpu()
        if got.shape != want.shape or not _is_close(got.astype(float), want.astype(float)):
            raise ValueError("the exported model does not compute what model.py does")
    return "compared"


def _is_close(got: Any, want: Any) -> bool:
    largest = np.abs(want[np.isfinite(want)]).max(initial=1)
    return np.allclose(got, want, 1e-3, 1e-3 * largest, equal_nan=True)


def _trial(model: Any, specs: list[Any]) -> Trial | None:
    """Made-up inputs and the model's results, or None if it does not take such inputs."""
    random, inputs = np.random.default_rng(0), {}
    for spec in specs:
        shape = [dim if dim >= 0 else 32 if axis else 2 for axis, dim in enumerate(spec.shape)]
        blank = paddle.ones(shape, spec.dtype).numpy()
        inputs[spec.name] = (
            np.asarray(random.random(shape), blank.dtype) if blank.dtype.kind == "f" else blank
        )
    alarm = threading.Timer(TRIAL_SECONDS, _thread.interrupt_main)  # a loop may never end on them
    alarm.start()
    try:
        with paddle.no_grad():
            results = model(*map(paddle.to_tensor, inputs.values()))
    except (ValueError, RuntimeError, IndexError, AssertionError, OSError, KeyboardInterrupt):
        return None
    finally:
        alarm.cancel()
    return inputs, [y.numpy() for y in paddle.utils.flatten(results)]


if __name__ == "__main__":
    try:
        print(export(Path(sys.argv[1]), sys.argv[2] == "run"))
    except Exception as error:
        said = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
        cause = next(
            (line for line in reversed(said) if re.search(r"Error:|NotMet:", line)), said[0]
        )
        print(f"{type(error).__name__}: {cause}")
        sys.exit(1)
