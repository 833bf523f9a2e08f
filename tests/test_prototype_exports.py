"""Prototype layers score alike everywhere, with a column for each unit or as a table of them."""

import re

import exported
import numpy as np
import pyarrow as pa
import pytest
import tsql
from agreement import assert_agree

import neuromine
from neuromine.cases.columns import ClusterCoding, Column
from neuromine.cases.roles import Roles
from neuromine.export.onnx import onnx_bytes
from neuromine.export.pmml import pmml_bytes
from neuromine.export.sql import DIALECTS, Scoring, units
from neuromine.families.base import Family
from neuromine.families.prototypes import distance_measure, one_each, winner_layer
from neuromine.model import Model
from neuromine.network.layers import Layer, Links, Network

UNITS = 23


def rows(n, cities):
    random = np.random.default_rng(n)
    numbers = {f"x{i}": random.normal(size=n).round(3) for i in range(7)}
    return pa.table({"id": np.arange(n), "city": random.choice(cities, n), **numbers})


@pytest.fixture(scope="module")
def model():
    """Clusters chosen as ART chooses, and measures from every other kind of prototype layer."""
    random, lesson = np.random.default_rng(0), Family().prepare(rows(80, ["a", "b", "c"]), Roles())
    n = len(lesson.encoder.labels)
    centres, boxes = random.normal(size=(UNITS, n)), random.random((UNITS, n))
    centres[5] = centres[2]
    both = zip(
        one_each(random.random(UNITS) / n), one_each(np.full(UNITS, 9.0), 0, UNITS), strict=True
    )

    # The last feature reads a number as well as a state, so no look-up can stand for it.
    mixed = Links(np.array([n - 1]), np.array([0]), np.array([0.3]))

    def weighed(name, *sources):
        links = Links.of(random.normal(size=(1, UNITS * len(sources))))
        return Layer(name, 1, "dot", sources, links, np.ones(1))

    coding = Links.joined([one_each(np.ones(n)), mixed])
    layers = (
        Layer("input", n, "input", labels=lesson.encoder.labels),
        Layer("coded", n, "dot", (0,), coding, activation="relu"),
        Layer("boxes", UNITS, "overlap", (1,), Links.of(boxes)),
        Layer("passes", UNITS, "dot", (2,), one_each(np.ones(UNITS)), np.full(UNITS, -2.0), "step"),
        Layer(
            "chosen", UNITS + 1, "dot", (2, 3), Links(*map(np.concatenate, both)),
            np.r_[np.zeros(UNITS), 5.0], "winner",
        ),
        Layer("units", UNITS, "distance", (0,), Links.of(centres)),
        distance_measure(5, UNITS),
        winner_layer("nearest", 5, UNITS),
        Layer("bells", UNITS, "distance", (0,), Links.of(centres), None, "softmax", -boxes[:, 0]),
        Layer("humps", UNITS, "overlap", (0,), Links.of(boxes), np.full(UNITS, 40.0), "reciprocal"),
        weighed("by winner", 7),
        weighed("by bells", 8, 9),
    )  # fmt: skip
    coding = ClusterCoding((*map(str, range(1, UNITS + 1)), "0"), (1,) * (UNITS + 1))
    cluster = Column("cluster", "target", "number", "int32", coding)
    return Model((*lesson.columns, cluster), Network(layers, (4, 6, 10, 11)))


@pytest.fixture(scope="module")
def expected(model):
    found = model.predict(rows(40, ["a", "b", "c", "new"]))
    assert found.schema.names[-5:] == ["cluster", "distance", "by winner", "by bells", "warnings"]
    assert {0} < set(found["cluster"].to_pylist())
    return found


@pytest.fixture(params=["columns", "tables"])
def shape(request, monkeypatch):
    if request.param == "tables":
        monkeypatch.setattr(units, "_MOST_OVERLAPS", 0)
        for dialect in DIALECTS.values():
            monkeypatch.setattr(dialect, "most_units", 5)
    return request.param


def test_sql(model, expected, server, shape):
    server.write("t", expected.select(range(9)))
    scoring = neuromine.databases.deploy.InDatabase(server.database, model, "m", "", {})
    assert ("nm_u0" in scoring.sql("t", None)) == (shape == "tables")
    assert scoring.deploy("t", "v", False).rows_compared == 40
    for found in (scoring.predict("t"), server.read("v")):
        assert_agree(model, found.sort_by("id").to_pydict(), expected)


def test_a_categorys_features_are_one_look_up(model, shape):
    sql = Scoring(model, DIALECTS["duckdb"], "m").select("t")
    n_plain, n = model.encoder.n_plain, len(model.encoder.labels)
    worked_out = [i for i in range(n) if re.search(rf" AS nm_n{n + i + 1}\b", sql)]
    assert worked_out == ([*range(n_plain), n - 1] if shape == "tables" else [*range(n)])


def test_sql_server(model, shape):
    tsql.require_scriptdom()
    assert tsql.problems(Scoring(model, DIALECTS["tsql"], "m").select("t")) == []


@pytest.mark.parametrize(
    ("write", "score"), [(onnx_bytes, exported.score_onnx), (pmml_bytes, exported.score_pmml)]
)
def test_other_runtimes(model, expected, write, score):
    assert_agree(model, score(write(model, "m"), model, expected.select(range(9))), expected)


def test_onnx_takes_no_rows(model, expected):
    found = exported.score_onnx(onnx_bytes(model, "m"), model, expected.select(range(9))[:0])
    assert set(map(len, found.values())) == {0}


@pytest.mark.parametrize("shape", ["tables"], indirect=True)
@pytest.mark.parametrize(("algorithm", "target", "passes"), [("pnn", "y", 4), ("kohonen", None, 2)])
def test_the_least_distance_and_largest_share_take_no_pass(
    server, shape, algorithm, target, passes
):
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    server.write("t", pa.table({"x": x, "kind": np.where(z > 0, "a", "b"), "y": x + z > 0}))
    size = {} if target else {"shape": (8, 8)}
    model = server.train("m", "t", target, algorithm=algorithm, progress=False, **size)
    assert model.to_sql("t", "duckdb", include_rows=True).count("AS nm_units") == passes
    found = model.predict("t", engine="sql").sort_by("x")
    assert_agree(model.model, found.to_pydict(), model.predict("t").sort_by("x"))


def test_a_filter_on_a_duckdb_view_scores_only_its_rows(model, expected, mine, shape):
    def define(others):
        with mine.database.session(write=True) as session:
            session.execute(
                "CREATE OR REPLACE VIEW guarded AS SELECT * REPLACE "
                f"(CASE WHEN id = 7 THEN {name} ELSE {others} END AS {name}) FROM t"
            )

    name = model.encoder.numbers[0][0].name
    mine.write("t", expected.select(range(9)))
    define(name)
    scoring = neuromine.databases.deploy.InDatabase(mine.database, model, "m", "", {})
    scoring.deploy("guarded", "v", False)
    define("error('Another row was scored')")
    found = mine.read("SELECT * FROM v WHERE id = 7")
    assert_agree(model, found.to_pydict(), expected.filter(expected["id"].to_numpy() == 7))
