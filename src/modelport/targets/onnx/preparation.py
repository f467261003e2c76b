"""The ONNX target: which passes a model goes through before it is written."""

from __future__ import annotations

from functools import partial

from modelport.core import progress
from modelport.core.errors import ModelportError, UnsupportedError, quoted
from modelport.ir import Node, composites
from modelport.ir import graph as ir
from modelport.ir.editing import Editor, Rules, rewrite
from modelport.ir.program import Program
from modelport.ir.schemas import ML, ML_OPSET, OPSET, versions_for
from modelport.ir.traversal import uses_domain
from modelport.ir.types import to_ir_shape
from modelport.passes import cleanup, constants, decomposition, duplicates, layout
from modelport.passes.decomposition import IsNative
from modelport.passes.pipeline import optimize_for_inference
from modelport.tabular.marks import IS_LINEAR, IS_PAIR, MOSTLY_ZERO, has_marks
from modelport.targets.onnx import OnnxOptions, native, runtime, transformers
from modelport.targets.onnx.runtime import attention, own_nodes, stored_weights

SPARSE_SINCE = 11  # the opset that sorts integers, and gathers by negative indices
LAST_QUANTIZING = 27


def prepare(source: Program, settings: OnnxOptions, may_be_native: IsNative) -> Program:
    """A copy of the model, in the form that is written."""
    model = _prepared(source, settings, may_be_native)
    # It says how an input is sent, and rebuilding a graph loses it.
    stated = {x.name: x.metadata_props for x in source.as_stated.graph.inputs}
    for x in model.graph.inputs:
        x.metadata_props.update(stated.get(x.name, {}))
    return model


def _prepared(source: Program, settings: OnnxOptions, may_be_native: IsNative) -> Program:
    origin = source.origin
    if origin is None or source.verbatim is None:
        return _converted(source, settings, may_be_native)
    may_stay = settings.opset in (None, origin.opsets[""]) and not settings.is_reduced
    may_stay &= settings.ml_ops or not uses_domain(source.verbatim.graph, ML)
    if may_stay and not settings.optimize and not origin.has_retired_operators:
        return _verbatim(source.verbatim, settings)
    try:
        model = _converted(source.require_modern(), settings, may_be_native)
    except UnsupportedError as error:
        if not may_stay:
            raise
        model, cause = _verbatim(source.verbatim, settings), error.refusals[0]
        model.note(
            f"The nodes stay as they are, without clean-up, because of {cause.operator} "
            f"at {quoted(cause.layer)}: {cause.reason}."
        )
    else:
        _restore_interface(model.graph, source.verbatim.graph)
    return model


def _verbatim(source: Program, settings: OnnxOptions) -> Program:
    model = source.copy()
    if settings.opset is not None and not model.functions:
        model.ir_version = min(model.ir_version, versions_for(settings.opset)[0])
    return model


def _converted(source: Program, settings: OnnxOptions, may_be_native: IsNative) -> Program:
    origin = source.origin
    model, precision = source.copy(), settings
    own = OPSET if origin is None else origin.opsets[""]
    opset = settings.opset or max(own, precision.least_opset)

    has_own_nodes = own_nodes.DOMAIN in settings.extra_opset
    is_standard = partial(native.is_native, opset=opset)

    def is_native(node: Node) -> bool:
        is_own = has_own_nodes and own_nodes.is_native(node)
        return may_be_native(node) and (is_own or is_standard(node))

    if origin is None:
        runtime.adapt_layers(model)
    if settings.optimize:
        progress.stage("Optimising")
        if origin is None:
            _shorten_tabular(model, opset)
        optimize_for_inference(model, is_native, attention.rules)
    else:
        rewrite(model, decomposition.rules(is_native))
    if has_own_nodes:
        _fit_layers(model, own_nodes.rules, settings)
    if opset >= native.SINCE:
        _fit_layers(model, transformers.rules, settings)
    if not settings.ml_ops and uses_domain(model.graph, ML):
        if precision.is_reduced:
            raise ModelportError(
                "--no-ml-ops makes weights of thresholds and keys, which a lower precision would "
                "change. Leave out one of the two options."
            )
        _spell_out_ml_operators(model)
    runtime.adapt(
        model,
        is_standard,
        is_own_format=origin is not None,
        fold=settings.optimize,
        signed_weights=settings.signed_weights,
    )
    ml_opset = versions_for(opset)[1] if settings.opset else ML_OPSET
    if uses_domain(model.graph, composites.DOMAIN):
        # It has nodes for them. Calibration runs the model, so it needs kernels that quantise.
        model = _at_opset(model, min(opset, LAST_QUANTIZING) if settings.int8 else opset, ML_OPSET)

    def finish(model: Program) -> Program:
        model = _at_opset(model, opset, ml_opset)
        if precision.is_reduced or (settings.optimize and origin is None):
            rewrite(model, stored_weights.rules, again=False)
        return model

    if not precision.is_reduced:
        model = finish(model)
        if not settings.ml_ops:
            _spell_out_ml_operators(model)  # refuses the lookups that an old opset needs for text
        return model

    from modelport.targets.onnx.precision import reduction

    if opset != (settings.opset or own):
        model.note(f"The opset is {opset}, not the source's {own}, to hold this precision.")
    return reduction.reduce(model, precision, opset, finish)


def _spell_out_ml_operators(model: Program) -> None:
    from modelport.passes import ml_operators

    ml_operators.spell_out(model)


def _shorten_tabular(model: Program, opset: int) -> None:
    if opset >= SPARSE_SINCE and has_marks(model.graph, MOSTLY_ZERO):
        from modelport.passes import sparsity

        sparsity.keep_sparse(model)
    if uses_domain(model.graph, ML) or has_marks(model.graph, IS_LINEAR, IS_PAIR):
        from modelport.passes import predictors

        predictors.shorten(model)
        if opset >= OPSET:  # older ones would round twice
            rewrite(model, predictors.averaging)


def _fit_layers(model: Program, rules: Rules, settings: OnnxOptions) -> None:
    """Give whole layers the form that their nodes take, and clear away what that leaves."""
    editor = Editor(model)
    editor.apply(rules, again=False)
    if editor.changes and settings.optimize:
        editor.apply(Rules(cleanup.rules, duplicates.merging()))
        layout.cancel_transposes(editor, model.graph)
        last = Rules(constants.for_inference, cleanup.rules, cleanup.for_inference, cleanup.last)
        editor.apply(Rules(transformers.tidying, last, duplicates.merging()))
    editor.finish()


def _at_opset(source: Program, opset: int, ml_opset: int) -> Program:
    """The model at this opset, or a refusal that names the lowest one which would work."""
    if opset == source.opset_imports[""] and source.opset_imports.get(ML, 0) <= ml_opset:
        source.ir_version = versions_for(opset)[0]
        if opset >= native.SINCE:
            rewrite(source, native.rules)
        return source

    from modelport.targets.onnx.lowering import lowered

    progress.stage(f"Lowering to opset {opset}")
    try:
        return lowered(source, opset, ml_opset)
    except UnsupportedError as error:
        raise _OpsetError(error, source, opset) from error


class _OpsetError(UnsupportedError):
    """The search for an opset that works waits until the message is read."""

    def __init__(self, error: UnsupportedError, model: Program, opset: int) -> None:
        super().__init__(error.refusals)
        self._model, self._opset = model, opset

    def __str__(self) -> str:
        from modelport.targets.onnx.lowering import nearest_opset

        works = nearest_opset(self._model, self._opset)
        _, *causes = super().__str__().split("\n")
        lines = [f"the model cannot be written faithfully at opset {self._opset}:", *causes]
        if works is not None:
            end = "lowest" if works > self._opset else "highest"
            lines.append(f"The {end} opset that works is {works}: use --opset {works}.")
        return "\n".join(lines)


def _restore_interface(graph: ir.Graph, stated: ir.Graph) -> None:
    """Give back what the source says of its inputs and outputs, which passes must not rely on."""
    pairs = zip([*graph.inputs, *graph.outputs], [*stated.inputs, *stated.outputs], strict=True)
    for value, original in pairs:
        value.doc_string = original.doc_string
        found, said = value.shape, original.shape
        if found is not None and said is not None and len(found) == len(said):
            said = tuple(a if isinstance(a, int) else z for a, z in zip(found, said, strict=True))
        elif found is not None:
            continue
        value.shape = to_ir_shape(said)
