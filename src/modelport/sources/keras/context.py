"""What a layer's function can ask about its layer, and the masks that travel with tensors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.core.options import Options
from modelport.ir import BOOL, DOUBLE, FLOAT, FLOAT16, Array, Builder, DataType, Val
from modelport.ir.registry import registry
from modelport.ir.tensors import Tensor, to_array
from modelport.ir.types import STRING, data_type
from modelport.sources.keras.parts import NEVER_TRAINED, policy
from modelport.sources.keras.structure import Layer, Version

op = registry("keras").op

WAYS_OUT = (
    "Write its conversion with modelport.register, "
    "or pass --trust to run the model's code and trace it with TensorFlow"
)


class Masked(Val):
    """A tensor with the boolean mask that Keras attaches to it, or None."""

    __slots__ = ("mask",)

    def __init__(self, b: Builder, x: Val, mask: Val | None) -> None:
        super().__init__(b, x.value)
        self.mask = mask


def mask_of(x: Any) -> Val | None:
    return x.mask if isinstance(x, Masked) else None


def as_mask(b: Builder, given: Any) -> Val | None:
    """A `mask` argument as a boolean tensor. Of a list of masks, the first counts."""
    given = given[0] if isinstance(given, list) and not isinstance(given[0], list) else given
    return None if given is None else b.cast(given, BOOL)


def keras_type(name: Any) -> DataType:
    """The type that Keras calls `name`. bfloat16, which ONNX Runtime lacks, is float32."""
    if name == "string":
        return STRING
    try:
        return FLOAT if name == "bfloat16" else data_type(str(name))
    except (SyntaxError, TypeError, ValueError):
        raise Refusal(f"the type {quoted(name)} has no ONNX form") from None


@dataclass
class Building(ABC):
    """What the layers of one model share."""

    b: Builder
    version: Version
    options: Options
    weights: dict[int, Val] = field(default_factory=dict)
    states: dict[str, Val] = field(default_factory=dict)  # of stateful layers, by input name

    @abstractmethod
    def call(self, layer: Context, args: list[Any], kwargs: dict[str, Any]) -> Any: ...


@dataclass(frozen=True)
class Context:
    """One layer of the model that is being built. Functions get it as the keyword `layer`."""

    run: Building
    source: Layer
    path: str

    @property
    def version(self) -> Version:
        """The release of Keras that saved the model. Releases differ most in their masks."""
        return self.run.version

    @property
    def config(self) -> dict[str, Any]:
        return self.source.config

    @property
    def dtype(self) -> DataType:
        """The type that the layer computes in."""
        name = (policy(self.source) or "float32").rpartition("_from_")[2].removeprefix("mixed_")
        if name == "bfloat16":
            self.run.b.note("Layers that compute in bfloat16 now compute in float32.")
        return {"float16": FLOAT16, "float64": DOUBLE}.get(name, FLOAT)

    def floats(self, x: Val) -> Val:
        return self.run.b.cast(x, self.dtype)

    def has(self, name: str) -> bool:
        return name in self.source.weights

    def _tensor(self, name: str) -> Tensor:
        if name not in self.source.weights:
            raise Refusal(f"its weight {quoted(name)} is missing from the file")
        return self.source.weights[name]

    def array(self, name: str) -> Array:
        return to_array(self._tensor(name))

    def weight(self, name: str, dtype: DataType | None = None) -> Val:
        """A weight, in the type that the layer computes in. All calls of a layer share it."""
        b, tensor = self.run.b, self._tensor(name)
        if id(tensor) not in self.run.weights:
            is_trained = self.source.is_trainable and name not in NEVER_TRAINED
            declare = b.parameter if is_trained else b.buffer
            self.run.weights[id(tensor)] = declare(f"{self.path}/{name}", tensor)
        weight = self.run.weights[id(tensor)]
        return b.cast(weight, dtype or self.dtype) if weight.dtype.is_floating_point() else weight

    def optional(self, name: str, dtype: DataType | None = None) -> Val | None:
        return self.weight(name, dtype) if self.has(name) else None

    def child(self, attribute: str) -> Context:
        inner = self.source.children[attribute]
        return Context(self.run, inner, f"{self.path}/{inner.name}")

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Apply this layer, as a wrapper does."""
        return self.run.call(self, list(args), kwargs)
