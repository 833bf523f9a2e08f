"""The ways in. pyspark is imported only once it is known to be there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import Column
from neuromine.databases.sources import Reading
from neuromine.engines.large.shards import Shards
from neuromine.engines.spark.session import session_for
from neuromine.errors import NeuromineError
from neuromine.model import Model
from neuromine.training.history import Progress, Report


@contextmanager
def spark_shards(
    source: Any,
    master: str | None,
    reading: Reading,
    report: Report,
    columns: Sequence[Column] = (),
) -> Iterator[Shards]:
    report(Progress("Starting Spark", 0))
    session = session_for(source, master)
    from neuromine.engines.spark.cluster import Cluster, explained
    from neuromine.engines.spark.shards import SparkShards
    from neuromine.engines.spark.sources import open_rows

    with Cluster(session) as cluster, explained():
        yield SparkShards(
            cluster, open_rows(cluster, source, reading, columns), reading.budget, report
        )


def predict(
    model: Model,
    source: Any,
    master: str | None,
    reading: Reading,
    prefix: str,
    out: str | os.PathLike[str] | None,
    into: str | None,
    replace: bool,
) -> Any:
    """A DataFrame; or if it is written, one row that says where, and how many rows."""
    if out is not None and into is not None:
        raise NeuromineError("With --engine spark, give --into or --out, but not both.")
    session = session_for(source, master)
    from neuromine.engines.spark.cluster import Cluster, explained
    from neuromine.engines.spark.scoring import scored
    from neuromine.engines.spark.sources import open_rows
    from neuromine.engines.spark.writing import Folder, Table, written

    with Cluster(session) as cluster, explained():
        rows = open_rows(cluster, source, reading, model.columns)
        frame = scored(cluster, model, rows, prefix)
        if into is not None:
            count = written(frame, Table(session, into, replace, source))
            return pa.table({"table": [into], "rows": [count]})
        if out is not None:
            added = frame.columns[len(rows.schema) :]
            count = written(frame, Folder(os.fspath(out), replace, source, frame, added))
            return pa.table({"folder": [os.fspath(out)], "rows": [count]})
        return frame
