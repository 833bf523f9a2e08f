"""A column's values as people speak of them: its states, or a few ranges."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from neuromine.cases.binding import StateNumbers
from neuromine.cases.buckets import bucket_edges
from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.values import LARGEST_NUMBER, Kind, Values, as_numbers, value_text
from neuromine.network.layers import Floats, Integers

NULL, OTHER = "NULL", "(other)"
_RANGE = re.compile(r"(.*?)\s*(?:\.\.|\s-\s)\s*(.*)")
_VALUES_BEFORE_RANGES = 8
# Analysis Services cuts at the quartiles that a normal distribution would have.
_QUARTILES = np.array([-0.67449, 0.0, 0.67449])
_SMALLEST_RANGE = 0.05
_ROWS_TO_TELL_FEW = 2_000


class Value(NamedTuple):
    """A range holds `low` and, only if it is the last, `high`."""

    label: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Partition:
    values: list[Value]
    places: Integers  # each row's value

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.places, minlength=len(self.values))


def partition(column: Column, values: Values) -> Partition:
    coding = column.coding
    if isinstance(coding, StateCoding):
        labels = [NULL if state is None else state for state in coding.states]
        return Partition([*map(Value, [*labels, OTHER])], StateNumbers(column, coding)(values)[0])
    numbers = np.clip(as_numbers(values), -LARGEST_NUMBER, LARGEST_NUMBER)
    null = np.isnan(numbers)
    if null.all():
        return Partition([Value(NULL)], np.zeros(len(numbers), np.int64))
    ranges, edges = _ranges(numbers[~null] if null.any() else numbers, column.kind)
    places = np.where(null, len(ranges), _passed(edges, numbers))
    return Partition([*ranges, Value(NULL)], places)


def _passed(edges: Floats, numbers: Floats) -> Integers:
    return sum(
        ((numbers >= edge).view(np.int8) for edge in edges), np.zeros(len(numbers), np.int8)
    ).astype(np.int64)


def _ranges(numbers: Floats, kind: Kind) -> tuple[list[Value], Floats]:
    few = len(np.unique(numbers[:_ROWS_TO_TELL_FEW])) <= _VALUES_BEFORE_RANGES
    if few and len(found := np.unique(numbers)) <= _VALUES_BEFORE_RANGES:
        return [Value(number_label(x, kind), x, x) for x in found.tolist()], found[1:]
    edges = numbers.mean() + numbers.std() * _QUARTILES
    if np.bincount(_passed(edges, numbers), minlength=4).min() >= _SMALLEST_RANGE * len(numbers):
        ends = [numbers.min(), *edges, numbers.max()]
        return [_range(low, high, kind) for low, high in pairwise(ends)], edges
    ordered = np.sort(numbers)
    edges = np.array(bucket_edges(ordered, "equal-areas", 4))
    parts = np.split(ordered, np.searchsorted(ordered, edges))
    ends = [ordered[0], *edges, ordered[-1]]
    return [
        _range(*bounds, kind)._replace(label=number_label(part[0], kind))
        if part[0] == part[-1]
        else _range(*bounds, kind)
        for part, bounds in zip(parts, pairwise(ends), strict=True)
    ], edges


def _range(low: float, high: float, kind: Kind) -> Value:
    width = high - low
    return Value(
        f"{number_label(low, kind, width)} - {number_label(high, kind, width)}",
        float(low),
        float(high),
    )


def number_label(number: float, kind: Kind, width: float = 0.0) -> str:
    """Five digits, or as many as tell apart the ends of a range of this width."""
    if kind == "moment" and width > 10:
        return value_text(np.floor(number), kind)
    if kind in ("moment", "time") or not width:
        return value_text(number, kind)
    digits = max(5, 2 + int(np.log10(max(abs(number) / width, 1))))
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"


def range_ends(given: Any) -> tuple[float, float] | None:
    """Of "10..20", "10 - 20", "..10" or a pair. None if it is no range."""
    match = _RANGE.fullmatch(given) if isinstance(given, str) else None
    if not match and not isinstance(given, tuple | list):
        return None
    try:
        low, high = (
            None if e in (None, "") else float(e) for e in (match.groups() if match else given)
        )
    except (ValueError, TypeError):
        return None
    return -np.inf if low is None else low, np.inf if high is None else high
