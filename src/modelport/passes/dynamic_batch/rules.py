"""For each operator: on which axis its results hold the batch, or why it mixes the samples.

A rule may change the inputs and attributes of its `Step`, where they name the batch size.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from modelport.core.errors import Refusal
from modelport.ir import traits
from modelport.ir.schemas import ML
from modelport.ir.traits import DEFAULT_AXIS, Trait
from modelport.ir.types import INT64_MAX, Dim
from modelport.ops.attention import ATTENTION
from modelport.ops.cumulative import CUMPROD
from modelport.ops.normalization import RMS_NORMALIZATION
from modelport.ops.searching import SEARCH_SORTED
from modelport.ops.sorting import ARGSORT, SORT
from modelport.passes.dynamic_batch.step import MIXES, Step

Found = int | None | list[int | None]
R = TypeVar("R", bound=Callable[[Step], Found])

_RULES: dict[str, Callable[[Step], Found]] = {}


def _rule(names: str) -> Callable[[R], R]:
    def register(rule: R) -> R:
        _RULES.update(dict.fromkeys(names.replace("ml.", f"{ML}::").split(), rule))
        return rule

    return register


@_rule("SequenceAt SequenceErase ml.Binarizer ml.CategoryMapper ml.LabelEncoder ml.OneHotEncoder")
def _elementwise(s: Step) -> Found:
    return s.only_first()


def _broadcasting(s: Step) -> Found:
    return s.broadcast(range(len(s.inputs)), s.node.outputs[0].rank)


@_rule(
    "AveragePool BatchNormalization Col2Im Conv ConvInteger ConvTranspose DepthToSpace "
    "GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization LRN "
    "LpPool MaxPool QLinearConv STFT SpaceToDepth TfIdfVectorizer ml.ArrayFeatureExtractor "
    "ml.Imputer ml.LinearClassifier ml.LinearRegressor ml.Normalizer ml.SVMClassifier "
    "ml.SVMRegressor ml.Scaler ml.TreeEnsemble ml.TreeEnsembleClassifier ml.TreeEnsembleRegressor "
    "ml.ZipMap"
)
def _batch_first(s: Step) -> Found:
    counts_through = s.node.op_type == "MaxPool" and any(y.consumers for y in s.node.outputs[1:])
    if s.only_first() or s.rank() < 2 or s.attrs.get("training_mode") or counts_through:
        raise Refusal(MIXES)
    return 0


@_rule(
    "CumProd CumSum DFT DequantizeLinear Det Hardmax LayerNormalization LogSoftmax LpNormalization "
    "MeanVarianceNormalization QuantizeLinear RMSNormalization Softmax Split SplitToSequence "
    "TopK Trilu"
)
@_rule(f"{ARGSORT.op_type} {CUMPROD.op_type} {RMS_NORMALIZATION.op_type} {SORT.op_type}")
def _along_other_axes(s: Step) -> Found:
    name, batch = s.node.op_type, s.only_first()
    axis = s.attrs.get("axis", DEFAULT_AXIS.get(name, -1))
    if name in ("LayerNormalization", "RMSNormalization", RMS_NORMALIZATION.op_type):
        s.avoid(range(axis % s.rank(), s.rank()))
    elif name.endswith("Linear") and s.node.inputs[1].shape in ((), (1,)):
        pass
    elif name == "SplitToSequence" and len(s.inputs) == 1 and not s.attrs.get("keepdims", 1):
        return s.without([axis])
    elif name in ("CumProd", "CumSum", "DFT"):
        s.avoid(s.ints(2, [-2]) if name == "DFT" else s.ints(1))
    elif name == "MeanVarianceNormalization":
        s.avoid(s.attrs.get("axes", [0]))
    else:
        s.avoid([-2, -1] if name in ("Det", "Trilu") else [axis])
    return batch


def _reduction(s: Step) -> Found:
    batch = s.only_first()
    axes = [s.attrs.get("axis", 0)] if s.node.op_type.startswith("Arg") else s.ints(1)
    remaining = s.without(axes if axes or s.attrs.get("noop_with_empty_axes") else [batch])
    return batch if s.attrs.get("keepdims", 1) else remaining


@_rule("Concat GatherElements ScatterElements GridSample SequenceConstruct SequenceInsert")
def _side_by_side(s: Step) -> Found:
    name = s.node.op_type
    index, batch = next((i, axis) for i, axis in enumerate(s.axes) if axis is not None)
    if name == "GridSample" and batch:
        raise Refusal(MIXES)
    if name != "GridSample" and not name.startswith("Sequence"):
        s.avoid([s.attrs.get("axis", 0)], index)
    for index in range(2 if name == "SequenceInsert" else len(s.inputs)):
        s.place(index, batch)
    return int(batch)


@_rule("SequenceLength")
def _length(s: Step) -> Found:
    return None


@_rule("ConcatFromSequence")
def _joined(s: Step) -> Found:
    batch, axis = s.only_first(), s.attrs["axis"]
    axis = axis if axis >= 0 else axis + s.node.outputs[0].rank
    if s.attrs.get("new_axis"):
        return batch + int(axis <= batch)
    if axis == batch:
        raise Refusal(MIXES)
    return batch


@_rule("Transpose")
def _transpose(s: Step) -> Found:
    return list(s.attrs.get("perm") or reversed(range(s.rank()))).index(s.only_first())


@_rule("Unsqueeze OneHot")
def _new_axes(s: Step) -> Found:
    batch, rank = s.only_first(), s.node.outputs[0].rank
    new = {
        a % rank for a in ([s.attrs.get("axis", -1)] if s.node.op_type == "OneHot" else s.ints(1))
    }
    return [axis for axis in range(rank) if axis not in new][batch]


@_rule("Squeeze")
def _squeeze(s: Step) -> Found:
    batch = s.only_first()
    axes = s.ints(1, (axis for axis, dim in enumerate(s.node.inputs[0].dims) if dim == 1))
    if batch in (axis % s.rank() for axis in axes):
        raise Refusal("it removes the batch axis")
    if len(s.inputs) == 1:
        s.results = [s.b.squeeze(s.inputs[0], axes)]  # or it would also squeeze a batch of one
    return s.without(axes)


def _product(dims: Sequence[Dim]) -> tuple[int, Counter[Dim]]:
    symbols: Counter[Dim] = Counter(dim for dim in dims if isinstance(dim, str))
    return math.prod(dim for dim in dims if isinstance(dim, int)), symbols


@_rule("Reshape Flatten")
def _reshape(s: Step) -> Found:
    """The batch goes to an axis that has as many elements in front of it as it had."""
    b, batch, x = s.b, s.only_first(), s.inputs[0]
    before, after = s.node.inputs[0].dims, s.node.outputs[0].dims
    if (
        len(before) == 3
        and batch < 2
        and before[batch] == 1 != before[1 - batch]
        and after == (before[1], before[0], before[2])
    ):
        s.results = [b.transpose(x, [1, 0, 2])]  # a Transpose that a batch of one made needless
        return 1 - batch
    places = [
        axis
        for axis, dim in enumerate(after)
        if _product(after[:axis]) == _product(before[:batch])
        and (isinstance(dim, str) or dim % s.size == 0)
    ]
    if not places:
        raise Refusal("it spreads the batch over several axes")
    place = min(places, key=lambda i: (after[i] != s.size, after[i] != before[batch], i != batch))
    if s.node.op_type == "Flatten":
        s.inputs.append(b.shape(b.Flatten(x, **s.attrs)))
    target, sizes = s.inputs[1], []
    for axis, dim in enumerate(after):
        stated = None if s.node.op_type == "Flatten" else s.element(1, axis)
        size: Any = dim if isinstance(dim, int) else -1 if stated == -1 else target[axis : axis + 1]
        if isinstance(dim, str) and stated == 0:
            size = b.dim(x, axis)
        elif axis == place and isinstance(dim, int):
            size = s.count() if dim == s.size else s.count() * (dim // s.size)
        elif axis == place and stated != -1 and s.node.op_type == "Reshape":
            size = b.Where(size < 0, size, size / s.size * s.count())
        sizes.append(size)
    s.results = [b.reshape(x, *sizes)]
    return place


@_rule("Shape Size")
def _fixed_shape(s: Step) -> Found:
    """Shapes keep speaking of the fixed batch, as the constants that they are mixed with do."""
    b, batch, x = s.b, s.only_first(), s.inputs[0]
    fixed = s.node.inputs[0].dims[batch]
    size = fixed if isinstance(fixed, int) else b.dim(x, batch) / b.Max(s.count(), 1) * s.size
    shape = b.vector(b.shape(x, 0, batch), size, b.shape(x, batch + 1))
    if s.node.op_type == "Size":
        s.results = [b.ReduceProd(shape, keepdims=0)]
    else:
        s.results = [shape[s.attrs.get("start") : s.attrs.get("end")]]
    return None


@_rule("Slice")
def _slice(s: Step) -> Found:
    batch = s.only_first()
    axes = [axis % s.rank() for axis in s.ints(3, range(s.node.inputs[1].size(0)))]
    if batch in axes:
        place, size = axes.index(batch), s.node.inputs[0].dims[batch]
        end, step = s.element(2, place), s.ints(4, [1] * len(axes))[place]
        reaches = end == size or (
            isinstance(end, int) and end >= (size if isinstance(size, int) else 2**31 - 1)
        )
        if s.element(1, place) != 0 or step != 1 or not reaches:
            raise Refusal("it picks some of the samples")
        s.put(2, place, INT64_MAX if s.inputs[2].dtype.bitwidth == 64 else 2**31 - 1)
    return batch


@_rule("Pad Tile")
def _unchanged_axis(s: Step) -> Found:
    batch = s.only_first()
    axes = [axis % s.rank() for axis in s.ints(3, range(s.rank()))]
    if batch in axes:
        places = [axes.index(batch), axes.index(batch) + len(axes)]
        neutral = {0: places} if s.node.op_type == "Pad" else {1: places[:1]}
        if any(s.element(1, p) != value for value, chosen in neutral.items() for p in chosen):
            raise Refusal("it lengthens the batch axis")
    return batch


@_rule("Expand")
def _expand(s: Step) -> Found:
    batch, y = s.only_first(), s.node.outputs[0]
    back = batch - s.rank()
    if y.dims[back] != s.node.inputs[0].dims[back] == 1:
        raise Refusal("it spreads a single sample along the batch axis")
    if (place := s.node.inputs[1].size(0) + back) >= 0:
        s.put(1, place, 1)
    return y.rank + back


@_rule("Resize")
def _resize(s: Step) -> Found:
    batch, x, y = s.only_first(), s.node.inputs[0], s.node.outputs[0]
    axes = [axis % x.rank for axis in s.attrs.get("axes", range(x.rank))]
    if x.dims[batch] != y.dims[batch]:
        raise Refusal(MIXES)
    if batch in axes and s.node.input(3) is not None:
        s.put(3, axes.index(batch), s.b.dim(s.inputs[0], batch))
    return batch


@_rule("Gather")
def _gather(s: Step) -> Found:
    axis = s.attrs.get("axis", 0) % s.rank()
    if s.axes[0] is None:
        return int(axis + s.axes[1])
    if (batch := s.only_first()) == axis:
        raise Refusal("it picks some of the samples")
    return batch if batch < axis else batch + s.rank(1) - 1


@_rule("GatherND")
def _gather_nd(s: Step) -> Found:
    shared, batch = s.attrs.get("batch_dims", 0), s.axes[1] if s.axes[0] is None else s.axes[0]
    if batch < shared:
        s.place(0, batch)
        s.place(1, batch)
    elif s.axes[0] is not None or batch == s.rank(1) - 1:
        raise Refusal(MIXES)
    return int(batch)


@_rule("MatMul MatMulInteger")
def _matmul(s: Step) -> Found:
    s.avoid([-1])
    s.avoid([-min(2, s.rank(1))], 1)
    rank, (left, right) = s.node.outputs[0].rank, s.axes[:2]
    if min(s.rank(0), s.rank(1)) == 1:
        return int(left if right is None else min(right, rank - 1))
    in_rows, in_columns = left == s.rank(0) - 2, right == s.rank(1) - 1
    if not in_rows and not in_columns:
        return s.broadcast([0, 1], rank)
    if left is not None and right is not None:
        raise Refusal(MIXES)
    return rank - 2 if in_rows else rank - 1


@_rule("Gemm")
def _gemm(s: Step) -> Found:
    if s.axes[0] != s.attrs.get("transA", 0) or s.axes[1] is not None:
        raise Refusal(MIXES)
    if (bias := s.node.input(2)) and (
        s.axes[2] is not None or (bias.rank == 2 and bias.dims[0] != 1)
    ):
        s.place(2, 0, broadcasts=True)
    return 0


@_rule("Einsum")
def _einsum(s: Step) -> Found:
    left, arrow, right = s.attrs["equation"].replace(" ", "").partition("->")

    def labels(term: str, rank: int) -> list[Any]:
        before, dots, after = term.partition("...")
        return [*before, *range(len(before) + len(after) - rank, 0), *after] if dots else list(term)

    terms = [labels(term, s.rank(index)) for index, term in enumerate(left.split(","))]
    label = next(term[axis] for term, axis in zip(terms, s.axes, strict=True) if axis is not None)
    result = labels(right, s.node.outputs[0].rank)
    if not arrow or label not in result:
        raise Refusal(MIXES)
    for index, term in enumerate(terms):
        if label in term or s.axes[index] is not None:
            s.place(index, term.index(label) if label in term else -1)
    return result.index(label)


@_rule("GRU LSTM RNN")
def _recurrence(s: Step) -> Found:
    axis = 0 if s.attrs.get("layout") else 1
    if any(batch is not None for batch in s.axes[1:4]):
        raise Refusal(MIXES)
    for index, place in ((0, axis), (4, 0), (5, axis), (6, axis)):
        s.place(index, place)
    return [2 * axis, axis, axis]


@_rule("ReverseSequence")
def _reverse_sequence(s: Step) -> Found:
    axis = int(s.attrs.get("batch_axis", 1))
    s.place(0, axis)
    s.place(1, 0)
    return axis


@_rule(ATTENTION.op_type)
def _attention(s: Step) -> Found:
    batch = s.broadcast(range(len(s.inputs)), 4)
    if batch > 1:
        raise Refusal(MIXES)
    return batch


@_rule(SEARCH_SORTED.op_type)
def _search(s: Step) -> Found:
    """Each sample may have edges of its own."""
    edges, batch = s.node.inputs[1], s.axes[0]
    if batch is None:
        raise Refusal(MIXES)
    among_edges = batch - (s.rank() + 1 - edges.rank)
    if among_edges < 0 or (s.axes[1] is None and edges.dims[among_edges] == 1):
        return s.only_first()
    s.place(1, among_edges)
    return int(batch)


def rule_for(op_type: str) -> Callable[[Step], Found] | None:
    by_trait = {
        Trait.UNARY: _elementwise,
        Trait.BROADCASTING: _broadcasting,
        Trait.REDUCING: _reduction,
    }
    general = (rule for trait, rule in by_trait.items() if traits.has(op_type, trait))
    return _RULES.get(op_type) or next(general, None)
