import pytest

from modelport.verification import job, sides


@pytest.fixture(autouse=True)
def frameworks_already_loaded(monkeypatch):
    """A child takes seconds to import a framework. The tests of the command still start one."""
    monkeypatch.setattr(sides, "perform", job._work)
