"""DMX expressions as DuckDB's SQL, over columns that a scope supplies as they are named."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.tables import find_column
from neuromine.errors import suggestion
from neuromine.ssas.rows import as_date, evaluated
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
from neuromine.ssas.values import DUCKDB, Value, constant, count_of, literal, value_of

_COMPARISONS = ("=", "<>", "!=", "<", "<=", ">", ">=")
_MOST_OPERANDS, _LONGEST_SQL = 500, 2_000_000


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

        match node:
            case Name():
                return self.resolve(node)
            case Call():
                return self.function(node) or general_function(self, node)
            case Operation():
                return self._operation(node)
            case Select(origin=None) | Union():
                return self._constant_table(node)
            case Select():
                return self._subselect(node)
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
        if not table.hidden:
            return table
        rows = RowScope(self, table, None)
        return replace(rows.listed(rows.everything()), name=table.name)

    def _operation(self, node: Operation) -> Value:
        operator, operands = node.operators[0], node.operands
        if len(operands) > _MOST_OPERANDS and operator not in ("IN", "NOT IN"):
            raise node.place.error(f"An expression may join {_MOST_OPERANDS} terms, no more.")
        if operator == "EXISTS":
            return Value(f"(COALESCE(len({self.table(operands[0]).sql}), 0) > 0)", "boolean")
        if operator.startswith("CASE"):
            return self._case(*operands) if operator == "CASE OF" else self._case(None, *operands)
        if operator in ("AND", "OR", "NOT"):
            joined = f" {operator} ".join(map(self.condition, operands))
            return Value(f"({'NOT ' * (operator == 'NOT')}{joined})", "boolean")
        if operator in (*_COMPARISONS, "IN", "NOT IN"):
            return self._comparison(node)
        first, *others = (self.scalar(operand) for operand in operands)
        if not others:
            is_sign = operator == "-"
            return (
                Value(f"(- {_numeric(first)})", "number")
                if is_sign
                else Value(f"({first.sql} {operator})", "boolean")
            )
        for operator, other in zip(node.operators, others, strict=True):
            if operator == "+" and first.kind == other.kind == "text":
                first = Value(f"({first.sql} || {other.sql})", "text")
            elif (first.kind, other.kind) == ("moment", "number") and operator in "+-":
                days = f"to_seconds(86400e0*{other.sql})"
                first = Value(f"({first.sql} {operator} {days})", "moment")
            else:
                first = Value(f"({_numeric(first)} {operator} {_numeric(other)})", "number")
        return first

    def _case(self, subject: Node | None, *parts: Node) -> Value:
        *branches, otherwise = parts
        results = [self.scalar(each) for each in (*branches[1::2], otherwise)]
        head = [self.scalar(each) for each in (subject, *branches[::2]) if subject and each]
        folded = [f"lower({v.sql})" if head[0].kind == "text" else v.sql for v in head]
        tests = folded[1:] or [self.condition(each) for each in branches[::2]]
        whens = " ".join(f"WHEN {t} THEN {r.sql}" for t, r in zip(tests, results, strict=False))
        sql = f"CASE {''.join(folded[:1])} {whens} ELSE {results[-1].sql} END"
        return Value(sql, kind_among(results))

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
        return f"lower({value.sql})" if value.kind == "text" else value.sql

    def date(self, node: Node) -> Value:
        """Text that is written out is a date, month first."""
        value = self.scalar(node)
        if value.kind != "text" or not isinstance(node, Literal | Parameter):
            return value
        with node.place.blamed():
            return literal(as_date(constant(node, self.parameters)))

    def scalar(self, node: Node) -> Value:
        value = self.compile(node)
        if value.kind == "table":
            raise node.place.error("A single value is needed here, not a table.")
        if len(value.sql) > _LONGEST_SQL:  # a rank within a rank is written out again at each level
            raise node.place.error("This expression is too intricate. Nest fewer functions.")
        return value

    def _comparison(self, node: Operation) -> Value:
        """Text is compared without regard to case, as on a default SQL Server."""
        operator, values = node.operators[0], [self.scalar(each) for each in node.operands]
        kinds = {value.kind for value in values} - {"empty"}
        if operator in ("=", "<>", "!=") and Literal(node.place, None) in node.operands[1:]:
            return Value(f"({values[0].sql} IS {'NOT ' * (operator != '=')}NULL)", "boolean")

        def side(operand: Node, value: Value) -> str:
            if kinds == {"text"}:
                return f"lower({value.sql})"
            if "moment" in kinds:
                return self.date(operand).sql if value.kind == "text" else value.sql
            if "number" in kinds and value.kind == "text":
                if any(
                    isinstance(o, Literal) and type(o.value) is int and abs(o.value) > 2**53
                    for o in node.operands
                ):
                    return f"TRY_CAST({value.sql} AS HUGEINT)"  # such as a node's id
                return f"TRY_CAST({value.sql} AS DOUBLE)"
            return f"CAST({value.sql} AS BOOLEAN)" if kinds == {"boolean", "text"} else value.sql

        first, *others = map(side, node.operands, values)
        return Value(f"({first} {operator} ({', '.join(others)}))", "boolean")

    def _constant_table(self, node: Select | Union) -> Value:
        from neuromine.ssas.singletons import constant_rows

        rows = constant_rows(node, self.parameters).to_struct_array().combine_chunks()
        return self.add(
            pa.ListArray.from_arrays([0, len(rows)], rows).take(np.zeros(self.n_rows, int))
        )

    def _subselect(self, node: Select) -> Value:
        assert node.origin is not None
        if node.join or node.distinct or len(node.order) > 1:
            raise node.place.error("A nested SELECT takes WHERE, TOP and one key of ORDER BY.")
        table = self.table(node.origin)
        rows = RowScope(self, table, node.alias)
        if node.where:
            rows = rows.where(node.where)
        for key, descending in node.order:
            rows = rows.over(rows.sorted_by(rows.sort_key(key, node.items), descending))
        if node.top:
            rows = rows.over(
                f"list_slice({rows.rows.sql}, 1, {count_of(node.top, self.parameters)})"
            )
        return rows.listed(rows.selected(node.items))


def kind_among(values: Sequence[Value]) -> str:
    """Of a choice between these."""
    return next((value.kind for value in values if value.kind != "empty"), "empty")


def _numeric(value: Value) -> str:
    return f"CAST({value.sql} AS DOUBLE)" if value.kind in ("text", "boolean") else value.sql


class RowScope(Scope):
    """The rows of a nested table, inside the scope of its case."""

    def __init__(self, outer: Scope, rows: Value, alias: str | None) -> None:
        super().__init__(outer.n_rows, outer.parameters)
        self._outer, self.rows, self._alias, self.row = outer, rows, alias, outer.variable()
        self.columns = outer.columns

    def over(self, sql: str) -> "RowScope":
        return RowScope(self._outer, replace(self.rows, sql=sql), self._alias)

    def where(self, condition: Node) -> "RowScope":
        passing = f"lambda {self.row}: {self.condition(condition)}"
        return self.over(f"list_filter({self.rows.sql}, {passing})")

    def variable(self) -> str:
        return self._outer.variable()

    def field(self, name: str) -> Value:
        return replace(
            self.rows.fields[name], sql=f"struct_extract({self.row}, {DUCKDB.text(name)})"
        )

    def resolve(self, name: Name) -> Value:
        owner = [each.casefold() for each in (self._alias, self.rows.name) if each]
        own = len(name.parts) == 1 or name.parts[-2].casefold() in owner
        if own and (found := find_column(name.last, self.rows.fields)):
            return self.field(found)
        try:
            return self._outer.resolve(name)
        except ValueError:
            hint = suggestion(name.last, self.rows.fields)
            raise name.place.error(f'The nested table has no column "{name}".{hint}') from None

    def everything(self, item: Item | None = None) -> list[Value]:
        return [self.field(name) for name in self.rows.fields if name not in self.rows.hidden]

    def function(self, call: Call) -> Value | None:
        """Of a predicted table's row, PredictProbability(item) is its $PROBABILITY, and so on."""
        fields, wanted = self.rows.fields, "$" + call.function.lower().removeprefix("predict")
        match call.arguments:
            case ():
                subject: str | None = self.rows.name
            case (Name(parts=(*_, last)),):
                subject = find_column(last, [*fields, self.rows.name])
            case _:
                subject = None
        if subject in fields and wanted == "$":
            return replace(self.field(str(subject)), name="Expression")
        is_key = subject in (self.rows.name, next(iter(fields)))
        if subject and (found := find_column(wanted if is_key else f"{wanted} {subject}", fields)):
            return replace(self.field(found), name="Expression")
        return self._outer.function(call)

    def sorted_by(self, key: str, descending: bool) -> str:
        """Ties keep their order, and NULL comes last."""
        pair, index = self.variable(), self.variable()
        known, place = f"({key}) IS {'NOT ' * descending}NULL", "-" * descending + index
        keyed = f"{{'z': {known}, 'k': {key}, 'i': {place}, 'r': {self.row}}}"
        pairs = f"list_transform({self.rows.sql}, lambda {self.row}, {index}: {keyed})"
        order = "'DESC'" if descending else "'ASC'"
        return f"list_transform(list_sort({pairs}, {order}), lambda {pair}: {pair}['r'])"

    def listed(self, values: Sequence[Value]) -> Value:
        """The table with these columns. A struct's names must differ, so repeats are numbered."""
        fields: dict[str, Value] = {}
        for value in values:
            names = (value.name + f" {n}" * (n > 1) for n in range(1, len(values) + 2))
            name = next(name for name in names if not find_column(name, fields))
            fields[name] = replace(value, name=name)
        struct = ", ".join(
            f"{DUCKDB.quoted(name)} := {value.sql}" for name, value in fields.items()
        )
        sql = f"list_transform({self.rows.sql}, lambda {self.row}: struct_pack({struct}))"
        return Value(sql, "table", fields=fields)
