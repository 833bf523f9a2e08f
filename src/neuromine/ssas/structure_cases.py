"""A structure's cases: made from a source, and then as each of its models sees them."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from neuromine.cases.changes import combined
from neuromine.cases.splits import shuffled
from neuromine.cases.values import Values, is_null
from neuromine.errors import NeuromineError, listed
from neuromine.ssas.catalog import TEST
from neuromine.ssas.definitions import MiningModel, ModelColumn, Structure, StructureColumn, named
from neuromine.ssas.parser import parse_expression
from neuromine.ssas.row_scope import RowScope
from neuromine.ssas.rows import ARROW_TYPES, as_type, is_nested, nest, one_spelling, unnest
from neuromine.ssas.syntax import Listed, Name, Place
from neuromine.ssas.table_scope import TableScope


def seed_of(name: str) -> int:
    return zlib.crc32(name.casefold().encode())


def cases_of(
    structure: Structure,
    targets: Sequence[Listed],
    source: pa.Table,
    place: Place,
    model: MiningModel | None,
) -> pa.Table:
    """The source's columns go to `targets` by position, or with no list by name."""
    if not len(source):
        raise place.error("The source has no rows.")
    cases = pa.table(
        _mapped(structure.columns, model.columns if model else (), targets, source, place)
    )
    keys = [column.name for column in structure.columns if column.is_key]
    if repeats := len(cases) - 1 - combined([cases[key] for key in keys], len(cases)).max():
        raise place.error(
            f"The key {listed(keys)} must tell the cases apart, but repeats {repeats:,} times."
        )
    limits = [structure.holdout_cases, len(cases) * structure.holdout_percent // 100]
    given = [structure.holdout_cases, structure.holdout_percent]
    size = min((limit for limit, said in zip(limits, given, strict=True) if said), default=0)
    if size >= len(cases):
        raise place.error(
            f"The holdout would take all {len(cases):,} cases, and leave none to train on."
        )
    test = np.zeros(len(cases), bool)
    seed = structure.seed or seed_of(structure.name)
    test[shuffled([cases[key] for key in keys], len(cases), seed)[:size]] = True
    return cases.append_column(TEST, pa.array(test))


def _mapped(
    columns: Sequence[StructureColumn],
    aliases: Sequence[ModelColumn],
    targets: Sequence[Listed],
    source: pa.Table,
    place: Place,
) -> dict[str, Values]:
    choices = {c.name: c for c in columns}
    choices |= {alias.name: choices[alias.source] for alias in aliases}
    if not targets:
        known = {name.casefold() for name in choices}
        targets = [
            Listed(place, n if n.casefold() in known else "SKIP") for n in source.schema.names
        ]
    if len(targets) != source.num_columns:
        raise targets[0].place.error(
            f"{len(targets)} columns are listed, but the source has {source.num_columns}: "
            f"{listed(source.schema.names)}. They go by position; SKIP passes one over."
        )
    found: dict[str, Values] = {}
    has_skip = "SKIP" in map(str.upper, choices)
    for target, values in zip(targets, source.columns, strict=True):
        if target.name.upper() == "SKIP" and not has_skip:
            continue
        column = named(choices, target.name, target.place, "There is no column")
        if column.name in found or bool(column.columns) != is_nested(values.type):
            why = (
                "is listed twice"
                if column.name in found
                else "does not match its source: SHAPE makes a TABLE"
            )
            raise target.place.error(f'"{column.name}" {why}.')
        if column.columns:
            child, case = unnest(values)
            inner = next((alias.columns for alias in aliases if alias.source == column.name), ())
            rows = _mapped(column.columns, inner, target.columns, child, target.place)
            found[column.name] = nest(pa.table(rows), case, len(source))
            continue
        with target.place.blamed():
            found[column.name] = as_type(column.name, values, column.type)
        if (column.is_key or "NOT NULL" in column.flags) and (
            nulls := is_null(found[column.name]).sum()
        ):
            raise target.place.error(f'"{column.name}" may not be NULL, but is in {nulls:,} rows.')
    if lacking := [c.name for c in columns if c.is_key and c.name not in found]:
        raise place.error(f'The key "{lacking[0]}" must be filled.')
    return {c.name: found[c.name] if c.name in found else _empty(c, len(source)) for c in columns}


def _empty(column: StructureColumn, n_rows: int) -> pa.Array:
    if not column.columns:
        return pa.nulls(n_rows, ARROW_TYPES[column.type])
    rows = pa.table({each.name: _empty(each, 0) for each in column.columns})
    return nest(rows, np.empty(0, np.int64), n_rows)


def filtered(cases: pa.Table, model: MiningModel, structure: Structure) -> pa.Table:
    """The cases that pass a model's filter. Filters name the structure's columns."""
    if model.filter is None:
        return cases
    scope = TableScope(cases, {}, [structure.name], [TEST])
    passing = f"COALESCE({scope.condition(parse_expression(model.filter))}, FALSE)"
    return cases.filter(scope.evaluate([replace(scope.add(cases[TEST]), sql=passing)])[0])


def _nested_rows(cases: pa.Table, column: ModelColumn) -> Values:
    if column.filter is None:
        return cases[column.source]
    scope = TableScope(cases, {}, hidden=[TEST])
    rows = RowScope(scope, scope.resolve(Name(Place(), (column.source,))), None)
    return scope.evaluate([rows.where(parse_expression(column.filter)).rows])[0]


def model_cases(cases: pa.Table, model: MiningModel) -> pa.Table:
    """The cases under a model's own names, with its nested tables filtered."""
    columns = {}
    for column in model.columns:
        columns[column.name] = _nested_rows(cases, column)
        if column.columns:
            child, case = unnest(columns[column.name])
            own = pa.table({each.name: _spelt_alike(child[each.source]) for each in column.columns})
            columns[column.name] = nest(own, case, len(cases))
        elif column.usage != "KEY":
            columns[column.name] = _spelt_alike(columns[column.name])
    return pa.table(columns | {TEST: cases[TEST]})


def _spelt_alike(values: Values) -> Values:
    """To the server, 'yes' and 'YES' were one state."""
    return one_spelling(values) if values.type == pa.string() and len(values) else values


def check_filters(structure: Structure, model: MiningModel, place: Place) -> None:
    """On no cases, so that a mistake shows when the model is declared."""
    nothing = {column.name: _empty(column, 0) for column in structure.columns}
    try:
        model_cases(
            filtered(pa.table(nothing | {TEST: pa.array([], pa.bool_())}), model, structure), model
        )
    except NeuromineError as error:
        raise place.error(f"In the filter: {getattr(error, 'reason', error)}") from None
