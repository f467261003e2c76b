"""The registry of stages. A function takes its input columns, and Spark's parameters by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelport.ir import Array, Builder
from modelport.ir.registry import registry
from modelport.sources.sparkml.columns import Column, Rows
from modelport.sources.sparkml.saved import Stage

STAGES = registry("sparkml")
op = STAGES.op

RESULTS = ["outputCol", "predictionCol", "probabilityCol", "rawPredictionCol", "leafCol"]
RESULTS += ["varianceCol", "linkPredictionCol", "quantilesCol"]
_TRAINING = """aggregationDepth blockSize bootstrap cacheNodeIds censorCol checkpointInterval
    classifier elasticNetParam epsilon factorSize fdr featureSubsetStrategy featureType
    fitIntercept fitLinear fpr fwe impurity initMode initStd initSteps initialWeights
    intermediateStorageLevel isotonic k labelCol labelType loss lossType lower
    lowerBoundsOnCoefficients lowerBoundsOnIntercepts maxBins maxBlockSizeInMB maxCategories maxDF
    maxDepth maxIter maxMemoryInMB maxSentenceLength minCount minDF minDivisibleClusterSize
    minDocFreq minInfoGain minInstancesPerNode minWeightFractionPerNode miniBatchFraction
    numHashTables numPartitions numTopFeatures numTrees parallelism percentile pruneTree regParam
    relativeError seed selectionMode selectionThreshold selectorType smoothing solver
    standardization stepSize strategy stringOrderType subsamplingRate tol upper
    upperBoundsOnCoefficients upperBoundsOnIntercepts validationIndicatorCol validationTol
    varianceThreshold vectorSize vocabSize weightCol windowSize"""
STAGES.harmless |= {*_TRAINING.split(), *RESULTS}
STAGES.harmless |= {"inputCol", "inputCols", "outputCols", "featuresCol", "offsetCol"}


@dataclass(frozen=True, eq=False)
class Step:
    """A stage, or one pair of columns of a stage that treats several alike."""

    stage: Stage
    inputs: Sequence[str]
    outputs: Mapping[str, str]  # column names, by their parameter
    place: int = 0
    context: Mapping[str, Any] = field(default_factory=dict)  # further keywords for its function
    texts: Collection[str] = ()  # the columns that it shows to hold text
    drops_rows: bool = False

    def apply(self, b: Builder, columns: Sequence[Column], rows: Rows) -> Any:
        stage, operator = self.stage, STAGES.find(self.stage.kind)
        # A parameter that a later Spark adds keeps the old behaviour until someone sets it.
        known = {*stage.metadata["paramMap"], *(operator.keywords if operator else ())}
        params = {key: value for key, value in stage.params.items() if key in known}
        context = {"stage": stage, "place": self.place, "rows": rows, **self.context}
        return STAGES.apply(b, stage.kind, columns, params, context, _why_unknown(stage))


def _why_unknown(stage: Stage) -> str:
    return "it runs user code" if "." in stage.kind else "this stage is not supported"


def steps_of(stage: Stage) -> list[Step]:
    params = stage.params
    if params.get("outputCols"):
        pairs = enumerate(zip(params["inputCols"], params["outputCols"], strict=True))
        return [Step(stage, [given], {"outputCol": made}, i) for i, (given, made) in pairs]
    singles = [params[key] for key in ("inputCol", "featuresCol", "offsetCol") if params.get(key)]
    outputs = {key: params[key] for key in RESULTS if params.get(key)}
    if stage.kind == "VectorSizeHint":
        outputs = {"outputCol": params["inputCol"]}
    return [Step(stage, params.get("inputCols") or singles, outputs)]


def doubles(given: Sequence[Any]) -> Array:
    """Spark writes infinities and NaN into JSON as text."""
    return np.array([float(number) for number in given])
