"""The pipelines that `record.py` trains."""

from dataclasses import dataclass

from pyspark.ml import Pipeline, tuning
from pyspark.ml import classification as c
from pyspark.ml import clustering as k
from pyspark.ml import feature as f
from pyspark.ml import regression as r
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.linalg import Vectors

INF = float("inf")


@dataclass
class Case:
    stages: list
    rows: tuple
    fails: bool  # on the odd rows
    outputs: list | None  # None stands for every new column


def case(*stages, odd=False, fails=False, outputs=None):
    return Case(list(stages), ("usual", "odd") if odd or fails else ("usual",), fails, outputs)


def on(column, stage, output, **settings):
    return stage(inputCol=column, outputCol=output, **settings)


def assemble(*names, output="features", **settings):
    return f.VectorAssembler(inputCols=list(names), outputCol=output, **settings)


def fit(stage, label, features="v", **settings):
    return stage(featuresCol=features, labelCol=label, **settings)


def cases():
    return encoders() | vectors() | texts() | linear_models() | trees() | others()


def encoders():
    found = {}
    for mode in ("error", "keep", "skip"):
        invalid, odd = {"handleInvalid": mode}, {"odd": True, "fails": mode == "error"}
        indexer = f.StringIndexer(
            inputCols=["city", "whole", "level"], outputCols=list("pqr"), **invalid
        )
        found[f"indexer-{mode}"] = case(indexer, **odd)
        found[f"assembler-{mode}"] = case(
            assemble("a", "counts", "whole", "flag", **invalid), **odd
        )
        buckets = on("a", f.Bucketizer, "p", splits=[-9, -0.5, 0, 1, 9], **invalid)
        found[f"bucketizer-{mode}"] = case(buckets, **odd)
        found[f"vector-indexer-{mode}"] = case(
            on("counts", f.VectorIndexer, "p", maxCategories=4, **invalid), **odd
        )
        # Spark's assembler needs the size of a vector before it can keep invalid rows.
        found[f"assembler-{mode}"].stages.insert(0, f.VectorSizeHint(inputCol="counts", size=4))
    for mode in ("error", "keep"):
        found[f"one-hot-{mode}"] = case(
            on("whole", f.OneHotEncoder, "p", handleInvalid=mode),
            on("level", f.OneHotEncoder, "q", handleInvalid=mode, dropLast=False),
            odd=True,
            fails=mode == "error",
        )
    found["skip-before-error"] = case(
        on("level", f.StringIndexer, "p", handleInvalid="skip"),
        on("level", f.OneHotEncoder, "q"),
        odd=True,
    )
    found["out-of-bounds"] = case(
        on("whole", f.Bucketizer, "p", splits=[0, 1, 3], handleInvalid="keep"), fails=True
    )
    found["numbers"] = case(
        f.Imputer(inputCols=["gap", "single"], outputCols=["p", "q"]),
        on("whole", f.Imputer, "r", missingValue=0),
        on("single", f.Imputer, "s", missingValue=0),
        f.QuantileDiscretizer(inputCols=["a", "b"], outputCols=["t", "u"], numBuckets=4),
        f.Binarizer(inputCols=["a", "v"], outputCols=["w", "x"], thresholds=[0.5, 0.25]),
        on("level", f.Binarizer, "z", threshold=1),
        on("b", f.Bucketizer, "bucket", splits=[-INF, 0, INF]),
    )
    found["names"] = case(
        on("city", f.StringIndexer, "p", stringOrderType="alphabetDesc"),
        on("p", f.IndexToString, "q"),
        on("level", f.IndexToString, "r", labels=["x", "y", "z"]),
        assemble("a", "p", "b"),
        on("features", f.VectorSlicer, "s", indices=[2], names=["p"]),
        f.Interaction(inputCols=["p", "a", "s"], outputCol="t"),
    )
    found["hasher"] = case(
        f.FeatureHasher(
            inputCols=["a", "city", "flag", "whole", "single"],
            categoricalCols=["whole"],
            outputCol="p",
            numFeatures=13,
        )
    )
    if hasattr(f, "TargetEncoder"):
        target = {"inputCols": ["whole", "level"], "handleInvalid": "keep", "smoothing": 5.0}
        found["target-encoder"] = case(
            f.TargetEncoder(outputCols=["p", "q"], labelCol="y2", **target),
            f.TargetEncoder(outputCols=["r", "s"], labelCol="y", targetType="continuous", **target),
            odd=True,
        )
        found["target-encoder-error"] = case(
            on("level", f.TargetEncoder, "p", labelCol="y2"), fails=True
        )
    return found


def vectors():
    chosen = {"featuresCol": "counts", "labelCol": "y3"}
    univariate = f.UnivariateFeatureSelector(outputCol="q", **chosen)
    univariate.setFeatureType("continuous").setLabelType("categorical").setSelectionThreshold(2)
    return {
        "scalers": case(
            on("v", f.StandardScaler, "p", withMean=True),
            on("bits", f.StandardScaler, "q"),
            on("v", f.StandardScaler, "r", withMean=True, withStd=False),
            on("v", f.MinMaxScaler, "s", min=-1.0, max=3.0),
            on("bits", f.MinMaxScaler, "t"),
            on("v", f.MaxAbsScaler, "u"),
            on("v", f.RobustScaler, "w", withCentering=True),
            on("bits", f.RobustScaler, "x"),
            odd=True,
        ),
        "norms": case(*(on("v", f.Normalizer, f"p{i}", p=p) for i, p in enumerate([1, 2, 3, INF]))),
        "projections": case(
            on("v", f.PCA, "p", k=2),
            on("v", f.DCT, "q"),
            on("v", f.DCT, "r", inverse=True),
            on("v", f.ElementwiseProduct, "s", scalingVec=Vectors.dense(1, -2, 0, 0.5)),
            on("v", f.PolynomialExpansion, "t", degree=3),
            on("v", f.BucketedRandomProjectionLSH, "u", bucketLength=0.7, numHashTables=3, seed=1),
            on("counts", f.MinHashLSH, "w", numHashTables=3, seed=1),
        ),
        "selectors": case(
            f.ChiSqSelector(numTopFeatures=2, outputCol="p", **chosen),
            univariate,
            f.VarianceThresholdSelector(featuresCol="bits", outputCol="r"),
        ),
    }


def texts():
    words = on("text", f.Tokenizer, "words")
    patterns = [
        {},
        {"pattern": r"\W", "toLowercase": False},
        {"pattern": r"[,;]\s*|\p{Blank}+", "minTokenLength": 2},
        {"pattern": r"\s+", "minTokenLength": 0},
        {"pattern": r"(\p{L}|\d)+", "gaps": False, "minTokenLength": 3},
        {"pattern": r"\w+ \w+", "gaps": False},
    ]
    return {
        "tokenizers": case(
            words, *(on("text", f.RegexTokenizer, f"p{i}", **p) for i, p in enumerate(patterns))
        ),
        "terms": case(
            words,
            on("words", f.StopWordsRemover, "p"),
            on("p", f.NGram, "q"),
            on("words", f.NGram, "r", n=3),
            on("text", f.RegexTokenizer, "cased", toLowercase=False),
            on("cased", f.StopWordsRemover, "s", stopWords=["GOOD", "οδος"]),
            on("cased", f.StopWordsRemover, "t", stopWords=["GOOD", "bad"], caseSensitive=True),
        ),
        "counts": case(
            words,
            on("words", f.CountVectorizer, "p"),
            on("words", f.CountVectorizer, "q", minTF=2),
            on("words", f.CountVectorizer, "r", minTF=0.25, binary=True),
            on("words", f.HashingTF, "s", numFeatures=17),
            on("words", f.HashingTF, "t", numFeatures=8, binary=True),
            on("s", f.IDF, "u", minDocFreq=30),
            on("words", f.Word2Vec, "w", vectorSize=3, minCount=1, seed=1),
        ),
        "text-classifier": case(
            words,
            on("words", f.NGram, "pairs"),
            on("pairs", f.CountVectorizer, "terms", vocabSize=30),
            on("terms", f.IDF, "features"),
            c.NaiveBayes(labelCol="y3"),
        ),
    }


def linear_models():
    few = {"maxIter": 5}
    general = r.GeneralizedLinearRegression
    found = {
        "logistic": case(fit(c.LogisticRegression, "y2", threshold=0.3, **few)),
        "logistic-thresholds": case(fit(c.LogisticRegression, "y2", thresholds=[0.2, 0.6], **few)),
        "softmax": case(fit(c.LogisticRegression, "y3", thresholds=[0.5, 0.2, 0.3], **few)),
        "softmax-of-two": case(
            fit(c.LogisticRegression, "y2", family="multinomial", threshold=0.7, **few)
        ),
        "sparse-softmax": case(
            fit(c.LogisticRegression, "y3", regParam=0.15, elasticNetParam=1.0, **few)
        ),
        "svc": case(fit(c.LinearSVC, "y2", threshold=0.2, **few)),
        "linear": case(fit(r.LinearRegression, "y")),
        "survival": case(
            fit(r.AFTSurvivalRegression, "positive", censorCol="y2", quantilesCol="p", **few)
        ),
        "isotonic": case(fit(r.IsotonicRegression, "y", "a")),
        "antitonic": case(fit(r.IsotonicRegression, "y", featureIndex=1, isotonic=False)),
        "factorization-classifier": case(fit(c.FMClassifier, "y2", stepSize=0.1, seed=1, **few)),
        "factorization-regressor": case(fit(r.FMRegressor, "y", stepSize=0.1, seed=1, **few)),
        "perceptron": case(fit(c.MultilayerPerceptronClassifier, "y3", layers=[4, 5, 4, 3], **few)),
        "offset": case(
            fit(general, "positive", family="poisson", offsetCol="b", linkPredictionCol="p", **few)
        ),
    }
    links = [
        ("y", {}),
        ("positive", {"family": "gamma"}),
        ("positive", {"family": "poisson", "link": "sqrt"}),
        ("positive", {"family": "tweedie", "variancePower": 1.5}),
        ("positive", {"family": "tweedie", "variancePower": 1.2, "linkPower": 0.0}),
        *(("y2", {"family": "binomial", "link": link}) for link in ("logit", "probit", "cloglog")),
    ]
    found["links"] = case(
        *(fit(general, y, predictionCol=f"p{i}", maxIter=2, **s) for i, (y, s) in enumerate(links))
    )
    kinds = {"multinomial": "counts", "complement": "counts", "bernoulli": "bits", "gaussian": "v"}
    for kind, features in kinds.items():
        found[f"bayes-{kind}"] = case(fit(c.NaiveBayes, "y3", features, modelType=kind))
    return found


def trees():
    def tree(stage, label, **settings):
        return case(
            on("city", f.StringIndexer, "index", handleInvalid="keep"),
            f.VectorSizeHint(inputCol="v", size=4),
            assemble("v", "index", handleInvalid="keep"),
            stage(labelCol=label, seed=1, maxDepth=4, leafCol="leaves", **settings),
            odd=True,
        )

    forest = tree(c.RandomForestClassifier, "y3", numTrees=4)
    forest.stages[-1].setThresholds([1, 0, 2])
    return {
        "tree-classifier": tree(c.DecisionTreeClassifier, "y3"),
        "tree-regressor": tree(r.DecisionTreeRegressor, "y", varianceCol="variance"),
        "forest-classifier": forest,
        "forest-regressor": tree(r.RandomForestRegressor, "y", numTrees=4),
        "boosted-classifier": tree(c.GBTClassifier, "y2", maxIter=3),
        "boosted-regressor": tree(r.GBTRegressor, "y", maxIter=3),
        "stump": case(fit(c.DecisionTreeClassifier, "y3", maxDepth=0)),
    }


def others():
    clusters = {"featuresCol": "counts", "k": 4, "seed": 1, "maxIter": 3}
    linear = fit(r.LinearRegression, "y")
    search = {
        "estimator": linear,
        "estimatorParamMaps": [{linear.regParam: 0.1}],
        "evaluator": RegressionEvaluator(labelCol="y"),
    }
    return {
        "k-means": case(k.KMeans(**clusters)),
        "k-means-cosine": case(k.KMeans(distanceMeasure="cosine", **clusters)),
        "bisecting": case(k.BisectingKMeans(**clusters)),
        "bisecting-cosine": case(k.BisectingKMeans(distanceMeasure="cosine", **clusters)),
        "mixture": case(k.GaussianMixture(**clusters | {"featuresCol": "v"})),
        "one-vs-rest": case(fit(c.OneVsRest, "y3", classifier=c.LogisticRegression(maxIter=3))),
        "cross-validated": case(tuning.CrossValidator(numFolds=2, **search)),
        "validated": case(tuning.TrainValidationSplit(**search)),
        "formula": case(
            f.RFormula(formula="kind ~ a + city + city:b"),
            c.LogisticRegression(maxIter=3),
            outputs=["features", "probability", "prediction"],
        ),
        "named-labels": case(
            f.StringIndexer(inputCols=["kind", "city"], outputCols=["label", "index"]),
            Pipeline(stages=[on("index", f.OneHotEncoder, "hot"), assemble("a", "b", "hot")]),
            c.LogisticRegression(maxIter=3),
            on("prediction", f.IndexToString, "name", labels=["x", "y", "z"]),
            outputs=["probability", "prediction", "name"],
        ),
        "sql": case(
            f.SQLTransformer(statement="SELECT *, a + b AS p FROM __THIS__"), assemble("p", "a")
        ),
    }
