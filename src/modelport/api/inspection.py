"""`inspect`: what a source holds, and what of it would be refused."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from modelport.api.request import chosen, reading_options
from modelport.api.signatures import with_keywords
from modelport.catalog.opened import Opened
from modelport.core.errors import Unsupported, UnsupportedError
from modelport.ir.annotations import KIND
from modelport.ir.description import Port, ports, source_operator_counts


@dataclass(frozen=True)
class Inspection:
    """Behind a refused operator, the type and shape of an output are unknown."""

    format: str
    signatures: tuple[str, ...]
    signature: str | None  # the one that is described
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: dict[str, int]
    parameters: int  # numbers that training changes
    buffers: int  # other stored numbers, such as running statistics
    refusals: tuple[Unsupported, ...]


@with_keywords(reading_options())
def inspect(source: Any, **options: Any) -> Inspection:
    """Describe a model without writing anything."""
    opened = Opened(source, chosen(options, reading_options(), "inspect"))
    signatures = opened.signatures()
    if opened.options.signature is None and len(signatures) > 1:
        first = "serving_default" if "serving_default" in signatures else signatures[0]
        opened.options = replace(opened.options, signature=first)
    try:
        model, refusals = opened.read(), tuple[Unsupported, ...]()
    except UnsupportedError as error:
        if error._partial is None:
            raise
        model, refusals = error._partial, error.refusals
    graph = model.as_stated.graph
    sizes = {"parameter": 0, "buffer": 0, "literal": 0}
    for value in model.graph.initializers.values():
        sizes[KIND.of(value)] += value.const_value.size if value.const_value else 0
    refused = tuple(Port(name, "unknown", None) for name in model.refused_outputs)
    return Inspection(
        format=opened.source.title,
        signatures=tuple(signatures),
        signature=opened.options.signature or next(iter(signatures), None),
        inputs=ports(graph.inputs),
        outputs=ports(graph.outputs) + refused,
        operators=source_operator_counts(model),
        parameters=sizes["parameter"],
        buffers=sizes["buffer"],
        refusals=refusals,
    )
