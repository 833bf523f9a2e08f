import datetime as dt
import uuid
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest

from neuromine import NeuromineError
from neuromine.databases.opening import open_database
from neuromine.databases.sources import Reading, read_source, relation_sql, write_table

ID = uuid.UUID("12345678-9abc-4ef0-9234-56789abcdef0")
MOMENT = dt.datetime(2024, 2, 29, 23, 59, 58, 123456)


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
