"""Cumulative counters: notice them, and turn them into their change from row to row."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuromine.cases.columns import Change
from neuromine.cases.roles import Assigned, is_identifier, is_whole, names_time
from neuromine.cases.values import Values, as_numbers, distinct, is_null, kind_of, unpacked
from neuromine.errors import NeuromineError, listed
from neuromine.network.layers import Integers

_ROWS_EXAMINED = 30_000
_SHARED_TIMES = 0.05  # a poll may be logged twice now and then
_MOST_ENTITY_COLUMNS, _MOST_CANDIDATES = 4, 12
# A counter rises this often at least, by steps of several sizes, and falls only to start again.
_FEWEST_RISES, _STEP_SIZES, _FALLS_PER_RISE = 12, 3, 0.05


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
    follows = (entity[order[1:]] == entity[order[:-1]]) & (entity[order[1:]] >= 0)
    previous = np.full(len(table), -1)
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
        now, null = _exactly(values), is_null(values)
        before = now[previous]
        with np.errstate(invalid="ignore", over="ignore"):
            fall = now if change.resets else -(before - now).astype(np.float64)
            rise = np.where(now >= before, now - before, fall).astype(np.float64)
        found.append(pa.array(rise, mask=null | null[previous] | (previous < 0)))
    return found


def _check_numbers(name: str, values: Values) -> None:
    if kind_of(values.type) not in ("number", "empty"):
        raise NeuromineError(f'"{name}" holds {values.type}, and only numbers can be differenced.')


def _exactly(values: Values) -> NDArray:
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


def is_counter(values: Values, previous: Integers) -> bool:
    now, known = _exactly(values), ~is_null(values)
    pairs = (previous >= 0) & known & known[previous]
    now, before = now[pairs], now[previous[pairs]]
    rises, falls = now > before, now < before
    return bool(
        rises.sum() >= _FEWEST_RISES
        and falls.sum() <= max(1, _FALLS_PER_RISE * rises.sum())
        and min(now.min(), before.min()) >= 0
        and (not falls.any() or np.median(now[falls] / before[falls]) < 0.5)
        and _are_varied((now[rises] - before[rises]).astype(np.float32))
    )


def _are_varied(steps: NDArray) -> bool:
    """A row number, an hour or a year goes up too, but by one step."""
    counts = np.unique(steps, return_counts=True)[1]
    return bool(len(counts) >= _STEP_SIZES and counts.max() < 0.9 * len(steps))


def seldom_falls(name: str, values: Values, previous: Integers) -> bool:
    """Whether to take a fall for a reset, in a column that the user asked to have differenced."""
    _check_numbers(name, values)
    now = as_numbers(values)
    steps = (now - now[previous])[previous >= 0]
    return bool(not (now < 0).any() and (steps < 0).sum() <= max(1, (steps > 0).sum() / 4))


def check_series(table: pa.Table, series: Series) -> None:
    """Refuse rows that are several entities' at once, whose differences would be nonsense."""
    timed = table.filter(~is_null(table[series.order_by]))
    slots = combined([timed[name] for name in (*series.per, series.order_by)], len(timed))
    if (shared := _share_repeated(slots)) > _SHARED_TIMES:
        raise NeuromineError(
            f"{shared:.0%} of the rows repeat another's {listed((series.order_by, *series.per))}, "
            "so the row before is not clear. Name what tells their series apart with --per."
        )


class Noticed(NamedTuple):
    series: Series
    counters: list[str]
    is_key: bool  # whether the series' columns tell every row from every other


def notice_counters(
    table: pa.Table, assigned: Sequence[Assigned], order_by: str | None, per: Sequence[str]
) -> Noticed | None:
    """The series under which most columns are counters. None if the rows have no time."""
    columns = [column for column, _ in assigned if not column.origin]
    times = [c.name for c in columns if c.kind == "moment"]
    times += [c.name for c in columns if c.kind == "number" and names_time(c.name)]
    order_by = order_by or max(times[:3], key=lambda n: _fineness(table[n]), default=None)
    if order_by is None or kind_of(table[order_by].type) in ("other", "empty"):
        return None
    whole = table
    if len(table) > _ROWS_EXAMINED:
        times_only = pa.table({"time": unpacked(table[order_by])})
        table = table.take(
            pc.select_k_unstable(times_only, _ROWS_EXAMINED, [("time", "ascending")])
        )
    # A counter never repeats, and one past 2^53 is too long for a float: so a guess may be wrong.
    numbers = [
        column.name
        for column, use in assigned
        if column.kind == "number"
        and not (column.origin or use.is_unused or is_identifier(column.name))
        and column.name not in (order_by, *per)
    ]
    entities = [tuple(per)] if per else _entities(table, assigned, order_by)
    found = []
    for entity in entities:
        series = Series(order_by, entity)
        previous = previous_rows(table, series)
        slots = combined([table[name] for name in (*entity, order_by)], len(table))
        shared = _share_repeated(slots)
        clear = [name for name in numbers if name not in entity and shared <= _SHARED_TIMES]
        found.append(
            Noticed(series, [n for n in clear if is_counter(table[n], previous)], not shared)
        )
    best = max(found, key=lambda each: (len(each.counters), each.is_key))
    if best.is_key and best.series.per and len(whole) > len(table):
        slots = combined([whole[name] for name in (*best.series.per, order_by)], len(whole))
        return best._replace(is_key=not _share_repeated(slots))
    return best


def _share_repeated(numbers: Integers) -> float:
    return float(1 - (numbers.max() + 1) / len(numbers)) if len(numbers) else 0.0


def _fineness(values: Values) -> tuple[bool, int]:
    return kind_of(values.type) == "moment", len(distinct(values[:_ROWS_EXAMINED])[0])


def _entities(
    table: pa.Table, assigned: Sequence[Assigned], order_by: str
) -> list[tuple[str, ...]]:
    """None, the fewest columns that make a key with the time, and each likely column alone."""
    sizes = {
        column.name: len(distinct(table[column.name])[0])
        for column, use in assigned
        if not column.origin
        and column.name != order_by
        and not use.is_target
        and (column.kind in ("text", "boolean") or is_whole(table[column.name]))
    }
    likely = sorted(
        (name for name, size in sizes.items() if 1 < size <= len(table) / 3),
        key=lambda name: kind_of(table[name].type) == "number" and not is_identifier(name),
    )[:_MOST_CANDIDATES]
    chosen: list[str] = []

    def count(*names: str) -> int:
        return int(combined([table[name] for name in names], len(table)).max()) + 1

    while len(chosen) < _MOST_ENTITY_COLUMNS and (slots := count(order_by, *chosen)) < len(table):
        # An entity is there at nearly every time, so it parts the times as much as the table.
        gains = {name: count(order_by, *chosen, name) / slots for name in likely}
        fills = {
            name: (
                round(np.log(gain) / np.log(count(*chosen, name) / count(*chosen) + 1e-9), 2),
                gain,
            )
            for name, gain in gains.items()
            if gain > 1.05
        }
        if not fills:
            break
        chosen.append(max(fills, key=fills.__getitem__))
    key = tuple(name for name in sizes if name in chosen)
    return list(dict.fromkeys([(), key, *((name,) for name in likely[:4])]))
