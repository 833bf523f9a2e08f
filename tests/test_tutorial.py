import re
import runpy
import shlex
import sys
from pathlib import Path

import duckdb
import pytest

import neuromine

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "disk-bottleneck.md").read_text("utf-8")
COMMANDS = [
    shlex.split(line)
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S)
    for line in block.replace("\\\n", "").splitlines()
]
SCAN, BACKUP, CHECKPOINT = CAUSES = (
    "SELECT * FROM OrderLines_reads_change",
    "Backup/Restore Throughput/sec_change",
    "Checkpoint pages/sec_change",
)


def generate(monkeypatch, *more):
    _, script, *words = COMMANDS[0]
    monkeypatch.setattr(sys, "argv", [script, *words, *more])
    runpy.run_path(str(ROOT / script), run_name="__main__")


def follow(cli, *wanted):
    """What the tutorial's commands print, by their first two words."""
    printed = {}
    for _, *words in COMMANDS[1:]:
        if not wanted or " ".join(words[:2]) in wanted:
            status, printed[" ".join(words[:2])], errors = cli(*words)
            assert status == 0, errors
    return printed


def assert_only_the_causes_are_found():
    rows = neuromine.connect().model("stalls").importance().to_pylist()
    assert {row["column"] for row in rows[:3]} == set(CAUSES)
    assert [row["finding"] for row in rows] == [True] * 3 + [False] * 13


def test_the_tutorial_leads_to_the_planted_causes(cli, monkeypatch):
    generate(monkeypatch, "--seed", "7001")
    printed = follow(cli)
    assert "by polled_at for each name" in printed["profile dm_io_virtual_file_stats"]
    assert "name = Sales_data most favours" in printed["explain files"]
    assert re.findall(r"Likely leak: (\w+)", printed["profile minutes"]) == [
        "PAGEIOLATCH_SH_change"
    ]
    assert_only_the_causes_are_found()
    assert all(cause in PAGE and cause in printed["report stalls"] for cause in CAUSES)
    assert "(generated data)</h1>" in Path("stalls.html").read_text("utf-8")

    # In the minutes when only the scan ran, by the raw counters, it is given as the first reason.
    with duckdb.connect("neuromine.duckdb") as database:
        rise = '"{0}" - lag("{0}") OVER (ORDER BY polled_at)'.format
        scan, backup, checkpoint = (rise(cause.removesuffix("_change")) for cause in CAUSES)
        reasons = database.sql(
            f"SELECT reason_1, effect_1 > 0 FROM why "
            f"QUALIFY {scan} > 0 AND {backup} = 0 AND {checkpoint} = 0"
        ).fetchall()
    assert reasons.count((SCAN, True)) > 0.95 * len(reasons) > 200


def test_another_seed_gives_the_same_findings(cli, monkeypatch):
    generate(monkeypatch, "--seed", "7002")
    follow(cli, "train stalls")
    assert_only_the_causes_are_found()


def test_the_generator_leaves_a_database_alone(monkeypatch):
    Path("neuromine.duckdb").write_text("mine")
    with pytest.raises(SystemExit):
        generate(monkeypatch)
    assert Path("neuromine.duckdb").read_text() == "mine"
