"""What all stand-ins share: operators, broadcasting, and the refusal of everything else.

Their own members end in `_`, since a frame's columns are attributes too.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, wraps
from itertools import groupby, pairwise
from typing import Any, ClassVar, NoReturn

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import STRING, Builder, Val
from modelport.sources.sklearn.tracing import elements, ufuncs
from modelport.sources.sklearn.tracing.session import TRACED, current, only_for, refuse
from modelport.tabular.table import Table

_BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COMPARING = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
OPERATORS: dict[str, Any] = _BINARY | _COMPARING


def understood(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The function, whose refusals and unknown arguments the user's code cannot catch."""

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        subsets = (x.subset_ for x in arguments if isinstance(x, Symbolic))
        try:
            with only_for(next(subsets, None)):
                return function(*arguments, **keywords)
        except Refusal as refusal:
            refuse(str(refusal))
        except TypeError as error:
            if "argument" not in str(error):
                raise
            refuse(
                f"`{name}` is not supported with these arguments ({str(error).split('() ')[-1]})"
            )

    return checked


def traces(*reals: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register the version of these functions that takes stand-ins."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        for real in reals:
            TRACED[id(real)] = understood(function, getattr(real, "__name__", ""))
        return function

    return register


class StandIn:
    """It takes the place of an object of the type `real_`, and refuses what it does not define."""

    real_: Any = object

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            is_own = name.startswith("_") != name.endswith("_") or name.endswith("attr__")
            if inspect.isfunction(member) and not is_own and name != "__init__":
                setattr(cls, name, understood(member, name.strip("_")))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name.endswith("_") or not hasattr(self.real_, name):
            raise AttributeError(f"{self.real_.__name__!r} object has no attribute {name!r}")
        if name.startswith("_"):  # only a library asks for that
            self.needed_()
        refuse(f"`{self.real_.__name__}.{name}` is not supported")

    def __repr__(self) -> str:
        return f"<traced {self.real_.__name__}>"

    def __bool__(self) -> bool:
        refuse("it branches on the data. Choose for each row, as np.where does")

    def needed_(self, *_: Any, **__: Any) -> NoReturn:
        refuse("it hands the data to a function that needs the values themselves")

    __array__ = __float__ = __int__ = __index__ = __hash__ = needed_
    __reduce_ex__ = needed_

    def __iter__(self) -> Iterator[Any]:
        self.needed_()


class RowCount(StandIn):
    """`len(x)`, which serves only as the size of a new column."""

    real_ = int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowCount) or self.needed_()

    def needed_(self, *_: Any, **__: Any) -> NoReturn:
        refuse("it computes with the number of rows, which differs from batch to batch")

    __bool__ = __index__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = needed_
    __add__ = __radd__ = __sub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = needed_


class Symbolic(StandIn):
    """Values with a row for each row of the input. With one axis, they are one column."""

    __array_priority__ = __pandas_priority__ = 10_000
    rank_: ClassVar[int]  # among the operands, the highest gives the result its kind
    is_pandas_: ClassVar[bool] = False
    ndim: int
    table_: Table
    subset_: Val | None = None  # the rows that a mask has left

    def like_(self, table: Table, subset: Val | None = None) -> Any:
        raise NotImplementedError

    def aligned_(self, other: Any) -> Any:
        """Another operand, with its columns in the order of these."""
        return other

    def ufunc_(self, ufunc: np.ufunc, *operands: Any) -> Any:
        leader = leader_of(operands)
        return combined(partial(_compute, ufunc, leader.is_pandas_), *operands)

    def assign_(self, table: Table) -> None:
        self.table_ = table

    @property
    def value_(self) -> Val:
        [x] = self.table_.blocks
        return x

    @property
    def shape(self) -> tuple[Any, ...]:
        return (RowCount(), self.table_.width)[: self.ndim]

    def each_(self, function: Callable[..., Val], *more: Any, **settings: Any) -> Any:
        return combined(lambda b, x: function(b, x, *more, **settings), self)

    def copy(self, deep: bool = True) -> Any:
        return self.like_(self.table_, self.subset_)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, _: Any) -> Any:
        return self.copy()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **more: Any) -> Any:
        if id(ufunc) in TRACED and method == "__call__":
            return TRACED[id(ufunc)](*operands, **more)
        out, condition = more.pop("out", (None,))[0], more.pop("where", True)
        if method != "__call__" or more or ufunc.nout != 1:
            refuse(f"this way of calling {ufunc.__name__} is not supported")
        y = leader_of(operands).ufunc_(ufunc, *operands)
        if not isinstance(out, Symbolic) and (out is not None or condition is not True):
            refuse(f"{ufunc.__name__} writes into an array that is not made from the input")
        if out is None:
            return y
        out.assign_(
            (y if condition is True else combined(elements.where, condition, y, out)).table_
        )
        return out

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if id(function) not in TRACED:
            refuse(f"`np.{function.__name__}` is not supported")
        return TRACED[id(function)](*arguments, **keywords)


def _compute(ufunc: np.ufunc, as_pandas: bool, b: Builder, *operands: Any) -> Val:
    return ufuncs.compute(b, ufunc, *operands, as_pandas=as_pandas)


def _define(name: str, function: Callable[..., Any]) -> None:
    setattr(Symbolic, f"__{name}__", understood(function, name))


def _in_place(ufunc: np.ufunc, x: Symbolic, y: Any) -> Any:
    result = x.ufunc_(ufunc, x, y)
    if x.ndim == 0:
        return result
    x.assign_(result.table_)
    return x


for _name, _ufunc in OPERATORS.items():
    _define(_name, lambda x, y, ufunc=_ufunc: leader_of([x, y]).ufunc_(ufunc, x, y))
for _name, _ufunc in _BINARY.items():
    _define(f"r{_name}", lambda x, y, ufunc=_ufunc: x.ufunc_(ufunc, y, x))
    _define(f"i{_name}", partial(_in_place, _ufunc))
for _name, _ufunc in _UNARY.items():
    _define(_name, lambda x, ufunc=_ufunc: x.ufunc_(ufunc, x))


def leader_of(operands: Iterable[Any]) -> Symbolic:
    return max((x for x in operands if isinstance(x, Symbolic)), key=lambda x: (x.ndim, x.rank_))


def holds_stand_in(value: Any, depth: int = 3) -> bool:
    if isinstance(value, (list, tuple, dict)) and depth:
        parts = value.values() if isinstance(value, dict) else value
        return any(holds_stand_in(part, depth - 1) for part in parts)
    return isinstance(value, StandIn)


def with_constants(function: Callable[..., Val], x: Any, *more: Any, **settings: Any) -> Any:
    if holds_stand_in([more, settings]):
        raise Refusal("one of its arguments must be a constant, and depends on the data")
    return x.each_(function, *more, **settings)


def selected(table: Table, places: Iterable[int]) -> Table:
    return Table(table.select(current().b, places).blocks)


def columns_in(table: Table) -> list[Val]:
    return [table.column(current().b, place) for place in range(table.width)]


def _runs(b: Builder, table: Table) -> Table:
    """Neighbouring columns of one plain type as one block, so that they share their nodes."""
    runs = groupby(table.blocks, lambda x: x.dtype if elements.is_plain(x) else x)
    return Table([y for key, run in runs for y in _joined(b, key, list(run))])


def _joined(b: Builder, key: Any, run: list[Val]) -> list[Val]:
    return run if isinstance(key, Val) else [b.concat(run, 1)]


def same_rows(one: Val | None, other: Val | None) -> bool:
    """Whether two masks are computed alike."""
    if one is None or other is None or one == other:
        return one == other
    if one.const is not None and other.const is not None:
        return one.const.dtype == other.const.dtype and one.const.tolist() == other.const.tolist()
    first, second = one.producer, other.producer
    if first is None or second is None or first.op_type != second.op_type:
        return False
    is_alike = len(first.inputs) == len(second.inputs) and _settings(first) == _settings(second)
    return is_alike and all(map(same_rows, first.inputs, second.inputs))


def _settings(node: Any) -> dict[str, Any]:
    return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in node.attrs.items()}


def subset_of(operands: Sequence[Any]) -> Val | None:
    first, *others = (x.subset_ for x in operands if isinstance(x, Symbolic))
    if not all(same_rows(first, other) for other in others):
        refuse("it combines rows that different masks have chosen")
    return first


def combined(function: Callable[..., Val], *operands: Any, by_row: bool = False) -> Any:
    """Apply an element-wise function of the Builder and operands, as NumPy broadcasts.

    With `by_row`, an operand with one axis stands beside each column of one with two.
    """
    b, leader = current().b, leader_of(operands)
    parts = [_part(b, leader, leader.aligned_(x), by_row) for x in operands]
    widths = {x.width if isinstance(x, Table) else np.size(x) for x in parts} - {1}
    if len(widths) > 1 or (widths and leader.ndim < 2):
        refuse("the shapes of its operands do not fit, or depend on the number of rows")
    width = max(widths, default=1)
    wide = [x for x in parts if isinstance(x, Table) and x.width == width]
    ends = {int(end) for x in wide for end in np.cumsum([y.size(1) for y in x.blocks])}
    if any(map(_needs_own_column, parts)):
        ends = set(range(width))
    blocks = []
    with only_for(subset := subset_of(operands)):
        for start, end in pairwise(sorted({0, width, *ends})):
            y = function(b, *(_columns_of(b, x, start, end) for x in parts))
            blocks += _spread(b, y, end - start)
    return leader.like_(Table(blocks), subset)


def _needs_own_column(part: Any) -> bool:
    if isinstance(part, Table):
        return part.width == 1 and part.dtype == STRING
    return isinstance(part, str) or (isinstance(part, np.ndarray) and part.dtype.kind not in "biuf")


def _spread(b: Builder, y: Val, width: int) -> list[Val]:
    """A result for each of its columns, even if constants alone gave it."""
    if y.rank < 2 or y.is_const:
        y = elements.alike(b.Expand(y, b.vector(b.dim(current().rows, 0), width)), y)
    return [y] * width if y.dims[1] == 1 else [y]


def _part(b: Builder, leader: Symbolic, x: Any, by_row: bool) -> Any:
    if isinstance(x, Symbolic):
        if x.ndim != leader.ndim and not (by_row and x.ndim == 1):
            refuse("it lays a column along the other axis, which needs a fixed number of rows")
        if x.table_.is_sparse:
            refuse("it computes with a sparse matrix. Call its toarray() first")
        return x.table_ if x.ndim == 0 else _runs(b, x.table_)
    if isinstance(x, RowCount):
        x.needed_()
    if holds_stand_in(x):
        return _part(b, leader, TRACED[id(np.asarray)](x), by_row)
    if isinstance(x, (str, type(None))) or np.ndim(x) == 0:
        return x.item() if isinstance(x, np.ndarray) else x
    array = np.asarray(x)
    if array.size != array.shape[-1] or array.ndim > leader.ndim:
        refuse("it combines the data with an array that has a fixed number of rows")
    return np.asarray(array.ravel().tolist()) if _are_numbers(array) else array.ravel()


def _are_numbers(array: Any) -> bool:
    return array.dtype == object and all(isinstance(x, (int, float)) for x in array.flat)


def _columns_of(b: Builder, part: Any, start: int, end: int) -> Any:
    if isinstance(part, Table):
        return part.blocks[0] if part.width == 1 else part.select(b, range(start, end)).blocks[0]
    if not isinstance(part, np.ndarray):
        return part
    own = part if part.size == 1 else part[start:end]
    return own[0] if own.size == 1 else own
