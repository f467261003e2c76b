import json
import shutil

import numpy as np
import pandas as pd
import pyarrow
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pyarrow import parquet

import modelport
from modelport import ModelportError
from modelport.sources.sparkml.saved import decoded
from tests.sources.recordings import copied, feed
from tests.support import assert_same, operators, run, session_of


def edit(folder, change):
    [path] = folder.glob("metadata/part-*")
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


def predictions(stored, model, **options):
    session = session_of(modelport.convert(model, **options))
    return run(session, **feed(session, stored.rows["usual"]))[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class": "com.example.LinearRegressionModel"}, r"com\.example.*user code"),
        ({"class": "org.apache.spark.ml.clustering.LocalLDAModel"}, "LocalLDAModel.*not supported"),
        ({"class": "org.apache.spark.ml.Pipeline"}, "not fitted"),
        ({"sparkVersion": "2.4.8"}, r"Spark '2\.4\.8'"),
        ({"paramMap": {"novelty": 1}}, "'novelty' is not supported"),
        ({"paramMap": 3}, "damaged"),
        (
            {"class": "pyspark.ml.pipeline.PipelineModel", "paramMap": {"stageUids": ["a/../.."]}},
            "lacks its part",
        ),
    ],
)
def test_refusals_name_their_cause(stored, tmp_path, change, message):
    folder = copied(stored, "linear", tmp_path)
    edit(folder, lambda metadata: metadata.update(change))
    with pytest.raises(ModelportError, match=message):
        modelport.convert(folder)


@pytest.mark.parametrize("part", ["metadata", "stages/0_*", "stages/3_*/data", "*/*/treesMetadata"])
def test_a_missing_part_is_named(stored, tmp_path, part):
    folder = copied(stored, "boosted-regressor", tmp_path)
    [path] = folder.glob(part)
    shutil.rmtree(path)
    with pytest.raises(ModelportError, match=f"lacks its part '{path.relative_to(folder)}"):
        modelport.convert(folder)


def test_data_in_several_files_in_any_order(stored, tmp_path):
    folder = copied(stored, "forest-regressor", tmp_path)
    [path] = folder.glob("stages/3_*/data/part-*")
    table, content = parquet.read_table(path), path.read_bytes()
    other = path.with_name("part-00007-x.parquet")
    parquet.write_table(table[40:], path)
    parquet.write_table(table[:40], other)
    want = stored.answers["forest-regressor"]["usual"]["prediction"]
    assert_same(predictions(stored, folder), np.array(want))
    other.unlink()
    with pytest.raises(ModelportError, match="nodes or trees are missing"):
        modelport.convert(folder)
    other.with_name(f".{other.name}.crc").touch()
    with pytest.raises(ModelportError, match=other.name):
        modelport.convert(folder)
    other.write_bytes(content[:-50])
    with pytest.raises(ModelportError, match="data' is damaged or cut short"):
        modelport.convert(folder)


def test_links_lead_neither_outside_nor_in_circles(stored, tmp_path):
    folder = copied(stored, "validated", tmp_path)
    shutil.rmtree(folder / "bestModel")
    for target, message in ((stored.folder / "linear", "outside its folder"), (folder, "lacks")):
        (folder / "bestModel").symlink_to(target)
        with pytest.raises(ModelportError, match=message):
            modelport.convert(folder)
        (folder / "bestModel").unlink()


def test_windows_line_ends_and_a_byte_order_mark(stored, tmp_path):
    folder = copied(stored, "linear", tmp_path)
    [path] = folder.glob("metadata/part-*")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(predictions(stored, folder), predictions(stored, stored.folder / "linear"), 0, 0)


@pytest.mark.parametrize("pattern", [r"\bx", "(?<=a)b", "[a-z&&[^b]]", "a|ab", r"\p{IsGreek}", "("])
def test_a_pattern_without_an_exact_form_is_refused(stored, tmp_path, pattern):
    folder = copied(stored, "tokenizers", tmp_path)
    edit(next(folder.glob("stages/1_*")), lambda m: m["paramMap"].update(pattern=pattern))
    with pytest.raises(ModelportError, match="cannot split as the pattern"):
        modelport.convert(folder, outputs=["p0"])


def test_samples_with_vectors(stored, tmp_path):
    v, city = stored.rows["usual"]["v"], stored.rows["usual"]["city"]
    np.savez(tmp_path / "rows.npz", v=v, city=city)
    sparse = {"type": 0, "size": 4, "indices": [1], "values": [2.0]}
    parquet.write_table(pyarrow.table({"v": [sparse], "city": ["Oslo"]}), tmp_path / "rows.parquet")
    frame = pd.DataFrame({"v": list(v), "city": city, "other": 1})
    want = np.array(stored.answers["tree-regressor"]["usual"]["prediction"])
    for sample in (tmp_path / "rows.npz", tmp_path / "rows.parquet", frame):
        assert_same(predictions(stored, stored.folder / "tree-regressor", sample=sample), want)
    with pytest.raises(ModelportError, match="needs the column 'city'"):
        modelport.convert(stored.folder / "tree-regressor", sample={"v": v, "town": city})
    [got] = run(modelport.convert(stored.folder / "linear", sample=v), input=v)
    assert_same(got, np.array(stored.answers["linear"]["usual"]["prediction"]))


def test_a_csv_sample(stored, tmp_path):
    (tmp_path / "rows.csv").write_text("b;city;a\n1,5;7;2,5\n")
    model, sample = stored.folder / "named-labels", tmp_path / "rows.csv"
    got = predictions(stored, model, sample=sample)
    assert got.tolist() == stored.answers["named-labels"]["usual"]["name"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("norms", {}, "how long the vector 'v' is"),
        ("hasher", {}, "depends on the type of 'a'"),
        ("linear", {"sample": np.zeros((1, 5))}, "takes 4 features"),
        ("linear", {"outputs": ["p"]}, "no column named 'p'"),
        ("scalers", {"zipmap": True}, "final predictor"),
    ],
)
def test_wrong_or_missing_options(stored, name, options, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(stored.folder / name, **options)


def test_a_map_of_named_classes(stored):
    session = session_of(modelport.convert(stored.folder / "named-labels", zipmap=True))
    _, maps = run(session, **feed(session, stored.rows["usual"]))
    want = stored.answers["named-labels"]["usual"]["probability"][0]
    assert maps[0] == pytest.approx(dict(zip("xyz", want, strict=True)))


def test_a_forest_is_one_node_and_float32_is_close(stored):
    model = stored.folder / "boosted-regressor"
    assert operators(modelport.convert(model))["TreeEnsemble"] == 1
    v = stored.rows["usual"]["v"].astype(np.float32)
    _, got = run(modelport.convert(stored.folder / "perceptron", float32=True), v)
    assert_same(got, np.array(stored.answers["perceptron"]["usual"]["probability"], np.float32))


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1.5, -2])),
    st.booleans(),
)
def test_sparse_matrices(matrix, by_row):
    packed = (scipy.sparse.csr_array if by_row else scipy.sparse.csc_array)(matrix)
    cell = {"type": 0, "numRows": matrix.shape[0], "numCols": matrix.shape[1]}
    cell |= {"colPtrs": packed.indptr.tolist(), "rowIndices": packed.indices.tolist()}
    assert_same(decoded(cell | {"values": packed.data.tolist(), "isTransposed": by_row}), matrix)
