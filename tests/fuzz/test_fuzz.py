"""Damaged copies of a small model of each format end in a result or in a message.

A failure lists the numbers of the copies. `harness.damaged_copy` makes such a copy again.
"""

from collections import Counter
from itertools import repeat

import pytest

from tests.fuzz.harness import attempt, clean_parent, trial
from tests.fuzz.seeds import SEEDS


@pytest.fixture(scope="module")
def parent():
    with clean_parent() as pool:
        yield pool


@pytest.mark.parametrize(
    "numbers",
    [range(12), pytest.param(range(12, 400), marks=pytest.mark.slow)],
    ids=["few", "many"],
)
@pytest.mark.parametrize("make", SEEDS)
def test_damaged_copies(parent, tmp_path, make, numbers):
    seed = make(tmp_path)
    if make.__name__ == "model.jax":  # each copy starts a process
        numbers = numbers[:24]
    sound = parent.submit(attempt, seed).result()
    assert sound.verdict == "converted", sound.detail
    outcomes = dict(zip(numbers, parent.map(trial, repeat(seed), numbers), strict=True))
    assert not {n: o for n, o in outcomes.items() if o.verdict not in ("converted", "refused")}
    assert max(outcome.peak for outcome in outcomes.values()) < 10**9
    assert Counter(outcome.verdict for outcome in outcomes.values())["refused"]
