import datetime
import sqlite3
from dataclasses import replace
from decimal import Decimal

import duckdb
import numpy as np
import plain
import pyarrow as pa
import pytest
import tsql
from agreement import agree_in_sql, assert_agree, execute
from plain import with_layer

import neuromine
from neuromine import Model, NeuromineError
from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.export.sql import DIALECTS, Scoring
from neuromine.network.layers import Links

pytestmark = pytest.mark.in_memory

XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
AS_IT_IS = NumberCoding(0.0, 1.0, -9.0, 9.0, 0.0, -2.0, 2.0)


def random_model(seed):
    """Any network at all, with rows for it."""
    random = np.random.default_rng(seed)
    network, n_plain, groups = plain.random_network(
        random, [(3, "softmax"), (1, "identity"), (1, "exp")]
    )
    columns = [Column(f"x{i}", "input", "number", "double", AS_IT_IS) for i in range(n_plain)]
    rows = {column.name: random.normal(size=30) for column in columns}
    for i, shares in enumerate(groups):
        coding = StateCoding(
            tuple("abcdef"[: len(shares)]), tuple((shares * 100 + 1).astype(int).tolist())
        )
        columns.append(Column(f"c{i}", "input", "text", "string", coding))
        rows[f"c{i}"] = random.choice(list("abcz"), 30)
    columns.append(Column("k", "target", "text", "string", StateCoding(("p", "q", "r"), (1, 1, 1))))
    columns.append(Column("y", "target", "number", "double", AS_IT_IS))
    return Model(tuple(columns), network), pa.table({"id": range(30), **rows})


def test_any_network(server):
    for seed in range(12):
        model, rows = random_model(seed)
        server.write("t", rows, replace=True)
        sql = Scoring(model, DIALECTS[server.database.dialect], "m", rows.schema).select("t")
        assert_agree(model, server.read(sql).sort_by("id").to_pydict(), model.predict(rows))


def test_any_network_parses_for_sql_server():
    tsql.require_scriptdom()
    for seed in range(12):
        scoring = Scoring(random_model(seed)[0], DIALECTS["tsql"], "m")
        assert tsql.problems(f"CREATE VIEW v AS\n{scoring.view('t', 'v')}") == []


def test_categories_ignore_the_columns_collation(server):
    blind = {
        "duckdb": "VARCHAR COLLATE NOCASE.NOACCENT",
        "sqlite": "TEXT COLLATE NOCASE",
        "postgresql": "TEXT COLLATE blind",
        "mysql": "VARCHAR(9) CHARACTER SET latin1 COLLATE latin1_swedish_ci",
        "tsql": "NVARCHAR(9) COLLATE Latin1_General_CI_AI",
    }[server.database.dialect]
    if server.database.dialect == "postgresql":
        execute(
            server,
            "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', "
            "deterministic = false)",
        )
    execute(
        server,
        f"CREATE TABLE t (n INTEGER, c {blind})",
        "INSERT INTO t VALUES (1, 'e'), (2, 'E'), (3, 'é'), (4, 'e '), (5, 'É')",
    )
    model = server.train(
        "m", {"c": ["e", "E", "é", "e "] * 5, "y": [1, 2, 3, 4] * 5}, "y", algorithm="linear"
    )
    found = agree_in_sql(model).sort_by("n")
    assert found["predicted_y"].to_pylist()[:4] == [1, 2, 3, 4]
    assert found["warnings"].to_pylist() == [None] * 4 + ["c"]


def test_every_type_of_column(server):
    n, random = 60, np.random.default_rng(0)
    moments = np.datetime64("2024-03-09T00", "us") + random.integers(0, 10**6, n) * 10**6
    few = np.arange(n) % 3
    columns = {
        "single": pa.array(np.round(random.normal(size=n), 2), pa.float32()),
        "money": [Decimal(int(v)) / 100 for v in random.integers(0, 9999, n)],
        "naive": moments,
        "zoned": pa.array(moments).cast(pa.timestamp("us", "UTC")),
        "clock": [datetime.time(int(h), 30) for h in random.integers(0, 24, n)],
        "address": 2**62 + few,
        "bytes": [bytes([255, v]) for v in few],
        "rate": few / 10,
        "quarter": [datetime.date(2024, 1 + 3 * int(v), 1) for v in few],
    }
    server.write("t", columns | {"y": random.normal(size=n)})
    model = server.train("m", "t", "y", discrete=["rate", "quarter"], holdout=0, epochs=3)
    assert not model.left_out
    assert agree_in_sql(model)["warnings"].null_count == n


@pytest.mark.parametrize("given", [[3, 4], [3.0, 4.0], ["3", "4"]])
def test_a_category_is_the_same_in_any_type(server, given):
    server.write("t", {"c": given, "n": [1, 2]})
    for trained in ([3, 4], ["3", "4"]):
        model = server.train(
            "m",
            {"c": trained * 3, "y": ["a", "b"] * 3},
            "y",
            discrete="c",
            algorithm="linear",
            epochs=40,
        )
        assert agree_in_sql(model).sort_by("n")["predicted_y"].to_pylist() == ["a", "b"]


def test_nan_and_infinity(server):
    if server.database.dialect not in ("duckdb", "postgresql"):
        pytest.skip("this engine has no NaN")
    server.write("t", pa.table({"x": [np.nan, np.inf, -np.inf, 5e-324]}))
    model = server.train(
        "m",
        {"x": [0, 1, 2, 5, None] * 9, "y": [0.5, 1, 2, 5, 9] * 9},
        "y",
        encoding="none",
        epochs=9,
    )
    assert agree_in_sql(model)["warnings"].to_pylist() == [None, "x", "x", None]


def test_an_infinite_date_is_null(server):
    if server.database.dialect not in ("duckdb", "postgresql"):
        pytest.skip("this engine has no infinite dates")
    execute(server, "CREATE TABLE t (d DATE, s TIMESTAMP)")
    execute(
        server,
        "INSERT INTO t VALUES ('infinity', '-infinity'), ('-infinity', 'infinity'), (NULL, NULL)",
    )
    days = np.datetime64("2024-01-01") + np.arange(40)
    model = server.train(
        "m", {"d": days, "s": days.astype("M8[us]"), "y": np.arange(40) / 2}, "y", epochs=9
    )
    assert len(agree_in_sql(model)["predicted_y"].unique()) == 1


def test_postgresqls_own_types(server):
    if server.database.dialect != "postgresql":
        pytest.skip("these types are PostgreSQL's")
    execute(
        server,
        """CREATE TABLE t AS SELECT CAST('10.0.0.' || i % 5 AS inet) AS address,
           CAST(TIME '00:00' + i * INTERVAL '17 min' AS timetz) AS zoned,
           CAST(i % 4 AS CHAR(3)) AS pad, CAST(i % 25 || ':00' AS TIME) AS clock,
           i % 7 / 2.0 AS y FROM generate_series(1, 90) i""",
    )
    model = server.train("m", "t", "y", holdout=0, epochs=5)
    assert agree_in_sql(model)["warnings"].null_count == model.deploy("t").rows_compared == 90
    with pytest.raises(NeuromineError, match="63 bytes"):
        model.predict("t", engine="sql", prefix="p" * 55)
    with pytest.raises(NeuromineError, match="repeat: address"):
        model.predict("SELECT * FROM t, t AS u", engine="sql")


def test_dates_as_text_are_read_rightly_or_refused(server):
    days = np.datetime64("2024-01-01") + np.arange(60)
    model = server.train("m", {"d": days, "y": np.arange(60) / 2}, "y", epochs=5)
    execute(server, "CREATE TABLE t (d VARCHAR(10))", "INSERT INTO t VALUES ('25/01/2024')")
    with pytest.raises(NeuromineError, match=r"casts it|25/01/2024 is not in ISO form"):
        model.predict("t", engine="sql")


def test_sqlite_keeps_dates_and_blanks_as_text():
    with neuromine.connect("data.sqlite") as mine:
        rows = ", ".join(
            f"('2024-01-{i % 28 + 1:02} 09:{i:02}', {i / 7}, {i % 9 / 2})" for i in range(50)
        )
        execute(
            mine,
            "CREATE TABLE t (seen TEXT, x REAL, y REAL)",
            f"INSERT INTO t VALUES {rows}, ('', ' ', 1)",
        )
        model = mine.train("m", "t", "y", holdout=0, epochs=5)
        assert [column.kind for column in model.model.encoder.columns] == ["moment", "number"]
        assert len(agree_in_sql(model)) == 51
        with pytest.raises(NeuromineError, match="12 kg is not a number"):
            model.predict("SELECT seen, '12 kg' AS x FROM t", engine="sql")


@pytest.mark.in_memory(False)
def test_sql_runs_where_neuromine_has_never_been(mine):
    model = mine.train("m", XOR, "y")
    for dialect, connection in (
        ("sqlite", sqlite3.connect(":memory:")),
        ("duckdb", duckdb.connect()),
    ):
        connection.execute('CREATE TABLE "new days" AS SELECT \'kept\' AS note, 1 AS "B", 0 AS a')
        assert connection.execute(model.to_sql("new days", dialect)).fetchall()[0][:4] == (
            "kept",
            1,
            0,
            1,
        )
        connection.close()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_size_is_linear_in_the_weights_and_a_pruned_one_is_free(mine, dialect):
    def size(model):
        return len(Scoring(model, DIALECTS[dialect], "m").select("t"))

    shallow, deep = (
        mine.train("m", XOR, "y", hidden=(30,) * depth, members=1, epochs=1).model
        for depth in (4, 12)
    )
    assert size(deep) / deep.network.n_weights < 1.1 * size(shallow) / shallow.network.n_weights
    layer = deep.network.layers[5]
    half = Links(*(part[layer.links.source < 15] for part in layer.links))
    pruned = replace(deep, network=with_layer(deep.network, 5, replace(layer, links=half)))
    # The nodes that fed them are gone too, unless their whole layer is one step.
    layers = 1 if getattr(DIALECTS[dialect], "takes_layers", False) else 2
    assert size(pruned) < size(deep) - 12 * layers * 450


def test_a_model_too_large_is_refused_with_the_way_out(mine):
    model = mine.train("m", XOR, "y", hidden=500, epochs=1)
    with pytest.raises(NeuromineError, match=r"too large for PostgreSQL.*1,664.*members=1"):
        model.to_sql("t", "postgresql")


def test_a_name_cannot_end_a_comment(mine):
    name = "x\n; DROP TABLE t; --\r*/ $(y)"
    model = mine.train("m", {name: [0.0, 1] * 3, "y": [0, 1] * 3}, "y", epochs=1)
    mine.write("t", {name: [0.5]})
    assert len(agree_in_sql(model)) == 1


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_timestamps_of_any_unit(mine, unit):
    hours = np.datetime64("2024-01-01T00", unit) + np.arange(100).astype("m8[h]")
    mine.write("t", {"at": hours, "y": np.arange(100) > 50})
    assert agree_in_sql(mine.train("m", "t", "y", epochs=3))["warnings"].null_count == 100
