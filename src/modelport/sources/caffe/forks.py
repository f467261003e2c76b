"""The schema of a fork of Caffe, from its `caffe.proto` or its compiled `caffe_pb2.py`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from modelport.core.errors import ModelportError, missing_package, printable, quoted
from modelport.core.files import read_text

TIME_LIMIT = 60  # seconds

# A process of its own keeps the module out of protobuf's global pool, and lets it use the
# pure-Python runtime, the only one that still loads what the protoc of Caffe's time wrote.
_DUMP = """
import runpy, sys
from google.protobuf.descriptor_pb2 import FileDescriptorSet
files = FileDescriptorSet()
files.file.add().ParseFromString(runpy.run_path(sys.argv[1])["DESCRIPTOR"].serialized_pb)
open("schema.bin", "wb").write(files.SerializeToString())
"""


def net_class(path: Path, trust: bool) -> Any:
    """The fork's `NetParameter`."""
    if not path.is_file():
        raise ModelportError(f"--caffe-proto names {quoted(path)}, which is no file")
    with tempfile.TemporaryDirectory() as scratch:
        if path.suffix == ".py":
            if not trust:
                raise ModelportError(
                    f"reading {quoted(path)} runs it as code. Add --trust if you trust it, "
                    "or give the fork's caffe.proto."
                )
            runtime = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
            _run(path, scratch, ["-c", _DUMP, str(path.resolve())], runtime)
        else:
            if find_spec("grpc_tools") is None:
                raise missing_package("grpcio-tools")
            Path(scratch, "caffe.proto").write_text(read_text(path), "utf-8")
            flags = ["-I.", "--include_imports", "-oschema.bin", "caffe.proto"]
            _run(path, scratch, ["-m", "grpc_tools.protoc", *flags], {})
        compiled = Path(scratch, "schema.bin").read_bytes()
    files = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    pool = descriptor_pool.DescriptorPool()
    try:
        for file in files:
            pool.Add(file)
        net = pool.FindFileByName(files[-1].name).message_types_by_name["NetParameter"]
    except (KeyError, TypeError) as error:
        raise ModelportError(
            f"{quoted(path)} is no schema of Caffe: it does not define NetParameter"
        ) from error
    return message_factory.GetMessageClass(net)


def _run(path: Path, folder: str, arguments: list[str], environment: dict[str, str]) -> None:
    try:
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT,
        )
    except subprocess.TimeoutExpired as error:
        raise ModelportError(f"reading {quoted(path)} took over {TIME_LIMIT} seconds") from error
    if done.returncode or not Path(folder, "schema.bin").is_file():
        lines = done.stderr.strip().splitlines() or ["it gave no schema"]
        places = [line for line in lines if line.startswith("caffe.proto:")]
        cause = places[0].replace("caffe.proto:", "line ", 1) if places else lines[-1]
        raise ModelportError(f"{quoted(path)} cannot be compiled: {printable(cause[:300])}")
