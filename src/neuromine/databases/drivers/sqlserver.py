"""SQL Server, through mssql-python. Written from the documentation: it has not met a server.

Rows are written by `executemany`, which sends them as arrays. The driver's bulk copy opens a
connection of its own, and so could not be part of the transaction.
"""

import re
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.values import Values, plain_type
from neuromine.databases import arrays
from neuromine.databases.connection import Name, Types
from neuromine.databases.drivers.base import (
    CELLS_PER_BATCH,
    SECONDS_TO_WAIT_FOR_A_LOCK,
    DriverDatabase,
    DriverSession,
)
from neuromine.databases.drivers.urls import parse_url
from neuromine.databases.gathering import Gatherer
from neuromine.databases.pieces import Pieces
from neuromine.databases.queries import ONLY_SELECT, bare_code, starts_as_query
from neuromine.errors import NeuromineError

# T-SQL has no read-only transaction, and needs no semicolon between statements. These words are
# reserved, so no SELECT uses one as a name. A reading session is also never committed.
_CHANGES = re.compile(
    r"(?<![a-z_@#])(?:insert|update|delete|merge(?!\s+join)|into|truncate|create|alter|drop|exec"
    r"|execute|commit|grant|revoke|deny|backup|restore|dbcc|kill|shutdown|reconfigure|writetext"
    r"|updatetext|openquery|openrowset|opendatasource)\b",
    re.I,
)
_MOST_ROWS_PER_BATCH = 8_192
_DESCRIBE = """SELECT system_type_name FROM sys.dm_exec_describe_first_result_set(?, NULL, 0)
               ORDER BY column_ordinal"""


def _text(value: str) -> str:
    """EXEC takes no sum of texts, which `literal` may give."""
    return "N'" + value.replace("'", "''") + "'"


def _as_declared(values: Values, declared: str | None) -> Values:
    values = values.cast(plain_type(values.type))
    if values.type == pa.string() and declared:
        if declared.startswith(("char", "nchar")):
            return pc.utf8_rtrim(values, " ")
        if declared == "uniqueidentifier":
            return arrays.uuids(values)
    return arrays.portable(values)[1] if pa.types.is_temporal(values.type) else values


class SQLServerSession(DriverSession):
    dialect = "tsql"
    temporary_table = "TABLE"  # its name says so
    widest_decimal = (38, 38)
    text_types, length_sql = r"nvarchar\((\d+|max)\)", "DATALENGTH({})/2"
    has_infinity = False
    own_types: ClassVar = {
        "string": "NVARCHAR(MAX)",
        "binary": "VARBINARY(MAX)",
        "uuid": "UNIQUEIDENTIFIER",
        "time": "TIME(6)",
        "timestamp": "DATETIME2(6)",
        "zoned": "DATETIMEOFFSET(6)",
    }
    default_schema_sql = "SELECT SCHEMA_NAME()"
    catalog_sql = "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES"
    lock_sql = f"""
        SET NOCOUNT ON; DECLARE @status int;
        EXEC @status = sp_getapplock 'neuromine_store', 'Exclusive', 'Session',
            {1000 * SECONDS_TO_WAIT_FOR_A_LOCK};
        SELECT CASE WHEN @status >= 0 THEN 1 ELSE 0 END"""
    unlock_sql = """IF APPLOCK_MODE('public', 'neuromine_store', 'Session') <> 'NoLock'
        EXEC sp_releaseapplock 'neuromine_store', 'Session'"""

    def begin(self) -> None:
        self.execute("SET XACT_ABORT ON")

    def execute(self, sql: str) -> None:
        """The driver returns at the first count or message, such as sp_rename's caution. An error
        that comes after it is raised only on stepping to it."""
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(sql)
            while cursor.nextset():
                pass

    def gather(self, sql: str, gatherer: Gatherer) -> Pieces:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(sql)
            while not cursor.description:
                if not cursor.nextset():
                    raise NeuromineError(ONLY_SELECT)
            n_rows = min(_MOST_ROWS_PER_BATCH, CELLS_PER_BATCH // len(cursor.description))
            with cursor.arrow_reader(n_rows) as reader:
                rows = gatherer.gather(chain([reader.schema.empty_table()], map(pa.table, reader)))
            declared: list[str | None] = []
            # Describing compiles the query a second time, and only text needs it.
            if starts_as_query(sql) and pa.string() in map(plain_type, rows.schema.types):
                declared = [row[0] for row in cursor.execute(_DESCRIBE, (sql,)).fetchall()]
        names = rows.schema.names
        if len(declared) != len(names):  # or the server could not describe it
            declared = [None] * len(names)
        return rows.map(lambda t, _: pa.table(list(map(_as_declared, t.columns, declared)), names))

    def gather_query(self, sql: str, gatherer: Gatherer) -> Pieces:
        if _CHANGES.search(bare_code(sql, self.dialect)):
            raise NeuromineError(ONLY_SELECT)
        return super().gather_query(sql, gatherer)

    def _select_into(self, name: Name, select_sql: str) -> None:
        self.execute(f"SELECT * INTO {self.quoted(*name)} FROM (\n{select_sql}\n) AS source")

    def _columns_sql(self, name: Name) -> str:
        select = _text(f"SELECT * FROM {self.quoted(*name)}")
        return (
            "SELECT name, system_type_name FROM "
            f"sys.dm_exec_describe_first_result_set({select}, NULL, 0) ORDER BY column_ordinal"
        )

    def _can_refill(self, name: Name, old: Types, draft: Name, new: Types) -> bool:
        """A rowversion, which it calls a timestamp, cannot be given a value."""
        return "timestamp" not in old.values() and super()._can_refill(name, old, draft, new)

    def _refill(self, name: Name, draft: Name, columns: Sequence[str]) -> None:
        """TRUNCATE can be rolled back, and refuses a table from which a DELETE would cascade."""
        table = self.quoted(*name)
        has_identity = f"IF OBJECTPROPERTY(OBJECT_ID({_text(table)}), 'TableHasIdentity') = 1"
        self.execute(
            f"TRUNCATE TABLE {table}; {has_identity} SET IDENTITY_INSERT {table} ON; "
            f"INSERT INTO {table} ({self.listed(columns)}) SELECT * FROM {self.quoted(*draft)}; "
            f"{has_identity} SET IDENTITY_INSERT {table} OFF"
        )

    def _rename(self, old: Name, new: str) -> None:
        self.execute(f"EXEC sp_rename {_text(self.quoted(*old))}, {_text(new)}")


def database(url: str) -> DriverDatabase:
    # URLs written for pyodbc name an ODBC driver; mssql-python has its own, and refuses another.
    parsed = parse_url(url).difference_update_query(["driver", "Driver"])
    options: dict[str, Any] = {}
    if whole := parsed.normalized_query.get("odbc_connect"):
        import mssql_python

        text = re.sub(r"(?i)(?:^|(?<=;))\s*driver\s*=[^;]*;?", "", whole[0])
        options["creator"] = lambda: mssql_python.connect(text)
    return DriverDatabase(parsed, SQLServerSession, **options)
