"""A column's change from row to row, in each entity's own series."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuromine.cases.columns import Change
from neuromine.cases.values import Values, as_numbers, distinct, is_null, kind_of, unpacked
from neuromine.errors import NeuromineError, listed
from neuromine.network.layers import Integers

SHARED_TIMES = 0.05  # a poll may be logged twice now and then
# A counter falls seldom, and then most of the way to zero.
_FALLS_PER_RISE, _DEEP_FALLS = 0.34, 0.75


class Series(NamedTuple):
    """Rows follow each other in the order of `order_by`, among those that agree in `per`."""

    order_by: str
    per: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"by {self.order_by}" + f" for each {' and '.join(self.per)}" * bool(self.per)


def combined(columns: Iterable[Values], n_rows: int) -> Integers:
    """A number for each row that two rows share if they agree in all the columns."""
    numbers = np.zeros(n_rows, np.int64)
    for values in columns:
        found, places = distinct(values)
        numbers = distinct(pa.array(numbers * len(found) + places))[1].astype(np.int64)
    return numbers


def previous_rows(table: pa.Table, series: Series, tie_break: str | None = None) -> Integers:
    """For each row the one before it, or -1. A row with no time has none and is none."""
    entity = combined([table[name] for name in series.per], len(table))
    entity[is_null(table[series.order_by])] = -1
    keys = [entity, *(unpacked(table[n]) for n in (series.order_by, tie_break) if n is not None)]
    names = [str(number) for number in range(len(keys))]
    order = pc.sort_indices(pa.table(keys, names), [(n, "ascending") for n in names]).to_numpy()
    return rows_before(order, entity)


def rows_before(order: Integers, entity: Integers) -> Integers:
    """For each row, its entity's row just before it in `order`, or -1. Entity -1 has none."""
    follows = (entity[order[1:]] == entity[order[:-1]]) & (entity[order[1:]] >= 0)
    previous = np.full(len(order), -1)
    previous[order[1:][follows]] = order[:-1][follows]
    return previous


def changes(table: pa.Table, wanted: Sequence[Change]) -> list[pa.Array]:
    """A model's changes share one series. Rows of one time go by the first counter, as in SQL."""
    series = Series(wanted[0].order_by, wanted[0].per)
    previous = previous_rows(table, series, wanted[0].counter)
    found = []
    for change in wanted:
        values = table[change.counter]
        _check_numbers(change.counter, values)
        now, null = exactly(values), is_null(values)
        before = now[previous]
        with np.errstate(invalid="ignore", over="ignore"):
            restarted = (now < change.restart_below * before) & (change.restart_below > 0)
            restarted |= change.restart_below == 1
            fall = np.where(restarted, now, -(before - now).astype(np.float64))
            rise = np.where(now >= before, now - before, fall).astype(np.float64)
        found.append(pa.array(rise, mask=null | null[previous] | (previous < 0)))
    return found


def _check_numbers(name: str, values: Values) -> None:
    if kind_of(values.type) not in ("number", "empty"):
        raise NeuromineError(f'"{name}" holds {values.type}, and only numbers can be differenced.')


def exactly(values: Values) -> NDArray:
    """Whole numbers stay whole: a float would lose a 64-bit counter's small steps."""
    values = unpacked(values)
    if pa.types.is_decimal(values.type) and values.type.scale == 0:
        try:
            values = values.cast(pa.uint64())
        except pa.ArrowInvalid:
            return as_numbers(values)
    if not pa.types.is_integer(values.type):
        return as_numbers(values)
    whole: NDArray = values.fill_null(0).to_numpy()
    return whole if whole.dtype == np.uint64 else whole.astype(np.int64)


class Steps(NamedTuple):
    """Each known value that follows another in its series, and that other."""

    now: NDArray
    before: NDArray

    @classmethod
    def of(cls, numbers: NDArray, known: NDArray[np.bool_], previous: Integers) -> "Steps":
        pairs = (previous >= 0) & known[: len(previous)] & known[previous]
        return cls(numbers[: len(previous)][pairs], numbers[previous[pairs]])

    @property
    def restart_below(self) -> float:
        """1 if its falls are restarts, and 0 if it is a gauge. With no fall to go by, one half."""
        rises, falls = self.now > self.before, self.now < self.before
        if (self.now < 0).any() or (self.before < 0).any():
            return 0.0
        if not falls.any():
            return 0.5
        deep = np.mean(self.now[falls] < self.before[falls] / 2) >= _DEEP_FALLS
        return float(deep and falls.sum() <= max(1, _FALLS_PER_RISE * rises.sum()))


def change_of(table: pa.Table, counter: str, series: Series, previous: Integers) -> Change:
    values = table[counter]
    _check_numbers(counter, values)
    steps = Steps.of(exactly(values), ~is_null(values), previous)
    return Change(counter, *series, steps.restart_below)


def share_repeated(table: pa.Table, series: Series) -> float:
    """The share of the rows with a time that have the time and the entity of another."""
    timed = ~is_null(table[series.order_by])
    slots = combined([table[name] for name in (*series.per, series.order_by)], len(table))[timed]
    return float(1 - np.count_nonzero(np.bincount(slots)) / len(slots)) if len(slots) else 1.0


def check_series(table: pa.Table, series: Series) -> None:
    """Refuse rows that are several entities' at once, whose differences would be nonsense."""
    if (shared := share_repeated(table, series)) > SHARED_TIMES:
        raise NeuromineError(
            f"{shared:.0%} of the rows repeat another's {listed((series.order_by, *series.per))}, "
            "so the row before is not clear. Name what tells their series apart with --per."
        )
