import numpy as np
import pandas as pd
import pytest

import modelport
from modelport.precision.samples import feeds

FRAME = pd.DataFrame({"size": [1.5, np.nan], "code": ["007", None], "other": [3, 4]})


def inputs_of(**types):
    b = modelport.Builder()
    return [b.input(name, *kind).value for name, kind in types.items()]


def given_as(form, frame, folder):
    if form == "frame":
        return frame
    getattr(frame, f"to_{form}")(folder / f"rows.{form}", index=False)
    return folder / f"rows.{form}"


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_a_table_feeds_its_columns_or_one_matrix(tmp_path, form):
    inputs = inputs_of(code=(object, ["N", 1]), size=(np.float32, ["N", 1]))
    [feed] = feeds(given_as(form, FRAME, tmp_path), inputs)
    assert feed["code"].tolist() == [["007"], [""]]
    np.testing.assert_array_equal(feed["size"], np.float32([[1.5], [np.nan]]), strict=True)
    numbers = given_as(form, FRAME[["size", "other"]], tmp_path)
    [feed] = feeds(numbers, inputs_of(input=(np.float64, ["N", 2])))
    np.testing.assert_array_equal(feed["input"], [[1.5, 3], [np.nan, 4]])


def test_a_missing_table_is_named():
    with pytest.raises(modelport.ModelportError, match=r"rows\.csv"):
        feeds("rows.csv", inputs_of(x=(np.float32, ["N", 1])))
