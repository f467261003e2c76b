from functools import partial
from pathlib import Path

import pytest

from tests.sources.recordings import renewed, unpack


def archive(version):
    return Path(__file__).with_name(f"spark{version}.tar.xz")


@pytest.fixture(scope="session")
def spark():
    from tests.sources.sparkml.record import local_spark

    with local_spark() as session:
        yield session


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    return unpack(archive(4), tmp_path_factory.mktemp("spark"))


@pytest.fixture(scope="module", params=["3", "4", pytest.param("live", marks=pytest.mark.jvm)])
def recording(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    if request.param != "live":
        return unpack(archive(request.param), folder)
    from tests.sources.sparkml.record import record

    spark = request.getfixturevalue("spark")
    return renewed(partial(record, spark), archive(spark.version[0]), folder)
