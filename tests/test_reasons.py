"""One row's reasons, against exact Shapley values; and what-if."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from plain import exact_shapley
from quick import ROW_BY_ROW, targets_for

import neuromine
from neuromine import NeuromineError
from neuromine.databases.files import write_file
from neuromine.insight.findings.outcome import Outcome
from neuromine.insight.findings.reasons import Reasons

pytestmark = pytest.mark.in_memory

INPUTS = ["age", "income", "plan", "member", "joined"]


@pytest.fixture(scope="module")
def model(customers):
    with neuromine.connect(":memory:") as mine:
        mine.write("customers", customers[:600])
        yield mine.train("m", "customers", ["churn", "spend"])


def by_column(reasons, names):
    rows = reasons.to_pylist()
    effects = [
        {r[f"reason_{i + 1}"]: r[f"effect_{i + 1}"] for i in range(len(names))} for r in rows
    ]
    return pd.DataFrame(effects)[names].to_numpy()


@pytest.mark.parametrize(
    ("target", "state", "column"),
    [("churn", "yes", "probability_churn_yes"), ("spend", None, "predicted_spend")],
)
def test_reasons_are_shapley_values_and_add_up(model, customers, target, state, column):
    rows, background = customers[700:706], customers[:600].select(INPUTS)
    reasons = model.reasons(rows, top=5, target=target, state=state)
    exact = exact_shapley(lambda t: model.predict(t)[column].to_numpy(), rows, background)
    ours = by_column(reasons, INPUTS)
    assert np.abs(ours - exact).sum() < 0.05 * np.abs(exact).sum()
    np.testing.assert_allclose(reasons["prediction"], model.predict(rows)[column])
    np.testing.assert_allclose(reasons["average"], np.mean(model.predict(background)[column]))
    top = model.reasons(rows[2:], top=2, target=target, state=state).to_pandas()
    total = top["average"] + top["effect_1"] + top["effect_2"] + top["effect_others"]
    np.testing.assert_allclose(total, top["prediction"])
    np.testing.assert_allclose(top["effect_1"], reasons["effect_1"][2:])
    assert top["value_1"][top["reason_1"] == "age"].equals(
        top["age"][top["reason_1"] == "age"].astype(str)
    )


@pytest.mark.parametrize("algorithm", [n for n in ROW_BY_ROW if targets_for(n, ["y"], [])])
@pytest.mark.parametrize("inputs", [["x"], ["x", "z"]])
def test_many_classes_by_any_algorithm(mine, algorithm, inputs):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.uniform(0, 3, 300), "z": random.normal(size=300)})[inputs]
    model = mine.train("m", rows.assign(y=rows["x"].astype(int)), "y", algorithm=algorithm)
    reasons, scored = model.reasons(rows[:20]).to_pandas(), model.predict(rows[:20]).to_pandas()
    assert reasons["state"].equals(scored["predicted_y"].astype(str))
    np.testing.assert_allclose(reasons["prediction"], scored["probability_y"])
    assert (reasons["reason_1"] == "x").mean() >= 0.95  # a far-out z can sway a prototype
    assert model.explain().importance["column"][0].as_py() == "x"
    assert len(model.reasons(rows[:0])) == 0


def test_reasons_are_written_to_the_database(server, customers):
    server.write("t", customers[:100])
    model = server.train("m", "t", "churn", epochs=3)
    reasons = model.reasons("t", into="why")
    assert (
        server.read("why").sort_by("customer_id")["reason_1"].to_pylist()
        == reasons["reason_1"].to_pylist()
    )
    with pytest.raises(NeuromineError, match="--replace"):
        model.reasons("t", into="why")
    with pytest.raises(NeuromineError, match="--prefix"):
        model.reasons("why")


def test_what_if_equals_predictions_and_marks_the_unknown(model, customers):
    row = customers[:1].to_pylist()[0]

    def spend(**changes):
        return model.predict(pa.Table.from_pylist([row | changes]))["predicted_spend"][0].as_py()

    lines = model.what_if(row, {"AGE": "30", "plan": "plus"}, target="spend").to_pydict()
    expected = [spend(), spend(age=30), spend(plan="plus"), spend(age=30, plan="plus")]
    np.testing.assert_allclose(lines["prediction"], expected)
    assert lines["was"][1] == str(row["age"])
    lines = model.what_if(customers, {"age": np.array([40, 140, None])}, row=1).to_pydict()
    assert lines["outside_training"] == [False, False, True, True]
    with pytest.raises(NeuromineError, match="1,500 rows"):
        model.what_if(customers, {"age": 3})


def test_from_the_command_line(cli, mine, customers, monkeypatch):
    mine.write("t", customers[:300])
    mine.train("m", "t", "churn", epochs=5)
    db = ["--db", "test.duckdb"]
    assert cli("reasons", "m", "t", *db)[1].count("\n") == 301
    assert len(json.loads(cli("reasons", "m", "t", "--json", *db)[1])) == 300
    out = cli("what-if", "m", "t", "--row", "2", "--set", "age=20", "--set", "age=200", *db)[1]
    assert out.count("outside the training range") == 1
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "The first 10 of 300 rows" in cli("reasons", "m", "t", *db)[1]


def test_a_place_that_several_walks_pass_is_worked_out_once(mine, monkeypatch):
    flags = np.random.default_rng(0).integers(2, size=(4, 400))
    rows = pa.table(dict(zip("abcd", flags, strict=True)))
    model = mine.train("m", rows.append_column("y", [flags[0] + flags[1:].prod(0) / 3]), "y")
    reasons = Reasons(probe := model.findings().probe, 64)
    asked, answer = [], Outcome.__call__
    monkeypatch.setattr(Outcome, "__call__", lambda o, x: asked.append(x.shape[1]) or answer(o, x))
    [effects] = reasons.contributions(probe.fields[:, :1], np.zeros(1, int))
    assert sum(asked) <= 2**4
    assert effects.sum() + reasons.average == pytest.approx(probe.outcome(probe.fields[:, :1])[0])


def test_a_source_column_named_state_does_not_make_a_quantity_a_probability(cli, monkeypatch):
    size = np.random.default_rng(0).uniform(50, 200, 200)
    homes = pa.table({"size": size, "price": size / 400, "state": ["WA", "OR"] * 100})
    write_file(homes, "homes.csv")
    cli("train", "m", "homes.csv", "--target", "price", "--set", "epochs=5")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    shown = cli("reasons", "m", "homes.csv")[1]
    assert "size = " in shown and "%" not in shown
