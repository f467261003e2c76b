"""Whether the output that a page shows is what its example printed."""

import math
import re

NUMBER = r"-?\d+(?:\.\d*)?(?:e[+-]?\d+)?"
# Figures that depend on the processor or on the installed releases.
MEASURED = "agreement|cosine|difference|error|loss|tolerance"
UNSTABLE = re.compile(rf"\b({MEASURED})(?: of)? {NUMBER}|\bin {NUMBER} s\b|\d+\.\d+\.\d+[\w+]*")
TOKEN = re.compile(rf"{NUMBER}(?: (?:bytes|[kMG]B))?|\w+|\S")
UNITS = {"": 1, "bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def tokens(text):
    return TOKEN.findall(UNSTABLE.sub(r"\1#", " ".join(text.split())))


def quantity(token):
    """The value of a fraction or a size, and None for a count or a word."""
    number, _, unit = token.partition(" ")
    if not re.fullmatch(NUMBER, number) or token.lstrip("-").isdigit():
        return None
    return float(number) * UNITS[unit]


def is_alike(shown, printed):
    values = quantity(shown), quantity(printed)
    if None in values:
        return shown == printed
    return math.isclose(*values, rel_tol=0.05, abs_tol=0.005)


def matches(shown, printed):
    """A line of three dots in `shown` stands for any text."""
    parts, real = [tokens(part) for part in re.split(r"(?m)^ *\.\.\.$", shown)], tokens(printed)
    starts = [0]
    for part in parts:
        ends = [
            start + len(part)
            for start in starts
            if start + len(part) <= len(real) and all(map(is_alike, part, real[start:]))
        ]
        if not ends:
            return False
        starts = range(ends[0], len(real) + 1)
    return ends[-1] == len(real)
