"""`profile`, and the lines that `train` repeats from it."""

import json

import numpy as np
import pyarrow as pa
import pytest

from neuromine.cases.roles import Roles, assign_roles
from neuromine.cases.strength import Strength
from neuromine.cases.uses import Use


def by_column(profile):
    return {row["column"]: row for row in profile.columns.to_pylist()}


def noise(n=600, seed=0):
    random = np.random.default_rng(seed)
    return random, {name: random.lognormal(size=n) for name in "abcd"}


def test_each_column(mine, customers):
    found = by_column(mine.profile(customers, "churn"))
    assert {name: (row["role"], row["content"]) for name, row in found.items()} == {
        "customer_id": ("key", ""),
        "email": ("key", ""),
        "age": ("input", "continuous"),
        "income": ("input", "continuous"),
        "plan": ("input", "discrete"),
        "member": ("input", "discrete"),
        "joined": ("input", "continuous"),
        "country": ("ignored", ""),
        "churn": ("target", "discrete"),
        "spend": ("input", "continuous"),
    }
    frame = customers.to_pandas()
    for name, row in found.items():
        assert row["why"]
        assert row["distinct"] == frame[name].nunique()
        assert row["missing"] == pytest.approx(frame[name].isna().mean())
    assert sum(bar["rows"] for bar in found["income"]["histogram"]) == frame["income"].count()
    assert found["age"]["strength"] > 0.4 > found["plan"]["strength"] > found["income"]["strength"]


@pytest.mark.parametrize("content", ["discrete", "continuous"])
def test_strength_is_leave_one_out_skill(content):
    random = np.random.default_rng(0)
    bins = random.integers(0, 9, 60)
    table = pa.table({"y": (bins + random.integers(0, 2, 60)) % 4})
    [target] = assign_roles(table, Roles({"y": Use("predict-only", content)}))
    frame = table.to_pandas()
    y = np.eye(4)[frame["y"]] if content == "discrete" else frame.rank().to_numpy()
    others = (bins[:, None] == bins) & ~np.eye(60, dtype=bool)
    guesses = (others @ y + y.mean(0)) / (others.sum(1, keepdims=True) + 1)
    expected = 1 - ((y - guesses) ** 2).sum() / ((y - y.mean(0)) ** 2).sum()
    assert Strength(table["y"], target)([bins]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("target", "leaks"),
    [
        (lambda r: r["a"] > 1.3, ["a"]),
        (lambda r: r["b"] + r["d"], ["b", "d"]),
        (lambda r: r["b"] * r["e"], ["b", "e"]),
        (lambda r: r["f"] + r["g"], ["f", "g"]),
        (lambda r: r["a"] - 3 * r["b"] + r["c"], ["a", "b", "c"]),
        (lambda r: np.round(100 * r["a"] * r["c"], 2), ["a", "c"]),
        (lambda r: r["a"] + r["b"] + np.random.default_rng(1).normal(size=600) / 9, []),
    ],
)
def test_leaks(mine, target, leaks):
    random, rows = noise()
    rows |= {"e": random.normal(size=600), **{n: random.integers(0, 4, 600) for n in "fg"}}
    rows["y"] = target(rows)
    rows["b"] = pa.array(rows["b"], mask=np.arange(600) < 99)
    assert mine.profile(rows, "y").leaks == leaks


def test_a_date_that_only_one_class_has(mine):
    random, rows = noise()
    left = random.random(600) < 0.3
    day = np.datetime64("2020-01-01") + random.integers(0, 400, 600)
    rows |= {"y": left, "cancelled": pa.array(day, mask=~left), "seen": day - 200 * left}
    rows["note"] = pa.array([f"why {n}" for n in range(600)], mask=~left)
    assert mine.profile(rows, "y").leaks == ["cancelled", "note", "seen"]


def test_identifiers_in_lower_case(mine):
    found = by_column(mine.profile(dict.fromkeys(["spid", "customerid", "paid"], [1, 5] * 20)))
    assert [row["content"] for row in found.values()] == ["discrete", "discrete", "continuous"]


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_not_suspected(mine, seed):
    random, rows = noise(int([40, 100, 300, 1000, 5000][seed]), seed)
    n = len(rows["a"])
    rows |= {"y": random.random(n) < 0.05, "name": random.integers(0, n // 2, n).astype(str)}
    rows["day"] = np.datetime64("2020-01-01") + random.integers(0, 400, n)
    assert mine.profile(rows, "y").suspects == []


def test_duplicates_are_named_and_never_straddle_the_holdout(mine):
    random, rows = noise()
    level = random.integers(0, 4, 600)
    rows |= {"level": level, "word": np.array(list("wxyz"))[level], "feet": rows["a"] * 3.28}
    rows["y"] = random.random(600) < 0.5
    twice = pa.concat_tables([pa.table(rows)] * 2).append_column("id", [np.arange(1200)])
    assert [each.text for each in mine.profile(twice, "y").suspects] == [
        "Duplicates: word repeats level.",
        "Duplicates: feet repeats a.",
        "Duplicates: 600 rows repeat another, keys aside.",
    ]
    assert mine.train("m", twice, "y", epochs=60, validation=0).evaluate().metrics["auc"] < 0.62


def test_train_repeats_the_lines_until_the_leak_is_ignored(mine):
    _, rows = noise()
    rows["y"] = rows["b"] + rows["d"]
    [suspect] = mine.profile(rows, "y").suspects
    mine.train("m", rows, "y", epochs=2)
    assert suspect.text in mine.model("m").summary()
    assert "leak" not in mine.train("m", rows, "y", ignore="b", epochs=2).summary()


def test_from_the_command_line_with_odd_columns(cli, mine):
    rows = {"\x1b[2J": [None, None], "list": [[1], []], "x": [np.inf, -np.inf], "t": ["a\nb", ""]}
    mine.write("t", rows)
    status, out, _ = cli("profile", "t", "--db", "test.duckdb")
    assert (status, "\x1b" in out, "always NULL" in out) == (0, False, True)
    found = json.loads(cli("profile", "t", "--db", "test.duckdb", "--json")[1])
    assert [row["missing"] for row in found["columns"]] == [1, 0, 0, 0]


def test_a_long_list_of_values_is_cut_at_its_end(mine):
    schooling = ["Bachelors", "Partial College", "High School", "Graduate Degree"]
    table = {"schooling": [name for i, name in enumerate(schooling) for _ in range(40 - i)]}
    profile = mine.profile(table)
    for view in (str(profile), profile._repr_html_()):
        assert "Bachelors, Partial College," in view
        assert "Degree" not in view
