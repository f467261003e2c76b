"""Convert a pipeline that takes a DataFrame, and run it in ONNX Runtime."""

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import modelport

rng = np.random.default_rng(0)
frame = pd.DataFrame(
    {"age": rng.normal(40, 10, 500).round(1), "plan": rng.choice(["free", "pro"], 500)}
)
churn = np.where((frame.age < 35) & (frame.plan == "free"), "leave", "stay")
columns = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["plan"]))
pipeline = make_pipeline(columns, RandomForestClassifier(20, random_state=0)).fit(frame, churn)

model = modelport.convert(pipeline, sample=frame)

session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
label, probabilities = session.run(None, {name: frame[[name]].to_numpy() for name in frame})
assert (label == pipeline.predict(frame)).all()
print(label[:3], probabilities[:3])
