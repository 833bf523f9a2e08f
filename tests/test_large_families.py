import io
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from threading import Event

import numpy as np
import pyarrow as pa
import pytest
from large import BRISK, orders

from neuromine import NeuromineError
from neuromine.cases.roles import Roles, uses_by_name
from neuromine.families.art.map_field import read_back
from neuromine.families.pnn.layers import Memory
from neuromine.families.registry import ALGORITHMS
from neuromine.memory import Budget, scratch_file
from neuromine.training import checkpoints
from neuromine.training.clock import stoppable
from neuromine.training.objective import Cases
from neuromine.training.spill import Deck, Spill
from neuromine.training.streams import Stream

ORDERS, FRESH = (orders(n, seed).drop_columns("day") for n, seed in ((20_000, 0), (10_000, 1)))
FEW = ORDERS.select(["x", "y", "region", "late", "cost"])
LATE = {"target": "late", "ignore": ["cost", "shop"]}
COST = {"target": "cost", "ignore": "shop"}
NONE = {"ignore": ["shop", "late"]}


@pytest.fixture(autouse=True)
def _own_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


class Rowless(pickle.Pickler):
    def persistent_id(self, value):
        assert not isinstance(value, Cases) or not len(value)


class Remote(Stream):
    """Parts of any size, which work reaches only as a pickle, and a sample of no true rows."""

    is_remote = True

    def __init__(self, cases, cuts):
        self._cases, self._cuts, self.n_rows = cases, cuts, len(cases)
        self.checkpoint = checkpoints.Checkpoint("remote")

    def _part(self, rows):
        cases = self._cases.take(rows)
        for change in self.changes:
            cases = self._sent(change)(cases)
        return cases

    def _sent(self, function):
        Rowless(sent := io.BytesIO()).dump(function)
        return pickle.loads(sent.getvalue())

    def sample(self):
        cases, random = self._part(np.arange(1_500)), np.random.default_rng(len(self._cuts))
        return replace(cases, fields=random.permuted(cases.fields, axis=1))

    def on_sample(self, function):
        return self._sent(function)(self._part(np.arange(1_500)))

    def descent(self, *_):
        raise AssertionError

    def _summing(self, work):
        parts = map(self._part, np.split(np.arange(len(self._cases)), self._cuts))
        sums = [self._sent(work)(part) for part in parts if len(part)]
        yield 1.0
        return [np.sum(each, axis=0, dtype=float) for each in zip(*sums, strict=True)]


def lesson_of(algorithm, targets, table=FEW, **settings):
    family = ALGORITHMS[algorithm].configured({"random_state": 0, **settings})
    lesson = family.prepare(
        table, Roles(uses_by_name([(t, "predict-only") for t in targets], table.schema.names))
    )
    own, positions = lesson.cases, np.random.default_rng(0).random(len(table))
    numbers = (own.fields, own.targets, own.weights, positions)
    fields, *rest = (each.astype(np.float32).astype(float) for each in numbers)
    return family, replace(lesson, cases=Cases(fields, own.groups, *rest))


def streamed(lesson, stream):
    return replace(lesson, cases=stream.sample(), stream=stream)


@pytest.fixture
def spilled():
    def spill(lesson, memory="1MB"):
        own = lesson.cases
        block = np.vstack([own.fields, own.targets, own.weights, own.positions]).T

        def decoded(block):
            fields, targets, rest = np.split(block.T.astype(float, "C"), [len(own.fields), -2])
            return Cases(fields, own.groups, targets, *rest)

        deck = Deck(
            iter([block]), len(own), stack.enter_context(scratch_file()), Budget.of(memory), 0
        )
        reader = stack.enter_context(ThreadPoolExecutor(1))
        return streamed(lesson, Spill(deck, decoded, checkpoints.Checkpoint("job"), reader))

    with ExitStack() as stack:
        yield spill


def weights_of(fitted):
    return fitted.model.network.connections().weight


@pytest.mark.parametrize(
    ("algorithm", "targets", "settings"),
    [
        (
            "microsoft_neural_network",
            ("late", "cost"),
            {"sample_size": 0, "epochs": 4, "hidden_node_ratio": 8},
        ),
        ("microsoft_logistic_regression", ("cost",), {"sample_size": 5_000, "epochs": 4}),
        ("microsoft_linear_regression", ("cost",), {}),
        ("kohonen", (), {"shape": (4, 5), "epochs": 5}),
    ],
)
def test_sums_give_one_model_however_the_cases_are_cut(spilled, algorithm, targets, settings):
    family, lesson = lesson_of(algorithm, targets, **settings)
    here = family.learn(spilled(lesson))
    there = family.learn(streamed(lesson, Remote(lesson.cases, [1, 7_000, 7_003])))
    np.testing.assert_allclose(weights_of(here), weights_of(there), atol=2e-4)
    assert here.history.notes == there.history.notes
    assert here.model.columns == there.model.columns
    errors = ([step.error for step in each.history.runs[0]] for each in (here, there))
    np.testing.assert_allclose(*errors, rtol=1e-4)


def test_parts_that_fit_the_budget_are_not_read_at_every_pass(spilled, monkeypatch):
    stream = spilled(lesson_of("linear", ("cost",))[1], "8MB").stream
    real, read = Deck.part, []
    monkeypatch.setattr(Deck, "part", lambda *given: read.append(given[1]) or real(*given))
    counts = [stream.summed(lambda cases: [len(cases)], tell=float) for _ in range(6)]
    assert counts == [[20_000]] * 6
    assert stream.n_parts > 4 and len(read) <= 2 * stream.n_parts + 1


def test_linear_regression_finds_the_line_that_it_does_in_memory(spilled):
    family, lesson = lesson_of("microsoft_linear_regression", ("cost",))
    lesson.cases.fields[0] = (lesson.cases.fields[0] + 1e4).astype(np.float32)
    lesson.cases.targets[0, ::7] = np.nan
    whole, parted = family.learn(lesson), family.learn(spilled(lesson))
    np.testing.assert_allclose(weights_of(parted), weights_of(whole), rtol=1e-5)


def test_a_remote_sample_is_fitted_where_it_lies():
    family, lesson = lesson_of("microsoft_logistic_regression", ("cost",), sample_size=800)
    model, history = family.learn(streamed(lesson, Remote(lesson.cases, [])))
    assert "a sample of 800 of 20,000 rows" in history.notes[0]
    assert np.corrcoef(model.predict(FRESH)["predicted_cost"], FRESH["cost"])[0, 1] > 0.8


def loss_of(model):
    if model.model.clusters:
        return np.mean(model.predict(FRESH)["distance"])
    metrics = model.evaluate(FRESH).metrics
    return metrics.get("log_loss") or metrics["rmse"]


@pytest.mark.parametrize(
    ("algorithm", "how"),
    [
        ("microsoft_neural_network", LATE | {"sample_size": 0, "epochs": 20}),
        ("microsoft_logistic_regression", COST | {"sample_size": 2_000, "epochs": 10}),
        ("kohonen", NONE | {"shape": (6, 8)}),
        ("kohonen", NONE | {"shape": (6, 8), "mode": "online"}),
        ("rbf", LATE | {"centers": 40}),
        ("rbf", COST | {"centers": 50, "solver": "backprop", "epochs": 2}),
        ("lvq", LATE),
        ("pnn", LATE | {"max_patterns": 400}),
        ("artmap", LATE | {"categories": 60}),
    ],
)
def test_it_learns_as_well_as_in_memory(mine, algorithm, how):
    whole, parted = (
        mine.train("m", ORDERS, algorithm=algorithm, **how, **more) for more in ({}, BRISK)
    )
    assert "rule" in parted.record.split and "rule" not in whole.record.split
    assert loss_of(parted) < 1.03 * loss_of(whole)
    if clusters := parted.model.clusters:
        assert sum(clusters.counts) == parted.record.rows_trained


IN_ORDER = [
    ("kohonen", (), {"shape": (4, 5), "mode": "online", "epochs": 2}),
    ("rbf", ("late", "cost"), {"centers": 20}),
    ("lvq", ("late",), {"prototypes": 4, "epochs": 2}),
    ("pnn", ("late", "cost"), {"max_patterns": 600}),
    ("art", (), {"vigilance": 0.7, "epochs": 2}),
    ("artmap", ("cost",), {"categories": 20, "voters": 2}),
]


@pytest.mark.parametrize(("algorithm", "targets", "settings"), IN_ORDER)
def test_rows_in_order_resume_to_the_same_model(spilled, monkeypatch, algorithm, targets, settings):
    family, lesson = lesson_of(algorithm, targets, **settings)
    straight, real, saves = family.learn(spilled(lesson, "4MB")), checkpoints.Checkpoint.save, []

    def save(checkpoint, key, arrays):
        real(checkpoint, key, arrays)
        saves.extend([key] * ("turns" in arrays))
        if "turns" in arrays and len(saves) % 4 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0.0)
    monkeypatch.setattr(checkpoints.Checkpoint, "save", save)
    for _ in range(20):
        with suppress(KeyboardInterrupt):
            resumed = family.learn(spilled(lesson, "4MB"))
            break
    assert len(saves) > 4
    np.testing.assert_array_equal(weights_of(resumed), weights_of(straight))
    assert resumed.history.notes == straight.history.notes


@pytest.mark.parametrize(("algorithm", "targets", "settings"), IN_ORDER)
def test_rows_in_order_need_one_machine_and_heed_a_stop(spilled, algorithm, targets, settings):
    family, lesson = lesson_of(algorithm, targets, **settings)
    assert family.streams and family.streams_in_order
    with pytest.raises(NeuromineError, match="one row after another"):
        family.learn(streamed(lesson, Remote(lesson.cases, [])))
    (stop := Event()).set()
    with stoppable(stop):
        fitted = family.learn(spilled(lesson))
    assert np.isfinite(weights_of(fitted)).all()
    assert re.search("request to stop|time ran out", " ".join(fitted.history.notes))


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("lvq", {}), ("pnn", {"max_patterns": 500}), ("rbf", {"centers": 20}), ("artmap", {})],
)
def test_a_class_that_the_sample_lacks_is_learned(spilled, algorithm, settings):
    x = np.random.default_rng(0).uniform(-1, 1, (2, 20_000))
    x = x[:, np.abs(x[0]) > 0.1]
    table = pa.table({"a": x[0], "b": x[1], "c": np.where(x[0] > 0, "up", "down")})
    rare = pa.table({"a": [0.0] * 3, "b": [1.5, 1.51, 1.52], "c": ["rare"] * 3})
    family, lesson = lesson_of(algorithm, ("c",), pa.concat_tables([table, rare]), **settings)
    lesson = spilled(lesson)
    common = np.flatnonzero(lesson.cases.targets[0] != 1)
    model, history = family.learn(replace(lesson, cases=lesson.cases.take(common)))
    assert np.min(model.predict(rare)["probability_c_rare"]) > np.max(
        model.predict(table[:200])["probability_c_rare"]
    )
    assert "sample" in " ".join(history.notes)


@pytest.mark.parametrize("algorithm", ["lvq", "pnn", "rbf", "artmap"])
def test_a_target_that_the_sample_lacks_is_refused(spilled, algorithm):
    rare = pa.array(FEW["region"].to_numpy(), mask=np.arange(len(FEW)) % 1_000 > 0)
    family, lesson = lesson_of(algorithm, ("late", "region"), FEW.set_column(2, "region", rare))
    lesson = spilled(lesson)
    without = lesson.cases.take(np.flatnonzero(np.isnan(lesson.cases.targets).any(axis=0)))
    with pytest.raises(NeuromineError, match='has a value of "region"'):
        family.learn(replace(lesson, cases=without))


def test_patterns_and_votes_count_every_row_once(spilled):
    family, lesson = lesson_of("pnn", ("late",), max_patterns=300)
    patterns, counts = (
        Memory.of(family.learn(spilled(lesson)).model).patterns,
        lesson.targets[0].coding.counts,
    )
    assert patterns.size <= 300
    np.testing.assert_allclose(patterns.tallies.sum(axis=0), counts)
    inputs = lesson.encoder.inputs(lesson.cases.fields)
    np.testing.assert_allclose(patterns.weights @ patterns.centres, inputs.sum(axis=0), atol=1e-4)

    family, lesson = lesson_of("artmap", ("late",), categories=30, voters=2)
    network = family.learn(spilled(lesson)).model.network
    for voter in read_back(network, network.outputs[:1])[1]:
        np.testing.assert_allclose(voter.field.sum(axis=0), counts)


def test_art_stops_at_its_cap_on_categories(spilled):
    family, lesson = lesson_of("art", (), vigilance=0.95, max_categories=50)
    with pytest.raises(NeuromineError, match="the categories passed 50 after"):
        family.learn(spilled(lesson))
    assert not replace(family, vigilance=1).streams
