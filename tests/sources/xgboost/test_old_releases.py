"""Files that old releases really wrote, against what those releases predicted."""

from pathlib import Path

import numpy as np
import pytest

import modelport
from tests.tabular.support import assert_damage_is_reported, outputs_of

with np.load(Path(__file__).with_name("old_releases.npz")) as archive:
    STORED = dict(archive)


@pytest.mark.parametrize("name", [name for name in STORED if f"{name}-answer" in STORED])
def test_a_file_predicts_as_in_its_release(name, tmp_path):
    STORED[name].tofile(tmp_path / "model")
    *_, got = outputs_of(modelport.convert(tmp_path / "model"), STORED["rows"]).values()
    want = STORED[f"{name}-answer"]
    np.testing.assert_allclose(got[:, 1] if got.ndim > want.ndim else got, want, 1e-5, 1e-6)


@pytest.mark.parametrize("name", ["0.90-softprob.bin", "1.7.6-dart.bin"])
def test_damaged_binary_files(name, tmp_path):
    STORED[name].tofile(tmp_path / "model.bin")
    assert_damage_is_reported(tmp_path / "model.bin")
