"""A table of estimators with their settings and data. Each registered estimator has a row."""

import inspect
import warnings

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.gaussian_process import kernels as k
from sklearn.utils import all_estimators

from tests.tabular.support import TRAIN, classes, numbers

KINDS = dict(all_estimators())
X, Y = numbers()
GAPS = numbers(gaps=0.15)[0]
CODES = np.digitize(X, [-1.6, -0.3, 0.4]) * 3
WORDS = np.array(["ant", "bee", "cat"], object)[classes(Y)]
ROUND = np.round(X * 2)
NOTES = np.array([" ".join(WORDS[i : i + 5]) for i in range(len(X))], object)

INPUTS = {
    "plain": X,
    "float32": X.astype(np.float32),
    "gaps": GAPS,
    "empty-column": np.c_[GAPS, np.full(len(X), np.nan)],
    "positive": np.abs(X),
    "counts": np.abs(ROUND),
    "rounded": ROUND,
    "codes": CODES,
    "unseen": np.where(np.arange(len(X))[:, None] > TRAIN + 30, 99, CODES),
    "codes-with-gaps": np.where(np.isnan(GAPS), np.nan, CODES),
    "kernel": X @ X[:TRAIN].T,
    "column": X[:, :1] * np.where(np.arange(len(X)) < TRAIN, 1, 2)[:, None],
    "far": X * np.where(np.arange(len(X)) < TRAIN, 1, 3)[:, None],
    "words": WORDS,
    "word-rows": np.c_[WORDS, WORDS[::-1]],
    "notes": NOTES,
    "dicts": [
        {f"k{code}": float(value) for code, value in zip(*rows, strict=True)}
        for rows in zip(CODES, ROUND, strict=True)
    ],
}
TARGETS = {
    "three": classes(Y),
    "two": np.array(["no", "yes"])[classes(Y, 2)],
    "names": WORDS,
    "skewed": np.digitize(Y, [-1, 3]) * 2.0 - 1,
    "real": Y,
    "positive": np.exp(Y / 4),
    "reals": np.c_[Y, X[:, 1] ** 2],
    "labels": np.c_[Y > 0, X[:, 1] > 0, X[:, 2] > 1].astype(int),
    "rare-label": np.c_[Y > 0, Y > 99].astype(int),
    "targets": np.c_[classes(Y), classes(X[:, 1], 2) + 5],
    "none": None,
}


def new(name, *args, **settings):
    accepted = inspect.signature(KINDS[name]).parameters
    usual = {key: v for key, v in {"random_state": 0, "n_estimators": 5}.items() if key in accepted}
    return KINDS[name](*args, **usual | settings)


def fitted(name, x, y, settings):
    estimator = clone(new(name, **settings))
    target = TARGETS[y or ("real" if is_regressor(estimator) else "three")]
    data = [INPUTS[x][:TRAIN], *([] if target is None else [target[:TRAIN]])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator.fit(*data), INPUTS[x][TRAIN:]


CASES = []


def rows(names, x="plain", y="", **settings):
    """A case for each name, target, and value of a setting that is given as a set of choices."""
    choices = next(((key, v) for key, v in settings.items() if isinstance(v, Each)), None)
    for variant in [{choices[0]: value} for value in choices[1]] if choices else [{}]:
        for name in names.split():
            CASES.extend((name, x, target, settings | variant) for target in y.split() or [""])


class Each(tuple):
    def __new__(cls, *values):
        return super().__new__(cls, values)


LOGIT, RIDGE, SVC = new("LogisticRegression"), new("Ridge"), new("LinearSVC")
TREE, STUMPS = new("DecisionTreeClassifier", max_depth=3), new("DecisionTreeRegressor", max_depth=3)
BAYES, SCALER = new("GaussianNB"), new("StandardScaler")

# Linear models
rows("LinearRegression Ridge RidgeCV Lasso ElasticNet Lars LassoLars KernelRidge", y="real reals")
rows("LassoCV ElasticNetCV LarsCV LassoLarsCV LassoLarsIC ARDRegression BayesianRidge LinearSVR")
rows("OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV HuberRegressor RANSACRegressor")
rows("SGDRegressor PassiveAggressiveRegressor SGDOneClassSVM DummyRegressor")
rows("QuantileRegressor", alpha=0.01)
rows("TheilSenRegressor", max_subpopulation=50)
rows("MultiTaskLasso MultiTaskElasticNet PLSRegression PLSCanonical CCA PLSSVD", y="reals")
rows("MultiTaskLassoCV MultiTaskElasticNetCV", y="reals", cv=2)
rows("PoissonRegressor GammaRegressor TweedieRegressor", y="positive")
rows("LogisticRegression LinearSVC Perceptron PassiveAggressiveClassifier", y="two names")
rows("LogisticRegressionCV", Cs=2, cv=2)
rows("RidgeClassifier RidgeClassifierCV", y="two skewed labels")
rows("SGDClassifier", y="two three", loss=Each("hinge", "log_loss", "modified_huber"))
rows("KernelRidge Nystroem KernelPCA", "positive", kernel=Each("rbf", "poly", "cosine"))
rows(
    "KernelRidge",
    "positive",
    gamma=0.3,
    kernel=Each("laplacian", "chi2", "additive_chi2", "sigmoid"),
)

# Trees
rows("DecisionTreeRegressor ExtraTreeRegressor ExtraTreesRegressor", "gaps", "real reals")
rows("RandomForestRegressor", "float32", min_samples_leaf=3)
rows("DecisionTreeClassifier ExtraTreeClassifier ExtraTreesClassifier", "gaps", "names targets")
rows("RandomForestClassifier", "gaps", "two skewed labels", max_depth=Each(3, None))
rows("IsolationForest", "gaps", max_features=Each(1.0, 3))
rows("RandomTreesEmbedding", max_depth=3)
rows("GradientBoostingRegressor", loss="huber", init=Each(None, "zero", RIDGE))
rows("GradientBoostingClassifier", y="two three", init=Each(None, LOGIT))
rows("GradientBoostingClassifier", y="two", loss="exponential", init=Each(None, LOGIT))
rows(
    "HistGradientBoostingRegressor",
    "gaps",
    "positive",
    max_iter=5,
    loss=Each("poisson", "squared_error"),
)
rows("HistGradientBoostingClassifier", "gaps", "two names", max_iter=5)
rows("HistGradientBoostingClassifier", "unseen", max_iter=5, categorical_features=[1, 3])
rows("HistGradientBoostingRegressor", "codes-with-gaps", max_iter=5, categorical_features=[0, 2])
rows("AdaBoostClassifier", y="two names", estimator=Each(None, BAYES))
rows("AdaBoostRegressor BaggingRegressor", estimator=Each(None, RIDGE))
rows("BaggingClassifier", y="two names", max_features=3, estimator=Each(None, LOGIT, SVC))
rows(
    "BaggingClassifier",
    y="skewed",
    max_samples=5,
    estimator=Each(None, new("KNeighborsClassifier", 1)),
)

# Estimators of estimators
MEMBERS = [("a", LOGIT), ("gone", "drop"), ("b", TREE), ("c", BAYES)]
rows(
    "VotingClassifier",
    y="names",
    estimators=MEMBERS,
    weights=[1, 9, 2, 1],
    voting=Each("hard", "soft"),
)
rows("VotingRegressor StackingRegressor", estimators=[("a", RIDGE), ("b", STUMPS)])
rows("StackingClassifier", y="two names", estimators=[*MEMBERS, ("d", SVC)], passthrough=True, cv=2)
rows("StackingClassifier", estimators=MEMBERS, stack_method="predict", final_estimator=SVC, cv=2)
rows(
    "StackingClassifier",
    y="labels",
    estimators=[("a", TREE), ("b", new("RidgeClassifier"))],
    final_estimator=TREE,
    cv=2,
)
rows("OneVsRestClassifier OneVsOneClassifier", y="two names", estimator=Each(LOGIT, SVC, BAYES))
rows("OneVsRestClassifier", y="labels rare-label", estimator=LOGIT)
rows("OutputCodeClassifier SelfTrainingClassifier RFE RFECV SelectFromModel", estimator=LOGIT)
rows("MultiOutputClassifier", y="targets", estimator=LOGIT)
rows(
    "ClassifierChain",
    y="labels",
    estimator=LOGIT,
    order=[2, 0, 1],
    chain_method=Each("predict", "predict_proba"),
)
rows("MultiOutputRegressor RegressorChain", y="reals", estimator=STUMPS)
rows("DummyClassifier", y="names targets", strategy=Each("prior", "most_frequent"))
for base in (SVC, BAYES):
    methods = Each("sigmoid", "isotonic", "temperature")
    rows("CalibratedClassifierCV", y="two names", estimator=base, cv=2, method=methods)
rows(
    "FixedThresholdClassifier", y="two", estimator=LOGIT, threshold=0.2, pos_label=Each(None, "no")
)
rows("FixedThresholdClassifier", y="two", estimator=SVC, threshold=0.5, pos_label="no")
rows("TunedThresholdClassifierCV", y="two", estimator=LOGIT, cv=2, thresholds=9)
rows("GridSearchCV HalvingGridSearchCV", estimator=LOGIT, param_grid={"C": [0.1, 1]}, cv=2)
rows(
    "RandomizedSearchCV HalvingRandomSearchCV",
    estimator=LOGIT,
    param_distributions={"C": [1]},
    cv=2,
)
rows("FrozenEstimator", estimator=new("Ridge").fit(X, Y))
rows("TransformedTargetRegressor", y="positive", func=np.log1p, inverse_func=np.expm1)
UNDONE = [new(f"{kind}Scaler") for kind in ("Standard", "MinMax", "MaxAbs", "Robust")]
UNDONE += [new("PowerTransformer", method) for method in ("box-cox", "yeo-johnson")]
UNDONE += [new("QuantileTransformer", output_distribution=d) for d in ("uniform", "normal")]
rows("TransformedTargetRegressor", y="positive", transformer=Each(*UNDONE))
for middle in ("LinearDiscriminantAnalysis", "KMeans", "Birch"):
    rows("Pipeline", steps=[("a", "passthrough"), ("b", new(middle)), ("c", LOGIT)])
rows(
    "FeatureUnion",
    transformer_list=[("a", SCALER), ("b", "passthrough"), ("c", "drop")],
    transformer_weights={"b": 3},
)
rows(
    "ColumnTransformer",
    transformers=[("a", SCALER, [3, -1]), ("b", "drop", slice(0, 1)), ("c", SCALER, [])],
    remainder="passthrough",
)

# Kernels, neighbours and densities
rows("SVC NuSVC", y="two names", probability=Each(False, True))
rows("SVC", kernel=Each("linear", "poly", "sigmoid"), coef0=0.5, break_ties=True)
rows("SVC", decision_function_shape="ovo")
rows("SVC SVR KernelRidge", "kernel", kernel="precomputed")
rows("SVR NuSVR OneClassSVM")
rows("KNeighborsClassifier", y="two targets", n_neighbors=4, weights=Each("uniform", "distance"))
METRICS = "manhattan chebyshev cosine canberra correlation sqeuclidean braycurtis"
rows("KNeighborsRegressor", "positive", weights="distance", metric=Each(*METRICS.split()))
rows("KNeighborsRegressor", y="reals", p=3, metric_params={"w": np.arange(5.0)})
rows("KNeighborsRegressor", metric="mahalanobis", metric_params={"VI": np.cov(X.T + X[:, 0])})
rows("KNeighborsRegressor", metric="seuclidean", metric_params={"V": np.arange(1.0, 6)})
rows("KNeighborsRegressor", "gaps", metric="nan_euclidean")
rows(
    "RadiusNeighborsRegressor",
    "counts",
    radius=0.41,
    algorithm="brute",
    metric=Each("hamming", "jaccard", "dice"),
)
rows("RadiusNeighborsRegressor", "rounded", radius=3, weights=Each("uniform", "distance"))
rows("RadiusNeighborsClassifier", radius=1.2, outlier_label=Each("most_frequent", 7))
rows("RadiusNeighborsClassifier", y="names", radius=4, weights="distance")
rows("KNeighborsTransformer RadiusNeighborsTransformer", mode=Each("distance", "connectivity"))
rows("NearestNeighbors KernelDensity")
rows("LocalOutlierFactor", novelty=True, contamination=0.2)
rows("LabelPropagation LabelSpreading", gamma=1, kernel=Each("rbf", "knn"))
rows("NearestCentroid", y="three skewed", metric=Each("euclidean", "manhattan"))
rows("Isomap LocallyLinearEmbedding NeighborhoodComponentsAnalysis EllipticEnvelope")
rows("Isomap", n_neighbors=None, radius=3.5)
rows("GaussianNB LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis", y="two names")
rows("MultinomialNB ComplementNB BernoulliNB CategoricalNB", "codes", "two names")
rows(
    "GaussianMixture BayesianGaussianMixture",
    n_components=3,
    covariance_type=Each("full", "tied", "diag", "spherical"),
)
KERNELS = [
    2 * k.RBF([1, 2, 3, 4, 5]) + k.WhiteKernel(),
    k.DotProduct() ** 2,
    k.RationalQuadratic(2, 3),
]
KERNELS += [k.Matern(2, nu=nu) for nu in (0.5, 1.5, 2.5, 3.5)] + [
    k.PairwiseKernel(0.1, metric="rbf")
]
rows(
    "GaussianProcessRegressor",
    y="reals",
    optimizer=None,
    alpha=0.1,
    normalize_y=True,
    kernel=Each(*KERNELS),
)
rows("GaussianProcessRegressor", "column", optimizer=None, alpha=0.1, kernel=k.ExpSineSquared(2, 3))
rows("GaussianProcessClassifier", y="two names", optimizer=None, kernel=Each(*KERNELS[:2]))
rows(
    "MLPClassifier",
    y="two names labels",
    max_iter=9,
    hidden_layer_sizes=(7, 4),
    activation=Each("relu", "logistic"),
)
rows("MLPRegressor", "float32", "reals", max_iter=9, activation=Each("tanh", "identity"))
rows("MLPRegressor", y="positive", max_iter=9, loss="poisson")

# Clustering and decomposition
rows("KMeans MiniBatchKMeans BisectingKMeans Birch AffinityPropagation")
rows("MeanShift", bandwidth=2, bin_seeding=True)
rows("FeatureAgglomeration", pooling_func=Each(np.mean, np.max, np.median))
rows("PCA IncrementalPCA", n_components=3, whiten=Each(False, True))
rows(
    "TruncatedSVD FastICA FactorAnalysis SparsePCA MiniBatchSparsePCA BernoulliRBM", n_components=3
)
rows("GaussianRandomProjection SparseRandomProjection RBFSampler", n_components=3)
rows("KernelCenterer", "kernel")
rows("SkewedChi2Sampler AdditiveChi2Sampler", "counts")
rows("PolynomialCountSketch", degree=3, gamma=0.5, coef0=2, n_components=Each(8, 9))
rows("NMF MiniBatchNMF", "counts", n_components=3, alpha_W=Each(0, 0.01), l1_ratio=0.5)
rows("NMF", "positive", n_components=3, solver="mu", beta_loss=Each(2, 1, 0, 1.5, 3))
rows("LatentDirichletAllocation", "counts", n_components=3, max_iter=2)
rows(
    "DictionaryLearning MiniBatchDictionaryLearning",
    n_components=4,
    max_iter=2,
    transform_n_nonzero_coefs=3,
)
ATOMS = X[:7] / np.linalg.norm(X[:7], axis=1, keepdims=True)
for algorithm in ("threshold", "lasso_cd", "lasso_lars"):
    rows(
        "SparseCoder",
        dictionary=ATOMS,
        transform_algorithm=algorithm,
        transform_alpha=0.3,
        positive_code=algorithm != "lasso_lars" and Each(False, True),
    )
rows("SparseCoder", dictionary=ATOMS, split_sign=True, transform_n_nonzero_coefs=Each(None, 4))

# Preprocessing
rows("StandardScaler MinMaxScaler MaxAbsScaler RobustScaler PowerTransformer", "gaps")
rows("StandardScaler", "codes", with_mean=False)
rows("MinMaxScaler MaxAbsScaler", "far", clip=True)
rows("PowerTransformer", "positive", method="box-cox", standardize=False)
for data in ("gaps", "rounded"):
    rows("QuantileTransformer", data, n_quantiles=70, output_distribution=Each("uniform", "normal"))
rows("Normalizer", "rounded", norm=Each("l1", "l2", "max"))
rows("Binarizer", "rounded", threshold=1)
rows("KBinsDiscretizer", "rounded", n_bins=[2, 9, 3, 4, 5], encode=Each("onehot", "ordinal"))
rows("PolynomialFeatures", degree=(2, 3), interaction_only=Each(False, True))
for degree in (1, 3):
    rows(
        "SplineTransformer",
        "far",
        degree=degree,
        extrapolation=Each("constant", "linear", "continue", "periodic"),
    )
rows("SplineTransformer", "gaps", handle_missing="zeros", include_bias=False, knots="quantile")
rows("SplineTransformer", "codes", degree=Each(0, 2), extrapolation="error")
rows("IsotonicRegression", "column", out_of_bounds=Each("clip", "nan"))
rows("OneHotEncoder OrdinalEncoder TargetEncoder", "codes-with-gaps", "real")
rows(
    "OneHotEncoder",
    "unseen",
    drop="first",
    min_frequency=20,
    handle_unknown=Each("ignore", "infrequent_if_exist"),
)
rows("OneHotEncoder", "word-rows", drop=["bee", "cat"], sparse_output=False, dtype=np.int32)
rows(
    "OrdinalEncoder",
    "unseen",
    handle_unknown="use_encoded_value",
    unknown_value=-5,
    max_categories=3,
)
rows("OrdinalEncoder", "codes-with-gaps", encoded_missing_value=-2, min_frequency=15)
rows("TargetEncoder", "unseen", "two three")
rows("LabelEncoder", "words", "none")
rows("LabelBinarizer", "words", "none", neg_label=-1, pos_label=3)
rows("MultiLabelBinarizer", "word-rows", "none")
rows("FeatureHasher", "word-rows", input_type="string", n_features=7)
rows("DictVectorizer", "dicts")
rows(
    "SimpleImputer KNNImputer IterativeImputer",
    "empty-column",
    add_indicator=True,
    keep_empty_features=Each(False, True),
)
rows(
    "SimpleImputer", "codes", missing_values=3, strategy=Each("median", "most_frequent", "constant")
)
rows("SimpleImputer", "word-rows", missing_values="bee", strategy="constant", fill_value="?")
rows("KNNImputer", "gaps", weights="distance")
rows("IterativeImputer", "gaps", estimator=STUMPS, max_iter=2, min_value=-0.5, n_nearest_features=2)
rows("MissingIndicator", "gaps", features=Each("all", "missing-only"))
rows("SelectPercentile SelectFdr SelectFpr SelectFwe VarianceThreshold")
rows("SelectKBest", k=2)
rows("GenericUnivariateSelect", param=50)
rows("SequentialFeatureSelector", estimator=BAYES, cv=2)
rows("FunctionTransformer", "gaps", func=np.clip, kw_args={"a_min": -1, "a_max": None})
rows("TfidfTransformer", "counts", sublinear_tf=True, norm=Each("l1", None))
rows("CountVectorizer TfidfVectorizer", "notes")
rows("HashingVectorizer", "notes", n_features=16)
