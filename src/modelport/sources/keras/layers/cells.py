"""Recurrent cells: as the weights of ONNX's own nodes, and as one step of a Loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.convolution import conv, kernel_from_channels_last
from modelport.ops.recurrence import LINEAR, Activation, Cell, CellKind, reorder_gates
from modelport.sources.keras.context import Context
from modelport.sources.keras.layers.activations import activate, activation_name
from modelport.sources.keras.layers.convolution import convolve

Step = Callable[[Val, list[Val]], list[Val]]

KINDS: dict[str, tuple[CellKind, str]] = {
    "SimpleRNNCell": ("RNN", "h"),
    "GRUCell": ("GRU", "zrh"),
    "LSTMCell": ("LSTM", "ifco"),
    "ConvLSTMCell": ("LSTM", "ifco"),
}
_NATIVE = {
    "elu": Activation("Elu", 1.0),
    "leaky_relu": Activation("LeakyRelu", 0.2),
    "linear": LINEAR,
    "relu": Activation("Relu"),
    "sigmoid": Activation("Sigmoid"),
    "softsign": Activation("Softsign"),
    "tanh": Activation("Tanh"),
}


@dataclass(frozen=True)
class KerasCell:
    layer: Context

    @property
    def kind(self) -> CellKind:
        return KINDS[self.layer.source.kind][0]

    @property
    def is_convolutional(self) -> bool:
        return self.layer.source.kind == "ConvLSTMCell"

    @property
    def state_names(self) -> str:
        return "hc" if self.kind == "LSTM" else "h"

    @property
    def units(self) -> int:
        return int(self.layer.config["filters" if self.is_convolutional else "units"])

    @property
    def resets_after(self) -> bool:
        # Files from before the setting existed reset first.
        return self.kind == "GRU" and bool(self.layer.config.get("reset_after", False))

    def _function(self, key: str) -> Activation | None:
        name = activation_name(self.layer.config.get(key))
        if name == "hard_sigmoid":
            return Activation("HardSigmoid", 0.2 if self.layer.version < (3, 0) else 1 / 6, 0.5)
        return _NATIVE.get(name or "")

    def native(self) -> Cell | None:
        """The weights for ONNX's node, or None if it has no such cell."""
        gate, output = self._function("recurrent_activation"), self._function("activation")
        if self.is_convolutional or gate is None or output is None:
            return None
        functions = {"RNN": [output], "GRU": [gate, output], "LSTM": [gate, output, output]}

        def arranged(name: str) -> Any:
            order = KINDS[self.layer.source.kind][1]
            return reorder_gates(self.layer.array(name).T, order, self.kind)

        bias = arranged("bias") if self.layer.has("bias") else None
        biases = bias.T if bias is not None and self.resets_after else (bias, None)
        kernels = arranged("kernel"), arranged("recurrent_kernel")
        return Cell(
            *kernels,
            biases[0],
            biases[1],
            activations=functions[self.kind],
            is_trainable=self.layer.source.is_trainable,
        )

    def project(self, b: Builder, x: Val) -> Val:
        """The input's share of the gates, for all of `[time, batch, ...]` at once."""
        layer, config = self.layer, self.layer.config
        bias = layer.optional("bias")
        if not self.is_convolutional:
            y = x @ layer.weight("kernel")
            return y if bias is None else y + (bias[0] if self.resets_after else bias)
        kernel = kernel_from_channels_last(b, layer.weight("kernel"))
        settings = config.get("strides", 1), config.get("dilation_rate", 1), config["padding"]
        y = convolve(b, b.reshape(x, -1, b.shape(x, 2)), kernel, bias, *settings)
        return b.reshape(y, b.shape(x, 0, 2), b.shape(y, 1))

    def step(self, b: Builder) -> Step:
        """The function from a step's projected input and the states to the next states."""
        layer, weights = self.layer, self.layer.weight("recurrent_kernel")
        if self.is_convolutional:
            weights = kernel_from_channels_last(b, weights)
        if "activation" in layer.source.children:
            raise Refusal("a layer as the activation of a cell is not supported")

        def gate(x: Val) -> Val:
            return activate(b, x, layer.config.get("recurrent_activation"), layer)

        def output(x: Val) -> Val:
            return activate(b, x, layer.config.get("activation"), layer)

        def lstm(x: Val, states: list[Val]) -> list[Val]:
            h, c = states
            x = x + (conv(b, h, weights, padding="same") if self.is_convolutional else h @ weights)
            i, f, g, o = b.split(x, 4, 1)
            c = gate(f) * c + gate(i) * output(g)
            return [gate(o) * output(c), c]

        def gru(x: Val, states: list[Val]) -> list[Val]:
            [h], (z, r, g) = states, b.split(x, 3, 1)
            inner = h @ weights
            if self.resets_after and layer.has("bias"):
                inner = inner + layer.weight("bias")[1]
            inner_z, inner_r, inner_g = b.split(inner, 3, 1)
            z, r = gate(z + inner_z), gate(r + inner_r)
            reset = r * inner_g if self.resets_after else (r * h) @ weights[:, 2 * self.units :]
            return [z * h + (1 - z) * output(g + reset)]

        def simple(x: Val, states: list[Val]) -> list[Val]:
            return [output(x + states[0] @ weights)]

        return {"LSTM": lstm, "GRU": gru, "RNN": simple}[self.kind]
