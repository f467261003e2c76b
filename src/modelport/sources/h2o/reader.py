"""Reads H2O models into a program."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from modelport.core.errors import ModelportError, Refusal, listing, quoted
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir.program import Program
from modelport.sources.h2o import columns, forests, glm, xgboost
from modelport.sources.h2o.mojo import Mojo, opened
from modelport.tabular.builder import TabularBuilder
from modelport.tabular.heads import declare_output, declare_outputs
from modelport.tabular.inputs import declare_inputs
from modelport.tabular.predictor import well_formed

TITLE = "H2O"
_TREE_VERSIONS = (1.0, 1.1, 1.2, 1.3, 1.4)
# By the name that every version of the format states.
ALGORITHMS = {
    "Gradient Boosting Machine": (forests.boosted, _TREE_VERSIONS),
    "Gradient Boosting Method": (forests.boosted, _TREE_VERSIONS),
    "Distributed Random Forest": (forests.averaged, _TREE_VERSIONS),
    "Isolation Forest": (forests.isolating, _TREE_VERSIONS),
    "Generalized Linear Modeling": (glm.predict, (1.0,)),
    "Generalized Linear Model": (glm.predict, (1.0,)),
    "XGBoost": (xgboost.predict, (1.0, 1.1)),
}


def read(source: Path, options: Options) -> Program:
    b = TabularBuilder(float32=options.float32)
    with well_formed(TITLE), opened(source) as mojo:
        _check_kind(mojo)
        algorithm = mojo.info["algorithm"]
        table = declare_inputs(b, columns.features(mojo), options.sample)
        try:
            result, more = ALGORITHMS[algorithm][0](b, mojo, columns.rows(b, mojo, table))
        except Refusal as refusal:
            b.refuse(algorithm, str(refusal))
        else:
            further = {name: partial(b.const, y) for name, y in more.items()}
            declare_outputs(b, result.offering(**further), options)
            for name, y in () if options.outputs else more.items():
                declare_output(b, y, name)
    return note_release(b.finish(), TITLE, mojo.info.get("h2o_version"))


def _check_kind(mojo: Mojo) -> None:
    algorithm = mojo.info["algorithm"]
    if algorithm not in ALGORITHMS:
        raise ModelportError(
            f"the H2O algorithm {quoted(algorithm)} is not supported. "
            "GBM, DRF, GLM, XGBoost and isolation forest are."
        )
    known = ALGORITHMS[algorithm][1]
    if mojo.version not in known:
        raise ModelportError(
            f"the MOJO version {quoted(mojo.info['mojo_version'])} of {algorithm} is unknown. "
            f"The known ones are {listing(f'{version:.2f}' for version in known)}."
        )
