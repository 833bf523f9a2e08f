"""PostgreSQL, through psycopg. Rows travel both ways by COPY, as CSV in and out of Arrow."""

import io
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, ClassVar

import psycopg
import pyarrow as pa
from psycopg import pq
from pyarrow import csv

from neuromine.cases.values import Values
from neuromine.databases import arrays
from neuromine.databases.connection import Name
from neuromine.databases.drivers.base import DriverDatabase, fetched
from neuromine.databases.drivers.postgresql_replacing import ReplacingSession
from neuromine.databases.drivers.postgresql_types import Transfer, transfer_of
from neuromine.databases.drivers.urls import parse_url
from neuromine.databases.gathering import Gatherer
from neuromine.databases.pieces import Pieces, of_whole
from neuromine.databases.queries import ONLY_SELECT, starts_as_query, without_ending
from neuromine.databases.schema import STORE_LOCK_NUMBER
from neuromine.errors import NeuromineError

BYTES_PER_BATCH = 4 << 20
_LONGEST_NAME = 63


class PostgreSQLSession(ReplacingSession):
    dialect = "postgresql"
    store_elsewhere = (
        "To keep the models in a schema of your own, put it first on the search path: end the URL "
        "with ?options=-csearch_path=SCHEMA,public. Or keep them in another database, with --store."
    )
    own_types: ClassVar = {"duration": "INTERVAL"}
    text_types = r"text|character varying(\(\d+\))?"
    lock_sql = f"SELECT 1 FROM pg_advisory_xact_lock({STORE_LOCK_NUMBER})"
    catalog_sql = """
        SELECT nspname, relname, CASE WHEN relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname !~ '^(pg_|information_schema$)'"""

    def begin(self) -> None:
        # A reader sees one moment. A writer must see what was saved while it waited for the lock.
        mode = "READ COMMITTED" if self._writing else "REPEATABLE READ, READ ONLY"
        self.execute(
            f"SET TRANSACTION ISOLATION LEVEL {mode}; "
            "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3"
        )

    @staticmethod
    def explain(error: Exception) -> str:
        if not isinstance(error, psycopg.Error) or not error.diag.message_primary:
            return " ".join(str(error).split())
        told = (error.diag.message_primary, error.diag.message_detail, error.diag.message_hint)
        return ". ".join(part.rstrip(".") for part in told if part)

    def interrupt(self) -> None:
        self._connection.cancel_safe()

    def search_path(self) -> list[str]:
        return self.read("SELECT unnest(current_schemas(false))")[0].to_pylist()

    def gather(self, sql: str, gatherer: Gatherer) -> Pieces:
        if not starts_as_query(sql):  # EXPLAIN or SHOW, which COPY does not take
            rows = gatherer.gather(fetched(self._connection.execute(sql)))
            return rows.finished(rows.schema.names, [arrays.joined] * len(rows.schema))
        names, transfers = self._describe(sql)
        if not names:
            raise NeuromineError(ONLY_SELECT)
        aliases = [f"c{number}" for number in range(len(names))]
        types = {alias: how.type for alias, how in zip(aliases, transfers, strict=True)}
        wanted = ", ".join(how.sql.format(a) for a, how in zip(aliases, transfers, strict=True))
        header = ",".join(aliases)
        source = f"(\n{without_ending(sql, self.dialect)}\n) AS source ({header})"
        statement = f"COPY (SELECT {wanted} FROM {source}) TO STDOUT (FORMAT csv)"
        with closing(self._copied(statement)) as batches:
            rows = gatherer.gather(_parsed(f"{header}\n".encode() + b, types) for b in batches)
        return rows.finished(names, [of_whole(how.finish) for how in transfers])

    def schema_of(self, relation_sql: str) -> pa.Schema:
        # Describing does not plan the query, which for a large model takes a while.
        names, transfers = self._describe(f"SELECT * FROM {relation_sql} AS source")
        return pa.table([how.finish(pa.array([], how.type)) for how in transfers], names).schema

    def _describe(self, sql: str) -> tuple[list[str], list[Transfer]]:
        server = self._connection.pgconn
        _checked(server.prepare(b"", sql.encode()))
        result = _checked(server.describe_prepared(b""))
        numbers = range(result.nfields)
        names = [result.fname(number).decode() for number in numbers]
        return names, [transfer_of(result.ftype(n), result.fmod(n)) for n in numbers]

    def _copied(self, statement: str) -> Generator[bytearray]:
        """Whole lines of COPY's output, in one batch at least."""
        batch = bytearray()
        with self._connection.cursor() as cursor, cursor.copy(statement) as copy:
            take = self._connection.pgconn.get_copy_data
            while True:
                # psycopg's own loop costs more per row than all the rest. So it only does the
                # waiting, which Ctrl-C can interrupt, and rows that have arrived are taken here.
                size, line = take(1)
                if size < 0:
                    while result := self._connection.pgconn.get_result():
                        failure = result
                    _checked(failure)
                    break
                if not size and not (line := copy.read()):
                    break
                batch += line
                if len(batch) > BYTES_PER_BATCH:
                    yield batch
                    batch = bytearray()
        yield batch

    def row(self, sql: str) -> list[Any]:
        return [*(self._connection.execute(sql).fetchone() or ())]

    def repeat(self, sql: str) -> None:
        if sql not in self._prepared:
            self._prepared[sql] = name = f"neuromine_{len(self._prepared)}"
            self.execute(f"PREPARE {name} AS {sql}")
        self.execute(f"EXECUTE {self._prepared[sql]}")

    @cached_property
    def _prepared(self) -> dict[str, str]:
        return {}

    def _create_with(
        self, name: Name, columns: Sequence[str], types: Sequence[str], kind: str = "TABLE"
    ) -> None:
        _refuse_long(columns)
        super()._create_with(name, columns, types, kind)

    def _replace(self, name: Name, build: Callable[[Name], None]) -> None:
        _refuse_long(name)
        super()._replace(name, build)

    def _sendable(self, kind: str, values: Values) -> Values:
        if kind == "binary":
            return arrays.mapped(values, lambda data: "\\x" + data.hex(), pa.string())
        if kind == "duration":
            return arrays.mapped(values.cast(pa.int64()), _as_clock, pa.string())
        return values

    def _send(self, target: str, columns: Sequence[Values]) -> None:
        text = io.BytesIO()
        rows = pa.table(columns, [""] * len(columns))
        csv.write_csv(rows, text, csv.WriteOptions(include_header=False))
        statement = f"COPY {target} FROM STDIN (FORMAT csv)"
        with self._connection.cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(text.getvalue())


def _as_clock(microseconds: int) -> str:
    """Before version 15, a count of microseconds may not pass 35 minutes."""
    seconds, fraction = divmod(abs(microseconds), 10**6)
    clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
    return "-" * (microseconds < 0) + clock


def _checked(result: Any) -> Any:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result


def _parsed(text: bytes, types: dict[str, pa.DataType]) -> pa.Table:
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            true_values=["t"],
            false_values=["f"],
            null_values=[""],  # empty text is quoted
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _refuse_long(names: Sequence[str]) -> None:
    for name in names:
        if len(name.encode()) > _LONGEST_NAME:
            raise NeuromineError(
                f'PostgreSQL would cut the name "{name}" to {_LONGEST_NAME} bytes. Shorten it.'
            )


def database(url: str) -> DriverDatabase:
    options = {"client_encoding": "utf8", "prepare_threshold": None}
    return DriverDatabase(
        parse_url(url), PostgreSQLSession, connect_args=options, use_native_hstore=False
    )
