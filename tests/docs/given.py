"""The files that a page expects its reader to bring, since their framework cannot run here."""

import shutil
import zipfile
from unittest import mock

import numpy as np

from tests.docs.pages import ROOT


def caffe(folder):
    from tests.sources.caffe.nets import caffemodel
    from tests.support import floats

    weights = {"conv1": [floats(8, 3, 3, 3), floats(8)], "fc": [floats(10, 8), floats(10)]}
    (folder / "net.caffemodel").write_bytes(caffemodel(weights))
    (folder / "fork.caffemodel").write_bytes(caffemodel({"shrink1": [[3.0]]}))


def h2o(folder):
    from tests.sources.h2o import mojos

    columns = {"MIXED": ["age", "plan", "visits"], "LEVELS": {"plan": ["basic", "free", "pro"]}}
    with mock.patch.multiple(mojos, **columns):
        files = mojos.gbm(np.random.default_rng(0), distribution="bernoulli", classes=2)
    with zipfile.ZipFile(folder / "churn.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def tfjs(folder):
    shutil.copytree(ROOT / "tests/sources/tfjs/fixtures/layers-cnn", folder / "web_model")


GIVEN = {"docs/sources/caffe.md": caffe, "docs/sources/h2o.md": h2o, "docs/sources/tfjs.md": tfjs}
