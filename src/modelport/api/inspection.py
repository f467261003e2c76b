"""`inspect`: what a source holds, and what of it would be refused."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Unpack

from modelport.api.keywords import ReadingKeywords
from modelport.api.request import chosen, reading_options
from modelport.api.signatures import with_keywords
from modelport.catalog.opened import Opened
from modelport.core.errors import Unsupported, UnsupportedError
from modelport.ir.annotations import KIND
from modelport.ir.description import Port, ports, source_operator_counts


@dataclass(frozen=True)
class Inspection:
    """What `modelport.inspect` found in a model.

    Attributes:
        format: The name of the format, such as "TensorFlow".
        signatures: The functions in the model that the option `signature` can choose.
        signature: The one of them that the other fields describe.
        inputs: The name, type and shape of each input.
        outputs: The same for each output. Behind a refused operator, type and shape are unknown.
        operators: How often each operator or layer occurs in the source.
        parameters: How many of the stored numbers training changes.
        buffers: How many other numbers are stored, such as running statistics.
        refusals: Everything that cannot be read faithfully. It is empty if the model converts.
    """

    format: str
    signatures: tuple[str, ...]
    signature: str | None
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: dict[str, int]
    parameters: int
    buffers: int
    refusals: tuple[Unsupported, ...]


@with_keywords(reading_options())
def inspect(source: Any, **options: Unpack[ReadingKeywords]) -> Inspection:
    """Describe a model, and list what a conversion would refuse, without writing anything.

    Args:
        source: A path or a model in memory, as for `convert`.
        **options: The options of `convert` that say how to read the source, such as `signature`.

    Returns:
        An `Inspection`. Unsupported operators are listed in its `refusals`, and raise no exception.

    Raises:
        ModelportError: The file is missing or damaged, or an option does not fit the model.
    """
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
