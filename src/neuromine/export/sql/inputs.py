"""The encoder in SQL: from the source's columns to the network's inputs."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import CYCLES, Column, NumberCoding, StateCoding
from neuromine.cases.encoder import Encoder, StateNumbers, match_columns
from neuromine.cases.values import SECONDS_PER_DAY, Kind, as_numbers, kind_of, plain_type, states_as
from neuromine.errors import NeuromineError
from neuromine.export.sql.dialect import Dialect
from neuromine.export.sql.shapes import SOURCE
from neuromine.export.sql.steps import Steps

_ALIKE = (("number", "boolean"), ("boolean", "number"))


class Given(NamedTuple):
    """A column of the table that is scored."""

    sql: str
    kind: Kind
    type: str


class Category(NamedTuple):
    """A step that holds a place among a column's values, and the state that each place means.

    States count as the encoder's do, so one past the last is the average of all.
    """

    place: str
    states: list[int]


class Inputs:
    """`plain` names a step per plain input, and `surprises` has a test per column for its flag."""

    def __init__(
        self, encoder: Encoder, dialect: Dialect, steps: Steps, schema: pa.Schema | None
    ) -> None:
        self._dialect, self._steps = dialect, steps
        self.surprises: dict[str, tuple[str, str]] = {}
        given = self._given(encoder, schema)
        raw = [self._raw(i, c, given[c.name]) for i, (c, _) in enumerate(encoder.numbers, 1)]
        steps.title = "Scale the numbers"
        plain = [self._scaled(x, *number) for x, number in zip(raw, encoder.numbers, strict=True)]
        for number, cycle in encoder.cycles:
            angle = f"{raw[number]}*{dialect.exact(2 * math.pi / CYCLES[cycle])}"
            known = f"CASE WHEN ABS({raw[number]}) < 1e300 THEN {{}}({angle}) ELSE 0e0 END"
            plain += [(known.format(function), raw[number]) for function in ("SIN", "COS")]
        flag = "CASE WHEN {} IS NULL THEN 1e0 ELSE 0e0 END"
        plain += [(dialect.real(flag.format(raw[i])), raw[i]) for i in encoder.missing_flags]
        self.plain = [
            steps.add(f"in{node + 1}", sql, [read], encoder.labels[node])
            for node, (sql, read) in enumerate(plain)
        ]
        self.categories = [
            self._category(i, column, coding, given[column.name])
            for i, (column, coding) in enumerate(encoder.categories, 1)
        ]

    def _given(self, encoder: Encoder, schema: pa.Schema | None) -> dict[str, Given]:
        """Without the table's own schema, its columns are taken to be like the training ones."""
        found = [(column.name, column.kind, column.type) for column in encoder.columns]
        if schema is not None:
            fields = [schema.field(name) for name in match_columns(encoder.columns, schema.names)]
            found = [
                (f.name, *trained[1:])
                if kind_of(f.type) == "empty"
                else (f.name, kind_of(f.type), str(plain_type(f.type)))
                for f, trained in zip(fields, found, strict=True)
            ]
        return {
            column.name: Given(f"{SOURCE}.{self._dialect.quoted(name)}", kind, type)
            for column, (name, kind, type) in zip(encoder.columns, found, strict=True)
        }

    def _number(self, column: Column, given: Given) -> str:
        """The SQL for `as_numbers`."""
        dialect = self._dialect
        plain_text = (
            given.kind == "text"
            and dialect.reads_text
            and column.spelling.decimal != ","
            and column.kind != "boolean"
        )
        if not plain_text and (given.kind, column.kind) not in (*_ALIKE, (column.kind,) * 2):
            raise NeuromineError(
                f'Column "{column.name}" holds {given.type}, but the model learned it as '
                f"{column.type}. Score a SELECT that casts it."
            )
        if column.kind in ("moment", "time"):
            seconds = dialect.seconds(given.sql, column.type if plain_text else given.type)
            return f"{seconds}/{dialect.exact(SECONDS_PER_DAY)}"
        if given.type.startswith("duration"):
            return dialect.seconds(given.sql, given.type)
        if given.type.startswith("decimal"):
            number = dialect.decimal(given.sql)
        else:
            number = (
                dialect.real(dialect.truth(given.sql))
                if given.kind == "boolean"
                else dialect.number(given.sql)
            )
        return (
            f"NULLIF({number}, {dialect.real(dialect.text('NaN'))})" if dialect.has_nan else number
        )

    def _raw(self, number: int, column: Column, given: Given) -> str:
        self._steps.title = "Read the columns"
        return self._steps.add(f"number{number}", self._number(column, given))

    def _scaled(self, raw: str, column: Column, coding: NumberCoding) -> tuple[str, str]:
        exact = self._dialect.exact
        outside = f"{raw} < {exact(coding.least)} OR {raw} > {exact(coding.most)}"
        self.surprises[column.name] = (outside + f" OR {raw} IS NULL" * (not coding.missing), raw)
        value = f"COALESCE({raw}, {exact(coding.fill)})"
        value = self._dialect.clamp(value, exact(coding.low), exact(coding.high))
        centre = coding.centre
        if not centre:
            # This rounds away a value so small that PostgreSQL would raise on its products.
            centre = 1e-100 * coding.scale
            value = f"{value} + {exact(centre)}"
        return f"({value} - ({exact(centre)}))/{exact(coding.scale)}", raw

    def _category(self, number: int, column: Column, coding: StateCoding, given: Given) -> Category:
        dialect, steps, states = self._dialect, self._steps, StateNumbers(column, coding)
        key, type, known = self._keys(column, given, states)
        steps.title = "Read the columns"
        key = steps.add(f"category{number}", key, type=type)
        new = len(known) + 2
        null = new - (None in states.places)
        place = dialect.place(key, list(known), new) if known else str(new)
        steps.title = "Number the categories"
        sql = f"CASE WHEN {key} IS NULL THEN {null} ELSE {place} END"
        name = steps.add(f"place{number}", sql, [key], column.name, "whole")
        self.surprises[column.name] = (f"{name} = {new}", name)
        return Category(
            name, [*known.values(), states.places.get(None, len(coding.states)), len(coding.states)]
        )

    def _keys(
        self, column: Column, given: Given, states: StateNumbers
    ) -> tuple[str, str, dict[str, int]]:
        """What to compare, its type, and the state of each literal that it may equal."""
        dialect = self._dialect
        named = {state: place for state, place in states.places.items() if state is not None}
        if column.kind in ("moment", "time"):
            milliseconds = 1000 * SECONDS_PER_DAY
            ticks = np.round(as_numbers(states_as(list(named), column.type)) * milliseconds)
            key = f"FLOOR({self._number(column, given)}*{dialect.exact(milliseconds)} + 0.5e0)"
            return key, "real", dict(zip(map(dialect.exact, ticks), named.values(), strict=True))
        if column.type.startswith("duration"):
            raise NeuromineError(f'SQL cannot match the durations of "{column.name}" as states.')
        if "binary" in given.type:
            key = dialect.exact_text(dialect.hexadecimal(given.sql), "string")
            return key, "text", {dialect.state(state[2:]): place for state, place in named.items()}
        if given.kind not in ("number", "boolean"):
            key = dialect.exact_text(given.sql, given.type)
            return key, "text", {dialect.state(s): p for s, p in named.items() if "\0" not in s}

        meanings = {
            Decimal(m): place for m, place in states.by_meaning(given.kind).items() if place >= 0
        }
        if given.type in ("float", "double"):
            width = np.float32 if given.type == "float" else np.float64
            key = self._number(Column(column.name, "input", "number", given.type), given)
            return (
                key,
                "real",
                {dialect.exact(float(width(m))): place for m, place in meanings.items()},
            )
        key = dialect.truth(given.sql) if given.kind == "boolean" else given.sql
        return key, "exact", {f"{meaning:f}": place for meaning, place in meanings.items()}
