"""Models of real size and their inputs, for the slow tests and the benchmark of precision."""

import json
import re
from pathlib import Path

import numpy as np

from tests.support import run

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "A man is playing a guitar on stage while the crowd sings along.",
    "Interest rates rose sharply after the central bank's announcement on Tuesday.",
    "How do I reset my password?",
    "Photosynthesis converts light energy into chemical energy stored in glucose.",
    "The referee stopped the match in the second half because of the fog.",
    "Add two cups of flour and stir until the batter is smooth.",
]


def cosines(one, other):
    return (one * other).sum(-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


def minilm(name="onnx/model.onnx"):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name))


def word_pieces(sentence, vocabulary):
    yield "[CLS]"
    for word in re.findall(r"\w+|\S", sentence.lower()):
        mark = ""
        while word:
            end = next(n for n in range(len(word), 0, -1) if mark + word[:n] in vocabulary)
            yield mark + word[:end]
            mark, word = "##", word[end:]
    yield "[SEP]"


def tokenised(sentences):
    vocabulary = json.loads(minilm("tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    rows = [[vocabulary[piece] for piece in word_pieces(s, vocabulary)] for s in sentences]
    ids = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0}


def embeddings(model, feed):
    return (run(model, **feed)[0] * feed["attention_mask"][..., None]).sum(1)


def resnet():
    import keras

    keras.utils.set_random_seed(0)
    return keras.applications.ResNet50(weights=None, classifier_activation=None)
