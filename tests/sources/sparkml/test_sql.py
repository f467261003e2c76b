"""SQLTransformer against Spark 3, and against Spark 4, whose ANSI mode raises errors."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import modelport
from modelport.tabular.missing import NONE
from tests.sources.recordings import copied, renewed, unpack
from tests.sources.sparkml.statements import ROWS, STATEMENTS
from tests.support import run, session_of


def archive(version):
    return Path(__file__).with_name(f"sql{version}.tar.xz")


@pytest.fixture(scope="module", params=["3", "4", pytest.param("live", marks=pytest.mark.jvm)])
def asked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    if request.param != "live":
        return unpack(archive(request.param), folder)
    from tests.sources.sparkml.record_sql import record

    spark = request.getfixturevalue("spark")
    return renewed(partial(record, spark), archive(spark.version[0]), folder)


def stage_with(statement, asked, tmp_path):
    folder = copied(asked, "stage", tmp_path)
    [path] = folder.glob("metadata/part-*")
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"paramMap": {"statement": statement}})
    )
    return folder


@pytest.mark.parametrize("statement", STATEMENTS, ids=lambda text: text.removeprefix("SELECT *, "))
def test_each_row_is_as_in_spark(asked, statement, tmp_path):
    session = session_of(
        modelport.convert(stage_with(statement, asked, tmp_path), sample=ROWS, outputs=["p"])
    )
    columns = ROWS | {"city": np.array([city or NONE for city in ROWS["city"]])}
    for row, want in enumerate(asked.answers[statement]):
        inputs = {port.name: columns[port.name][[row], None] for port in session.get_inputs()}
        if want is None:
            with pytest.raises(Exception, match="arithmetic_error"):
                run(session, **inputs)
            continue
        [got] = run(session, **inputs)
        if got.dtype == object:
            assert got.tolist() == [NONE if text is None else text for text in want]
        else:
            np.testing.assert_allclose(got, np.array(want, float), 1e-14, err_msg=f"row {row}")


def test_types_follow_from_the_sql_without_a_sample(asked, tmp_path):
    statement = "SELECT *, if(city = 'Oslo', age, 0) AS p, log(price) AS label FROM __THIS__"
    model = modelport.convert(stage_with(statement, asked, tmp_path), outputs=["p"])
    kinds = {port.name: port.type for port in session_of(model).get_inputs()}
    assert kinds == {"city": "tensor(string)", "age": "tensor(double)"}
    assert model.run({"city": ["Oslo", None], "age": [3.0, 4.0]})["p"].tolist() == [3, 0]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("SELECT *, avg(a) OVER () AS p FROM __THIS__", "OVER"),
        ("SELECT a + 1 AS p FROM __THIS__ GROUP BY a", "GROUP BY"),
        ("SELECT a + 1 AS p FROM __THIS__ LIMIT 3", "LIMIT"),
        ("SELECT DISTINCT a + 1 AS p FROM __THIS__", "DISTINCT"),
        ("SELECT a + 1 AS p, explode(b) FROM __THIS__", "(?i)explode"),
        ("SELECT a + 1 AS p FROM other", "straight from __THIS__"),
        ("SELECT a + 1 AS p FROM __THIS__ JOIN other", "other"),
        ("SELECT b + 1 AS a, a + 1 AS p FROM __THIS__", "a result or a column"),
        ("SELECT string(a) AS p FROM __THIS__", "double to a string"),
        ("SELECT city + 1 AS p FROM __THIS__", "computes with a string"),
        ("SELECT sqrt(a, b) AS p FROM __THIS__", "sqrt with 2 arguments"),
        ("SELECT a + AS FROM", "cannot be read"),
        ("", "no single SELECT"),
        (f"SELECT {'(' * 5000}a{')' * 5000} AS p FROM __THIS__", "too deeply|recursion depth"),
    ],
    ids=lambda text: text[:30],
)
def test_other_sql_is_refused(asked, statement, message, tmp_path):
    with pytest.raises(modelport.UnsupportedError, match=message):
        modelport.convert(stage_with(statement, asked, tmp_path), sample=ROWS)
