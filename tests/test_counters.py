"""Server monitoring tables: counters, addresses, handles and the text of queries."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tsql
from agreement import assert_agree

import neuromine
from neuromine import NeuromineError

QUERIES = ["SELECT * FROM orders WHERE note = 'it''s' -- " + "x" * 5000, "UPDATE stock\nSET n = 1"]


def polls(minutes=120):
    """Two databases of two files, in no order. A restart zeroes `reads`; `bytes` is past 2^53."""
    random, rows = np.random.default_rng(0), []
    for database, file in [("sales", 1), ("sales", 2), ("Sales", 1), ("Sales", 2)]:
        reads, size = 0, 2**62
        for minute in range(minutes):
            new, query = int(random.integers(0, 500)), int(random.integers(2))
            reads, size = new + reads * (minute != 70), size + int(random.integers(1, 9))
            rows.append(
                {
                    "at": np.datetime64("2024-03-01T00:00:00") + 60 * minute,
                    "database": database,
                    "file_id": file,
                    "handle": 2**63 - 1 - query,
                    "query": QUERIES[query],
                    "reads": reads,
                    "bytes": size,
                    "queue": float(random.integers(0, 9)),
                    "stall": new / 100 + 3 * query,
                    "new": new,
                }
            )
    return pa.Table.from_pandas(pd.DataFrame(rows).sample(frac=1, random_state=0)).select(range(10))


@pytest.fixture(scope="module")
def model():
    with neuromine.connect(":memory:") as mine:
        columns = {"queue": "differenced"}
        yield mine.train("m", polls(), "stall", ignore="new", difference=True, columns=columns)


def test_counters_and_their_series_are_noticed(mine):
    suspects = {each.kind: each for each in mine.profile(polls(), "stall").suspects}
    assert suspects["counter"].columns == ("reads", "bytes")
    assert "by at for each database and file_id" in suspects["counter"].text
    assert suspects["key"].columns == ("at", "database", "file_id")


def test_hours_years_and_row_numbers_are_no_counters(mine):
    hours = np.arange(24 * 400)
    rows = {"at": np.datetime64("2020-01-01T00:00:00") + 3600 * hours, "n": hours, "h": hours % 24}
    assert not [s for s in mine.profile(rows).suspects if s.kind == "counter"]


def test_changes_cross_a_reset_and_keep_every_digit(model):
    found = model.model.completed(polls()).to_pandas().sort_values("at")
    first = found["at"] == found["at"].min()
    assert found["reads_change"].isna().equals(first)
    assert (found["reads_change"] == found["new"])[~first].all()
    assert set(found["bytes_change"][~first]) == set(range(1, 9))
    gauge = found.groupby(["database", "file_id"])["queue"].diff()
    np.testing.assert_array_equal(found["queue_change"], gauge)


def test_it_learns_from_them_and_flags_a_row_with_none_before(model):
    assert model.evaluate().metrics["r2"] > 0.99
    assert model.record.rows_skipped == 4
    assert model.predict(polls()[:1])["warnings"][0].as_py().startswith("reads_change")


def test_handles_and_queries_are_categories(model):
    codings = {column.name: column.coding for column in model.model.encoder.columns}
    assert codings["handle"].states == (str(2**63 - 2), str(2**63 - 1))
    assert set(codings["query"].states) == set(QUERIES)
    assert codings["file_id"].states == ("1", "2")


def test_a_counter_as_the_target(mine):
    model = mine.train("m", polls(), "reads", columns={"reads": "differenced"}, order_by="at")
    assert "predicted_reads_change" in model.predict(polls().drop_columns("reads")).schema.names
    assert model.evaluate(polls()).metrics["r2"] > 0.99


def test_in_sql(model, server):
    rows = polls(80).to_pylist()
    rows[0]["reads"] = rows[1]["at"] = rows[2]["at"] = rows[3]["database"] = rows[4]["queue"] = None
    rows = pa.Table.from_pylist([row | {"n": i} for i, row in enumerate(rows)])
    server.write("t", rows)
    model.export("m.neuromine")
    loaded, expected = server.import_model("m.neuromine"), model.predict(rows)
    loaded.deploy("t")
    for source in (loaded.to_sql("t"), "m_scored"):
        found = server.read(source).sort_by("n")
        assert found.schema.names == expected.schema.names
        assert_agree(model.model, found.to_pydict(), expected)


def test_for_sql_server(model):
    tsql.require_scriptdom()
    assert tsql.problems(model.to_sql("t", "tsql")) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"reads": "differenced"}, "per": "database"}, "with --per"),
        ({"columns": {"query": "differenced"}}, "only numbers"),
        ({"difference": True, "ignore": ["reads", "bytes"]}, "No column looks like"),
    ],
)
def test_mistakes(mine, options, message):
    with pytest.raises(NeuromineError, match=message):
        mine.train("m", polls(), "stall", **options)
