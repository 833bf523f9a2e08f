import datetime
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from sklearn import metrics

import neuromine
from neuromine import NeuromineError
from neuromine.insight.metrics import class_metrics

QUICK = {"epochs": 3, "ignore": "spend"}
XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}


def test_the_main_job(mine, customers):
    model = mine.train("churn", customers, "churn", ignore="spend")
    scores = model.evaluate().targets["churn"]
    assert scores.metrics["auc"] > 0.85 > 0.7 > scores.baselines["linear"]["auc"]
    assert scores.baselines["no skill"]["auc"] == 0.5
    assert np.sum(scores.matrix) == scores.rows == 300
    assert set(model.left_out) == {"customer_id", "email", "country", "spend"}

    result = mine.model("churn").predict(customers)
    assert result.select(range(customers.num_columns)).equals(customers)
    assert result.schema.names[customers.num_columns :] == [
        "predicted_churn", "probability_churn", "probability_churn_no",
        "probability_churn_yes", "warnings",
    ]  # fmt: skip
    yes = result["probability_churn_yes"].to_numpy()
    assert result["predicted_churn"].to_pylist() == np.where(yes > 0.5, "yes", "no").tolist()
    np.testing.assert_allclose(result["probability_churn"], np.maximum(yes, 1 - yes))


def test_metrics_equal_scikit_learns(mine, customers):
    model = mine.train("both", customers, ["churn", "spend"], epochs=5)
    result, found = model.predict(customers), model.evaluate(customers)
    churn, yes = result["churn"].to_pylist(), result["probability_churn_yes"]
    spend = result["spend"], result["predicted_spend"]
    assert found.metrics == pytest.approx(
        {
            "accuracy_churn": metrics.accuracy_score(churn, result["predicted_churn"].to_pylist()),
            "auc_churn": metrics.roc_auc_score(churn, yes),
            "log_loss_churn": metrics.log_loss(churn, yes),
            "rmse_spend": metrics.root_mean_squared_error(*spend),
            "mae_spend": metrics.mean_absolute_error(*spend),
            "r2_spend": metrics.r2_score(*spend),
            "coverage_spend": np.mean(
                np.abs(np.subtract(*spend)) <= 1.96 * result["stdev_spend"].to_numpy()
            ),
        }
    )
    expected = metrics.confusion_matrix(churn, result["predicted_churn"].to_pylist())
    assert found.targets["churn"].matrix == expected.tolist()


def test_auc_of_many_classes_with_ties_equals_scikit_learns():
    random = np.random.default_rng(0)
    truth, probabilities = (
        random.integers(0, 3, 200),
        random.dirichlet([1, 1, 1], 5)[random.integers(0, 5, 200)],
    )
    expected = metrics.roc_auc_score(truth, probabilities, multi_class="ovr")
    assert class_metrics(truth, probabilities)["auc"] == pytest.approx(expected)


def test_every_kind_of_source_gives_the_same_model(mine, customers, tmp_path):
    pyarrow.csv.write_csv(customers, "c.csv")
    pyarrow.parquet.write_table(customers, tmp_path / "c.parquet")
    mine.write('"odd.name!"', customers)
    sources = [customers, "c.csv", tmp_path / "c.parquet", "odd.name!", customers.to_pandas()]
    sources.append('-- backwards\nselect * from "odd.name!" order by email desc')
    found = {
        mine.train("m", source, "churn", **QUICK)
        .predict(customers)["probability_churn"]
        .to_numpy()
        .tobytes()
        for source in sources
    }
    assert len(found) == 1


@pytest.mark.parametrize("algorithm", ["mlp", "backprop"])
def test_xor_trains_on_all_four_rows_and_says_so(mine, algorithm):
    model = mine.train("xor", XOR, "y", algorithm=algorithm)
    assert model.predict(XOR)["predicted_y"].to_pylist() == XOR["y"]
    assert "too small to split" in model.summary()
    assert model.evaluate().tested_on == "training rows"


def test_backprop_is_one_sigmoid_network(mine):
    model = mine.train(
        "xor",
        XOR,
        "y",
        algorithm="backprop",
        hidden=3,
        initial_range=0.25,
        weight_log="all",
        epochs=5,
    )
    assert [(layer.size, layer.activation) for layer in model.network.layers[1:]] == [
        (3, "sigmoid"),
        (1, "sigmoid"),
    ]
    first = [row["weight"] for row in model.weight_log().to_pylist() if row["step"] == 0]
    assert len(first) == 13
    assert 0.15 < np.abs(first).max() <= 0.25


@pytest.mark.parametrize("algorithm", ["mlp", "linear", "backprop"])
def test_each_algorithm_learns_classes_and_quantities_at_once(mine, customers, algorithm):
    table = customers.append_column("band", pa.array(np.digitize(customers["age"], [35, 60])))
    found = mine.train("m", table, ["band", "spend"], algorithm=algorithm).evaluate().metrics
    assert found["accuracy_band"] > 0.9
    assert found["r2_spend"] > 0.9
    assert 0.9 < found["coverage_spend"] <= 0.99
    shares = mine.predict("m", table).select([f"probability_band_{n}" for n in range(3)])
    np.testing.assert_allclose(np.sum(shares.columns, axis=0), 1)


def test_a_frames_bins_periods_index_and_numbered_columns(mine):
    x = np.random.default_rng(0).uniform(size=200)
    frame = pd.DataFrame(
        {0: pd.cut(x, 4), 1: pd.qcut(x, 2), 2: pd.period_range("2001-01", periods=200, freq="M")},
        index=pd.Index(x, name="x"),
    )
    model = mine.train("m", frame, target=1, algorithm="linear")
    assert (model.left_out, len(model.model.encoder.columns)) == ({}, 3)
    assert model.predict(frame)["predicted_1"].to_pylist().count(
        str(frame[1].iloc[0])
    ) == pytest.approx(100, abs=5)


@pytest.mark.in_memory
def test_predictions_join_back_to_their_frame(mine):
    x = np.random.default_rng(0).permutation(60)
    frame = pd.DataFrame({"x": x % 13, "y": 2.0 * (x % 13)})
    model = mine.train("m", frame, "y", algorithm="linear", continuous="y")
    indexes = [
        pd.RangeIndex(59, -1, -1),
        pd.RangeIndex(60, name="row"),
        pd.Index(x),
        pd.Index(x, name="x"),
        pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Paris", name="at")[x],
        pd.MultiIndex.from_arrays([x // 6, (x % 6).astype(str)], names=["shop", None]),
    ]
    for index in indexes:
        rows = frame.set_axis(index)
        for limit in (None, "100kb"):
            joined = rows.assign(p=model.predict(rows, max_memory=limit).to_pandas()["predicted_y"])
            np.testing.assert_allclose(joined["p"], rows["y"], atol=0.5)
    assert model.reasons(rows[7:9]).to_pandas().index.equals(rows.index[7:9])


@pytest.mark.in_memory
def test_a_frames_categorical_and_sparse_numbers_are_what_they_say(mine):
    x = np.arange(240) % 12
    frame = pd.DataFrame({"code": pd.Categorical(x), "count": pd.arrays.SparseArray(x // 2)})
    for continuous, expected in ((None, "discrete"), ("code", "continuous")):
        columns = mine.profile(frame, "code", continuous=continuous).columns
        assert columns["content"].to_pylist() == [expected, "continuous"]
    many = pd.concat([frame] * 60, ignore_index=True)
    in_batches = mine.train("m", many, "code", algorithm="linear", epochs=1, max_memory="100kb")
    assert in_batches.model.labels["code"].to_pylist() == list(range(12))
    with pytest.raises(NeuromineError, match="such as 'code', not its values"):
        mine.train("m", frame, frame["code"])


@pytest.mark.in_memory
def test_a_notebook_is_not_sent_a_terminals_bar(mine, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-color")
    mine.train("m", {"x": [1, 2, 4, 3], "y": [1, 0, 1, 0]}, "y", algorithm="linear")
    assert "\x1b" not in capsys.readouterr().err


def test_a_notebook_needs_no_ipywidgets(tmp_path):
    # DuckDB looks for Jupyter once in a process, and only if no script is being run.
    cell = """
import sys, types
sys.modules["IPython"] = ipython = types.ModuleType("IPython")
ipython.get_ipython = lambda: types.SimpleNamespace(config={"IPKernelApp": {}})
import neuromine
mine = neuromine.connect("cells.duckdb")
mine.write("t", {"x": [7]})
print(mine.read("SELECT x, current_setting('enable_progress_bar') AS bar FROM t").to_pylist())
"""
    ran = subprocess.run(
        [sys.executable, "-c", cell], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert ran.stdout == "[{'x': 7, 'bar': False}]\n", ran.stderr


@pytest.mark.in_memory
@pytest.mark.parametrize(("algorithm", "copies"), [("pnn", True), ("linear", False)])
def test_training_says_when_weights_are_copies_of_rows(mine, algorithm, copies):
    model = mine.train("m", XOR, "y", algorithm=algorithm)
    assert ("copies of training rows" in model.summary()) == copies


def test_one_stray_target_does_not_wreck_the_rest(mine):
    x = np.random.default_rng(0).uniform(size=500)
    model = mine.train("m", {"x": x, "y": np.r_[9999, x[1:]]}, "y", holdout=0)
    assert model.evaluate({"x": x, "y": x}).metrics["r2"] > 0.99
    assert "1 far outside" in model.summary()


@pytest.mark.parametrize("unit", [1e-200, 1e120])
def test_the_unit_of_a_quantity_does_not_matter(mine, unit):
    x = np.random.default_rng(0).uniform(size=200)
    model = mine.train("m", {"x": x * unit, "y": x * unit}, "y", algorithm="linear")
    np.testing.assert_allclose(
        model.predict({"x": x * unit})["predicted_y"].to_numpy() / unit, x, atol=0.01
    )


def test_rows_without_a_target_are_skipped_and_counted(mine, customers):
    spend = customers["spend"].to_numpy().copy()
    spend[:100], spend[100] = np.nan, np.inf
    model = mine.train("m", customers.to_pydict() | {"spend": spend}, "spend", epochs=2)
    assert "1,500 read, 1,119 trained on, 280 held out, 101 skipped (no target)" in model.summary()


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([False, True]),
        pa.array([-1, 7], pa.int8()),
        pa.array([0.1, 2.5], pa.float32()),
        pa.array([2**63 + 1, 2**63 + 2], pa.uint64()),
        pa.array([Decimal("1.50"), Decimal("2.00")]),
        pa.array(["007", " 7"]),
        pa.array([datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]),
        pa.array([0, 1_700_000_000_123], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([datetime.time(9), datetime.time(17, 30)]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_labels_come_back_as_they_went_in(mine, labels):
    table = pa.table({"x": [0.0, 1.0] * 5, "y": labels.take([0, 1] * 5)})
    mine.train("m", table, "y", discrete="y", algorithm="linear", epochs=50)
    assert mine.predict("m", table)["predicted_y"].equals(table["y"])


def test_surprises_get_an_answer_and_a_flag(mine, customers):
    model = mine.train("m", customers, "spend")
    rows = customers[:1].to_pylist() * 5
    rows[1] = rows[1] | {"plan": "gold"}
    rows[2] = rows[2] | {"income": np.inf, "plan": "gold"}
    rows[3] = rows[3] | {"age": -(10**15)}
    rows[4] = dict.fromkeys(rows[4])
    result = model.predict(pa.Table.from_pylist(rows))
    assert result["warnings"].to_pylist() == [
        None,
        "plan",
        "income, plan",
        "age",
        "age, member, joined, churn",
    ]
    assert all(0 < value < 350 for value in result["predicted_spend"].to_pylist())
    assert all(0 < value < 100 for value in result["stdev_spend"].to_pylist())
    assert model.predict(customers[:0]).schema == model.predict(customers).schema


def test_many_rows_score_as_a_few_do(mine, customers):
    model = mine.train("m", customers, "churn", **QUICK)
    many = model.predict(pa.concat_tables([customers] * 60))
    assert many[-1500:].equals(model.predict(customers))


def test_added_names_are_unique_and_short(mine):
    name = "ü" * 40
    model = mine.train("m", {"x": [1.0, 2, 3] * 3, name: ["a", "A", "b"] * 3}, name, epochs=1)
    added = model.predict({"x": [1]}).schema.names[1:]
    assert len({each.casefold() for each in added}) == 6
    assert max(len(each.encode()) for each in added) <= 63


def test_a_clash_of_names_is_refused_and_prefix_mends_it(mine):
    model = mine.train("m", XOR, "y", epochs=1)
    with pytest.raises(NeuromineError, match="--prefix"):
        model.predict(XOR | {"WARNINGS": [0] * 4})
    assert model.predict(model.predict(XOR), prefix="p_").schema.names[-1] == "p_warnings"


def test_a_file_is_scored_as_the_training_file_was_read(mine, tmp_path):
    lines = [
        f"{'007' if i % 2 else '7'};{i % 28 + 1}/02/2024;1.{i:03},5;{i % 2}" for i in range(60)
    ]
    (tmp_path / "train.csv").write_text("\n".join(["code;day;amount;y", *lines]))
    (tmp_path / "one.csv").write_text("amount;day;code\n1.020;03/02/2024;007\n")
    mine.train("m", "train.csv", "y")
    [row] = mine.predict("m", "one.csv", out="scored.csv").to_pylist()
    assert (row["amount"], row["day"], row["code"]) == (1020, datetime.date(2024, 2, 3), "007")
    assert (row["predicted_y"], row["warnings"]) == (1, None)
    assert (
        (tmp_path / "scored.csv").read_text().splitlines()[1].startswith("1.020,03/02/2024,007,1,")
    )


def test_nothing_is_overwritten_without_replace(mine, tmp_path):
    model = mine.train("m", XOR, "y", epochs=1)
    for place in ({"into": "scored"}, {"out": "scored.parquet"}):
        model.predict(XOR, **place)
        with pytest.raises(NeuromineError, match="--replace"):
            model.predict({"a": [0], "b": [0]}, **place)
        assert len(mine.read(*place.values())) == 4
        model.predict({"a": [0], "b": [0]}, replace=True, **place)
        assert len(mine.read(*place.values())) == 1
    with pytest.raises(NeuromineError, match="belongs to the store"):
        model.predict(XOR, into="NEUROMINE_weights", replace=True)


def test_a_source_cannot_change_the_database(mine):
    mine.write("t", XOR)
    with pytest.raises(NeuromineError, match="one SELECT"):
        mine.train("m", "SELECT 1; DROP TABLE t", "y")
    assert mine.tables() == ["t"]


def test_it_shares_a_file_that_this_process_has_open(tmp_path):
    with duckdb.connect(tmp_path / "own.duckdb") as own:
        own.execute("CREATE TABLE t AS SELECT i % 2 AS x, i % 2 AS y FROM range(10) r(i)")
        neuromine.connect(tmp_path / "own.duckdb").train("m", "t", "y", epochs=1)
        assert own.sql("SELECT name FROM neuromine_models").fetchall() == [("m",)]


def test_a_time_cap_ends_a_long_training_with_a_model(mine, customers):
    model = mine.train("m", customers, "churn", epochs=10**6, validation=0, max_seconds=0.3)
    assert "cut its training short" in model.summary()
    assert model.evaluate().metrics["auc"] > 0.7


def test_progress_reports_the_error(mine, customers):
    seen = []
    model = mine.train("m", customers, "churn", progress=seen.append, **QUICK)
    last = [progress for progress in seen if progress.activity == "Training"][-1]
    assert (last.share_done, last.step, last.error) == (1, 3, model.steps()["error"][-1].as_py())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "chrun"}, 'no column "chrun". Did you mean "churn"'),
        ({"target": None, "algorithm": "mlp"}, "--target"),
        ({"target": "country"}, "only one class"),
        ({"target": "email"}, "classes; the limit is 1,000"),
        ({"target": "joined"}, "holds date32"),
        ({"ignore": "churn"}, "both predict-only and ignore"),
        (
            {"ignore": ["age", "income", "plan", "member", "joined", "spend"]},
            "no column to learn from",
        ),
        ({"continuous": "plan"}, "cannot be continuous"),
        ({"holdout": 0.2}, "percentage"),
        ({"order_by": "country"}, "cannot be parted"),
        ({"algorithm": "backdrop"}, 'Did you mean "backprop"'),
        ({"hiden": 3}, 'no setting "hiden". Did you mean "hidden"'),
        ({"seed": -1}, "whole number from 0"),
        ({"name": "a@b"}, "cannot name a model"),
        ({"source": "nowhere"}, 'no file "nowhere", and no such table'),
        ({"source": "SELECT nothing"}, "nothing"),
        ({"source": 5}, "not a table"),
        ({"source": pd.Series([1, 2])}, "not a table"),
        ({"seed": None}, "must be a whole number"),
        ({"order_by": "plan"}, "no clear order"),
        ({"group_by": "country"}, "cannot part them"),
    ],
)
def test_mistakes_are_named_and_store_nothing(mine, customers, options, message, tmp_path):
    with pytest.raises(NeuromineError, match=message):
        mine.train(**{"name": "m", "source": customers, "target": "churn", **options})
    assert not list(tmp_path.iterdir())


def test_classes_spelt_otherwise_are_named(mine, customers):
    model = mine.train("m", customers, "churn", epochs=2)
    rows = customers.drop_columns("churn")[:4]
    with pytest.raises(NeuromineError, match="churn = 1, 0, but the model knows only no, yes"):
        model.evaluate(rows.append_column("churn", [["1", "0"] * 2]))
    assert "1 rows have churn = maybe" in str(
        model.evaluate(rows.append_column("churn", [["no", "yes", "no", "maybe"]]))
    )
