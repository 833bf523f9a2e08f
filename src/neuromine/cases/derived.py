"""Columns that are worked out from other rows: a counter's change, a nested table's summary."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from neuromine.cases.binding import bind
from neuromine.cases.changes import changes
from neuromine.cases.columns import Change, Column, Nested, Origin
from neuromine.cases.nested import nested_columns
from neuromine.errors import NeuromineError


def ingredients(origins: Iterable[Origin]) -> list[str]:
    """The source's columns that these are worked out from."""
    names: list[str] = []
    for origin in origins:
        match origin:
            case Change(counter, order_by, per):
                names += [counter, order_by, *per]
            case Nested(parent=parent):
                names.append(parent)
    return list(dict.fromkeys(names))


def missing_nested(name: str) -> NeuromineError:
    return NeuromineError(
        f'The model needs the rows of the nested table "{name}". '
        f'Give them with --nested {name}=SOURCE (in Python, nested={{"{name}": source}}).'
    )


def derived(
    table: pa.Table, origins: Mapping[str, Origin], children: Mapping[str, pa.Table]
) -> dict[str, pa.Array]:
    found: dict[str, pa.Array] = {}
    if steps := {name: o for name, o in origins.items() if isinstance(o, Change)}:
        found |= zip(steps, changes(table, list(steps.values())), strict=True)
    nested = {name: o for name, o in origins.items() if isinstance(o, Nested)}
    for child in dict.fromkeys(origin.table for origin in nested.values()):
        if child not in children:
            raise missing_nested(child)
        own = {name: origin for name, origin in nested.items() if origin.table == child}
        found |= zip(own, nested_columns(table, children[child], list(own.values())), strict=True)
    return found


def with_derived(
    table: pa.Table,
    columns: Sequence[Column],
    wanted: Iterable[Column],
    children: Mapping[str, pa.Table],
) -> pa.Table:
    """`table`, and those of the `wanted` among a model's `columns` that it does not hold."""
    origins = {column.name: column.origin for column in wanted if column.origin}
    if not origins:
        return table
    by_name, needed = {column.name: column for column in columns}, ingredients(origins.values())
    given = pa.table(bind(table, [by_name[name] for name in needed]), needed)
    found = derived(given, origins, children)
    kept = [name for name in table.schema.names if name not in found]
    return pa.table([*table.select(kept).columns, *found.values()], [*kept, *found])
