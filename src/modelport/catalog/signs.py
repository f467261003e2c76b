"""How a source's files and objects are recognised, without importing its reader."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum


class Certainty(IntEnum):
    """Of several sources that recognise a model, the most certain one reads it."""

    POSSIBLE = 1
    LIKELY = 2
    SURE = 3


@dataclass(frozen=True)
class InFolder:
    """A folder that holds a match of this glob."""

    pattern: str
    certainty: Certainty = Certainty.SURE


@dataclass(frozen=True)
class InZip:
    """A zip archive with a member whose whole name matches. It is a model, and is not unpacked."""

    pattern: str
    certainty: Certainty = Certainty.SURE


@dataclass(frozen=True)
class Start:
    """A file whose first bytes match, and whose whole name matches `name`."""

    pattern: bytes
    certainty: Certainty = Certainty.SURE
    name: str = ".*"
    is_binary: bool = False  # the pattern counts only in a file that is no text


@dataclass(frozen=True)
class InText:
    """A text file whose beginning holds a match. `^` and `$` match at each line."""

    pattern: str
    certainty: Certainty = Certainty.SURE


@dataclass(frozen=True)
class Prefix:
    """A path that is no file itself, but names one together with this ending."""

    ending: str


@dataclass(frozen=True)
class Live:
    """An object with a base class from this package, or a protobuf message of this name."""

    package: str


Sign = InFolder | InZip | Start | InText | Prefix | Live

# Protobuf has no magic number, but each format starts with fields of its own.
VARINT = rb"[\x80-\xff]{0,9}[\0-\x7f]"
PICKLE = rb"\x80[\x02-\x05]"
