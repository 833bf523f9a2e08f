"""PostgreSQL as an administrator keeps it: schemas, roles, and what is built on our views."""

import pytest
from agreement import assert_agree
from sessions import only, run

import neuromine
from neuromine import NeuromineError
from neuromine.ssas.source_queries import read_query

pytestmark = only("postgresql")
XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
# Built-in roles serve as anybody, and need no tidying away.
READER, OTHER = "pg_monitor", "pg_signal_backend"


def row(mine, columns):
    with mine.database.session() as session:
        return session.row(f"SELECT {columns}")


def test_names_are_read_along_the_search_path_and_written_in_its_first_schema(server, database_url):
    tables = [f"CREATE TABLE {s}.t AS SELECT '{s}' AS a" for s in ('"Sales"', "public")]
    run(server.database, 'CREATE SCHEMA "Sales"', "CREATE SCHEMA mining", *tables)
    run(server.database, 'CREATE TABLE "Sales".pay AS SELECT 10.5::money AS wage')
    query = "SELECT Wage * 2 + 1 AS w FROM dbo.Pay WHERE Wage < 20 GROUP BY Wage ORDER BY Wage"
    with pytest.raises(NeuromineError, match='in "Sales": add that schema to the search_path'):
        read_query(server.database, query)
    with neuromine.connect(f'{database_url}&options=-csearch_path=mining,"Sales",public') as mine:
        assert read_query(mine.database, query).to_pydict() == {"w": [22]}
        assert mine.read("T").to_pydict() == {"a": ['"Sales"']}
        mine.write("t", {"a": ["mining"]}, replace=True)
        assert mine.read("t").to_pydict() == {"a": ["mining"]}
        server.write("xor", XOR)
        server.train("m", "xor", "y", hidden=3, epochs=1).deploy("xor", "v")
        mine.train("m", "xor", "a", hidden=3, epochs=1).deploy("xor", "v", replace=True)
        assert "predicted_a" in mine.read("v").schema.names
    assert "predicted_y" in server.read("v").schema.names
    assert server.read("sales.t").to_pydict() == {"a": ['"Sales"']}


def test_a_view_outlives_changes_to_its_table_and_its_model(server):
    server.write("t", XOR)
    model = server.train("m", "t", "y", hidden=3, epochs=3)
    model.deploy("t", "v")
    run(
        server.database,
        "CREATE VIEW above AS SELECT a, predicted_y FROM v",
        "ALTER VIEW v SET (security_barrier = true)",
        "COMMENT ON VIEW v IS 'ours'",
        f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {OTHER}",
        f"GRANT SELECT, UPDATE (a, y) ON v TO {READER}",
        "REVOKE EXECUTE ON FUNCTION v FROM PUBLIC",
        "ALTER TABLE t ADD c int",
    )
    kept = (
        f"has_table_privilege('{READER}', 'v', 'SELECT'), "
        f"has_column_privilege('{READER}', 'v', 'y', 'UPDATE'), "
        f"NOT has_table_privilege('{OTHER}', 'v', 'SELECT'), "
        f"NOT has_function_privilege('{OTHER}', 'v(record)', 'EXECUTE'), "
        "obj_description(oid) = 'ours', reloptions = '{security_barrier=true}' "
        "FROM pg_class WHERE relname = 'v'"
    )
    model.deploy("t", "v", replace=True)
    assert row(server, kept) == [True] * 6
    assert (server.read("v").schema.names[-1], len(server.read("above"))) == ("c", 4)

    expected = model.predict("t")
    run(server.database, "ALTER TABLE t RENAME a TO renamed")
    assert_agree(model.model, server.read("v").select(expected.schema.names).to_pydict(), expected)
    second = server.train("m", "t", "y", hidden=3, epochs=1)
    with pytest.raises(NeuromineError, match="view above depends on view v"):
        second.deploy("t", "v", replace=True)
    run(server.database, "DROP VIEW above")
    second.deploy("t", "v", replace=True)
    assert row(server, kept) == [True] * 6
    second.deploy("SELECT renamed, b::float8, y, c FROM t", "v", replace=True)
    assert row(server, "obj_description('v'::regproc)") == ["neuromine model m@2"]


def test_an_index_on_text_outlasts_a_change_of_scoring_engine(server):
    # The engines give money different types, so the table cannot be refilled.
    rows = "SELECT n::varchar(9) AS id, n::money AS x, n % 2 AS y FROM generate_series(1, 20) n"
    run(server.database, f"CREATE TABLE t AS {rows}")
    model = server.train("m", "t", "y", algorithm="linear", ignore="id")
    model.predict("t", into="scores")
    run(
        server.database,
        "ALTER TABLE scores ADD PRIMARY KEY (id)",
        "CREATE INDEX ON scores (lower(id) text_pattern_ops)",
    )
    model.predict("t", into="scores", engine="sql", replace=True)
    assert row(server, "COUNT(*) FROM pg_indexes WHERE tablename = 'scores'") == [2]


def test_a_replaced_table_keeps_what_was_added_to_it(server):
    server.write("t", {"a": [1]})
    run(
        server.database,
        "CREATE UNIQUE INDEX by_a ON t (a)",
        "CREATE VIEW above AS SELECT a FROM t",
        f"GRANT SELECT ON t TO {READER}",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    )
    server.write("t", {"a": [2, 3]}, replace=True)
    with pytest.raises(NeuromineError, match="by_a"):
        server.write("t", {"a": [4, 4]}, replace=True)
    assert server.read("above").to_pydict() == {"a": [2, 3]}
    run(server.database, "DROP VIEW above")
    with pytest.raises(NeuromineError, match="row security"):
        server.write("t", {"b": [1]}, replace=True)
    run(server.database, "ALTER TABLE t DISABLE ROW LEVEL SECURITY")
    server.write("t", {"b": [1]}, replace=True)
    assert row(server, f"b, has_table_privilege('{READER}', 't', 'SELECT') FROM t") == [1, True]
    assert server.tables() == ["t"]
