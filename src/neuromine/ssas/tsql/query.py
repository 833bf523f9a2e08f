"""Parse a T-SQL query, and find its tables and columns in a database, in any case."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from neuromine.databases.connection import Session, brief
from neuromine.databases.queries import ONLY_SELECT, bare_code
from neuromine.databases.user_tables import first_match, user_tables
from neuromine.errors import NeuromineError, suggestion
from neuromine.ssas.tsql.dates import mark_date_functions
from neuromine.ssas.tsql.meanings import casts_to_date, joins_text, typed, written

logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # we raise; it need not print
# sqlglot raises all of these when a function that it knows has the wrong arguments.
_FAILURES = (SqlglotError, ValueError, LookupError, AttributeError, TypeError)
_TYPES = {
    pa.types.is_boolean: "BOOLEAN",
    pa.types.is_integer: "BIGINT",
    pa.types.is_floating: "DOUBLE",
    pa.types.is_decimal: "DECIMAL",
    pa.types.is_string: "VARCHAR",
    pa.types.is_large_string: "VARCHAR",
    pa.types.is_date: "DATE",
    pa.types.is_timestamp: "DATETIME",
}


class NotTSQLError(NeuromineError):
    """The text cannot be read as T-SQL at all."""


def translate(text: str, session: Session) -> tuple[str, list[str]]:
    """The query in the session's dialect, and the names of its columns."""
    dialect = "postgres" if session.dialect == "postgresql" else session.dialect
    with _as_our_errors():
        query = _Query(text, session)
        names = [query.spellings.get(each, each) for each in query.tree.named_selects]
        query.spell_as_stored()
        return written(query.tree, dialect), names


def would_be_misread(text: str, session: Session) -> bool:
    """Whether this is sound T-SQL, to which the engine could give another meaning."""
    try:
        with _as_our_errors():
            query = _Query(text, session)
    except NeuromineError:
        return False
    quote = {"duckdb": "[", "mysql": '"'}.get(session.dialect)
    return quote in query.quotes or any(
        joins_text(node) or (session.dialect == "sqlite" and casts_to_date(node))
        for node in query.tree.walk()
    )


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise NotTSQLError("The query is nested too deeply to be translated.") from None
    except NeuromineError:
        raise
    except _FAILURES as error:
        raise NeuromineError(f"The T-SQL cannot be translated: {brief(str(error))}") from None


def _with_plain_money(text: str) -> str:
    """$5 as 5.0, as sqlglot would take it for a column."""
    code = bare_code(text, "tsql")

    def plain(amount: re.Match[str]) -> str:
        quoted = code[amount.start()] != "$"
        return amount[0] if quoted else f"{amount[1] or 0}.{amount[2] or 0}"

    return re.sub(r"(?<![\w$@#])\$(?=\.?\d)(\d*)(?:\.(\d*))?", plain, text)


def _parse(text: str) -> exp.Query:
    try:
        dialect = Dialect.get_or_raise("tsql")
        tokens = dialect.tokenize(text)
        mark_date_functions(tokens)
        statements = [each for each in dialect.parser().parse(tokens, text) if each]
    except _FAILURES as error:
        found = error.errors[0] if isinstance(error, ParseError) and error.errors else {}
        place = f', at "{found["highlight"]}" in its line {found["line"]}' if found else ""
        raise NotTSQLError(f"Nor can the query be read as T-SQL{place}.") from None
    statements = [each for each in statements if not isinstance(each, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(tree := statements[0].unnest(), exp.Query):
        raise NeuromineError(ONLY_SELECT)
    if tree.find(exp.Into, exp.Insert, exp.Update, exp.Delete, exp.Merge):
        raise NeuromineError(ONLY_SELECT)
    return tree


class _Query:
    """A tree in which all names are in lower case, and each column has its table and its type."""

    def __init__(self, text: str, session: Session) -> None:
        text = _with_plain_money(text)
        self._session, tree = session, _parse(text)
        self._stored: dict[str, tuple[tuple[str, str], dict[str, pa.Field]]] = {}
        self.quotes = {text[c.this.meta.get("start", 0)] for c in tree.find_all(exp.Column)}
        named = [*tree.find_all(exp.Column), *tree.find_all(exp.Alias), *tree.selects]
        self.spellings = {each.alias_or_name.lower(): each.alias_or_name for each in named}
        for name in tree.find_all(exp.Identifier):
            name.set("this", name.name.lower() if not _names_table(name) else name.name)
        for column in tree.find_all(exp.Column):
            column.set("db", None)
            column.set("catalog", None)
        self._find_tables(tree)
        types = {
            key: {name: _type_of(field.type) for name, field in fields.items()}
            for key, (_, fields) in self._stored.items()
        }
        schema = MappingSchema(dict(types), normalize=False)
        self._check_columns(tree)
        tree = qualify(tree, dialect="tsql", schema=schema, expand_alias_refs=False)
        self.tree = typed(tree, schema)

    def _find_tables(self, tree: exp.Query) -> None:
        """Each table gets a key for its name, as two schemas may have tables of one name."""
        catalog, path = self._session.tables(), self._session.search_path()
        own = {cte.alias for cte in tree.find_all(exp.CTE)}
        for table in list(tree.find_all(exp.Table)):
            if not isinstance(table.this, exp.Identifier):
                raise NotTSQLError(f"{brief(table.sql('tsql'), 80)} is not a table or a view.")
            table.set("hints", None)
            if not table.db and table.name.lower() in own:
                table.this.set("this", table.name.lower())
                continue
            name = self._stored_name(table, catalog, path)
            columns = self._session.schema_of(self._session.quoted(*name))
            key = f"table {len(self._stored)}"
            self._stored[key] = name, {field.name.lower(): field for field in columns}
            self.spellings = {f.name.lower(): f.name for f in columns} | self.spellings
            if not table.alias:
                table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name.lower())))
            table.set("this", exp.to_identifier(key))
            table.set("db", None)
            table.set("catalog", None)

    def _stored_name(
        self, table: exp.Table, catalog: list[tuple[str, str]], path: list[str]
    ) -> tuple[str, str]:
        """A schema that the database lacks, as it may dbo, stands for the search path."""
        schemas = [table.db] if table.db in {schema.lower() for schema, _ in catalog} else path
        if found := first_match([(schema, table.name) for schema in schemas], catalog):
            return found
        name = ".".join(filter(None, (table.db, table.name)))
        hint = suggestion(table.name, user_tables(self._session))
        elsewhere = [schema for schema, each in catalog if each.lower() == table.name.lower()]
        if elsewhere and schemas is path and self._session.dialect == "postgresql":
            hint = f' There is one in "{elsewhere[0]}": add that schema to the search_path.'
        raise NeuromineError(f'The database has no table "{name}".{hint}')

    def _check_columns(self, tree: exp.Query) -> None:
        """The usual mistake, in better words than sqlglot's."""
        stored = {n: f.name for _, fields in self._stored.values() for n, f in fields.items()}
        known = {*stored, *(each.alias for each in tree.find_all(exp.Alias))}
        known |= {c.name for alias in tree.find_all(exp.TableAlias) for c in alias.columns}
        for column in tree.find_all(exp.Column):
            if not column.is_star and column.name not in known:
                name = self.spellings[column.name]
                tables = ", ".join(dict.fromkeys(t for (_, t), _ in self._stored.values()))
                raise NeuromineError(
                    f'There is no column "{name}" in {tables or "the query"}.'
                    + suggestion(name, stored.values())
                )

    def spell_as_stored(self) -> None:
        for scope in traverse_scope(self.tree):
            for column in scope.columns:
                source = scope.sources.get(column.table)
                if isinstance(source, exp.Table) and source.name in self._stored:
                    field = self._stored[source.name][1].get(column.name)
                    column.this.set("this", field.name if field else column.name)
        for table in self.tree.find_all(exp.Table):
            if table.name in self._stored:
                schema, name = self._stored[table.name][0]
                table.set("db", exp.to_identifier(schema))
                table.set("this", exp.to_identifier(name))


def _names_table(name: exp.Identifier) -> bool:
    return isinstance(name.parent, exp.Table) and name.arg_key == "this"


def _type_of(type: pa.DataType) -> str:
    return next((name for fits, name in _TYPES.items() if fits(type)), "UNKNOWN")
