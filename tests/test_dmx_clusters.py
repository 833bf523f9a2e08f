"""Clustering in DMX."""

from pathlib import Path

import kmeans
import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

import neuromine
from neuromine import NeuromineError

pytestmark = pytest.mark.in_memory

PEOPLE = kmeans.customers()
SCRIPT = """
CREATE MINING STRUCTURE People (
  id LONG KEY, age DOUBLE CONTINUOUS, income DOUBLE CONTINUOUS, cars LONG DISCRETE,
  travel TEXT DISCRETE, shoe DOUBLE DISCRETIZED, kind TEXT DISCRETE
) WITH HOLDOUT (30 PERCENT);
ALTER MINING STRUCTURE People ADD MINING MODEL Map (id, age, income, cars, travel)
  USING kohonen (SEGMENTS = 3) WITH DRILLTHROUGH;
ALTER MINING STRUCTURE People ADD MINING MODEL Theirs
  (id, age PREDICT, income, cars, travel, shoe PREDICT_ONLY, kind PREDICT_ONLY)
  USING Microsoft_Clustering (CLUSTER_COUNT = 3, CLUSTERING_METHOD = 1);
ALTER MINING STRUCTURE People ADD MINING MODEL Boxes (id, age, income, shoe) USING art (VIGILANCE = 0.9);
INSERT INTO People @rows
"""


@pytest.fixture(scope="module")
def bank():
    with neuromine.connect(":memory:") as mine:
        mine.said = mine.dmx(SCRIPT, rows=PEOPLE)["message"][-1].as_py()
        yield mine


def joined(mine, items, model="Map", rows=PEOPLE):
    return mine.dmx(f"SELECT {items} FROM {model} NATURAL PREDICTION JOIN @t AS t", t=rows)


def test_the_cluster_functions_against_plain_numpy(bank):
    model = bank.model("Map")
    units, owners = model.network.matrix(1), model.network.matrix(3).argmax(axis=0)
    each = cdist(model.model.encoder.transform(PEOPLE), units)
    distances = np.array([each[:, owners == k].min(axis=1) for k in range(3)])
    shares = softmax(-(distances**2) / (2 * model.evaluate().metrics["distance"] ** 2 / 4), axis=0)
    found = joined(
        bank,
        "Cluster(), $Cluster, PredictNodeId(Cluster()), $DISTANCE, ClusterDistance(), "
        "ClusterDistance('cluster 2'), ClusterProbability(), ClusterProbability('Cluster 3'), "
        "PredictHistogram(Cluster())",
    )
    own = distances.argmin(axis=0) + 1
    assert found.schema.names[0] == "$CLUSTER"
    assert found[0].to_pylist() == found[1].to_pylist() == [f"Cluster {k}" for k in own]
    assert found[2].to_pylist() == [f"00{k}" for k in own]
    expected = [distances.min(axis=0)] * 2 + [distances[1], shares.max(axis=0), shares[2]]
    assert np.allclose([found[i] for i in range(3, 8)], expected)
    assert found[8][5].as_py() == [
        {
            "$CLUSTER": f"Cluster {k + 1}",
            "$DISTANCE": pytest.approx(distances[k, 5]),
            "$PROBABILITY": pytest.approx(shares[k, 5]),
        }
        for k in np.argsort(distances[:, 5])
    ]


def test_the_likelihood_is_the_share_of_cases_that_are_as_unusual(bank):
    rows = kmeans.customers(2000, seed=3)
    shares = joined(bank, "PredictCaseLikelihood()", rows=rows)[0].to_numpy()
    for level in (0.05, 0.3, 0.7):
        assert np.mean(shares < level) == pytest.approx(level, abs=0.06)
    odd = pa.table(
        {"age": [110.0, 150.0], "income": [9e4] * 2, "cars": [1] * 2, "travel": ["bike"] * 2}
    )
    found = joined(bank, "PredictCaseLikelihood(), PredictCaseLikelihood(NONNORMALIZED)", rows=odd)
    assert all(own[1].as_py() <= own[0].as_py() < 0.001 for own in found.columns)


def test_content_counts_the_training_cases(bank):
    root, *nodes = bank.dmx("SELECT * FROM Map.CONTENT").to_pylist()
    assert (root["NODE_SUPPORT"], [node["NODE_TYPE"] for node in nodes]) == (840, [5] * 3)
    for node in nodes:
        cases = bank.dmx(
            "SELECT age, travel FROM Map.CASES WHERE IsInNode(@id) AND IsTrainingCase()",
            id=node["NODE_UNIQUE_NAME"],
        )
        entries = {
            (e["ATTRIBUTE_NAME"], e["VALUETYPE"], e["ATTRIBUTE_VALUE"]): e
            for e in node["NODE_DISTRIBUTION"]
        }
        [age] = (entry for key, entry in entries.items() if key[:2] == ("age", 3))
        assert node["NODE_SUPPORT"] == len(cases) and " against " in node["NODE_DESCRIPTION"]
        assert float(age["ATTRIBUTE_VALUE"]) == pytest.approx(np.mean(cases["age"]))
        assert age["VARIANCE"] == pytest.approx(np.var(cases["age"]))
        assert entries["travel", 4, "walk"]["SUPPORT"] == cases["travel"].to_pylist().count("walk")


def test_a_caption_is_what_cluster_gives_and_survives_a_backup(bank, mine):
    bank.dmx("EXPORT MINING STRUCTURE People TO 'people.abf'")
    mine.dmx(
        "IMPORT FROM 'people.abf'; UPDATE Theirs.CONTENT SET NODE_CAPTION = 'Young' WHERE NODE_UNIQUE_NAME = '001'"
    )
    items = "Cluster(), ClusterProbability('{}'), kind"
    before, after = (
        joined(m, items.format(c), "Theirs") for m, c in ((bank, "Cluster 1"), (mine, "Young"))
    )
    assert after[0].to_pylist() == [c.replace("Cluster 1", "Young") for c in before[0].to_pylist()]
    assert after.columns[1:] == before.columns[1:]


@pytest.mark.parametrize("cleared", ["MODEL Theirs", "STRUCTURE People"])
def test_a_caption_goes_with_the_clusters_that_it_named(bank, mine, cleared):
    bank.dmx("EXPORT MINING STRUCTURE People TO 'people.abf'")
    mine.dmx("IMPORT FROM 'people.abf'; UPDATE Theirs.CONTENT SET NODE_CAPTION = 'Young'")
    with pytest.raises(neuromine.DMXError, match="cannot be NULL"):
        mine.dmx("UPDATE Theirs.CONTENT SET NODE_CAPTION = NULL")
    source = "@rows" * (cleared == "STRUCTURE People")
    mine.dmx(f"DELETE FROM MINING {cleared}; INSERT INTO Theirs {source}", rows=PEOPLE)
    assert mine.dmx("SELECT NODE_CAPTION FROM Theirs.CONTENT")[0][1].as_py() == "Cluster 1"


def test_microsoft_clustering_predicts_by_its_clusters(bank):
    assert "runs as a Kohonen map" in bank.said and "CLUSTERING_METHOD has no effect" in bank.said
    found = joined(bank, "Predict(kind), Predict(age), PredictStdev(age), RangeMid(shoe)", "Theirs")
    assert np.mean(np.array(found[0]) == np.array(PEOPLE["kind"])) > 0.95
    assert np.median(np.abs(np.array(found[1]) - np.array(PEOPLE["age"]))) < 4
    assert 2 < np.median(found[2]) < 8 and 35 < np.median(found[3]) < 45
    blind = joined(bank, "Predict(age)", "Theirs", PEOPLE.drop_columns("age"))
    assert blind[0] == found[1]
    assert bank.dmx("SELECT * FROM Theirs").schema.names == ["age", "shoe", "kind", "$CLUSTER"]


def test_a_case_in_no_cluster(bank):
    rows = pa.table({"age": [25.0, 70.0], "income": [3e4, 1e5], "shoe": [40.0, 30.0]})
    found = joined(
        bank,
        "Cluster(), ClusterProbability(), ClusterDistance('No cluster'), $DISTANCE",
        "Boxes",
        rows,
    )
    scored = bank.model("Boxes").predict(rows)
    assert found[0].to_pylist() == [f"Cluster {scored['cluster'][0]}", "No cluster"]
    assert found[1][1].as_py() == 1 and found[3] == scored["distance"]
    assert found[2].to_pylist() == [None, scored["distance"][1].as_py()]


def test_procedures_and_rowsets(bank):
    found = bank.dmx("CALL SystemGetClusterAccuracyResults(People, Map, 2)").to_pylist()
    values = {row["Measure"].lower(): row["Value"] for row in found}
    assert values == pytest.approx(bank.model("Map").evaluate().metrics)
    folds = bank.dmx("CALL SystemGetClusterCrossValidationResults(People, Boxes, 2, 400)")
    assert folds["PartitionSize"].to_pylist() == [200] * 6
    models = bank.dmx("SELECT MODEL_TYPE, SERVICE_TYPE_ID FROM $system.DMSCHEMA_MINING_MODELS")
    assert models.to_pylist() == [{"MODEL_TYPE": "Clustering", "SERVICE_TYPE_ID": 2}] * 3
    services = bank.dmx(
        "SELECT SERVICE_NAME FROM $system.DMSCHEMA_MINING_FUNCTIONS WHERE FUNCTION_NAME = 'Cluster'"
    )
    ours = {"kohonen", "art", "rbm", "hopfield", "boltzmann"}
    assert {*services[0].to_pylist()} == {*ours, "Microsoft_Clustering"}
    assert len(bank.dmx("CALL GetAttributeScores('Map', 'cluster', 1, 2)"))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("SELECT ClusterDistance('Cluster 9') FROM Map", "no cluster"),
        ("SELECT Predict(age) FROM Map", r"predicts Cluster\(\)"),
        ("SELECT PredictStdev(Cluster()) FROM Map", "for a predictable column"),
        ("SELECT PredictCaseLikelihood(SOON) FROM Map", "NORMALIZED or"),
        ("SELECT Cluster() FROM Map.CASES", "prediction query"),
        ("CALL SystemGetAccuracyResults(People, 2, 'age')", "with Cluster in its name"),
    ],
)
def test_mistakes(bank, statement, words):
    with pytest.raises(NeuromineError, match=words):
        bank.dmx(statement)


def test_a_model_from_pmml_has_a_target_and_was_not_tested(mine):
    model = mine.train("age", PEOPLE, "age", algorithm="linear", epochs=1, progress=False)
    model.export("age.pmml")
    mine.dmx("CREATE MINING MODEL Copy FROM PMML @file", file="age.pmml")
    [row] = (row for row in mine.models().to_pylist() if row["name"] == "Copy")
    assert (row["targets"], row["score"]) == ("age", "not tested")
    written = mine.model("Copy").report("copy.html", progress=False)
    assert not written.warnings and "not been tested" in written.scores[0]
    assert "was read from a PMML document" in Path("copy.html").read_text()
    assert mine.model("Copy").show() and mine.model("Copy")._repr_html_()
