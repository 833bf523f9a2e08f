"""DuckDB, through its own API.

A DuckDB file admits one writing process, and even a reader shuts writers out. So the file is open
only for the length of an operation, and never other than through DuckDB: closing any other handle
on it would drop the lock.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from neuromine.databases.files import is_file_name
from neuromine.databases.schema import Table
from neuromine.errors import NeuromineError

MEMORY = ":memory:"
SECONDS_TO_WAIT_FOR_A_LOCK = 10.0
_SQL_TYPES = {"int32": "INTEGER", "int64": "BIGINT", "double": "DOUBLE", "string": "VARCHAR"}


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


class Session:
    """One transaction."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    def read(self, sql: str) -> pa.Table:
        return self._connection.sql(sql).to_arrow_table()

    def read_query(self, sql: str) -> pa.Table:
        """The result of a user's SQL, which may only read."""
        statements = self._connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise NeuromineError("A source may be one SELECT, and nothing that changes data.")
        return self.read(sql)

    def default_schema(self) -> str:
        return str(self._connection.execute("SELECT current_schema()").fetchall()[0][0])

    def tables(self) -> list[tuple[str, str]]:
        """The schema and name of each table and view."""
        return self._connection.execute(
            "SELECT table_schema, table_name FROM information_schema.tables "
            "WHERE table_catalog = current_database() ORDER BY ALL"
        ).fetchall()

    def create(self, table: Table) -> None:
        # No foreign keys: in DuckDB they would stop a model being dropped in one transaction.
        parts = [
            f"{quoted(name)} {_SQL_TYPES.get(str(type), 'TIMESTAMP')}"
            + " NOT NULL" * (name not in table.optional)
            for name, type in table.columns.items()
        ]
        parts += [f"PRIMARY KEY ({', '.join(map(quoted, table.key))})"] * bool(table.key)
        self.execute(f"CREATE TABLE {quoted(table.name)} ({', '.join(parts)})")

    def insert(self, table: Table, rows: pa.Table) -> None:
        self._from_rows(f"INSERT INTO {quoted(table.name)} BY NAME", rows)

    def write(self, name: Sequence[str], rows: pa.Table) -> None:
        self._from_rows(f"CREATE OR REPLACE TABLE {quoted(*name)} AS", rows)

    def _from_rows(self, statement: str, rows: pa.Table) -> None:
        self._connection.register("neuromine_incoming", rows)
        self.execute(f"{statement} SELECT * FROM neuromine_incoming")
        self._connection.unregister("neuromine_incoming")


class DuckDatabase:
    def __init__(self, location: str) -> None:
        self.location = (
            location if location == MEMORY else str(Path(location).expanduser().absolute())
        )
        self._memory = duckdb.connect(MEMORY) if location == MEMORY else None

    def __str__(self) -> str:
        return self.location

    def close(self) -> None:
        if self._memory:
            self._memory.close()

    def check_writable(self) -> None:
        path = Path(self.location)
        if not self._memory and not os.access(path if path.exists() else path.parent, os.W_OK):
            raise NeuromineError(
                f"{self} cannot be written: it is read-only, or its folder does not exist. "
                "Keep the models elsewhere with --store."
            )

    @contextmanager
    def session(self, write: bool = False) -> Iterator[Session]:
        """A transaction that commits if its block ends well. Reading never creates the file."""
        try:
            with self._connect(write) as connection:
                connection.execute(
                    "SET autoinstall_known_extensions = false; SET enable_progress_bar = false; "
                    "SET python_enable_replacements = false; BEGIN"
                )
                yield Session(connection)
                connection.commit()
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise NeuromineError(f"{self}: {error}") from error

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
