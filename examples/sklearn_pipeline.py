"""Convert a pipeline that takes a DataFrame, and run the result."""

import numpy as np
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

outputs = model.run(frame)
assert (outputs["label"] == pipeline.predict(frame)).all()
print(outputs["label"][:3], outputs["probabilities"][:3])
