"""SQLite. A column may hold anything, so its declared type counts only if every value fits it."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import ClassVar
from urllib.parse import parse_qs

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from neuromine.cases.values import EXACT_IN_FLOAT, Values
from neuromine.databases import arrays
from neuromine.databases.connection import (
    MEMORY,
    USE_ANOTHER_STORE,
    Name,
    check_file_writable,
    file_location,
)
from neuromine.databases.drivers import base
from neuromine.databases.drivers.base import DriverDatabase, DriverSession, fetched
from neuromine.databases.gathering import Gatherer
from neuromine.databases.pieces import Pieces
from neuromine.databases.queries import ONLY_SELECT, one_select, starts_as_query
from neuromine.errors import NeuromineError

_ROWS_TO_TYPE_BY = 100
# The first pattern that a declared type matches gives the types to try, in order.
_DECLARED: dict[str, tuple[pa.DataType, ...]] = {
    r"^BOOL": (pa.bool_(),),
    r"^TIMESTAMP(TZ|.* WITH TIME ZONE)": (arrays.UTC_MOMENT, arrays.NAIVE_MOMENT),
    r"^(DATETIME|TIMESTAMP)": (arrays.NAIVE_MOMENT, arrays.UTC_MOMENT),
    r"^DATE$": (pa.date32(), arrays.NAIVE_MOMENT, arrays.UTC_MOMENT),
    r"^TIME": (arrays.TIME,),
    r"^UUID$": (pa.uuid(),),
    r"INT": (pa.int64(),),
    r"CHAR|CLOB|TEXT": (pa.string(),),
    r"BLOB": (pa.binary(),),
    r"REAL|FLOA|DOUB|NUM|DEC": (pa.float64(),),
}


def _as_declared(declared: str, parts: Sequence[Values]) -> Values:
    values = arrays.joined(parts)
    types = next((types for key, types in _DECLARED.items() if re.search(key, declared)), ())
    if size := re.fullmatch(r"(?:DECIMAL|NUMERIC)\w* ?\( *(\d+) *(?:, *(\d+) *)?\)", declared):
        types = (arrays.decimal_type(max(1, int(size[1])), int(size[2] or 0)),)
    for type in types:
        if pa.types.is_null(values.type):
            return pa.nulls(len(values), type)
        with suppress(ValueError, pa.ArrowException):
            return _converted(values, type)
    return values


def _converted(values: Values, type: pa.DataType) -> Values:
    """Raises if a value does not fit. Nothing is guessed: a number in a DATE stays a number."""
    if pa.types.is_decimal(type):
        return values.cast(pa.string()).cast(type)
    if type == pa.bool_() and values.type == pa.int64():
        return arrays.booleans_if_all_are(values)
    if values.type != pa.string():
        return values
    if type == pa.uuid():
        return arrays.uuids(values)
    if type == arrays.TIME:
        return arrays.times(values)
    return values.cast(type) if pa.types.is_temporal(type) else values


def _survives_floats(decimals: Values) -> bool:
    with suppress(pa.ArrowInvalid):
        floats = decimals.cast(pa.string()).cast(pa.float64())
        return floats.cast(pa.string()).cast(decimals.type).equals(decimals) and all(
            abs(end or 0) < EXACT_IN_FLOAT for end in pc.min_max(floats).as_py().values()
        )
    return False


class SQLiteSession(DriverSession):
    dialect = "sqlite"
    own_types: ClassVar = {"zoned": "TIMESTAMPTZ"}
    text_types, length_sql = r"text|n?varchar ?(\(\d+\))?", "LENGTH({})"
    default_schema_sql = "SELECT 'main'"
    catalog_sql = r"""
        SELECT 'main', name, type FROM sqlite_master
        WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"""
    referrers_sql = """
        SELECT DISTINCT name FROM sqlite_master, pragma_foreign_key_list(name, 'main')
        WHERE type = 'table' AND "table" = {table} COLLATE NOCASE AND name <> {table}"""
    # Only a trigger's text tells its event. In its body, DELETE is followed by FROM.
    delete_triggers_sql = """
        SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = {table} COLLATE NOCASE
        AND replace(upper(sql), 'DELETE FROM', '') GLOB '*[^A-Z0-9_]DELETE[^A-Z0-9_]*'"""

    def begin(self) -> None:
        # Otherwise RENAME fails on any view of the table that is being replaced.
        self.execute("PRAGMA legacy_alter_table = ON")
        self.execute("BEGIN IMMEDIATE" if self._writing else "BEGIN")

    def interrupt(self) -> None:
        self._connection.interrupt()

    def gather(self, sql: str, gatherer: Gatherer) -> Pieces:
        declared = self._declared(sql) if starts_as_query(sql) else []
        with closing(self._connection.execute(sql)) as cursor:
            rows = gatherer.gather(fetched(cursor))
        names = rows.schema.names
        types = [type.upper() for _, type in declared] or [""] * len(names)
        return rows.finished(names, [partial(_as_declared, type) for type in types])

    def gather_query(self, sql: str, gatherer: Gatherer) -> Pieces:
        try:
            return self.gather(one_select(sql, self.dialect), gatherer)
        except sqlite3.OperationalError as error:
            # `gather` first makes a view of it, and a view can be nothing but a SELECT.
            if re.match('near "(insert|update|delete|replace)"', str(error), re.I):
                raise NeuromineError(ONLY_SELECT) from None
            raise

    def schema_of(self, relation_sql: str) -> pa.Schema:
        return self.read(f"SELECT * FROM {relation_sql} LIMIT {_ROWS_TO_TYPE_BY}").schema

    def _declared(self, select_sql: str) -> list[tuple[str, str]]:
        """Each column's name and declared type, which Python's driver shows only for a view."""
        self.execute(f"CREATE TEMP VIEW neuromine_described AS\n{select_sql}")
        try:
            found = self._connection.execute("PRAGMA temp.table_info(neuromine_described)")
            return [(column[1], column[2]) for column in found]
        finally:
            self.execute("DROP VIEW temp.neuromine_described")

    def _select_into(self, name: Name, select_sql: str) -> None:
        # CREATE TABLE AS would forget which columns are dates and Booleans.
        columns, types = zip(*self._declared(select_sql), strict=True)
        self._create_with(name, columns, types)
        self.execute(f"INSERT INTO {self.quoted(*name)}\n{select_sql}")

    def _columns_sql(self, name: Name) -> str:
        """Whatever they are called, it has one type of whole number and one of float."""
        return (
            "SELECT name, CASE WHEN type LIKE '%int%' THEN 'integer' "
            "WHEN type LIKE 'doub%' OR type LIKE 'floa%' THEN 'real' ELSE lower(type) END "
            f"FROM pragma_table_info({self.literal(name[-1])}, 'main')"
        )

    def _indexes(self, name: Name) -> list[str]:
        return self._texts(
            "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL "
            f"AND tbl_name = {self.literal(name[-1])}"
        )[0]

    def _sql_type(self, values: Values) -> str:
        type = super()._sql_type(values)
        # SQLite turns a DECIMAL's values into floats, unless its type's name holds TEXT.
        if type.startswith("DECIMAL") and not _survives_floats(arrays.portable(values)[1]):
            return type.replace("DECIMAL", "DECIMAL_TEXT")
        return type

    def _sendable(self, kind: str, values: Values) -> Values:
        if kind in ("decimal", "date", "time", "timestamp", "zoned"):
            spell = "{:f}".format if kind == "decimal" else str
            return arrays.mapped(values, spell, pa.string())
        return super()._sendable(kind, values)


class _Connection(sqlite3.Connection):
    def create_function(self, *_: object, **__: object) -> None:
        """SQLAlchemy would put Python's floor in the place of SQLite's, and that fails on NULL."""


class SQLiteDatabase(DriverDatabase):
    def __init__(self, path: str, options: str = "") -> None:
        """`options` is a URL's query, of which `mode=ro` counts."""
        self.location = file_location(path.removeprefix("file:"))
        self._read_only = parse_qs(options).get("mode") == ["ro"]
        if self.location == MEMORY:  # it lasts as long as its one connection
            pool = {"poolclass": sa.StaticPool, "pool_reset_on_return": "rollback"}
        else:
            pool = {}
        super().__init__(sa.make_url("sqlite://"), SQLiteSession, creator=self._open, **pool)

    def __str__(self) -> str:
        return self.location

    def check_writable(self) -> None:
        check_file_writable(self.location)
        if self._read_only:
            raise NeuromineError(f"{self} cannot be written: it has mode=ro. {USE_ANOTHER_STORE}")

    def _connect(self, write: bool) -> sa.PoolProxiedConnection:
        path = Path(self.location)
        if write and not self._read_only and self.location != MEMORY and not path.exists():
            self._connecting(lambda: sqlite3.connect(path).close())
        return super()._connect(write)

    def _open(self) -> sqlite3.Connection:
        path, target = Path(self.location), MEMORY
        if self.location != MEMORY and (path.exists() or self._read_only):
            # Even a reader asks for rw, as it may have to roll back what a killed writer left.
            target = f"{path.as_uri()}?mode={'ro' if self._read_only else 'rw'}"
        return sqlite3.connect(
            target,
            timeout=base.SECONDS_TO_WAIT_FOR_A_LOCK,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
            factory=_Connection,
        )
