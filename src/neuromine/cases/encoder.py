"""Turn a table into a network's inputs, by the columns' declared codings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import CYCLES, Column, NumberCoding, StateCoding
from neuromine.cases.tables import find_column
from neuromine.cases.text import parse_text
from neuromine.cases.values import (
    Values,
    as_numbers,
    distinct,
    has_value,
    kind_of,
    state_texts,
    unpacked,
)
from neuromine.errors import NeuromineError, listed, suggestion
from neuromine.kernels.feeding import scale_numbers
from neuromine.network.layers import Floats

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
            if isinstance(column.coding, NumberCoding):
                raise
            return text  # among numbered categories, a word is only a new one
    if isinstance(column.coding, NumberCoding):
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
        self._kind = column.kind

    def __call__(self, values: Values) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
        """The places, and which rows hold a new value, if any do."""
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
        if "boolean" in (kind, self._kind):
            return _truth(state)
        try:
            return Decimal(state) if state and Decimal(state).is_finite() else None
        except InvalidOperation:
            return None


@dataclass(frozen=True)
class Encoder:
    """The input columns, and the inputs that they become.

    Inputs come in this order: each number, each cycle's sine and cosine, each missing flag, then
    each category's states. `fields` gives the same with a state number in place of a category's
    inputs, which is the form that the kernels read.
    """

    columns: tuple[Column, ...]

    @cached_property
    def numbers(self) -> list[tuple[Column, NumberCoding]]:
        return [(c, c.coding) for c in self.columns if isinstance(c.coding, NumberCoding)]

    @cached_property
    def categories(self) -> list[tuple[Column, StateCoding]]:
        return [(c, c.coding) for c in self.columns if isinstance(c.coding, StateCoding)]

    @cached_property
    def cycles(self) -> list[tuple[int, str]]:
        """Each cycle, with its column's place among the numbers."""
        return [(i, cycle) for i, (_, coding) in enumerate(self.numbers) for cycle in coding.cycles]

    @cached_property
    def missing_flags(self) -> list[int]:
        """The places among the numbers of the columns that have one."""
        return [i for i, (_, coding) in enumerate(self.numbers) if coding.missing]

    @cached_property
    def n_plain(self) -> int:
        """How many inputs come before the categories'."""
        return len(self.numbers) + 2 * len(self.cycles) + len(self.missing_flags)

    @cached_property
    def groups(self) -> list[Floats]:
        """For each category, the share of the training rows behind each of its inputs."""
        counts = [
            np.array([*coding.counts, *([coding.other_count] if coding.other_count else [])], float)
            for _, coding in self.categories
        ]
        return [count / count.sum() for count in counts]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        names = [column.name for column, _ in self.numbers]
        labels = list(names)
        labels += [
            f"{names[i]} {cycle} {part}" for i, cycle in self.cycles for part in ("sin", "cos")
        ]
        labels += [f"{names[i]} is NULL" for i in self.missing_flags]
        for column, coding in self.categories:
            labels += [
                f"{column.name} is NULL" if state is None else f"{column.name} = {state}"
                for state in coding.states
            ]
            labels += [f"{column.name} is other"] * bool(coding.other_count)
        return tuple(labels)

    @cached_property
    def flagged_columns(self) -> list[Column]:
        """The order in which `bind` gives the columns and `fields` flags them."""
        return [column for column, _ in (*self.numbers, *self.categories)]

    @cached_property
    def _limits(self) -> Floats:
        parts = [
            (c.least, c.most, c.low, c.high, c.fill, c.centre, c.scale, c.missing)
            for _, c in self.numbers
        ]
        return np.array(parts, np.float64).reshape(-1, 8)

    @cached_property
    def _state_numbers(self) -> list[StateNumbers]:
        return [StateNumbers(column, coding) for column, coding in self.categories]

    def bind(self, table: pa.Table) -> list[Values]:
        return bind(table, self.flagged_columns)

    def fields(self, bound: Sequence[Values]) -> tuple[Floats, NDArray[np.bool_]]:
        """(fields, cases), and (columns, cases) that is true at a new or out-of-range value."""
        n_numbers, n_cases = len(self.numbers), len(bound[0])
        fields = np.empty((self.n_plain + len(self.categories), n_cases))
        flagged = np.zeros((len(bound), n_cases), bool)
        for row, values in enumerate(bound[:n_numbers]):
            fields[row] = as_numbers(values)
        row = n_numbers
        for number, cycle in self.cycles:
            days = np.nan_to_num(fields[number], nan=0.0, posinf=0.0, neginf=0.0)
            angle, known = days * (2 * np.pi / CYCLES[cycle]), np.isfinite(fields[number])
            fields[row], fields[row + 1] = np.sin(angle) * known, np.cos(angle) * known
            row += 2
        if self.missing_flags:
            fields[row : self.n_plain] = np.isnan(fields[self.missing_flags])
        scale_numbers(fields, self._limits, flagged)
        for i, state_numbers in enumerate(self._state_numbers):
            fields[self.n_plain + i], new = state_numbers(bound[n_numbers + i])
            if new is not None:
                flagged[n_numbers + i] = new
        return fields, flagged

    def transform(self, table: pa.Table) -> Floats:
        """The input layer's values as (cases, inputs), with every state spelt out."""
        fields, _ = self.fields(self.bind(table))
        states = (
            np.vstack([np.eye(len(shares)), shares])[numbers.astype(np.int64)]
            for shares, numbers in zip(self.groups, fields[self.n_plain :], strict=True)
        )
        return np.hstack([fields[: self.n_plain].T, *states])


def encode_targets(targets: Iterable[Column], bound: Iterable[Values]) -> Floats:
    """(targets, cases): a state number or a scaled quantity, and NaN where there is no answer.

    A class that training never saw gets the number after the last.
    """
    rows = []
    for column, values in zip(targets, bound, strict=True):
        if isinstance(column.coding, StateCoding):
            numbers, _ = StateNumbers(column, column.coding)(values)
            rows.append(np.where(has_value(values), numbers, np.nan))
        elif isinstance(column.coding, NumberCoding):
            scaled = (as_numbers(values) - column.coding.centre) / column.coding.scale
            rows.append(np.where(has_value(values), scaled, np.nan))
    return np.array(rows)
