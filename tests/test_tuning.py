"""Searches, sweeps, races and advice."""

import json
import shlex
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, mean_pinball_loss, root_mean_squared_error

from neuromine import NeuromineError
from neuromine.databases.sources import Source
from neuromine.engines.local import Job
from neuromine.engines.preparation import prepare
from neuromine.engines.request import Order
from neuromine.families.mlp import MLP
from neuromine.search.arena import Arena, Trial
from neuromine.search.genes import Space
from neuromine.search.losses import Loss
from neuromine.search.sweeping import values_of
from neuromine.settings import declared

pytestmark = pytest.mark.in_memory

QUICK = {"members": 2, "threads": 1, "progress": False}


def table(n=400, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, n))
    return {"t": np.arange(n), "a": a, "b": b, "y": a * b + random.normal(0, 0.1, n)}


def arena_of(rows, **options):
    job = Job(**vars(Order.of("m", None, None, 0, None, {"target": "y", "key": "t", **options})))
    return Arena(job, prepare(Source(pa.table(rows), "rows"), {}, job.request))


@pytest.mark.parametrize("split", [{}, {"order_by": "t"}, {"group_by": "g"}], ids=str)
def test_folds_leave_the_holdout_alone_and_are_parted_as_it_is(split):
    rows = table() | {"g": np.arange(400) // 10}
    arena = arena_of(rows, **split)
    assert len(arena.folds) == 5 and arena.training.sum() == 320
    assert sum(fold.tested * 1 for fold in arena.folds).max() == 1
    for learned, tested in arena.folds:
        assert not (learned & tested).any() and not ((learned | tested) & ~arena.training).any()
        if "order_by" in split:
            assert rows["t"][learned].max() < rows["t"][tested].min()
        if "group_by" in split:
            assert not {*rows["g"][learned]} & {*rows["g"][tested]}


def test_a_trial_is_scored_as_scikit_learn_would():
    arena = arena_of(table())
    trial, model = arena.run(Trial("", "linear", {}), arena.folds[:1], lambda _: None)
    scored = model.predict(arena.rows(arena.folds[0].tested))
    assert trial.value == pytest.approx(root_mean_squared_error(scored["y"], scored["predicted_y"]))


def test_tuning_mends_a_poor_start_and_its_settings_train_the_winner_again(mine):
    rows, given = table(), QUICK | {"learning_rate": 0.0001}
    model = mine.tune("m", rows, "y", max_trials=3, **given)
    trials = model.trials()
    assert [row["stage"] for row in trials.rows()] == ["search"] * 3 + ["check"] * 2
    assert trials.rows()[0]["origin"] == "defaults" and set(trials.figures()) == {"search", "cost"}
    assert not any(row["settings"].keys() & given.keys() for row in trials.rows())
    scores = model.evaluate().targets["y"]
    assert scores.metrics["rmse"] < 0.9 * scores.baselines["untuned"]["rmse"]

    [note] = [note for note in model.record.notes if "--set" in note]
    settings = dict(word.split("=") for word in note.split() if "=" in word)
    assert mine.train("again", rows, "y", **given, **settings).predict(rows) == model.predict(rows)


@pytest.fixture
def scripted(monkeypatch):
    """Trials whose losses are given by a function of the trial, and of whether it is a check."""

    def install(loss_of):
        real, first = Arena.run, []

        def run(arena, trial, folds, report, **how):
            first.extend([] if first else real(arena, trial, folds[:1], report, **how))
            parts = np.random.default_rng(len(trial.settings)).normal(0, 1e-3, 100)
            loss = Loss("RMSE", loss_of(trial, folds is not arena.first), parts, np.arange(100))
            known = {"origin": trial.origin, "settings": trial.settings, "loss": loss}
            return Trial(**vars(first[0]) | known), first[1]

        monkeypatch.setattr(Arena, "run", run)

    return install


def test_a_lucky_trial_is_not_kept(mine, scripted):
    scripted(lambda trial, is_check: 0.5 if trial.settings and not is_check else 1.0)
    model = mine.tune("m", table(), "y", max_trials=4, epochs=3, **QUICK)
    assert [row["origin"] for row in model.trials().rows() if row["kept"]] == ["defaults"] * 2
    assert model.record.request["settings"].keys() == {"epochs", "members", "threads"}


def test_ctrl_c_keeps_the_best_so_far(mine, scripted):
    scripted(lambda trial, _: 0.5 if "dropout" in trial.settings else 1.0)

    def interrupt(progress):
        if progress.activity.startswith("Trial 4"):
            raise KeyboardInterrupt

    model = mine.tune("m", table(), "y", epochs=3, **QUICK | {"progress": interrupt})
    assert mine.model("m").record.settings["dropout"] == 0.1 and len(model.trials()) == 3


def test_breeding_finds_a_known_optimum_better_than_drawing():
    usual = {"hidden": (60, 30), "epochs": 20, "learning_rate": 0.01, "weight_decay": 0.1}
    space = Space(MLP(), usual | {"curves": 3, "knots": 50, "max_inputs": 9}, ())
    optimum = {"width": 1.0, "epochs": 2.0, "learning_rate": -1.0, "weight_decay": 1.5}

    def loss(genome):
        return sum((genome.get(gene, 0) - best) ** 2 for gene, best in optimum.items())

    bred, drawn = [], []
    for random in map(np.random.default_rng, range(5)):
        genomes = [{}]
        for _ in range(50):
            genomes = sorted([*genomes, space.bred(genomes, random)], key=loss)
        MLP(**space.settings(genomes[0])).check_settings()
        bred.append(loss(genomes[0]))
        drawn.append(min(loss(space.drawn(random)) for _ in range(50)))
    assert np.mean(bred) < np.mean(drawn)


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("members", "1..4", [1, 2, 3, 4]),
        ("dropout", "0..0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("hidden", "0;8;8,4", [(), (8,), (8, 4)]),
        ("hidden", "0..2", [(), (1,), (2,)]),
        ("activation", "relu,TANH", ["relu", "tanh"]),
    ],
)
def test_a_sweeps_values(name, text, values):
    assert values_of(declared(MLP)[name], text) == values


def test_a_sweep_is_stored_and_dropped_on_every_engine(server):
    rows = table(100)
    rows["y"] = rows["a"] ** 2
    assert not len(server.train("m", rows, "y", algorithm="linear", epochs=1).trials())
    model = server.tune("m", rows, "y", algorithm="tree", sweep="MIN_LEAF=2,40", progress=False)
    fine, coarse = server.model("m").trials().rows()
    assert fine["kept"] and fine["loss"] < coarse["loss"] and model.record.settings["min_leaf"] == 2
    assert json.dumps(model.trials().to_dict(), allow_nan=False) and server.tables() == []
    server.drop("m@2")
    assert not len(server.read("SELECT trial FROM neuromine_trials"))


def test_a_sweep_shows_which_values_lose_the_findings(mine):
    rows = table()
    rows["y"] = np.abs(rows["a"]) > 0.7
    sweep = {"algorithm": "microsoft_neural_network", "sweep": {"hidden_node_ratio": [0, 4]}}
    trials = mine.tune("m", rows, "y", epochs=40, threads=1, **sweep).trials()
    flat, hidden = trials.rows()
    assert flat["agreement"] < 0.5 and hidden["agreement"] == 1
    assert set(trials.figures()) == {"score", "time", "agreement"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seconds": 0}, "--seconds"),
        ({"search": "genetc"}, "genetic"),
        ({"algorithm": "auto"}, "one algorithm"),
        ({"sweep": "epochs"}, "SETTING=VALUES"),
        ({"sweep": "dropout=0,2"}, "below 1"),
        ({"sweep": "epochs=1..100000:1"}, "2 to 200"),
        ({"sweep": "epochs=1,2", "epochs": 3}, "both set and swept"),
        ({}, "too few rows"),
    ],
)
def test_mistakes_are_named(mine, options, message):
    with pytest.raises(NeuromineError, match=message):
        mine.tune("m", table(20), "y", **options)


def test_auto_keeps_the_winner_as_an_ordinary_model(mine):
    rows = table(100)
    model = mine.train("m", rows, "y", algorithm="auto", threads=1)
    results = {row["algorithm"]: row["loss"] for row in model.trials().rows()}
    assert model.record.algorithm == min(results, key=results.get) != "linear"
    assert all(name in model.record.notes[-1] for name in results)
    again = mine.train("n", rows, "y", algorithm=model.record.algorithm, threads=1)
    assert again.predict(rows) == model.predict(rows)
    with pytest.raises(NeuromineError, match="every algorithm"):
        mine.train("m", rows, "y", algorithm="auto", hidden=3)


def test_dmx_has_auto(mine):
    mine.dmx(
        "CREATE MINING MODEL m (t LONG KEY, a DOUBLE CONTINUOUS, b DOUBLE CONTINUOUS, "
        "y DOUBLE CONTINUOUS PREDICT) USING auto (THREADS = 1); INSERT INTO m (t, a, b, y) @rows",
        rows=table(60),
    )
    assert len(mine.model("m").trials()) > 2 and len(mine.dmx("SELECT Predict(y) FROM m")) == 1
    listed = mine.dmx("SELECT SERVICE_NAME FROM $system.DMSCHEMA_MINING_MODELS")
    assert listed[0].to_pylist() == ["auto"]


@pytest.mark.parametrize("truth", ["steady", "drift", "order"])
def test_advice_measures_drift_and_order(mine, truth):
    rows = table(600)
    slope = np.linspace(-1, 1, 600) if truth == "drift" else 1
    rows["y"] = slope * rows["a"] + np.random.default_rng(1).normal(0, 0.3, 600)
    rows["y"] += np.roll(rows["b"], 1) * (truth == "order")
    advice = mine.advise(rows, "y", order_by="t", threads=1)
    assert advice.traits.drift and advice.traits.drifts == (truth == "drift")
    assert ("elman" in advice.algorithms) == (truth == "order") or truth == "drift"
    assert json.dumps(advice.to_dict(), allow_nan=False)


def test_advice_follows_the_data_and_the_need_and_its_commands_run(mine, cli):
    real = {name: table(60)[name] for name in "ab"}
    assert mine.advise(real).algorithms == ["kohonen", "art"]
    assert mine.advise(real, "b", online=True).algorithms[:3] == ["rbf", "pnn", "artmap"]
    mine.write("it's bits", {name: values > 0 for name, values in real.items()})
    command = mine.advise("it's bits").table["command"][0].as_py()
    assert cli(*shlex.split(command)[1:], "--db", "test.duckdb")[0] == 0
    assert mine.model("NAME").record.settings["rule"] == "art1"


@pytest.mark.parametrize(
    ("settings", "measure", "truth"),
    [
        ({}, "RMSE", root_mean_squared_error),
        (
            {"error": "quantile", "quantile": 0.9},
            "quantile loss",
            partial(mean_pinball_loss, alpha=0.9),
        ),
        ({"class_weight": "yes:4"}, "log loss", log_loss),
    ],
)
def test_trials_are_judged_by_the_error_and_weights_that_were_set(settings, measure, truth):
    rows, classes = table() | {"w": np.arange(400) % 5 / 2}, "class_weight" in settings
    rows["y"] = np.where(rows["y"] > 0, "yes", "no") if classes else rows["y"]
    arena = arena_of(rows, case_weight="w", epochs=3, members=1, **settings)
    trial, model = arena.run(Trial("", "mlp", {}), arena.first[:1], lambda _: None)
    tested = arena.rows(arena.first[0].tested)
    y, weights = tested["y"].to_numpy(), tested["w"].to_numpy()
    [answer], _ = model.answers(model.encoder.bind(tested))
    weights = weights * np.where(y == "yes", 4, 1) if classes else weights
    assert trial.loss.measure == f"weighted {measure}"
    assert trial.value == pytest.approx(truth(y, answer[0], sample_weight=weights), rel=1e-5)


def test_a_sweep_keeps_what_is_in_brackets_together():
    settings = declared(MLP)
    assert values_of(settings["activation"], "relu,max(x,0.1*x)") == ["relu", "max(x,0.1*x)"]
    assert values_of(settings["hidden"], "8,[4,2]") == values_of(settings["hidden"], "8;4,2")
