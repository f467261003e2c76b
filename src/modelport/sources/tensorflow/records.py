"""Writes the `tf.Example` records that a converted model's inputs stand for, to verify it."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from modelport.catalog.running import Arrays
from modelport.sources.tensorflow.program import Parsed


def with_records(feed: Arrays, parsed: dict[str, Parsed]) -> Arrays:
    return feed | {name: _records(feed, one) for name, one in parsed.items()}


def _records(feed: Arrays, parsed: Parsed) -> Any:
    arrays = {name: np.asarray(feed[name]) for name in parsed.features if name in feed}
    records = np.empty(next(iter(arrays.values())).shape[: parsed.rank], object)
    for row in np.ndindex(records.shape):
        example = tf.train.Example()
        for name, array in arrays.items():
            key, padding = parsed.features[name]
            values = np.ravel(array[row]).tolist()
            while values and padding is not None and repr(values[-1]) == repr(padding):
                values.pop()
            feature = example.features.feature[key]
            if array.dtype.kind == "f":
                feature.float_list.value[:] = values
            elif array.dtype.kind == "i":
                feature.int64_list.value[:] = values
            else:
                feature.bytes_list.value[:] = map(tf.compat.as_bytes, values)
        records[row] = example.SerializeToString()
    return records
