"""`Model.run` and `modelport run`, on tables as people have them."""

import csv
import json
import runpy
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import modelport
from modelport import cli
from modelport.api.running import Saved
from modelport.formats.releases import release_of
from tests.support import session_of
from tests.tabular.support import assert_runs, customers, numbers

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME, AMOUNT = customers()
NUMBERS = FRAME[["age", "visits"]].fillna(40)


def churn(frame=FRAME, labels=("stay", "leave")):
    encode = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (SimpleImputer(), ["age", "visits"]), (encode, ["home town", "plan"])
    )
    return make_pipeline(columns, LogisticRegression()).fit(frame, np.where(AMOUNT > 0, *labels))


def saved(tmp_path, name, write):
    write(tmp_path / name)
    return tmp_path / name


FORMS = {
    "shuffled": lambda frame, tmp: frame[frame.columns[::-1]].assign(tags=[["a"]] * len(frame)),
    "nullable": lambda frame, tmp: frame.convert_dtypes(),
    "arrow": lambda frame, tmp: pa.Table.from_pandas(frame),
    "polars": lambda frame, tmp: pytest.importorskip("polars").from_pandas(frame),
    "lists": lambda frame, tmp: frame.to_dict("list"),
    "records": lambda frame, tmp: frame.to_dict("records"),
    "csv": lambda frame, tmp: saved(tmp, "rows.txt", lambda path: frame.to_csv(path, sep=";")),
    "parquet": lambda frame, tmp: saved(tmp, "rows.pq", frame.to_parquet),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_table(form, tmp_path):
    for estimator, frame in (
        (churn(), FRAME),
        (LogisticRegression().fit(NUMBERS, AMOUNT > 0), NUMBERS),
    ):
        got = modelport.convert(estimator).run(FORMS[form](frame, tmp_path))
        np.testing.assert_allclose(got["probabilities"], estimator.predict_proba(frame))


def test_one_row_as_a_dict():
    pipeline, row = churn(), {"age": None, "visits": 2, "home town": "Oslo", "plan": "pro"}
    expected = pipeline.predict_proba(pd.DataFrame([row]))
    np.testing.assert_allclose(modelport.convert(pipeline).run(row)["probabilities"], expected)


def test_dicts_with_text_go_to_a_map():
    records = [{"city": "Oslo", "age": 3.0}, {"city": "Lima"}]
    vectorizer = DictVectorizer(separator=":", sparse=False).fit(records)
    got = modelport.convert(vectorizer).run(records)["output"]
    np.testing.assert_array_equal(got, vectorizer.transform(records))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NUMBERS.drop(columns="age"), "no column for the input 'age'"),
        (NUMBERS.assign(age="old"), "'age' holds text"),
        (NUMBERS.assign(age=pd.Timestamp("2024-01-01")), "needs numbers in the column 'age'"),
        (NUMBERS.assign(visits=np.nan), "holds nan, which is no int64"),
        (NUMBERS.to_numpy(), "by name, and the data has no names"),
    ],
)
def test_data_that_does_not_fit(data, message):
    model = modelport.convert(Ridge().fit(NUMBERS, AMOUNT), sample=NUMBERS)
    with pytest.raises(modelport.ModelportError, match=message):
        model.run(data)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": [1, None, 3, None]}),
        pd.DataFrame({"a": [1, None, None, 2], "b": [None, None, 1, 2]}),
    ],
)
def test_a_row_of_gaps_in_a_file_keeps_its_place(frame, tmp_path):
    imputer = SimpleImputer().fit(frame)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    got = modelport.convert(imputer).run(tmp_path / "rows.csv")["output"]
    np.testing.assert_array_equal(got, imputer.transform(frame))


def test_a_spreadsheet_with_capitals_and_totals(tmp_path):
    ridge, path = Ridge().fit(NUMBERS, AMOUNT), tmp_path / "rows.csv"
    path.write_text("ID,VISITS,AGE\nc1,2,30\nc2,3,40\nTotal,5,\n")
    expected = ridge.predict(pd.DataFrame({"age": [30, 40], "visits": [2, 3]}))
    np.testing.assert_allclose(modelport.convert(ridge).run(path)["prediction"], expected)


def test_a_fixed_batch_takes_any_number_of_rows():
    b = modelport.Builder()
    b.output(b.input("x", "float32", [4, 2]) * 2, "y")
    x = np.arange(14).reshape(7, 2)
    np.testing.assert_array_equal(modelport.convert(b).run(x)["y"], x * 2)


@pytest.mark.parametrize("gaps", [np.nan, None])
def test_whole_numbers_and_booleans_before_an_imputer_can_be_missing(gaps):
    frame = pd.DataFrame({"visits": FRAME.visits, "member": AMOUNT > 1})
    pipeline = make_pipeline(SimpleImputer(), Ridge()).fit(frame, AMOUNT)
    later = pd.DataFrame({"visits": [gaps, 2], "member": [True, gaps]})
    assert_runs(pipeline, later, sample=frame)


DAYS = pd.to_datetime("2024-03-30") + pd.to_timedelta(FRAME.visits % 3, "D")


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.tz_localize("Europe/Oslo"),
        pytest.param(
            DAYS - DAYS.min(),
            marks=pytest.mark.skipif(
                release_of(sklearn.__version__) >= (1, 10), reason="it cannot fit durations itself"
            ),
        ),
        DAYS.dt.to_period("M"),
        pd.cut(FRAME.age, [0, 30, 50, 100]),
        pd.qcut(FRAME.visits, 3),
        FRAME.visits.map(lambda count: Decimal(count) / 10),
        (FRAME.age > 40).astype(object).where(FRAME.age.notna()),
    ],
    ids=["times", "dates", "zoned", "spans", "months", "cut", "qcut", "decimal", "booleans"],
)
def test_categories_of_any_type(column):
    frame = column.to_frame("x")
    pipeline = make_pipeline(OneHotEncoder(), Ridge()).fit(frame, AMOUNT)
    model = assert_runs(pipeline, frame, sample=frame.dropna())
    assert_runs(pipeline, frame.dropna(), sample=frame)
    assert model.verify(data=frame).passed


def test_dates_in_a_csv_file(tmp_path):
    frame = pd.DataFrame({"day": [date(2024, 1, 2), date(2024, 2, 1)]})
    encoder, path = OneHotEncoder(sparse_output=False).fit(frame), tmp_path / "rows.csv"
    frame.to_csv(path, index=False)
    model = modelport.convert(encoder, sample=path)
    np.testing.assert_array_equal(model.run(path)["output"], np.eye(2))
    path.write_text("day\n01/02/2024\n")
    with pytest.raises(modelport.ModelportError, match=r"'01/02/2024'.*Write dates as"):
        model.run(path)


def test_a_hasher_counts_the_empty_string_and_skips_gaps():
    hasher = FeatureHasher(4, input_type="string")
    rows = np.array([["a", ""], ["", ""], ["b", None]], object)
    got = modelport.convert(hasher, sample=rows[:1]).run(rows)["output"]
    np.testing.assert_array_equal(got, hasher.transform([["a", ""], ["", ""], ["b"]]).toarray())


@pytest.mark.parametrize("settings", [{"token_pattern": "[^,]+"}, {"tokenizer": str.split}])
def test_tags(settings):
    texts = np.array(["Sci fi,drama", "drama, war\u2003film,,", ""], object)
    assert_runs(CountVectorizer(**settings).fit(texts), texts)


def test_columns_that_change_nothing_are_no_inputs():
    x, y = numbers()
    frame = pd.DataFrame(x, columns=list("abcde"))
    model = assert_runs(make_pipeline(SelectKBest(f_regression, k=2), Ridge()).fit(frame, y), frame)
    assert [port.name for port in model.inputs] == ["a", "b"]
    assert model.verify().passed
    assert model.verify(data=frame[["b", "a"]]).passed


def test_a_file_with_unread_inputs_and_whole_numbers_still_verifies(tmp_path):
    """Release 0.1 gave each column of the sample an input, in the sample's type."""
    frame = FRAME.assign(customer="c1", joined=pd.Timestamp("2024-01-01"))
    pipeline = churn(frame)
    proto = modelport.convert(pipeline, sample=frame).to_onnx()
    for node in proto.graph.node:
        node.input[:] = ["wide" if name == "visits" else name for name in node.input]
    proto.graph.node.insert(0, onnx.helper.make_node("Cast", ["visits"], ["wide"], to=11))
    proto.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.INT64
    for name in ("customer", "joined"):
        port = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.STRING, ["N", 1])
        proto.graph.input.append(port)
    onnx.save(proto, tmp_path / "old.onnx")
    assert modelport.verify(pipeline, tmp_path / "old.onnx", sample=frame).passed
    assert modelport.verify(pipeline, tmp_path / "old.onnx", sample=frame, data=frame).passed


@pytest.mark.parametrize("opset", [None, 17])
def test_the_metadata_serves_a_program_without_modelport(opset, tmp_path):
    model = modelport.convert(churn(), rename={"age": "years"}, opset=opset)
    metadata = session_of(model).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["leave", "stay"]
    inputs = json.loads(metadata["inputs"])
    assert inputs["years"] == {"missing": "NaN"}
    assert inputs["plan"] == {"missing": "", "none": "<missing:None>", "empty": "<text:empty>"}


def test_the_example_of_a_server(tmp_path):
    frame = FRAME.assign(joined=DAYS)
    encode = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((SimpleImputer(), ["age"]), (encode, ["plan", "joined"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(
        frame, np.where(AMOUNT > 0, "a", "b")
    )
    modelport.convert(pipeline, sample=frame).save(tmp_path / "model.onnx")
    server = runpy.run_path(str(Path(__file__).parents[2] / "examples/serving.py"))["Server"]
    rows = json.loads(frame.to_json(orient="records", date_format="iso"))
    answers = server(tmp_path / "model.onnx").predict(rows)
    np.testing.assert_allclose([row["b"] for row in answers], pipeline.predict_proba(frame)[:, 1])


def test_the_summary_names_the_oldest_runtime(tmp_path):
    tree = DecisionTreeClassifier().fit(NUMBERS, AMOUNT > 0)
    summary = modelport.convert(tree).save(tmp_path / "tree.onnx")
    assert summary.runtime == "ONNX Runtime 1.21 or later"


def test_a_domain_that_is_not_written_needs_no_runtime(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Relu(x) }'
    summary = modelport.convert(onnx.parser.parse_model(text)).save(tmp_path / "relu.onnx")
    assert summary.runtime == "ONNX Runtime 1.16 or later"


@pytest.mark.parametrize("zipmap", [False, True])
def test_the_command_writes_a_table_whose_text_is_no_formula(zipmap, tmp_path):
    pipeline = churn(labels=("=1+1", "-5"))
    modelport.convert(pipeline, zipmap=zipmap).save(tmp_path / "model.onnx")
    FRAME.to_csv(tmp_path / "rows.csv")
    arguments = ["run", str(tmp_path / "model.onnx"), "--data", str(tmp_path / "rows.csv"), "-o"]
    assert cli.run([*arguments, str(tmp_path / "out.csv")]) == 0
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["label", "probabilities[-5]", "probabilities[=1+1]"]
    assert {row[0] for row in rows} == {"'=1+1", "'-5"}
    got = np.array([row[1:] for row in rows], float)
    np.testing.assert_allclose(got, pipeline.predict_proba(FRAME), 1e-6)
    with pytest.raises(modelport.ModelportError, match="would overwrite"):
        cli.run([*arguments, str(tmp_path / "rows.csv")])


@pytest.mark.parametrize("options", [{}, {"opset": 15}, {"int8": "dynamic"}])
def test_a_saved_file_knows_the_order_of_its_columns(options, tmp_path):
    ridge = Ridge().fit(NUMBERS, AMOUNT)
    modelport.convert(ridge, float32=True, **options).save(tmp_path / "model.onnx")
    NUMBERS[["visits", "age"]].to_csv(tmp_path / "rows.csv")
    model, rows, out = (str(tmp_path / name) for name in ("model.onnx", "rows.csv", "out.npz"))
    cli.run(["run", model, "--data", rows, "-o", out])
    np.testing.assert_allclose(np.load(out)["prediction"], ridge.predict(NUMBERS), atol=0.5)


@pytest.mark.parametrize("route", ["tflite", "onnx tflite", "tflite onnx", "tflite paddle"])
def test_every_target_keeps_the_columns_and_the_classes(route, tmp_path, capsys):
    pytest.importorskip("ai_edge_litert")
    pytest.importorskip("paddle" if "paddle" in route else "onnx")
    source = logistic = LogisticRegression().fit(NUMBERS, np.where(AMOUNT > 0, 7, -1))
    for to in route.split():
        model = modelport.convert(source, float32=source is logistic)
        model.save(source := tmp_path / f"model.{to}", to)
    NUMBERS[["visits", "age"]].to_csv(tmp_path / "rows.csv", index=False)
    cli.run(["run", str(source), "--data", str(tmp_path / "rows.csv"), "--trust"])
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["label", "probabilities[-1]", "probabilities[7]"]
    want = np.column_stack([logistic.predict(NUMBERS), logistic.predict_proba(NUMBERS)])
    np.testing.assert_allclose(np.array(rows, float), want, atol=1e-5)


@pytest.mark.parametrize("opset", [None, 17])
def test_a_saved_file_knows_its_dates_and_gaps(opset, tmp_path):
    city = pd.Series(["a", None, np.nan], dtype=object)
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=3), "city": city})
    encoder = OneHotEncoder(sparse_output=False).fit(frame)
    modelport.convert(encoder, sample=frame, opset=opset).save(tmp_path / "model.onnx")
    got = Saved.at(tmp_path / "model.onnx", trust=False).run(frame)["output"]
    np.testing.assert_array_equal(got, encoder.transform(frame))


@pytest.mark.slow
def test_the_command_runs_paddle_code_only_if_it_is_trusted(tmp_path):
    pytest.importorskip("paddle")
    ridge = Ridge().fit(NUMBERS, AMOUNT)
    model = modelport.convert(ridge, to="paddle")
    np.testing.assert_allclose(model.run(NUMBERS)["prediction"], ridge.predict(NUMBERS))
    model.save(tmp_path / "net")
    NUMBERS[["visits", "age"]].to_csv(tmp_path / "rows.csv")
    arguments = ["run", str(tmp_path / "net"), "--data", str(tmp_path / "rows.csv")]
    with pytest.raises(modelport.ModelportError, match="needs --trust"):
        cli.run(arguments)
    cli.run([*arguments, "--trust", "-o", str(tmp_path / "out.npz")])
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["prediction"], ridge.predict(NUMBERS))
