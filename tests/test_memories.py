"""Hopfield's memory and the Boltzmann machine."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import neuromine
from neuromine import NeuromineError
from neuromine.families.settling.estimators import BoltzmannMachine, Hopfield
from neuromine.families.settling.hopfield import MEMORIES
from neuromine.families.settling.learning import Weights
from neuromine.insight.charts.network_graph import legible_part
from neuromine.network.forward import Forward

strained = pytest.mark.filterwarnings("ignore:It stores")


def patterns(count, size, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], (count, size))


def noisy(stored, share, seed=1):
    return np.where(np.random.default_rng(seed).random(stored.shape) < share, -stored, stored)


@pytest.fixture(scope="module")
def animals():
    """Each of four kinds has its own usual colour, home, diet, size and coat."""
    random = np.random.default_rng(0)
    kind = random.integers(4, size=600)

    def usual(*values):
        return np.array(values)[np.where(random.random(600) < 0.04, random.permutation(kind), kind)]

    return pd.DataFrame(
        {
            "colour": usual("red", "grey", "brown", "white"),
            "home": usual("wood", "sea", "field", "ice"),
            "diet": usual("mice", "fish", "grass", "seals"),
            "size": usual(5, 100, 30, 400) * random.uniform(0.8, 1.2, 600),
            "furry": usual(True, False, True, True),
        }
    )


@strained
@pytest.mark.parametrize(("count", "least", "most"), [(5, 0.95, 1), (10, 0.5, 0.7)])
def test_hopfields_figures_for_100_units(count, least, most):
    """1982: five patterns are almost always stable, and of ten 0.6 are recalled exactly."""
    exact = []
    for seed in range(60):
        stored = patterns(count, 100, seed) > 0
        recalled = Hopfield(rule="hebbian", units="binary").fit(stored).recall(stored)
        exact.append((recalled == stored).all(axis=1))
    assert least <= np.mean(exact) <= most


@strained
def test_hebbian_recall_collapses_past_its_capacity_and_the_pseudo_inverse_does_not():
    def overlap(memory, stored):
        return (memory.fit(stored).recall(noisy(stored, 0.05)) * stored).mean()

    assert overlap(Hopfield(rule="hebbian"), patterns(110, 1000)) > 0.98
    with pytest.warns(UserWarning, match="room for about 138.*pseudo-inverse rule holds more"):
        assert overlap(Hopfield(rule="hebbian"), patterns(200, 1000)) < 0.5
    assert overlap(Hopfield(), patterns(200, 1000)) == 1


@strained
@pytest.mark.parametrize("rule", ["hebbian", "pseudo-inverse"])
def test_weights_recall_and_the_network_follow_the_equations(rule):
    stored = patterns(8, 40)
    weights = 1.0 * stored.T @ stored if rule == "hebbian" else 40 * np.linalg.pinv(stored) @ stored
    np.fill_diagonal(weights, 0)
    probes = noisy(stored.repeat(5, axis=0), 0.3)
    expected = probes.copy()
    for state, _, unit in product(expected, range(12), range(40)):
        state[unit] = np.sign(weights[unit] @ state) or state[unit]
    memory = Hopfield(rule=rule).fit(stored)
    np.testing.assert_allclose(memory.weights_, weights / 40, atol=1e-12)
    np.testing.assert_array_equal(memory.recall(probes), expected)
    np.testing.assert_allclose(memory.transform(probes), expected @ stored.T / 40, atol=1e-12)
    assert memory.capacity_.stable == ((stored @ weights * stored) >= 0).all(axis=1).sum()


@pytest.mark.parametrize("estimator", [Hopfield, BoltzmannMachine])
@pytest.mark.parametrize("count", [1, 4])
def test_patterns_come_back_in_their_own_form(estimator, count):
    stored = patterns(count, 60)
    stored[:, :3] = [1, -1, 1]
    memory = pickle.loads(pickle.dumps(estimator(random_state=0).fit(stored > 0)))
    for form in (lambda x: x, lambda x: x > 0, lambda x: (x > 0).astype(np.float32)):
        recalled = memory.recall(form(noisy(stored, 0.1)))
        np.testing.assert_array_equal(recalled, form(stored), strict=True)
    halved = np.where(np.arange(60) % 2, stored, np.nan)
    np.testing.assert_array_equal(memory.recall(halved), stored)
    np.testing.assert_array_equal(memory.complete(halved[0]), stored[0])
    assert (memory.distance(noisy(stored, 0.2)) > memory.distance(stored > 0)).all()
    assert memory.left_out_ == {}
    with pytest.raises(NeuromineError, match="binary patterns"):
        memory.recall(stored / 2)
    with pytest.raises(NeuromineError, match="60 units"):
        memory.recall(stored[:, :5])


def test_a_frame_of_patterns_binds_by_name_and_clamping_holds_what_is_known():
    stored = pd.DataFrame(patterns(3, 30) > 0).add_prefix("p")
    memory, probes = Hopfield().fit(stored), stored.assign(p0=~stored["p0"]).iloc[:, ::-1]
    pd.testing.assert_frame_equal(memory.recall(probes), stored.iloc[:, ::-1])
    pd.testing.assert_frame_equal(memory.recall(probes, clamp=True), probes)
    assert memory.predict(probes).tolist() == memory.labels_.tolist() == [0, 1, 2]
    assert memory.history_.chosen["holds_rows"]


def test_too_many_patterns_are_stored_as_prototypes():
    sources = patterns(4, 40)
    with pytest.warns(UserWarning, match="stores prototypes"):
        memory = Hopfield(random_state=0).fit(noisy(sources.repeat(100, axis=0), 0.05))
    assert (memory.recall(noisy(sources, 0.1, seed=2)) == sources).mean() > 0.98


def test_the_4_2_4_encoder_is_solved_by_the_classic_procedure():
    """Ackley, Hinton and Sejnowski: the two groups of four meet only through two hidden units."""
    mask = np.zeros((10, 10), bool)
    mask[:4, :4] = mask[4:8, 4:8] = mask[:8, 8:] = mask[8:, :8] = True
    pairs, solved = np.tile(np.eye(4), 2), []
    for seed in range(20):
        machine = BoltzmannMachine(procedure="classic", mask=mask, random_state=seed).fit(pairs)
        solved.append(len(np.unique(machine.transform(pairs) > 0.5, axis=0)) == 4)
        assert not machine.weights_[~mask].any()
        np.testing.assert_array_equal(machine.weights_, machine.weights_.T)
    assert np.mean(solved) >= 0.95


def test_annealing_samples_boltzmanns_distribution():
    random = np.random.default_rng(0)
    upper = np.triu(random.normal(size=(4, 4)), 1)
    weights = Weights(upper + upper.T, random.normal(size=4), np.full(2, 0.5))
    given, temperatures = np.array([[1, np.nan]]), np.full(10, 1.5)
    drawn = np.vstack([weights.annealed(given, temperatures, seed) for seed in range(2_000)])
    odds = np.exp(-weights.energy(np.array([*product([1], *[[0, 1]] * 3)])) / 1.5)
    shares = np.bincount((drawn @ [0, 4, 2, 1]).astype(int), minlength=8) / len(drawn)
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.03)


def test_a_machines_network_solves_the_mean_field_equations_and_measures_surprise():
    stored = 1.0 * (noisy(patterns(3, 12).repeat(20, axis=0), 0.1) > 0)
    machine, probes = BoltzmannMachine(random_state=0).fit(stored), stored[::10].copy()
    probes[:, :4] = np.nan
    encoder, free = machine.model_.encoder, np.r_[:4, 12:16]
    fields = encoder.fields([*map(pa.array, probes.T)])[0]
    states = Forward(machine.network_, encoder.groups, [3])(fields).T
    chances = 1 / (1 + np.exp(-states @ machine.weights_ - machine.bias_))
    np.testing.assert_array_equal(states[:, 4:12], probes[:, 4:])
    np.testing.assert_allclose(states[:, free], chances[:, free], atol=1e-5)
    surprise = -np.log(1 - np.abs(chances - states))[:, 4:12].sum(axis=1)
    np.testing.assert_allclose(machine.distance(probes), surprise, atol=0.01)


@pytest.mark.parametrize("estimator", [Hopfield, BoltzmannMachine])
def test_on_a_table_they_complete_mend_and_find_odd_rows(estimator, animals):
    model, new = estimator(random_state=0).fit(animals[:500]), animals[500:]
    for fill in (model.complete, model.recall):
        assert (fill(new.assign(home=None))["home"] == new["home"]).mean() > 0.85
    odd = new.assign(home=new["home"].to_numpy()[::-1])[new["home"] != new["home"].values[::-1]]
    assert np.median(model.distance(odd)) > np.quantile(model.distance(new), 0.75)
    assert (model.recall(odd)["home"] == new["home"][odd.index]).mean() > 0.7
    assert "holds_rows" not in model.history_.chosen


@pytest.mark.parametrize("algorithm", ["hopfield", "boltzmann"])
def test_a_settling_layer_is_stored_drawn_and_refused_by_exports(algorithm, animals, tmp_path):
    with neuromine.connect(tmp_path / "models.duckdb") as mine:
        model = mine.train("animals", animals, algorithm=algorithm, seed=0)
        probes = animals[:50].assign(diet=None)
        model.export(tmp_path / "animals.neuromine")
        for again in (mine.model("animals"), mine.import_model(tmp_path / "animals.neuromine")):
            assert again.predict(probes).equals(model.predict(probes))
            assert again.complete(probes).rows.equals(model.complete(probes).rows)
        graph = legible_part(model.network, model.network.outputs[:1])
        assert all(len(tier.nodes) for tier in graph.tiers)
        assert set(graph.tiers[2].nodes) == {*graph.loops.node, *graph.loops.source}
        with pytest.raises(NeuromineError, match='SQL cannot express the layer "units"'):
            model.to_sql("animals")
        for kind in ("onnx", "pmml"):
            with pytest.raises(NeuromineError, match=f"{kind.upper()} cannot express the layer"):
                model.export(tmp_path / f"animals.{kind}")


def test_a_stored_memory_recalls_its_holdout_too_and_is_not_scored_on_it(tmp_path):
    stored = pd.DataFrame(patterns(40, 120) > 0).add_prefix("unit")
    stored.to_parquet(source := tmp_path / "patterns.parquet")
    with neuromine.connect(":memory:") as mine:
        model = mine.train("m", source, algorithm="hopfield", seed=0)
        assert (model.record.rows_trained, model.record.rows_held_out) == (40, 8)
        probes = stored.astype("boolean")
        probes.iloc[:, :20] = pd.NA
        completed = model.complete(probes).rows.select(list(stored)).to_pandas()
        assert (completed == stored).all(axis=None)
        assert model.predict(stored)["distance"].to_numpy().max() < 1e-3
        for scores in (model.evaluate(), model.evaluate(baselines=True)):
            assert scores.metrics["distance"] > 1 and scores.segments.clusters == 40


def test_a_holdout_that_does_not_fit_costs_no_stored_pattern():
    stored = pd.DataFrame(patterns(40, 120) > 0).add_prefix("unit")
    with neuromine.connect(":memory:") as mine:
        model = mine.train("m", stored, algorithm="hopfield", memories=35, seed=0)
        assert (model.predict(stored)["distance"].to_numpy() < 1e-3).sum() == 32
        assert (
            model.record.rows_trained == 32 and "only its training rows" in model.record.notes[-1]
        )
        few = mine.train("few", stored, algorithm="hopfield", memories=25, seed=0).record
        assert few.holds_rows and not few.learned_holdout


def test_every_pattern_is_stored_however_many_copies_come_before_it(monkeypatch):
    monkeypatch.setattr("neuromine.families.settling.hopfield._MOST_CELLS", 120 * 100)
    stored = patterns(55, 120)
    network = Hopfield(random_state=0).fit(stored.repeat(5, axis=0)).network_
    assert {*map(tuple, 2 * network.matrix(MEMORIES) - 1)} == {*map(tuple, stored)}


def test_recalled_text_may_be_longer_than_any_in_the_probe():
    stored = np.array([["yes", "a long word", "aaa", "bbb"], ["no", "x", "c", "d"]] * 20)
    recalled = Hopfield().fit(stored).recall(np.array([["yes", "x", "aaa", "bbb"]]))
    assert recalled.dtype.kind == "U" and recalled.tolist() == stored[:1].tolist()


def test_copies_with_gaps_are_one_memory():
    stored = patterns(6, 100)
    copies = stored.repeat(4, axis=0)
    gaps = (np.arange(100) + np.arange(24)[:, None]) % 8 == 0
    gapped = np.where(gaps, np.nan, copies)
    memory = Hopfield(random_state=0).fit(np.vstack([gapped, np.full(100, np.nan)]))
    assert sorted(memory.patterns_.tolist()) == sorted(stored.tolist())
    assert (memory.complete(gapped) == copies).all()


def test_a_cell_that_no_stored_row_knew_is_not_certain():
    rows = pd.DataFrame(patterns(11, 40) > 0).add_prefix("unit")
    rows["colour"] = ["red"] * 6 + ["blue"] * 4 + [None]
    with neuromine.connect(":memory:") as mine:
        [cell] = mine.train("m", rows, algorithm="hopfield").complete(rows).cells.to_pylist()
    assert cell["probability"] == pytest.approx(0.6, abs=0.02)
