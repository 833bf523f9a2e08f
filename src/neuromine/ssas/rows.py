"""Rowsets: Arrow tables in which a nested table is a list of structs."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.text import Spelling, parse_text
from neuromine.cases.values import Values, distinct, kind_of, state_texts, unpacked
from neuromine.databases.cancelling import interruptible
from neuromine.databases.connection import brief
from neuromine.errors import NeuromineError
from neuromine.network.layers import Integers

ARROW_TYPES = {
    "LONG": pa.int64(),
    "DOUBLE": pa.float64(),
    "TEXT": pa.string(),
    "DATE": pa.timestamp("us"),
    "BOOLEAN": pa.bool_(),
}
_SQL_TYPES = {"LONG": "BIGINT", "DOUBLE": "DOUBLE", "DATE": "TIMESTAMP", "BOOLEAN": "BOOLEAN"}
# Analysis Services writes dates month first.
AMERICAN = Spelling(decimal=".", dates="mdy")


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    """A DuckDB of our own, which can reach no file and no network."""
    engine = duckdb.connect(":memory:", config={"enable_external_access": False})
    engine.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL python_enable_replacements = false; "
        "SET GLOBAL ieee_floating_point_ops = false; "
        "SET GLOBAL error_on_division_by_zero = false"
    )
    return engine


def evaluated(sql: str, rows: pa.Table) -> pa.Table:
    """A SELECT from `rows`."""
    try:
        with _engine().cursor() as cursor, interruptible(cursor.interrupt):
            return cursor.register("rows", rows).sql(sql).to_arrow_table()
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0].partition("Error: ")[2].partition(" when casting")[0]
        raise NeuromineError(brief(reason or str(error))) from error


def is_nested(type: pa.DataType) -> bool:
    listed = pa.types.is_list(type) or pa.types.is_large_list(type)
    return listed and pa.types.is_struct(type.value_type)


def nest(child: pa.Table, cases: Integers, n_cases: int) -> pa.Array:
    """Each case's rows. `cases` has each child row's case, or -1."""
    order = np.argsort(cases, kind="stable")
    order = order[cases[order] >= 0]
    offsets = np.searchsorted(cases[order], np.arange(n_cases + 1))
    columns = [column.take(order).combine_chunks() for column in child.columns]
    structs = pa.StructArray.from_arrays(columns, child.schema.names)
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), structs)


def as_cell(rows: pa.Table) -> pa.Array:
    """The nested table of a single case."""
    return nest(rows, np.zeros(len(rows), np.int64), 1)


def unnest(values: Values) -> tuple[pa.Table, Integers]:
    """The reverse of `nest`."""
    lists = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    structs = lists.flatten()
    names = [field.name for field in structs.type]
    counts = np.asarray(pc.list_value_length(lists).fill_null(0))
    return pa.table(structs.flatten(), names), np.repeat(np.arange(len(lists)), counts)


def flattened(table: pa.Table) -> pa.Table:
    """A row for each nested row. Several tables take turns; a case with no rows keeps one."""
    nested = {i: unnest(c) for i, c in enumerate(table.columns) if is_nested(c.type)}
    if not nested:
        return table
    cases = np.concatenate([own for _, own in nested.values()])
    cases = np.r_[cases, np.setdiff1d(np.arange(len(table)), cases)]
    order, start = np.argsort(cases, kind="stable"), 0
    columns: list[Any] = []
    names: list[str] = []
    for number, (name, column) in enumerate(zip(table.schema.names, table.columns, strict=True)):
        if number not in nested:
            columns, names = [*columns, column.take(cases[order])], [*names, name]
            continue
        child = nested[number][0]
        rows = pa.array(order - start, mask=(order < start) | (order >= start + len(child)))
        columns += child.take(rows).columns
        names += [f"{name}.{own}" for own in child.schema.names]
        start += len(child)
    return flattened(pa.table(columns, names))


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """UNION: by position, under the first one's names."""
    names = tables[0].schema.names
    if any(table.num_columns != len(names) for table in tables):
        raise NeuromineError("Each SELECT of a UNION needs the same number of columns.")
    columns = []
    for parts in zip(*(table.columns for table in tables), strict=True):
        try:
            alike = pa.concat_tables(
                [pa.table({"": p}) for p in parts], promote_options="permissive"
            )
            columns.append(alike[0])
        except pa.ArrowException:
            columns.append(pa.concat_arrays([as_text(part) for part in parts]))
    return pa.table(columns, names)


def as_text(values: Values) -> pa.Array:
    if kind_of(values.type) == "other":
        raise NeuromineError(f"A column of {values.type} cannot be read as text.")
    found, places = distinct(values)
    return pa.array(state_texts(found), pa.string()).take(places)


def as_date(text: str) -> Any:
    return parse_text("a date", pa.array([text]), "moment", AMERICAN)[0].as_py()


def one_spelling(values: Values) -> Values:
    """Text that differs only in case or outer spaces as its commonest spelling."""
    found, places = distinct(values)
    texts, usual = found.to_pylist(), dict[str, str]()
    for _, text in sorted((-n, t) for n, t in zip(np.bincount(places), texts, strict=True) if t):
        usual.setdefault(text.strip().casefold(), text)
    return pa.array([text and usual[text.strip().casefold()] for text in texts], pa.string()).take(
        places
    )


def as_type(name: str, values: Values, type: str) -> Values:
    """A source's column as a structure declares it."""
    values, kind = unpacked(values), kind_of(values.type)
    if values.type == ARROW_TYPES[type]:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), ARROW_TYPES[type])
    if type == "TEXT":
        return as_text(values)
    if kind == "text" and type != "BOOLEAN":
        values = parse_text(
            name, as_text(values), "moment" if type == "DATE" else "number", AMERICAN
        )
    try:
        cast = f"SELECT CAST(x AS {_SQL_TYPES[type]}) FROM rows"
        return evaluated(cast, pa.table({"x": values}))[0]
    except NeuromineError as error:
        raise NeuromineError(f'"{name}" is {type}, but its source is not: {error}') from None
