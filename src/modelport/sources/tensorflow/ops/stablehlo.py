"""The StableHLO that jax2tf and Keras on JAX put into a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.fourier import Complex
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op
from modelport.sources.tensorflow.planning import Step

_HINTS = ["Sout", "Tout", "disabled_checks", "has_token_input_output", "use_shardy_partitioner"]
_FIRST_PORTABLE_VERSION = 4


@handle_op("XlaCallModule", harmless=[*_HINTS, "module"])
def call_module(
    b: Builder,
    *inputs: Any,
    graph: Interpreter,
    step: Step,
    version: int,
    platforms: Sequence[str] = (),
    dim_args_spec: Sequence[str] = (),
    function_list: Sequence[str] = (),
) -> list[Val | Complex]:
    # Most graphs have no such operator, and need not wait for these.
    from modelport.sources.jax.calling import call
    from modelport.sources.jax.module import decode

    if version < _FIRST_PORTABLE_VERSION or dim_args_spec:
        raise Refusal("its JAX was older than StableHLO's stable format. Export it again")
    if function_list:
        raise Refusal("it calls back into TensorFlow")
    tensors = [x if isinstance(x, Complex) else graph.tensor(x) for x in inputs]
    return call(b, decode(step.operation.raw["module"].s), tensors, platforms)
