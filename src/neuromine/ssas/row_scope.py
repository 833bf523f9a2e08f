"""The names of a nested table's rows, in a SELECT or a function that reads them."""

from collections.abc import Sequence
from dataclasses import replace

from neuromine.cases.tables import find_column
from neuromine.errors import suggestion
from neuromine.ssas.expressions import Scope
from neuromine.ssas.syntax import Call, Item, Name, Node, Select
from neuromine.ssas.values import DUCKDB, Value, count_of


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


def subselect(scope: Scope, node: Select) -> Value:
    assert node.origin is not None
    if node.join or node.distinct or len(node.order) > 1:
        raise node.place.error("A nested SELECT takes WHERE, TOP and one key of ORDER BY.")
    table = scope.table(node.origin)
    rows = RowScope(scope, table, node.alias)
    if node.where:
        rows = rows.where(node.where)
    for key, descending in node.order:
        rows = rows.over(rows.sorted_by(rows.sort_key(key, node.items), descending))
    if node.top:
        rows = rows.over(f"list_slice({rows.rows.sql}, 1, {count_of(node.top, scope.parameters)})")
    return rows.listed(rows.selected(node.items))
