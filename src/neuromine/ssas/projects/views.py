"""A data source view, which turns a structure's bindings into T-SQL."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from xml.etree.ElementTree import Element

from neuromine.databases.queries import bare_code, without_ending
from neuromine.errors import NeuromineError
from neuromine.ssas.projects.documents import decoded, text
from neuromine.ssas.projects.quoting import is_balanced, named


class Binding(NamedTuple):
    table: str
    column: str
    instead_of_null: str | None = None


class _Link(NamedTuple):
    """Each row of `table` has at most one in `other`."""

    table: str
    columns: tuple[str, ...]
    other: str
    other_columns: tuple[str, ...]


@dataclass
class View:
    """Tables and columns are the attributes of their XML elements, by their undecoded IDs."""

    data_source: str
    tables: dict[str, dict[str, str]] = field(default_factory=dict)
    columns: dict[tuple[str, str], dict[str, str]] | None = None  # None if they are not known
    links: list[_Link] = field(default_factory=list)

    @classmethod
    def of(cls, definition: Element) -> Self:
        tables = definition.findall("Schema/schema/element/complexType/choice/element[@name]")
        columns = {
            (table.attrib["name"], column.attrib["name"]): column.attrib
            for table in tables
            for column in table.iterfind("complexType/sequence/element[@name]")
        }
        by_id = {table.attrib["name"]: table.attrib for table in tables}
        source = text(definition, "DataSourceID") or "Source"
        return cls(source, by_id, columns, list(dict.fromkeys(_links(definition))))

    @classmethod
    def guessed(cls, data_source: str, tables: Sequence[tuple[str, str]], ids: set[str]) -> Self:
        """With no view, the database's tables that the designer would have given these IDs."""
        view = cls(data_source or "Source")
        for id in sorted(ids):
            wanted = decoded(id).casefold()
            fits = [t for t in tables if "_".join(t).casefold() == wanted]
            fits = fits or [t for t in tables if wanted in map(str.casefold, (t[1], f"dbo_{t[1]}"))]
            if len(fits) != 1:
                raise NeuromineError(
                    f'Its data source view, "{data_source}", is missing, and "{decoded(id)}" does '
                    "not name one table of the database. Put the .dsv file beside it."
                )
            view.tables[id] = {"DbSchemaName": fits[0][0], "DbTableName": fits[0][1]}
        return view

    def select(self, table: str, items: Mapping[str, Sequence[Binding]], notes: list[str]) -> str:
        """A row for each of `table`, with these columns. Several bindings are joined as text."""
        bindings = [binding for each in items.values() for binding in each]
        links = self._joins(table, [binding.table for binding in bindings], notes)
        if not links:
            values = {b: self._column(b.table, b.column) for b in bindings}
            return f"SELECT {_items(items, values)}\nFROM {self._relation(table)}"
        used = [(binding.table, binding.column) for binding in bindings]
        used += [(link.table, column) for link in links for column in link.columns]
        used += [(link.other, column) for link in links for column in link.other_columns]

        def part(id: str) -> str:  # a named calculation sees its own table's columns only
            own = dict.fromkeys(column for owner, column in used if owner == id)
            listed = ", ".join(f"{self._column(id, c)} AS {named(c)}" for c in own)
            return f"(SELECT {listed} FROM {self._relation(id)}) AS {named(id)}"

        values = {binding: named(binding.table, binding.column) for binding in bindings}
        lines = [f"SELECT {_items(items, values)}", f"FROM {part(table)}"]
        for link in links:
            pairs = zip(link.columns, link.other_columns, strict=True)
            on = " AND ".join(f"{named(link.table, a)} = {named(link.other, b)}" for a, b in pairs)
            lines.append(f"LEFT JOIN {part(link.other)}\n  ON {on}")
        return "\n".join(lines)

    def _joins(self, start: str, wanted: Sequence[str], notes: list[str]) -> list[_Link]:
        """The shortest chains of relationships from `start` that repeat none of its rows."""
        leaving: dict[str, list[_Link]] = {}
        for link in self.links:
            leaving.setdefault(link.table, []).append(link)
        arrivals: dict[str, _Link] = {}
        reached = [start]
        for table in reached:
            for link in leaving.get(table, ()):
                if link.other != start and link.other not in arrivals:
                    arrivals[link.other] = link
                    reached.append(link.other)
        needed = {start}
        for table in wanted:
            while table not in needed:
                if table not in arrivals:
                    raise NeuromineError(
                        f'No relationship in its data source view leads from a row of "{start}" '
                        f'to one row of "{table}".'
                    )
                needed.add(table)
                table = arrivals[table].table
        links = [link for table, link in arrivals.items() if table in needed]
        notes += [
            f"{link.table} has several relationships to {link.other}. The first is used, by "
            f"{', '.join(link.columns)}."
            for link in links
            if sum(each.other == link.other for each in leaving[link.table]) > 1
        ]
        return links

    def _relation(self, id: str) -> str:
        if (table := self.tables.get(id)) is None:
            raise NeuromineError(f'Its data source view has no table "{id}".')
        name = table.get("DbTableName") or decoded(id)
        if query := table.get("QueryDefinition"):
            return f"{_bracketed(query, name)} AS {named(name)}"
        return named(*filter(None, (table.get("DbSchemaName"), name)))

    def _column(self, table: str, id: str) -> str:
        column = {} if self.columns is None else self.columns.get((table, id))
        if column is None:
            raise NeuromineError(f'Its data source view has no column "{id}" in "{table}".')
        if expression := column.get("ComputedColumnExpression"):
            return _bracketed(expression, decoded(id))
        return named(column.get("DbColumnName") or decoded(id))


def _items(items: Mapping[str, Sequence[Binding]], values: Mapping[Binding, str]) -> str:
    listed = []
    for name, bindings in items.items():
        parts = [
            f"ISNULL({values[b]}, {b.instead_of_null})" if b.instead_of_null else values[b]
            for b in bindings
        ]
        if len(parts) > 1:
            parts = [f"CAST({part} AS nvarchar(max))" for part in parts]
        listed.append(" + '|' + ".join(parts) + f" AS {named(name)}")
    return ",\n  ".join(listed)


def _bracketed(sql: str, name: str) -> str:
    sql = without_ending(sql.replace("\r\n", "\n"), "tsql").strip()
    code = bare_code(sql, "tsql")
    if re.search(r'[;"\[]|/\*', code) or not is_balanced(code):
        raise NeuromineError(f'The SQL of "{name}" in its data source view is not one expression.')
    return f"({sql})"


def _links(view: Element) -> Iterator[_Link]:
    """The designer writes the database's foreign keys in one way, and the user's in another."""

    def columns_of(constraint: Element) -> tuple[str, tuple[str, ...]]:
        paths = [re.split("[/:@]", each.get("xpath", ""))[-1] for each in constraint] or [""]
        return paths[0], tuple(paths[1:])

    constraints = [each for each in view.iter() if each.tag in ("unique", "key")]
    keys = {each.get("name"): columns_of(each) for each in constraints}
    links = [
        _Link(*columns_of(each), *keys[each.get("refer")])
        for each in view.iter("keyref")
        if each.get("refer") in keys
    ]
    for each in view.iter("Relationship"):
        child, parent = (tuple(each.get(key, "").split()) for key in ("childkey", "parentkey"))
        links.append(_Link(each.get("child", ""), child, each.get("parent", ""), parent))
    unique = set(keys.values())
    for link in links:
        if 0 < len(link.columns) == len(link.other_columns):
            yield link
            if (link.table, link.columns) in unique:
                yield _Link(link.other, link.other_columns, link.table, link.columns)
