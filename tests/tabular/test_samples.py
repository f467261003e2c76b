import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelport import Builder, ModelportError
from modelport.tabular.inputs import Features, declare_inputs
from modelport.tabular.samples import load

CLEAN = 'age,visits,zip,city\n41.5,3,01234,"Oslo, Norway"\n,12,99501,Zürich\n1200.25,7,10115,\n'
NAMES = ["age", "visits", "zip", "city"]
TYPES = {"age": "DOUBLE", "visits": "INT64", "zip": "STRING", "city": "STRING"}
SEMICOLONS = "age;visits;zip;city\n41,5;3;01234;Oslo, Norway\n;12;99501;Zürich\n1.200,25;7;10115;\n"

FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": SEMICOLONS,
    "stated": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "title": "Customers, March,,\n,,,\n" + CLEAN + ",,,\n\n",
    "padded": CLEAN.replace(",", " , ", 6).replace("\n", ",,\n"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "spelled": CLEAN.replace("1200.25", '"1,200.25"').replace("\n,12", "\n#N/A,12"),
}


def types_of(sample, features):
    return {x.name: x.dtype.name for x in declare_inputs(Builder(), features, sample).blocks}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("names", [NAMES, None])
def test_csv_as_spreadsheets_save_it(form, names, tmp_path):
    (tmp_path / "sample.csv").write_bytes(FORMS[form].encode())
    assert types_of(tmp_path / "sample.csv", Features(4, names, text=[2, 3])) == TYPES


@settings(max_examples=60)
@given(
    st.lists(st.text('ab ,;|"\t\né', min_size=1).map("x{}y".format), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_csv_file(tmp_path_factory, cells, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([["n", "t"], *enumerate(cells)])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content.getvalue().encode())
    columns = load(path, ["n", "t"]).columns
    assert columns["t"].tolist() == cells
    assert columns["n"].tolist() == list(range(len(cells)))


def test_other_kinds_of_sample(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"zip": str, "city": "category"})
    frame.iloc[[0, 2]].to_parquet(tmp_path / "sample.parquet")
    columns = {name: np.array(frame[name].tolist()) for name in frame}
    np.savez(tmp_path / "sample.npz", **columns)
    for sample in (
        frame,
        frame[2:],
        columns,
        tmp_path / "sample.parquet",
        str(tmp_path / "sample.npz"),
    ):
        assert types_of(sample, Features(4, NAMES)) == TYPES
    np.savez(tmp_path / "matrix.npz", np.zeros((2, 4), np.float32))
    (tmp_path / "matrix.csv").write_text("1,2,3,4\n5,6,7,8\n")
    assert types_of(tmp_path / "matrix.npz", Features(4, NAMES)) == {"input": "FLOAT"}
    assert types_of(tmp_path / "matrix.csv", Features(4, NAMES)) == {"input": "DOUBLE"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"a,b\n", "a header and no rows"),
        (b"a,a\n1,2\n", "two columns named 'a'"),
        (b"a,b\n1,2\n1,2,3\n", "line 3: column 3 has no name"),
        (b"a,c\n1,2\n", "needs the column 'b'"),
        (b"a,b\n1,2\n1,2 kg\n", "column 'b' holds text .'2 kg' in line 3"),
        ("a,b\n1,é\n".encode("cp1252"), "not UTF-8"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "no .npy or .npz file"),
    ],
)
def test_messages_name_the_cause(content, message, tmp_path):
    (tmp_path / "sample").write_bytes(content)
    b = Builder()
    with pytest.raises(ModelportError, match=message):
        declare_inputs(b, Features(2, ["a", "b"]), tmp_path / "sample").matrix(b)


def test_a_pickle_inside_a_sample_is_not_opened(tmp_path):
    np.savez(tmp_path / "sample.npz", a=np.array([{}], object))
    with pytest.raises(ModelportError, match=r"no \.npy or \.npz file of numbers"):
        load(tmp_path / "sample.npz")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers(form, tmp_path):
    (tmp_path / "sample.csv").write_bytes(FORMS[form].encode())
    ages = load(tmp_path / "sample.csv", NAMES).column("age")
    np.testing.assert_array_equal(ages, [41.5, np.nan, 1200.25])


@settings(max_examples=60)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=4),
    st.sampled_from([",.", ".,", " ,", "'.", "\N{NO-BREAK SPACE},"]),
)
def test_any_number_survives_a_spreadsheet(tmp_path_factory, cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text("a;b\n" + "".join(f"{cell};1\n" for cell in cells), "utf-8")
    assert load(path, ["a", "b"]).column("a").tolist() == [cent / 100 for cent in cents]


@pytest.mark.parametrize(
    ("content", "want"),
    [
        ("a,b\n1.234,1\n", [1.234]),
        ('a,b\n"1,234",0.5\n', [1234]),
        ("a;b\n1.234;0,5\n", [1234]),
        ("a;b\n1,234;1\n0,125;1\n", [1.234, 0.125]),
        ('a,b\n"12,34,567",1\n', [1234567]),
        ("a;b\n\N{MINUS SIGN}1,5E-3;1,234\n", [-0.0015]),
        ('a,b\n"1,234",1\n', "line 2, column 'a': '1,234' could mean 1234 or 1.234"),
        ("a;b\n7;1\n1.234;1\n", "line 3, column 'a': '1.234' could mean 1234 or 1.234"),
        ("a;b\n1,5;1\n2.5;1\n", "line 3, column 'a': '2.5' has another decimal mark"),
    ],
)
def test_a_number_that_could_mean_two_things(content, want, tmp_path):
    (tmp_path / "rows.csv").write_text(content, "utf-8")
    sample = load(tmp_path / "rows.csv", ["a", "b"])
    if isinstance(want, str):
        with pytest.raises(ModelportError, match=want):
            sample.column("a")
    else:
        assert sample.column("a").tolist() == want
