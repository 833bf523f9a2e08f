"""What Spark does not do, said before it is started."""

from typing import Any

from neuromine.cases.columns import Nested
from neuromine.cases.tables import is_spark_frame
from neuromine.databases.sources import nested_sources
from neuromine.engines.local import Job
from neuromine.engines.request import Order, Request
from neuromine.errors import NeuromineError, listed
from neuromine.families.base import Family
from neuromine.families.registry import ALGORITHMS
from neuromine.model import Model


def chosen_engine(engine: str | None, master: str | None, source: Any) -> str:
    """A Spark DataFrame or a master implies Spark."""
    implied = "A Spark DataFrame" if is_spark_frame(source) else "--master" * (master is not None)
    if engine not in (None, "local", "sql", "spark"):
        raise NeuromineError(f'There is no engine "{engine}". There are: local, sql, spark.')
    if implied and engine not in (None, "spark"):
        raise NeuromineError(f"{implied} is for --engine spark, and not {engine}.")
    return engine or ("spark" if implied else "local")


def distributes(family: Family) -> bool:
    return family.streams and not family.streams_in_order


def checked_job(order: Order, nested: Any, update: bool) -> Job:
    order.check_not_race("--engine spark")
    if update:
        raise NeuromineError("--update runs locally, even on a model that was trained on Spark.")
    if not distributes((job := Job(**vars(order))).family):
        able = [name for name, each in ALGORITHMS.items() if distributes(each.configured({}))]
        name = order.algorithm.lower()
        what = f"{name} with these settings" if name in able else name
        raise NeuromineError(
            f"--engine spark does not train {what}, which needs its rows in order or in one place. "
            f"It trains {listed(able, len(able))}: see docs/spark.md."
        )
    check_request(order.request, nested)
    return job


def check_request(request: Request, nested: Any) -> None:
    if request.needs_all_rows(nested):
        what = "nested tables" if nested else "forecasts" if request.in_time else "differences"
        raise NeuromineError(
            f"--engine spark takes each row by itself, so it does no {what}. Work out the columns "
            "in a Spark SELECT, or use --engine local."
        )


def check_scorable(model: Model, label: str, nested: Any) -> None:
    origins = [column.origin for column in model.needed if column.origin]
    if (nested := nested_sources(nested)) or origins:
        tables = nested or any(isinstance(origin, Nested) for origin in origins)
        raise NeuromineError(
            f"--engine spark scores each row by itself, so it cannot give {label} "
            f"{'nested tables' if tables else 'the rows before'}. Use neuromine sql --dialect "
            "spark, or --engine local."
        )
