"""PREDICTION JOIN: which of a source's columns feed which of a model's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.columns import Column, Nested, StateCoding, Timeline
from neuromine.cases.derived import ingredients, with_derived
from neuromine.cases.tables import find_column
from neuromine.cases.text import parse_text
from neuromine.cases.values import Values, as_numbers, kind_of
from neuromine.errors import DMXError, NeuromineError, listed, suggestion
from neuromine.model import Model
from neuromine.ssas.attributes import NestedTable, Trained
from neuromine.ssas.parser import parse_expression
from neuromine.ssas.rows import AMERICAN, as_text, as_type, is_nested, unnest
from neuromine.ssas.syntax import Join, Name, Node, Operation
from neuromine.ssas.table_scope import TableScope
from neuromine.ssas.values import Value

Path = tuple[str, ...]  # a column, or a nested table and one of its columns


def bound_cases(trained: Trained, source: pa.Table, join: Join | None) -> pa.Table:
    """The model's columns, with those worked out from nested rows. What is not bound is Missing."""
    n, given = len(source), _bindings(trained, source, join) if join else {}
    model, names = trained.model, source.schema.names
    from_pmml = trained.definition and trained.definition.from_pmml
    cases: dict[str, Any] = {
        name: pa.nulls(n) for name, c in trained.scalars.items() if not c.origin
    }
    for path, own in given.items():
        if len(path) == 1:
            column = trained.scalars[path[0]]
            values = _conformed(column, source.column(names.index(own[0])))
            # PMML's dates are numbers, too.
            in_days = column.name in trained.dates or (from_pmml and column.reads_numbers)
            dated = in_days and kind_of(values.type) in ("moment", "time")
            cases[column.name] = pa.array(as_numbers(values), from_pandas=True) if dated else values
    past = ingredients(c.origin for c in model.needed if isinstance(c.origin, Timeline))
    if unbound := [name for name in past if (name,) not in given]:
        raise NeuromineError(
            f'"{trained.name}" reads a history, so the join must give it {listed(unbound)}.'
        )
    wanted = [*model.needed, *(column for column in model.columns if column.basket)]
    if not any(column.origin for column in wanted):
        return pa.table(cases)
    children = {
        name: _children(trained, table, source, given) for name, table in trained.tables.items()
    }
    links = {table.origin.parent: pa.array(np.arange(n)) for table in trained.tables.values()}
    completed = model.remembering(
        with_derived(pa.table(cases | links), model.columns, wanted, children)
    )
    return pa.table({name: cases.get(name, completed[name]) for name in completed.schema.names})


def _children(
    trained: Trained, table: NestedTable, source: pa.Table, given: dict[Path, Path]
) -> pa.Table:
    """A nested table's rows under the model's names, linked to their cases by position."""
    pairs = {path[1]: own for path, own in given.items() if path[0] == table.name and len(path) > 1}
    rows, case = pa.table({}), np.empty(0, np.int64)
    for own in list(pairs.values())[:1]:
        rows, case = unnest(source.column(source.schema.names.index(own[0])))
    columns = {c: rows[pairs[c][1]] if c in pairs else pa.nulls(len(case)) for c in table.names}
    for name in pairs:
        if name == table.key:
            columns[name] = _case_blind(columns[name], table.items)
        else:
            columns[name] = as_type(name, columns[name], "DOUBLE")
    child = pa.table(columns | {table.origin.link: case})
    for declared in trained.definition.columns if trained.definition and pairs else ():
        if declared.name == table.name and declared.filter:
            bound = {c.source: columns[c.name] for c in declared.columns if c.name in pairs}
            known = dict(zip(rows.schema.names, rows.columns, strict=True)) | bound
            # Rows that come without the filter's columns are taken to have passed it.
            with suppress(DMXError):
                scope = TableScope(pa.table(known), {})
                passing = Value(scope.condition(parse_expression(declared.filter)))
                child = child.filter(scope.evaluate([passing])[0])
    return child


def _conformed(column: Column, values: Values) -> Values:
    if kind_of(values.type) != "text":
        return values
    if column.kind == "moment" or (column.kind == "number" and column.reads_numbers):
        return parse_text(column.name, as_text(values), column.kind, AMERICAN)
    return _case_blind(values, _spellings(column))


def _spellings(column: Column) -> list[str]:
    if column.kind != "text" or not isinstance(column.coding, StateCoding):
        return []
    return [state for state in (*column.coding.states, *column.coding.rare) if state is not None]


def spelt_as_learned(model: Model, rows: pa.Table, nested: str | None = None) -> pa.Table:
    """Cases, or the rows of a `nested` table, with the model's own spelling of each state."""
    known: dict[str | None, list[str]] = {}
    for column in model.columns:
        match column.origin:
            case None if nested is None:
                known.setdefault(column.name, []).extend(_spellings(column))
            case Nested(table, key=key, item=str(item)) if table == nested:
                known.setdefault(key, []).append(item)
    return pa.table(
        {n: _case_blind(rows[n], known[n]) if n in known else rows[n] for n in rows.schema.names}
    )


def _case_blind(values: Values, known: list[str]) -> Values:
    """'graduate degree' is the state 'Graduate Degree', as it was on the server."""
    if kind_of(values.type) != "text" or not known:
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
    natural = list(_natural(trained, source.schema, join)) if join.natural else []
    found, explicit = dict(natural), set()
    for path, count in Counter(path for path, _ in natural).items():
        if count > 1:
            raise join.place.error(f'The source has two columns named "{path[-1]}".')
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
        elif own in explicit and found[own] != theirs:
            raise left.place.error(f'"{own[-1]}" is bound twice.')
        else:
            found[own] = theirs
            explicit.add(own)
    if not (join.natural or join.on):
        raise join.place.error("Bind the columns with ON, or by name with NATURAL PREDICTION JOIN.")
    used = [*(name for name, column in trained.scalars.items() if column.coding), *trained.tables]
    if not join.on and not any(path[0] in used for path in found):
        raise join.place.error(
            f"None of the source's columns has a name of the model's: {listed(used)}."
        )
    return found


def _natural(trained: Trained, schema: pa.Schema, join: Join) -> Iterator[tuple[Path, Path]]:
    for field in schema:
        own = trained.find(join.renamed.get(field.name.casefold(), field.name))
        if isinstance(own, Column) and not is_nested(field.type):
            yield (own.name,), (field.name,)
        elif isinstance(own, NestedTable) and is_nested(field.type):
            yield from _natural_rows(own, field).items()


def _natural_rows(table: NestedTable, field: pa.Field) -> dict[Path, Path]:
    names = [each.name for each in field.type.value_type]
    if table.key and not find_column(table.key, names):
        raise NeuromineError(f'The rows of "{field.name}" need the column "{table.key}".')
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
