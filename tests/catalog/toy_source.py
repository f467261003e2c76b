"""A source in one file: a polynomial, as the word POLYNOMIAL and its coefficients."""

from dataclasses import dataclass

import numpy as np

from modelport.catalog import entries
from modelport.catalog.records import Source
from modelport.catalog.running import Runner
from modelport.catalog.signs import InText
from modelport.core.options import Options, option
from modelport.ir import FLOAT, Builder
from modelport.ops import arithmetic, special


@dataclass(frozen=True)
class PolynomialOptions(Options):
    logarithm: bool = option("Give log(1 + y) of a polynomial.")


def coefficients(path):
    return [float(word) for word in path.read_text().split()[1:]]


def read(path, options):
    b = Builder()
    y = arithmetic.polyval(coefficients(path), b.input("x", FLOAT, ["N"]))
    b.output(special.log1p(b, b.Abs(y)) if options.logarithm else y, "y")
    return b.finish()


def load(job):
    def run(feed):
        y = np.polyval(coefficients(job.source), feed["x"]).astype(np.float32)
        return {"y": np.log1p(abs(y)) if job.options.logarithm else y}

    return Runner("NumPy", run)


signs = (InText(r"\APOLYNOMIAL\b"),)
entries.add(Source("polynomial", "Polynomial", signs, read, options=PolynomialOptions, runner=load))
