"""ONNX Runtime."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from modelport.catalog.running import Arrays, Job, Runner


def session_of(source: Path | onnx.ModelProto, exposed: list[str]) -> Any:
    """A session that also gives those of the `exposed` tensors that the main graph computes."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    proto = onnx.load(source, load_external_data=False) if isinstance(source, Path) else source
    if any(opset.domain == "ai.onnx.contrib" for opset in proto.opset_import):
        import onnxruntime_extensions

        options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    if isinstance(source, Path):
        folder = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(folder, str(source.resolve().parent))
    else:
        proto = onnx.ModelProto.FromString(source.SerializeToString())
    inner = {name for node in proto.graph.node for name in node.output}
    inner -= {y.name for y in proto.graph.output}
    proto.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in dict.fromkeys(exposed) if name in inner
    )
    return onnxruntime.InferenceSession(
        proto.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def load(job: Job) -> Runner:
    source = job.source
    if isinstance(source, Path) and any(name not in _inputs(source) for name in job.feeds[0]):
        with tempfile.TemporaryDirectory(prefix="modelport-") as folder:  # the model was cut
            onnx.utils.extract_model(
                source, Path(folder, "cut.onnx"), list(job.feeds[0]), job.outputs, False
            )
            source = onnx.load(Path(folder, "cut.onnx"))
    session = session_of(source, job.outputs + job.layers)
    names = [y.name for y in session.get_outputs()]
    kinds = {x.name: x.type for x in session.get_inputs()}
    optional = session.get_overridable_initializers()
    kinds |= {x.name: x.type for x in optional if x.name in job.feeds[0]}

    def run(feed: Arrays) -> Arrays:
        given = {name: _typed(feed[name], kind) for name, kind in kinds.items()}
        mapped = next((name for name, kind in kinds.items() if kind.startswith("map")), None)
        if mapped is None:
            return dict(zip(names, session.run(None, given), strict=True))
        rows = [session.run(None, given | {mapped: row}) for row in given[mapped]]  # one row a run
        return {name: np.concatenate(parts) for name, *parts in zip(names, *rows, strict=True)}

    return Runner(f"ONNX Runtime {onnxruntime.__version__}", run)


def _inputs(path: Path) -> set[str]:
    return {x.name for x in onnx.load(path, load_external_data=False).graph.input}


def _typed(x: Any, kind: str) -> Any:
    floats = {
        "tensor(float16)": np.float16,
        "tensor(float)": np.float32,
        "tensor(double)": np.float64,
    }
    return x.astype(floats[kind]) if kind in floats else x
