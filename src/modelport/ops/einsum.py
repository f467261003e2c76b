"""Matrix products. An einsum of two operands becomes a MatMul, which is far faster."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val


def swap_last_axes(b: Builder, x: Val) -> Val:
    if x.shape is None:
        return b.Einsum(x, equation="...ij->...ji")
    return b.move_axis(x, -1, -2)


def matmul(b: Builder, x: Val, y: Val, transpose_x: bool = False, transpose_y: bool = False) -> Val:
    x = swap_last_axes(b, x) if transpose_x else x
    return x @ (swap_last_axes(b, y) if transpose_y else y)


def einsum(b: Builder, equation: str, operands: Sequence[Val]) -> Val:
    equation = equation.replace(" ", "")
    left, arrow, output = equation.partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise Refusal(f"the equation {equation} does not fit {len(operands)} inputs")
    if not arrow:
        output = "..." * ("..." in left) + "".join(
            sorted(c for c in left if c.isalpha() and left.count(c) == 1)
        )
    if len(terms) <= 2 and all(x.shape is not None for x in operands):
        labels, wanted = _spelled_out(terms, output, operands)
        if all(len(set(term)) == len(term) for term in (*labels, wanted)):
            if len(terms) == 1:
                x, kept = _sum_others(b, operands[0], labels[0], wanted)
                return _arranged(b, x, kept, wanted)
            return _contract(b, operands, labels, wanted)
    if left.count("...") > 1:
        operands = _with_equal_ellipses(b, terms, operands)
    return b.Einsum(*operands, equation=f"{left}->{output}")


def _with_equal_ellipses(b: Builder, terms: list[str], operands: Sequence[Val]) -> list[Val]:
    """In ONNX every ellipsis stands for as many axes. NumPy broadcasts the shorter ones."""
    counts = {
        i: operands[i].rank - len(t.replace("...", "")) for i, t in enumerate(terms) if "..." in t
    }
    padded = list(operands)
    for index, count in counts.items():
        start = terms[index].index("...")
        padded[index] = b.unsqueeze(
            padded[index], range(start, start + max(counts.values()) - count)
        )
    return padded


def _spelled_out(terms: list[str], output: str, operands: Sequence[Val]) -> tuple[list[str], str]:
    """The terms with a label of its own for each axis that an ellipsis stands for."""
    counts = [
        x.rank - len(term.replace("...", "")) for term, x in zip(terms, operands, strict=True)
    ]
    if any(n < 0 or (n and "..." not in term) for n, term in zip(counts, terms, strict=True)):
        raise Refusal(f"the terms {','.join(terms)} do not fit the ranks of its inputs")
    spare = "".join(chr(0x100 + i) for i in range(max(counts)))
    labels = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, counts, strict=True)]
    return labels, output.replace("...", spare)


def _sum_others(b: Builder, x: Val, term: str, needed: str) -> tuple[Val, str]:
    axes = [axis for axis, label in enumerate(term) if label not in needed]
    return b.ReduceSum(x, axes, keepdims=0) if axes else x, _those(term, needed)


def _those(term: str, among: str) -> str:
    return "".join(label for label in term if label in among)


def _arranged(b: Builder, x: Val, term: str, wanted: str) -> Val:
    return b.transpose(x, [term.index(label) for label in wanted])


def _contract(b: Builder, operands: Sequence[Val], labels: list[str], wanted: str) -> Val:
    x, left = _sum_others(b, operands[0], labels[0], labels[1] + wanted)
    y, right = _sum_others(b, operands[1], labels[1], left + wanted)
    rows = "".join(c for c in wanted if c not in right)
    columns = "".join(c for c in wanted if c not in left)
    if rows and columns and wanted.index(rows[-1]) > wanted.index(columns[-1]):
        x, y, left, right, rows, columns = y, x, right, left, columns, rows
    batch = _those(_those(wanted, left), right)
    inner = "".join(c for c in left if c not in wanted)
    x, y = (
        _arranged(b, x, left, batch + rows + inner),
        _arranged(b, y, right, batch + inner + columns),
    )
    start = len(batch)
    row_sizes, column_sizes = b.shape(x, start, start + len(rows)), b.shape(y, start + len(inner))
    # Without a batch, MatMul takes any number of row axes as they are.
    merge_rows = not rows or (len(rows) > 1 and bool(batch))
    x = _merged(b, x, start + len(rows), len(inner))
    x = _merged(b, x, start, len(rows)) if merge_rows else x
    y = _merged(b, _merged(b, y, start + len(inner), len(columns)), start, len(inner))
    product = x @ y
    if merge_rows or len(columns) != 1:
        product = b.reshape(product, b.shape(product, 0, start), row_sizes, column_sizes)
    return _arranged(b, product, batch + rows + columns, wanted)


def _merged(b: Builder, x: Val, first: int, count: int) -> Val:
    """`count` axes from `first` on, as one."""
    if count <= 1:
        return x if count else b.unsqueeze(x, [first])
    size = b.ReduceProd(b.shape(x, first, first + count))
    return b.reshape(x, b.shape(x, 0, first), size, b.shape(x, first + count))
