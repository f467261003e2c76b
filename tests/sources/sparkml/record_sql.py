"""Asks Spark for the result of each statement in each row."""

import json
import tempfile
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.ml.feature import SQLTransformer

from tests.sources.recordings import pack
from tests.sources.sparkml.statements import ROWS, STATEMENTS

SCHEMA = "a double, b double, nan double, f float, i int, n long, flag boolean, city string"


def frame_of(spark, places):
    columns = [
        [None if v != v and name != "nan" else v for v in ROWS[name].tolist()] for name in ROWS
    ]
    return spark.createDataFrame(
        [[c[i] for c in columns] for i in places], SCHEMA
    ).localCheckpoint()


def answer(stage, frame):
    """The values of `p`, or None for an error."""
    result = stage.transform(frame)
    try:
        return [row.p for row in result.select("p").collect()]
    except (Py4JJavaError, PySparkException):
        return None


def record(spark, archive):
    places = range(len(ROWS["a"]))
    whole, singles = frame_of(spark, places), [frame_of(spark, [i]) for i in places]
    answers = {}
    for statement in STATEMENTS:
        stage = SQLTransformer(statement=statement)
        found = answer(stage, whole)
        if found is None or len(found) < len(places):
            answers[statement] = [answer(stage, frame) for frame in singles]
        else:
            answers[statement] = [[value] for value in found]
    with tempfile.TemporaryDirectory() as scratch:
        stage.save(str(Path(scratch, "stage")))
        pack(Path(scratch), {}, json.loads(json.dumps(answers, default=float)), archive)
