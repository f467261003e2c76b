"""One verification, from the runs to the verdict and the first layer that differs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelport.catalog.running import BYTES, FULL, Arithmetic, Arrays
from modelport.core.errors import CannotRunError, listing, quoted
from modelport.ir import graph as ir
from modelport.precision.deviation import without_padding
from modelport.verification import arithmetic, chance, clipping, inputs, layers, thresholds
from modelport.verification.comparison import (
    MARGIN,
    Output,
    Pair,
    compare,
    deviation_of,
    why_no_evidence,
)
from modelport.verification.job import Outcome
from modelport.verification.pairing import fed
from modelport.verification.results import LayerError, OutputError, Verification
from modelport.verification.runs import Run, on_data, on_made_up_inputs
from modelport.verification.sides import Draws, Sides

DITHERED_RUNS = 8
# The draws that those runs share. An output with many values shows its rounding in fewer.
MANY_DRAWS, FEW_DRAWS, MANY_VALUES = 32, 8, 10_000
# Every layer rounds, and not only the input. That excuses an error up to the second figure.
NUDGE_MARGIN, MAX_NUDGED = 30, 0.01
MAX_OVERRUN = 0.02


def judge(sides: Sides, data: Any, tolerance: float | None, with_layers: bool) -> Verification:
    try:
        sides.require_runner()
        outcome, runs = on_made_up_inputs(sides) if data is None else on_data(sides, data)
        return _Trial(sides, outcome, tolerance, data is None).verdict(runs, with_layers)
    except CannotRunError as error:
        return Verification("not verified", str(error))


class _Trial:
    def __init__(
        self, sides: Sides, source: Outcome, tolerance: float | None, is_made_up: bool
    ) -> None:
        self._sides, self._source, self._tolerance = sides, source, tolerance
        self._is_made_up = is_made_up
        self._ends = {y.name or "": y for y in sides.reference.graph.outputs}
        # The result's weights count as rounded only if the source does not store them so too.
        narrow = arithmetic.folded_away(sides.result)
        self._narrowed = narrow if narrow > arithmetic.folded_away(sides.reference) else FULL
        self._outputs = {
            name: self._output(name, y)
            for name, y in sides.pairing.outputs.items()
            if all(name in want for want in source.accepted)
        }
        self._rounding: dict[str, list[Pair]] = {}
        self._overrun = 0.0
        self._notes: list[str] = []

    def _output(self, name: str, y: ir.Value) -> Output:
        own, is_table = self._ends[name], self._sides.is_table
        is_double = all(np.asarray(w.get(name)).dtype == float for w in self._source.accepted[:1])
        return Output(
            y.name or "",
            max(self._source_arithmetic(name), arithmetic.arithmetic_of(y), self._narrowed),
            zero_point=arithmetic.zero_point_of(own),
            step=arithmetic.step_of(own) or self._source.steps.get(name, 0.0),
            is_label=is_table and name.rstrip("_") == "label",
            is_column=is_table,
            is_double=is_double and arithmetic.is_all_double(own) and arithmetic.is_all_double(y),
            is_squashed=arithmetic.is_squashed(y),
        )

    def _source_arithmetic(self, name: str) -> Arithmetic:
        # Weights that the source itself stores in 4 bits are exact on both sides.
        seen = min(arithmetic.arithmetic_of(self._ends[name]), BYTES)
        return max(seen, self._source.arithmetic)

    @property
    def _is_coarse(self) -> bool:
        return any(y.arithmetic != FULL for y in self._outputs.values())

    @property
    def _advice(self) -> str:
        return f". Give {'real' if self._is_made_up else 'more varied'} inputs with --data"

    def verdict(self, runs: list[Run], with_layers: bool) -> Verification:
        if not self._outputs:
            self._require_evidence(runs)
        runs = self._fair(runs)
        if self._is_coarse and self._tolerance is None:
            self._measure_rounding(runs)
        if not self._agree(runs):
            runs = self._without_excused(runs)
        outputs = self._compared(runs)
        passed = all(y.passed for y in outputs.values())
        if passed:
            self._require_evidence(runs)
        else:
            self._explain(outputs)
        tolerance = max(y.tolerance for y in outputs.values())
        found = []
        if (with_layers or not passed) and not self._sides.is_table:
            found = self._by_layer(next((run for run in runs if not self._agree([run])), runs[0]))
        return Verification(
            "passed" if passed else "failed",
            framework=self._source.framework,
            runs=len(runs),
            tolerance=tolerance,
            outputs=tuple(outputs.values()),
            first_difference=None if passed else layers.first_difference(found, tolerance),
            layers=tuple(found),
            notes=tuple(self._notes),
        )

    def _pair(self, name: str, feed: Arrays, got: Arrays, want: Arrays) -> Pair:
        output = self._outputs[name]
        one, other = output.read(got[name], want[name])
        if output.arithmetic == FULL or one.shape != other.shape:
            return one, other
        end = self._ends[name]
        return without_padding(one, end, feed), without_padding(other, end, feed)

    def _pairs(self, name: str, runs: Sequence[Run]) -> list[Pair]:
        return [self._pair(name, run.feed, run.got, run.want) for run in runs]

    def _compared(self, runs: Sequence[Run]) -> dict[str, OutputError]:
        return {
            name: compare(
                y, self._pairs(name, runs), self._tolerance, self._rounding.get(name), self._overrun
            )
            for name, y in self._outputs.items()
        }

    def _agree(self, runs: Sequence[Run]) -> bool:
        return all(y.passed for y in self._compared(runs).values())

    def _fair(self, runs: list[Run]) -> list[Run]:
        """Short types are not made for extreme inputs, so those serve only if no others do."""
        usual, extreme = ([run for run in runs if run.is_extreme == x] for x in (False, True))
        if not self._is_coarse or not usual or not extreme:
            return runs
        return extreme if self._agree(usual) and self._blind(usual) else usual

    def _measure_rounding(self, runs: list[Run]) -> None:
        """Find how far rounding alone moves each output, on either side."""
        sides, names = self._sides, list(self._outputs)
        # The rounding is sampled where the two differ most, since some inputs amplify it.
        worst = sorted(runs, key=self._largest_difference, reverse=True)[: DITHERED_RUNS // 2]
        rest = [run for run in runs if not any(run is other for other in worst)]
        spaced = rest[:: math.ceil(len(rest) / (DITHERED_RUNS // 2)) or 1]
        feeds = [run.feed for run in (*worst, *spaced)]
        fewest = min(deviation_of(self._pairs(name, worst)).count for name in names)
        draws = (FEW_DRAWS if fewest > MANY_VALUES else MANY_DRAWS) // len(feeds)
        own = max(map(self._source_arithmetic, names))
        stored = max(arithmetic.arithmetic_of(self._ends[name]) for name in names)
        other = max(arithmetic.arithmetic_of(sides.pairing.outputs[name]) for name in names)
        found: list[Draws | None] = []
        if own != FULL:
            found.append(sides.dither_source(feeds, draws, self._source.arithmetic))
        if max(other, self._narrowed) > stored:
            found.append(sides.dither_result(feeds, draws, self._narrowed))
        if None in found:
            self._notes.append("Its rounding cannot be measured, so the widest tolerance applies.")
            return
        for name in names:
            sets = (
                [
                    self._pair(name, feed, draw, plain)
                    for feed, (plain, dithered) in zip(feeds, side or (), strict=True)
                    for draw in dithered
                ]
                for side in found
            )
            self._rounding[name] = max(sets, key=lambda pairs: deviation_of(pairs).error)

    def _largest_difference(self, run: Run) -> float:
        return max(deviation_of(self._pairs(name, [run])).largest for name in self._outputs)

    def _without_excused(self, runs: list[Run]) -> list[Run]:
        """The runs, less made-up ones in which a sound result could differ as much."""
        if self._is_chance(runs):
            return runs
        if self._is_coarse:
            excused = self._clipped(runs)
            reason = "the inputs go beyond the ranges that the result was calibrated for"
        else:
            excused = self._unsteady(runs)
            reason = "the source disagrees with itself by as much, if its inputs' last bits change"
        kept = [run for index, run in enumerate(runs) if index not in excused]
        if len(kept) < len(runs):
            if not kept or (not self._is_made_up and self._agree(kept)):
                advice = self._advice if self._is_made_up else ""
                raise CannotRunError(f"the results differ, but {reason}{advice}")
            self._notes.append(f"{len(excused)} of {len(runs)} runs are left out, since {reason}.")
        return kept

    def _is_chance(self, runs: list[Run]) -> bool:
        """True if the outputs are random and still differ. Raises if chance may be all it is."""
        failing = [name for name, y in self._compared(runs).items() if not y.passed]
        if not all(arithmetic.is_random(self._ends[name]) for name in failing):
            return False
        run = max(runs, key=self._largest_difference)
        feeds = [run.feed] * chance.DRAWS
        wants = self._sides.run_source(feeds).accepted
        if not self._vary(failing, wants):  # a framework may start each run from the same seed
            wants = self._sides.run_reference(feeds)
        if not self._vary(failing, wants):
            return False
        gots = self._sides.run_result(feeds)
        for name in failing:
            tolerance = self._tolerance or self._outputs[name].arithmetic.ceiling
            if chance.differ(self._values(name, gots), self._values(name, wants), tolerance):
                self._notes.append(
                    f"The model draws random numbers, but over {chance.DRAWS} draws "
                    f"{quoted(self._outputs[name].name)} differs by more than chance."
                )
                return True
        raise CannotRunError(
            "the results differ, but the source draws random numbers and disagrees with itself by "
            "as much. If an input sets the strength of its noise, give 0 for it with --data"
        )

    def _vary(self, names: list[str], results: list[Arrays]) -> bool:
        return len(results) == chance.DRAWS and any(
            chance.vary(self._values(name, results)) for name in names
        )

    def _values(self, name: str, results: list[Arrays]) -> list[Any]:
        return [self._outputs[name].read(result[name], result[name])[1] for result in results]

    def _clipped(self, runs: list[Run]) -> set[int]:
        """Clipping a few values is part of static quantisation. Made-up inputs may cause more."""
        sides = self._sides
        ranges = clipping.calibrated_ranges(sides.result)
        if not ranges or clipping.calibrated_ranges(sides.reference) or sides.converted.is_dir():
            return set()
        if not self._is_made_up:
            runs = sorted(runs, key=self._largest_difference, reverse=True)[:DITHERED_RUNS]
        results = sides.run_result([run.feed for run in runs], list(ranges))
        overruns = [
            clipping.overrun(ranges, sides.pairing.result_feed(run.feed) | tensors)
            for run, tensors in zip(runs, results, strict=True)
        ]
        far = {i for i, x in enumerate(overruns) if x > MAX_OVERRUN and self._is_made_up}
        self._overrun = max((x for i, x in enumerate(overruns) if i not in far), default=0.0)
        return far

    def _unsteady(self, runs: list[Run]) -> set[int]:
        """The failing runs in which the last bits of the inputs move the source as far."""
        if thresholds.forests_of(self._sides.reference):
            return set()  # a tree is meant to jump at a threshold
        failing = [i for i, run in enumerate(runs) if not self._agree([run])] or range(len(runs))
        nudged = self._sides.run_source([inputs.nudged(runs[i].feed) for i in failing]).results
        twins = {
            i: runs[i]._replace(got=got)
            for i, got in zip(failing, nudged, strict=True)
            if not isinstance(got, str)
        }
        # With these, a column that is nothing but rounding no longer fails by itself.
        self._rounding = {name: self._pairs(name, list(twins.values())) for name in self._outputs}
        if self._agree(runs):
            return set()
        return {i for i, twin in twins.items() if self._is_as_far(runs[i], twin)}

    def _is_as_far(self, run: Run, twin: Run) -> bool:
        failing = {name: y for name, y in self._compared([run]).items() if not y.passed}
        noise = {name: deviation_of(self._pairs(name, [twin])).error for name in failing}
        return bool(failing) and all(
            FULL.unit < y.error < math.inf
            and y.error <= max(min(NUDGE_MARGIN * noise[name], MAX_NUDGED), MARGIN * noise[name])
            for name, y in failing.items()
        )

    def _explain(self, outputs: dict[str, OutputError]) -> None:
        """Say so where the rounding is as large as the error, and both are too large to accept."""
        failing = {name: y for name, y in outputs.items() if not y.passed}
        noise = {name: deviation_of(self._rounding.get(name, ())).error for name in failing}
        if not self._is_coarse or not all(
            y.tolerance < y.error <= MARGIN * noise[name] < math.inf for name, y in failing.items()
        ):
            return
        if all(self._source_arithmetic(n) >= self._outputs[n].arithmetic for n in failing):
            raise CannotRunError(
                "the results differ, but the source disagrees with itself by as much when it "
                f"rounds another way{self._advice if self._is_made_up else ''}"
            )
        self._notes.append(
            "The result's rounding alone can do this. --keep-float32 spares layers, "
            "and --tolerance accepts more."
        )

    def _blind(self, runs: Sequence[Run]) -> dict[str, str]:
        """The outputs whose agreement shows nothing, each with the reason."""
        states = inputs.states_of(self._sides.reference)
        given = {x for x in fed(self._sides.reference) if x.name not in states}
        return {
            name: reason
            for name in self._outputs
            if arithmetic.follows(self._ends[name], given)
            and (reason := why_no_evidence(self._pairs(name, runs)))
        }

    def _require_evidence(self, runs: list[Run]) -> None:
        states = {state.output for state in self._sides.reference.states}
        missing = [name for name in self._sides.pairing.outputs if name not in self._outputs]
        if set(missing) - states or not self._outputs:
            raise CannotRunError(f"the source's framework does not give {listing(missing)}")
        blind = self._blind(runs)
        for name, reason in blind.items():
            output = self._outputs[name]
            # A rare class may never win, though its score is compared in every row.
            is_choice = output.is_label or (
                arithmetic.is_whole(self._ends[name]) and not output.step
            )
            finding = f"{quoted(output.name)} {reason} on these inputs"
            if len(blind) == len(self._outputs) or not is_choice:
                raise CannotRunError(f"{finding}, so a wrong result could agree too{self._advice}")
            self._notes.append(f"{finding}, so the verdict rests on the other outputs.")

    def _by_layer(self, run: Run) -> list[LayerError]:
        """Inner tensors come from the plain conversion if its outputs are the source's.

        It has every tensor of every format. Only where it is wrong itself is the framework asked.
        """
        sides = self._sides
        if sides.converted.is_dir():
            return []
        names = layers.inner_names(sides.reference)
        plain = next(iter(sides.run_reference([run.feed], names)), None)
        if plain is not None and all(
            compare(
                replace(y, arithmetic=self._source_arithmetic(name)),
                [y.read(plain[name], run.want[name])],
            ).passed
            for name, y in self._outputs.items()
        ):
            [got] = sides.run_result([run.feed], names)
            return layers.layer_errors(sides.reference, got, plain)
        inner = next(iter(sides.run_source([run.feed], names).accepted), run.want)
        got = plain or sides.run_result([run.feed], names)[0]
        return layers.layer_errors(sides.reference, got, inner)
