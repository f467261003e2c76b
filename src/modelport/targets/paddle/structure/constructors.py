"""The call that makes a sublayer, as a pattern whose arguments may differ from block to block."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

_CONVOLUTION = {
    "stride": "1",
    "padding": "0",
    "output_padding": "0",
    "dilation": "1",
    "groups": "1",
    "bias_attr": "None",
}
# For each kind, the names of its first arguments, and the defaults of those that may be left out.
_SIGNATURES: dict[str, tuple[tuple[str, ...], dict[str, str]]] = {
    "nn.Conv": (("in_channels", "out_channels", "kernel_size"), _CONVOLUTION),
    "nn.Linear": (("in_features", "out_features"), {"bias_attr": "None"}),
    "nn.Embedding": (("num_embeddings", "features"), {}),
    "nn.Dropout": (("dropout",), {}),
    "nn.GroupNorm": (("groups", "channels"), {}),
    "LayerNorm": (("features",), {}),
    "self.create_parameter": (("shape",), {}),
    "paddle.zeros": (("shape", "dtype"), {}),
    **dict.fromkeys(("BatchNorm", "InstanceNorm", "PReLU"), (("channels",), {})),
    **dict.fromkeys(("GRU", "LSTM", "SimpleRNN"), (("in_features", "hidden_features"), {})),
}


@dataclass(frozen=True)
class Pattern:
    function: str
    labels: tuple[str, ...] | None  # of its arguments; None if `function` is all of its text
    positional: int = 0

    def spell(self, values: Sequence[str]) -> str:
        if self.labels is None:
            return self.function
        defaults, count = _signature(self.function)[1], self.positional
        named = zip(self.labels[count:], values[count:], strict=True)
        keywords = [f"{key}={value}" for key, value in named if defaults.get(key) != value]
        return f"{self.function}({', '.join([*values[:count], *keywords])})"


def _signature(function: str) -> tuple[tuple[str, ...], dict[str, str]]:
    return _SIGNATURES.get(re.sub(r"\dD(Transpose)?$", "", function), ((), {}))


@lru_cache(1024)
def parse(constructor: str) -> tuple[Pattern, tuple[str, ...]]:
    """Its pattern and its arguments. A plug-in's may be any text, which then stays as it is."""
    try:
        call = ast.parse(constructor, mode="eval").body
    except SyntaxError:
        call = None
    if (
        not isinstance(call, ast.Call)
        or any(isinstance(x, ast.Starred) for x in call.args)
        or not all(keyword.arg for keyword in call.keywords)
    ):
        return Pattern(constructor, None), ()

    def text(node: ast.expr) -> str:
        return ast.get_source_segment(constructor, node) or ""

    names, defaults = _signature(text(call.func))
    keywords = defaults | {keyword.arg or "": text(keyword.value) for keyword in call.keywords}
    labels = (*(*names, *["setting"] * len(call.args))[: len(call.args)], *keywords)
    values = (*map(text, call.args), *keywords.values())
    return Pattern(text(call.func), labels, len(call.args)), values
