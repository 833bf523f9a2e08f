"""Rows in the order of time, in one series or many, and the columns that follow from it."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuromine.cases.columns import Lag, Phase, Slot, Timeline
from neuromine.cases.splits import ranked, shuffled
from neuromine.cases.values import (
    Values,
    as_numbers,
    has_value,
    kind_of,
    state_text,
    unpacked,
)
from neuromine.errors import NeuromineError
from neuromine.network.layers import Floats, Integers

# Series times ticks must fit in 63 bits, and a tick in SQL's 32.
MOST_TICKS = 2**30


def series_numbers(table: pa.Table, timeline: Timeline) -> Integers:
    """For each row, a number that only the rows of its series share."""
    series = np.zeros(len(table), np.int64)
    for name in timeline.per:
        own = ranked(table[name])
        series = series * (own.max(initial=0) + 1) + own
    return series


class Panel:
    """A table's rows by series and time. Rows that have no time are in no series.

    `rows` has their numbers in that order; `series` and `ticks` have, for each, the number of its
    series and of its step. A *position* is a place in these three.
    """

    def __init__(self, table: pa.Table, timeline: Timeline) -> None:
        self.table, self.timeline = table, timeline
        times, series = table[timeline.order_by], series_numbers(table, timeline)
        timed = np.flatnonzero(has_value(times))
        if timeline.step:
            slots = np.floor((as_numbers(times)[timed] - timeline.start) / timeline.step + 0.5)
            self._check_span(slots, timed)
        else:
            slots = np.asarray(pc.rank(unpacked(times), tiebreaker="dense"))[timed]
        order = np.lexsort((slots, series[timed]))
        self.rows, slots = timed[order], slots[order].astype(np.int64)
        begins = np.diff(series[self.rows], prepend=-1) != 0
        self.series = np.cumsum(begins) - 1
        self.starts = np.flatnonzero(begins)
        self.lengths = np.diff(self.starts, append=len(self.rows))
        self._check_repeats(np.flatnonzero(~begins[1:] & (slots[1:] == slots[:-1])))
        self.ticks = slots if timeline.step else np.arange(len(slots)) - self.starts[self.series]
        self._known: dict[str, Integers] = {}
        self._sizes: dict[str, Floats] = {}

    def _check_span(self, slots: Floats, rows: Integers) -> None:
        for row in rows[np.abs(slots) >= MOST_TICKS][:1]:
            raise NeuromineError(
                f"{self.place_of(row)} is over {MOST_TICKS:,} steps from the model's first time."
            )

    def _check_repeats(self, positions: Integers) -> None:
        if not len(positions):
            return
        first, second = self.rows[positions[0] : positions[0] + 2]
        one, other = self.place_of(first), self.place_of(second)
        example = f"first at {one}" if one == other else f"as {one} and {other} fall in one"
        parted = (
            "" if self.timeline.per else "name what tells their series apart with --group-by, or "
        )
        raise NeuromineError(
            f"A series has one row for each step in time, but {len(positions):,} of these rows "
            f"repeat{'s' * (len(positions) == 1)} a step, {example}. To go on, {parted}give a "
            "SELECT that adds up or averages each step's rows."
        )

    def gaps(self, by_position: NDArray) -> NDArray:
        """Each rise from one position to the next of its series."""
        return np.diff(by_position)[np.diff(self.series) == 0]

    def answered(self, targets: Sequence[str]) -> Integers:
        """The positions that have a value of any of these columns."""
        known = np.any([has_value(self.table[name]) for name in targets], axis=0)
        return np.flatnonzero(known[self.rows])

    def place_of(self, row: int) -> str:
        names = (self.timeline.order_by, *self.timeline.per)
        return ", ".join(f"{n} = {state_text(self.table[n][int(row)].as_py())}" for n in names)

    def _key(self, series: Integers, ticks: Integers) -> Integers:
        return series * (4 * MOST_TICKS) + ticks

    @cached_property
    def _keys(self) -> Integers:
        return self._key(self.series, self.ticks)

    def position(self, series: Integers, ticks: Integers) -> Integers:
        """The last position of each series that is at or before a tick, or -1."""
        found = np.searchsorted(self._keys, self._key(series, ticks), "right") - 1
        return np.where(found >= self.starts[series], found, -1)

    def last_known(self, name: str, positions: Integers) -> Integers:
        """The last position, up to each of these, at which its series had a value; or -1."""
        if name not in self._known:
            known = has_value(self.table[name])[self.rows]
            last = np.maximum.accumulate(np.where(known, np.arange(len(known)), -1))
            self._known[name] = np.append(np.where(last >= self.starts[self.series], last, -1), -1)
        return self._known[name][positions]

    def sizes(self, name: str) -> Floats:
        """For each row of the table, the mean magnitude of its series' values before it, or NaN."""
        if name not in self._sizes:
            known = has_value(self.table[name])[self.rows]
            own = np.where(known, np.abs(as_numbers(self.table[name])[self.rows]), 0)
            # Series by series: in one long sum, a large series would round a small one away.
            totals = np.concatenate([own[:0], *map(np.cumsum, np.split(own, self.starts[1:]))])
            counts: Integers = (
                np.cumsum(known) - (np.cumsum(known) - known)[self.starts][self.series]
            )
            follows = np.flatnonzero((np.diff(self.series) == 0) & (counts[:-1] > 0))
            sizes = np.full(len(self.table), np.nan)
            sizes[self.rows[follows + 1]] = totals[follows] / counts[follows]
            self._sizes[name] = sizes
        return self._sizes[name]

    def taken(self, values: Values, positions: Integers) -> Values:
        """NULL for a position of -1."""
        return unpacked(values).take(pa.array(self.rows[positions], mask=positions < 0))

    def as_of(self, name: str, series: Integers, ticks: Integers, logged: bool = False) -> Values:
        """A column's last known value at each tick, so that one before a gap stands in for it.

        A value with no logarithm would seem a collapse to almost nothing. So if the column is
        `logged`, the value before stands in for that too, and it takes two in a row to be believed.
        """
        found = self.last_known(name, self.position(series, ticks))
        if logged and kind_of(self.table[name].type) != "text":
            before = self.last_known(
                name, self.position(series, np.append(self.ticks, 0)[found] - 1)
            )
            lacks_one = as_numbers(self.taken(self.table[name], found)) <= 0
            found = np.where(lacks_one & (before >= 0), before, found)
        return self.taken(self.table[name], found)

    def by_row(self, values: Values) -> Values:
        """From a value for each position to one for each row of the table."""
        positions = np.full(len(self.table), -1)
        positions[self.rows] = np.arange(len(self.rows))
        return values.take(pa.array(positions, mask=positions < 0))


def reshaped(numbers: Floats, power: float, floor: float) -> Floats:
    """The numbers, their square roots, or with a power of 0 their logarithms."""
    if power == 1:
        return numbers
    within: Floats = np.maximum(numbers, floor)
    return np.sqrt(within) if power else np.log(within)


def lag_value(lag: Lag, then: Values, before: Values, sizes: Floats | None = None) -> Values:
    """From the column's value `lag.steps` steps ago and a step before that, and its `sizes`."""
    if lag.form == "value" and lag.power == 1 and not lag.least_size:
        return then
    if kind_of(then.type) == "text":
        raise NeuromineError(f'"{lag.column}" holds text, but the model learned it as numbers.')
    numbers = reshaped(as_numbers(then), lag.power, lag.floor)
    if lag.form == "change":
        numbers = numbers - reshaped(as_numbers(before), lag.power, lag.floor)
    if sizes is not None:
        sizes = np.fmax(sizes, lag.least_size)
        numbers = sizes if lag.form == "size" else numbers / sizes
    return pa.array(numbers, mask=np.isnan(numbers))


def phase_value(phase: Phase, times: Values) -> Values:
    numbers = as_numbers(times)
    with np.errstate(invalid="ignore"):
        within = numbers - phase.period * np.floor(numbers / phase.period)
    return pa.array(within, mask=np.isnan(within))


def columns_in_time(
    table: pa.Table, origins: Mapping[str, Lag | Phase | Slot]
) -> dict[str, Values]:
    """A model's lags and phases share one timeline."""
    panel = Panel(table, next(iter(origins.values())))
    found: dict[str, Values] = {}

    @cache
    def ago(name: str, steps: int, logged: bool) -> Values:
        return panel.by_row(panel.as_of(name, panel.series, panel.ticks - steps, logged))

    for name, origin in origins.items():
        if isinstance(origin, Phase):
            found[name] = phase_value(origin, table[origin.order_by])
        elif isinstance(origin, Slot):
            found[name] = panel.by_row(
                pa.array((panel.ticks + origin.first) % origin.slots + origin.lowest)
            )
        else:
            then, before = (
                ago(origin.column, k, origin.power == 0) for k in (origin.steps, origin.reach)
            )
            sizes = panel.sizes(origin.column) if origin.least_size else None
            found[name] = lag_value(origin, then, before, sizes)
    return found


def answered_span(panel: Panel, targets: Sequence[str]) -> tuple[Integers, Integers]:
    """Each series' first and last position that has a value of any target, or -1."""
    known = panel.answered(targets)
    first, last = np.full((2, len(panel.starts)), -1)
    first[panel.series[known[::-1]]], last[panel.series[known]] = known[::-1], known
    return first, last


def by_series(table: pa.Table, timeline: Timeline, seed: int) -> tuple[Integers, Integers]:
    """Row numbers by series and time, and each one's series. The seed shuffles the series."""
    panel = Panel(table, timeline)
    firsts = [table[name].take(panel.rows[panel.starts]) for name in timeline.per]
    drawn = shuffled(firsts, len(panel.starts), seed)
    lengths = panel.lengths[drawn]
    shifts = np.repeat(panel.starts[drawn] - (np.cumsum(lengths) - lengths), lengths)
    return panel.rows[np.arange(len(shifts)) + shifts], np.repeat(np.arange(len(drawn)), lengths)
