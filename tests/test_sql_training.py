"""Training in SQL does the local engine's arithmetic, and gives an ordinary model."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from in_sql import TARGETS, shops, train, weights_of
from sklearn import metrics

import neuromine
from neuromine.cases.coding import tamed
from neuromine.cases.encoder import encode_targets
from neuromine.databases.duck import DuckSession
from neuromine.engines.sql import statements, weights
from neuromine.families.mlp.activations import NAMED
from neuromine.insight.accuracy import evaluate
from neuromine.network.layers import Network
from neuromine.training.blame import output_form, output_line
from neuromine.training.objective import Cases, Head, Objective
from neuromine.training.trainer import Pace, Schedule, Trainer


def at_step(model, step):
    """The layers that learn, with the weights that the log gives them."""
    log = model.weight_log().to_pylist()
    logged = {(r["to_node"], r["from_node"]): r["weight"] for r in log if r["step"] == step}
    network, layers = model.network, [model.network.layers[0]]
    for index, layer in enumerate(network.layers[1:], 1):
        ends = zip(*network.connections([index])[:2], strict=True)
        if None in (found := [logged.get(pair) for pair in ends]):
            break
        links = layer.links._replace(weight=found[: -layer.size])
        layers.append(replace(layer, links=links, bias=found[-layer.size :]))
    return Network(tuple(layers), tuple(range(len(layers)))[-len(model.model.targets) :])


def objective_of(model, fields, groups, truths, batch_size):
    network, targets, output = (
        at_step(model, 0),
        model.model.targets,
        model.record.settings["output"],
    )
    lines = np.array([output_line(target, output) for target in targets])
    truths = (tamed(targets, truths) - lines[:, 1:]) / lines[:, :1]
    heads = [
        Head(output_form(target, output).error, layer, number)
        for number, (target, layer) in enumerate(zip(targets, network.outputs, strict=True))
    ]
    cases = Cases(fields, groups, truths, np.ones(fields.shape[1]))
    return Objective(network, heads, cases, batch_size=batch_size)


def assert_as_local(model, steps):
    """Full batches, from the same start, by the local encoder and trainer."""
    rows, own, settings = model._replay().training, model.model, model.record.settings
    truths = encode_targets(own.targets, [rows[target.name] for target in own.targets])
    fields = own.encoder.fields(own.encoder.bind(rows))[0]
    objective = objective_of(model, fields, own.encoder.groups, truths, len(rows))
    paces = dict.fromkeys(range(20), Pace(decay=settings["weight_decay"]))
    schedule = Schedule(
        steps, len(rows), "sgd", settings["learning_rate"], settings["momentum"], paces=paces
    )
    trainer = Trainer(objective, schedule, np.arange(len(rows)), np.arange(0), 0)
    errors = [trainer.advance().learning_error for _ in range(steps)]
    local = objective.program.unpack(trainer.weights).connections().weight
    assert np.abs(local - at_step(model, 0).connections().weight).max() > 0.05
    np.testing.assert_allclose(weights_of(model)[: len(local)], local, rtol=0, atol=1e-4)
    np.testing.assert_allclose(model.steps()["error"], errors, rtol=1e-4)


def test_fifty_steps_give_the_local_engines_weights(server):
    server.write("shops", shops())
    assert_as_local(train(server, TARGETS, hidden=(6, 4), epochs=50, validation=0), 50)


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "backprop"},
        {"algorithm": "linear", "hidden": (), "weight_decay": 0.05},
        {"activation": "relu", "hidden": (7, 6, 5), "momentum": 0.5},
        *(
            {"activation": name, "hidden": (6, 2), "encoding": "minmax"}
            for name in NAMED
            if name not in ("relu", "identity", "sigmoid", "tanh")  # the other cases have these
        ),
        {"activation": "identity", "initial_range": 0.3, "learning_rate": 0.05},
    ],
)
@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_each_activation_and_error(engine, settings, tmp_path):
    with neuromine.connect(f"{engine}:///{tmp_path}/m.{engine}") as mine:
        mine.write("shops", shops())
        assert_as_local(train(mine, TARGETS, epochs=8, validation=0, **settings), 8)


def test_a_gradient_too_wide_for_one_select(server, monkeypatch):
    monkeypatch.setattr(weights.Weights, "sums_at_once", 40)
    monkeypatch.setattr(weights, "LARGE_BATCH", 10)
    server.write("shops", shops())
    assert_as_local(train(server, "takings", validation=0), 6)


def test_batches_are_learned_in_turn(server, monkeypatch):
    preparing = statements.Statements.preparing

    def keeping_the_cases(self):
        yield from preparing(self)
        yield "CREATE TABLE kept AS SELECT * FROM neuromine_temp_cases"

    monkeypatch.setattr(statements.Statements, "preparing", keeping_the_cases)
    server.write("shops", shops())
    model = train(server, "grade", epochs=10, batch_size=36, validation=0.1, patience=10)
    cases = server.read("kept")
    plain, states = ([cases[n] for n in cases.schema.names if n[0] == kind] for kind in "xs")
    fields = np.array([*plain, *(each.to_numpy() - 1 for each in states)], float)
    groups = model.model.encoder.groups if states else ()
    objective = objective_of(model, fields, groups, np.array([cases["y1"]], float), 64)
    batches = [np.flatnonzero(cases["batch"].to_numpy() == number) for number in range(-1, 5)]
    assert max(map(len, batches[1:])) <= 36
    flat, velocity, testing_errors = objective.initial_weights(), 0, []
    for _ in range(10):
        for rows in batches[1:]:
            velocity = 0.9 * velocity + objective.error_and_gradient(flat, rows)[1]
            flat = (flat - model.record.settings["learning_rate"] * velocity).astype(flat.dtype)
        testing_errors.append(objective.error(flat, batches[0]))
    local = objective.program.unpack(flat).connections().weight
    np.testing.assert_allclose(at_step(model, 10).connections().weight, local, atol=1e-4)
    np.testing.assert_allclose(model.steps()["error"].to_numpy()[1::2], testing_errors, rtol=1e-4)
    assert model.record.kept_step == 1 + np.argmin(testing_errors)
    kept = at_step(model, model.record.kept_step)
    np.testing.assert_array_equal(weights_of(model), kept.connections().weight)


@pytest.mark.parametrize(
    ("copies", "options"), [(1, {}), (2, {}), (1, {"order_by": "day"}), (1, {"group_by": "chain"})]
)
def test_the_split_codings_and_scores_are_what_python_finds(server, copies, options):
    rows = pa.concat_tables([shops()] * copies)
    server.write("shops", rows)
    model = train(server, TARGETS, **options)
    replay = model._replay()
    held, trained = replay.holdout, replay.training
    assert replay.unchanged
    assert (len(trained), len(held)) == (model.record.rows_trained, model.record.rows_held_out)
    assert 0.12 < len(held) / len(rows) < 0.28
    apart = options.get("group_by") or "id"
    assert not {*held[apart].to_pylist()} & {*trained[apart].to_pylist()}
    if "order_by" in options:
        assert min(held["day"].to_pylist()) > max(trained["day"].to_pylist())

    local = replay.family().prepare(trained, replay.prepared.roles).columns
    for ours, theirs in zip(model.model.columns, local, strict=True):
        if theirs.name != "id":  # with copies it is a key only in the whole table
            assert (ours.role, ours.kind, ours.type) == (theirs.role, theirs.kind, theirs.type)
            for part, value in vars(theirs.coding or ours).items():
                assert getattr(ours.coding or ours, part) == pytest.approx(value)

    ours, theirs = model.evaluate(), evaluate(model.model, held, "")
    assert ours.metrics == pytest.approx(theirs.metrics, abs=1e-9, rel=1e-9)
    for name, scores in ours.targets.items():
        assert scores.matrix == theirs.targets[name].matrix
        assert scores.baselines["no skill"] == pytest.approx(
            theirs.targets[name].baselines["no skill"]
        )
        for metric, ends in scores.intervals.items():
            assert bool(ends) == (len(held[apart].unique()) >= 5)
            assert not ends or ends[0] <= scores.metrics[metric] <= ends[1]
    known = model.predict(held.filter(held["sold"].is_valid()))
    assert ours.metrics["auc_sold"] == pytest.approx(
        metrics.roc_auc_score(known["sold"], known["probability_sold_1"])
    )


def test_intervals_are_as_wide_as_those_from_the_rows(mine):
    mine.write("shops", shops(6000))
    model = train(mine, TARGETS, epochs=15)
    ours, theirs = model.evaluate(), evaluate(model.model, model._replay().holdout, "")
    for name, scores in ours.targets.items():
        for metric, ends in scores.intervals.items():
            assert 0.75 < np.ptp(ends) / np.ptp(theirs.targets[name].intervals[metric]) < 1.35
    curve = ours.targets["sold"].rankings["1"]["network"]
    assert (curve["rows"][-1], curve["hits"][-1]) == tuple(
        theirs.targets["sold"].rankings["1"]["network"][part][-1] for part in ("rows", "hits")
    )
    assert 0.9 < ours.metrics["coverage_takings"] < 0.99


def test_the_order_of_the_rows_changes_nothing_and_the_seed_does(mine):
    mine.write("shops", shops())
    mine.write("backwards", shops()[::-1])
    first = weights_of(train(mine))
    np.testing.assert_allclose(weights_of(train(mine, source="backwards")), first, atol=1e-12)
    np.testing.assert_allclose(weights_of(train(mine, source=shops())), first, atol=1e-12)
    assert np.abs(weights_of(train(mine, seed=1)) - first).max() > 0.1


def test_no_case_is_fetched_or_left_behind(mine, monkeypatch):
    rows = shops(3000)
    notes = [f"secret {n}" if n % 3 else "usual" for n in range(len(rows))]
    mine.write("shops", rows.append_column("note", pa.array(notes)))
    fetched, read = [], DuckSession.read
    monkeypatch.setattr(
        DuckSession,
        "read",
        lambda self, sql: fetched.append((sql, read(self, sql))) or fetched[-1][1],
    )
    model = train(mine, "takings")
    of_rows = [found for sql, found in fetched if "shops" in sql or "_temp_" in sql]
    assert max(map(len, of_rows)) <= 20
    assert max(found.num_columns for found in of_rows if len(found)) <= 2
    assert "secret" not in str(model.to_dict()) + str([t.to_pylist() for _, t in fetched])
    assert "note = usual" in model.model.encoder.labels
    assert mine.tables() == ["shops"]


def test_it_is_an_ordinary_model(mine, cli):
    mine.write("shops", shops(600))
    train(mine, epochs=30)
    mine.train("here", "shops", "sold", ignore=["grade", "takings"], epochs=3, progress=False)
    model = mine.model("m")
    assert model.importance()["column"][0].as_py() == "size %"
    assert {"linear", "boosted trees"} < {*model.evaluate(baselines=True).targets["sold"].baselines}
    assert model.deploy("shops").largest_difference < 1e-9
    assert mine.dmx("SELECT * FROM m.CONTENT").num_rows > 3
    commands = ["report m --out m.html", "export m m.onnx", "export m m.neuromine"]
    commands += ["evaluate m --folds 2", "compare m here", "weights m", "import m.neuromine"]
    for command in commands:
        status, _, errors = cli("--db", mine.database, *command.split())
        assert status == 0, errors
    mine.write("shops", shops(600)[1:], replace=True)
    assert not model._replay().unchanged
