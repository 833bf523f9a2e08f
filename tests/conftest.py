import numpy as np
import pyarrow as pa
import pytest
from hypothesis import settings

import neuromine
from neuromine.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEUROMINE_DB", raising=False)


@pytest.fixture
def mine(tmp_path):
    with neuromine.connect(tmp_path / "test.duckdb") as connection:
        yield connection


@pytest.fixture(scope="session")
def customers():
    """Every kind of column. `churn` follows age and plan; `spend` has noise that grows with age."""
    random, n = np.random.default_rng(7), 1500
    age = random.integers(18, 80, n)
    plan = random.choice(["basic", "plus", "O'Neil \\ 特别"], n)
    income = np.round(random.lognormal(10, 0.5, n), 2)
    odds = 4 * (np.abs(age - 50) > 15) - 2 + 1.5 * (plan == "basic")
    return pa.table(
        {
            "customer_id": np.arange(1000, 1000 + n),
            "email": [f"c{i}@example.com" for i in range(n)],
            "age": age,
            "income": pa.array(income, mask=random.random(n) < 0.1),
            "plan": pa.array(plan, mask=random.random(n) < 0.05),
            "member": random.random(n) < 0.4,
            "joined": np.datetime64("2020-01-01") + random.integers(0, 1500, n),
            "country": ["NZ"] * n,
            "churn": np.where(random.logistic(size=n) < odds, "yes", "no"),
            "spend": 3.0 * age + 40 * (plan == "plus") + random.normal(size=n) * age / 4,
        }
    )


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its status, output and errors."""

    def run(*words):
        with pytest.raises(SystemExit) as exit:
            main([str(word) for word in words])
        return (exit.value.code, *capsys.readouterr())

    return run
