"""Sources that change or lie in archives and caches, and results that replace earlier ones."""

import gzip
import io
import os
import shutil
import stat
import subprocess
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import modelport
from modelport import ModelportError
from modelport.ir import serialization
from tests.support import assert_same, floats, run

STRIPES = Path(__file__).parents[1] / "examples/stripes"
TFJS = Path(__file__).parent / "sources/tfjs/fixtures/layers-cnn"
ROW = floats(1, 64)


def dense(seed=0):
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "net (float[N, 64] x) => (float[N, 64] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(floats(64, 64, seed=seed), "w"))
    return model


def with_data(path, seed=0, location="weights"):
    path.with_name(location).unlink(missing_ok=True)
    onnx.save(dense(seed), path, save_as_external_data=True, location=location)
    return path


def with_weights_beside(monkeypatch):
    monkeypatch.setattr(serialization, "save", partial(serialization.save, max_file=1000))


def content(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("save", ["save", "save_paddle", "to_onnx"])
def test_a_source_that_has_changed_is_not_saved(tmp_path, save):
    model = modelport.convert(with_data(tmp_path / "source.onnx"))
    with_data(tmp_path / "source.onnx", seed=1)
    before = content(tmp_path)
    with pytest.raises(ModelportError, match="has changed since it was read"):
        getattr(model, save)(*[tmp_path / "result"] * (save != "to_onnx"))
    assert content(tmp_path) == before


def test_a_source_that_changes_while_it_is_saved(tmp_path, monkeypatch):
    model = modelport.convert(with_data(tmp_path / "source.onnx"))
    write = serialization._write_tensor

    def meddling(*arguments):
        with_data(tmp_path / "source.onnx", seed=1)
        write(*arguments)

    monkeypatch.setattr(serialization, "_write_tensor", meddling)
    with pytest.raises(ModelportError, match="has changed since it was read"):
        model.save(tmp_path / "result.onnx")
    assert not (tmp_path / "result.onnx").exists()


def test_what_is_in_memory_outlives_its_source(tmp_path):
    proto, weights, b = dense(), floats(64, 64), modelport.Builder()
    onnx.save(proto, tmp_path / "source.onnx")
    b.output(b.input("x", np.float32, [1, 64]) @ b.parameter("w", weights), "y")
    models = [modelport.convert(source) for source in (proto, tmp_path / "source.onnx", b)]
    proto.graph.initializer[0].raw_data = bytes(weights.nbytes)
    onnx.save(proto, tmp_path / "source.onnx")
    weights[:] = 0
    for model in models:
        assert_same(run(model, ROW), run(dense(), ROW))


def test_a_result_may_lie_in_the_sources_folder_but_replace_none_of_it(tmp_path):
    folder = shutil.copytree(STRIPES, tmp_path / "source")
    model = modelport.convert(folder)
    for name in ("one.onnx", "two.onnx"):
        model.save(folder / name)
    for path in (folder / "variables").iterdir():
        with pytest.raises(ModelportError, match="overwrite the source"):
            modelport.convert(folder / "saved_model.pb").save(path)


def test_a_replaced_model_takes_its_data_along_and_leaves_other_data(tmp_path, monkeypatch):
    target = with_data(tmp_path / "m.onnx", location="m.onnx.data")
    model = modelport.convert(dense(1))
    model.save(target)
    assert list(content(tmp_path)) == ["m.onnx"]
    (tmp_path / "m.onnx.data").write_text("mine")
    model.save(target)
    assert (tmp_path / "m.onnx.data").read_text() == "mine"
    with_weights_beside(monkeypatch)
    model.save(target)
    assert (tmp_path / "previous-1/m.onnx.data").read_text() == "mine"
    assert_same(run(onnx.load(target), ROW), run(dense(1), ROW))


def test_a_private_result_stays_private(tmp_path, monkeypatch):
    model = modelport.convert(dense())
    files = [*model.save(tmp_path / "m.onnx").files, *model.save_paddle(tmp_path / "code").files]
    for path in files:
        path.chmod(0o600)
    with_weights_beside(monkeypatch)
    files += model.save(tmp_path / "m.onnx").files
    model.save_paddle(tmp_path / "code")
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


@pytest.mark.parametrize("changed", ["model.py", "model.pdparams", "inference.json"])
def test_the_users_work_in_a_paddle_folder_is_kept_whole(tmp_path, changed):
    modelport.convert(dense()).save_paddle(tmp_path)
    for number in (1, 2):
        (tmp_path / changed).write_text(f"work {number}")
        earlier = {n: data for n, data in content(tmp_path).items() if n[0] not in ".p"}
        summary = modelport.convert(dense(number)).save_paddle(tmp_path)
        assert content(tmp_path / f"previous-{number}") == earlier
        assert f"previous-{number}" in summary.notes[-1]
        assert not (tmp_path / "inference.json").exists()


def test_our_own_paddle_folder_is_replaced_without_a_trace(tmp_path):
    modelport.convert(dense(1)).save_paddle(tmp_path / "fresh")
    modelport.convert(dense(0)).save_paddle(tmp_path / "used")
    assert not modelport.convert(dense(1)).save_paddle(tmp_path / "used").notes
    assert content(tmp_path / "used") == content(tmp_path / "fresh")


def test_two_writers_take_turns(tmp_path):
    models = [modelport.convert(dense(i), rename={"x": f"x{i}"}) for i in range(2)]
    whole = [
        content(m.save_paddle(tmp_path / str(i)).files[0].parent) for i, m in enumerate(models)
    ]
    together = threading.Barrier(2)

    def write(model):
        together.wait()
        model.save_paddle(tmp_path / "both")

    with ThreadPoolExecutor(2) as pool:
        for _ in range(60):
            list(pool.map(write, models))
            assert content(tmp_path / "both") in whole


@pytest.mark.parametrize("store", ["models--a--b/blobs/3c4d", f"blobs/3c/{'3c' * 32}", "secret"])
def test_links_of_a_hugging_face_cache_lead_only_to_its_blobs(tmp_path, store):
    snapshot, blob = tmp_path / "models--a--b/snapshots/main/onnx", tmp_path / store
    snapshot.mkdir(parents=True)
    blob.parent.mkdir(parents=True, exist_ok=True)
    source = with_data(snapshot / "model.onnx")
    (snapshot / "weights").rename(blob)
    (snapshot / "weights").symlink_to(blob)
    if store == "secret":
        with pytest.raises(ModelportError, match="outside its folder"):
            modelport.convert(source)
    else:
        assert_same(run(modelport.convert(source), ROW), run(dense(), ROW))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("source", [STRIPES, TFJS], ids=["saved_model", "tfjs"])
def test_a_model_in_an_archive_gives_the_same_bytes(tmp_path, kind, source):
    shutil.copytree(source, tmp_path / "packed/export" / source.name)
    (tmp_path / "packed/README.md").write_text("A model.")
    archive = shutil.make_archive(tmp_path / "model", kind, tmp_path / "packed")
    assert modelport.convert(archive).to_onnx() == modelport.convert(source).to_onnx()


def test_a_compressed_file_converts_and_its_copy_goes(tmp_path, monkeypatch):
    (tmp_path / "模型.onnx.gz").write_bytes(gzip.compress(dense().SerializeToString()))
    (tmp_path / "scratch").mkdir()
    settings = {"TMPDIR": str(tmp_path / "scratch"), "PYTHONIOENCODING": "cp1252"}
    line = [sys.executable, "-m", "modelport", "convert", "模型.onnx.gz"]
    subprocess.run(line, cwd=tmp_path, env=os.environ | settings, check=True)
    assert_same(run(tmp_path / "模型.onnx", ROW), run(dense(), ROW))
    assert not any((tmp_path / "scratch").iterdir())


def tar_of(path, *members):
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, data, *link in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            if link:
                info.type, info.linkname = tarfile.SYMTYPE, link[0]
            archive.addfile(info, io.BytesIO(data))
    return path


MODEL = dense().SerializeToString()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("../escaped.onnx", MODEL)], "leads outside it"),
        ([("m.onnx", b"", "../elsewhere.onnx")], "a link or a device"),
        ([("a", b"", "b"), ("b", b"", "a")], "a link or a device"),
        ([("a.onnx", MODEL), ("b.onnx", MODEL)], "several models: 'a.onnx', 'b.onnx'"),
        ([("a.txt", b"one"), ("b.txt", b"two")], "without a model"),
        ([("zeros", bytes(2**26))], "200 times its size"),
    ],
    ids=range(6),
)
def test_bad_archives_are_refused_by_their_cause(tmp_path, members, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(tar_of(tmp_path / "bad.tar.gz", *members))


def test_damaged_archives(tmp_path):
    whole = tar_of(tmp_path / "m.tar.gz", ("m.onnx", MODEL)).read_bytes()
    for damaged in (whole[:-200], whole[:-8] + bytes(8)):
        (tmp_path / "m.tar.gz").write_bytes(damaged)
        with pytest.raises(ModelportError, match="damaged or cut short"):
            modelport.convert(tmp_path / "m.tar.gz")
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr("../m.onnx", MODEL)
    with pytest.raises(ModelportError, match="leads outside it"):
        modelport.convert(tmp_path / "m.zip")
