import numpy as np
import pytest
from libsvm.svmutil import svm_load_model, svm_predict, svm_save_model, svm_train

import modelport
from tests.tabular.support import assert_damage_is_reported, classes, numbers, outputs_of

X, Y = numbers(90)
X[np.abs(X) < 0.4] = 0
FOUR, BINARY = np.array([7, -2, 0, 3])[classes(Y, 4)], classes(Y, 2) * 2 - 1

CASES = {
    "-s 0 -t 0": FOUR,
    "-s 0 -t 1 -d 2 -r 1": BINARY,
    "-s 0 -t 2 -b 1": FOUR,
    "-s 0 -t 2 -g 0.3 -b 1": BINARY,
    "-s 1 -t 3 -g 0.1 -r -0.5 -n 0.3": BINARY,
    "-s 2 -t 2": BINARY,
    "-s 2 -t 2 -b 1": BINARY,
    "-s 3 -t 2": Y,
    "-s 3 -t 2 -p 99": Y,
    "-s 4 -t 1": Y,
    "-s 0 -t 4": FOUR,
}


def rows_of(x):
    return [{i: value for i, value in enumerate(row, 1) if value} for row in x.tolist()]


def kernel_rows_of(kernel):
    """LIBSVM finds these values by position, so it reads past a row that omits its zeros."""
    return [dict(enumerate([serial, *row])) for serial, row in enumerate(kernel.tolist(), 1)]


@pytest.mark.parametrize("settings", CASES)
def test_live_models_and_their_files(settings, tmp_path):
    x, later, as_rows = X, numbers(40, seed=3)[0], rows_of
    if "-t 4" in settings:
        x, later, as_rows = x @ x.T, later @ x.T, kernel_rows_of
    live = svm_train(CASES[settings].tolist(), as_rows(x), settings + " -q")
    svm_save_model(str(tmp_path / "model"), live)
    for source, model in (
        (live, live),
        (tmp_path / "model", svm_load_model(str(tmp_path / "model"))),
    ):
        flags = "-q -b 1" if "-b" in settings else "-q"
        values, _, details = svm_predict([], as_rows(later), model, flags)
        got = outputs_of(modelport.convert(source, sample=later), later)
        first, *others = got.values()
        if settings != "-s 2 -t 2 -b 1":
            np.testing.assert_allclose(first, values, 1e-9)
        for second in others:
            np.testing.assert_allclose(second.reshape(len(later), -1), details, 1e-7, 1e-10)


def test_width_comes_from_the_model_or_the_sample():
    model = svm_train(Y.tolist(), rows_of(X), "-s 3 -q")
    assert modelport.convert(model).inputs[0].shape == ("N", 5)
    wider = np.c_[X, Y]
    got = outputs_of(modelport.convert(model, sample=wider), wider)["prediction"]
    np.testing.assert_allclose(got, svm_predict([], rows_of(wider), model, "-q")[0], 1e-9)
    with pytest.raises(modelport.ModelportError, match="reads 5 columns, and the sample has 4"):
        modelport.convert(model, sample=X[:, :4])


def test_damaged_files(tmp_path):
    path = tmp_path / "model.txt"
    svm_save_model(str(path), svm_train(FOUR[:9].tolist(), rows_of(X[:9]), "-q"))
    assert_damage_is_reported(path, 150)
    text = path.read_text()
    for damaged, message in [
        (text[:-4], "cut off"),
        (text.replace(" 5:", " 9999999999:"), "at most"),
        (text.replace("rbf", "wavelet"), "'wavelet'"),
    ]:
        path.write_text(damaged)
        with pytest.raises(modelport.ModelportError, match=message):
            modelport.convert(path)
