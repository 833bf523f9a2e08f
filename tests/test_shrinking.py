"""`shrink`: the budget holds, the cost is told truly, and the result is a model like any other."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import neuromine
from neuromine import MLPClassifier, NeuromineError
from neuromine.families.online import Settled
from neuromine.network.forward import Forward
from neuromine.search.shrinking import Shrinker
from neuromine.search.shrinking_teacher import Teaching
from neuromine.training.blame import Blame
from neuromine.training.objective import Objective

QUIET = {"progress": False, "threads": 1}


def made_rows(n_rows=500, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["a", "b", "noise"])
    rows["kind"] = random.choice(list("xyz"), n_rows)
    mean = rows.a * rows.b + (rows.kind == "x")
    rows["size"] = mean + random.normal(size=n_rows) * np.where(rows.kind == "z", 1.0, 0.2)
    return rows.assign(big=np.where(mean + random.logistic(0, 0.3, n_rows) > 0.3, "yes", "no"))


@pytest.fixture(scope="module")
def mine():
    with neuromine.connect(":memory:") as mine:
        mine.write("rows", made_rows())
        yield mine


@pytest.fixture(scope="module")
def shrunk(mine):
    model = mine.train("big", "rows", "big", ignore="size", hidden=(40, 20), epochs=40, **QUIET)
    model = model.with_threshold(false_positive=1, false_negative=4)
    return model, model.shrink(**QUIET)


def test_a_tenth_for_little_loss_and_the_cost_is_told_truly(mine, shrunk):
    model, small = shrunk[0], mine.model("big@3")
    cost, holdout = small.shrinkage, model._replay().holdout
    assert cost.after.weights == small.network.n_weights <= model.network.n_weights / 10
    assert (
        cost.after.weights + small.network.n_knots <= (cost.before.weights + cost.before.knots) / 10
    )
    assert cost.after.sql_bytes < cost.before.sql_bytes / 3
    assert cost.after.sql_seconds > 0

    def loss(each, rows):
        return log_loss(
            rows["big"].to_numpy(), each.predict(rows)["probability_big_yes"].to_numpy()
        )

    [told] = cost.losses
    assert (told.before, told.after) == pytest.approx((loss(model, holdout), loss(small, holdout)))
    fresh = made_rows(4_000, 1)
    assert loss(small, fresh) < 1.02 * loss(model, fresh)
    assert "Distilled from big@2" in str(cost)
    assert json.loads(json.dumps(cost.to_dict(), allow_nan=False))["original"] == "big@2"


def test_it_is_a_model_like_any_other(mine, shrunk):
    small = mine.model("big@3")
    small.deploy("rows")  # which compares the answers in SQL with Python's
    found = small.predict("rows").to_pandas()
    assert ((found.predicted_big == "yes") == (found.probability_big_yes > 0.2)).all()
    assert small.threshold.false_negative == 4
    assert {*small.importance()["column"].to_pylist()[:2]} == {"a", "b"}
    assert small._replay().unchanged
    updated = mine.train("big", made_rows(50, 2), update=True, **QUIET)
    assert updated.network.n_weights == small.network.n_weights


def test_the_holdout_and_the_threads_play_no_part(mine):
    rows = made_rows(100).drop(columns="size").assign(day=range(100))
    spoilt = rows.assign(a=np.where(rows.day >= 80, 7.0, rows.a))
    weights = [
        mine.train("twin", own, "big", order_by="day", ignore="day", hidden=8, epochs=9, **QUIET)
        .shrink(0.6, method="damage", threads=threads, progress=False)
        .network.connections()
        for own, threads in ((rows, 1), (spoilt, 2))
    ]
    np.testing.assert_array_equal(*weights)


def test_a_quantity_keeps_a_stdev_that_follows_the_row(mine):
    model = mine.train("size", "rows", "size", ignore="big", hidden=(40, 20), epochs=40, **QUIET)
    small = model.shrink(500, name="small size", **QUIET)
    assert (small.record.label, mine.model("size").version) == ("small size@1", 1)
    assert small.network.n_weights <= 500
    old, new = (each.predict(made_rows(2_000, 1)).to_pandas() for each in (model, small))
    assert (new.stdev_size / old.stdev_size).median() == pytest.approx(1, abs=0.1)
    assert new.stdev_size[new.kind == "z"].mean() > 1.3 * new.stdev_size[new.kind == "y"].mean()


def test_any_family_can_teach_and_no_target_is_learned_from_itself(mine):
    rows = made_rows(100).drop(columns=["size", "noise"])
    model = mine.train("two", rows, "big", columns={"kind": "predict"}, algorithm="rbf", **QUIET)
    small = model.shrink("50%", **QUIET)
    assert small.record.algorithm == "mlp"
    told, lied_to = (small.predict(own) for own in (rows, rows.assign(kind="x")))
    assert told["probability_kind_x"] == lied_to["probability_kind_x"]
    assert told["probability_big_yes"] != lied_to["probability_big_yes"]


def test_a_mining_model_is_pruned_by_a_parameter_and_shrunk_under_another_name(mine):
    mine.dmx(
        """CREATE MINING MODEL d (id LONG KEY, a DOUBLE CONTINUOUS, b DOUBLE CONTINUOUS,
            big TEXT DISCRETE PREDICT_ONLY) USING mlp (prune = 'energy', hidden = 8, epochs = 20);
        INSERT INTO d (id, a, b, big) @rows""",
        rows=made_rows(100).reset_index(names="id")[["id", "a", "b", "big"]],
    )
    assert "Pruning by energy" in mine.show("d")
    with pytest.raises(NeuromineError, match="--as"):
        mine.model("d").shrink()
    mine.model("d").shrink(0.8, name="e", method="energy", **QUIET)
    assert {*mine.model("e").importance()["column"].to_pylist()} == {"a", "b"}


def test_the_gradient_is_that_of_the_teachers_probabilities():
    rows = made_rows(60)
    teacher, pupil = (
        MLPClassifier(hidden=4, members=1, epochs=2, random_state=seed).fit(rows[["a"]], rows.kind)
        for seed in (0, 1)
    )
    table = neuromine.connect(":memory:").read(rows)
    lesson = teacher.prepare(table, Settled.of(teacher.model_.columns))
    teaching, network = Teaching.of(teacher.model_, lesson, lambda _: None), pupil.network_
    cases, heads = teaching.cases_and_heads(Blame(), network.outputs)
    objective = Objective(network, heads, cases)
    gradient = objective.error_and_gradient(objective.initial_weights(), np.arange(len(cases)))[1]
    own, wanted = (Forward(each)(cases.fields) for each in (network, teacher.network_))
    biases = objective.program.slots[-1][-3:]
    np.testing.assert_allclose(gradient[biases], (own - wanted).mean(axis=1), atol=1e-5)


def test_refusals(mine, shrunk):
    model, rows = shrunk[0], made_rows(60).assign(day=range(60))
    for weights in (0, -1, "many", 2.5, "150%", float("nan"), None):
        with pytest.raises(NeuromineError, match="a count such as 500, or a share"):
            model.shrink(weights)
    with pytest.raises(NeuromineError, match="must be fewer"):
        model.shrink(10**6)
    with pytest.raises(NeuromineError, match='no method "distill"'):
        model.shrink(method="distill")
    with pytest.raises(NeuromineError, match="not the rows that big@2 learned from"):
        model.shrink(source=made_rows(seed=1), **QUIET)
    with pytest.raises(NeuromineError, match="groups@1 has no target"):
        mine.train("groups", rows, **QUIET).shrink()
    memory = mine.train(
        "memory", rows, "size", algorithm="elman", order_by="day", epochs=1, **QUIET
    )
    with pytest.raises(NeuromineError, match="memory@1 is recurrent"):
        memory.shrink()
    tree = mine.train("tree", rows, "big", algorithm="tree", **QUIET)
    with pytest.raises(NeuromineError, match="tree@1 is a tree model"):
        tree.shrink(0.9, method="surgeon", **QUIET)
    with pytest.raises(NeuromineError, match="budget of 1 is too small"):
        tree.shrink(1, **QUIET)
    assert mine.model("tree").version == 1


@pytest.mark.parametrize("method", ["distil", "magnitude"])
def test_folds_train_the_original_and_shrink_it(mine, method):
    line = mine.train(method, "rows", "big", ignore="size", algorithm="linear", **QUIET)
    small = line.shrink(line.network.n_weights - 1, method=method, name="less", **QUIET)
    before, after = (
        [fold.metrics["log_loss"] for fold in each.cross_validate(2).folds]
        for each in (line, small)
    )
    assert after != before and after == pytest.approx(before, rel=0.1)
    mine.drop(method)
    with pytest.raises(NeuromineError, match=f"{method}@1 again"):
        small.cross_validate(2)


def test_folds_shrink_to_the_budget_that_was_given(mine, monkeypatch):
    budgets, shrink = [], Shrinker.shrink

    def noting(self, teacher, rows, budget):
        budgets.append(budget)
        return shrink(self, teacher, rows, budget)

    monkeypatch.setattr(Shrinker, "shrink", noting)
    how = {"hidden": 12, "members": 1, "epochs": 2, **QUIET}
    curved = mine.train("curved", "rows", "big", ignore="size", **how)
    curved.shrink(0.5, method="magnitude", **QUIET).cross_validate(2)
    assert budgets == budgets[:1] * 3


def test_folds_take_no_other_model_for_the_original(mine):
    how = {"algorithm": "linear", "seed": 0, **QUIET}
    line = mine.train("reused", "rows", "big", ignore="size", **how)
    small = line.shrink(line.network.n_weights - 1, name="heir", **QUIET)
    mine.drop("reused")
    other = mine.train("reused", "SELECT * FROM rows LIMIT 300", "big", ignore="size", **how)
    assert (other.record.label, other.network.n_weights) == ("reused@1", line.network.n_weights)
    with pytest.raises(NeuromineError, match="reused@1 again"):
        small.cross_validate(2)


def test_a_small_update_is_not_enough_to_shrink_on(mine):
    mine.train("daily", "rows", "big", ignore="size", algorithm="linear", **QUIET)
    updated = mine.train("daily", made_rows(5, 2), update=True, **QUIET)
    with pytest.raises(NeuromineError, match="learned 5 of its"):
        updated.shrink(0.5, **QUIET)


def test_an_imported_shrunk_model_has_no_rows_for_folds(mine, tmp_path):
    line = mine.train("sent", "rows", "big", ignore="size", algorithm="linear", **QUIET)
    small = line.shrink(line.network.n_weights - 1, method="magnitude", **QUIET)
    with neuromine.connect(":memory:") as other:
        for model in (line, small):
            model.export(path := tmp_path / f"{model.version}.neuromine")
            other.import_model(path)
        with pytest.raises(NeuromineError, match="was imported"):
            other.model("sent").cross_validate(2)
