from pathlib import Path

import pytest

from tests.sources.recordings import renewed, unpack

ARCHIVE = Path(__file__).with_name("h2o.tar.xz")


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    return unpack(ARCHIVE, tmp_path_factory.mktemp("h2o"))


@pytest.fixture(scope="module", params=["stored", pytest.param("live", marks=pytest.mark.jvm)])
def recording(request, tmp_path_factory):
    if request.param == "stored":
        return request.getfixturevalue("stored")
    from tests.sources.h2o.record import record

    return renewed(record, ARCHIVE, tmp_path_factory.mktemp("h2o"))
