import datetime as dt
import logging
import math
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import duckdb
import pyarrow as pa
import pytest
import servers

import neuromine
from neuromine import NeuromineError
from neuromine.cases.values import as_numbers, kind_of
from neuromine.databases import opening
from neuromine.databases.drivers import base
from neuromine.databases.opening import open_database
from neuromine.databases.schema import MODELS, WEIGHTS
from neuromine.databases.sources import Reading, read_source, relation_sql, write_table

ID = uuid.UUID("12345678-9abc-4ef0-9234-56789abcdef0")
MOMENT = dt.datetime(2024, 2, 29, 23, 59, 58, 123456)
UTC_MOMENT = MOMENT.replace(tzinfo=dt.UTC)
ZONED, NAIVE = pa.timestamp("us", "UTC"), pa.timestamp("us")


def only(*engines):
    return pytest.mark.parametrize("database_url", engines, indirect=True)


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as opened:
        yield opened


def run(database, *statements):
    with database.session(write=True) as session:
        for statement in statements:
            session.execute(statement)


def read(database, source):
    return read_source(source, database, Reading()).table


def names(database):
    with database.session() as session:
        return [name for schema, name in session.tables() if schema == session.default_schema()]


def test_what_is_written_is_read_back(database):
    rows = pa.table(
        {
            "n": pa.array([1, 2, 3, 4], pa.int64()),
            "big": [2**63 - 1, -(2**63), 2**53 + 1, None],
            "double": [0.1 + 0.2, 5e-300, -1.7976931348623157e308, None],
            "flag": [True, False, True, None],
            "text": ["", "NULL", "\ufeff特别 😀 \\N \\. \"' %s ?,\r\n" + "x" * 70_000, None],
            "bytes": [b"", b"\0\xff'\\", b"abc", None],
            "price": pa.array(
                [Decimal("0.10"), Decimal("-99999.99"), 0, None], pa.decimal128(7, 2)
            ),
            "long": pa.array([Decimal("1" * 25 + ".123"), 1, 0, None], pa.decimal128(30, 3)),
            "day": [MOMENT.date(), dt.date(1000, 1, 1), dt.date(9999, 12, 31), None],
            "time": [MOMENT.time(), dt.time(0), dt.time(12), None],
            "moment": [MOMENT, dt.datetime(1900, 1, 1), dt.datetime(2000, 1, 1), None],
        }
    )
    write_table(database, "t", rows, replace=False)
    assert read(database, "t").sort_by("n").equals(rows)
    assert read(database, "SELECT * FROM t WHERE n = 0").schema == rows.schema
    with database.session() as session:
        assert session.schema_of(session.quoted("t")) == rows.schema


def test_a_select_may_end_in_a_semicolon_and_a_comment(database):
    query = "-- first\nSELECT '%s; :a ? -- 100%' AS a; -- it's last"
    with database.session() as session:
        relation = relation_sql(session, query)
        rows = session.read(f"SELECT * FROM {relation} AS s")
        assert session.schema_of(relation).names == ["a"]
        assert relation_sql(session, "absent") is None
    assert rows.to_pydict() == read(database, query).to_pydict() == {"a": ["%s; :a ? -- 100%"]}


def test_create_as_may_read_the_table_that_it_replaces(database):
    write_table(database, "t", pa.table({"a": [1], "day": [MOMENT.date()]}), replace=False)
    with database.session(write=True) as session:
        select = "SELECT a + 1 AS b, day FROM t"
        if database.dialect != "tsql":
            select = f"WITH u AS ({select}) SELECT * FROM u"
        session.create_as(["t"], f"-- 100% :of ?\n{select}")
    assert read(database, "t").to_pydict() == {"b": [2], "day": [MOMENT.date()]}
    with pytest.raises(NeuromineError, match="absent"), database.session(write=True) as session:
        session.create_as(["t"], "SELECT absent FROM t")
    assert (names(database), len(read(database, "t"))) == (["t"], 1)


def test_other_arrow_types_keep_their_values(database):
    rows = pa.table(
        {
            "id": pa.array([ID.bytes], pa.uuid()),
            "zoned": pa.array([UTC_MOMENT], pa.timestamp("us", "Asia/Tokyo")),
            "old": pa.array([UTC_MOMENT.replace(year=1960)], ZONED),
            "span": pa.array([dt.timedelta(days=-400, microseconds=1)]),
            "single": pa.array([1.2345678], pa.float32()),
            "unsigned": pa.array([2**64 - 1], pa.uint64()),
            "category": pa.array(["a"]).dictionary_encode(),
            "nothing": pa.nulls(1),
            "list": [[1, 2]],
        }
    )
    write_table(database, "t", rows, replace=False)
    back = read(database, "t")
    for name in ("zoned", "old", "span", "single"):
        assert as_numbers(back[name]) == as_numbers(rows[name])
    for name in ("id", "zoned", "unsigned", "category", "nothing"):
        assert back[name].to_pylist() == rows[name].to_pylist()
    assert back["list"][0].as_py() in ([1, 2], "[1, 2]")


def test_doubles_are_exact(database):
    numbers = [math.pi * 10.0**power for power in range(-300, 300)] + [5e-324, 1e15 + 0.5, None]
    rows = pa.table({"n": pa.array(range(len(numbers)), pa.int32()), "x": numbers})
    write_table(database, "t", rows, replace=False)
    assert read(database, "SELECT x FROM t ORDER BY n")["x"].to_pylist() == numbers


def test_nan_and_infinity_are_kept_or_named(database):
    write_table(database, "t", pa.table({"x": [math.nan]}), replace=False)
    assert math.isnan(as_numbers(read(database, "t")["x"])[0])
    infinite = pa.table({"x": [-math.inf]})
    if database.dialect in ("mysql", "tsql"):
        with pytest.raises(NeuromineError, match='"x" holds an infinite number'):
            write_table(database, "t", infinite, replace=True)
        assert (names(database), len(read(database, "t"))) == (["t"], 1)
    else:
        write_table(database, "t", infinite, replace=True)
        assert read(database, "t").equals(infinite)


DECLARED = {
    "duckdb": [
        ("uuid", f"'{ID}'", pa.uuid(), ID),
        ("interval", "'13 months 2 hours'", pa.duration("us"), dt.timedelta(395.25, 7200)),
        ("timestamptz", "'2024-03-01 01:59:58.123456+02'", ZONED, UTC_MOMENT),
    ],
    "postgresql": [
        ("smallint", "1", pa.int16(), 1),
        ("real", "1.2345678", pa.float32(), pa.scalar(1.2345678, pa.float32()).as_py()),
        ("numeric", "-12.345", pa.decimal128(38, 3), Decimal("-12.345")),
        ("numeric", "'Infinity'", pa.float64(), math.inf),
        ("numeric(5, 2)", "'NaN'", pa.decimal128(5, 2), None),
        ("numeric(5, -2)", "1200", pa.decimal128(38, 0), 1200),
        ("money", "-1234.56", pa.decimal128(38, 2), Decimal("-1234.56")),
        ("bit(1)", "B'1'", pa.bool_(), True),
        ("char(5)", "'ab'", pa.string(), "ab"),
        ("timestamptz", "'2024-03-01 01:59:58.123456+02'", ZONED, UTC_MOMENT),
        ("timestamp", "'infinity'", NAIVE, None),
        ("date", "'0044-03-15 BC'", pa.date32(), None),
        ("time", "'24:00'", pa.time64("us"), dt.time(0)),
        ("timetz", "'12:00+02'", pa.time64("us"), dt.time(10)),
        ("interval", "'1 month 2 hours'", pa.duration("us"), dt.timedelta(30, 7200)),
        ("jsonb", "'[1]'", pa.string(), "[1]"),
        ("mood", "'glad'", pa.string(), "glad"),
        ("inet", "'10.0.0.1'", pa.string(), "10.0.0.1"),
        ("int[]", "'{1,NULL}'", pa.list_(pa.int64()), [1, None]),
    ],
    "mysql": [
        ("tinyint", "-1", pa.int8(), -1),
        ("bigint unsigned", str(2**64 - 1), pa.uint64(), 2**64 - 1),
        ("int(5) zerofill", "7", pa.uint32(), 7),
        ("float", "16777215", pa.float32(), 16777215),
        ("boolean", "2", pa.int8(), 2),
        ("bit(1)", "1", pa.bool_(), True),
        ("bit(9)", "257", pa.uint64(), 257),
        ("decimal(5, 2) unsigned", "1.5", pa.decimal128(5, 2), Decimal("1.5")),
        ("char(5)", "'ab  '", pa.string(), "ab"),
        ("char(36)", "'ab'", pa.string(), "ab"),
        ("varchar(5) CHARACTER SET latin1 COLLATE latin1_bin", "'é'", pa.string(), "é"),
        ("timestamp(6) NULL", "FROM_UNIXTIME(1709251198.123456)", ZONED, UTC_MOMENT),
        ("datetime", "'0000-00-00'", NAIVE, None),
        ("date", "'2020-00-10'", pa.date32(), None),
        ("time", "'-30:00'", pa.duration("us"), dt.timedelta(hours=-30)),
        ("year", "2024", pa.uint16(), 2024),
        ("enum('glad')", "'glad'", pa.string(), "glad"),
        ("json", "'[1]'", pa.string(), "[1]"),
        ("inet6", "'::1'", pa.string(), "::1"),
    ],
    "sqlite": [
        ("boolean", "2", pa.int64(), 2),
        ("integer", "'many'", pa.string(), "many"),
        ("date", "20240229", pa.int64(), 20240229),
        ("date", "'2024-02-30'", pa.string(), "2024-02-30"),
        ("date", f"'{MOMENT}'", NAIVE, MOMENT),
        ("datetime", "'2024-03-01T01:59:58.123456+02:00'", ZONED, UTC_MOMENT),
        ("decimal(5, 2)", "1.005", pa.float64(), 1.005),
        ("text", "'2024-02-29'", pa.string(), "2024-02-29"),
        ("real", "NULL", pa.float64(), None),
    ],
}


@only(*DECLARED)
def test_declared_types(database):
    declared, literals, types, values = zip(*DECLARED[database.dialect], strict=True)
    if database.dialect == "postgresql":
        run(database, "CREATE TYPE mood AS ENUM ('glad')")
    columns = ", ".join(f"c{number} {type}" for number, type in enumerate(declared))
    run(database, f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES ({', '.join(literals)})")
    rows = read(database, "t")
    assert rows.schema.types == list(types)
    assert [column[0].as_py() for column in rows.columns] == list(values)
    kinds = [kind_of(type) for type in read(database, "SELECT * FROM t WHERE 1 = 0").schema.types]
    assert kinds.count("other") == (database.dialect == "postgresql")
    write_table(database, "copy", rows, replace=False)
    assert read(database, "copy").shape == rows.shape


@only("sqlite")
def test_a_mixed_sqlite_column_loses_nothing_between_batches(database, monkeypatch):
    monkeypatch.setattr(base, "CELLS_PER_BATCH", 3)
    values = f"(NULL, 1, {2**53 + 1}), (1, 2.5, 0.5), ('a', NULL, NULL)"
    run(database, "CREATE TABLE t (a, b, c)", f"INSERT INTO t VALUES {values}")
    assert read(database, "t").to_pydict() == {
        "a": [None, "1", "a"],
        "b": [1.0, 2.5, None],
        "c": [str(2**53 + 1), "0.5", None],
    }


def test_many_batches_come_in_the_order_asked_for(database, monkeypatch):
    monkeypatch.setattr(base, "CELLS_PER_BATCH", 100)
    if database.dialect == "postgresql":
        monkeypatch.setattr("neuromine.databases.drivers.postgresql.BYTES_PER_BATCH", 100)
    rows = pa.table({"x": pa.array([*range(999), None], pa.float32())})
    write_table(database, "t", rows, replace=False)
    assert read(database, "t")["x"].null_count == 1
    ordered = read(database, "SELECT x FROM t WHERE x IS NOT NULL ORDER BY x DESC")
    assert ordered["x"].to_pylist() == list(range(999))[::-1]


@only("postgresql")
def test_an_error_after_the_first_rows_is_not_a_short_table(database):
    with pytest.raises(NeuromineError, match="division by zero"):
        read(database, "SELECT 1 / (50000 - n) AS x FROM generate_series(1, 60000) AS n")


@only("mysql")
@pytest.mark.filterwarnings("error")
def test_a_connection_lost_in_mid_read(database, monkeypatch):
    def cut_and_fetch(*arguments):
        run(database, f"KILL {own}")
        return base.fetched(*arguments)

    with pytest.raises(NeuromineError, match="was lost"), database.session() as session:
        own = session.read("SELECT CONNECTION_ID()")[0][0]
        monkeypatch.setattr("neuromine.databases.drivers.mysql.fetched", cut_and_fetch)
        session.read("SELECT * FROM seq_1_to_5000000")


@pytest.mark.parametrize("write", [False, True])
def test_a_query_cannot_change_data(database, write):
    write_table(database, "t", pa.table({"a": [1]}), replace=False)
    for query in (
        "DELETE FROM t",
        "SELECT 1; DELETE FROM t; COMMIT",
        "WITH u AS (SELECT 1) DELETE FROM t",
        "WITH u AS (DELETE FROM t RETURNING a) SELECT * FROM u",
        "SELECT * INTO other FROM t",
    ):
        with pytest.raises(NeuromineError), database.session(write) as session:
            session.read_query(query)
    assert (names(database), len(read(database, "t"))) == (["t"], 1)


def test_odd_names(database):
    odd = ["two words", "a.b", "q\"`]'[", "100%s :x ?", "特别", "select", "MixedCase"]
    rows = pa.table({name: [number] for number, name in enumerate(odd)})
    with database.session() as session:
        full_names = [session.quoted(session.default_schema(), name) for name in odd]
    for name, full_name in zip(odd, full_names, strict=True):
        write_table(database, full_name, rows.slice(0, 0), replace=False)
        write_table(database, name, rows, replace=True)
        assert read(database, name).equals(rows)
        assert read(database, full_name).equals(rows)
    assert names(database) == sorted(odd)


@only("duckdb", "postgresql", "mysql")
def test_another_schema(database):
    with database.session(write=True) as session:
        session.execute(f"CREATE SCHEMA {session.quoted('Sales 2')}")
    for value in (1, 2):
        write_table(database, "Sales 2.days", pa.table({"a": [value]}), replace=True)
    assert read(database, "sales 2.DAYS").to_pydict() == {"a": [2]}
    assert names(database) == []
    if database.dialect == "mysql":  # there, a schema is a database, and outlives the test's
        run(database, "DROP SCHEMA `Sales 2`")


def test_a_view_is_read_but_not_replaced(database):
    write_table(database, "t", pa.table({"a": [1]}), replace=False)
    run(database, "CREATE VIEW v AS SELECT a FROM t")
    with pytest.raises(NeuromineError, match='v" is a view'):
        write_table(database, "v", pa.table({"a": [2]}), replace=True)
    with database.session() as session:
        assert (session.default_schema(), "v") in session.views()
        assert (session.default_schema(), "t") not in session.views()
    assert read(database, "v").to_pydict() == {"a": [1]}


@only("postgresql", "mysql")
def test_a_table_that_another_refers_to_is_not_replaced(database):
    child = "CREATE TABLE u (a int, FOREIGN KEY (a) REFERENCES t (a))"
    run(database, "CREATE TABLE t (a int PRIMARY KEY)", child)
    with pytest.raises(NeuromineError, match=r"foreign key|depend"):
        write_table(database, "t", pa.table({"b": [2]}), replace=True)
    assert (names(database), read(database, "t").schema.names) == (["t", "u"], ["a"])


def test_an_error_does_not_repeat_the_sql(database):
    with pytest.raises(NeuromineError, match="absent") as caught:
        read(database, f"SELECT absent, '{'x' * 100_000}' AS a")
    assert len(str(caught.value)) < 700


def test_a_path_names_its_engine():
    with closing(sqlite3.connect("lite.db")) as connection:
        connection.execute("CREATE TABLE t (a)")
    duckdb.connect("duck.db").close()
    for place in ("lite.db", "new.sqlite", "new.SQLITE3", "sqlite:///new", "sqlite://"):
        assert open_database(place).dialect == "sqlite"
    for place in ("duck.db", "new.db", Path("new"), ":memory:", "duckdb:///new.sqlite"):
        assert open_database(place).dialect == "duckdb"


def test_looking_at_a_duckdb_file_keeps_its_lock():
    with duckdb.connect("held.db"):
        assert open_database("held.db").dialect == "duckdb"
        script = "import duckdb; duckdb.connect('held.db')"
        other = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert b"Could not set lock" in other.stderr


def test_sqlite_files_are_made_only_by_writing():
    assert names(open_database("a #?%.sqlite")) == []
    assert not list(Path().iterdir())
    for place in ("a #?%.sqlite", "sqlite://"):
        run(database := open_database(place), "CREATE TABLE t (a)")
        assert names(database) == ["t"]
    assert [path.name for path in Path().iterdir()] == ["a #?%.sqlite"]


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda _: None)
    for scheme, extra in {
        "postgres": "postgresql",
        "mariadb": "mysql",
        "mssql": "sqlserver",
    }.items():
        with pytest.raises(NeuromineError, match=rf'pip install "\.\[{extra}\]"'):
            open_database(f"{scheme}://host/name")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/name?host={here}",
        "postgresql://me@/name?host={here}&password=hunter%32",
        "postgresql://me@/name?host={here}&password=a@hunter2",
        "postgresql://me:hunter2@/name?host={here}&sslmode=hunter2",
        "postgresql://me:a@hunter2@/name?host={here}",
        "postgresql://me:hunter2/name?host={here}",
        "postgresql:/me:hunter2@host/name",
        "mysql://me:hunter2@/name?unix_socket={here}/none",
        "mysql://me:hunter2@/name?unix_socket={here}/none&unknown=1",
        "oracle://me:hunter2@host/name",
        "duckdb://me:hunter2@host/name",
        "Server=host;UID=me;PWD=hunter2",
    ],
)
def test_a_failure_shows_no_password(url, tmp_path, caplog):
    if not url.startswith(("oracle", "duckdb", "Server")):
        pytest.importorskip("pymysql" if url.startswith("mysql") else "psycopg")
    caplog.set_level(logging.DEBUG)
    with pytest.raises(NeuromineError) as caught:
        neuromine.connect(url.format(here=tmp_path)).models()
    assert "hunter" not in repr(caught.value) + caplog.text
    assert caught.value.__context__ is None


@only("postgresql", "mysql")
def test_success_shows_and_stores_no_password(database_url, caplog):
    caplog.set_level(logging.DEBUG, "sqlalchemy")
    with neuromine.connect(database_url) as mine:
        mine.write("t", {"x": [1.0, 2, 3, 4], "y": [0, 0, 1, 1]})
        model = mine.train("m", "t", "y", epochs=1)
        seen = f"{mine!r} {mine.database!r} {model.show()} {mine.read(MODELS.name).to_pylist()}"
    assert servers.PASSWORD[:6] not in seen + caplog.text


def test_sql_server_as_far_as_it_goes_without_a_server():
    pytest.importorskip("mssql_python")
    from neuromine.databases.drivers.sqlserver import SQLServerSession
    from neuromine.databases.drivers.urls import without_passwords

    database = open_database("mssql+pyodbc://me:hunter2@host:1433/name?driver=ODBC+Driver+18")
    assert (database.dialect, str(database)) == ("tsql", "mssql://me@host:1433/name")
    [arguments], _ = database.engine.dialect.create_connect_args(database.engine.url)
    assert arguments == "Server=host,1433;Database=name;UID=me;PWD=hunter2"
    whole = open_database("mssql:///?odbc_connect=" + quote("Server=host;PWD={hunter;2}"))
    assert without_passwords(f"{whole} hunter;2", whole.engine.url) == "mssql:/// ***"

    session = SQLServerSession(database, None, write=False)
    assert session.create_sql(WEIGHTS) == (
        "CREATE TABLE [neuromine_weights] ([model_id] INTEGER NOT NULL, [from_node] INTEGER NOT "
        "NULL, [to_node] INTEGER NOT NULL, [weight] DOUBLE PRECISION NOT NULL, PRIMARY KEY "
        "([model_id], [from_node], [to_node]), FOREIGN KEY ([model_id], [from_node]) REFERENCES "
        "[neuromine_nodes] ([model_id], [node_id]))"
    )
    for part in ("[name] NVARCHAR(200)", "[source] NVARCHAR(MAX)", "[created_at] DATETIME2(6)"):
        assert part in session.create_sql(MODELS)
    with pytest.raises(NeuromineError, match="nothing that changes data"):
        session.read_query("SELECT 1 DELETE FROM t COMMIT")
