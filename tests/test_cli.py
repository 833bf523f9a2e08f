import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pytest

import neuromine


@pytest.fixture
def trained(cli, customers):
    pyarrow.csv.write_csv(customers, "c.csv")
    return cli(
        "train", "churn", "c.csv", "--target", "churn", "--ignore", "spend", "--set", "epochs=5"
    )


def test_train_reports_rows_columns_scores_and_the_matrix(trained):
    status, out, _ = trained
    assert status == 0
    for fact in (
        "1,500 read, 1,200 trained on, 300 held out, 0 skipped",
        "customer_id, email (a key, as its values hardly repeat; --input keeps it)",
        "country (the same in every row)",
        "spend (ignored on request)",
        "linear",
        "no skill",
        "actual \\ predicted",
    ):
        assert fact in out


def test_reports_as_json(cli, trained):
    model = neuromine.connect().model("churn")
    assert json.loads(cli("evaluate", "churn", "--json")[1])["metrics"] == model.evaluate().metrics
    assert (
        json.loads(cli("evaluate", "churn", "c.csv", "--json")[1])["targets"]["churn"]["rows"]
        == 1500
    )
    assert json.loads(cli("show", "churn", "--json")[1])["settings"]["epochs"] == 5
    assert [row["name"] for row in json.loads(cli("models", "--json")[1])] == ["churn"]
    assert json.loads(cli("drop", "churn", "--json")[1]) == {"dropped": ["churn@1"]}
    assert "holds no models" in cli("models")[1]


def test_predict_to_a_file_a_table_and_a_pipe(cli, trained):
    expected = neuromine.connect().predict("churn", "c.csv")
    assert cli("predict", "churn", "c.csv", "--out", "p.parquet", "--into", "p")[0] == 0
    assert pyarrow.parquet.read_table("p.parquet").equals(expected)
    assert neuromine.connect().read("p").to_pylist() == expected.to_pylist()
    piped = csv.DictReader(cli("predict", "churn", "c.csv")[1].splitlines())
    assert [float(row["probability_churn"]) for row in piped] == expected[
        "probability_churn"
    ].to_pylist()


def test_a_terminal_gets_a_preview(cli, trained, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = cli("predict", "churn", "c.csv")[1].splitlines()
    assert lines[0].split() == ["customer_id", "predicted_churn", "probability_churn", "warnings"]
    assert lines[-1].startswith("The first 10 of 1,500 rows")


def test_the_database_may_be_named_in_three_ways(cli, customers, monkeypatch):
    neuromine.connect("other.duckdb").train("m", customers, "churn", epochs=1)
    assert "m@1" in cli("models", "--db", "other.duckdb")[1]
    assert "m@1" in cli("--db", "duckdb:///other.duckdb", "models")[1]
    monkeypatch.setenv("NEUROMINE_DB", "other.duckdb")
    assert "m@1" in cli("models")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate chrun", 'Did you mean "churn"'),
        ("train m absent.csv --target y", "absent.csv"),
        ("train m c.csv --target churn --set hidden", "KEY=VALUE"),
        ("train m c.csv --target churn --set hidden=wide", "such as 64,32"),
        ("train m c.csv --target churn --set name=x", 'no setting "name"'),
        ("train m c.csv --target churn --db no/folder.duckdb", "cannot be written"),
        ("predict churn c.csv --out c.csv", "--replace"),
        ("models --db c.csv", "not a DuckDB"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(cli, trained, words, message):
    status, out, errors = cli(*words.split())
    assert (status, out) == (2, "")
    assert errors.startswith("Error: ")
    assert message in errors


def test_a_value_cannot_steer_the_terminal(cli):
    neuromine.connect().train(
        "m", {"x\x1b[2J": [0.0, 1] * 3, "y": ["\x1b]0;a\x07", "[bold]"] * 3}, "y", epochs=1
    )
    out = cli("show", "m")[1]
    assert "\x1b" not in out
    assert "[bold]" in out


def test_the_demo_is_honest_and_can_be_run_again(cli):
    Path("demo_rain.html").write_text("mine")
    assert cli("demo")[0] == 0
    status, out, _ = cli("demo")
    assert Path("demo_rain.html").read_text() == "mine"
    assert sorted(page.name for page in Path().glob("*.html"))[1:] == ["demo_rain_2.html"]
    assert "demo_rain@2 learned from" in Path("demo_rain_2.html").read_text("utf-8")
    assert "Wrote the report to demo_rain_2.html" in out
    assert "rain_tomorrow depends most on" in out
    scores = neuromine.connect().evaluate("demo_rain@2").targets["rain_tomorrow"]
    assert (status, scores.rows) == (0, 365)
    assert scores.metrics["auc"] == pytest.approx(0.78, abs=0.02)
    assert ['today"', "70.4%", "0.690"] in [line.split()[-3:] for line in out.splitlines()]
    assert "a draw with the linear model" in out
    assert "$ neuromine train demo_rain" in out


def test_help_imports_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "neuromine", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "train" in ran.stdout
    assert not imported & {"numpy", "numba", "pyarrow", "duckdb", "sklearn"}


@pytest.mark.parametrize(
    "words", ["explain m", "steadiness m", "evaluate m", "compare m n", "tree t", "weights m"]
)
def test_the_path_for_charts_is_checked_before_any_work(cli, words):
    Path("mine.html").write_text("mine")
    status, _, errors = cli(*words.split(), "--charts", "mine.html")
    assert (status, "it already exists" in errors) == (2, True)


def test_json_has_null_for_what_is_not_a_finite_number(cli):
    select = "SELECT i AS x, i % 2 AS y, 'inf'::DOUBLE AS odd FROM range(20) AS t (i)"
    cli("train", "m", select, "--target", "y", "--set", "epochs=1")
    rows = json.loads(cli("predict", "m", select, "--json")[1])
    assert [row["odd"] for row in rows] == [None] * 20


def test_the_demo_does_not_print_a_password(cli, server_of):
    with server_of("postgresql").database() as url:
        status, out, _ = cli("demo", "--db", url)
    assert (status, "--db postgresql://miner@/test_" in out, "s3cret" in out) == (0, True, False)


def test_output_is_utf8_whatever_the_code_page():
    words = [sys.executable, "-c", "from neuromine.cli import main; main()", "models"]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [*words, "--db", "特.duckdb"], env=windows, capture_output=True, check=True
    )
    assert "特.duckdb holds no models" in done.stdout.decode()
