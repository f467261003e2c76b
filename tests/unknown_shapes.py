"""The ways to leave the shapes of inputs open. Each must convert right, or be refused."""

import modelport


def open_shapes(arrays):
    """Distinct lists of a shape for each array: no sizes, then no rank for one, then for all."""
    sizeless = [[None] * array.ndim for array in arrays]
    lists = [sizeless]
    lists += [[*sizeless[:i], None, *sizeless[i + 1 :]] for i in range(min(len(arrays), 4))]
    return lists + [[None] * len(arrays)] * (len(arrays) > 1)


def converted_or_none(source, **options):
    try:
        return modelport.convert(source, **options)
    except modelport.UnsupportedError:
        return None
