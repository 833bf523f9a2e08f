"""Baselines, cross-validation and comparisons."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from scipy import stats

import neuromine
from neuromine import NeuromineError
from neuromine.engines.cross_validation import folds
from neuromine.families.base import Family

QUICK = {"epochs": 5, "hidden": 4, "members": 1, "progress": False}


@pytest.fixture
def mine(monkeypatch):
    """SQLite, which stores the many small models here sooner than DuckDB."""
    monkeypatch.setenv("NEUROMINE_DB", "sqlite:///test.sqlite")
    with neuromine.connect() as connection:
        yield connection


def crossed(n=600, seed=0):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, n))
    return pa.table({"a": a, "b": b, "noise": noise, "y": np.where(a * b > 0, "yes", "no")})


def test_trees_join_the_baselines_while_the_rows_are_there(mine):
    pyarrow.csv.write_csv(crossed(), "rows.csv")
    model = mine.train("m", "rows.csv", "y", **QUICK | {"hidden": 1})
    stored, found = model.evaluate().targets["y"], model.evaluate(baselines=True)
    scores = found.targets["y"]
    assert (scores.metrics, scores.baselines["linear"]) == (
        stored.metrics,
        stored.baselines["linear"],
    )
    assert scores.baselines["boosted trees"]["auc"] > 0.95
    assert "does worse than the boosted-tree baseline" in str(found)
    new = model.evaluate(crossed(seed=1), baselines=True).targets["y"]
    assert list(new.baselines) == ["linear", "boosted trees", "no skill"]
    assert "flatter" in str(model.evaluate("rows.csv"))

    pyarrow.csv.write_csv(crossed(seed=2), "rows.csv")
    changed = model.evaluate(baselines=True)
    assert changed.targets["y"] == stored and "has changed" in changed.notes[-1]
    Path("rows.csv").unlink()
    gone = model.evaluate(crossed(seed=1), baselines=True)
    assert gone.metrics == new.metrics and "rows.csv" in gone.notes[-1]


def test_trees_do_not_see_their_own_target_and_take_many_states(mine):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 2000))
    shop = [f"s{i}" for i in np.arange(2000) % 280]
    rows = {"x": x, "shop": shop, "y": 100 + 9 * x, "noise": noise}
    model = mine.train("m", rows, columns={"y": "predict", "noise": "predict"}, **QUICK)
    found = model.evaluate(baselines=True).targets
    assert found["y"].baselines["boosted trees"]["r2"] > 0.95
    assert found["noise"].baselines["boosted trees"]["r2"] < 0.05


def parts(mine, rows, k, **options):
    model = mine.train("m", rows, "y", **QUICK, **options)
    return list(folds(model._replay(), model.model, k))


def test_folds_are_stratified_and_keep_copies_groups_and_time(mine):
    rows = crossed(300)
    plain = parts(mine, rows, 7)
    assert (sum(held * 1 for _, held in plain) == 1).all()
    assert np.ptp([np.sum(np.array(rows["y"])[held] == "yes") for _, held in plain]) <= 1
    owner = np.arange(900) % 300
    for learned, held in parts(mine, rows.take(owner), 7):
        assert held.any() and not set(owner[learned]) & set(owner[held])

    shop = np.minimum(np.arange(300) // 20, 5)  # the last has most of the rows
    rows = rows.append_column("shop", [shop])
    for learned, held in parts(mine, rows, 5, group_by="shop"):
        assert held.any() and not set(shop[learned]) & set(shop[held])
    with pytest.raises(NeuromineError, match='too few values of "shop"'):
        parts(mine, rows, 7, group_by="shop")
    day = np.random.default_rng(0).integers(0, 50, 300)
    for learned, held in parts(mine, rows.append_column("day", [day]), 4, order_by="day"):
        assert (learned == (day < day[held].min())).all()


def test_each_fold_fits_its_own_encoder(mine, monkeypatch):
    rows, lessons, prepare = crossed(), [], Family.prepare
    model = mine.train("m", rows, "y", **QUICK)
    monkeypatch.setattr(Family, "prepare", lambda *a: lessons.append(prepare(*a)) or lessons[-1])
    found = model.cross_validate(3)
    for lesson, (learned, _) in zip(lessons, folds(model._replay(), model.model, 3), strict=True):
        assert lesson.columns[0].coding.centre == pytest.approx(np.array(rows["a"])[learned].mean())
    areas = [fold.metrics["auc"] for fold in found.folds]
    [row] = [
        r for r in found.summary.to_pylist() if (r["model"], r["metric"]) == ("network", "auc")
    ]
    assert (row["mean"], row["stdev"]) == pytest.approx((np.mean(areas), np.std(areas, ddof=1)))
    assert sum(fold.targets["y"].rows for fold in found.folds) == len(rows)
    assert len(mine.models()) == 1
    with pytest.raises(NeuromineError, match="--folds is a whole number"):
        model.cross_validate(1)


def test_a_comparison_on_one_source_has_the_paired_t_tests_margin(mine):
    good = mine.train("good", crossed(), "y", progress=False, members=1, hidden=16)
    poor = mine.train("poor", crossed(), "y", algorithm="linear", progress=False)
    new = crossed(seed=1)
    found = mine.compare(["poor", good], new)
    yes = np.array(new["y"]) == "yes"
    chances = (m.predict(new)["probability_y_yes"].to_numpy() for m in (good, poor))
    losses = [-np.log(np.where(yes, p, 1 - p)) for p in chances]
    expected = np.ptp(stats.ttest_rel(*losses).confidence_interval()) / 2
    assert found.margins == {"y": {"poor@1": pytest.approx(expected, rel=0.04)}}
    assert "good@1 beats poor@1" in str(found)
    assert [line.name for line in found.figures()["roc"].data] == ["poor@1", "good@1", "random"]


def test_only_one_and_the_same_holdout_is_like_for_like(mine):
    mine.write("t", crossed().append_column("day", [np.arange(600) // 3]))
    for options in ({}, {"hidden": 3}, {"seed": 1}):
        mine.train("m", "t", "y", **QUICK | options)
    for ignored in ("day", "noise"):
        mine.train("late", "t", "y", order_by="day", ignore=ignored, **QUICK)
    assert mine.compare(["m@1", "m@2"]).margins and mine.compare(["late@1", "late@2"]).margins
    for other in ("m@3", "late"):
        unlike = mine.compare(["m@1", other])
        assert not unlike.same_rows and not unlike.margins and "like-for-like" in str(unlike)
        assert all("not like for like" in f.layout.title.text for f in unlike.figures().values())
    mine.write("t", crossed(seed=5), replace=True)
    unpaired = mine.compare(["m@1", "m@2"])
    assert unpaired.same_rows and not unpaired.margins
    mine.train("other", "t", "a", **QUICK)
    for names, message in [(["m", "other"], "no target in common"), (["m", "m@3"], "different")]:
        with pytest.raises(NeuromineError, match=message):
            mine.compare(names)


def test_the_commands(mine, cli):
    pyarrow.csv.write_csv(crossed(200), "rows.csv")
    for algorithm in ("backprop", "linear"):
        cli(
            "train", "m", "rows.csv", "--target", "a", "--algorithm", algorithm, "--set", "epochs=3"
        )
    assert "boosted trees" in cli("evaluate", "m")[1]
    assert "boosted" not in cli("evaluate", "m", "--no-baselines")[1]
    assert "standard deviation" in cli("evaluate", "m", "--folds", 2, "--charts", "folds.html")[1]
    assert json.loads(cli("evaluate", "m", "--folds", 2, "--json")[1])["rows_trained"] == [100, 100]
    out = cli("compare", "m@1", "m@2", "--on", "rows.csv", "--json", "--charts", "both.html")[1]
    assert [row["model"] for row in json.loads(out)["scores"]] == ["m@1", "m@2"]
    assert "Mean residual" in Path("both.html").read_text()
    assert cli("evaluate", "m", "--revenue", 1)[0] == cli("compare", "m")[0] == 2
