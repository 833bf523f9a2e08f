"""Turn a table into a network's inputs, by the columns' declared codings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.binding import StateNumbers, bind
from neuromine.cases.columns import (
    CYCLES,
    Column,
    CycleCoding,
    ExistenceCoding,
    NumberCoding,
    StateCoding,
)
from neuromine.cases.values import (
    Values,
    as_numbers,
    has_value,
)
from neuromine.kernels.feeding import scale_numbers
from neuromine.network.inputs import every_input
from neuromine.network.layers import Floats, Integers

# Beyond this a float has no phase left, and engines disagree on its sine.
LARGEST_PHASE = 1e15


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
    def places(self) -> dict[str, int]:
        """Each column's, among `flagged_columns`."""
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
                self.places[column.name],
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
            place = self.places[column.name]
            x = fields[place] if place < len(self.numbers) else as_numbers(bound[place])
            known = np.abs(x) < LARGEST_PHASE
            angle = np.where(known, x, 0.0) * (2 * np.pi / period)
            fields[row], fields[row + 1] = np.sin(angle) * known, np.cos(angle) * known
            if isinstance(column.coding, CycleCoding):
                flagged[place] = ~known & ~(np.isnan(x) & column.coding.missing)
            row += 2
        for column in self.missing_flags:
            fields[row] = np.isnan(fields[self.places[column.name]])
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
        return every_input(fields, self.groups)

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
