"""Spark's sources, its scoring on the executors, and its SQL."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from agreement import assert_agree
from large import orders
from pyarrow import parquet
from spark_cluster import configured, scored_in_sql

import neuromine
from neuromine import NeuromineError
from neuromine.databases.files import read_file, write_file
from neuromine.databases.sources import Reading

ROWS = orders(600).append_column("a.b `c`", [["=1+1", "é; x"] * 300])


@pytest.fixture(scope="module")
def model():
    with neuromine.connect(":memory:") as mine:
        yield mine.train("m", ROWS, "late", ignore="cost", algorithm="linear", progress=False)


def read_by_spark(spark, path, **reading):
    from neuromine.engines.spark.cluster import Cluster
    from neuromine.engines.spark.sources import open_rows

    with Cluster(spark) as cluster:
        rows = open_rows(cluster, path, Reading(**reading))
        return pa.concat_tables(rows.tables(iter(rows.frame.toArrow().to_batches())))


def test_a_frame_is_scored_where_it_lies(spark, mine, model):
    frame = spark.createDataFrame(ROWS).withMetadata("region", {"comment": "where"})
    scored = model.predict(frame)
    assert scored.schema["region"].metadata == {"comment": "where"}
    assert isinstance(scored, type(frame))
    assert scored.toArrow().to_pylist() == model.predict(ROWS).to_pylist()
    with pytest.raises(NeuromineError, match='"x"'):
        model.predict(frame.drop("x"))
    for collecting in (lambda: mine.tree(frame, "late"), lambda: mine.write("t", frame)):
        with pytest.raises(NeuromineError, match="would bring all of a Spark DataFrame"):
            collecting()


def test_a_frame_is_tested_where_it_lies(spark, model):
    there, here = (model.evaluate(each) for each in (spark.createDataFrame(ROWS), ROWS))
    assert there.metrics == pytest.approx(here.metrics, abs=1e-4)
    assert there.targets["late"].matrix == here.targets["late"].matrix


def test_times_and_dates_are_read_as_one_machine_reads_them(spark, mine):
    hours = np.arange(24 * 25)
    clocks = pa.table({"at": np.datetime64("2020-02-01T00", "us") + hours * 3600 * 10**6})
    rows = clocks.append_column("day", [hours % 24 < 12])
    model = mine.train("m", rows, "day", algorithm="linear", progress=False)
    expected = model.predict(rows)["probability_day_true"]
    with configured(spark, session_timeZone="America/New_York"):
        frame = spark.createDataFrame(rows).coalesce(1)
        scored = model.predict(frame).toArrow()
        assert scored["at"].equals(frame.toArrow()["at"])
        frame.write.parquet(str(Path("zoned").absolute()))
    np.testing.assert_allclose(scored["probability_day_true"], expected, atol=1e-9)
    assert read_file(next(Path("zoned").glob("*.parquet"))).table["at"].equals(scored["at"])

    # Only the second partition shows that the day comes first.
    Path("texts").mkdir()
    for name, own in (("a", rows[:240]), ("b", rows[240:])):
        texts = [f"{each:%d/%m/%Y %H:%M}" for each in own["at"].to_pylist()]
        write_file(pa.table({"at": texts}), f"texts/{name}.csv")
    scored = model.predict("texts", engine="spark").toArrow().sort_by("at")
    np.testing.assert_allclose(scored["probability_day_true"], expected, atol=1e-9)


def test_a_frame_is_profiled_where_it_lies(spark, mine):
    there, here = (mine.profile(each, "late") for each in (spark.createDataFrame(ROWS), ROWS))
    shown = ["column", "role", "missing"]
    assert there.columns.select(shown).equals(here.columns.select(shown))


def test_the_command_writes_a_folder_and_overwrites_only_when_asked(spark, cli, model):
    model.export("m.neuromine")
    assert cli("import", "m.neuromine")[0] == 0
    write_file(ROWS, "rows.csv")
    Path("out.csv").write_text("mine")
    command = ["predict", "m", "rows.csv", "--engine", "spark"]
    assert "Give --out FOLDER" in cli(*command)[2]
    assert "no metastore" in cli(*command, "--into", "scored")[2]
    assert "it already exists" in cli(*command, "--out", "out.csv")[2]
    assert "holds the source" in cli(*command, "--out", "rows.csv", "--replace")[2]
    assert Path("out.csv").read_text() == "mine"
    assert cli(*command, "--out", "out.csv", "--replace")[:2] == (0, "Wrote 600 rows to out.csv.\n")
    model.predict("rows.csv", out="here.csv")
    [part] = Path("out.csv").glob("part-*.csv")
    assert part.read_text() == Path("here.csv").read_text()

    from neuromine.engines.spark.writing import Folder

    Folder("out.csv", True, "rows.csv", spark.range(1), [])
    Path("out.csv/part-numbers.csv").write_text("mine")
    with pytest.raises(NeuromineError, match="other files than Spark's"):
        Folder("out.csv", True, "rows.csv", spark.range(1), [])


def test_a_table_is_replaced_only_by_a_whole_one(spark, model, monkeypatch):
    monkeypatch.setattr("neuromine.engines.spark.writing.is_ours", lambda _: False)
    spark.createDataFrame(ROWS).coalesce(1).createOrReplaceTempView("orders")
    spark.sql("CREATE TABLE scored (n INT) USING parquet")
    with pytest.raises(NeuromineError, match='"scored" exists'):
        model.predict("orders", engine="spark", into="scored")
    with pytest.raises(NeuromineError, match="Spark failed"):
        model.predict("WITH t AS (SELECT 1) INSERT INTO scored SELECT * FROM t", engine="spark")
    bad = "SELECT * EXCEPT (x), 'many' AS x FROM orders"
    with pytest.raises(NeuromineError, match=r'^Column "x".*many'):
        model.predict(bad, engine="spark", into="scored", replace=True)
    assert spark.table("scored").columns == ["n"]
    full = "spark_catalog.default.scored"
    done = model.predict("SELECT * FROM orders;", engine="spark", into=full, replace=True)
    assert done.to_pylist() == [{"table": full, "rows": 600}]
    assert not spark.sql("SHOW TABLES LIKE 'neuromine*'").collect()
    with pytest.raises(NeuromineError, match="is the source"):
        model.predict("default.SCORED", engine="spark", into="scored", prefix="p", replace=True)
    assert_agree(model.model, spark.table("scored").toArrow().to_pydict(), model.predict(ROWS))


def test_parquet_has_the_types_that_our_reader_gives(spark):
    moments = pa.array([0, 1_700_000_000_123], pa.timestamp("ms"))
    table = pa.table(
        {
            "small": pa.array([1, 255], pa.uint8()),
            "large": pa.array([0, 2**64 - 1], pa.uint64()),
            "naive": moments,
            "zoned": moments.cast(pa.timestamp("ms", "Asia/Tokyo")),
            "wait": pa.array([1, None], pa.duration("s")),
            "money": [Decimal("1.10"), None],
            "early": [datetime.date(1500, 1, 1), None],
            "none": pa.nulls(2),
        }
    )
    Path("rows").mkdir()
    parquet.write_table(table, "rows/a.parquet")
    assert read_by_spark(spark, "rows").equals(read_file("rows/a.parquet").table)
    parquet.write_table(table.drop_columns("wait"), "rows/b.parquet")
    with pytest.raises(NeuromineError, match="has other columns or types"):
        read_by_spark(spark, "rows")

    far = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    parquet.write_table(far, "far.parquet", use_deprecated_int96_timestamps=True)  # as Spark does
    assert read_by_spark(spark, "far.parquet").equals(far)
    assert read_file("far.parquet").table.equals(far)


def test_a_table_is_put_back_if_the_new_one_cannot_take_its_name(spark):
    from neuromine.engines.spark.writing import Table

    place = f"{spark.conf.get('spark.sql.warehouse.dir')}/kept"  # where the new one would go
    spark.range(3, numPartitions=1).write.option("path", place).saveAsTable("kept")
    with pytest.raises(NeuromineError, match="Spark failed"):
        Table(spark, "spark_catalog.default.kept", True, None).write(spark.range(0))
    assert sorted(id for [id] in spark.table("kept").collect()) == [0, 1, 2]
    assert not spark.sql("SHOW TABLES LIKE 'neuromine*'").collect()


def test_a_folder_gives_all_its_rows_and_columns_or_is_refused(spark):
    def folder(name, *files):
        for number, file in enumerate(files):
            (path := Path(name, file)).parent.mkdir(parents=True, exist_ok=True)
            write_file(pa.table({"n": [number]}), path)
        return name

    rows = read_by_spark(spark, folder("run=1", "a.parquet", "later/b.parquet"))
    assert rows.sort_by("n").to_pydict() == {"n": [0, 1]}
    rows = read_by_spark(spark, folder("keyed", "k=x/a.parquet", "k=y/a.parquet"))
    assert rows.sort_by("n").to_pydict() == {"n": [0, 1], "k": ["x", "y"]}
    for name, message, *files in [
        ("mixed", "only some of its files", "a.parquet", "k=x/b.parquet"),
        ("text", "only for Parquet", "k=x/a.csv"),
        ("kinds", "all of one kind", "a.csv", "notes/b.json"),
        ("logged", "a Delta table", "a.parquet", "_delta_log/0.json"),
    ]:
        with pytest.raises(NeuromineError, match=message):
            read_by_spark(spark, folder(name, *files))


def test_csv_has_the_cells_that_our_reader_gives_or_is_refused(spark):
    from neuromine.engines.spark.delimited import read_lines

    text = '\ufeffname;size\r\n "a;""b"; 1,5\r\n\r\nback\\;-999\r\nname;size\r\n007;\r\n'
    Path("rows").mkdir()
    for name in ("a", "b"):
        Path(f"rows/{name}.csv").write_text(text)
    ours = read_file("rows/a.csv", missing=["-999"]).table
    assert read_by_spark(spark, "rows", missing="-999").equals(pa.concat_tables([ours] * 2))
    write_file(pa.table({"size": [1.5, -999.0]}), "rows.parquet")
    assert read_by_spark(spark, "rows.parquet", missing="-999")["size"].to_pylist() == [1.5, None]
    for text, cells in {
        b"a,b\nBP,4\nTotal,5\nEsso,9\nTotal Recall,2\nTotal,3": ["4", "5", "9", "2", "3"],
        b"a,b\nx,1\n,\ny,2\n \nz,3\n,": ["1", "2", "3"],
    }.items():
        header, *lines = text.split(b"\n")
        assert read_lines("rows.csv", header, lines, ()).table["b"].to_pylist() == cells
    for text, message in {
        b'a,b\n"x\ny",1': "a line break",
        b"a,b\n\xe9,1": "not UTF-8",
        b"Sales\n\na,b\nx,1\ny,2": "titles",
        b"a,b\nx,1\nEast Total,70\ny,2": "totals",
        b"a,b\nTotal,900": "totals",
        b"a,b\nx,1\ny,2\n,900": "totals",
        b"a,b\nx,1\ny,2,3\nz,4": "a line has 3 values",
    }.items():
        header, *lines = text.split(b"\n")
        with pytest.raises(NeuromineError, match=message):
            read_lines("rows.csv", header, lines, ())


@pytest.mark.parametrize("ansi", [True, False])
def test_sql_keeps_text_as_text_and_reads_every_type(spark, mine, ansi):
    n, random = 60, np.random.default_rng(0)
    words = ["${spark.app.name}", "${env:HOME}", "it's", "back\\", "\\n", "a", "A"]
    moments = np.datetime64("2024-03-09T00", "us") + random.integers(0, 10**6, n) * 10**6
    rows = pa.table(
        {
            "id": np.arange(n),
            "`${system:java.home}' \\": random.choice(words, n),
            "single": pa.array(random.normal(size=n), pa.float32()),
            "money": [Decimal(int(v)) / 100 for v in random.integers(0, 9999, n)],
            "naive": moments,
            "zoned": pa.array(moments).cast(pa.timestamp("us", "UTC")),
            "wait": random.integers(0, 10**9, n).astype("timedelta64[us]"),
            "bytes": [bytes([255, v % 3]) for v in range(n)],
            "y": random.choice(words[:4], n),
        }
    )
    model = mine.train("m", rows, "y", algorithm="linear", holdout=0, progress=False)
    assert list(model.left_out) == ["id"]
    odd = [{"single": np.nan}, {"single": np.inf}, {rows.schema.names[1]: "${spark.master}"}]
    odd = [rows.to_pylist()[0] | change | {"id": n + i} for i, change in enumerate(odd)]
    rows = pa.concat_tables([rows, pa.Table.from_pylist(odd, rows.schema)]).drop_columns("y")
    with configured(spark, session_timeZone="America/New_York"):
        where = "probability_y > 0"  # which must not be pushed down
        found = scored_in_sql(spark, model, rows, ansi=ansi, where=where, compiled=ansi)
    expected = model.predict(rows)
    assert found.schema.names == expected.schema.names
    assert_agree(model.model, found.to_pydict(), expected)


def test_sql_adds_up_many_prototypes_as_an_array(spark, mine):
    rows = ROWS.select(["order_id", "x", "y", "region"]).rename_columns({"order_id": "id"})
    model = mine.train("m", rows, shape=(12, 10), epochs=3, progress=False)
    assert "arrays_zip" in model.to_sql("t", "spark", include_rows=True)
    found = scored_in_sql(spark, model, rows[:50], ansi=True)
    assert_agree(model.model, found.to_pydict(), model.predict(rows[:50].sort_by("id")))


def test_a_source_is_not_replaced_by_another_name_or_for_a_column_of_its_own(spark, model):
    rows = ROWS.append_column("warnings", ROWS["x"])
    spark.createDataFrame(rows).write.parquet(folder := str(Path("noted.parquet").absolute()))
    Path("link").symlink_to(Path.cwd())
    for source, out in ((folder, "link/noted.parquet"), ("link/noted.parquet", folder)):
        with pytest.raises(NeuromineError, match="holds the source"):
            model.predict(source, engine="spark", out=out, prefix="p_", replace=True)
    some = spark.read.parquet(folder).drop("warnings").limit(5).localCheckpoint()
    with pytest.raises(NeuromineError, match="holds no predictions"):
        model.predict(some, out=folder, replace=True)
    assert spark.read.parquet(folder).toArrow().shape == rows.shape


def test_a_frame_replaces_predictions_but_not_the_folder_that_it_came_from(spark, model):
    folder = str(Path("all rows.parquet").absolute())
    spark.createDataFrame(ROWS).write.parquet(folder)
    some = spark.read.parquet(folder).limit(5)
    checkpointed = some.localCheckpoint()
    spark.createDataFrame(some.rdd, some.schema).createOrReplaceTempView("some_rows")
    try:
        for source in (checkpointed, "some_rows", some.cache()):
            with pytest.raises(NeuromineError, match="holds no predictions"):
                model.predict(source, engine="spark", out=folder, replace=True)
    finally:
        spark.catalog.dropTempView("some_rows")
        some.unpersist()
    assert spark.read.parquet(folder).count() == len(ROWS)
    for out in ("scored[1].parquet", "scored[1].csv"):
        model.predict(checkpointed, out=out)
        assert model.predict(checkpointed, out=out, replace=True)["rows"].to_pylist() == [5]
    # Other tests share the session, and check that nothing is left in it.
    for kept in spark.sparkContext._jsc.getPersistentRDDs().values():
        kept.unpersist(True)
