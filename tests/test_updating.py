"""train --update."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pytest
from quick import ROW_BY_ROW, briefly
from sklearn.metrics import log_loss

import neuromine
from neuromine import NeuromineError
from neuromine.cases.roles import Roles
from neuromine.cases.uses import Use
from neuromine.families.mlp import MLP
from neuromine.families.online import Settled
from neuromine.families.registry import ALGORITHMS
from neuromine.network.layers import Layer, Links, Network

QUIET = {"progress": False}


def rows(n, seed, shift=0.0):
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=(2, n)), random.choice(["007", "08", "9x"], n)
    signal = x[0] + (shop == "007") + shift * x[1] + random.normal(size=n) / 4
    grade = np.array(["low", "mid", "high"])[np.digitize(signal, [0, 1])]
    return pa.table({"a": x[0], "b": x[1], "shop": shop, "grade": grade, "price": 10 * signal})


@pytest.fixture
def mine():
    with neuromine.connect(":memory:") as mine:
        mine.train("m", rows(400, 0), "grade", ignore="price", epochs=8, **QUIET)
        yield mine


@pytest.mark.parametrize("algorithm", ROW_BY_ROW)
def test_every_algorithm_carries_on_from_the_store_or_refuses(algorithm):
    family = ALGORITHMS[algorithm].family()
    only = {"lvq": ["grade"], "microsoft_linear_regression": ["price"]}
    targets = [] if family.clusters else only.get(algorithm, ["grade", "price"])
    with neuromine.connect(":memory:") as mine:
        first = mine.train("m", rows(200, 0), targets, **briefly(algorithm, 5), **QUIET)
        if not family.learns_online:
            with pytest.raises(NeuromineError, match=f"{algorithm} model, which cannot learn"):
                mine.train("m", rows(200, 1), update=True)
            return
        second = mine.train("m", rows(200, 1), update=True, **QUIET)
        assert "previous version" in second.summary()
        third = mine.train("m", rows(1, 2), update=True, **QUIET)
        assert (third.version, third.record.rows_trained) == (3, 321)
        assert sum(third.model.targets[0].coding.counts) == 321
        assert third.record.holds_rows >= first.record.holds_rows
        before, after = (each.predict(rows(20, 3)) for each in (first, mine.model("m")))
        assert before.schema == after.schema
        assert not before.equals(after)
        assert mine.model("m@1").predict(rows(20, 3)).equals(before)


def test_both_versions_are_scored_on_new_rows_that_neither_learned(mine):
    new = rows(1500, 1, shift=2)
    model = mine.train("m", new, "grade", update=True, **QUIET)
    replay, scores = model._replay(), model.evaluate().targets["grade"]
    assert replay.unchanged
    assert len(replay.holdout) == model.record.rows_held_out == 300
    for label, found in (("m@1", scores.baselines["previous version"]), ("m@2", scores.metrics)):
        predicted = mine.predict(label, replay.holdout)
        p = np.transpose([predicted[f"probability_grade_{c}"] for c in ("high", "low", "mid")])
        assert found["log_loss"] == pytest.approx(log_loss(replay.holdout["grade"], p))
    assert scores.metrics["log_loss"] < scores.baselines["previous version"]["log_loss"] / 2
    assert model.importance()["column"][0].as_py() == "b"


def test_a_file_is_read_as_the_model_reads_it_though_a_class_is_absent(mine):
    new = rows(300, 1).drop_columns("price").rename_columns(["A", "b", "shop", "Grade"])
    new = new.filter((pa.compute.field("shop") != "9x") & (pa.compute.field("Grade") != "low"))
    pyarrow.csv.write_csv(new, "new.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
    mine.train("m", "new.csv", update=True, **QUIET)
    model = mine.model("m")
    assert "New values" not in model.summary()
    model.report("m.html", progress=False)
    assert "for want of the training rows" not in Path("m.html").read_text()
    assert "linear" in model.evaluate(baselines=True).targets["grade"].baselines


def test_rows_that_it_may_have_learned_are_not_called_unseen(mine):
    mine.write("days", rows(300, 1))
    mine.train("d", "days", "grade", epochs=3, **QUIET)
    with pytest.raises(NeuromineError, match="already learned from these very rows"):
        mine.train("d", "days", update=True)
    mine.write("days", pa.concat_tables([rows(300, 1)[1:], rows(100, 2)]), replace=True)
    model = mine.train("d", "days", update=True, **QUIET)
    assert "may have learned" in model.evaluate().tested_on
    assert model._evidence("").unseen is None
    with pytest.raises(NeuromineError, match="already learned"):
        mine.train("d", rows(300, 1), update=True)


def test_only_the_rows_that_were_appended_are_learned_and_tested(mine):
    batches = [rows(n, seed) for seed, n in enumerate((300, 100, 5, 200), 1)]
    mine.write("days", batches[0])
    for name in ("grown", "twin"):
        mine.train(name, "days", "grade", epochs=3, **QUIET)
    for count in (2, 3, 4):
        mine.write("days", pa.concat_tables(batches[:count]), replace=True)
        grown = mine.train("grown", "days", update=True, **QUIET)
        twin = mine.train("twin", batches[count - 1], update=True, **QUIET)
        assert grown.predict(batches[0]).equals(twin.predict(batches[0]))
        assert grown.evaluate().metrics == twin.evaluate().metrics
    assert (grown.record.rows_trained, grown.record.rows_skipped) == (240 + 80 + 5 + 160, 0)
    assert grown.evaluate().tested_on == "held-out rows"
    replay = grown._replay()
    assert replay.unchanged
    assert replay.holdout["a"].equals(twin._replay().holdout["a"])
    assert not any("favours" in note for note in grown.evaluate(baselines=True).notes)
    assert any("flatter" in note for note in twin.evaluate("days").notes)
    for again in ("days", batches[1]):
        with pytest.raises(NeuromineError, match="already learned"):
            mine.train("grown", again, update=True)


def test_batches_that_came_apart_are_found_in_a_source_that_has_them_all(mine):
    batches = [rows(n, seed) for seed, n in enumerate((400, 500, 600, 100))]
    for each in batches[1:3]:
        before = mine.train("m", each, update=True, **QUIET).record.rows_trained
    model = mine.train("m", pa.concat_tables(batches), update=True, **QUIET)
    assert model.record.rows_trained + model.record.rows_held_out == before + 100
    assert model._replay().unchanged


def test_entities_that_may_have_been_learned_are_not_called_new(mine):
    first = mine.train("g", rows(200, 0), "grade", group_by="shop", epochs=2, **QUIET)
    assert "may have learned" not in first.evaluate().tested_on
    model = mine.train("g", rows(200, 1), update=True, **QUIET)
    assert model.evaluate().tested_on.endswith("shop, which an earlier version may have learned")


@pytest.mark.parametrize("stamps", [np.arange(400), np.datetime64("2024-01-01") + np.arange(400)])
def test_earlier_rows_are_found_in_any_order_by_a_key_or_a_time(mine, stamps):
    table = rows(400, 1).append_column("id", pa.array(stamps))
    mine.train("d", table[:300], "grade", key="id", epochs=3, **QUIET)
    mixed = table.take(np.random.default_rng(0).permutation(400))
    model = mine.train("d", mixed, update=True, **QUIET)
    assert model.record.rows_trained + model.record.rows_held_out == 240 + 100
    assert {*model._replay().holdout["a"].to_pylist()} < {*table["a"][300:].to_pylist()}


@pytest.mark.parametrize("how", [{"engine": "sql"}, {"max_memory": "100KB"}])
def test_rows_are_known_again_from_another_engine(mine, how):
    mine.write("days", rows(1000, 1))
    first = mine.train("d", "days", "grade", hidden=3, epochs=2, **how, **QUIET)
    assert first.record.split.keys() & {"engine", "rule"}
    with pytest.raises(NeuromineError, match="already learned"):
        mine.train("d", "days", update=True)
    mine.write("days", pa.concat_tables([rows(1000, 1), rows(100, 2)]), replace=True)
    model = mine.train("d", "days", update=True, **QUIET)
    assert model.record.rows_trained + model.record.rows_held_out == first.record.rows_trained + 100
    assert model._replay().unchanged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": 3}, "cannot change the setting hidden, but only .*learning_rate"),
        ({"epocs": 3}, 'Did you mean "epochs"'),
        ({"epochs": 0}, "whole number"),
        ({"algorithm": "linear"}, "cannot change its algorithm"),
        ({"target": "price"}, 'how the column "price" is used'),
        ({"ignore": "a"}, 'how the column "a" is used'),
        ({"target": "grade", "order_by": "a", "horizon": 2}, "cannot change it into a forecast"),
        ({"engine": "sql"}, "runs locally"),
        ({"name": "other"}, 'no model .*"other"'),
        ({"source": rows(9, 1).drop_columns("grade")}, 'needs the column "grade"'),
        ({"source": rows(2, 1).set_column(3, "grade", [["low", "top"]])}, "lacks: top.*afresh"),
    ],
)
def test_mistakes_are_named_and_store_nothing(mine, options, message):
    with pytest.raises(NeuromineError, match=message):
        mine.train(**{"name": "m", "source": rows(50, 1), "update": True} | options)
    assert len(mine.models()) == 1


def test_inputs_that_an_update_learned_are_no_longer_flagged(mine):
    x = np.random.default_rng(0).random(60)
    mine.train("r", {"x": x, "y": 2 * x}, "y", algorithm="linear", epochs=2)
    later = np.r_[x + 1, 1e6]
    model = mine.train("r", {"x": later, "y": np.r_[2 * x + 2, 1]}, update=True, holdout=0)
    warnings = model.predict({"x": [0.5, later[:-1].max(), 2.5, 1e6]})["warnings"].to_pylist()
    assert [bool(each) for each in warnings] == [False, False, True, True]


def test_drift_is_from_the_rows_of_every_version(mine):
    def batch(n, seed, mean, share):
        random = np.random.default_rng(seed)
        x, shop = random.normal(mean, size=n), np.where(random.random(n) < share, "p", "q")
        return pa.table({"x": x, "shop": shop, "y": x + (shop == "p")})

    batches = [batch(200, 0, 0, 0.2), batch(900, 1, 2, 0.9), batch(900, 2, 2, 0.9)]
    first = mine.train("r", batches[0], "y", algorithm="linear", holdout=0, **QUIET)
    for each in batches[1:]:
        model = mine.train("r", each, update=True, holdout=0, **QUIET)
    learned = pa.concat_tables(batches)
    assert len(first.evaluate(learned).drift.table) == 2
    for how in ({}, {"max_memory": "100KB"}):
        assert not len(model.evaluate(learned, **how).drift.table)
    found = {row["column"]: row for row in model.evaluate(batches[0]).drift.table.to_pylist()}
    share = np.mean(learned["shop"].to_numpy() == found["shop"]["values"])
    assert found["shop"]["training_share"] == pytest.approx(share)
    assert float(found["x"]["training_median"]) == pytest.approx(np.median(learned["x"]), abs=0.02)


def test_drift_counts_all_the_rows_that_were_learned_in_batches(mine):
    x = np.random.default_rng(0).normal(np.repeat([0, 3], [20_000, 2_000]))
    table, how = pa.table({"x": x, "y": 2 * x}), {"holdout": 0, "epochs": 1, **QUIET}
    first = mine.train("r", table[:20_000], "y", algorithm="linear", max_memory="100KB", **how)
    assert first.record.scores["inputs"]["x"]["rows"] < 5_000
    model = mine.train("r", table[20_000:], update=True, **how)
    assert model.record.scores["inputs"]["x"]["median"] == pytest.approx(np.median(x), abs=0.06)
    assert not len(model.evaluate(table).drift.table)


def test_settings_and_a_threshold_carry_over(mine):
    mine.model("m").with_threshold(rows(200, 5), false_positive=1, false_negative=9, state="high")
    mine.train("m", rows(200, 1), update=True, ignore="price", settings={"epochs": "2"}, **QUIET)
    model = mine.train("m", rows(200, 2), update=True, **QUIET)
    assert model.steps()["step"].to_pylist() == [1, 2]
    assert model.model.targets[0].stakes == (9, 1, 1)
    assert model.threshold.cost_after < model.threshold.cost_before


def test_a_model_trained_in_sql_and_one_imported(mine):
    mine.write("days", rows(600, 0))
    mine.train("s", "days", ["grade", "price"], engine="sql", hidden=4, epochs=20, **QUIET)
    mine.model("m").export("m.neuromine")
    mine.import_model("m.neuromine", "i")
    for name in "si":
        model = mine.train(name, rows(1000, 1, shift=2), update=True, **QUIET)
        scores = model.evaluate().targets["grade"]
        assert scores.metrics["log_loss"] < scores.baselines["previous version"]["log_loss"]


def test_counters_and_nested_tables_are_worked_out_as_they_were(mine):
    def tables(seed, items):
        random = np.random.default_rng(seed)
        reads, item = random.integers(1, 50, 200), random.choice(items, 200)
        cases = {"id": np.arange(200), "reads": reads.cumsum(), "y": reads + 30.0 * (item == "p")}
        return cases, {"lines": {"id": np.arange(200), "item": item}}

    (cases, lines), (later, later_lines) = tables(0, [*"pqr"]), tables(1, [*"pz"])
    columns = {"reads": "differenced", "id": "key", "lines.id": "parent(id)"}
    said = {"columns": columns, "order_by": "id", "hidden": ()}
    first = mine.train("n", cases, "y", nested=lines, **said, **QUIET)
    model = mine.train("n", later, nested=later_lines, update=True, **QUIET)
    assert model.model.encoder.labels == first.model.encoder.labels
    assert model.record.rows_skipped == 1
    assert model.evaluate().metrics["r2"] > 0.95
    assert "reads_change" in model.importance()["column"].to_pylist()


@dataclass(eq=False, repr=False, kw_only=True)
class Echoing(MLP):
    """Its measure repeats its first input, and it changes nothing in an update."""

    def train(self, lesson, report):
        network, history = super().train(lesson, report)
        echo = Layer("echo", 1, "dot", (0,), Links([0], [0], [1.0]))
        outputs = (*network.outputs, len(network.layers))
        return Network((*network.layers, echo), outputs), history

    def train_on(self, model, lesson, report):
        assert list(model.measures) == ["echo"]
        assert model.encoder.labels == lesson.encoder.labels
        return model.network, replace(super().train_on(model, lesson, report)[1], weight_log=None)


def test_subnetworks_keep_their_measures_and_part_again_exactly():
    family, table = Echoing(epochs=2, random_state=0), rows(200, 0)
    uses = {name: Use("predict") for name in ("a", "grade", "price")}
    model = family.learn(family.prepare(table, Roles(uses))).model
    predicted, inputs = model.predict(table), model.encoder.transform(table)
    assert list(model.measures) == ["echo_a", "echo_grade", "echo_price"]
    np.testing.assert_allclose(predicted["echo_a"], inputs[:, model.encoder.labels.index("b")])
    np.testing.assert_allclose(predicted["echo_grade"], inputs[:, 0])
    unpriced = table.set_column(4, "price", pa.nulls(200))
    again = family.learn_on(model, family.prepare(unpriced, Settled.of(model.columns)), 200).model
    assert again.predict(table).equals(predicted)
    assert [x.name for x in again.network.layers] == [x.name for x in model.network.layers]


def test_baselines_keep_the_previous_version_and_say_what_they_learned(mine):
    second = mine.train("m", rows(200, 1), update=True, **QUIET)
    stored, found = second.evaluate(), second.evaluate(baselines=True)
    then, now = (each.targets["grade"].baselines for each in (stored, found))
    assert now["previous version"] == pytest.approx(then["previous version"])
    assert "boosted trees" in now
    assert any("only the 160 rows of the latest update" in note for note in found.notes)
    mine.drop("m@1")
    assert "previous version" not in second.evaluate(baselines=True).targets["grade"].baselines
