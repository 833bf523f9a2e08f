"""DMX expressions as DuckDB's SQL, over columns that a scope supplies as they are named."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.ssas.rows import as_cell, as_date, evaluated
from neuromine.ssas.syntax import (
    Call,
    Item,
    Literal,
    Name,
    Node,
    Operation,
    Parameter,
    Select,
    Union,
)
from neuromine.ssas.values import Value, constant, literal, value_of

_LONGEST_SQL = 2_000_000
# Years of two digits run from 1950, as in a file. %Y would take 14 for the year 14, so comes last.
_MONTH_FIRST = [
    f"%m/%d/{year}{time}"
    for year in ("%y", "%Y")
    for time in ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
]
_TEXT_AS_DATE = (
    r"CASE WHEN regexp_matches({text}, '^\s*\d\d?[-/.]') "
    r"THEN strptime({text}.regexp_replace('(\d+)[-.](\d+)[-.]', '\1/\2/')"
    r".regexp_replace('/([5-9]\d)\b', '/19\1'), {forms}) "
    "ELSE CAST(NULLIF(trim({text}), '') AS TIMESTAMP) END"
)


class Scope:
    """The columns that one SELECT reads. Subclasses say what names and functions mean in it."""

    def __init__(self, n_rows: int, parameters: Mapping[str, Any]) -> None:
        self.n_rows, self.parameters = n_rows, parameters
        self.columns: dict[str, Any] = {}
        self._variables = 0

    def add(self, values: Any, name: str = "Expression") -> Value:
        values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        key = f"c{len(self.columns)}"
        self.columns[key] = values
        return value_of(key, values.type, name)

    def variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    def resolve(self, name: Name) -> Value:
        raise name.place.error(f'There is no column "{name}" here.')

    def everything(self, item: Item) -> list[Value]:
        raise item.place.error("* needs a FROM.")

    def function(self, call: Call) -> Value | None:
        return None

    def table(self, node: Node) -> Value:
        """What a sub-select or a function of tables reads."""
        value = self.compile(node)
        if value.kind != "table":
            raise node.place.error("A nested table is needed here.")
        return value

    def evaluate(self, values: Sequence[Value], ending: str = "") -> list[Any]:
        """Whatever is only a column, with no `ending` to filter or sort it, is never copied."""
        worked = [v.sql for v in values if ending or v.sql not in self.columns]
        results: Iterator[Any] = iter(())
        if worked:
            rows = pa.table(self.columns | {"n": np.arange(self.n_rows)})
            results = iter(
                evaluated(f"SELECT {', '.join(worked)} FROM rows {ending}", rows).columns
            )
        return [
            next(results) if ending or v.sql not in self.columns else self.columns[v.sql]
            for v in values
        ]

    def compile(self, node: Node) -> Value:
        from neuromine.ssas.functions import general_function
        from neuromine.ssas.operators import operation
        from neuromine.ssas.row_scope import subselect

        match node:
            case Name():
                return self.resolve(node)
            case Call():
                return self.function(node) or general_function(self, node)
            case Operation():
                return operation(self, node)
            case Select(origin=None) | Union():
                return self._constant_table(node)
            case Select():
                return subselect(self, node)
        value = constant(node, self.parameters)
        if value is not None and not isinstance(
            value, int | float | str | Decimal | datetime.date | datetime.time
        ):
            raise node.place.error(f"A single value is needed here, not a {type(value).__name__}.")
        with node.place.blamed():
            return literal(value)

    def condition(self, node: Node) -> str:
        value = self.compile(node)
        if value.kind in ("table", "text", "moment"):
            raise node.place.error("A condition is needed here, such as a comparison.")
        return value.sql if value.kind == "boolean" else f"CAST({value.sql} AS BOOLEAN)"

    def selected(self, items: Sequence[Item]) -> list[Value]:
        values = []
        for item in items:
            if item.expression is None:
                values += self.everything(item)
            else:
                value = self.compile(item.expression)
                values.append(self.shown(replace(value, name=item.alias or value.name)))
        return values

    def shown(self, table: Value) -> Value:
        from neuromine.ssas.row_scope import RowScope

        if not table.hidden:
            return table
        rows = RowScope(self, table, None)
        return replace(rows.listed(rows.everything()), name=table.name)

    def sort_key(self, node: Node, items: Sequence[Item]) -> str:
        """An expression, or an item by its alias or position. Text goes in any case, and a weight
        among a node's distribution, which is text, by its size."""
        aliases = {item.alias.casefold(): item.expression for item in items if item.alias}
        if isinstance(node, Literal):
            values = self.selected(items)
            if type(node.value) is not int or not 1 <= node.value <= len(values):
                raise node.place.error("ORDER BY takes an expression, or a column's position.")
            value = values[node.value - 1]
        else:
            aliased = aliases.get(str(node).casefold()) if isinstance(node, Name) else None
            value = self.scalar(aliased or node)
        if value.kind == "text" and value.name.upper().endswith("ATTRIBUTE_VALUE"):
            return f"{{'n': TRY_CAST({value.sql} AS DOUBLE), 't': lower({value.sql})}}"
        return value.folded

    def dated(self, nodes: Sequence[Node]) -> list[Value]:
        """Values that meet. If one is a date, so is any text."""
        values = [self.scalar(node) for node in nodes]
        if any(value.kind == "moment" for value in values):
            return list(map(self.date, nodes, values))
        return values

    def date(self, node: Node, value: Value) -> Value:
        """The node's value, with text as a date, month first."""
        if value.kind != "text":
            return value
        if not isinstance(node, Literal | Parameter):
            return Value(_TEXT_AS_DATE.format(text=f"({value.sql})", forms=_MONTH_FIRST), "moment")
        with node.place.blamed():
            return literal(as_date(constant(node, self.parameters)))

    def scalar(self, node: Node) -> Value:
        value = self.compile(node)
        if value.kind == "table":
            raise node.place.error("A single value is needed here, not a table.")
        if len(value.sql) > _LONGEST_SQL:  # a rank within a rank is written out again at each level
            raise node.place.error("This expression is too intricate. Nest fewer functions.")
        return value

    def _constant_table(self, node: Select | Union) -> Value:
        from neuromine.ssas.singletons import constant_rows

        cell = as_cell(constant_rows(node, self.parameters))
        return self.add(cell.take(np.zeros(self.n_rows, int)))
