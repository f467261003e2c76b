"""Trains small pipelines in a local Spark, and packs them with Spark's answers into an archive."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.ml import Pipeline
from pyspark.ml.linalg import Vector, Vectors
from pyspark.sql import SparkSession

from tests.sources.recordings import pack
from tests.sources.sparkml.cases import cases

WORDS = "Good bad the a fast slow Café ΟΔΟΣ İz service 東京 x1 \N{ROCKET}".split()  # noqa: SIM905
ODD_TEXTS = ["", " ", "  good  BAD ", "the\ta\nfast\r\n", "unseen, good;bad", "ΣΟΣ ΟΔΟΣ. Σ", "a"]


@contextmanager
def local_spark():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "1g",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.warehouse.dir": scratch,
            "spark.log.level": "OFF",
        }
        spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        try:
            yield spark
        finally:
            spark.stop()


def columns(count, seed, step):
    """Features on a grid. Trees split halfway between its points, which a finer grid then hits."""
    rng = np.random.default_rng(seed)
    v = np.round(rng.normal(size=(count, 4)) / step) * step
    city = rng.choice(["Oslo", "Rome", "東京", "Lima", "Bern"], count, p=[0.3, 0.3, 0.2, 0.1, 0.1])
    signal = v[:, 0] - v[:, 1] * v[:, 2] + 2 * np.isin(city, ["Rome", "Lima"]) - 0.8
    signal += rng.normal(size=count) / 2
    y3 = np.digitize(signal, [-0.7, 0.7])
    return {
        "v": v,
        "counts": rng.integers([0, 0, 0, 1], [3, 4, 9, 3], (count, 4)).astype(float),
        "bits": np.c_[rng.integers(0, 2, (count, 3)), np.ones(count)],
        "a": v[:, 0],
        "b": v[:, 1],
        "gap": np.where(rng.random(count) < 0.2, np.nan, v[:, 2]),
        "single": v[:, 3].astype(np.float32),
        "whole": rng.integers(0, 4, count),
        "level": rng.integers(0, 3, count).astype(float),
        "flag": rng.random(count) < 0.4,
        "city": city,
        "text": np.array([" ".join(rng.choice([*WORDS, ""], rng.integers(1, 9))) for _ in v]),
        "y": signal,
        "positive": np.exp(signal / 3),
        "y2": (signal > 0).astype(float),
        "y3": y3.astype(float),
        "kind": np.array(["low", "middle", "high"])[y3],
    }


def rows_to_score(odd):
    """The odd rows end with values that training never saw."""
    table = columns(24, 1, 0.25)
    table["text"] = np.array([*ODD_TEXTS, *table["text"][len(ODD_TEXTS) :]])
    table["v"][0], table["v"][1] = 0, np.nextafter(table["v"][2], 9)
    if odd:
        table["city"][-2:], table["whole"][-3], table["level"][-4] = ["Kyiv", ""], 7, 5
        table["counts"][-5, 0], table["v"][-6, 0], table["a"][-7] = 0.5, np.nan, np.nan
    return table


def frame_of(spark, table):
    cells = [list(map(Vectors.dense, c)) if c.ndim == 2 else c.tolist() for c in table.values()]
    frame = spark.createDataFrame(list(zip(*cells, strict=True)), list(table))
    return frame.withColumn("single", frame["single"].cast("float")).localCheckpoint()


def plain(cell):
    if isinstance(cell, list):
        return [plain(item) for item in cell]
    return cell.toArray().tolist() if isinstance(cell, Vector) else cell


def answer(model, frame, case):
    result = model.transform(frame)
    names = case.outputs or [name for name in result.columns if name not in frame.columns]
    try:
        rows = result.select(*names).collect()
    except (Py4JJavaError, PySparkException):
        if not case.fails:
            raise
        return None
    return {name: [plain(row[name]) for row in rows] for name in names}


def record(spark, archive):
    training = frame_of(spark, columns(150, 0, 0.5))
    tables = {"usual": rows_to_score(False), "odd": rows_to_score(True)}
    frames = {name: frame_of(spark, table) for name, table in tables.items()}
    with tempfile.TemporaryDirectory() as scratch:
        folder, answers = Path(scratch), {}
        for name, case in cases().items():
            model = Pipeline(stages=case.stages).fit(training)
            (model.stages[0] if len(case.stages) == 1 else model).save(str(folder / name))
            answers[name] = {rows: answer(model, frames[rows], case) for rows in case.rows}
        pack(folder, tables, answers, archive)
