"""Values of every type, written to each engine and read from it."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from agreement import assert_agree
from sessions import is_mysql_itself, names, only, read, run

from neuromine import NeuromineError
from neuromine.cases.values import as_numbers, kind_of
from neuromine.databases.drivers import base
from neuromine.databases.user_tables import write_table

ID = uuid.UUID("12345678-9abc-4ef0-9234-56789abcdef0")
MOMENT = dt.datetime(2024, 2, 29, 23, 59, 58, 123456)
UTC_MOMENT = MOMENT.replace(tzinfo=dt.UTC)
ZONED, NAIVE = pa.timestamp("us", "UTC"), pa.timestamp("us")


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
    assert back["id"].to_pylist() == [str(ID) if is_mysql_itself(database) else ID]
    for name in ("zoned", "unsigned", "category", "nothing"):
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
    lax = []
    if is_mysql_itself(database):  # it lacks that type, and by default refuses zero dates
        columns, lax = columns.replace("inet6", "text"), ["SET sql_mode = ''"]
    insert = f"INSERT INTO t VALUES ({', '.join(literals)})"
    run(database, *lax, f"CREATE TABLE t ({columns})", insert)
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


AWKWARD = {
    "postgresql": {
        "oid": ["1", "2", "4000000000"],
        "money": ["1", "2.5", "3"],
        "numeric": ["1", "2", "1e400", "-1e400", "1e-400", "0.5 + 1e-99", "'NaN'"],
        "numeric(5, 2)": ["1", "2", "'NaN'"],
        "date": ["'2020-01-01'", "'2021-01-01'", "'0044-03-15 BC'", "'5000000-01-01'"],
        "timestamptz": ["'2020-01-01'", "'2021-01-01'", "'20000-01-01'"],
    },
    "mysql": {"bit(64)": ["1", "2", str(2**64 - 1)]},
}


@only(*AWKWARD)
@pytest.mark.parametrize("content", ["continuous", "discrete"])
def test_sql_reads_awkward_values_as_python_does(server, content):
    columns = AWKWARD[server.database.dialect]
    inputs = [f"c{number}" for number in range(len(columns))]
    declared = ", ".join(map("{} {}".format, inputs, columns))
    rows = ([str(n), *(own[n % len(own)] for own in columns.values())] for n in range(84))
    values = ", ".join(f"({', '.join(row)})" for row in rows)
    run(server.database, f"CREATE TABLE t (y int, {declared})", f"INSERT INTO t VALUES {values}")
    model = server.train("m", "t", "y", hidden=3, epochs=2, input=inputs, **{content: inputs})
    found = model.predict("t", engine="sql").sort_by("y")
    assert_agree(model.model, found.to_pydict(), model.predict("t").sort_by("y"))
    assert model.deploy("t").rows_compared == 84
