"""Recurrent layers and their wrappers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from modelport.core.errors import Refusal, listing, quoted
from modelport.ir import Builder, Val
from modelport.ir.registry import registry
from modelport.ops.arithmetic import not_equal
from modelport.ops.reduction import any_
from modelport.sources.keras import masks
from modelport.sources.keras.context import WAYS_OUT, Context, Masked, as_mask, mask_of, op
from modelport.sources.keras.layers.cells import KINDS, KerasCell
from modelport.sources.keras.layers.sequences import Walk, Walked, walk
from modelport.sources.keras.parts import CELLS
from modelport.sources.keras.structure import leaves, map_leaves

# Wrappers read the settings of the layers inside them, so these are checked here for both.
_SETTINGS = frozenset(
    """name trainable dtype autocast batch_input_shape input_shape seed units filters activation
    recurrent_activation use_bias unit_forget_bias reset_after dropout recurrent_dropout
    implementation use_cudnn unroll return_sequences return_state go_backwards stateful time_major
    zero_output_for_mask kernel_size strides padding data_format dilation_rate
    """.split()  # noqa: SIM905
)


def _cells(layer: Context, training: bool) -> list[KerasCell]:
    """The cells of a recurrent layer, from the first to the last of a stack."""
    if layer.source.is_custom or "cell" not in layer.source.children:
        raise Refusal(f"{quoted(layer.source.kind)} is a custom recurrent layer. {WAYS_OUT}")
    cell = layer.child("cell")
    is_stack = cell.source.kind == "StackedRNNCells"
    cells = [cell.child(key) for key in cell.source.children] if is_stack else [cell]
    for part in (layer, *cells):
        if part is not layer and (part.source.is_custom or part.source.kind not in KINDS):
            raise Refusal(f"{quoted(part.source.kind)} is a custom cell. {WAYS_OUT}")
        if unknown := sorted(part.config.keys() - _SETTINGS):
            raise Refusal(f"the attribute {listing(unknown)} is not supported")
        if training and (part.config.get("dropout") or part.config.get("recurrent_dropout")):
            raise Refusal("it is called with training=True, and its dropout is not supported")
    return [KerasCell(part) for part in cells]


def _state_names(layer: Context, cells: Sequence[KerasCell]) -> list[list[str]]:
    prefix = layer.path.replace("/", "_")
    numbers = [str(i) if len(cells) > 1 else "" for i in range(len(cells))]
    return [
        [f"{prefix}_{s}{n}" for s in cell.state_names]
        for cell, n in zip(cells, numbers, strict=True)
    ]


def _initial(
    b: Builder, x: Val, layer: Context, cells: Sequence[KerasCell], given: list[Val]
) -> list[list[Any]]:
    """The first states of each cell. Those of a stateful layer are inputs of the model."""
    names = _state_names(layer, cells)
    if given and len(given) != sum(map(len, names)):
        raise Refusal(f"it has {sum(map(len, names))} states, but is given {len(given)}")
    starts = dict(zip(leaves(names), map(layer.floats, given), strict=False))
    if not _remembers(layer, given):
        return [[starts.get(name) for name in own] for own in names]
    for cell, own in zip(cells, names, strict=True):
        shape: list[Any] = [x.dims[0], cell.units]
        if cell.is_convolutional:
            is_first = cell.layer.config.get("data_format") == "channels_first"
            space = cell.project(b, x if is_first else b.move_axis(x, -1, 2)).dims[3:]
            shape = [*shape, *space] if is_first else [shape[0], *space, shape[1]]
        for name in own:
            if name not in layer.run.states:
                layer.run.states[name] = b.input(name, x.dtype, shape)
    b.note(
        "Stateful layers take their states as inputs: zeros at first, then the NAME_out outputs."
    )
    kept = {name: layer.run.states[name] for name in leaves(names)}
    if given:
        has_begun = reduce(b.Or, [any_(b, not_equal(b, state, 0), None) for state in kept.values()])
        kept = {name: b.Where(has_begun, state, starts[name]) for name, state in kept.items()}
    return [[kept[name] for name in own] for own in names]


def _remembers(layer: Context, given: list[Val]) -> bool:
    """Keras 2 takes an `initial_state` only while its own are zeros. Keras 3 always takes it."""
    return bool(layer.config.get("stateful")) and (not given or layer.version < (3, 0))


def _run(
    b: Builder,
    x: Val,
    mask: Val | None,
    layers: Sequence[Context],
    given: list[Val],
    training: bool,
) -> tuple[list[Walked], Val | None]:
    """Run one layer, or the two of a Bidirectional."""
    stacks = [_cells(layer, training) for layer in layers]
    share = len(given) // len(layers)
    if mask is not None and mask.rank != 2:
        mask = b.reshape(mask, b.shape(x, 0, 2))
    plans = []
    for index, (layer, cells) in enumerate(zip(layers, stacks, strict=True)):
        config = layer.config
        zeroes = config.get("return_sequences" if len(layers) == 2 else "zero_output_for_mask")
        initial = _initial(b, x, layer, cells, given[index * share : (index + 1) * share])
        is_backward = bool(config.get("go_backwards"))
        plans.append(
            [Walk(*p, is_backward, bool(zeroes)) for p in zip(cells, initial, strict=True)]
        )
    if all(len(plan) == 1 for plan in plans):
        results, joined = walk(b, x, mask, [plan[0] for plan in plans])
    else:
        results, joined = [_stacked(b, x, mask, plan) for plan in plans], None
    for layer, cells, result in zip(layers, stacks, results, strict=True):
        if _remembers(layer, given):
            layer.run.states |= dict(
                zip(leaves(_state_names(layer, cells)), result.states, strict=True)
            )
    return results, joined


def _stacked(b: Builder, x: Val, mask: Val | None, plan: Sequence[Walk]) -> Walked:
    states = []
    for one in plan:
        [result], _ = walk(b, x, mask, [one])
        x = result.sequence
        states += result.states
    return Walked(x, result.last, states)


def _given_states(states: Any, constants: Any) -> list[Val]:
    if constants is not None:
        raise Refusal(f"its constants are for a custom cell. {WAYS_OUT}")
    return [state for state in leaves([states]) if state is not None]


def _applied_mask(b: Builder, x: Val, mask: Any, given: list[Val], layer: Context) -> Val | None:
    if given and mask is not None and mask is mask_of(x) and layer.version >= (3, 0):
        b.note("As in Keras 3, a recurrent layer with an initial state ignores its input's mask.")
        return None
    return as_mask(b, mask)


def _swap_if(b: Builder, x: Any, is_time_major: Any) -> Any:
    return b.move_axis(x, 0, 1) if is_time_major and x is not None else x


@op(*CELLS, "RNN", harmless=_SETTINGS)
def recurrent(
    b: Builder,
    x: Val,
    *states: Val,
    layer: Context,
    mask: Any,
    initial_state: Any = None,
    constants: Any = None,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    time_major: bool = False,
    training: bool = False,
) -> Any:
    given = _given_states(initial_state or states, constants)
    steps, mask = _applied_mask(b, x, mask, given, layer), as_mask(b, mask)
    x, steps = _swap_if(b, layer.floats(x), time_major), _swap_if(b, steps, time_major)
    [result], _ = _run(b, x, steps, [layer], given, training)
    y = result.last
    if return_sequences:
        y = _swap_if(b, result.sequence[:, ::-1] if go_backwards else result.sequence, time_major)
        y = Masked(b, y, mask if masks.survives_recurrence(layer.version) else None)
    return [y, *result.states] if return_state else y


@op("Bidirectional")
def bidirectional(
    b: Builder,
    x: Val,
    *states: Val,
    layer: Context,
    mask: Any,
    initial_state: Any = None,
    constants: Any = None,
    merge_mode: str | None = "concat",
    training: bool = False,
) -> Any:
    pair = layer.child("forward_layer"), layer.child("backward_layer")
    config = pair[0].config
    is_sequence, time_major = config.get("return_sequences"), config.get("time_major")
    given = _given_states(initial_state or states, constants)
    steps, mask = _applied_mask(b, x, mask, given, layer), as_mask(b, mask)
    x, steps = _swap_if(b, layer.floats(x), time_major), _swap_if(b, steps, time_major)
    results, joined = _run(b, x, steps, pair, given, training)
    one, other = (result.sequence if is_sequence else result.last for result in results)
    if is_sequence and config.get("go_backwards"):
        one, other = one[:, ::-1], other[:, ::-1]
    match merge_mode:
        case "concat":
            ys = [joined if is_sequence and joined else b.concat([one, other], -1)]
        case "sum" | "mul":
            ys = [one + other if merge_mode == "sum" else one * other]
        case "ave":
            ys = [(one + other) / 2]
        case None:
            ys = [one, other]
        case _:
            raise Refusal(f"the merge mode {quoted(merge_mode)} is unknown")
    if is_sequence:
        kept = mask if masks.survives_recurrence(layer.version) else None
        ys = [Masked(b, _swap_if(b, y, time_major), kept) for y in ys]
    return ys + [s for result in results for s in result.states if config.get("return_state")]


@op("TimeDistributed")
def time_distributed(
    b: Builder, *inputs: Val, layer: Context, mask: Any, training: bool = False
) -> Any:
    inner, mask = layer.child("layer"), as_mask(b, mask)
    front = b.shape(inputs[0], 0, 2)

    def folded(x: Val) -> Val:
        return b.reshape(x, -1, b.shape(x, 2))

    def unfolded(y: Val) -> Val:
        return y if y.is_poisoned else b.reshape(y, front, b.shape(y, 1))

    is_pointwise = inner.source.kind in ("Dense", "Activation", "Dropout") and not (
        inner.source.is_custom or registry("keras").is_added(inner.source.kind)
    )
    if is_pointwise:  # these take any rank
        ys = inner.call(Val(b, inputs[0].value), training=training)
        return Masked(b, ys, mask if masks.survives_recurrence(layer.version) else None)
    has_steps = mask is not None and mask.rank > 2
    xs = [Masked(b, folded(x), folded(mask) if mask and has_steps else None) for x in inputs]
    ys = inner.call(xs[0] if len(xs) == 1 else xs, training=training)

    def result(y: Val) -> Val:
        kept = mask if masks.survives_recurrence(layer.version) else None
        if layer.version < (3, 0) and (own := mask_of(y)) is not None:
            kept = unfolded(own)
        elif layer.version < (3, 0) and mask is not None and has_steps:
            kept = b.ReduceMax(mask, list(range(2, mask.rank)), keepdims=0)
        return Masked(b, unfolded(y), kept)

    return map_leaves(result, ys)
