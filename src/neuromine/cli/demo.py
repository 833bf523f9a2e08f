"""`neuromine demo`: will it rain in Seattle tomorrow?"""

import os
import shlex
from collections.abc import Callable
from itertools import count

import numpy as np
import pyarrow as pa

from neuromine.errors import NeuromineError
from neuromine.insight.accuracy_text import metric_text
from neuromine.insight.metrics import class_metrics
from neuromine.insight.page import is_page
from neuromine.insight.summary import aligned
from neuromine.mine import Mine
from neuromine.samples import TARGET, sample_rows

MODEL, TABLE = "demo_rain", "demo_days"
_QUESTION = "Will it rain in Seattle tomorrow?"
# The standard error of an AUC on one year of days.
_DRAWN_AUC = 0.025


def run_demo(
    mine: Mine, run: Callable[[list[str]], object], db: str | None, store: str | None
) -> None:
    """`run` runs a command. `db` and `store` are the options, if they were given."""
    where, told = list[str](), list[str]()
    for flag, given, opened in (
        ("--db", db, mine.database),
        ("--store", store, mine.store.database),
    ):
        if given:
            where += [flag, given]
            # A server's URL may hold a password.
            told += [flag, given if opened.dialect in ("duckdb", "sqlite") else str(opened)]

    def shown(*words: str) -> str:
        return shlex.join(["neuromine", *words, *told])

    def show_and_run(*words: str) -> None:
        print(f"\n$ {shown(*words)}", flush=True)
        run([*words, *where])

    days = sample_rows(mine, "seattle_weather")
    if TABLE not in mine.tables() or not mine.read(TABLE).equals(days):
        mine.write(TABLE, days)
    print(
        f"{_QUESTION}\n"
        f"The table {TABLE} in {mine.database} holds each day's weather\n"
        "from 2012 to 2015 (NOAA, public domain). We learn from three years and test on the last."
    )
    show_and_run("train", MODEL, TABLE, "--target", TARGET, "--order-by", "date", "--holdout", "25")
    print("\n" + _comparison(mine, days))
    show_and_run("predict", MODEL, f"SELECT * FROM {TABLE} ORDER BY date DESC LIMIT 3")
    page = page_name(MODEL, _QUESTION)
    try:
        again = ["--replace"] * os.path.exists(page)
        show_and_run("report", MODEL, "--out", page, "--title", _QUESTION, "--no-baselines", *again)
    except NeuromineError as error:  # a read-only folder need not end the demo
        print(error)
    print("\nTry next:")
    print("  " + shown("serve") + "    # the workbench, in your browser")
    print("  " + shown("explain", MODEL))
    print("  " + shown("show", MODEL))
    print("  " + shown("predict", MODEL, TABLE, "--out", "forecast.csv"))
    print("  " + shown("train", "demo_heat", TABLE, "--target", "temp_max", "--ignore", TARGET))
    print("  " + shown("train", "my_model", "my_file.csv", "--target", "my_column"))


def page_name(stem: str, title: str) -> str:
    """The first name that is free, or holds the page of an earlier demo."""
    names = (f"{stem}{f'_{number}' * (number > 1)}.html" for number in count(1))
    return next(name for name in names if not os.path.lexists(name) or is_page(name, title))


def _comparison(mine: Mine, days: pa.Table) -> str:
    model = mine.model(MODEL)
    scores, tested = model.evaluate().targets[TARGET], days[-model.record.rows_held_out :]
    wet_today = tested["precipitation"].to_numpy() > 0
    truth = (tested[TARGET].to_numpy() == "yes").astype(np.int64)
    forecasts = {
        "network": scores.metrics,
        "linear model": scores.baselines["linear"],
        '"same as today"': class_metrics(truth, np.column_stack([~wet_today, wet_today]) * 1.0),
    }
    rows = [
        [name, metric_text("accuracy", metrics["accuracy"]), metric_text("auc", metrics["auc"])]
        for name, metrics in forecasts.items()
    ]
    network, linear, today = (metrics["auc"] or 0.0 for metrics in forecasts.values())
    verdict = f'The network {"beats" if network > today else "does not beat"} "same as today"'
    if abs(network - linear) < _DRAWN_AUC:
        verdict += ", and it is a draw with the linear model:\n"
        verdict += "  these few readings hide little that a straight line misses"
    return f"Forecasts for 2015\n{aligned([['', 'accuracy', 'AUC'], *rows])}\n\n  {verdict}."
