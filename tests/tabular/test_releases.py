"""A file from a release newer than any tested says so."""

import json

import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from xgboost import XGBRegressor

import modelport
from modelport.formats.releases import release_of
from tests.tabular.support import numbers

X, Y = numbers()


@pytest.mark.parametrize(
    ("stated", "release"),
    [("1.10.0rc1", (1, 10, 0)), ("v4", (4,)), ([3, 4, 1], (3, 4, 1)), (9, (9,)), (None, ())],
)
def test_spellings_of_a_release(stated, release):
    assert release_of(stated) == release


def notes_of(path, text):
    path.write_text(text)
    return " ".join(modelport.convert(path).save(path.with_suffix(".onnx")).notes)


def test_xgboost(tmp_path):
    document = json.loads(XGBRegressor(n_estimators=1).fit(X, Y).get_booster().save_raw("json"))
    assert not notes_of(tmp_path / "m.json", json.dumps(document | {"version": [3, 4, 9]}))
    newer = json.dumps(document | {"version": [30, 0, 0]})
    assert "XGBoost 30.0.0, which is newer" in notes_of(tmp_path / "m.json", newer)


def test_lightgbm(tmp_path):
    text = LGBMRegressor(n_estimators=1, verbose=-1).fit(X, Y).booster_.model_to_string()
    assert "format 40, which is newer" in notes_of(tmp_path / "m.txt", text.replace("=v4", "=v40"))


def test_catboost(tmp_path):
    model = CatBoostRegressor(1, silent=True, allow_writing_files=False).fit(X, Y)
    model.save_model(str(tmp_path / "m.json"), "json")
    text = (tmp_path / "m.json").read_text().replace("tags\\/", "tags/").replace("/v1.", "/v10.")
    assert "CatBoost 10." in notes_of(tmp_path / "m.json", text)
