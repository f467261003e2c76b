"""Converts the operations of a StableHLO block in order, whichever file it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, DataType, Val, symbolic
from modelport.ir.registry import registry
from modelport.ops import assertion
from modelport.ops.cutting import needed
from modelport.ops.fourier import Complex
from modelport.sources.jax import parts
from modelport.sources.jax.module import Block, Operation, Value
from modelport.sources.jax.values import Size, Spread, by_parts, core_of, dense, flatten, unflatten

F = TypeVar("F", bound=Callable[..., Any])

REGISTRY, COMPLEX = registry("jax"), registry("jax.complex")
# Hints for the compiler, and requests for an accuracy that full precision meets.
REGISTRY.harmless |= {"algorithm", "api_version", "has_side_effect", "indices_are_sorted"}
REGISTRY.harmless |= {"known_expanding_dimensions", "known_nonexpanding_dimensions"}
REGISTRY.harmless |= {"operand_layouts", "output_operand_aliases", "precision_config"}
REGISTRY.harmless |= {"result_accuracy", "result_layouts", "unique_indices"}
COMPLEX.harmless = REGISTRY.harmless

ELEMENTWISE: set[str] = set()  # they get the cores of broadcasts
MOVING: set[str] = set()  # they get the two parts of complex numbers in turn
TAKE_ANYTHING: set[str] = set()  # they get broadcasts and complex numbers as they are
op = REGISTRY.op


def _kind(*groups: set[str]) -> Callable[..., Callable[[F], F]]:
    def register(*names: str, harmless: Iterable[str] = ()) -> Callable[[F], F]:
        for group in groups:
            group.update(names)
        return op(*names, harmless=harmless)

    return register


elementwise, moving, taking_anything = _kind(ELEMENTWISE), _kind(MOVING), _kind(TAKE_ANYTHING)


def is_poisoned(x: Any) -> bool:
    return isinstance(x, Val) and x.is_poisoned


class Interpreter:
    def __init__(self, b: Builder, inputs: Sequence[Any] = ()) -> None:
        self.b, self.prefix = b, b.scoped("")
        self.values: dict[Value, Any] = {}
        # Each open size is read once, from an input, however the program spells it.
        self.symbols: dict[Any, Val] = {
            dim: b.dim(x, axis)
            for x in reversed(inputs)
            if isinstance(x, Val)
            for axis, dim in enumerate(x.shape or ())
            if isinstance(dim, str)
        }
        self.conditions: list[Val] = []  # on the sizes, for the block that is running
        self._is_lifted = False
        b.expect_spelled_out()

    def run(
        self, block: Block, arguments: Sequence[Any], wanted: Sequence[Value] | None = None
    ) -> list[Any]:
        """The values of the block's results, or of the `wanted` ones."""
        wanted = block.results if wanted is None else wanted
        self.values.update(zip(block.arguments, arguments, strict=True))
        outer, self.conditions = self.conditions, []
        for operation in needed(
            block.operations, lambda o: (o.reads, o.results), wanted, (), lambda o: not o.results
        ):
            with self.b.layer(self.prefix + (operation.layer or operation.name)):
                results = self.apply(operation, [self.values[x] for x in operation.operands])
            self.values.update(zip(operation.results, results, strict=True))
        conditions, self.conditions = self.conditions, outer
        return self._checked([self.values[y] for y in wanted], conditions)

    def _checked(self, results: list[Any], conditions: Sequence[Val]) -> list[Any]:
        """The results, or a run that stops where JAX would."""
        if not conditions:
            return results
        b, has_failed = self.b, ~reduce(self.b.And, conditions)
        with b.layer(self.prefix + "sizes_break_the_constraints_of_the_export"):
            checked = [assertion.unless(b, has_failed, y) for y in flatten(b, results)]
        return unflatten(results, iter(checked))

    def run_on_tensors(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """Apply a function of scalars to all elements at once."""
        for operation in block.operations:
            if any(value.shape != () for value in (*operation.operands, *operation.results)):
                raise Refusal(f"its function applies {quoted(operation.name)} to whole tensors")
            if operation.name in ("case", "if", "while"):
                raise Refusal("its function branches or loops")
        outer, self._is_lifted = self._is_lifted, True
        try:
            results = [dense(self.b, y) for y in self.run(block, arguments)]
        finally:
            self._is_lifted = outer
        if any(map(is_poisoned, results)):
            raise Refusal("its function cannot be converted")
        return results

    def apply(self, operation: Operation, inputs: Sequence[Any]) -> list[Any]:
        b, name, count = self.b, operation.name, len(operation.results)
        if parts.needs_reals(operation):
            if operation.regions:
                return [b.refuse(name, "its function is quantised unlike its tensors")] * count
            return self.run(parts.on_reals(operation), [])
        spreads = [x for x in inputs if isinstance(x, Spread)]
        ports = *operation.operands, *operation.results
        is_complex = any(value.element.startswith("complex") for value in ports)
        sizes = None
        if name in ELEMENTWISE and not is_complex:
            if spreads and all(isinstance(x, Spread) or x.shape == () for x in inputs):
                sizes = spreads[0].sizes
            inputs = list(map(core_of, inputs))
        elif name not in TAKE_ANYTHING:
            inputs = [dense(b, x) for x in inputs]

        def call(*given: Any) -> Any:
            context, attrs = {"site": Site(self, operation)}, operation.attrs
            if is_complex and name not in MOVING and name not in TAKE_ANYTHING:
                return COMPLEX.apply(b, name, given, attrs, context, "it takes no complex numbers")
            return REGISTRY.apply(b, name, given, attrs, context)

        result: Any = by_parts(call, *inputs) if name in MOVING else call(*inputs)
        if is_poisoned(result.real if isinstance(result, Complex) else result):
            return [b.poison] * count
        if sizes is not None:
            return [Spread(result, sizes)]
        results = result if isinstance(result, list) else [result]
        return [self._declared(*pair) for pair in zip(results, operation.results, strict=True)]

    def _declared(self, y: Any, value: Value) -> Any:
        """Add the sizes that the program states and inference cannot know."""
        if self._is_lifted or not isinstance(y, (Val, Complex)):
            return y
        return by_parts(lambda part: self.b.declare(part, shape=value.shape), y)


@dataclass(frozen=True)
class Site:
    """The operation that is being converted. Functions get it as the keyword `site`."""

    interpreter: Interpreter
    operation: Operation

    @property
    def regions(self) -> list[Block]:
        return self.operation.regions

    def dtype(self, result: int = 0) -> DataType:
        return self.operation.results[result].dtype

    def sizes(self, vector: Val) -> list[Size]:
        """The elements of a vector of sizes, each in its simplest form."""
        b, known = self.interpreter.b, symbolic.elements(vector)
        terms = [None] * vector.size(0) if known is None else known.tolist()
        return [
            term
            if isinstance(term, int)
            else self.interpreter.symbols.get(term) or b.vector(vector[axis : axis + 1])
            for axis, term in enumerate(terms)
        ]

    def result_sizes(self, vector: Any = None) -> tuple[Size, ...]:
        """The shape of the first result, as it is stated, or else as `vector` gives it."""
        stated = self.operation.results[0].shape or ()
        given: Sequence[Size] = ()
        if None in stated:
            if vector is None:
                raise Refusal("the size of its result is not stated")
            given = self.sizes(dense(self.interpreter.b, vector))
        return tuple(given[axis] if size is None else size for axis, size in enumerate(stated))

    def function(self, region: int = 0) -> Callable[..., list[Val]]:
        """A region on scalars, as a function on tensors."""
        return lambda *inputs: self.interpreter.run_on_tensors(self.regions[region], inputs)
