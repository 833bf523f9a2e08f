"""Notice cumulative counters, and the time and the entities by which they run."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.changes import (
    SHARED_TIMES,
    Series,
    Steps,
    exactly,
    rows_before,
    share_repeated,
)
from neuromine.cases.columns import Column
from neuromine.cases.facts import ArrayFacts
from neuromine.cases.roles import Assigned, is_identifier, names_time
from neuromine.cases.values import distinct, is_null, kind_of, unpacked
from neuromine.network.layers import Integers

_ROWS_EXAMINED, _MOST_ROWS, _FEWEST_TIMES = 20_000, 300_000, 8
_MOST_CLOCKS, _MOST_ENTITY_COLUMNS, _MOST_CANDIDATES, _COMBINED_CANDIDATES = 3, 4, 12, 5
_FEWEST_RISES, _STEPS_SCREENED, _TIMES_PER_ENTITY = 12, 400, 3.5
_POLL = re.compile(r"(?i)snapshot|sample|poll|capture|collection")
_DURATION = re.compile(r"(?i)wait|cpu|elapsed|worker|total|stall|busy|idle|(_|\b)(ms|us|sec\w*)$")


class Noticed(NamedTuple):
    series: Series
    counters: list[str]
    is_key: bool  # whether the series' columns tell every row from every other


def notice_counters(
    table: pa.Table, assigned: Sequence[Assigned], order_by: str | None, per: Sequence[str]
) -> Noticed | None:
    """The simplest series under which most columns are counters. None if the rows have no time.

    Failing counters, it is the one that makes the columns to be differenced smoothest.
    """
    clocks = [order_by] if order_by else _clocks([column for column, _ in assigned])
    trials = [
        trial
        for clock in clocks
        if kind_of(table[clock].type) not in ("other", "empty") and not is_null(table[clock]).all()
        for trial in _Clocked(table, assigned, clock).trials(tuple(per))
    ]
    if not trials:
        return None
    best = max(trials, key=lambda trial: trial[0])[1]
    unsure = best.is_key and len(table) > _ROWS_EXAMINED and best.series.per
    return best._replace(is_key=not share_repeated(table, best.series)) if unsure else best


def _clocks(columns: Sequence[Column]) -> list[str]:
    numbers = [c.name for c in columns if c.kind == "number" and not _DURATION.search(c.name)]
    dated = [column.name for column in columns if column.kind == "moment"]
    return (dated or [n for n in numbers if names_time(n) or _POLL.search(n)])[:_MOST_CLOCKS]


class _Clocked:
    """The earliest rows by one clock, in its order."""

    def __init__(self, table: pa.Table, assigned: Sequence[Assigned], clock: str) -> None:
        self._assigned, self._clock, times = assigned, clock, unpacked(table[clock])
        count = min(_MOST_ROWS, len(table) - int(is_null(times).sum()))
        order = pc.sort_indices(times)[:count]
        ticks = distinct(times.take(order))[1]
        count = max(_ROWS_EXAMINED, int(np.searchsorted(ticks, _FEWEST_TIMES)))
        self._rows, self._ticks = table.take(order[:count]), ticks[:count]
        self._codes = cache(lambda name: distinct(self._rows[name])[1].astype(np.int64))
        self._asked = [column.name for column, use in assigned if use.differenced]
        self._numbers = {
            column.name: (exactly(values), ~is_null(values))
            for column, use in assigned
            if column.kind == "number" and column.name != clock and not use.is_unused
            for values in [self._rows[column.name]]
            # A counter may be guessed a key, as it never repeats. A row's number has few gaps.
            if use.differenced
            or not (
                is_identifier(column.name)
                or _numbers_rows(column, table)
                or self._size(column.name) <= _FEWEST_RISES
            )
        }

    def _size(self, name: str) -> int:
        return int(self._codes(name).max()) + 1

    def _parted(self, numbers: Integers, name: str) -> Integers:
        """Numbers that rows share if they share these and a value of the column."""
        return distinct(pa.array(numbers * self._size(name) + self._codes(name)))[1].astype(
            np.int64
        )

    def trials(self, per: tuple[str, ...]) -> Iterator[tuple[tuple[float, ...], Noticed]]:
        """Each likely series with its merit."""
        for entity in [per] if per else self._entities():
            numbers = reduce(self._parted, entity, np.zeros(len(self._rows), np.int64))
            order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")
            previous = rows_before(order, numbers)
            shared = np.mean((previous >= 0) & (self._ticks == self._ticks[previous]))
            clear = bool(shared <= SHARED_TIMES)
            names = [name for name in self._numbers if name not in entity and clear]
            counters = [name for name in names if self._is_counter(name, previous, order)]
            # Each further column must halve the steps.
            rough = [self._roughness(n, previous) + len(entity) for n in names if n in self._asked]
            merit = (clear, len(counters), -sum(rough), -numbers.max(), -len(entity))
            if not (counters or self._asked):
                merit = (not shared, 0, 0, -numbers.max(), -len(entity))
            recurring = numbers.max() < len(numbers) / _TIMES_PER_ENTITY  # else a key by chance
            is_key = bool(recurring and not shared)
            yield merit, Noticed(Series(self._clock, entity), counters, is_key)

    def _roughness(self, name: str, previous: Integers) -> float:
        now, before = (part.astype(np.float64) for part in Steps.of(*self._numbers[name], previous))
        return float(np.log2(np.abs(now - before).mean() + 1e-300)) if len(now) else np.inf

    def _is_counter(self, name: str, previous: Integers, order: Integers) -> bool:
        numbers, known = self._numbers[name]
        few = order[:: max(1, len(order) // _STEPS_SCREENED)]
        few = few[previous[few] >= 0]
        now, before = numbers[few], numbers[previous[few]]
        if np.count_nonzero(now < before) > 5 + np.count_nonzero(now > before) / 2:
            return False
        rows = order[(previous[order] >= 0) & known[order] & known[previous[order]]]
        steps = Steps(numbers[rows], numbers[previous[rows]])
        rises = np.flatnonzero(steps.now > steps.before)
        if len(rises) < _FEWEST_RISES or not steps.restart_below:
            return False
        # An hour or a month goes up too, but by one step and at a steady pace.
        sizes = (steps.now[rises] - steps.before[rises]).astype(np.float32)
        counts, gaps = np.unique(sizes, return_counts=True)[1], np.diff(rises)
        varied = len(counts) > 2 and counts.max() < 0.9 * len(rises)
        return bool(varied or (gaps.std() > 0.6 * gaps.mean() and not names_time(name)))

    def _entities(self) -> list[tuple[str, ...]]:
        """None, the columns that make a key with the time, and a few likely ones in combination."""
        rows = self._rows
        names = [
            column.name
            for column, use in self._assigned
            if column.name != self._clock
            and not (use.is_target or use.differenced)
            and (column.kind in ("text", "boolean") or ArrayFacts(rows[column.name]).is_whole)
            and 1 < self._size(column.name) <= len(rows) / 2
        ]
        named = [n for n in names if kind_of(rows[n].type) != "number" or is_identifier(n)]
        likely = list(dict.fromkeys([*named, *names]))[:_MOST_CANDIDATES]
        few = [n for n in names if n in likely[:_COMBINED_CANDIDATES]]
        key = self._key_among(likely)
        sets = [(), tuple(n for n in names if n in key), *((name,) for name in few)]
        if self._numbers and not key:  # times that differ by a moment hide the key
            sets += [*combinations(few, 2), *combinations(few, 3)]
        return list(dict.fromkeys(sets))

    def _key_among(self, likely: Sequence[str]) -> list[str]:
        """An entity is there at nearly every time, so it parts the times as much as the table."""
        chosen: list[str] = []
        slots, entities = self._ticks.astype(np.int64), np.zeros(len(self._ticks), np.int64)

        while len(chosen) < _MOST_ENTITY_COLUMNS and slots.max() + 1 < len(slots):
            fills = {}
            for name in likely:
                gain, growth = (
                    (self._parted(n, name).max() + 1) / (n.max() + 1) for n in (slots, entities)
                )
                if gain > 1.05:
                    fills[name] = (round(np.log(gain) / np.log(growth + 1e-9), 2), gain)
            if not fills:
                break
            chosen.append(max(fills, key=fills.__getitem__))
            slots, entities = self._parted(slots, chosen[-1]), self._parted(entities, chosen[-1])
        return chosen


def _numbers_rows(column: Column, table: pa.Table) -> bool:
    if column.role != "key":
        return False
    ends = pc.min_max(unpacked(table[column.name])).as_py()
    return bool(ends["max"] - ends["min"] < 1.5 * len(table))
