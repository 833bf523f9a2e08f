"""DuckDB, through its own API.

A DuckDB file admits one writing process, and even a reader shuts writers out. So the file is open
only for the length of an operation, and never other than through DuckDB: closing any other handle
on it would drop the lock.
"""

import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.values import SECONDS_PER_DAY, Values
from neuromine.databases import arrays
from neuromine.databases.cancelling import interruptible
from neuromine.databases.connection import (
    MEMORY,
    Database,
    Name,
    Session,
    brief,
    check_file_writable,
    file_location,
)
from neuromine.databases.files import is_file_name
from neuromine.databases.gathering import UNLIMITED, Gatherer
from neuromine.databases.pieces import Pieces, as_pieces
from neuromine.databases.queries import ONLY_SELECT
from neuromine.errors import NeuromineError
from neuromine.memory import Budget

SECONDS_TO_WAIT_FOR_A_LOCK = 10.0
# The file's lock keeps out other processes. Threads share it, and their transactions would clash.
_ONE_WRITER = threading.RLock()
_CELLS_PER_BATCH, _ROWS_OF_TEXT_PER_BATCH = 2_000_000, 16_384
_OF_ANY_LENGTH = {"varchar", "blob", "list", "array", "map", "struct", "union"}
_LEAST_MEMORY, _BYTES_TO_WRITE_A_COLUMN = 256 * 10**6, 2 * 10**6


class DuckSession(Session):
    dialect = "duckdb"
    catalog_sql = """SELECT table_schema, table_name, table_type FROM information_schema.tables
                     WHERE table_catalog = current_database()"""
    delete_triggers_sql = """
        SELECT trigger_name FROM duckdb_triggers() WHERE database_name = current_database()
        AND schema_name = {schema} AND table_name = {table} AND event_manipulation = 'DELETE'"""

    def __init__(self, connection: duckdb.DuckDBPyConnection, in_memory: bool) -> None:
        self._connection, self._in_memory = connection, in_memory
        self._parsed = cache(connection.extract_statements)

    def repeat(self, sql: str) -> None:
        """It keeps no plan, but parsing is a fifth of the cost."""
        self._connection.execute(self._parsed(sql)[0])

    def row(self, sql: str) -> list[Any]:
        return [cell for row in self._connection.execute(sql).fetchall()[:1] for cell in row]

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    def read(self, sql: str) -> pa.Table:
        relation = self._connection.sql(sql)
        return _typed(relation.to_arrow_table(), [type.id for type in relation.types])

    def gather(self, sql: str, gatherer: Gatherer) -> Pieces:
        if gatherer is UNLIMITED:
            return Pieces.of(self.read(sql))
        if not gatherer.budget.given:
            # Some queries cannot spill. Unless the user set a budget, they may have more.
            with (
                suppress(duckdb.OutOfMemoryException),
                self._connection.cursor() as trial,
                interruptible(trial.interrupt),
            ):
                return _begun(trial, False, self._in_memory)._streamed(sql, gatherer, capped=True)
        return self._streamed(sql, gatherer, capped=gatherer.budget.given)

    def _streamed(self, sql: str, gatherer: Gatherer, *, capped: bool) -> Pieces:
        with self._capped(gatherer.budget) if capped else nullcontext():
            relation = self._connection.sql(sql)
            declared = [type.id for type in relation.types]
            n_rows = _CELLS_PER_BATCH // len(declared)
            if _OF_ANY_LENGTH.intersection(declared):
                n_rows = min(n_rows, _ROWS_OF_TEXT_PER_BATCH)
            with relation.to_arrow_reader(n_rows) as reader:
                tables = chain([reader.schema.empty_table()], _tables(reader))
                return gatherer.gather(_typed(table, declared) for table in tables)

    @contextmanager
    def writing_within(self, budget: Budget, n_columns: int) -> Iterator[None]:
        with self._capped(budget, n_columns * _BYTES_TO_WRITE_A_COLUMN):
            yield
            self._connection.commit()
            if not self._in_memory:  # closing would do it, with no cap
                with suppress(duckdb.TransactionException):
                    self.execute("CHECKPOINT")
            self._connection.begin()

    @contextmanager
    def _capped(self, budget: Budget, least: int = 0) -> Iterator[None]:
        """Left alone, DuckDB keeps what it reads and writes until it has most of the memory."""
        if self._in_memory:
            yield
            return
        most = max(_LEAST_MEMORY, least, budget.total // 3)
        [before] = self.row("SELECT current_setting('memory_limit')")
        with self._connection.cursor() as setting:  # the transaction may fail
            with suppress(duckdb.Error):  # another connection has more in use, or forbids it
                setting.execute(f"SET memory_limit = '{most}B'")
            changed = self.row("SELECT current_setting('memory_limit')") != [before]
            try:
                yield
            finally:
                if changed:
                    with suppress(duckdb.Error):
                        setting.execute(f"SET memory_limit = '{before}'")

    def gather_query(self, sql: str, gatherer: Gatherer) -> Pieces:
        statements = self._connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise NeuromineError(ONLY_SELECT)
        with self._connection.cursor() as reading, interruptible(reading.interrupt):
            # A WITH may yet hold a DELETE.
            return _begun(reading, False, self._in_memory).gather(sql, gatherer)

    def write(self, name: Name, rows: pa.Table | Pieces) -> None:
        def build(draft: Name) -> None:
            pieces = as_pieces(rows).read()
            with self._registered(next(pieces)) as select:
                self._select_into(draft, select)
            for piece in pieces:  # a registered table would be held until the commit
                self._connection.from_arrow(piece).insert_into(self.quoted(*draft))

        self._replace(name, build)

    def _append(self, name: Name, rows: pa.Table) -> None:
        with self._registered(rows) as select:
            self.execute(f"INSERT INTO {self.quoted(*name)} BY NAME {select}")

    def _columns_sql(self, name: Name) -> str:
        return f"DESCRIBE {self.quoted(*name)}"

    def _indexes(self, name: Name) -> list[str]:
        schema, table = map(self.literal, name)
        return self._texts(
            "SELECT sql FROM duckdb_indexes() WHERE database_name = current_database() "
            f"AND schema_name = {schema} AND table_name = {table}"
        )[0]

    def write_temporary(self, name: str, rows: pa.Table) -> None:
        with self._registered(rows) as select:
            self.execute(f"CREATE TEMP TABLE {self.quoted(name)} AS {select}")

    def commit(self) -> None:
        self._connection.commit().begin()

    @contextmanager
    def _registered(self, rows: pa.Table) -> Iterator[str]:
        self._connection.register("neuromine_incoming", rows)
        yield "SELECT * FROM neuromine_incoming"
        self._connection.unregister("neuromine_incoming")


def _begun(connection: duckdb.DuckDBPyConnection, write: bool, in_memory: bool) -> DuckSession:
    # In Jupyter without ipywidgets the bar is off already, and DuckDB refuses to set it at all.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    connection.execute(
        "SET autoinstall_known_extensions = false; "
        "SET python_enable_replacements = false; BEGIN TRANSACTION" + " READ ONLY" * (not write)
    )
    return DuckSession(connection, in_memory)


def _tables(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """A failure after the first rows comes through Arrow, as text."""
    try:
        yield from (pa.Table.from_batches([batch]) for batch in reader)
    except (OSError, pa.ArrowException) as error:
        if "interrupt" in str(error).lower()[:30]:
            raise KeyboardInterrupt from None
        kind = duckdb.OutOfMemoryException if "Out of Memory" in str(error) else duckdb.Error
        raise kind(str(error)) from None


def _typed(table: pa.Table, declared: Sequence[str]) -> pa.Table:
    return pa.table(list(map(_as_declared, table.columns, declared)), table.schema.names)


def _as_declared(values: Values, declared: str) -> Values:
    """The types that the other engines give."""
    if declared == "uuid" and values.type == pa.string():
        return arrays.uuids(values)
    if declared == "interval":
        return arrays.mapped(values, _microseconds, arrays.DURATION)
    if declared == "date" or declared.startswith("timestamp"):
        # An infinite moment arrives as the largest number, or its negative. SQL takes it for NULL.
        bits = values.type.bit_width
        ticks = values.cast(pa.int32() if bits == 32 else pa.int64())
        values = pc.if_else(pc.equal(pc.abs(ticks), 2 ** (bits - 1) - 1), None, values)
    return values.cast(arrays.UTC_MOMENT) if declared == "timestamp with time zone" else values


def _microseconds(span: pa.MonthDayNano) -> int:
    """As the engine's own `epoch` counts: a year has 365.25 days, and any other month 30."""
    years = int(span.months / 12)
    days = 365.25 * years + 30 * (span.months - 12 * years) + span.days
    return int(days * SECONDS_PER_DAY) * 10**6 + span.nanoseconds // 1000


class DuckDatabase(Database):
    dialect = DuckSession.dialect

    def __init__(self, location: str) -> None:
        self.location = file_location(location)
        self._memory = duckdb.connect(MEMORY) if location == MEMORY else None
        if self._memory:
            # Its threads may hold Python's arrays, and abort if they free one during shutdown.
            weakref.finalize(self, self._memory.close)

    def __str__(self) -> str:
        return self.location

    def close(self) -> None:
        if self._memory:
            self._memory.close()

    def check_writable(self) -> None:
        check_file_writable(self.location)

    @contextmanager
    def session(self, write: bool = False) -> Iterator[Session]:
        try:
            with (
                _ONE_WRITER if write else nullcontext(),
                self._connect(write) as connection,
                interruptible(connection.interrupt, write=write),
            ):
                yield _begun(connection, write, self._memory is not None)
                connection.commit()
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            reason = str(error).partition("\n\nLINE ")[0]
            raise NeuromineError(f"{self}: {brief(reason)}") from error

    def _connect(self, write: bool) -> duckdb.DuckDBPyConnection:
        if self._memory:
            return self._memory.cursor()
        if not write and not Path(self.location).exists():
            return duckdb.connect(MEMORY)
        if is_file_name(self.location):  # DuckDB would open it as a view, and save nothing
            raise NeuromineError(f"{self} is data, not a DuckDB database. Give it as the source.")
        give_up, read_only = time.monotonic() + SECONDS_TO_WAIT_FOR_A_LOCK, not write
        while True:
            try:
                return duckdb.connect(self.location, read_only=read_only)
            except (duckdb.IOException, duckdb.ConnectionException) as error:
                # This process may have it open already, and then both must be opened alike.
                held_here = isinstance(error, duckdb.ConnectionException)
                if not held_here and "Could not set lock" not in str(error):
                    raise
                if time.monotonic() > give_up:
                    raise NeuromineError(
                        f"{self} has been in use for {SECONDS_TO_WAIT_FOR_A_LOCK:g} s, and DuckDB "
                        f"admits one program at a time. Close the other and try again. ({error})"
                    ) from error
                read_only = not (write or (held_here and read_only))
                time.sleep(0.02)
