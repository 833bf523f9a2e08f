"""Scores, intervals, curves and drift, against scikit-learn and against simulation."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics as reference

from neuromine import NeuromineError
from neuromine.cases.roles import Roles, uses_by_name
from neuromine.families.registry import ALGORITHMS
from neuromine.insight import metrics
from neuromine.insight.accuracy_text import verdict
from neuromine.insight.curves import densities, ranking
from neuromine.insight.drift import drift, summaries
from neuromine.insight.intervals import Estimate, noise_of, wilson
from neuromine.insight.scores import Scores

QUICK = {"epochs": 15, "hidden": 8, "members": 2, "progress": False}


def simulated(kind, random, sizes):
    """Estimates on rows that come in groups of these sizes, within which they are much alike."""
    groups, n = np.repeat(np.arange(len(sizes)), sizes), sum(sizes)
    x, luck = (
        (random.normal(size=len(sizes))[groups] + random.normal(size=n)) / 2**0.5 for _ in range(2)
    )
    if kind == "quantity":
        truth = x + luck
        found = metrics.quantity_estimates(truth, x, np.full(n, 0.9))
    else:
        truth, p = (x + luck > 0.7).astype(int), stats.norm.cdf(x - 0.7)
        found = metrics.class_estimates(truth, np.column_stack([1 - p, p]), p > 0.5)
    rarer_rows = min(np.count_nonzero(truth), np.count_nonzero(truth == 0))
    return found, n, rarer_rows, groups if n > len(sizes) else None


@pytest.mark.parametrize("kind", ["classes", "quantity"])
@pytest.mark.parametrize(
    ("sizes", "most"),
    [([1] * 200, 0.985), ([20] * 40, 0.985), ([20] * 5, 1), ([100, 40, 25, 20, 10, 10, 5], 1)],
)
def test_intervals_hold_the_true_score_19_times_in_20(kind, sizes, most):
    random = np.random.default_rng(0)
    true = metrics.values_of(simulated(kind, random, [1] * 200_000)[0])
    runs = [metrics.intervals_of(*simulated(kind, random, sizes)) for _ in range(500)]
    for name, value in true.items():
        held = [low <= value <= high for run in runs if run[name] for low, high in [run[name]]]
        assert 0.92 < np.mean(held) <= most, name


def test_the_error_of_a_mean_is_the_jackknifes_by_row_or_by_lot():
    groups = np.repeat([0, 2, 3, 7, 8], [50, 3, 20, 9, 1])
    values = np.random.default_rng(0).exponential(size=len(groups))
    left = np.array([values[groups != each].mean() for each in np.unique(groups)])
    by_row = noise_of(Estimate.mean_of(values).parts, groups)
    assert by_row.error == pytest.approx((0.8 * ((left - values.mean()) ** 2).sum()) ** 0.5)
    lots = Estimate.by_lot(np.bincount(groups, values), np.bincount(groups))
    assert noise_of(lots.parts, None, lots.cases) == pytest.approx(by_row)


def test_too_few_groups_get_no_interval_and_the_verdict_says_so(mine):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    rows = pa.table({"shop": np.arange(400) // 20, "x": x, "y": x + noise / 2})
    model = mine.train("m", rows, "y", group_by="shop", **QUICK)
    one, four, five = (model.evaluate(rows[: 20 * shops]) for shops in (1, 4, 5))
    assert four.table["low"].null_count == len(four.table) and "no intervals" in str(four)
    assert all(five.targets["y"].intervals.values()) and "no intervals" not in str(five)
    assert "may be no better than the no-skill baseline" in str(one)
    assert "The holdout has 4 values of shop" in model.explain().basis
    again = mine.train("again", rows, "y", group_by="shop", algorithm="linear")
    for shops, has_intervals in ((4, False), (5, True)):
        chart = mine.compare([model, again], rows[: 20 * shops]).figures()["scores"]
        assert ("intervals" in chart.layout.title.text) == has_intervals
        assert {dot.error_x.array is not None for dot in chart.data} == {has_intervals}


def test_wilson_is_scipys():
    for hits, rows in [(0, 5), (3, 10), (99, 100), (7, 7)]:
        expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
        assert wilson(hits / rows, rows) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("n", "digits"), [(40, 9), (5000, 9), (5000, 1)])
def test_a_ranking_is_a_bounded_set_of_exact_points(n, digits):
    random = np.random.default_rng(n)
    p = random.beta(1, 4, n).round(digits)
    positive = random.random(n) < p
    found = ranking(positive, p)
    rows, hits = np.array(found["rows"]), np.array(found["hits"])
    fpr, tpr, _ = reference.roc_curve(positive, p, drop_intermediate=False)
    ours = np.r_[0, (rows - hits) / (~positive).sum()], np.r_[0, hits / positive.sum()]
    assert set(zip(*ours, strict=True)) <= set(zip(fpr, tpr, strict=True))
    assert reference.auc(*ours) == pytest.approx(reference.roc_auc_score(positive, p), abs=2e-3)
    assert len(rows) <= 100
    sizes, own, mean = np.array(found["bins"]).T
    assert (sizes.sum(), own.sum()) == (n, positive.sum())
    assert sizes @ mean == pytest.approx(p.sum(), rel=1e-3)


def test_a_density_is_numpys_histogram():
    actual, noise = np.random.default_rng(1).normal(size=(2, 240))
    found = densities(actual, actual + noise)["scatter"]
    expected = np.histogram2d(actual, actual + noise, found["size"], [found["x"], found["y"]])[0]
    assert found["cells"] == [[x, y, expected[x, y]] for x, y in np.argwhere(expected)]


def test_the_verdict_names_each_baseline_with_bad_news_first():
    losses = {"linear": 0.51, "boosted trees": 0.4, "no skill": 1.0}
    baselines = {name: {"log_loss": loss} for name, loss in losses.items()}
    assert verdict(Scores(9, {"log_loss": 0.5}, baselines, dict.fromkeys(losses, 0.02))) == (
        "The network does worse than the boosted-tree baseline, whose log loss is 20% lower. "
        "The network is no better than the linear baseline: these rows cannot tell their log loss "
        "apart. The network's log loss is 50% lower than the no-skill baseline's."
    )


def test_the_holdouts_charts_come_from_the_store_and_keep_text_as_text(mine):
    x = np.random.default_rng(0).normal(size=(3, 300))
    odd = np.array(["<b>bold</b>", "%{x}", "$a$"])
    rows = {"a": x[0], "b": x[1], "<i>": odd[x.argmax(0)], "y": x[0] > x[2], "z": x.sum(0)}
    mine.train("m", rows, ["<i>", "y", "z"], **QUICK)
    found = mine.evaluate("m")
    figures = found.figures()
    kinds = ["matrix", "roc", "precision_recall", "calibration", "lift"]
    wanted = [f"{kind}_{target}" for target in ("<i>", "y") for kind in kinds]
    assert list(figures) == [*wanted, "scatter_z", "residuals_z"]
    assert [line.name for line in figures["lift_y"].data] == [
        "network",
        "linear",
        "random",
        "ideal",
    ]
    assert figures["matrix_y"].layout.yaxis.title.text == "Actual y"
    drawn = str([json.loads(figure.to_json()) for figure in figures.values()])
    assert not any(text in drawn for text in ("<b>", "<i>", "$a$", "'%{x}'"))
    json.dumps(found.to_dict(), allow_nan=False)


def test_training_imports_neither_sklearn_nor_plotly():
    code = (
        "import neuromine, sys; rows = {'x': [1.5, 2, 3, 5] * 10, 'y': [0, 0, 1, 1] * 10};"
        "str(neuromine.connect().train('m', rows, 'y', epochs=1));"
        "sys.exit(any(name in sys.modules for name in ('sklearn', 'plotly')))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_profit_is_that_of_contacting_the_likeliest_rows(mine, customers):
    model = mine.train("m", customers, "churn", ignore="spend", **QUICK)
    amounts = {"revenue": 10, "individual_cost": 6, "fixed_cost": 500, "population": 3000}
    found = model.evaluate(customers, state="NO", **amounts)
    order = np.argsort(-model.predict(customers)["probability_churn_no"].to_numpy())
    profits = 2 * np.cumsum(10 * (np.array(customers["churn"]) == "no")[order] - 6) - 500
    best = found.profit.best
    assert best["profit"] == pytest.approx(profits[round(best["share"] * len(order)) - 1])
    assert best["profit"] > 0.97 * profits.max()
    assert f"{best['share']:.1%}" in str(found) and "profit" in found.figures()
    assert "No share repays" in str(mine.evaluate("m", revenue=1, individual_cost=2))
    for mistake, message in [
        ({"fixed_cost": 1}, "needs --revenue"),
        ({"revenue": float("nan")}, "--revenue is a number"),
        ({"state": "yess"}, 'Did you mean "yes"'),
        ({"target": "age"}, 'no target "age"'),
    ]:
        with pytest.raises(NeuromineError, match=message):
            model.evaluate(**mistake)


def test_a_class_without_a_kept_curve_is_reread(mine):
    x = np.random.default_rng(0).random(1500) ** 2
    model = mine.train("m", {"x": x, "y": (x * 15).astype(int)}, "y", discrete="y", **QUICK)
    kept = model.evaluate().targets["y"].rankings
    assert len(kept) == 12
    rare = next(state for state in range(15) if str(state) not in kept)
    assert model.evaluate(state=rare, revenue=5).profit.state == str(rare)
    with pytest.raises(NeuromineError, match="No curve was kept"):
        mine.evaluate("m", state=rare)


def shoppers(random, n, size=1):
    own = np.arange(n) // size
    return {
        "age": random.integers(18, 80, n // size)[own],
        "spend": np.where(random.random(n) < 0.1, np.nan, random.lognormal(size=n)),
        "visits": random.poisson(0.3, n) * 1.0,
        "plan": random.choice(["a", "b", "c"], n // size, p=[0.7, 0.28, 0.02])[own],
        "town": random.integers(0, 60, n).astype(str).astype(object) + "ville",
        "day": np.datetime64("2020-01-01") + random.integers(0, 300, n),
    }


def drift_from(training):
    table = pa.table(training | {"y": np.arange(len(training["age"])) % 2})
    roles = Roles(uses_by_name([("y", "predict-only")], ["y"]))
    encoder = ALGORITHMS["linear"].configured({}).prepare(table, roles).encoder
    kept = json.loads(json.dumps(summaries(encoder, table), allow_nan=False))
    return lambda rows, groups=None: drift(encoder, kept, pa.table(rows), groups)


@pytest.mark.parametrize(("n", "size"), [(10, 1), (200, 1), (3000, 1), (600, 30)])
def test_sampling_noise_is_not_drift(n, size):
    random, alarms = np.random.default_rng(n), 0
    for _ in range(6):
        check = drift_from(shoppers(random, 1500, size))
        groups = np.arange(n) // size if size > 1 else None
        alarms += sum(len(check(shoppers(random, n, size), groups).table) > 0 for _ in range(10))
    assert alarms <= 1


def test_drift_gives_size_and_direction_in_the_users_units():
    random = np.random.default_rng(0)
    check, new = drift_from(shoppers(random, 4000)), shoppers(random, 2000)
    new["age"] += 15
    new["day"] -= 100
    new["spend"][:800] = np.nan
    new["plan"][:200] = "d"
    new["town"] = (random.random(2000) ** 2 * 60).astype(int).astype(str).astype(object) + "ville"
    found = {row["column"]: row for row in check(new).table.to_pylist()}
    assert found.pop("town")["size"] > 0.1
    assert {name: row["direction"] for name, row in found.items()} == {
        "age": "higher",
        "day": "earlier",
        "spend": "more NULL",
        "plan": "more new values",
    }
    assert float(found["age"]["new_median"]) == pytest.approx(np.median(new["age"]), abs=1)
    assert found["age"]["size"] == pytest.approx(15 / 62, abs=0.03)
    assert found["spend"]["new_share"] == np.isnan(new["spend"]).mean()


def test_a_source_without_the_target_gets_drift_alone(mine, customers, cli):
    mine.train("m", customers, "churn", **QUICK)
    older = customers.filter(np.array(customers["age"]) > 50).drop_columns("churn")
    mine.write("older", older)
    words = ("evaluate", "m", "older", "--db", "test.duckdb")
    status, out, _ = cli(*words, "--charts", "drift.html")
    assert status == 0 and "no scores" in out and "higher" in out
    assert "Drift: 2 of" in Path("drift.html").read_text()
    drifted = json.loads(cli(*words, "--json")[1])["drift"]["drifted"]
    assert {row["column"] for row in drifted} == {"age", "spend"}
    assert cli(*words, "--charts", "drift.html")[:2] == (2, "")
