"""The TFLite target: the steps from a program to a graph of built-in operators."""

from __future__ import annotations

from modelport.core import progress
from modelport.core.errors import Refusal
from modelport.ir import FLOAT16, Val
from modelport.ir.annotations import LAYER
from modelport.ir.editing import Rules
from modelport.ir.program import Program
from modelport.ir.schemas import ML
from modelport.ir.traversal import all_nodes, uses_domain
from modelport.ir.val import PIN_HINT
from modelport.passes import cleanup, duplicates, folding, layout, sequences
from modelport.passes.decomposition import IsNative
from modelport.passes.pipeline import optimize_for_inference
from modelport.targets.tflite import TFLitePrecision, fusion, integers, ports, selection
from modelport.targets.tflite.kernels import own
from modelport.targets.tflite.ops.arithmetic import keeping_nan
from modelport.targets.tflite.precision import halves
from modelport.targets.tflite.selector import Selector, require_type

_CHANNELS_LAST = own(
    *("AVERAGE_POOL_2D", "CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D"),
    *("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "TRANSPOSE_CONV"),
)
_CHANNELS_LAST += ("Squeeze", "Unsqueeze")  # which stand around those that work on one row
_LAYOUT_ROUNDS = 4  # a region that has moved may free its neighbour


def prepare(source: Program, settings: TFLitePrecision, is_native: IsNative) -> Program:
    """A copy of the model, in the form that is written."""
    model = _selected(source, settings, is_native)
    if settings.is_reduced:
        from modelport.targets.tflite.precision import reduction

        model = reduction.reduce(model, settings, source)
    else:
        integers.fold(model)
        if any(w.dtype == FLOAT16 for w in source.as_stated.graph.initializers.values()):
            halves.store(model)
    ports.copy_awkward_outputs(model)
    ports.keep_states(model)
    model.opset_imports.clear()
    return model


def _selected(source: Program, settings: TFLitePrecision, is_native: IsNative) -> Program:
    model = source.require_modern().copy()
    model.source_operators = dict(model.source_operators)  # the registry adds to it
    for node in all_nodes(model.graph):
        if not LAYER.of(node):
            LAYER.set(node, node.outputs[0].name or "")
    if settings.optimize:
        progress.stage("Optimising")
        optimize_for_inference(model, is_native, folds=False)
    if uses_domain(model.graph, ML):
        from modelport.passes import ml_operators

        ml_operators.spell_out(model, compares_text=True)
    progress.stage("Choosing LiteRT's operators")
    b = Selector(model)
    _check_inputs(b)
    b.apply(Rules(sequences.rules, keeping_nan))
    b.apply(selection.layers)
    if settings.optimize:
        _choose_layout(b, model)
    selection.select(b, model.graph)
    b.finish()
    fusion.fuse(model)
    stated = {x.name: x.metadata_props for x in source.as_stated.graph.inputs}
    for x in model.graph.inputs:
        x.metadata_props.update(stated.get(x.name, {}))
    return model


def _check_inputs(b: Selector) -> None:
    for x in b.model_inputs:
        with b.layer(x.name):
            try:
                _require_port(x)
            except Refusal as refusal:
                b.refuse("input", str(refusal))


def _require_port(x: Val) -> None:
    require_type(x.value)
    if x.shape is None:
        raise Refusal(f"LiteRT needs its rank. {PIN_HINT}")


def _choose_layout(b: Selector, model: Program) -> None:
    b.apply(Rules(cleanup.rules, duplicates.merging()))
    for _ in range(_LAYOUT_ROUNDS):
        changes = b.changes
        if layout.cancel_transposes(b, model.graph, _CHANNELS_LAST):
            b.apply(Rules(cleanup.rules, duplicates.merging()))
        b.apply(Rules(layout.past_unit_axes, cleanup.rules))
        if b.changes == changes:
            break
    b.apply(Rules(cleanup.rules, folding.weights, cleanup.last, duplicates.merging()))
