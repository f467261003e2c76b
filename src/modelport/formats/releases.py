"""The newest release of each library that modelport was tested with."""

from __future__ import annotations

import re

from modelport.ir.program import Program

Release = tuple[int, ...]

# A release counts as newer if it is so in the places given here, so a patch release never does.
TESTED: dict[str, Release] = {
    "CatBoost": (1, 2),
    "Core ML specification": (10,),
    "H2O": (3, 46),
    "Keras": (3, 16),
    "LightGBM model format": (4,),
    "scikit-learn": (1, 10),
    "Spark": (4, 3),
    "TensorFlow": (2, 22),
    "TensorFlow graph version": (2474,),
    "XGBoost": (3, 4),
}


def release_of(stated: object) -> Release:
    """The numbers of "v1.10.0rc1", of `(1, 10, 0)` or of 4. Empty if none is stated."""
    text = _text(stated) if isinstance(stated, (list, tuple)) else str(stated)
    match = re.match(r"v?([0-9]{1,9}(\.[0-9]{1,9}){0,3})", text)
    return tuple(map(int, match[1].split("."))) if match else ()


def note_release(model: Program, library: str, stated: object) -> Program:
    """The model, whose summary says so if its source is newer than any that was tested."""
    release, tested = release_of(stated), TESTED[library]
    if release[: len(tested)] > tested:
        note = (
            f"The source is from {library} {_text(release)}, which is newer than {_text(tested)}, "
            "the last that modelport was tested with. Check the result with `modelport verify`."
        )
        model.note(note)
    return model


def _text(numbers: Release | list[int]) -> str:
    return ".".join(map(str, numbers))
