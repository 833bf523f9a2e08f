import gc
import os
import shutil
from contextlib import ExitStack, closing

import numpy as np
import pyarrow as pa
import pytest
import servers
import spark_cluster
from browsing import FLAGS, PATIENCE_MS, served
from hypothesis import settings
from tsql import unavailable

import neuromine
from neuromine.cli import main
from neuromine.databases.opening import open_database

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# Idle OpenMP threads would spin on the core that the other worker needs.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
if not os.environ.get("NEUROMINE_TEST_URL"):
    # Our own servers have no TLS, yet PyMySQL would read every certificate at each connection.
    os.environ["SSL_CERT_FILE"] = os.devnull


def pytest_collection_finish():
    """Spare each garbage collection the thousands of tests and modules that are now loaded."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not spark_cluster.on_spark(item.nodeid))


def pytest_xdist_make_scheduler(config, log):
    return spark_cluster.OneWorkerForSpark(config, log) if config.option.dist == "load" else None


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with spark_cluster.cluster(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEUROMINE_DB", raising=False)


@pytest.fixture
def mine(request, tmp_path):
    """A file is opened for every operation, which can be most of a test's time."""
    marker = request.node.get_closest_marker("in_memory")
    in_memory = marker and all(marker.args) and "cli" not in request.fixturenames
    with neuromine.connect(":memory:" if in_memory else tmp_path / "test.duckdb") as connection:
        yield connection


@pytest.fixture(scope="session")
def server_of():
    """Gives the server of an engine, starting it the first time that it is wanted."""
    running = {}

    def get(engine):
        if engine not in running:
            try:
                running[engine] = stack.enter_context(servers.server(engine))
            except servers.UnavailableError as error:
                (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
        return running[engine]

    with ExitStack() as stack:
        yield get


@pytest.fixture(params=[*servers.ENGINES, *["given"] * bool(os.environ.get("NEUROMINE_TEST_URL"))])
def database_url(request, tmp_path, server_of):
    """An empty database on each engine, and then the one at NEUROMINE_TEST_URL."""
    engine = request.param
    if engine in ("duckdb", "sqlite"):
        yield f"{engine}:///{tmp_path}/data.{engine}"
    elif engine == "given":
        with servers.borrowed_database(os.environ["NEUROMINE_TEST_URL"]) as url:
            yield url
    else:
        with server_of(engine).database() as url:
            yield url


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as opened:
        yield opened


@pytest.fixture
def server(database_url):
    """A connection to each engine in turn."""
    with neuromine.connect(database_url) as mine:
        yield mine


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


@pytest.fixture(scope="session")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Install Chromium, and put it on PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="session")
def bench_file(tmp_path_factory):
    return tmp_path_factory.mktemp("workbench") / "bench.duckdb"


@pytest.fixture(scope="session")
def workbench(bench_file):
    """One server for all the pages' tests. Each module fills its database through `bench_mine`."""
    with served(bench_file) as running:
        yield running


@pytest.fixture(scope="module")
def bench_mine(bench_file):
    with neuromine.connect(bench_file) as mine:
        with mine.database.session(write=True) as session:
            for name in (views := session.views()):
                session.execute(f"DROP VIEW {session.quoted(*name)}")
            for name in set(session.tables()) - set(views):
                session.execute(f"DROP TABLE {session.quoted(*name)}")
        yield mine


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its status, output and errors."""

    def run(*words):
        with pytest.raises(SystemExit) as exit:
            main([str(word) for word in words])
        return (exit.value.code, *capsys.readouterr())

    return run
