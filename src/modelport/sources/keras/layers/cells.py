"""Recurrent cells: as the weights of ONNX's own nodes, and as one step of a Loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.cells import gru_step, lstm_step, rnn_step, split_gates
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

    def native(self, b: Builder) -> Cell | None:
        """The weights for ONNX's node, or None if it has no such cell."""
        gate, output = self._function("recurrent_activation"), self._function("activation")
        if self.is_convolutional or gate is None or output is None:
            return None
        functions = {"RNN": [output], "GRU": [gate, output], "LSTM": [gate, output, output]}

        layer, order = self.layer, KINDS[self.layer.source.kind][1]
        kernels = [b.transpose(layer.weight(key), [1, 0]) for key in ("kernel", "recurrent_kernel")]
        bias = layer.optional("bias")
        biases = [] if bias is None else list(bias) if self.resets_after else [bias]
        kernel, recurrent_kernel, *biases = (
            reorder_gates(weight, order, self.kind, b) for weight in (*kernels, *biases)
        )
        return Cell(
            kernel,
            recurrent_kernel,
            bias=biases[0] if biases else None,
            recurrent_bias=biases[1] if len(biases) == 2 else None,
            activations=functions[self.kind],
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
            hidden, cell = states
            own = (
                conv(b, hidden, weights, padding="same")
                if self.is_convolutional
                else hidden @ weights
            )
            step = lstm_step(
                b,
                split_gates(b, x + own, "ifco"),
                cell,
                gate_activation=gate,
                candidate_activation=output,
                cell_activation=output,
            )
            return [step.hidden, step.cell]

        def gru(x: Val, states: list[Val]) -> list[Val]:
            step = gru_step(
                b,
                x,
                states[0],
                weights,
                layer.weight("bias")[1] if self.resets_after and layer.has("bias") else None,
                reset_after=self.resets_after,
                gate_activation=gate,
                candidate_activation=output,
            )
            return [step.hidden]

        def simple(x: Val, states: list[Val]) -> list[Val]:
            return [rnn_step(x, states[0], weights, output)]

        return {"LSTM": lstm, "GRU": gru, "RNN": simple}[self.kind]
