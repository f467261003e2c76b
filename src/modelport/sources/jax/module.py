"""A StableHLO program as plain data, with every call replaced by the function that it calls."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, missing_package, printable, quoted
from modelport.ir import DataType
from modelport.ir.types import data_type
from modelport.sources.jax.quantization import Quantization, parse

MAX_OPERATIONS = 2_000_000  # with each function counted as often as it is called
MAX_SECONDS = 600
# With open sizes or several platforms, only this function has the names of the arguments.
_WRAPPED = "_wrapped_jax_export_main"


@dataclass(eq=False)
class Value:
    element: str  # NumPy's name of its type
    shape: tuple[int | None, ...] | None  # None for a token or a tuple
    name: str = ""
    producer: Operation | None = field(default=None, repr=False)
    quantization: Quantization | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.element.startswith("!quant") and (found := parse(self.element)):
            self.element, self.quantization = found.storage, found

    @property
    def dtype(self) -> DataType:
        try:
            return data_type(self.element)
        except TypeError:
            raise Refusal(f"the type {quoted(self.element)} is not supported") from None

    @property
    def is_token(self) -> bool:
        return self.element == "!stablehlo.token"


@dataclass(eq=False)
class Operation:
    name: str  # without "stablehlo."; a custom call goes by its target
    operands: list[Value]
    results: list[Value]
    attrs: dict[str, Any] = field(default_factory=dict)
    regions: list[Block] = field(default_factory=list)
    layer: str = ""

    def __post_init__(self) -> None:
        for result in self.results:
            result.producer = self

    @property
    def reads(self) -> Iterator[Value]:
        """Its operands, and all that its regions read."""
        yield from self.operands
        for region in self.regions:
            yield from region.results
            for inner in region.operations:
                yield from inner.reads


@dataclass(eq=False)
class Block:
    arguments: list[Value]
    operations: list[Operation]
    results: list[Value]
    result_names: list[str] = field(default_factory=list)


def decode(bytecode: bytes) -> Block:
    """The main function of a portable artifact."""
    if find_spec("jaxlib") is None:
        raise missing_package("jaxlib")
    command = [sys.executable, "-P", str(Path(__file__).with_name("decoder.py"))]
    try:
        done = subprocess.run(command, input=bytecode, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise Refusal(f"jaxlib did not read its StableHLO in {MAX_SECONDS} seconds") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or ["it crashed"]
        cause = next((line for line in lines if "error: " in line), lines[-1])
        raise Refusal(
            f"its StableHLO is damaged, or newer than this jaxlib ({printable(cause[:200])})"
        )
    functions = pickle.loads(done.stdout)  # written by the decoder, and no part of the model
    main = _Inliner(functions).function("main")
    stated = functions["main"]["attrs"].get("res_attrs") or [{}] * len(main.results)
    main.result_names = [entry.get("jax.result_info", "") for entry in stated]
    return main


def _whole(attr: Any) -> Any:
    return np.broadcast_to(*attr) if isinstance(attr, tuple) else attr


class _Inliner:
    def __init__(self, functions: dict[str, Any]) -> None:
        self.functions, self.count = functions, 0

    def function(self, name: str) -> Block:
        return self.block(self.functions[name], {})

    def block(self, raw: dict[str, Any], values: dict[int, Value]) -> Block:
        pairs = zip(raw["arguments"], raw["names"], strict=True)
        arguments = [Value(element, shape, name) for (_, (element, shape)), name in pairs]
        operations: list[Operation] = []
        return Block(arguments, operations, self.expand(raw, arguments, values, operations))

    def expand(
        self,
        raw: dict[str, Any],
        arguments: Sequence[Value],
        values: dict[int, Value],
        operations: list[Operation],
    ) -> list[Value]:
        values.update(zip((number for number, _ in raw["arguments"]), arguments, strict=True))
        for entry in raw["operations"]:
            self.count += 1
            if self.count > MAX_OPERATIONS:
                raise ModelportError(f"the model runs more than {MAX_OPERATIONS:,} operations")
            operands = [values[number] for number in entry["operands"]]
            if entry["name"] == "func.call":
                callee = self.functions[entry["attrs"]["callee"]]
                if entry["attrs"]["callee"] == _WRAPPED:
                    for x, name in zip(operands, callee["names"], strict=True):
                        x.name = x.name or name
                results = self.expand(callee, operands, {}, operations)
            else:
                operations.append(self.operation(entry, operands, values))
                results = operations[-1].results
            values.update(zip((number for number, _ in entry["results"]), results, strict=True))
        return [values[number] for number in raw["results"]]

    def operation(
        self, entry: dict[str, Any], operands: list[Value], values: dict[int, Value]
    ) -> Operation:
        name = entry["name"].removeprefix("stablehlo.")
        attrs = {key: _whole(attr) for key, attr in entry["attrs"].items()}
        regions = [self.block(region, values) for region in entry["regions"]]
        if name == "composite":
            regions.append(self.function(attrs.pop("decomposition")))
        elif name == "custom_call":
            name = attrs.pop("call_target_name").removeprefix("stablehlo.")
            regions += map(self.function, attrs.pop("called_computations", ()))
            for key in ("backend_config", "mhlo.backend_config", "mhlo.attributes"):
                settings = attrs.pop(key, None) or {}
                attrs |= settings if isinstance(settings, dict) else {key: settings}
            shapes = attrs.pop("indices_of_shape_operands", ())
            operands = [x for index, x in enumerate(operands) if index not in shapes]
        results = [Value(*type_) for _, type_ in entry["results"]]
        return Operation(name, operands, results, attrs, regions, entry["layer"])
