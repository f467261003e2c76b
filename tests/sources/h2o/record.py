"""Scores the MOJOs of `cases.py` with h2o-genmodel, and packs them with its answers."""

import os
import tempfile
import zlib
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from py4j.java_gateway import JavaGateway
from py4j.protocol import Py4JJavaError

from tests.sources.h2o.cases import CASES, rows_to_score
from tests.sources.recordings import pack


@contextmanager
def genmodel():
    """H2O's scoring library, in a JVM that listens on loopback. No cluster is started."""
    os.environ["DO_NOT_TRACK"] = "1"
    gateway = JavaGateway.launch_gateway(
        classpath=str(distribution("h2o").locate_file("h2o/backend/bin/h2o.jar")),
        javaopts=["-Xmx1g", "-Dfile.encoding=UTF-8", "-Dsys.ai.h2o.telemetry.disabled=true"],
        die_on_exit=True,
        enable_auth=True,
    )
    try:
        yield gateway.jvm.hex.genmodel
    finally:
        gateway.shutdown()


def answer(library, mojo, table):
    """For each row, H2O's vector of predictions and the calibrated one, or None for an error."""
    model, easy = library.MojoModel.load(str(mojo)), library.easy
    config = easy.EasyPredictModelWrapper.Config().setModel(model)
    wrapper = easy.EasyPredictModelWrapper(config.setConvertUnknownCategoricalLevelsToNa(True))
    offset, new_row, answers = model.getOffsetName(), easy.RowData, []
    for cells in zip(*(column.tolist() for column in table.values()), strict=True):
        row, named = new_row(), dict(zip(table, cells, strict=True))
        for name, cell in named.items():
            row.put(name, np.nan if cell == "" else cell)
        try:
            scored = wrapper.predictRaw(row, named[offset] if offset else 0.0)
        except Py4JJavaError as error:
            if "categorical value out of range" not in str(error):
                raise
            answers.append(None)
            continue
        raw = list(scored)
        answers.append([raw, list(scored) if model.calibrateClassProbabilities(scored) else None])
    return answers


def record(archive):
    table, answers = rows_to_score(), {}
    with tempfile.TemporaryDirectory() as scratch, genmodel() as library:
        for name, write in CASES.items():
            for part, content in write(np.random.default_rng(zlib.crc32(name.encode()))).items():
                path = Path(scratch, name, part)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            answers[name] = answer(library, Path(scratch, name), table)
        pack(Path(scratch), {"usual": table}, answers, archive)
