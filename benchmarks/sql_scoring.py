"""Scoring in SQL: the default weather model on each engine, and adult against Posit's orbital."""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from peers import print_heading, print_row, timed

import neuromine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import empty_database

ROWS = 100_000


def run(mine, *statements):
    with mine.database.session(write=True) as session:
        for statement in statements:
            session.execute(statement)


def best_of(repeats, mine, select, *before):
    """Seconds for a new connection to run a query to its last row."""

    def once():
        with mine.database.session() as session:
            for statement in before:
                session.execute(statement)
            return timed(session.read, select)

    return min((once() for _ in range(repeats)), key=lambda run: run[1])


def summed(select, column):
    return f"SELECT SUM({column}) AS total FROM (\n{select}\n) AS scored"


def weather(folder, engines):
    with neuromine.connect(":memory:") as own:
        days = own.read(folder / "weather_aus.csv.gz")
        model = own.train("rain", days, "RainTomorrow", ignore="RISK_MM", progress=False)
    print(
        f"\nThe model has {model.network.n_weights:,} weights and {model.network.n_knots:,} knots."
    )
    print_heading(
        "Engine",
        "Rows",
        "SELECT",
        "predict --into",
        "View",
        "One key: SELECT",
        "One key: view",
        "deploy",
    )
    for engine in engines:
        rows = days[: ROWS if engine in ("duckdb", "postgresql") else ROWS // 10]
        with empty_database(engine) as url, neuromine.connect(url) as mine:
            mine.write("days", rows.append_column("id", [np.arange(len(rows))]))
            run(
                mine,
                "CREATE INDEX by_id ON days (id)",
                *["ANALYZE days"] * (engine == "postgresql"),
            )
            there = neuromine.StoredModel(mine.database, mine.store, model.record, model.model)
            _, deploying = timed(there.deploy, "days")
            column = (
                mine.database.dialect == "mysql" and "`probability_RainTomorrow`"
            ) or '"probability_RainTomorrow"'
            repeats = 3 if engine == "duckdb" else 1
            seconds = [
                best_of(repeats, mine, summed(there.to_sql("days"), column))[1],
                timed(lambda there=there: there.predict("days", engine="sql", into="scored"))[1],
                best_of(repeats, mine, summed("SELECT * FROM rain_scored", column))[1],
                best_of(3, mine, there.to_sql("SELECT * FROM days WHERE id = 7"))[1],
                best_of(3, mine, "SELECT * FROM rain_scored WHERE id = 7")[1],
                deploying,
            ]
            print_row(engine, f"{len(rows):,}", *(f"{s:.2f} s" for s in seconds))


def against_orbital(folder, engines):
    import orbital
    from sklearn.compose import ColumnTransformer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    adult = pd.read_csv(folder / "adult.csv.gz")
    x, y = adult.drop(columns="income"), (adult["income"] == ">50K").astype(int)
    numbers = list(x.select_dtypes("number"))
    texts, x = [name for name in x if name not in numbers], x.astype(dict.fromkeys(numbers, float))
    columns = ColumnTransformer(
        [("n", StandardScaler(), numbers), ("c", OneHotEncoder(sparse_output=False), texts)]
    )
    pipeline = Pipeline([("columns", columns), ("net", MLPClassifier((64,), max_iter=3))]).fit(x, y)
    types = {
        name: orbital.types.DoubleColumnType()
        if name in numbers
        else orbital.types.StringColumnType()
        for name in x
    }
    parsed = orbital.parse_pipeline(pipeline, features=types)
    print_heading("Engine", "orbital", "neuromine", "Lead")
    for engine in (engine for engine in engines if engine in ("duckdb", "postgresql")):
        with empty_database(engine) as url, neuromine.connect(url) as mine:
            mine.write("adult", x)
            model = mine.train(
                "m",
                x.assign(y=y),
                "y",
                hidden=64,
                members=1,
                encoding="zscore",
                epochs=3,
                progress=False,
            )
            theirs = orbital.export_sql("adult", parsed, dialect=engine.removesuffix("ql"))
            # orbital's SQL would stall in the JIT compiler, so it is spared that.
            spared = ["SET jit = off"] * (engine == "postgresql")
            found, peer = best_of(3, mine, summed(theirs, '"output_probability.1"'), *spared)
            assert np.isclose(found[0][0].as_py(), pipeline.predict_proba(x)[:, 1].sum(), rtol=1e-3)
            found, ours = best_of(3, mine, summed(model.to_sql("adult"), "probability_y_1"))
            assert np.isclose(
                found[0][0].as_py(), np.sum(model.predict(x)["probability_y_1"].to_numpy())
            )
            print_row(engine, f"{peer:.2f} s", f"{ours:.2f} s", f"**{peer / ours:.1f} ×**")


def writing():
    random = np.random.default_rng(0)
    rows = {f"x{i}": random.normal(size=50) for i in range(100)} | {"y": np.arange(50) % 2}
    dialects = ["duckdb", "postgresql", "sqlite", "mysql", "tsql"]
    print_heading("Hidden layers", "Weights", *dialects)
    with neuromine.connect(":memory:") as mine:
        for hidden in ((200, 200, 150, 150, 50), (82,) * 15):
            model = mine.train(
                "m",
                rows,
                "y",
                hidden=hidden,
                members=1,
                encoding="zscore",
                epochs=1,
                progress=False,
            )
            cells = []
            for dialect in dialects:
                try:
                    sql, seconds = timed(model.to_sql, "t", dialect)
                    cells.append(f"{seconds:.2f} s, {len(sql) / 1e6:.1f} MB")
                except neuromine.NeuromineError:
                    cells.append("refused")
            print_row(len(hidden), f"{model.network.n_weights:,}", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data files are")
    parser.add_argument("--engines", nargs="+", default=["duckdb", "postgresql", "sqlite", "mysql"])
    parser.add_argument("--parts", nargs="+", default=["weather", "orbital", "writing"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "weather" in arguments.parts:
        weather(arguments.folder, arguments.engines)
    if "orbital" in arguments.parts:
        against_orbital(arguments.folder, arguments.engines)
    if "writing" in arguments.parts:
        writing()


if __name__ == "__main__":
    main()
