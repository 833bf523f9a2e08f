"""Turn a table into a network's inputs, by the columns' declared codings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import (
    CYCLES,
    BucketCoding,
    Column,
    CycleCoding,
    ExistenceCoding,
    NumberCoding,
    StateCoding,
)
from neuromine.cases.tables import find_column
from neuromine.cases.text import parse_text
from neuromine.cases.values import (
    Values,
    as_numbers,
    distinct,
    has_value,
    is_null,
    kind_of,
    number_meant,
    state_texts,
    unpacked,
)
from neuromine.errors import NeuromineError, listed, suggestion
from neuromine.kernels.feeding import scale_numbers
from neuromine.network.layers import Floats, Integers

# Beyond this a float has no phase left, and engines disagree on its sine.
LARGEST_PHASE = 1e15
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def match_columns(columns: Sequence[Column], present: Iterable[str]) -> list[str]:
    """Each column's name among those `present`."""
    names = dict.fromkeys(present)
    found = [find_column(column.name, names) for column in columns]
    absent = [column.name for column, name in zip(columns, found, strict=True) if name is None]
    if absent:
        spare = [name for name in names if name not in found]
        hint = suggestion(absent[0], spare) if len(absent) == 1 else ""
        quoted = listed(f'"{name}"' for name in absent)
        raise NeuromineError(f"The model needs the column{'s' * (len(absent) > 1)} {quoted}.{hint}")
    return [name for name in found if name is not None]


def bind(table: pa.Table, columns: Sequence[Column]) -> list[Values]:
    """Each column's values in `table`, found by name and read as the training column was."""
    names = match_columns(columns, table.schema.names)
    return [_conformed(c, table.column(name)) for c, name in zip(columns, names, strict=True)]


def _conformed(column: Column, values: Values) -> Values:
    kind = kind_of(values.type)
    if kind == column.kind or values.null_count == len(values):
        return values if kind == column.kind else pa.nulls(len(values))
    if kind == "text" and column.kind in ("number", "moment", "time"):
        text = unpacked(values).cast(pa.string())
        try:
            return parse_text(column.name, text, column.kind, column.spelling)
        except NeuromineError:
            if column.reads_numbers:
                raise
            return text  # among numbered categories, a word is only a new one
    if column.reads_numbers:
        if kind == "text":
            return pa.array([_truth(state) for state in values.to_pylist()])
        if {kind, column.kind} == {"number", "boolean"}:
            return values
    elif kind != "other":
        return values
    raise NeuromineError(
        f'Column "{column.name}" holds {values.type}, but the model learned it as {column.type}.'
    )


def _truth(state: str | None) -> bool | None:
    return None if state is None else _TRUTHS.get(state.strip().lower())


class StateNumbers:
    """Finds each value's place among a column's states. The place after the last is any other."""

    def __init__(self, column: Column, coding: StateCoding) -> None:
        self._other = len(coding.states)
        self.places = dict.fromkeys(coding.rare, self._other)
        self.places.update({state: place for place, state in enumerate(coding.states)})
        self._kind, self._coding = column.kind, coding

    def __call__(self, values: Values) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
        """The places, and which rows hold a new value, if any do."""
        if isinstance(self._coding, ExistenceCoding):
            return (~is_null(values)).astype(np.int64), None
        if isinstance(self._coding, BucketCoding):
            coding, x = self._coding, as_numbers(values)
            null, buckets = np.isnan(x), np.searchsorted(coding.edges, x, "right")
            new = (x < coding.least) | (x > coding.most) | (null & (None not in self.places))
            return np.where(null, self.places.get(None, self._other), buckets), new
        found, rows = distinct(values) if len(values) > 1 else (unpacked(values), slice(None))
        states = state_texts(found)
        places = [self.places.get(state, -1) for state in states]
        if -1 not in places:
            return np.array(places, np.int64)[rows], None
        kind = kind_of(found.type)
        if kind != self._kind:
            respelt = self.by_meaning(kind)
            places = [
                respelt.get(self._meaning(state, kind), -1) if place < 0 else place
                for state, place in zip(states, places, strict=True)
            ]
        numbers = np.array(places, np.int64)[rows]
        new = numbers < 0
        return np.where(new, self._other, numbers), new

    def by_meaning(self, kind: str) -> dict[Any, int]:
        """States by meaning, for values of another type: a frame's True for a file's "TRUE", or
        its 7 for "007". A meaning that two states share is no match."""
        meanings: dict[Any, int] = {}
        for state, place in self.places.items():
            meaning = self._meaning(state, kind)
            if meaning is not None:
                meanings[meaning] = -1 if meaning in meanings else place
        return meanings

    def _meaning(self, state: str | None, kind: str) -> object:
        return _truth(state) if "boolean" in (kind, self._kind) else number_meant(state)


class Wave(NamedTuple):
    """A sine and a cosine of a column."""

    column: Column
    period: float
    name: str


@dataclass(frozen=True)
class Encoder:
    """The input columns, and the inputs that they become.

    Inputs come in this order: each number, each wave, each missing flag, each scale's points,
    then each category's states. `fields` gives the same with a state number in place of a
    category's inputs, which is the form that the kernels read.
    """

    columns: tuple[Column, ...]

    @cached_property
    def numbers(self) -> list[tuple[Column, NumberCoding]]:
        return [(c, c.coding) for c in self.columns if isinstance(c.coding, NumberCoding)]

    @cached_property
    def cycles(self) -> list[tuple[Column, CycleCoding]]:
        return [(c, c.coding) for c in self.columns if isinstance(c.coding, CycleCoding)]

    @cached_property
    def scales(self) -> list[tuple[Column, StateCoding]]:
        """The columns whose states are in an order."""
        return [pair for pair in self._with_states if pair[1].code != "one-hot"]

    @cached_property
    def categories(self) -> list[tuple[Column, StateCoding]]:
        return [pair for pair in self._with_states if pair[1].code == "one-hot"]

    @cached_property
    def _with_states(self) -> list[tuple[Column, StateCoding]]:
        return [(c, c.coding) for c in self.columns if isinstance(c.coding, StateCoding)]

    @cached_property
    def waves(self) -> list[Wave]:
        dated = [(c, name) for c, coding in self.numbers for name in coding.cycles]
        return [
            *(Wave(column, CYCLES[name], f"{column.name} {name}") for column, name in dated),
            *(Wave(column, coding.period, column.name) for column, coding in self.cycles),
        ]

    @cached_property
    def missing_flags(self) -> list[Column]:
        return [column for column, coding in self.numbers if coding.missing]

    @cached_property
    def n_plain(self) -> int:
        """How many inputs come before the categories'."""
        return len(self.labels) - sum(map(len, self.groups))

    @cached_property
    def groups(self) -> list[Floats]:
        """For each category, the share of the training rows behind each of its inputs."""
        counts = [
            np.array([*coding.counts, *([coding.other_count] if coding.other_count else [])], float)
            for _, coding in self.categories
        ]
        return [count / count.sum() for count in counts]

    @cached_property
    def _inputs(self) -> list[tuple[Column, str]]:
        inputs = [(column, column.name) for column, _ in self.numbers]
        inputs += [(w.column, f"{w.name} {part}") for w in self.waves for part in ("sin", "cos")]
        inputs += [(column, f"{column.name} is NULL") for column in self.missing_flags]
        for column, coding in self.scales:
            inputs += [(column, f"{column.name} {label}") for label in coding.points()]
        for column, coding in self.categories:
            states = ["is NULL" if state is None else f"= {state}" for state in coding.states]
            states += ["is other"] * bool(coding.other_count)
            inputs += [(column, f"{column.name} {state}") for state in states]
        return inputs

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(label for _, label in self._inputs)

    @cached_property
    def owners(self) -> Integers:
        """For each input, its column's place in `columns`."""
        places = {column.name: place for place, column in enumerate(self.columns)}
        return np.array([places[column.name] for column, _ in self._inputs], np.int64)

    @cached_property
    def field_owners(self) -> Integers:
        """For each field, its column's place in `columns`."""
        firsts = self.n_plain + np.cumsum([0, *map(len, self.groups)])[:-1]
        return self.owners[np.r_[np.arange(self.n_plain), firsts]]

    @cached_property
    def flagged_columns(self) -> list[Column]:
        """The order in which `bind` gives the columns and `fields` flags them."""
        return [c for c, _ in (*self.numbers, *self.cycles, *self.scales, *self.categories)]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.flagged_columns)}

    @cached_property
    def _limits(self) -> Floats:
        """A logarithm is scaled after it is taken."""
        parts = [
            (c.least, c.most, c.low, c.high, c.fill, c.centre, c.scale, c.missing)
            if c.log_shift is None
            else (c.least, c.most, c.low, c.high, c.fill, -c.log_shift, 1.0, c.missing)
            for _, c in self.numbers
        ]
        return np.array(parts, np.float64).reshape(-1, 8)

    @cached_property
    def _logarithms(self) -> list[tuple[int, NumberCoding]]:
        return [(i, c) for i, (_, c) in enumerate(self.numbers) if c.log_shift is not None]

    @cached_property
    def _look_ups(self) -> list[tuple[int, StateNumbers, Floats | None]]:
        """Each column with states: its place, how to number them, and its points if it has any."""
        return [
            (
                self._places[column.name],
                StateNumbers(column, coding),
                None if coding.code == "one-hot" else np.array([*coding.points().values()]),
            )
            for column, coding in (*self.scales, *self.categories)
        ]

    def bind(self, table: pa.Table) -> list[Values]:
        return bind(table, self.flagged_columns)

    def fields(self, bound: Sequence[Values]) -> tuple[Floats, NDArray[np.bool_]]:
        """(fields, cases), and (columns, cases) that is true at a new or out-of-range value."""
        row, n_cases = len(self.numbers), len(bound[0])
        fields = np.empty((self.n_plain + len(self.categories), n_cases))
        flagged = np.zeros((len(bound), n_cases), bool)
        for place, values in enumerate(bound[:row]):
            fields[place] = as_numbers(values)
        for column, period, _ in self.waves:
            place = self._places[column.name]
            x = fields[place] if place < len(self.numbers) else as_numbers(bound[place])
            known = np.abs(x) < LARGEST_PHASE
            angle = np.where(known, x, 0.0) * (2 * np.pi / period)
            fields[row], fields[row + 1] = np.sin(angle) * known, np.cos(angle) * known
            if isinstance(column.coding, CycleCoding):
                flagged[place] = ~known & ~(np.isnan(x) & column.coding.missing)
            row += 2
        for column in self.missing_flags:
            fields[row] = np.isnan(fields[self._places[column.name]])
            row += 1
        scale_numbers(fields, self._limits, flagged)
        for place, coding in self._logarithms:
            fields[place] = (np.log(fields[place]) - coding.centre) / coding.scale
        for place, state_numbers, points in self._look_ups:
            numbers, new = state_numbers(bound[place])
            height = 1 if points is None else len(points)
            fields[row : row + height] = numbers if points is None else points[:, numbers]
            row += height
            if new is not None:
                flagged[place] = new
        return fields, flagged

    def inputs(self, fields: Floats) -> Floats:
        """The input layer's values as (cases, inputs), with every state spelt out."""
        states = (
            np.vstack([np.eye(len(shares)), shares])[numbers.astype(np.int64)]
            for shares, numbers in zip(self.groups, fields[self.n_plain :], strict=True)
        )
        return np.hstack([fields[: self.n_plain].T, *states])

    def transform(self, table: pa.Table) -> Floats:
        return self.inputs(self.fields(self.bind(table))[0])


def encode_targets(targets: Iterable[Column], bound: Iterable[Values]) -> Floats:
    """(targets, cases): a state number or a scaled quantity, and NaN where there is no answer.

    A class that training never saw gets the number after the last.
    """
    rows = []
    for column, values in zip(targets, bound, strict=True):
        if isinstance(column.coding, StateCoding):
            numbers, _ = StateNumbers(column, column.coding)(values)
            known = isinstance(column.coding, ExistenceCoding) or has_value(values)
            rows.append(np.where(known, numbers, np.nan))
        elif isinstance(column.coding, NumberCoding):
            scaled = (as_numbers(values) - column.coding.centre) / column.coding.scale
            rows.append(np.where(has_value(values), scaled, np.nan))
    return np.array(rows)
