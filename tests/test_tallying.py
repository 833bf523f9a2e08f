"""Scores from batches, against those from the whole table and against scikit-learn."""

import json
import operator
import pickle
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from large import day_first, seasonal
from pyarrow import csv
from quick import briefly
from sklearn import metrics as reference

import neuromine
from neuromine import NeuromineError
from neuromine.insight.accuracy import Evaluation, evaluate
from neuromine.insight.dependence import Dependence
from neuromine.insight.intervals import noise_of
from neuromine.insight.metrics import class_estimates
from neuromine.insight.ranks import Ranks
from neuromine.insight.tallying import LOTS, Tally

QUICK = {"epochs": 5, "hidden": 8, "members": 1, "progress": False}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with neuromine.connect(tmp_path_factory.mktemp("tallying") / "shop.duckdb") as mine:
        yield mine


def tallied(model, table, lots, cuts, rivals=None, states=None):
    ends = pairwise([0, *cuts, len(table)])
    parts = [Tally.of(model, table[a:b], rivals or {}, lots[a:b], states) for a, b in ends]
    return reduce(operator.add, (pickle.loads(pickle.dumps(part)) for part in parts))


def cells(density):
    grid = np.zeros((density["size"],) * 2)
    for column, row, count in density["cells"]:
        grid[column, row] = count
    return grid


def assert_same_scores(found, expected):
    assert (found.rows, found.classes, found.matrix) == (
        expected.rows,
        expected.classes,
        expected.matrix,
    )
    assert (found.focus, found.stakes) == (expected.focus, expected.stakes)
    assert found.metrics == pytest.approx(expected.metrics, rel=1e-9)
    assert [*found.baselines] == [*expected.baselines]
    for name, own in expected.baselines.items():
        assert found.baselines[name] == pytest.approx(own, rel=1e-9)
    assert found.margins == pytest.approx(expected.margins, rel=1e-6)
    for name, own in expected.intervals.items():
        assert found.intervals[name] == pytest.approx(own, rel=2e-3 if name == "auc" else 1e-6)
    assert [*found.rankings] == [*expected.rankings]
    for name, models in expected.rankings.items():
        assert [*found.rankings[name]] == [*models]
        for who, own in models.items():
            ours = found.rankings[name][who]
            assert ours["rows"][-1] == own["rows"][-1] and ours["hits"][-1] == own["hits"][-1]
            hits = np.interp(own["rows"], ours["rows"], ours["hits"])
            assert hits == pytest.approx(own["hits"], abs=3)
            mean, expected_mean = (sum(n * p for n, _, p in r["bins"]) for r in (ours, own))
            assert mean == pytest.approx(expected_mean, rel=1e-3)
    for name, own in expected.densities.items():
        ours = found.densities[name]
        assert all(ours[a] == pytest.approx(own[a], abs=np.ptp(own[a]) / 50) for a in "xy")
        assert cells(ours).sum() == expected.rows
        apart = (cells(ours) - cells(own)).cumsum(0).cumsum(1)
        assert np.abs(apart).max() < 0.03 * expected.rows


@pytest.mark.parametrize("cuts", [[], [0, 1, 2, 700, 700, 1499], range(100, 1500, 100)])
def test_any_split_scores_as_the_whole_table_does(shop, customers, cuts):
    if "several" not in shop.models()["name"].to_pylist():
        targets = ["churn", "spend", "plan"]
        shop.train("several", customers, target=targets, **QUICK)
        shop.train("rival", customers, target=targets, algorithm="tree", progress=False)
    model, rivals = shop.model("several").model, {"tree": shop.model("rival").model}
    table = customers.sort_by("churn")
    plans = pa.array(
        ["gold" if i % 50 == 0 else p for i, p in enumerate(table["plan"].to_pylist())]
    )
    table = table.set_column(table.schema.get_field_index("plan"), "plan", plans)
    lots, states = np.random.default_rng(0).integers(LOTS, size=len(table)), {"plan": "plus"}
    found = tallied(model, table, lots, cuts, rivals, states).evaluation("rows")
    expected = evaluate(model, table, "rows", rivals, Dependence(lots), states)
    assert [*found.targets] == [*expected.targets]
    for name, scores in expected.targets.items():
        assert_same_scores(found.targets[name], scores)
    assert Evaluation.from_dict(json.loads(json.dumps(found.to_dict()))).targets == found.targets
    assert found.figures().keys() == expected.figures().keys()


def test_a_basket_is_scored_over_its_items(shop):
    random = np.random.default_rng(0)
    people = pa.table({"id": np.arange(600), "age": random.normal(size=600)})
    who, item = np.nonzero(random.logistic(size=(600, 4)) < np.outer(people["age"], [2, 1, -1, 0]))
    bought = pa.table({"id": who, "item": np.array([*"abcd"])[item]})
    nested = {"bought": bought}
    stored = shop.train("basket", people, columns={"bought": "predict"}, nested=nested, **QUICK)
    table, lots = stored._replay().prepared.table, random.integers(LOTS, size=600)
    expected = evaluate(stored.model, table, "rows", None, Dependence(lots))
    [found] = tallied(stored.model, table, lots, [7, 300]).evaluation("rows").targets.values()
    assert len(found.rankings) == 4
    assert_same_scores(found, *expected.targets.values())


@pytest.mark.parametrize("algorithm", ["kohonen", "art", "rbm"])
def test_clusters_fit_as_they_do_in_memory(shop, customers, algorithm):
    table = customers.select(["age", "spend", "plan", "member"])
    model = shop.train(algorithm, table, progress=False, **briefly(algorithm, 5)).model
    lots = np.random.default_rng(0).integers(LOTS, size=len(table))
    [found] = tallied(model, table, lots, [0, 1, 900]).evaluation("rows").targets.values()
    [expected] = evaluate(model, table, "rows", None, Dependence(lots)).targets.values()
    assert found.metrics == pytest.approx(expected.metrics) and found.classes == expected.classes
    for ours, theirs in (
        (found.intervals, expected.intervals),
        (found.clustering, expected.clustering),
    ):
        assert all(ours[name] == pytest.approx(own) for name, own in theirs.items())
    assert found.baselines["no skill"] == pytest.approx(expected.baselines["no skill"], rel=0.03)


def test_no_rows_and_wrong_lots_are_refused(shop, customers):
    model = shop.train(
        "none", customers[:200], target="churn", algorithm="tree", progress=False
    ).model
    with pytest.raises(NeuromineError, match='No row has a value of "churn"'):
        tallied(model, customers[:0], np.zeros(0, int), [0]).evaluation("rows")
    with pytest.raises(NeuromineError, match="needs a lot"):
        Tally.of(model, customers[:2], {}, np.array([0, LOTS]))


PROBABILITIES = {
    "plain": lambda z: 1 / (1 + np.exp(-z)),
    "tied": lambda z: (1 / (1 + np.exp(-z))).round(1),
    "all alike": lambda z: 0.3 + 0 * z,
    "narrow": lambda z: 0.7 + 1e-9 * z,
    "near 1": lambda z: 1 / (1 + np.exp(-z - 30)),
    "near 0": lambda z: np.exp(40 * z - 400),
    "clipped": lambda z: z.clip(0, 1),
    "a far tail": lambda z: np.where(z < -1, np.exp(-300 * abs(z + 1) - 3), 0.1 + z / 1000),
}


@pytest.mark.parametrize("kind", PROBABILITIES)
@pytest.mark.parametrize("hits", [5, 40_000])
def test_auc_is_scikit_learns(kind, hits):
    hit = np.arange(150_000) < hits
    p = PROBABILITIES[kind](np.random.default_rng(0).normal(size=len(hit)) + hit)
    a, b, c = (
        Ranks.of(hit[rows], p[rows], 2**16, None)
        for rows in np.split(np.arange(len(p)), [3, 60_000])
    )
    assert (a + b + c).area().value == pytest.approx(reference.roc_auc_score(hit, p), abs=1e-5)
    assert np.array_equal((a + b + c).fine.sums[:, :2], (c + (b + a)).fine.sums[:, :2])


@pytest.mark.parametrize("size", [1, 50])
def test_few_bins_still_give_delongs_error(size):
    random, groups = np.random.default_rng(0), np.arange(20_000) // size
    hit = (random.random(len(groups)) < 0.2)[groups]
    p = 1 / (1 + np.exp(-random.normal(size=len(groups))[groups] - 3 * hit))
    expected = class_estimates(1 * hit, np.c_[1 - p, p], p > 0.5)["auc"]
    found = Ranks.of(hit, p, 1024, (groups % LOTS, LOTS, 16)).area()
    errors = noise_of(found.parts, None).error, noise_of(expected.parts, groups % LOTS).error
    assert errors[0] == pytest.approx(errors[1], rel=0.15)


def test_a_thousand_classes_take_a_few_megabytes(shop):
    random = np.random.default_rng(0)
    y, centres = np.arange(6000) % 1000, random.normal(size=(1000, 4))
    x = centres[y] + random.normal(size=(len(y), 4)) / 2
    table = pa.table({"y": [f"c{i}" for i in y], **dict(zip("abcd", x.T, strict=True))})
    model = shop.train("many", table, target="y", holdout=0, **QUICK | {"epochs": 2}).model
    tally = tallied(model, table, random.integers(LOTS, size=len(y)), [3000])
    found, expected = tally.evaluation("rows").metrics, evaluate(model, table, "rows").metrics
    assert found == pytest.approx(expected, abs=1e-4)
    assert len(pickle.dumps(tally)) < 6e6


@pytest.fixture(scope="module")
def visits():
    """Forty rows to a shop, which are much alike. Later `size` and `kind` have drifted."""
    random, n = np.random.default_rng(0), 6000
    shops = np.arange(n) // 40
    x, luck = (random.normal(size=n)[shops] + random.normal(size=n) / 2 for _ in range(2))
    old = {
        "shop": shops,
        "day": np.datetime64("2020-01-01") + shops,
        "x": x,
        "size": random.normal(50, 5, n).round(1),
        "kind": random.choice([*"abc"], n),
        "buys": np.where(x + luck > 1, "yes", "no"),
    }
    new = old | {"size": old["size"] + 4, "kind": random.choice([*"abcz"], n)}
    return pa.table(old), pa.table(
        new | {"buys": np.where(np.arange(n) % 50, old["buys"], "maybe")}
    )


@pytest.mark.parametrize("parted", [{}, {"group_by": "shop"}, {"order_by": "day"}])
def test_a_large_source_is_evaluated_as_a_small_one_is(shop, visits, parted):
    ignored = [name for name in ("shop", "day") if name not in parted.values()]
    stored = shop.train("v", visits[0], target="buys", ignore=ignored, **parted, **QUICK)
    csv.write_csv(visits[1], "new.csv")
    asked, heard = {"revenue": 10, "individual_cost": 3}, []
    expected = stored.evaluate("new.csv", **asked)
    found = stored.evaluate("new.csv", **asked, max_memory="400kB", progress=heard.append)
    assert len([each for each in heard if each.activity == "Testing"]) > 5
    assert heard[-1].share_done == 1
    assert found.metrics == pytest.approx(expected.metrics) and found.notes == expected.notes
    assert "120 rows have buys = maybe" in found.notes[-1]
    assert found.drift == expected.drift
    assert found.drift.table["column"].to_pylist()[:2] == ["size", "kind"]
    assert found.profit.best == pytest.approx(expected.profit.best)
    for name, own in expected.targets["buys"].intervals.items():
        width = np.ptp(found.targets["buys"].intervals[name])
        assert width == pytest.approx(np.ptp(own), rel=1e-3 if "order_by" in parted else 0.25)


@pytest.mark.parametrize("equal", ["by chance", "as blanks", "as copies"])
def test_only_copies_are_one_piece_of_evidence_in_batches_or_whole(shop, equal):
    random, n = np.random.default_rng(0), 30_000
    x, z, luck = random.normal(size=(3, n))
    columns = np.array([x, z, x + luck])
    columns = {
        "by chance": columns.round(),
        "as blanks": columns * (random.random(n) < 0.25),
        "as copies": columns[:, np.arange(n) // 8],
    }[equal]
    rows = pa.table([*columns], ["x", "z", "y"])
    model = shop.train("equal", rows[:6000], "y", continuous=["x", "z", "y"], algorithm="linear")
    errors = np.abs(model.predict(rows)["predicted_y"].to_numpy() - columns[2])
    width = 2 * 1.96 * errors.std() / (n / 8 if equal == "as copies" else n) ** 0.5
    for memory in ("400kB", "1GB"):
        scores = model.evaluate(rows, max_memory=memory).targets["y"]
        assert np.ptp(scores.intervals["mae"]) == pytest.approx(width, rel=0.2)
    assert model.importance()["finding"].to_pylist() == [True, False]


def test_dates_in_every_batch_are_read_as_the_whole_file_shows(shop, tmp_path):
    rows, month_first = seasonal(20_000)
    model = shop.train("dated", month_first[::10], "cost", **QUICK)
    path = day_first(rows, tmp_path / "rows.csv")
    found = model.evaluate(path, max_memory="1MB").metrics
    assert found["rmse"] == pytest.approx(model.evaluate(rows).metrics["rmse"])


def test_a_large_source_with_no_answers_or_for_clusters_has_its_drift(shop, visits):
    old, new = (table.select(["x", "size", "kind"]) for table in visits)
    tree = shop.train("t", visits[0], target="buys", ignore=["shop", "day"], algorithm="tree")
    for stored in (tree, shop.train("k", old, **briefly("kohonen", 2))):
        found, expected = stored.evaluate(new, max_memory="400kB"), stored.evaluate(new)
        assert found.drift == expected.drift and found.notes == expected.notes
        assert found.metrics == pytest.approx(expected.metrics)


@pytest.mark.parametrize("target", ["buys", "x"])
def test_models_are_compared_on_a_large_source(shop, visits, target):
    options = {"target": target, "ignore": ["day"], "group_by": "shop", "progress": False}
    models = [shop.train("c", visits[0], algorithm=a, **options) for a in ("tree", "linear")]
    found, expected = (shop.compare(models, visits[1], max_memory=m) for m in ("400kB", "1GB"))
    assert found.notes == expected.notes
    assert found.margins[target] == pytest.approx(expected.margins[target], rel=0.25)
    for name, own in expected.targets[target].items():
        assert found.targets[target][name].metrics == pytest.approx(own.metrics)


def test_a_model_that_reads_earlier_rows_is_not_scored_in_batches(shop):
    days = np.arange(9000)
    table = pa.table({"day": days, "y": np.sin(days / 3) + np.random.default_rng(0).random(9000)})
    stored = shop.train("e", table[:300], "y", order_by="day", horizon=1, lags=2, **QUICK)
    with pytest.raises(NeuromineError, match="needs all the rows at once"):
        stored.evaluate(table, max_memory="600kB")
