"""What follows a dot in FROM: a model's content, a structure's cases, the system's rowsets."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import BucketCoding, Column, NumberCoding, StateCoding
from neuromine.cases.tables import find_column
from neuromine.cases.values import states_as
from neuromine.databases.record import split_label
from neuromine.errors import NeuromineError
from neuromine.insight.accuracy import Evaluation
from neuromine.ssas.attributes import (
    RANGES,
    NestedTable,
    Trained,
    bucket_bounds,
    in_units,
    state_values,
)
from neuromine.ssas.bindings import bound_cases
from neuromine.ssas.catalog import TEST
from neuromine.ssas.expressions import Scope
from neuromine.ssas.functions import check_arguments, function_name
from neuromine.ssas.objects import Entry, Objects
from neuromine.ssas.structure_cases import filtered, model_cases
from neuromine.ssas.syntax import Call, Join, Name, Select
from neuromine.ssas.table_scope import TableScope
from neuromine.ssas.values import Value, constant

AFTER_THE_DOT = "After a model's name may come .CONTENT, .CASES, .SAMPLE_CASES or .PMML."
OF_CASES = ("CASES", "SAMPLE_CASES")
_SAMPLE_CASES = 1_000


def scope_of(
    origin: Name, select: Select, objects: Objects, parameters: Mapping[str, Any]
) -> Scope | None:
    name, view = origin.parts[0], ".".join(origin.parts[1:]).upper()
    owners = [select.alias, name, origin.last]
    if name.casefold() == "$system":
        from neuromine.ssas.rowsets import system_rowset

        return TableScope(system_rowset(view, objects), parameters, owners)
    if view == "CONTENT":
        return ContentScope(content_of(objects, name), parameters, owners)
    if view in OF_CASES:
        return _cases(objects, _with_cases(objects, name, select.kind), view, parameters, owners)
    if view == "PMML":
        from neuromine.export.pmml import pmml_bytes

        trained = objects.trained(name)
        text = pmml_bytes(trained.model, trained.record.label).decode()
        about = {"MODEL_NAME": trained.name, "MODEL_TYPE": trained.record.algorithm}
        row = about | {"MODEL_PMML": text, "SIZE": len(text)}
        return TableScope(pa.Table.from_pylist([row]), parameters, owners)
    if view == "DIMENSION_CONTENT":
        raise NeuromineError(
            "There are no cubes here, and so no mining dimensions. The nearest is .CONTENT."
        )
    return None


def content_of(objects: Objects, name: str) -> pa.Table:
    from neuromine.ssas.content import content_rowset

    trained = objects.trained(name)
    kept = objects.tallies(trained), Evaluation.from_dict(trained.record.scores).segments
    rows = content_rowset(trained.model, trained.name, objects.stored.name, *kept)
    if not (captions := trained.definition and trained.definition.captions):
        return rows
    pairs = zip(rows["NODE_UNIQUE_NAME"].to_pylist(), rows["NODE_CAPTION"].to_pylist(), strict=True)
    own = pa.array([captions.get(node, caption) for node, caption in pairs], pa.string())
    return rows.set_column(rows.schema.get_field_index("NODE_CAPTION"), "NODE_CAPTION", own)


class ContentScope(TableScope):
    def function(self, call: Call) -> Value | None:
        if function_name(call) != "IsDescendant":
            return None
        check_arguments(call, 1, 1)
        family, found = {str(constant(call.arguments[0], self.parameters))}, []
        nodes = (self.rows[name].to_pylist() for name in ("NODE_UNIQUE_NAME", "PARENT_UNIQUE_NAME"))
        for node, parent in zip(*nodes, strict=True):  # a parent comes before its children
            found.append(parent in family)
            family |= {node} if found[-1] else set()
        return self.add(pa.array(found, pa.bool_()))


class CasesScope(TableScope):
    structure_rows: pa.Table
    trained: Callable[[], Trained] | None = None  # for a model's cases

    def function(self, call: Call) -> Value | None:
        name = function_name(call)
        if name in ("IsTestCase", "IsTrainingCase"):
            check_arguments(call, 0, 0)
            return self.add(self.rows[TEST].to_numpy() == (name == "IsTestCase"))
        if name == "IsInNode":
            return self._in_node(call)
        if name != "StructureColumn":
            return None
        check_arguments(call, 1, 1)
        whole = TableScope(self.structure_rows, {}, hidden=[TEST])
        value = whole.resolve(
            Name(call.place, (str(constant(call.arguments[0], self.parameters)),))
        )
        return self.add(whole.columns[value.sql], value.name)

    def _in_node(self, call: Call) -> Value:
        from neuromine.ssas.answering_nodes import in_node

        check_arguments(call, 1, 1)
        node = constant(call.arguments[0], self.parameters)
        if not isinstance(node, str):
            raise call.place.error("IsInNode takes a node's id in quotes, as in '000000001'.")
        if self.trained is None:
            raise call.place.error("A structure has no nodes. Query the .CASES of a model.")
        with call.place.blamed():
            trained = self.trained()
            cases = bound_cases(trained, self.rows, Join(call.place, True, call, None, None))
            return self.add(in_node(trained.model, node, cases))


def _with_cases(objects: Objects, name: str, kind: str | None) -> Entry:
    """Of a structure and a model of one name, the structure unless `kind` says otherwise."""
    usual = "STRUCTURE" if objects.has(name, "STRUCTURE") else None
    return objects.find(name, kind or usual, fresh=False)


def _cases(
    objects: Objects,
    entry: Entry,
    view: str,
    parameters: Mapping[str, Any],
    owners: list[str | None],
) -> Scope:
    if entry.structure is None:
        raise NeuromineError(
            f'"{entry.name}" was not made in a mining structure, so its cases are not kept.'
        )
    if entry.definition and not entry.definition.drillthrough:
        raise NeuromineError(
            f'"{entry.name}" was not made WITH DRILLTHROUGH. Query [{entry.structure.name}].CASES.'
        )
    rows = entry.catalog.cases(entry.structure)
    rows = filtered(rows, entry.definition, entry.structure) if entry.definition else rows
    if view == "SAMPLE_CASES":
        rows = rows.take(np.sort(np.random.default_rng(0).permutation(len(rows))[:_SAMPLE_CASES]))
    own = model_cases(rows, entry.definition) if entry.definition else rows
    scope = CasesScope(own, parameters, owners, [TEST])
    scope.structure_rows = rows
    scope.trained = partial(objects.trained, entry.name) if entry.definition else None
    return scope


def untrained_states(
    select: Select, origin: Name, objects: Objects, parameters: Mapping[str, Any]
) -> Scope | None:
    """A model that is not trained has the states of its structure's cached cases."""
    entry = objects.find(split_label(origin.parts[0])[0], "MODEL", fresh=False)
    if entry.record or not (entry.definition and entry.structure and entry.structure.cases_table):
        return None
    stated = [
        column.name
        for column in entry.definition.columns
        if entry.structure.column(column.source).content in ("DISCRETE", "ORDERED", "CYCLICAL")
    ]
    if len(select.items) != 1 or not isinstance(name := select.items[0].expression, Name):
        return None
    if not (found := find_column(name.last, stated)):
        return None
    cases = filtered(entry.catalog.cases(entry.structure), entry.definition, entry.structure)
    states = model_cases(cases, entry.definition)[found].drop_null().unique().sort()
    rows = pa.table({found: pa.concat_arrays([pa.nulls(1, states.type), states])})
    return TableScope(rows, parameters, [entry.name, select.alias])


class DistinctScope(Scope):
    """SELECT DISTINCT: one column's states, with Missing first."""

    def __init__(self, trained: Trained, select: Select, parameters: Mapping[str, Any]) -> None:
        first = select.items[0].expression
        first = first.arguments[0] if isinstance(first, Call) and first.arguments else first
        if not isinstance(first, Name) or not isinstance(select.origin, Name):
            raise select.place.error("SELECT DISTINCT takes one of the model's columns.")
        self._name, path = first.last, [*select.origin.parts[1:], *first.parts]
        own = next(filter(None, map(trained.find, path)), None)
        if own is None:
            raise first.place.error(trained.lacking(str(first)))
        if isinstance(own, NestedTable) and not find_column(first.last, [own.name, own.key or ""]):
            raise first.place.error(
                f'Of a nested table, SELECT DISTINCT takes the key "{own.key}".'
            )
        self._values, self._bounds = self._states(trained, own)
        self._column = own if isinstance(own, Column) else None
        super().__init__(len(self._values), parameters)

    def _states(self, trained: Trained, own: Column | NestedTable) -> tuple[pa.Array, Any]:
        if isinstance(own, NestedTable):
            return states_as(own.items, own.origin.key_type), None
        if isinstance(own.coding, NumberCoding):
            ends = trained.ends_of(own)[:, None]
            return in_units(own, ends.mean(axis=0)), ends
        if not isinstance(own.coding, StateCoding):
            raise NeuromineError(
                f'The model keeps no states of "{own.name}": {own.reason or "it is a cycle"}.'
            )
        values = state_values(own)
        bounds = bucket_bounds(own.coding) if isinstance(own.coding, BucketCoding) else None
        return pa.concat_arrays([pa.nulls(1, values.type), values]), bounds

    def resolve(self, name: Name) -> Value:
        if name.last.casefold() != self._name.casefold():
            raise name.place.error("SELECT DISTINCT takes one column at a time.")
        return self.add(self._values, self._column.name if self._column else name.last)

    def function(self, call: Call) -> Value | None:
        if (shares := RANGES.get(function_name(call))) is None:
            return None
        check_arguments(call, 1, 1)
        self.compile(call.arguments[0])
        if self._bounds is None or self._column is None:
            raise call.place.error(f'"{self._name}" is discrete, so it has no ranges.')
        ends = in_units(self._column, np.array(shares) @ self._bounds)
        return self.add(pa.concat_arrays([pa.nulls(self.n_rows - len(ends), ends.type), ends]))
