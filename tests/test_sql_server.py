"""What SQL Server and its driver are documented to do, acted out without either."""

import sqlite3
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pyarrow as pa
import pytest
import tsql

from neuromine import NeuromineError
from neuromine.databases.drivers.sqlserver import SQLServerSession
from neuromine.export.sql import dialect_named

MESSAGE = None  # a count of rows, or a caution


class Cursor:
    """As in ODBC, each statement's outcome is seen only on stepping to it."""

    def __init__(self, batches):
        self._batches = batches

    def execute(self, sql, parameters=()):
        self._outcomes = self._batches.pop(0)
        self.nextset()
        return self

    def nextset(self):
        if not self._outcomes:
            return False
        self._rows = self._outcomes.pop(0)
        if isinstance(self._rows, Exception):
            raise self._rows
        self.description = None if self._rows is MESSAGE else self._rows.schema.names
        return True

    def arrow_reader(self, n_rows):
        return nullcontext(self._rows.to_reader(n_rows))

    def fetchall(self):
        return [tuple(row.values()) for row in self._rows.to_pylist()]

    def close(self):
        pass


def session_that_gets(*batches):
    return SQLServerSession(None, SimpleNamespace(cursor=lambda: Cursor([*batches])), write=True)


def test_an_error_after_a_message_is_raised():
    with pytest.raises(OverflowError):
        session_that_gets([MESSAGE, MESSAGE, OverflowError()]).execute("DECLARE ...; INSERT ...")


def test_rows_are_found_after_a_message_or_their_lack_is_explained():
    rows = pa.table({"n": [1, 2]})
    assert session_that_gets([MESSAGE, rows]).read("SELECT n FROM t").equals(rows)
    with pytest.raises(NeuromineError, match="SELECT"):
        session_that_gets([MESSAGE]).read("SELECT @n = 1")


def test_only_text_of_a_fixed_width_loses_its_padding():
    rows = pa.table({"fixed": ["a "], "free": ["a "]}).cast(
        pa.schema({"fixed": pa.large_string(), "free": pa.large_string()})
    )
    types = pa.table({"type": ["nchar(2)", "nvarchar(2)"]})
    found = session_that_gets([rows], [types]).read("SELECT * FROM t")
    assert found.to_pydict() == {"fixed": ["a"], "free": ["a "]}


def test_the_statements_that_refill_a_table_are_well_formed():
    tsql.require_scriptdom()
    session, sent = session_that_gets(), []
    session.execute = sent.append
    session._refill(name := ["dbo", "it's [t]"], ["dbo", "draft"], ["a b", "c"])
    assert [tsql.problems(sql) for sql in (*sent, session._columns_sql(name))] == [[], []]


def test_texts_sort_and_match_as_on_the_other_engines():
    """The split of a training follows their order, and DuckDB has to make it again."""
    texts, dialect = ["", " ", "chain 1", "chain 10", "pad", "pad\t", "pad "], dialect_named("tsql")

    def padded(a, b):  # as SQL Server compares, under any collation
        a, b = a.ljust(len(b)), b.ljust(len(a))
        return (a > b) - (a < b)

    def found(clause):
        for theirs, ours in {"N'": "'", "NCHAR": "CHAR", "(MAX)": "", " + ": " || "}.items():
            clause = clause.replace(theirs, ours)
        return [text for [text] in connection.execute(f"SELECT x FROM t {clause}")]

    with closing(sqlite3.connect(":memory:")) as connection:
        connection.create_collation("Latin1_General_BIN2", padded)
        connection.execute("CREATE TABLE t (x)")
        connection.executemany("INSERT INTO t VALUES (?)", zip(reversed(texts)))
        key = dialect.exact_text("x", "string")
        assert found(f"ORDER BY {key}") == sorted(texts)
        for text in texts:
            assert found(f"WHERE {key} = {dialect.state(text)}") == [text]
