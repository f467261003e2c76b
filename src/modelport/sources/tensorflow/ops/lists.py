"""The operators of TensorList, and of TensorArray, whose flow stands for the list."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT32, INT64, Builder, DataType, Val, symbolic
from modelport.sources.tensorflow.handles import Opaque, Ragged, Restart
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op
from modelport.sources.tensorflow.lists import Reserved, Stacked, TensorList, extended, zeros
from modelport.sources.tensorflow.planning import Step
from modelport.sources.tensorflow.values import Sizes

_TYPES = ("element_dtype", "shape_type")
VARIANT = DataType.UNDEFINED


@handle_op("TensorListReserve", harmless=_TYPES)
def reserve(
    b: Builder,
    shape: Val | None,
    count: Val,
    *,
    element_dtype: DataType,
    graph: Interpreter,
    step: Step,
) -> Reserved:
    origin, lessons = step.operation, graph.lessons
    if element_dtype == VARIANT:  # its elements are the rows of a ragged tensor
        return Reserved(origin, lessons, lessons.boxed.get(origin, VARIANT), None, count)
    return Reserved(origin, lessons, element_dtype, shape, count)


@handle_op("EmptyTensorList", harmless=_TYPES)
def empty(
    b: Builder, shape: Val, most: Val, *, element_dtype: DataType, graph: Interpreter, step: Step
) -> Reserved:
    return reserve(b, shape, b.const(0), element_dtype=element_dtype, graph=graph, step=step)


@handle_op("TensorListFromTensor", harmless=_TYPES)
def from_tensor(b: Builder, x: Any, shape: Val, *, graph: Interpreter, step: Step) -> TensorList:
    if not isinstance(x, Ragged):
        return Stacked(step.operation, graph.lessons, graph.tensor(x).dtype, shape, x, True)
    if len(x.splits) != 1:
        raise Refusal("a list of tensors that are themselves ragged is not supported")
    rows = Reserved(step.operation, graph.lessons, x.values.dtype, None, b.const(0))
    [splits] = x.splits

    def append(row: Val, items: Val) -> tuple[None, list[Val], list[Val]]:
        return None, [b.SequenceInsert(items, x.values[splits[row] : splits[row + 1]])], []

    return rows.with_sequence(b.loop(append, [rows.sequence(b)], trips=b.dim(splits, 0) - 1)[0])


def _typed(items: TensorList, item: Any) -> Val:
    """The item as a tensor. A list of variants learns its type from the first one."""
    if not isinstance(item, Val):
        raise Refusal("a list of lists, or of complex or ragged tensors, is not supported")
    if items.dtype == VARIANT:
        items.lessons.boxed[items.origin] = item.dtype
        raise Restart
    return item


@handle_op("TensorListSetItem", harmless=_TYPES)
def set_item(
    b: Builder,
    items: TensorList,
    index: Val,
    item: Any,
    *,
    resize_if_index_out_of_bounds: bool = False,
) -> TensorList:
    return items.set(b, index, _typed(items, item), resize_if_index_out_of_bounds)


@handle_op("TensorListPushBack", harmless=_TYPES)
def push_back(b: Builder, items: TensorList, item: Any) -> TensorList:
    return items.push(b, _typed(items, item))


@handle_op("TensorListPopBack", harmless=_TYPES)
def pop_back(b: Builder, items: TensorList, shape: Val) -> list[Any]:
    last = items.get(b, b.const(-1), shape)
    if isinstance(items, Stacked):
        return [items.with_tensor(items.rows()[:-1]), last]
    return [items.with_sequence(b.SequenceErase(items.sequence(b))), last]


@handle_op("TensorListGetItem", harmless=_TYPES)
def get_item(
    b: Builder, items: TensorList, index: Val, shape: Val, *, element_dtype: DataType
) -> Val:
    return items.get(b, index, None if element_dtype == VARIANT else shape)


@handle_op("TensorListStack", harmless=(*_TYPES, "num_elements"))
def stack(b: Builder, items: TensorList, shape: Val, *, element_dtype: DataType) -> Any:
    return items if element_dtype == VARIANT else items.stack(b, shape)


@handle_op("TensorListGather", harmless=_TYPES)
def gather(b: Builder, items: TensorList, indices: Val, shape: Val | None = None) -> Val:
    if not isinstance(items, (Stacked, Reserved)):
        return b.loop(
            lambda i: (None, [], [items.get(b, indices[i], shape)]), trips=b.dim(indices, 0)
        )[0]
    return b.Gather(items.stack(b, shape), indices)


@handle_op("TensorListLength")
def length(b: Builder, items: TensorList) -> Val:
    return b.cast(items.length(b), INT32)


@handle_op("TensorListElementShape")
def element_shape(b: Builder, items: TensorList, *, shape_type: DataType) -> Val:
    return b.cast(-1 if items.element_shape is None else items.element_shape, shape_type)


@handle_op("TensorListResize")
def resize(b: Builder, items: TensorList, size: Val) -> TensorList:
    if isinstance(items, Reserved):
        return replace(items, count=size)
    extra = b.cast(size, INT64) - items.length(b)
    if isinstance(items, Stacked):
        return items.with_tensor(b.pad(items.rows(), [0], extra, axes=[0]))
    grown = extended(b, items.sequence(b), extra, items.blank(b))
    return items.with_sequence(
        b.loop(lambda _, s: (None, [b.SequenceErase(s)], []), [grown], trips=-extra)[0]
    )


@handle_op("TensorListScatterIntoExistingList", harmless=_TYPES)
def scatter_into(
    b: Builder, items: TensorList, rows: Val, indices: Val, grow: bool = True
) -> TensorList:
    is_fresh = isinstance(items, Reserved)
    if isinstance(items, Reserved) and symbolic.counts_through(indices, rows):
        return items.with_tensor(b.pad(rows, [0], b.Max(_surplus(b, items, rows), 0), axes=[0]))
    if not is_fresh and not isinstance(items, Stacked):

        def put(i: Val, sequence: Val) -> tuple[None, list[Val], list[Val]]:
            return (
                None,
                [items.with_sequence(sequence).set(b, indices[i], rows[i], grow).sequence(b)],
                [],
            )

        return items.with_sequence(b.loop(put, [items.sequence(b)], trips=b.dim(indices, 0))[0])
    places = b.cast(indices, INT64)
    count = b.ReduceMax(b.vector(items.length(b), places + 1))
    if isinstance(items, Stacked):
        target = b.pad(items.rows(), [0], count - items.length(b), axes=[0])
    else:
        target = zeros(b, [count, b.shape(rows, 1)], rows.dtype)
    return items.with_tensor(b.ScatterND(target, b.unsqueeze(places, [1]), rows))


def _surplus(b: Builder, items: TensorList, rows: Val) -> Val:
    return b.vector(items.length(b)) - b.dim(rows, 0)


@handle_op("TensorListScatter", "TensorListScatterV2", harmless=_TYPES)
def scatter(
    b: Builder,
    rows: Val,
    indices: Val,
    shape: Val,
    count: Val | None = None,
    *,
    graph: Interpreter,
    step: Step,
) -> TensorList:
    size = b.const(0) if count is None else b.Max(count, 0)
    return scatter_into(
        b, Reserved(step.operation, graph.lessons, rows.dtype, shape, size), rows, indices
    )


@handle_op("TensorListSplit", harmless=_TYPES)
def split(
    b: Builder, x: Val, shape: Val, lengths: Val, *, graph: Interpreter, step: Step
) -> TensorList:
    splits = b.CumSum(b.vector(0, lengths), 0)
    return replace(
        from_tensor(b, Ragged((splits,), x, True), shape, graph=graph, step=step),
        element_shape=shape,
    )


@handle_op("TensorListConcat", "TensorListConcatV2", harmless=(*_TYPES, "element_shape"))
def concat(
    b: Builder, items: TensorList, shape: Val | None = None, leading: Val | None = None
) -> list[Val]:
    if isinstance(items, (Stacked, Reserved)):
        rows = items.rows() if isinstance(items, Stacked) else items.stack(b, shape)
        count, each = b.dim(rows, 0), b.dim(rows, 1)
        return [b.reshape(rows, count * each, b.shape(rows, 2)), b.Expand(each, count)]
    sequence = items.sequence(b)
    [lengths] = b.loop(
        lambda i: (None, [], [b.shape(b.SequenceAt(sequence, i))[0]]), trips=items.length(b)
    )
    sizes = items.sizes(shape)
    joined = b.ConcatFromSequence(sequence, axis=0)
    return [b.declare(joined, shape=sizes and [None, *sizes[1:]]), lengths]


@handle_op(
    "TensorArrayV3", harmless=("clear_after_read", "identical_element_shapes", "tensor_array_name")
)
def array(
    b: Builder,
    size: Val,
    *,
    dtype: DataType,
    element_shape: Sizes | None = None,
    dynamic_size: bool = False,
    graph: Interpreter,
    step: Step,
) -> list[Any]:
    shape = (
        None if element_shape is None else b.vector([-1 if n is None else n for n in element_shape])
    )
    return [
        Opaque(dynamic_size),
        reserve(b, shape, size, element_dtype=dtype, graph=graph, step=step),
    ]


@handle_op("TensorArrayWriteV3")
def array_write(b: Builder, handle: Opaque, index: Val, item: Val, items: TensorList) -> TensorList:
    return items.set(b, index, item, handle.grows)


@handle_op("TensorArrayReadV3", harmless=["dtype"])
def array_read(b: Builder, handle: Opaque, index: Val, items: TensorList) -> Val:
    return items.get(b, index)


@handle_op("TensorArrayGatherV3", harmless=("dtype", "element_shape"))
def array_gather(b: Builder, handle: Opaque, indices: Val, items: TensorList) -> Val:
    return gather(b, items, indices)


@handle_op("TensorArrayScatterV3")
def array_scatter(
    b: Builder, handle: Opaque, indices: Val, rows: Val, items: TensorList
) -> TensorList:
    return scatter_into(b, items, rows, indices, handle.grows)


@handle_op("TensorArrayConcatV3", harmless=("dtype", "element_shape_except0"))
def array_concat(b: Builder, handle: Opaque, items: TensorList) -> list[Val]:
    return concat(b, items)


@handle_op("TensorArraySizeV3")
def array_size(b: Builder, handle: Opaque, items: TensorList) -> Val:
    return length(b, items)
