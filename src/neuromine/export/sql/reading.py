"""A table's columns in SQL, as numbers or as keys to compare with states."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.binding import StateNumbers, match_columns
from neuromine.cases.columns import Column
from neuromine.cases.text_dates import SERIAL_OF_1970
from neuromine.cases.values import SECONDS_PER_DAY, Kind, as_numbers, kind_of, plain_type, states_as
from neuromine.errors import NeuromineError
from neuromine.export.sql.dialect import Dialect

_ALIKE = (("number", "boolean"), ("boolean", "number"))


class Given(NamedTuple):
    """A column of the table that is scored."""

    sql: str
    kind: Kind
    type: str


def given_columns(
    dialect: Dialect, columns: Sequence[Column], alias: str, schema: pa.Schema | None
) -> dict[str, Given]:
    """Without the table's own schema, its columns are taken to be like the training ones."""
    found: list[tuple[str, Kind, str]] = [
        (c.name, "number", "double") if c.spelling.numbered else (c.name, c.kind, c.type)
        for c in columns
    ]
    if schema is not None:
        fields = [schema.field(name) for name in match_columns(columns, schema.names)]
        found = [
            (f.name, *trained[1:])
            if kind_of(f.type) == "empty"
            else (f.name, kind_of(f.type), str(plain_type(f.type)))
            for f, trained in zip(fields, found, strict=True)
        ]
    return {
        column.name: Given(dialect.column(alias, name), kind, type)
        for column, (name, kind, type) in zip(columns, found, strict=True)
    }


def number_sql(dialect: Dialect, column: Column, given: Given) -> str:
    """The SQL for `as_numbers`."""
    if given.kind == "number" and column.spelling.numbered == "serial":
        return f"({dialect.number(given.sql, given.type)} - {dialect.exact(SERIAL_OF_1970)})"
    plain_text = (
        given.kind == "text"
        and dialect.reads_text
        and column.spelling.decimal != ","
        and not column.spelling.numbered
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
    if given.kind == "boolean":
        return dialect.real(dialect.truth(given.sql))
    number = dialect.number(given.sql, given.type)
    return f"NULLIF({number}, {dialect.real(dialect.text('NaN'))})" if dialect.has_nan else number


def state_keys(
    dialect: Dialect, column: Column, given: Given, states: StateNumbers
) -> tuple[str, str, dict[str, int]]:
    """What to compare, its type, and the state of each literal that it may equal."""
    named = {state: place for state, place in states.places.items() if state is not None}
    if column.kind in ("moment", "time"):
        milliseconds = 1000 * SECONDS_PER_DAY
        ticks = np.round(as_numbers(states_as(list(named), column.type)) * milliseconds)
        key = f"FLOOR({number_sql(dialect, column, given)}*{dialect.exact(milliseconds)} + 0.5e0)"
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
    # Decimals that are too wide for Arrow were learned as doubles.
    rounded = given.type.startswith("decimal") and column.type == "double"
    if rounded or given.type in ("float", "double"):
        width = np.float32 if given.type == "float" else np.float64
        key = number_sql(dialect, Column(column.name, "input", "number", given.type), given)
        literals = {dialect.exact(float(width(m))): place for m, place in meanings.items()}
        for sign in ("", "-"):
            if dialect.infinity and f"{sign}inf" in named:
                literals[sign + dialect.infinity] = named[f"{sign}inf"]
        return key, "real", literals
    is_flag = given.kind == "boolean"
    key = dialect.truth(given.sql) if is_flag else dialect.exact_number(given.sql, given.type)
    return key, "exact", {f"{meaning:f}": place for meaning, place in meanings.items()}
