"""What flows between stages: columns, and the rows that are still in the frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, INT64, STRING, Builder, Val
from modelport.sources.sparkml.sql.values import Value
from modelport.tabular import text
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import MAX_FEATURES, ROWS
from modelport.tabular.numerics import fail_where, row_any
from modelport.tabular.table import EVIDENCE


@dataclass
class Column:
    """A scalar `[N, 1]`, a vector `[N, k]`, or words `[N, L]` of which some are `present`.

    A raw column that no sample shows has no value until its first reader says what it needs.
    """

    value: Val | None = None
    name: str = ""
    is_vector: bool = False
    present: Val | None = None
    is_lower: bool = False
    # What Spark keeps as the column's metadata.
    labels: Sequence[str] | None = None
    levels: dict[int, int] = field(default_factory=dict)  # how many values a nominal slot has
    slots: dict[str, int] = field(default_factory=dict)
    is_sparse: Val | None = None  # the rows that Spark holds as sparse vectors
    sql: Value | None = None  # if SQL made it: a whole number with nulls is held as a double

    def scalar(self, b: Builder, dtype: object = DOUBLE) -> Val:
        """The column in its own type. `dtype` is for one that has none yet."""
        if self.value is None:
            self.value = b.input(self.name, dtype, [ROWS, 1])
        return self.value

    def numbers(self, b: Builder) -> Val:
        """A scalar or a vector, as doubles."""
        x = self.scalar(b)
        if x.dtype == STRING:
            why = EVIDENCE.of(x.value)
            raise Refusal(f"it needs numbers, but the column {quoted(self.name)} holds text{why}")
        return b.cast(x, DOUBLE)

    def vector(self, b: Builder, width: int | None = None) -> Val:
        if self.value is None:
            if width is None or not 0 < width <= MAX_FEATURES:
                raise Refusal(
                    f"the model does not say how long the vector {quoted(self.name)} is. "
                    "Show it with --sample"
                )
            self.value, self.is_vector = b.input(self.name, DOUBLE, [ROWS, width]), True
        x = self.numbers(b)
        if width not in (None, x.size(1)):
            raise Refusal(
                f"it takes {width} features, but the column {quoted(self.name)} has {x.size(1)}. "
                "If a raw column is a vector, show it with --sample"
            )
        return x

    def texts(self, b: Builder) -> Val:
        """A column of text, as `[N]`."""
        x = self.scalar(b, STRING)
        if x.dtype != STRING or self.present is not None:
            raise Refusal(f"it needs text, which the column {quoted(self.name)} does not hold")
        return text.documents(b, x)

    def words(self, b: Builder) -> tuple[Val, Val]:
        """The words and which are present. A raw column is padded with empty strings."""
        if self.value is None:
            self.value = b.input(self.name, STRING, [ROWS, None])
        if self.value.dtype != STRING:
            raise Refusal(f"it needs words, which the column {quoted(self.name)} does not hold")
        if self.present is None:
            self.present = ~text.is_among(b, self.value, [text.PAD])
        return self.value, self.present


def vector(value: Val) -> Column:
    return Column(value, is_vector=True)


def nominal(b: Builder, index: Val, count: int, labels: Sequence[str] | None = None) -> Column:
    return Column(b.cast(index, DOUBLE), labels=labels, levels={0: count})


def word_count(b: Builder, present: Val) -> Val:
    return b.ReduceSum(b.cast(present, INT64), [1])


@dataclass(frozen=True)
class Outcome:
    """Of a predictor: the model's outputs if it comes last, and columns by their parameter."""

    prediction: Prediction
    columns: dict[str, Column]


class Rows:
    """Skipped rows flow on through the graph, and leave at its outputs."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self._kept: Val | None = None

    def count(self) -> Val:
        """How many rows there are, for a column that is computed from no other."""
        if not (inputs := self._b.open_graph.inputs):
            raise Refusal(
                "it makes a constant column before any is read. Show the others with --sample"
            )
        return self._b.dim(Val(self._b, inputs[0]), 0)

    def fail(self, y: Val, bad: Val, why: str) -> Val:
        """`y`, in a graph whose run fails where Spark raises an error."""
        return fail_where(self._b, y, bad if self._kept is None else bad & self._kept, why)

    def handle(self, y: Val, bad: Val, mode: str, why: str) -> Val:
        """Apply `handleInvalid`. `y` already holds what "keep" gives."""
        if mode == "skip":
            good = ~(bad if bad.dims[1] == 1 else row_any(self._b, bad))
            self._kept = good if self._kept is None else self._kept & good
        elif mode not in ("keep", "error"):
            raise Refusal(f"handleInvalid={quoted(mode)} is not supported")
        return self.fail(y, bad, why) if mode == "error" else y

    def remaining(self, y: Val) -> Val:
        if self._kept is None:
            return y
        self._b.note('Rows that WHERE or handleInvalid="skip" drops are missing from the outputs.')
        b = self._b
        places = b.declare(b.NonZero(b.squeeze(self._kept, [1]))[0], INT64, ["kept"])
        return b.Gather(y, places)
