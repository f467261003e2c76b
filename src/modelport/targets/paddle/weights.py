"""The `.pdparams` file, which is a pickled dict of NumPy arrays."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from modelport.core import progress
from modelport.ir import Array

Load = Callable[[], Array]


class _Unread:
    """Pickles as the array that `load` gives, which is in memory only while it is written."""

    def __init__(self, load: Load, ticks: Iterator[Any]) -> None:
        self._load, self._ticks = load, ticks

    def __reduce__(self) -> Any:
        next(self._ticks)
        # One memory order, so that equal weights give equal bytes and load without a copy.
        return self._load().copy("C").__reduce__()


def write(state: Mapping[str, Load], path: Path) -> None:
    ticks = progress.track(state, "Writing weights", len(state))
    with path.open("wb") as file:
        pickler = pickle.Pickler(file, protocol=4)
        pickler.fast = True  # no memo, which would keep every array
        pickler.dump({key: _Unread(load, ticks) for key, load in state.items()})
