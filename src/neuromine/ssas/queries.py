"""SELECT, and the sources of rows. DuckDB filters, sorts and calculates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.nested import matches
from neuromine.cases.tables import as_table, is_frame
from neuromine.databases.connection import Database
from neuromine.databases.sources import Reading, read_source
from neuromine.databases.user_tables import find_table
from neuromine.errors import NeuromineError
from neuromine.ssas import views
from neuromine.ssas.expressions import Scope
from neuromine.ssas.model_views import merged
from neuromine.ssas.objects import Objects
from neuromine.ssas.predictions import PredictionScope
from neuromine.ssas.rows import flattened, nest, stacked
from neuromine.ssas.singletons import constant_rows
from neuromine.ssas.syntax import Call, Name, Node, OpenQuery, Operation, Select, Shape, Union
from neuromine.ssas.table_scope import TableScope
from neuromine.ssas.values import constant, count_of


@dataclass(frozen=True)
class Queries:
    objects: Objects
    database: Database
    data_source: Callable[[str], Database]
    parameters: Mapping[str, Any]

    def rows(self, node: Node) -> pa.Table:
        with node.place.blamed():
            match node:
                case Select():
                    return self._select(node)
                case Union():
                    return stacked([self._select(select) for select in node.selects])
                case OpenQuery():
                    from neuromine.ssas.source_queries import read_query

                    text = str(constant(node.query, self.parameters))
                    return read_query(self.data_source(node.data_source), text)
                case Shape():
                    return self._shaped(node)
                case Name():
                    return self._table(node)
            value = constant(node, self.parameters)
            if is_frame(value):
                return as_table(value)
            return read_source(value, self.database, Reading()).typed().table

    def _table(self, name: Name) -> pa.Table:
        with self.database.session() as session:
            if not (found := find_table(session, str(name))):
                raise NeuromineError(f'There is no table "{name}" in {self.database}.')
            return session.read(f"SELECT * FROM {session.quoted(*found)}")

    def _shaped(self, shape: Shape) -> pa.Table:
        """Neither side needs to be sorted."""
        parents = cases = self.rows(shape.source)
        for child in shape.children:
            rows = self.rows(child.source)
            sides = ((parents, child.parent_column), (rows, child.child_column))
            scopes = [(TableScope(table, {}), name) for table, name in sides]
            link, own = matches(*(scope.columns[scope.resolve(name).sql] for scope, name in scopes))
            lists = nest(rows, link, int(own.max(initial=-1)) + 1)
            cases = cases.append_column(child.alias, lists.take(own))
        return cases

    def _select(self, select: Select) -> pa.Table:
        if select.join and isinstance(select.origin, Select | Union):
            select = merged(select)
        if isinstance(select.origin, Call):
            select = _unrestricted(select, select.origin)
        if select.origin is None:
            result = constant_rows(select, self.parameters)
        else:
            result = result_of(select, self._scope(select))
        return flattened(result) if select.flattened else result

    def _scope(self, select: Select) -> Scope:
        origin, join = select.origin, select.join
        assert origin is not None
        with origin.place.blamed():
            if not isinstance(origin, Name):
                return TableScope(self.rows(origin), self.parameters, [select.alias])
            if select.kind == "STRUCTURE" and (join or origin.last.upper() not in views.OF_CASES):
                raise NeuromineError("Of a structure, SELECT reads .CASES or .SAMPLE_CASES.")
            if len(origin.parts) > 1 and not join:
                scope = views.scope_of(origin, select, self.objects, self.parameters)
                if scope:
                    return scope
            if (
                select.distinct
                and not join
                and (
                    states := views.untrained_states(select, origin, self.objects, self.parameters)
                )
            ):
                return states
            trained = self.objects.trained(origin.parts[0])
            if select.distinct and not join:
                return views.DistinctScope(trained, select, self.parameters)
            if len(origin.parts) > 1:
                raise NeuromineError(views.AFTER_THE_DOT)
        trained = replace(trained, alias=select.alias) if select.alias else trained
        source = self.rows(join.source) if join else pa.table({"": np.zeros(1)}).drop_columns("")
        with (join or origin).place.blamed():
            return PredictionScope(trained, source, join, self.parameters)


def _unrestricted(select: Select, call: Call) -> Select:
    """FROM SYSTEMRESTRICTSCHEMA(rowset, restriction...) as FROM rowset WHERE restriction...."""
    if call.function.upper() != "SYSTEMRESTRICTSCHEMA":
        raise call.place.error(
            "FROM takes a model, a structure's CASES, a rowset or a sub-select. "
            "OPENQUERY belongs after PREDICTION JOIN, or in INSERT INTO."
        )
    match call.arguments:
        case [Name(parts=(schema, _)) as rowset, *restrictions] if schema.lower() == "$system":
            conditions = tuple(filter(None, [*restrictions, select.where]))
            where = Operation(call.place, ("AND",), conditions) if conditions else None
            return replace(select, origin=rowset, where=where)
    raise call.place.error("SYSTEMRESTRICTSCHEMA takes ($system.rowset [, column = value]...).")


def result_of(select: Select, scope: Scope) -> pa.Table:
    values = scope.selected(select.items)
    ending = f"WHERE {scope.condition(select.where)}" if select.where else ""
    if select.distinct and not isinstance(scope, views.DistinctScope):
        ending += f" QUALIFY n = min(n) OVER (PARTITION BY {', '.join(v.folded for v in values)})"
    if select.order or (select.distinct and ending):
        # Missing comes first, as it does on the server.
        keys = [
            scope.sort_key(node, select.items) + (" DESC NULLS LAST" if down else " NULLS FIRST")
            for node, down in select.order
        ]
        ending += f" ORDER BY {', '.join([*keys, 'n'])}"
    if select.top:
        ending += f" LIMIT {count_of(select.top, scope.parameters)}"
    return pa.table(scope.evaluate(values, ending), [value.name for value in values])
