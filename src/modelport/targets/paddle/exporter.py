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
    trials = _trials(model, specs) if compare else []
    module.export(model, prefix)
    Path(f"{prefix}.pdiparams.info").unlink(missing_ok=True)

    weights = Path(f"{prefix}.pdiparams")
    config = paddle.inference.Config(f"{prefix}.json", str(weights) if weights.exists() else "")
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    is_informative = False
    for inputs, wanted in trials:
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(inputs[name])
        predictor.run()
        for name, want in zip(predictor.get_output_names(), wanted, strict=True):
            if not _is_close(predictor.get_output_handle(name).copy_to_cpu(), want):
                raise ValueError("the exported model does not compute what model.py does")
            is_informative |= bool(np.isfinite(want).any())
    return "compared" if is_informative else "loaded"


def _is_close(got: Any, want: Any) -> bool:
    if got.shape != want.shape or want.dtype.kind != "f":
        return np.array_equal(got, want)
    tolerance = max(1e-3, 4 * np.finfo(want.dtype).eps)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got, want, tolerance, tolerance * largest, equal_nan=True)


def _trials(model: Any, specs: list[Any]) -> list[Trial]:
    """Made-up inputs that the model takes, with its results."""
    random, trials = np.random.default_rng(0), []
    for batch, length, lowest in (2, 32, 1), (1, 64, 0), (3, 3, 0):
        inputs = {}
        for spec in specs:
            shape = [d if d >= 0 else length if i else batch for i, d in enumerate(spec.shape)]
            dtype = paddle.ones([], spec.dtype).numpy().dtype
            values = (
                random.random(shape) if dtype.kind == "f" else random.integers(lowest, 2, shape)
            )
            inputs[spec.name] = np.asarray(values, dtype)
        alarm = threading.Timer(TRIAL_SECONDS, _thread.interrupt_main)  # a loop may never end
        alarm.start()
        try:
            with paddle.no_grad():
                results = model(*map(paddle.to_tensor, inputs.values()))
        except (ValueError, RuntimeError, IndexError, AssertionError, OSError):
            continue
        except KeyboardInterrupt:
            break
        finally:
            alarm.cancel()
        trials.append((inputs, [y.numpy() for y in paddle.utils.flatten(results)]))
    return trials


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
