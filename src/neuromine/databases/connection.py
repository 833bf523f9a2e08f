"""What every database offers, and the statements that all of them share."""

import os
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from neuromine.databases.definitions import create_sql
from neuromine.databases.gathering import UNLIMITED, Gatherer
from neuromine.databases.pieces import Pieces
from neuromine.databases.schema import Table
from neuromine.errors import NeuromineError, listed
from neuromine.export.sql import dialect_named
from neuromine.memory import Budget

MEMORY = ":memory:"
USE_ANOTHER_STORE = "Keep the models elsewhere with --store."
Name = Sequence[str]  # a table, or a schema and a table
Types = dict[str, str]  # a table's columns, in order, with their types as the engine spells them
_COUNTS_AT_ONCE = 1_000  # SQLite takes 2,000 columns in a SELECT
_CHOOSE_ANOTHER = "Nothing was changed. Choose another name, or drop the table."


class Session(ABC):
    """A transaction. SQL is sent exactly as it is given: %, :name and ? mean nothing."""

    dialect: ClassVar[str]
    table_options: ClassVar[str] = ""
    default_schema_sql: ClassVar[str] = "SELECT current_schema()"
    catalog_sql: ClassVar[str]  # schema, name, and a kind that holds VIEW for a view
    lock_sql: ClassVar[str | None] = None  # gives 1 once the lock is held
    # Of the {schema}'s {table}, where the engine itself would not protect other tables' rows:
    referrers_sql: ClassVar[str | None] = None  # the other tables whose foreign keys refer to it
    delete_triggers_sql: ClassVar[str | None] = None

    @abstractmethod
    def execute(self, sql: str) -> None: ...

    @abstractmethod
    def gather(self, sql: str, gatherer: Gatherer) -> Pieces:
        """All of the result is fetched before this returns."""

    @abstractmethod
    def gather_query(self, sql: str, gatherer: Gatherer) -> Pieces:
        """The result of a user's SQL, which may only read."""

    def read(self, sql: str) -> pa.Table:
        return self.gather(sql, UNLIMITED).whole()

    def read_query(self, sql: str) -> pa.Table:
        return self.gather_query(sql, UNLIMITED).whole()

    @abstractmethod
    def write(self, name: Name, rows: pa.Table | Pieces) -> None:
        """Make or replace a table of these rows. A failure leaves things as they were."""

    @abstractmethod
    def _append(self, name: Name, rows: pa.Table) -> None: ...

    @abstractmethod
    def _columns_sql(self, name: Name) -> str:
        """Gives a row for each of a table's columns, which starts with its name and its type."""

    @abstractmethod
    def write_temporary(self, name: str, rows: pa.Table) -> None:
        """Make a table that only this connection sees."""

    @abstractmethod
    def commit(self) -> None:
        """Keep what has been done, and begin another transaction."""

    def writing_within(self, budget: Budget, n_columns: int) -> AbstractContextManager[None]:
        """Holds to the budget an engine that runs in this process. It may commit at the end."""
        return nullcontext()

    def row(self, sql: str) -> list[Any]:
        """The first row of a SELECT of plain numbers and words; or nothing."""
        return [cell.as_py() for column in self.read(sql).columns for cell in column[:1]]

    def repeat(self, sql: str) -> None:
        """Execute a statement that will come again, so that its plan is worth keeping."""
        self.execute(sql)

    def quoted(self, *parts: str) -> str:
        return dialect_named(self.dialect).quoted(*parts)

    def literal(self, text: str) -> str:
        return dialect_named(self.dialect).text(text)

    def listed(self, names: Sequence[str]) -> str:
        return ", ".join(map(self.quoted, names))

    def schema_of(self, relation_sql: str) -> pa.Schema:
        """The columns of a quoted name or a bracketed SELECT."""
        return self.read(f"SELECT * FROM {relation_sql} AS source WHERE 1 = 0").schema

    def default_schema(self) -> str:
        return self.read(self.default_schema_sql)[0][0].as_py() or ""

    def search_path(self) -> list[str]:
        """The schemas in which a bare name is looked for. New tables go in the first."""
        return [self.default_schema()]

    def tables(self) -> list[tuple[str, str]]:
        """The schema and name of each table and view."""
        return [(schema, name) for schema, name, _ in self._catalog()]

    def has(self, name: str) -> bool:
        """Whether the default schema has a table or a view of exactly this name."""
        return (self.default_schema(), name) in self.tables()

    def views(self) -> list[tuple[str, str]]:
        return [(schema, name) for schema, name, kind in self._catalog() if "VIEW" in kind.upper()]

    def _catalog(self) -> list[tuple[str, str, str]]:
        columns = self.read(self.catalog_sql).columns
        return sorted(zip(*(column.to_pylist() for column in columns), strict=True))

    def lock_store(self) -> None:
        """Wait for other writers of the store, and shut them out until this transaction ends.

        It comes before any reading. A file needs none, as a writing session holds all of it.
        """
        if self.lock_sql and self.read(self.lock_sql)[0][0].as_py() != 1:
            raise NeuromineError("Another program has kept the store locked. Try again later.")

    def create(self, table: Table) -> None:
        self.execute(create_sql(table, self.dialect))

    def insert(self, table: Table, rows: pa.Table) -> None:
        self._append([table.name], rows)

    def keeping_rights(self, name: Name) -> AbstractContextManager[None]:
        """Gives to what replaces a table or a view the rights that the engine would forget."""
        return nullcontext()

    def fits_in_place(self, statements: Sequence[str]) -> bool:
        """Whether these can replace a view, and what it calls, with nothing dropped first."""
        return True

    def create_as(self, name: Name, select_sql: str) -> None:
        """Make or replace a table from a SELECT, which may read the table that it replaces."""
        self._replace(name, lambda draft: self._select_into(draft, select_sql))

    def _select_into(self, name: Name, select_sql: str) -> None:
        self.execute(f"CREATE TABLE {self.quoted(*name)}{self.table_options} AS\n{select_sql}")

    def _replace(self, name: Name, build: Callable[[Name], None]) -> None:
        """Build a table under another name, and only then put its rows under this one."""
        schema, table = (self.default_schema(), *name)[-2:]
        kinds = {entry[:2]: entry[2] for entry in self._catalog()}
        if "VIEW" in kinds.get((schema, table), "").upper():
            raise NeuromineError(
                f'"{".".join(name)}" is a view, and a table cannot replace it. '
                "Choose another name, or drop the view."
            )
        draft = (schema, f"neuromine_draft_{secrets.token_hex(6)}")
        self._swap_in(draft, (schema, table), build, exists=(schema, table) in kinds)

    def _swap_in(
        self, draft: Name, name: Name, build: Callable[[Name], None], exists: bool
    ) -> None:
        build(draft)
        if not exists:
            self._rename(draft, name[-1])
            return
        self._refuse_any(name, self.referrers_sql, "is referred to by a foreign key of")
        old, new = self._column_types(name), self._column_types(draft)
        if self._can_refill(name, old, draft, new):
            self._refill(name, draft, list(new))
            self.execute(f"DROP TABLE {self.quoted(*draft)}")
            return
        lost = [column for column in old if column not in new]
        indexes = [each for each in self._indexes(name) if not self._reads_any(each, lost)]
        self._supplant(name, draft, indexes)

    def _refuse_any(self, name: Name, names_sql: str | None, problem: str) -> None:
        schema, table = map(self.literal, name)
        if names_sql and (found := self._texts(names_sql.format(schema=schema, table=table))[0]):
            raise NeuromineError(f'"{name[-1]}" {problem} {listed(found)}. {_CHOOSE_ANOTHER}')

    def _column_types(self, name: Name) -> Types:
        return dict(zip(*self._texts(self._columns_sql(name))[:2], strict=True))

    def _texts(self, sql: str) -> list[list[str]]:
        return [column.cast(pa.string()).to_pylist() for column in self.read(sql).columns]

    def _can_refill(self, name: Name, old: Types, draft: Name, new: Types) -> bool:
        """Whether the table can take the draft's rows with no value changed, or else stay whole."""
        return list(old) == list(new) and all(
            old[column] == type or self._holds(old[column], draft, column, type)
            for column, type in new.items()
        )

    def _holds(self, other_type: str, draft: Name, column: str, type: str) -> bool:
        """Whether a column of the draft would be the same in another type."""
        return False

    def _refill(self, name: Name, draft: Name, columns: Sequence[str]) -> None:
        """A DELETE, unlike TRUNCATE, would run triggers, and they may delete from other tables."""
        self._refuse_any(name, self.delete_triggers_sql, "would, if emptied, run the trigger")
        self._empty(table := self.quoted(*name))
        rows = self.quoted(*draft)
        self.execute(f"INSERT INTO {table} ({self.listed(columns)}) SELECT * FROM {rows}")
        # ON CONFLICT passes over rows, and an automatic key or time takes the place of NULL.
        counts = [f"COUNT({each})" for each in ("*", *map(self.quoted, columns))]
        for start in range(0, len(counts), _COUNTS_AT_ONCE):
            select = f"SELECT {', '.join(counts[start : start + _COUNTS_AT_ONCE])} FROM "
            if self.row(select + table) != self.row(select + rows):
                raise self._lossy(name)

    def _lossy(self, name: Name) -> NeuromineError:
        return NeuromineError(
            f'"{name[-1]}" has a constraint, default, rule or trigger that would drop some of '
            f"these rows, or change their NULLs. {_CHOOSE_ANOTHER}"
        )

    def _empty(self, table: str) -> None:
        self.execute(f"DELETE FROM {table}")

    def _indexes(self, name: Name) -> list[str]:
        """Their definitions, as `_supplant` takes them."""
        return []

    def _reads_any(self, index_sql: str, columns: Sequence[str]) -> bool:
        spellings = (re.escape(each) for c in columns for each in (c, self.quoted(c)))
        body = index_sql.partition("(")[2]
        return any(re.search(rf"(?<!\w){each}(?!\w)", body, re.I) for each in spellings)

    def _supplant(self, name: Name, draft: Name, indexes: Sequence[str]) -> None:
        self.execute(f"DROP TABLE {self.quoted(*name)}")
        self._rename(draft, name[-1])
        for statement in indexes:
            self.execute(statement)

    def _rename(self, old: Name, new: str) -> None:
        self.execute(f"ALTER TABLE {self.quoted(*old)} RENAME TO {self.quoted(new)}")


class Database(ABC):
    """A place that holds tables. Nothing stays open between sessions."""

    dialect: str  # duckdb, sqlite, postgresql, mysql or tsql

    @abstractmethod
    def session(self, write: bool = False) -> AbstractContextManager[Session]:
        """A transaction that commits if its block ends well. Reading never creates a file."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise if it is known that a model could not be saved here."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def __str__(self) -> str:
        """Where it is, without any password."""

    def __repr__(self) -> str:
        return f"Database({str(self)!r})"


def file_location(location: str) -> str:
    """A path that holds when the working folder changes."""
    return location if location == MEMORY else str(Path(location).expanduser().absolute())


def check_file_writable(location: str) -> None:
    path = Path(location)
    if location != MEMORY and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise NeuromineError(
            f"{location} cannot be written: it is read-only, or its folder does not exist. "
            + USE_ANOTHER_STORE
        )


def brief(message: str, most: int = 500) -> str:
    """An engine's message, which may quote megabytes of SQL, less its middle if it is long."""
    message = message.strip()
    return (
        message
        if len(message) <= most
        else f"{message[: most * 4 // 5]} ... {message[-most // 5 :]}"
    )
