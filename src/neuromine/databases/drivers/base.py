"""What the engines behind SQLAlchemy share.

SQLAlchemy reads the URL, connects, names the types and recognises a lost connection. Rows go
through the driver's own cursor, which is several times quicker.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from neuromine.cases.values import Values, as_numbers
from neuromine.databases import arrays
from neuromine.databases.cancelling import interruptible
from neuromine.databases.connection import USE_ANOTHER_STORE, Database, Name, Session, brief
from neuromine.databases.definitions import create_sql
from neuromine.databases.drivers.urls import shown, without_passwords
from neuromine.databases.gathering import Gatherer
from neuromine.databases.pieces import Pieces, as_pieces
from neuromine.databases.queries import one_select
from neuromine.databases.schema import FORMAT, MODELS
from neuromine.errors import NeuromineError

CELLS_PER_BATCH = 200_000
_BYTES_PER_BATCH, _FIRST_ROWS = 4 << 20, 256
SECONDS_TO_WAIT_FOR_A_LOCK = 60

_USUAL_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "bool": sa.Boolean(),
    "int16": sa.SmallInteger(),
    "int32": sa.Integer(),
    "int64": sa.BigInteger(),
    "float": sa.REAL(),
    "double": sa.Double(),
    "string": sa.Text(),
    "binary": sa.LargeBinary(),
    "uuid": sa.UUID(),
    "date": sa.DATE(),
    "time": sa.Time(),
    "timestamp": sa.DateTime(),
    "zoned": sa.DateTime(timezone=True),
    "duration": sa.Double(),  # seconds
}


class DriverSession(Session):
    own_types: ClassVar[Mapping[str, str]] = {}  # by the names that `arrays.portable` gives
    widest_decimal: ClassVar[tuple[int, int]] = (76, 76)  # digits in all, and after the point
    text_types: ClassVar[str]  # a pattern for those that keep any text, up to the length in it
    length_sql: ClassVar[str] = "CHAR_LENGTH({})"
    has_infinity: ClassVar[bool] = True
    placeholder: ClassVar[str] = "?"
    unlock_sql: ClassVar[str | None] = None  # where the store's lock outlives a transaction
    temporary_table: ClassVar[str] = "TEMPORARY TABLE"
    store_elsewhere: ClassVar[str] = USE_ANOTHER_STORE

    def __init__(self, database: "DriverDatabase", connection: Any, write: bool) -> None:
        self._database, self._connection, self._writing = database, connection, write

    def begin(self) -> None:
        """Set up the connection and start the transaction."""

    def interrupt(self) -> None:
        """End the running statement, from another thread, if the driver can."""

    @staticmethod
    def explain(error: Exception) -> str:
        return str(error)

    def execute(self, sql: str) -> None:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(sql)

    def gather_query(self, sql: str, gatherer: Gatherer) -> Pieces:
        if not self._writing:
            return self.gather(one_select(sql, self.dialect), gatherer)
        with self._database.session() as reading:
            return reading.gather_query(sql, gatherer)

    def rehearse(self, sql: str) -> None:
        """Raise what the statement would raise, and change nothing."""
        self.execute(sql)
        self._connection.rollback()

    def write(self, name: Name, rows: pa.Table | Pieces) -> None:
        pieces = as_pieces(rows)

        def build(draft: Name) -> None:
            self._create_with(draft, *self._declaration(pieces))
            for piece in pieces.read():
                self._append(draft, piece)

        self._replace(name, build)

    def _declaration(self, rows: Pieces) -> tuple[list[str], list[str]]:
        """Names and types. Any decimal or moment may be beyond what its usual type holds."""
        head = next(rows.read())[:0]
        usual = list(map(self._sql_type, head.columns))
        kinds = [arrays.portable(column)[0] for column in head.columns]
        types, doubtful = [*usual], [at for at, k in enumerate(kinds) if k in ("decimal", "zoned")]
        for piece in rows.read() if doubtful else ():
            for at in doubtful:
                if types[at] == usual[at]:
                    types[at] = self._sql_type(piece[at])
        return head.schema.names, types

    def _holds(self, other_type: str, draft: Name, column: str, type: str) -> bool:
        """Text is often given a length, as some engines can index it only then."""
        if not all(re.fullmatch(self.text_types, each, re.I) for each in (other_type, type)):
            return False
        if not (limit := re.search(r"\d+", other_type)):
            return True
        length = self.length_sql.format(self.quoted(column))
        [longest] = self.row(f"SELECT MAX({length}) AS n FROM {self.quoted(*draft)}")
        return (longest or 0) <= int(limit[0])

    def write_temporary(self, name: str, rows: pa.Table) -> None:
        types = list(map(self._sql_type, rows.columns))
        self._create_with([name], rows.schema.names, types, self.temporary_table)
        self._append([name], rows)

    def commit(self) -> None:
        self._connection.commit()
        self.begin()
        if self.unlock_sql:
            self.execute(self.unlock_sql)

    def _create_with(
        self, name: Name, columns: Sequence[str], types: Sequence[str], kind: str = "TABLE"
    ) -> None:
        parts = ", ".join(f"{self.quoted(c)} {t}" for c, t in zip(columns, types, strict=True))
        self.execute(f"CREATE {kind} {self.quoted(*name)} ({parts}){self.table_options}")

    def _sql_type(self, values: Values) -> str:
        kind, typed = arrays.portable(values[:0])
        if kind == "decimal":
            precision, scale = typed.type.precision, typed.type.scale
            most_digits, most_decimals = self.widest_decimal
            if precision <= most_digits and 0 <= scale <= most_decimals:
                return f"DECIMAL({precision}, {scale})"
            kind = "string"  # which loses no digit
        return self.own_types.get(kind) or _USUAL_TYPES[kind].compile(self._database.engine.dialect)

    def _append(self, name: Name, rows: pa.Table) -> None:
        target = f"{self.quoted(*name)} ({self.listed(rows.schema.names)})"
        size = max(1, CELLS_PER_BATCH // max(1, rows.num_columns))
        for start in range(0, len(rows), size):
            batch = rows.slice(start, size)
            if not self.has_infinity:
                _refuse_infinity(batch, self._database)
            self._send(target, [self._sendable(*arrays.portable(c)) for c in batch.columns])

    def _sendable(self, kind: str, values: Values) -> Values:
        """The values in a form that the driver and the engine accept."""
        if kind == "duration":
            values = pa.array(as_numbers(values))
        return arrays.null_where(pc.is_nan(values), values) if _is_float(values) else values

    def _send(self, target: str, columns: Sequence[Values]) -> None:
        if self.placeholder == "%s":
            target = target.replace("%", "%%")
        marks = ", ".join([self.placeholder] * len(columns))
        rows = list(zip(*(column.to_pylist() for column in columns), strict=True))
        with closing(self._connection.cursor()) as cursor:
            cursor.executemany(f"INSERT INTO {target} VALUES ({marks})", rows)


def fetched(
    cursor: Any, convert: Callable[[Sequence[Any]], pa.Array] = arrays.by_values
) -> Iterator[pa.Table]:
    """A cursor's rows, in one batch at least. By default each batch's values decide its types."""
    names = [column[0] for column in cursor.description]
    most, table = max(1, CELLS_PER_BATCH // len(names)), None
    wanted = min(_FIRST_ROWS, most)
    while rows := cursor.fetchmany(wanted):
        yield (table := pa.table(list(map(convert, zip(*rows, strict=True))), names))
        wanted = min(most, 16 * wanted, 1 + len(rows) * _BYTES_PER_BATCH // max(1, table.nbytes))
    if table is None:
        yield pa.table([convert(())] * len(names), names)


def _is_float(values: Values) -> bool:
    return pa.types.is_floating(values.type)


def _refuse_infinity(rows: pa.Table, database: Database) -> None:
    for name, values in zip(rows.schema.names, rows.columns, strict=True):
        if _is_float(values) and pc.any(pc.is_inf(values.cast(pa.float64()))).as_py():
            raise NeuromineError(
                f'The column "{name}" holds an infinite number, which {database} cannot store. '
                "Replace it with NULL or a finite number."
            )


class DriverDatabase(Database):
    def __init__(self, url: sa.URL, session_type: type[DriverSession], **options: Any) -> None:
        self._url, self._session_type = url, session_type
        self.dialect = session_type.dialect
        # Closing a connection rolls it back, and unlike a rollback cannot fail or linger.
        options = {"poolclass": sa.NullPool, "pool_reset_on_return": None} | options
        self.engine = self._connecting(lambda: sa.create_engine(url, **options))

    def __str__(self) -> str:
        return shown(self._url)

    def close(self) -> None:
        self.engine.dispose()

    def check_writable(self) -> None:
        self._connect(write=True).close()  # failing here, it is not a matter of rights
        try:
            with self.session(write=True) as session:
                session.lock_store()
                if session.has(MODELS.name):
                    models = session.quoted(MODELS.name)
                    session.rehearse(f"INSERT INTO {models} SELECT * FROM {models} WHERE 1 = 0")
                else:
                    session.rehearse(create_sql(FORMAT._replace(name=MODELS.name), self.dialect))
        except NeuromineError as error:
            reason = str(error).removeprefix(f"{self}: ").rstrip(".")
            raise NeuromineError(
                f"{self} cannot be written: {reason}. {self._session_type.store_elsewhere}"
            ) from None

    @contextmanager
    def session(self, write: bool = False) -> Iterator[DriverSession]:
        dialect, pooled = self.engine.dialect, self._connect(write)
        connection: Any = pooled.driver_connection
        outcome = " Nothing was changed. Try again." if write else " Try again."
        try:
            session = self._session_type(self, connection, write)
            session.begin()
            with interruptible(session.interrupt, write=write):
                yield session
            if write:
                outcome = " It was committing: the change is there whole, or not at all."
                connection.commit()
        except dialect.loaded_dbapi.Error as error:
            reason = brief(self._session_type.explain(error))
            if dialect.is_disconnect(error, connection, None):
                raise NeuromineError(
                    f"The connection to {self} was lost ({reason}).{outcome}"
                ) from None
            raise NeuromineError(f"{self}: {reason}") from None
        finally:
            with suppress(dialect.loaded_dbapi.Error):
                pooled.close()

    def _connect(self, write: bool) -> sa.PoolProxiedConnection:
        return self._connecting(self.engine.raw_connection)

    def _connecting(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except Exception as error:  # a wrong option in a URL raises all manner of things
            reason = self._session_type.explain(getattr(error, "orig", None) or error)
        # Raised out here, it keeps no link to the driver's error, which knows the password.
        raise NeuromineError(
            f"Cannot connect to {self}: {brief(without_passwords(reason, self._url))}"
        )
