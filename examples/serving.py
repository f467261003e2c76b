"""Serve a converted classifier with nothing but ONNX Runtime and NumPy."""

import json

import numpy as np
import onnxruntime

TYPES = {"double": "float64", "float": "float32", "string": object}


class Server:
    def __init__(self, path):
        self.session = onnxruntime.InferenceSession(path)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.inputs, self.classes = json.loads(metadata["inputs"]), json.loads(metadata["classes"])

    def predict(self, rows):
        """The probability of each class, for rows as JSON has them: null is a missing value."""
        feed = {}
        for port in self.session.get_inputs():
            facts, kind = self.inputs[port.name], port.type.removeprefix("tensor(")[:-1]
            columns = facts.get("columns", [port.name])
            values = [[spelled(row[name], facts) for name in columns] for row in rows]
            feed[port.name] = np.array(values, TYPES.get(kind, kind))
        [probabilities] = self.session.run(["probabilities"], feed)
        return [dict(zip(self.classes, row, strict=True)) for row in probabilities.tolist()]


def spelled(value, facts):
    if value is None:
        return facts["missing"]
    if "unit" in facts:
        return np.datetime64(value, "us").astype("int64")
    return facts["empty"] if value == "" else value
