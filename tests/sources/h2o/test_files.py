import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport import ModelportError
from modelport.sources.h2o.mojo import Mojo
from modelport.sources.h2o.trees import forest_of
from tests.sources.h2o import mojos
from tests.sources.recordings import copied, feed
from tests.support import assert_same, run, session_of


def results(model, stored, **options):
    session = session_of(modelport.convert(model, **options))
    return run(session, **feed(session, stored.rows["usual"]))


def test_an_archive_is_as_its_folder_and_is_refused_when_cut(stored, tmp_path):
    folder = stored.folder / "gbm-bernoulli"
    shutil.make_archive(tmp_path / "model", "zip", folder)
    archive = tmp_path / "model.zip"
    assert_same(results(archive, stored), results(folder, stored), 0, 0)
    content = archive.read_bytes()
    for damaged in (content[:-200], content[:300] + bytes(1500) + content[1800:]):
        archive.write_bytes(damaged)
        with pytest.raises(ModelportError, match="damaged"):
            modelport.convert(archive)


def test_windows_line_ends_and_a_byte_order_mark(stored, tmp_path):
    folder = copied(stored, "glm-binomial", tmp_path)
    for path in [folder / "model.ini", *folder.glob("domains/*")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(results(folder, stored), results(stored.folder / "glm-binomial", stored), 0, 0)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("gbm-bernoulli", "= 1.40", "= 9.99", "version '9.99' of Gradient Boosting Machine"),
        ("glm-binomial", "= 1.00", "= 1.40", "version '1.40'"),
        ("gbm-bernoulli", "Gradient Boosting Machine", "Deep Learning", "'Deep Learning'"),
        ("gbm-bernoulli", "= bernoulli", "= custom", "distribution 'custom'"),
        ("gbm-log", "= log", "= oprobit", "link 'oprobit'"),
        ("gbm-Binary", "= Binary", "= Novel", "encoding 'Novel'"),
        ("gbm-bernoulli", "n_trees = 4", "n_trees = 4000000000000", "trees/t00_004.bin"),
        ("gbm-bernoulli", "n_columns = 7", "n_columns = 8", "does not list the columns"),
        ("gbm-bernoulli", "init_f", "other", "lacks 'init_f'"),
        ("gbm-bernoulli", "70 d001", "71 d001", "does not hold the 71 lines"),
        ("gbm-bernoulli", "d001.txt", "../../x", "lacks its part"),
        ("glm-binomial", "nums = 3", "nums = 2", "do not match its columns"),
    ],
)
def test_refusals_name_their_cause(stored, tmp_path, name, old, new, message):
    path = copied(stored, name, tmp_path) / "model.ini"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ModelportError, match=message):
        modelport.convert(path.parent)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("gbm-multinomial", "trees/t01_002.bin"),
        ("gbm-multinomial", "domains/d001.txt"),
        ("xgboost-dart", "boosterBytes"),
    ],
)
def test_a_part_is_cut_short_or_missing(stored, tmp_path, name, part):
    folder = copied(stored, name, tmp_path)
    (folder / part).write_bytes((folder / part).read_bytes()[:-9])
    with pytest.raises(ModelportError, match="damaged"):
        modelport.convert(folder)
    (folder / part).unlink()
    with pytest.raises(ModelportError, match=part):
        modelport.convert(folder)


@pytest.mark.parametrize("name", ["gbm-multinomial", "glm-ordinal", "xgboost-binomial"])
@pytest.mark.parametrize("options", [{"float32": True}, {"opset": 13}], ids=str)
def test_narrow_floats_and_an_old_opset(stored, name, options):
    narrow = {
        key: x.astype("f4") if x.dtype == float else x for key, x in stored.rows["usual"].items()
    }
    both = []
    for given_options in ({}, options):
        session = session_of(
            modelport.convert(stored.folder / name, sample=narrow, **given_options)
        )
        both.append(run(session, **feed(session, narrow))[1].astype(float))
    assert_same(*both)


FILES = mojos.gbm(np.random.default_rng(0), n_trees=1, depth=4)
TREE = FILES["trees/t00_000.bin"]


@settings(max_examples=200)
@given(st.integers(0, len(TREE) - 1), st.binary(max_size=4))
def test_any_change_of_a_tree_is_a_tree_or_an_error(place, new):
    files = FILES | {"trees/t00_000.bin": TREE[:place] + new + TREE[place + 1 :]}
    try:
        forest = forest_of(Mojo(files, files.__getitem__))
    except ModelportError as error:
        assert "t00_000.bin" in str(error)
    else:
        assert sum(map(len, forest.levels())) == len(forest.left)
