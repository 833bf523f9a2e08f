"""PREDICTION JOIN: which of a source's columns feed which of a model's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.tables import find_column
from neuromine.cases.text import parse_text
from neuromine.cases.values import Values, kind_of
from neuromine.errors import listed, suggestion
from neuromine.ssas.attributes import NestedTable, Trained
from neuromine.ssas.rows import AMERICAN, as_text, is_nested, unnest
from neuromine.ssas.syntax import Join, Name, Node, Operation

Path = tuple[str, ...]  # a column, or a nested table and one of its columns


def bound_cases(trained: Trained, source: pa.Table, join: Join | None) -> pa.Table:
    """The model's columns, with those worked out from nested rows. What is not bound is Missing."""
    n, given = len(source), _bindings(trained, source, join) if join else {}
    model, names = trained.model, source.schema.names
    cases: dict[str, Any] = {
        name: pa.nulls(n) for name, c in trained.scalars.items() if not c.origin
    }
    for path, own in given.items():
        if len(path) == 1:
            cases[path[0]] = _conformed(
                trained.scalars[path[0]], source.column(names.index(own[0]))
            )
    if not any(column.origin for column in model.needed):
        return pa.table(cases)
    children, links = {}, {}
    for name, table in trained.tables.items():
        pairs = {path[1]: own for path, own in given.items() if path[0] == name and len(path) > 1}
        rows, case = pa.table({}), np.empty(0, np.int64)
        for own in list(pairs.values())[:1]:
            rows, case = unnest(source.column(names.index(own[0])))
        columns = {c: rows[pairs[c][1]] if c in pairs else pa.nulls(len(case)) for c in table.names}
        if table.key in pairs:
            columns[table.key] = _case_blind(columns[table.key], table.items)
        children[name] = pa.table(columns | {table.origin.link: case})
        links[table.origin.parent] = pa.array(np.arange(n))
    completed = model.completed(pa.table(cases | links), children)
    return pa.table({name: cases.get(name, completed[name]) for name in completed.schema.names})


def _conformed(column: Column, values: Values) -> Values:
    if kind_of(values.type) != "text":
        return values
    if column.kind == "moment":
        return parse_text(column.name, as_text(values), "moment", AMERICAN)
    if column.kind == "text" and isinstance(column.coding, StateCoding):
        known = (*column.coding.states, *column.coding.rare)
        return _case_blind(values, [state for state in known if state is not None])
    return values


def _case_blind(values: Values, known: list[str]) -> Values:
    """'graduate degree' is the state 'Graduate Degree', as it was on the server."""
    if kind_of(values.type) != "text":
        return values
    texts, states = (
        values.unique().to_pylist() if len(values) > 1 else values.to_pylist(),
        dict.fromkeys(known),
    )
    strays = [text for text in texts if isinstance(text, str) and text not in states]
    alike: dict[str, str | None] = {}
    for state in states if strays else ():
        alike[state.strip().casefold()] = None if state.strip().casefold() in alike else state
    respelt = {text: own for text in strays if (own := alike.get(text.strip().casefold()))}
    if not respelt:
        return values
    values = as_text(values)
    return pc.coalesce(
        pa.array(list(respelt.values())).take(pc.index_in(values, pa.array(list(respelt)))), values
    )


def _bindings(trained: Trained, source: pa.Table, join: Join) -> dict[Path, Path]:
    found = dict(_natural(trained, source.schema)) if join.natural else {}
    for left, right in _pairs(join.on) if join.on else ():
        alias = (join.alias or "").casefold()
        if len(left.parts) > 1 and left.parts[0].casefold() == alias:
            left, right = right, left
        own, theirs = _in_model(trained, left), _in_source(source.schema, right, alias)
        if own is None:
            continue
        is_table = own[0] in trained.tables
        if (
            is_table
            and len(own) == len(theirs) == 1
            and is_nested(source.schema.field(theirs[0]).type)
        ):
            found |= _natural_rows(trained.tables[own[0]], source.schema.field(theirs[0]))
        elif len(own) != len(theirs) or is_table != is_nested(source.schema.field(theirs[0]).type):
            raise left.place.error("A nested column can be bound only to a nested column.")
        else:
            found[own] = theirs
    if not (join.natural or join.on):
        raise join.place.error("Bind the columns with ON, or by name with NATURAL PREDICTION JOIN.")
    if not found and not join.on:
        raise join.place.error(
            "None of the source's columns has a name of the model's: "
            f"{listed([*trained.scalars, *trained.tables])}."
        )
    return found


def _natural(trained: Trained, schema: pa.Schema) -> Iterator[tuple[Path, Path]]:
    for field in schema:
        own = trained.find(field.name)
        if isinstance(own, Column) and not is_nested(field.type):
            yield (own.name,), (field.name,)
        elif isinstance(own, NestedTable) and is_nested(field.type):
            yield from _natural_rows(own, field).items()


def _natural_rows(table: NestedTable, field: pa.Field) -> dict[Path, Path]:
    names = [each.name for each in field.type.value_type]
    return {
        (table.name, own): (field.name, n) for own in table.names if (n := find_column(own, names))
    }


def _pairs(on: Node) -> Iterator[tuple[Name, Name]]:
    match on:
        case Operation(operators=("AND", *_)):
            for operand in on.operands:
                yield from _pairs(operand)
        case Operation(operators=("=",), operands=(Name() as left, Name() as right)):
            yield left, right
        case _:
            raise on.place.error("ON takes model.column = source.column, joined by AND.")


def _in_model(trained: Trained, name: Name) -> Path | None:
    """None for a column that the model declares but makes no use of."""
    parts = name.parts
    if len(parts) > 1 and parts[0].casefold() == trained.name.casefold():
        parts = parts[1:]
    own = trained.find(parts[0])
    if own is not None and len(parts) == 1:
        return (own.name,)
    if (
        isinstance(own, NestedTable)
        and len(parts) == 2
        and (found := find_column(parts[1], own.names))
    ):
        return own.name, found
    declared: Any = trained.definition
    for part in parts:
        columns = declared.columns if declared else ()
        declared = next((c for c in columns if c.name.casefold() == part.casefold()), None)
    if declared is None:
        raise name.place.error(trained.lacking(".".join(parts)))
    return None


def _in_source(schema: pa.Schema, name: Name, alias: str) -> Path:
    parts = (
        name.parts[1:] if len(name.parts) > 1 and name.parts[0].casefold() == alias else name.parts
    )
    path, fields = [], list(schema)
    for part in parts:
        names = [field.name for field in fields]
        if (found := find_column(part, names)) is None:
            raise name.place.error(f'The source has no column "{part}".{suggestion(part, names)}')
        if names.count(found) > 1:
            raise name.place.error(f'The source has two columns named "{found}".')
        type = fields[names.index(found)].type
        path.append(found)
        fields = list(type.value_type) if is_nested(type) else []
    return tuple(path)
