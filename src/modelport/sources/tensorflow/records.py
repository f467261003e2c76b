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
    lengths = {name: np.asarray(feed[own]) for name, own in parsed.lengths.items() if own in feed}
    records = np.empty(next(iter((arrays | lengths).values())).shape[: parsed.rank], object)
    for row in np.ndindex(records.shape):
        record = tf.train.SequenceExample() if parsed.is_sequence else tf.train.Example()
        context = record.context if parsed.is_sequence else record.features
        for name, array in arrays.items():
            key, padding = parsed.features[name]
            if name in lengths:
                steps = record.feature_lists.feature_list[key].feature
                for step in array[row][: max(lengths[name][row], 0)]:
                    _fill(steps.add(), step, array.dtype.kind, padding)
            else:
                _fill(context.feature[key], array[row], array.dtype.kind, padding)
        records[row] = record.SerializeToString()
    return records


def _fill(feature: Any, given: Any, kind: str, padding: object) -> None:
    values = np.ravel(given).tolist()
    while values and padding is not None and repr(values[-1]) == repr(padding):
        values.pop()
    if kind == "f":
        feature.float_list.value[:] = values
    elif kind == "i":
        feature.int64_list.value[:] = values
    else:
        feature.bytes_list.value[:] = map(tf.compat.as_bytes, values)
