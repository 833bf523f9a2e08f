"""`neuromine dmx`: scripts, and the prompt."""

import io
import json
import sys
from pathlib import Path

import pytest
from dmx import open_bank
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

import neuromine
from neuromine.cli import dmx_prompt
from neuromine.cli.dmx_output import rows_text
from neuromine.mine import Mine

CREATE = "CREATE MINING STRUCTURE [Größe] (k LONG KEY, x TEXT DISCRETE)"
TWO = (
    "SELECT Predict(Outcome), PredictProbability(Outcome), PredictHistogram(Outcome) AS h FROM Risk"
)


@pytest.fixture(scope="module")
def bank_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "bank.duckdb"
    with neuromine.connect(path) as mine:
        open_bank(mine)
    return path


@pytest.fixture
def dmx(cli, bank_file):
    return lambda *words: cli("dmx", "--db", bank_file, *words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_script_in_any_usual_encoding(cli, encoding):
    query = "SELECT STRUCTURE_NAME FROM $system.DMSCHEMA_MINING_STRUCTURES"
    Path("s.dmx").write_bytes(f"{CREATE}\r\nGO\r\n{query}".encode(encoding))
    assert cli("dmx", "s.dmx") == (
        0,
        "Created the structure Größe.\nSTRUCTURE_NAME\nGröße\n(1 row)\n\n",
        "",
    )


def test_standard_input_parameters_and_data_sources(cli, bank_file, monkeypatch):
    script = f"""{CREATE}; INSERT INTO [Größe] (k, x) OPENQUERY(Far, 'SELECT id, purpose FROM loan');
    SELECT TOP @n k, k * @n AS twice FROM [Größe].CASES WHERE k > @least AND x <> @x ORDER BY k"""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(script.encode())))
    parameters = ("--param", "n=2", "--param", "@least=99.5", "--param", "x=a=b")
    status, out, _ = cli("dmx", "--json", "--data-source", f"Far={bank_file}", *parameters)
    created, _, query = json.loads(out)
    assert (status, created) == (
        0,
        {"statement": CREATE, "message": "Created the structure Größe."},
    )
    assert query["rows"] == [{"k": 100, "twice": 200}, {"k": 101, "twice": 202}]


def test_a_parameter_is_a_number_unless_that_would_change_it(dmx):
    given = [word for pair in ("a=2", "b=007", "c='2'") for word in ("--param", pair)]
    out = dmx("--json", "-c", "SELECT @a + @a AS a, @b AS b, @c + @c AS c FROM Risk", *given)[1]
    assert json.loads(out)[0]["rows"] == [{"a": 4, "b": "007", "c": "22"}]


def test_nested_tables_are_indented_and_wide_rows_stand_on_end(dmx, bank_file):
    heading, row, inner, *states, count = dmx("-c", TWO)[1].strip().split("\n")
    assert heading.split() == ["Expression", "Expression2", "h"] and row.endswith("(3 rows)")
    assert inner.startswith("    Outcome  $SUPPORT") and len(states) == 3 and count == "(1 row)"
    assert len(json.loads(dmx("-c", TWO, "--json")[1])[0]["rows"][0]["h"]) == 3
    text = rows_text(neuromine.connect(bank_file).dmx("SELECT * FROM Loans.CASES"), 50)
    assert "\nLoan Id  100\n" in text and "The first 100 of 500 rows" in text


def test_the_last_query_is_written_flat_and_nothing_is_overwritten(dmx, bank_file):
    words = ("-c", f"SELECT Amount FROM Terms; {TWO}", "--out", "o.csv", "--into", "answers")
    status, out, _ = dmx(*words)
    assert (
        status == 0
        and out.startswith("Amount\n")
        and out.endswith("Wrote 3 rows to o.csv and answers.\n")
    )
    names = neuromine.connect(bank_file).read("answers").schema.names
    assert names[:4] == ["Expression", "Expression2", "h.Outcome", "h.$SUPPORT"]
    assert Path("o.csv").read_text().split("\n")[0] == ",".join(names)
    status, out, errors = dmx(*words)
    assert (status, out) == (2, "") and "--replace" in errors
    assert dmx(*words, "--replace")[0] == 0
    assert dmx("-c", TWO, "--out", "-")[1] == Path("o.csv").read_text()


def test_an_error_points_at_its_place_after_the_earlier_results(dmx):
    status, out, errors = dmx("-c", "SELECT Amount FROM Terms;\r\n\tSELECT '特', Outcom FROM Risk")
    first, line, caret = errors.splitlines()
    assert (
        status == 2 and out.startswith("Amount") and first.startswith("Error: Line 2, column 14:")
    )
    assert caret == " " * (line.index("Outcom") + 1) + "^"  # 特 is two cells wide
    _, line, caret = dmx("-c", f"SELECT {'1, ' * 200} Outcom {', 1' * 200} FROM Risk")[
        2
    ].splitlines()
    assert len(line) < 150 and line[len(caret) - 1 :].startswith("Outcom")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("absent.dmx",), "No such file"),
        (("SELECT * FROM m",), "after -c"),
        (("a.dmx", "-c", "GO"), "not both"),
        (("-c", "GO", "--param", "age"), "NAME=VALUE"),
        (("-c", "GO", "--data-source", "sqlite://me:secret@/a?b=c"), "NAME=URL"),
        (("-c", CREATE, "--out", "o.csv"), "no query"),
    ],
)
def test_mistakes_in_the_options(cli, words, said):
    status, out, errors = cli("dmx", *words)
    assert (status, out) == (2, "") and said in errors and "secret" not in errors


@pytest.fixture
def typing(dmx, monkeypatch, tmp_path):
    monkeypatch.setattr(dmx_prompt, "user_state_path", lambda name: tmp_path / "state" / name)

    def run(keys):
        monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
        with create_pipe_input() as pipe, create_app_session(pipe, DummyOutput()):
            pipe.send_text(keys + "\x04")
            return dmx()

    return run


def test_the_prompt_waits_for_the_end_and_outlives_errors(typing):
    status, out, errors = typing(
        "SELECT Outcom FROM Risk;\r"
        "SELECT 'never\x03"
        "SELECT 'a;\rb' AS one -- not yet;\rFROM Risk; // now\r"
        "SELECT 2 AS two\rFROM Risk\rgo\r"
    )
    assert status == 0 and "one\na;\\nb\n(1 row)\n\ntwo\n2\n" in out
    assert errors.count("Error:") == 1 and "^\nCancelled." in errors


def test_the_history_is_private_and_keeps_no_password(typing, tmp_path):
    typing("SELECT 7 AS seven FROM Risk;\rSELECT 'Password=secret' FROM Risk;\r")
    path = tmp_path / "state" / "neuromine" / "dmx_history"
    assert "seven" in path.read_text() and "secret" not in path.read_text()
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_ctrl_c_cancels_a_running_statement_only(typing, monkeypatch):
    results = Mine.dmx_results

    def interrupted(self, script):
        if "slow" in script:
            raise KeyboardInterrupt
        return results(self, script)

    monkeypatch.setattr(Mine, "dmx_results", interrupted)
    status, out, errors = typing("slow;\rSELECT 2 AS two FROM Risk;\r")
    assert (status, errors) == (0, "Cancelled.\n") and "two\n2" in out


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("flat", "", ["FLATTENED"]),
        ("SELECT predicth", "", ["PredictHistogram"]),
        ("SELECT * FROM ri", "", ["Risk", "Right"]),
        ("SELECT * FROM lo", "", ["Loans", "[Loan Id]", "LOG_NORMAL", "LONG", "Log", "Log10"]),
        ("SELECT sum", " FROM Risk", ["[Sum Lent]"]),
        ("SELECT sum", " FROM Terms", []),
        ("SELECT Risk.[Sum L", "", ["[Sum Lent]"]),
        ("SELECT [pur", "", ["[Purpose]"]),
        ("SELECT 'pur", "", []),
        ("SELECT * FROM $system.dbschema_c", "", ["DBSCHEMA_CATALOGS"]),
    ],
)
def test_completion(bank_file, before, after, expected):
    names = dmx_prompt.Names(neuromine.connect(bank_file))
    found = list(names.get_completions(Document(before + after, len(before)), CompleteEvent()))
    assert [each.text for each in found] == expected
    assert all(before[: each.start_position][-1:] in " ." for each in found)
