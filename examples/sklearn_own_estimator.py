"""Write the graph of a transformer yourself, in place of tracing it."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import modelport


class Winsorizer(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.low_, self.high_ = np.percentile(x, [5, 95], axis=0)
        return self

    def transform(self, x):
        return np.clip(x, self.low_, self.high_)


@modelport.register("sklearn", Winsorizer)
def winsorizer(b, estimator, x):
    return b.Min(b.Max(x, estimator.low_), estimator.high_)


x = np.random.default_rng(0).normal(size=(100, 3))
pipeline = make_pipeline(Winsorizer(), Ridge()).fit(x, x.sum(axis=1))

model = modelport.convert(pipeline, sample=x)

prediction = model.run(x)["prediction"]
assert np.allclose(prediction, pipeline.predict(x))
print(prediction[:3])
