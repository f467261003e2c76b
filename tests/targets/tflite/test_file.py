"""The file itself, and the commands that write, run and verify it."""

import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport import cli
from modelport.formats.flatbuffer import Reader, Writer
from modelport.ir.tensors import lazy
from modelport.targets.tflite import writer
from tests.support import assert_same, run
from tests.targets.tflite.networks import IMAGES, mobile
from tests.targets.tflite.support import ported

WITHOUT_RUNTIMES = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "ai_edge_litert", "tflite_runtime"]))
from modelport.cli import run
run(["convert", "net.onnx", "--to", "tflite", "--int8", "static", "--data", "images.npy"])
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("images.npy", IMAGES)
    modelport.convert(mobile()).save("net.onnx")
    return tmp_path / "net.onnx"


def test_neither_tensorflow_nor_litert_is_needed_to_write(source):
    done = subprocess.run([sys.executable, "-c", WITHOUT_RUNTIMES], capture_output=True, text=True)
    assert "net.tflite (TFLite)" in done.stdout and "4 CONV_2D" in done.stdout, done.stderr
    assert modelport.verify(source, "net.tflite", data=IMAGES)


def test_verify_runs_litert_in_any_layout(source):
    result = modelport.convert(source, to="tflite", inputs_as_nhwc="image").verify()
    assert result.status == "passed"


def test_verify_names_the_first_layer_that_differs(source, tmp_path):
    net = ported(source, tmp_path)
    [graph] = net.file.subgraphs
    [kernel] = [t for t in graph.tensors if list(t.shape) == [1, 3, 3, 64]]
    stored = net.file.buffers[kernel.buffer].data.view(np.float32)
    net.path.write_bytes(net.path.read_bytes().replace(stored.tobytes(), (stored * 2).tobytes()))
    result = modelport.verify(source, net.path)
    assert result.status == "failed" and result.first_difference.name.startswith("depthwise")


def test_weights_are_aligned(tmp_path):
    net = ported(mobile(), tmp_path)
    content = net.path.read_bytes()
    large = [b.data.tobytes() for b in net.file.buffers if b.data is not None and b.data.size > 999]
    assert large and all(content.index(data) % 16 == 0 for data in large)


def test_weights_beyond_the_limit_of_a_flatbuffer_go_behind_it(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_FLATBUFFER", 20_000)
    net = ported(mobile(), tmp_path)
    assert all(buffer.data is None and buffer.offset for buffer in net.file.buffers[1:])
    assert_same(net.predict(IMAGES), run(mobile(), IMAGES))
    assert_same(run(modelport.convert(net.path), IMAGES), run(mobile(), IMAGES))


@pytest.mark.slow
def test_a_model_above_2_gb_is_written_in_little_memory_and_runs(tmp_path):
    b, side = modelport.Builder(), 4096
    x, want = b.input("x", np.float32, [1, side]), np.ones((1, side), np.float32)
    for index in range(33):
        load = partial(np.eye, side, k=index % 2, dtype=np.float32)
        x, want = x @ b.parameter(f"w{index}", lazy(load, np.float32, (side, side))), want @ load()
    b.output(x, "y")
    tracemalloc.start()
    net = ported(b, tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert net.summary.size > 2**31 and peak < 300e6
    assert_same(net.predict(np.ones((1, side), np.float32))[0], want)
    net.path.unlink()


def test_ops_lists_what_the_target_takes(capsys):
    assert not cli.run(["ops", "to-tflite"])
    assert {"Conv", "LSTM", "Loop"} <= set(capsys.readouterr().out.split())


def test_x2paddle_does_not_pretend_to_write_for_phones(source):
    with pytest.raises(modelport.ModelportError, match=r"not done.*--to tflite"):
        cli.run(["x2paddle", "-f", "onnx", "-m", "net.onnx", "-s", "out", "--to_lite", "True"])
    assert not (source.parent / "out").exists()


TABLES = {"Item": "name text, _, count int=1, sizes [long]"}
ITEMS = st.fixed_dictionaries(
    {
        "name": st.text(),
        "count": st.integers(-(2**31), 2**31 - 1),
        "sizes": st.lists(st.integers(-(2**63), 2**63 - 1), max_size=4),
    }
)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(ITEMS, max_size=3), st.binary(max_size=40), st.integers(0, 9))
def test_any_tables_are_read_as_they_were_written(items, data, gap):
    head = Writer(TABLES).root(
        "items [Item], data span", {"items": items, "data": 4 * gap}, b"TEST"
    )
    reader = Reader(head + bytes(4 * gap) + len(data).to_bytes(4, "little") + data, TABLES)
    found = reader.root("items [Item], data span")
    assert [item | {"sizes": item["sizes"].tolist()} for item in found["items"]] == items
    assert reader.read(found["data"]) == data and len(head) % Writer.ALIGNMENT == 0


def test_verify_keeps_sizes_that_the_source_relates():
    b = modelport.Builder()
    past, new = b.input("past", np.float32, [1, "past"]), b.input("new", np.float32, [1, "length"])
    mask = b.input("mask", np.float32, [1, "past + length"])
    b.output(b.concat([past, new], 1) * mask, "y")
    source = modelport.convert(b).to_onnx()
    assert modelport.convert(source, to="tflite").verify()
