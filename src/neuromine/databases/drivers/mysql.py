"""MySQL and MariaDB, through PyMySQL. Rows arrive as the server's text, and Arrow types them."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import pymysql
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.converters import convert_timedelta

from neuromine.cases.values import SECONDS_PER_DAY, Values, as_numbers
from neuromine.databases import arrays
from neuromine.databases.connection import Name, Types
from neuromine.databases.definitions import MYSQL_TABLE_OPTIONS
from neuromine.databases.drivers.base import (
    SECONDS_TO_WAIT_FOR_A_LOCK,
    DriverDatabase,
    DriverSession,
    fetched,
)
from neuromine.databases.drivers.urls import parse_url
from neuromine.databases.gathering import Gatherer
from neuromine.databases.pieces import Pieces, of_whole
from neuromine.databases.queries import bare_code, without_ending

_BINARY_CHARSET = 63
_UUID_BYTES = 36 * 4
_NUMBERS_PER_INSERT = 40_000  # about a megabyte, well within max_allowed_packet
_INDEX = re.compile(r"^  ((?:[A-Z]+ )?KEY .*?),?$", re.M)
_INTEGER_BITS = {
    FIELD_TYPE.TINY: 8,
    FIELD_TYPE.SHORT: 16,
    FIELD_TYPE.YEAR: 16,
    FIELD_TYPE.INT24: 32,
    FIELD_TYPE.LONG: 32,
    FIELD_TYPE.LONGLONG: 64,
}
_PLAIN = {FIELD_TYPE.FLOAT: pa.float32(), FIELD_TYPE.DOUBLE: pa.float64()}
_MOMENTS = {
    FIELD_TYPE.DATE: pa.date32(),
    FIELD_TYPE.DATETIME: arrays.NAIVE_MOMENT,
    FIELD_TYPE.TIMESTAMP: arrays.UTC_MOMENT,
}


def _as_bytes(cells: Sequence[Any]) -> pa.Array:
    return pa.array(cells, pa.binary())


def _typed(data: Values, field: Any) -> Values:
    code, unsigned = field.type_code, bool(field.flags & FLAG.UNSIGNED)
    if code == FIELD_TYPE.NULL:
        return pa.nulls(len(data))
    if code == FIELD_TYPE.BIT:
        bits = arrays.mapped(data, int.from_bytes, pa.uint64())
        return bits.cast(pa.bool_()) if field.length == 1 else bits
    is_string = code == FIELD_TYPE.VARCHAR or code >= FIELD_TYPE.ENUM
    if is_string and field.charsetnr == _BINARY_CHARSET:
        return data
    texts = data.cast(pa.string())
    if code in _INTEGER_BITS:
        numbers = texts.cast(f"{'u' * unsigned}int{_INTEGER_BITS[code]}")
        is_boolean = code == FIELD_TYPE.TINY and field.length == 1
        return arrays.booleans_if_all_are(numbers) if is_boolean else numbers
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        digits = field.length - (field.scale > 0) - (not unsigned)  # less the point and the sign
        return texts.cast(arrays.decimal_type(max(digits, field.scale, 1), field.scale))
    if code in _MOMENTS:
        return _moments(texts, _MOMENTS[code])
    if code == FIELD_TYPE.TIME:  # a time of day, or a span of up to 838 hours
        with suppress(pa.ArrowInvalid):
            return arrays.times(texts)
        return arrays.mapped(texts, convert_timedelta, arrays.DURATION)
    if code == FIELD_TYPE.STRING and unsigned and field.length == _UUID_BYTES:  # MariaDB's UUID
        return arrays.uuids(texts)
    return texts.cast(_PLAIN.get(code, pa.string()))


def _moments(texts: Values, type: pa.DataType) -> Values:
    """A date that no calendar has, such as 0000-00-00 or 2020-02-31, is NULL."""

    def parsed(text: str) -> datetime.datetime | None:
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(text)
        return None

    texts = arrays.null_where(pc.starts_with(texts, "0000"), texts)
    with suppress(pa.ArrowInvalid):
        return texts.cast(arrays.NAIVE_MOMENT).cast(type)
    return arrays.mapped(texts, parsed, arrays.NAIVE_MOMENT).cast(type)


class MySQLSession(DriverSession):
    dialect = "mysql"
    placeholder = "%s"
    table_options = MYSQL_TABLE_OPTIONS
    widest_decimal = (65, 30)
    text_types = r"(medium|long)?text|varchar\(\d+\)"
    has_infinity = False
    own_types: ClassVar = {
        "float": "FLOAT",
        "string": "LONGTEXT",
        "binary": "LONGBLOB",
        "time": "TIME(6)",
        "timestamp": "DATETIME(6)",
        "zoned": "TIMESTAMP(6) NULL",
    }
    default_schema_sql = "SELECT DATABASE()"
    lock_sql = f"SELECT GET_LOCK('neuromine_store', {SECONDS_TO_WAIT_FOR_A_LOCK})"
    unlock_sql = "DO RELEASE_LOCK('neuromine_store')"
    catalog_sql = """
        SELECT table_schema, table_name, table_type FROM information_schema.tables
        WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
           OR table_schema = DATABASE()"""
    referrers_sql = """
        SELECT DISTINCT table_name FROM information_schema.referential_constraints
        WHERE unique_constraint_schema = {schema} AND referenced_table_name = {table}
        AND (constraint_schema <> {schema} OR table_name <> {table})"""
    delete_triggers_sql = """
        SELECT trigger_name FROM information_schema.triggers WHERE event_manipulation = 'DELETE'
        AND event_object_schema = {schema} AND event_object_table = {table}"""

    def begin(self) -> None:
        self._connection.decoders, self._connection.use_unicode = {}, False
        self.execute("SET time_zone = '+00:00'")
        if not self._writing:
            self.execute("SET SESSION TRANSACTION READ ONLY")

    @staticmethod
    def explain(error: Exception) -> str:
        return str(error.args[-1] if isinstance(error, pymysql.Error) and error.args else error)

    def interrupt(self) -> None:
        with self._database.session() as other:
            other.execute(f"KILL QUERY {self._connection.thread_id()}")

    def gather(self, sql: str, gatherer: Gatherer) -> Pieces:
        with self._streaming() as cursor:
            cursor.execute(sql)
            fields = cursor._result.fields  # `description` omits the sign and the character set
            if any(field.type_code == FIELD_TYPE.FLOAT for field in fields):
                while cursor.fetchmany(256):
                    pass
                cursor.execute(self._with_exact_floats(sql, fields))
            rows = gatherer.gather(fetched(cursor, _as_bytes))
        finishers = [of_whole(partial(_typed, field=field)) for field in fields]
        return rows.finished([field.name for field in fields], finishers)

    @contextmanager
    def _streaming(self) -> Iterator[Any]:
        with self._connection.cursor(pymysql.cursors.SSCursor) as cursor:
            try:
                yield cursor
            finally:
                # After Ctrl-C or a lost connection, closing would try to read all remaining rows.
                result = self._connection._result
                if result is not None and result.unbuffered_active:
                    result.unbuffered_active = False
                    self._connection._force_close()

    def _with_exact_floats(self, sql: str, fields: Sequence[Any]) -> str:
        """The server prints only six digits of a FLOAT, but all of a DOUBLE."""
        sql = without_ending(sql, self.dialect)
        if re.search(r"\border\s+by\b(?!.*\blimit\b[^)]*$)", bare_code(sql, "mysql"), re.I | re.S):
            sql += f"\nLIMIT {2**64 - 1}"  # without one, MariaDB ignores a subquery's order
        aliases = ", ".join(f"c{number}" for number in range(len(fields)))
        wanted = ", ".join(
            f"c{number}" + " + 0e0" * (field.type_code == FIELD_TYPE.FLOAT)
            for number, field in enumerate(fields)
        )
        return f"WITH neuromine_rows ({aliases}) AS (\n{sql}\n) SELECT {wanted} FROM neuromine_rows"

    def rehearse(self, sql: str) -> None:
        # CREATE would commit. Preparing it checks the rights; READ WRITE, that this is no replica.
        self.execute("START TRANSACTION READ WRITE")
        self.execute(f"PREPARE rehearsal FROM {self._connection.escape(sql)}")

    def _sql_type(self, values: Values) -> str:
        kind = arrays.portable(values[:0])[0]
        if kind == "uuid":
            is_mariadb = "MariaDB" in self._connection.get_server_info()
            version = self._database.engine.dialect.server_version_info or ()
            return "UUID" if is_mariadb and version >= (10, 7) else "CHAR(36)"
        if kind == "zoned":
            seconds = as_numbers(values) * SECONDS_PER_DAY
            if ((seconds < 1) | (seconds >= 2**31 - 1)).any():  # TIMESTAMP spans 1970 to 2038
                return self.own_types["timestamp"]
        return super()._sql_type(values)

    def _send(self, target: str, columns: Sequence[Values]) -> None:
        if not all(column.type in (pa.int32(), pa.float64()) for column in columns):
            super()._send(target, columns)
            return
        # Weights. Arrow prints numbers, exactly, many times quicker than the driver does.
        texts = [column.cast(pa.string()).fill_null("NULL") for column in columns]
        rows = pc.binary_join_element_wise(*texts, ",").to_pylist()
        for start in range(0, len(rows), step := max(1, _NUMBERS_PER_INSERT // len(columns))):
            self.execute(f"INSERT INTO {target} VALUES ({'),('.join(rows[start : start + step])})")

    def _columns_sql(self, name: Name) -> str:
        return f"SHOW COLUMNS FROM {self.quoted(*name)}"

    def _definition(self, name: Name) -> str:
        return self._texts(f"SHOW CREATE TABLE {self.quoted(*name)}")[1][0]

    def _indexes(self, name: Name) -> list[str]:
        return _INDEX.findall(self._definition(name))

    def _swap_in(
        self, draft: Name, name: Name, build: Callable[[Name], None], exists: bool
    ) -> None:
        # CREATE and DROP commit at once, so the tidying is ours.
        try:
            super()._swap_in(draft, name, build, exists)
        except BaseException:
            self._discard(self.quoted(*draft))
            raise

    def _can_refill(self, name: Name, old: Types, draft: Name, new: Types) -> bool:
        """Only InnoDB can take back a DELETE."""
        is_innodb = "\n) ENGINE=InnoDB" in self._definition(name)
        return is_innodb and super()._can_refill(name, old, draft, new)

    def _refill(self, name: Name, draft: Name, columns: Sequence[str]) -> None:
        """A lax mode would change what does not fit."""
        self.execute("SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'")
        super()._refill(name, draft, columns)
        self.execute("SET sql_mode = DEFAULT")

    def _empty(self, table: str) -> None:
        """Nothing may cascade to a table that we have no right to see."""
        self.execute("SET foreign_key_checks = 0")
        super()._empty(table)
        self.execute("SET foreign_key_checks = 1")

    def _supplant(self, name: Name, draft: Name, indexes: Sequence[str]) -> None:
        """One RENAME is atomic."""
        new, final = self.quoted(*draft), self.quoted(*name)
        old = self.quoted(draft[0], f"{draft[1]}_old")
        if indexes:
            self.execute(f"ALTER TABLE {new} ADD {', ADD '.join(indexes)}")
        self.execute(f"RENAME TABLE {final} TO {old}, {new} TO {final}")
        try:
            self.execute(f"DROP TABLE {old}")
        except pymysql.DatabaseError:  # as when another table refers to it
            self.execute(f"RENAME TABLE {final} TO {new}, {old} TO {final}")
            raise

    def _rename(self, old: Name, new: str) -> None:
        self.execute(f"RENAME TABLE {self.quoted(*old)} TO {self.quoted(old[0], new)}")

    def _discard(self, table: str) -> None:
        """Drop a draft from a new connection, as this one may be lost or in mid-statement."""
        with suppress(pymysql.Error, OSError):
            self._connection._force_close()
        with suppress(ValueError), self._database.session(write=True) as session:
            session.execute(f"DROP TABLE IF EXISTS {table}")


def database(url: str) -> DriverDatabase:
    return DriverDatabase(parse_url(url), MySQLSession, connect_args={"charset": "utf8mb4"})
