"""The MOJOs that are scored, and the rows that they are scored on."""

from functools import partial as case

import numpy as np

from tests.sources.h2o.mojos import (
    LEVELS,
    drf,
    extended_forest,
    gbm,
    glm,
    isolation_forest,
    stacked_ensemble,
    xgboost,
)

OFFSET = {"offset_column": "shift"}
BINOMIAL = {"distribution": "bernoulli", "classes": 2}
PLATT = {"calib_method": "platt", "calib_glm_beta": [-3.0, 1.0]}
ISOTONIC = {"calib_method": "isotonic", "calib_min_x": 0.2, "calib_max_x": 0.8}
ENCODINGS = ["OneHotExplicit", "Binary", "Eigen", "LabelEncoder", "EnumLimited"]
LOGISTIC = {"family": "binomial", "link": "logit", "classes": 2}
SQUARED = {"objective": "reg:squarederror"}

CASES = {
    "gbm-offset": case(gbm, **OFFSET),
    "gbm-stumps": case(gbm, depth=0),
    "gbm-bernoulli": case(gbm, **BINOMIAL),
    "gbm-platt": case(gbm, **BINOMIAL, **PLATT),
    "gbm-isotonic": case(gbm, **BINOMIAL, **ISOTONIC),
    "gbm-multinomial": case(gbm, distribution="multinomial", classes=3, balance_classes=True),
    "gbm-multinomial-of-two": case(gbm, distribution="multinomial", classes=2),
    "gbm-poisson": case(gbm, distribution="poisson"),
    **{f"gbm-{link}": case(gbm, link_function=link) for link in ("log", "inverse", "ologlog")},
    **{f"gbm-{version}": case(gbm, version=version) for version in (1.0, 1.1, 1.2, 1.3)},
    **{f"gbm-{encoding}": case(gbm, encoding=encoding) for encoding in ENCODINGS},
    "drf-regression": case(drf),
    "drf-binomial": case(drf, classes=2, balance_classes=True),
    "drf-on-threshold": case(drf, classes=2, leaves=[0, 1], default_threshold=0.5),
    "drf-double": case(drf, classes=2, binomial_double_trees=True),
    "drf-multinomial": case(drf, classes=3),
    "drf-ties": case(drf, classes=3, leaves=[0, 1], n_trees=2),
    "isolationforest-score": case(isolation_forest),
    "isolationforest-flag": case(isolation_forest, output_anomaly_flag=True),
    "extendedisolationforest-numbers": case(extended_forest, names=["a", "gap", "zeros"]),
    "extendedisolationforest-levels": case(extended_forest, names=["zeros", "grade"]),
    "stackedensemble-regression": case(stacked_ensemble),
    "stackedensemble-binomial": case(stacked_ensemble, classes=2),
    "stackedensemble-logit": case(stacked_ensemble, classes=2, metalearner_transform="Logit"),
    "stackedensemble-multinomial": case(stacked_ensemble, classes=3, metalearner_transform="Logit"),
    "glm-offset": case(glm, family="gaussian", link="identity", **OFFSET),
    "glm-binomial": case(glm, use_all_factor_levels=False, **LOGISTIC),
    "glm-numbers": case(glm, levels={}, **LOGISTIC),
    "glm-levels": case(glm, numbers=[], **LOGISTIC),
    "glm-skip": case(glm, family="gaussian", link="identity", mean_imputation=False),
    "glm-multinomial": case(glm, family="multinomial", link="multinomial", classes=3),
    "glm-ordinal": case(glm, family="ordinal", link="ologit", classes=3, **OFFSET),
    "glm-poisson": case(glm, family="poisson", link="log"),
    "glm-gamma": case(glm, family="gamma", link="inverse"),
    "glm-tweedie": case(glm, family="tweedie", link="tweedie", tweedie_link_power=0.5),
    "xgboost-dense": case(xgboost, **SQUARED),
    "xgboost-sparse": case(xgboost, sparse=True, use_all_factor_levels=False, **SQUARED),
    "xgboost-numbers": case(xgboost, levels={}, **SQUARED),
    "xgboost-dart": case(xgboost, booster="dart", **SQUARED),
    "xgboost-binomial": case(xgboost, objective="binary:logistic", classes=2, **PLATT),
    "xgboost-old": case(xgboost, objective="binary:logistic", classes=2, major=0),
    "xgboost-offset": case(xgboost, objective="count:poisson", has_offset=True, **OFFSET),
    "xgboost-tweedie": case(xgboost, objective="reg:tweedie"),
    "xgboost-multinomial": case(xgboost, objective="multi:softprob", classes=3),
    "xgboost-linear": case(xgboost, objective="multi:softprob", classes=3, booster="gblinear"),
}


def rows_to_score(count=60):
    """On thresholds, beside them, missing and unseen."""
    rng = np.random.default_rng(0)
    table = {name: rng.choice([*levels, "", "7"], count) for name, levels in LEVELS.items()}
    on = (rng.integers(-5, 9, (3, count)) / 5).astype(np.float32).astype(float)
    a, gap, zeros = np.nextafter(on, on + rng.integers(-1, 2, on.shape))
    gap[::5], zeros[::3], zeros[1], a[:2] = np.nan, 0, -0.0, np.nan
    return table | {"a": a, "gap": gap, "zeros": zeros, "shift": rng.random(count)}
