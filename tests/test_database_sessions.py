"""Queries, tables, views and names on each engine."""

import datetime as dt

import pyarrow as pa
import pytest
from sessions import names, only, read, run

from neuromine import NeuromineError
from neuromine.databases.drivers import base
from neuromine.databases.user_tables import relation_sql, write_table


def test_a_select_may_end_in_a_semicolon_and_a_comment(database):
    query = "-- first\nSELECT '%s; :a ? -- 100%' AS a; -- it's last"
    with database.session() as session:
        relation = relation_sql(session, query)
        rows = session.read(f"SELECT * FROM {relation} AS s")
        assert session.schema_of(relation).names == ["a"]
        assert relation_sql(session, "absent") is None
    assert rows.to_pydict() == read(database, query).to_pydict() == {"a": ["%s; :a ? -- 100%"]}


def test_create_as_may_read_the_table_that_it_replaces(database):
    write_table(database, "t", pa.table({"a": [1], "day": [dt.date(2024, 2, 29)]}), replace=False)
    with database.session(write=True) as session:
        select = "SELECT a + 1 AS b, day FROM t"
        if database.dialect != "tsql":
            select = f"WITH u AS ({select}) SELECT * FROM u"
        session.create_as(["t"], f"-- 100% :of ?\n{select}")
    assert read(database, "t").to_pydict() == {"b": [2], "day": [dt.date(2024, 2, 29)]}
    with pytest.raises(NeuromineError, match="absent"), database.session(write=True) as session:
        session.create_as(["t"], "SELECT absent FROM t")
    assert (names(database), len(read(database, "t"))) == (["t"], 1)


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
        digits = " UNION ALL ".join(f"SELECT {digit} AS n" for digit in range(10))
        session.read(f"WITH t AS ({digits}) SELECT a.n FROM t a, t b, t c, t d, t e, t f, t g")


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


def test_a_table_that_another_refers_to_is_not_replaced(database):
    child = "CREATE TABLE u (a int, FOREIGN KEY (a) REFERENCES t (a))"
    run(database, "CREATE TABLE t (a int PRIMARY KEY)", child)
    with pytest.raises(NeuromineError, match=r"(?i)foreign key|depend|main key"):
        write_table(database, "t", pa.table({"b": [2]}), replace=True)
    assert (names(database), read(database, "t").schema.names) == (["t", "u"], ["a"])


@only("mysql", "postgresql", "sqlite")
def test_replacing_deletes_nothing_from_another_table(database):
    child = "CREATE TABLE u (a bigint, FOREIGN KEY (a) REFERENCES t (a) ON DELETE CASCADE)"
    filling = (f"INSERT INTO {name} VALUES (1)" for name in "tu")
    run(database, "CREATE TABLE t (a bigint PRIMARY KEY)", child, *filling)
    with pytest.raises(NeuromineError, match="foreign key"):
        write_table(database, "t", pa.table({"a": [2]}), replace=True)
    assert [read(database, name).to_pydict() for name in names(database)] == [{"a": [1]}] * 2


@only("duckdb", "sqlite", "mysql")
def test_replacing_runs_no_trigger_that_deletes(database):
    for name in "tu":
        write_table(database, name, pa.table({"a": [1]}), replace=False)
    body = "DELETE FROM u WHERE a = old.a"
    body = f"BEGIN {body}; END" if database.dialect == "sqlite" else body
    run(database, f"CREATE TRIGGER on_delete AFTER DELETE ON t FOR EACH ROW {body}")
    with pytest.raises(NeuromineError, match="run the trigger on_delete"):
        write_table(database, "t", pa.table({"a": [2]}), replace=True)
    assert [read(database, name).to_pydict() for name in names(database)] == [{"a": [1]}] * 2


@only("sqlite", "mysql")
@pytest.mark.parametrize("keys", [[2, None], [2, 2]])
def test_replacing_neither_invents_a_key_nor_drops_a_row(database, keys):
    key = "bigint AUTO_INCREMENT PRIMARY KEY"
    if database.dialect == "sqlite":
        key = "integer PRIMARY KEY ON CONFLICT REPLACE"
    run(database, f"CREATE TABLE t (a {key})", "INSERT INTO t VALUES (1)")
    with pytest.raises(NeuromineError, match=r"would drop some|Duplicate"):
        write_table(database, "t", pa.table({"a": keys}), replace=True)
    assert (names(database), read(database, "t").to_pydict()) == (["t"], {"a": [1]})


@only("postgresql")
def test_replacing_loses_no_row_to_a_rule(database):
    write_table(database, "t", pa.table({"a": [1]}), replace=False)
    run(database, "CREATE RULE small AS ON INSERT TO t WHERE new.a > 2 DO INSTEAD NOTHING")
    with pytest.raises(NeuromineError, match="would drop some"):
        write_table(database, "t", pa.table({"a": [2, 3]}), replace=True)
    assert (names(database), read(database, "t").to_pydict()) == (["t"], {"a": [1]})


def test_a_table_of_the_same_columns_is_refilled_or_left_whole(database):
    def replace(a, b):
        write_table(database, "t", pa.table({"a": a, "b": b}), replace=True)
        return read(database, "SELECT a, b FROM t ORDER BY a").to_pydict()

    text = "nvarchar(3)" if database.dialect == "tsql" else "varchar(3)"
    run(database, f"CREATE TABLE t (a bigint CHECK (a < 9), b {text})")
    run(database, "CREATE UNIQUE INDEX by_b ON t (b)")
    for a in (1, 2):
        assert replace([0, a], ["x", "yyy"]) == {"a": [0, a], "b": ["x", "yyy"]}
    for a, b in (([3, 4], ["z", "z"]), ([3, 9], ["v", "w"])):
        with pytest.raises(NeuromineError, match=r"(?i)unique|duplicate|constraint"):
            replace(a, b)
    assert (names(database), sorted(read(database, "t")["a"].to_pylist())) == (["t"], [0, 2])
    assert replace([0.5], ["too long"]) == {"a": [0.5], "b": ["too long"]}


@only("duckdb", "sqlite", "postgresql", "mysql")
def test_a_table_of_other_columns_gets_the_indexes_that_still_apply(database):
    write_table(database, "t", pa.table({"a": [1], "gone": [1], "retyped": [1]}), replace=False)
    run(database, *(f"CREATE UNIQUE INDEX by_{c} ON t ({c})" for c in ("a", "gone", "retyped")))
    if database.dialect in ("postgresql", "mysql"):
        run(database, "ALTER TABLE t ADD PRIMARY KEY (a)")
    rows = pa.table({"retyped": [0.5, 1.5], "a": [1, 2]})
    write_table(database, "t", rows, replace=True)
    for repeated in ({"a": [3, 3]}, {"retyped": [2.5, 2.5]}):
        with pytest.raises(NeuromineError, match=r"(?i)unique|duplicate"):
            write_table(database, "t", pa.table(repeated), replace=True)
    assert (names(database), read(database, "t")) == (["t"], rows)


@only("postgresql", "mysql")
def test_a_type_that_an_index_cannot_take_leaves_the_table_whole(database):
    run(database, "CREATE TABLE t (a integer PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    if database.dialect == "postgresql":
        run(database, "CREATE INDEX by_next ON t ((a + 1))")
    with pytest.raises(NeuromineError, match=r"text \+ integer|key specification"):
        write_table(database, "t", pa.table({"a": ["x"]}), replace=True)
    assert (names(database), read(database, "t").to_pydict()) == (["t"], {"a": [1]})


@only("mysql")
def test_a_table_that_cannot_roll_back_is_not_emptied(database):
    run(database, "CREATE TABLE t (a bigint UNIQUE) ENGINE = MyISAM", "INSERT INTO t VALUES (1)")
    with pytest.raises(NeuromineError, match="Duplicate"):
        write_table(database, "t", pa.table({"a": [2, 2]}), replace=True)
    assert read(database, "t").to_pydict() == {"a": [1]}


def test_an_error_does_not_repeat_the_sql(database):
    with pytest.raises(NeuromineError, match="absent") as caught:
        read(database, f"SELECT absent, '{'x' * 100_000}' AS a")
    assert len(str(caught.value)) < 700
