"""The shapes of a model's inputs, from what it declares and what the user pins."""

from __future__ import annotations

import ast
import operator
from collections.abc import Collection, Mapping, Sequence

from modelport.core.errors import ModelportError, quoted
from modelport.core.options import Pinned

Declared = Sequence[int | str | None] | None
Sizes = Mapping[str, int | str]  # what the names of dimensions become

_MAX_FORMULA = 200
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


def pin(name: str, declared: Declared, pinned: Pinned | None) -> Pinned | None:
    """The shape of an input that shares no dimension with another."""
    if pinned is None or declared is None:
        return pinned if declared is None else tuple(declared)
    pairs = list(zip(declared, pinned, strict=False))
    if len(declared) != len(pinned) or any(
        isinstance(old, int) and new is not None and new != old for old, new in pairs
    ):
        shown = [
            f"[{','.join('-1' if d is None else str(d) for d in s)}]" for s in (declared, pinned)
        ]
        raise ModelportError(
            f"the input {quoted(name)} has the shape {shown[0]}, so it cannot be {shown[1]}"
        )
    return tuple(old if new is None else new for old, new in pairs)


def pin_together(
    declared: Mapping[str, Declared], pins: Mapping[str, Pinned | None], loose: Collection[str] = ()
) -> tuple[dict[str, Pinned | None], Sizes]:
    """Each input's shape, where a size or a new name for a dimension holds wherever it stands.

    Also gives those sizes. The `loose` names only mean "any size", and promise no equality.
    """
    shapes = {name: pin(name, shape, pins.get(name)) for name, shape in declared.items()}
    sizes, owners = dict[str, int | str](), dict[str, str]()
    for name, shape in shapes.items():
        for old, new in zip(declared[name] or (), shape or (), strict=False):
            if not isinstance(old, str) or old in loose or new is None or new == old:
                continue
            if sizes.setdefault(old, new) != new:
                raise ModelportError(
                    f"the dimension {quoted(old)} cannot be {sizes[old]} in {quoted(owners[old])} "
                    f"and {new} in {quoted(name)}. The model has one size for it in every input."
                )
            owners.setdefault(old, name)

    def spread(before: Declared, shape: Pinned | None) -> Pinned | None:
        if before is None or shape is None:
            return shape
        pairs = zip(before, shape, strict=True)
        return tuple(resolved(old, sizes) if new == old else new for old, new in pairs)

    return {name: spread(declared[name], shape) for name, shape in shapes.items()}, sizes


def resolved(dim: int | str | None, sizes: Sizes) -> int | str | None:
    """The dimension with these sizes put in. It may be a formula, such as `past + length`."""
    if not isinstance(dim, str) or dim in sizes:
        return sizes[dim] if isinstance(dim, str) else dim
    if dim.isidentifier() or len(dim) > _MAX_FORMULA or not any(name in dim for name in sizes):
        return dim
    try:
        formula = ast.parse(dim, mode="eval").body
    except (SyntaxError, ValueError):  # a name may be any text
        return dim
    before = ast.dump(formula)
    formula = _Substitution(sizes).visit(formula)
    match formula:
        case ast.Constant(int(size)):
            return size if size >= 0 else dim
    return dim if ast.dump(formula) == before else ast.unparse(formula).replace(" * ", "*")


class _Substitution(ast.NodeTransformer):
    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes

    def visit_Name(self, node: ast.Name) -> ast.expr:
        size = self._sizes.get(node.id, node.id)
        return ast.Constant(size) if isinstance(size, int) else ast.Name(size, ast.Load())

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(int(x)), sign, ast.Constant(int(y))):
                if type(sign) in _ARITHMETIC:
                    return ast.Constant(_ARITHMETIC[type(sign)](x, y))
        return node
