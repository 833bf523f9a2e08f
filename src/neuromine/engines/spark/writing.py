"""Write a DataFrame to a folder or a table. What it replaces goes only once it is complete."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import unquote, urlparse

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql.functions import count, lit

from neuromine.databases.files.writing import delimited_lines
from neuromine.databases.user_tables import name_parts
from neuromine.engines.spark.cluster import explained, mapped
from neuromine.engines.spark.session import is_ours
from neuromine.engines.spark.sources import hadoop_path, names_a_path, names_a_table, path_pattern
from neuromine.engines.spark.tasks import Batches
from neuromine.errors import NeuromineError
from neuromine.export.sql import dialect_named

_SPARK = dialect_named("spark")
_SPARKS_OWN = re.compile(r"\.?(part-\d{5,}-.*[\da-f]{8}-[\da-f-]{27}.*|_SUCCESS(\.crc)?)")


class Folder:
    """`--out`: a part for each partition, as Spark writes. It is checked when it is made."""

    def __init__(
        self, name: str, replace: bool, source: Any, scored: DataFrame, added: list[str]
    ) -> None:
        self._name, self._replace, session = name, replace, scored.sparkSession
        self._is_csv = name.rstrip("/").lower().endswith(".csv")
        if not self._is_csv and not name.rstrip("/").lower().endswith(".parquet"):
            raise self._refusal("on Spark, it names a folder, and must end in .parquet or .csv.")
        with explained():
            self._path, self._files = hadoop_path(session, name)
            self._check()
            own = _real_path(self._path.toUri().toString())
            if any(_real_path(file).startswith(own) for file in scored.inputFiles()):
                raise self._refusal("it holds the source. Name another.")
            # A cache, a checkpoint or an RDD hides the files that a frame or a view came from.
            if not names_a_path(source) and not self._may_go(session, added):
                raise self._refusal(
                    "it holds no predictions of this target, and Spark cannot rule out that it "
                    "holds the source. Name another, or delete it first."
                )

    def _may_go(self, session: SparkSession, added: list[str]) -> bool:
        """Whether it is empty, or has the first and last columns that scoring has `added`.

        Those between follow the classes; and the last alone, `warnings`, may be a source's own.
        """
        if not self._files.exists(self._path) or not len(self._files.listStatus(self._path)):
            return True
        pattern, read = path_pattern(self._name), session.read
        if self._is_csv:
            names = read.csv(pattern, header=True, escape='"').columns
        else:
            names = read.parquet(pattern).columns
        return {added[0], added[-1]} <= {*names}

    def _check(self) -> None:
        files, path = self._files, self._path
        if not files.exists(path):
            return
        if not self._replace:
            raise self._refusal("it already exists. Give --replace to overwrite it.")
        if files.isDirectory(path):
            names = (status.getPath().getName() for status in files.listStatus(path))
            if not all(map(_SPARKS_OWN.fullmatch, names)):
                raise self._refusal("it is a folder with other files than Spark's. Name another.")

    def write(self, frame: DataFrame) -> None:
        draft = self._path.getParent().suffix(f"/neuromine-draft-{uuid.uuid4().hex}")
        with explained():
            try:
                self._write(frame, draft)
                self._check()
            except BaseException:
                self._files.delete(draft, True)
                raise
            self._files.delete(self._path, True)
            if not self._files.rename(draft, self._path):
                raise self._refusal(f"the rows could not be moved there from {draft.toString()}.")

    def _write(self, frame: DataFrame, draft: Any) -> None:
        if not self._is_csv:
            frame.write.parquet(draft.toString())
            return
        plain = frame.toDF(*(f"c{number}" for number in range(len(frame.columns))))
        lines = mapped(plain, partial(_as_csv, frame.columns), "value string")
        lines.write.option("compression", "none").option("maxRecordsPerFile", 0).text(
            draft.toString()
        )
        for status in self._files.listStatus(draft):
            if (name := status.getPath().getName()).endswith(".txt"):
                self._files.rename(status.getPath(), draft.suffix(f"/{name[:-4]}.csv"))

    def _refusal(self, problem: str) -> NeuromineError:
        return NeuromineError(f'Cannot write "{self._name}": {problem}')


def _real_path(uri: str) -> str:
    """On this machine, a link may give a folder another name."""
    path = unquote((parts := urlparse(uri)).path)
    return (os.path.realpath(path) if parts.scheme == "file" else path) + "/"


def _as_csv(names: list[str], batches: Batches) -> Iterator[pa.RecordBatch]:
    """By our own writer, which keeps a spreadsheet from running a cell. Each part has a header."""
    tables = (pa.table(batch.columns, names) for batch in batches)
    for number, table in enumerate(chain([pa.table({name: [] for name in names})], tables)):
        header, *blocks = delimited_lines(table, ",")
        texts = [block[:-1].decode() for block in (blocks if number else [header]) if block]
        yield pa.record_batch({"value": pa.array(texts, pa.string())})


class Table:
    """`--into`: a table in Spark's catalog. It is checked when it is made."""

    def __init__(self, session: SparkSession, name: str, replace: bool, source: Any) -> None:
        self._session, self._replace, self._name = session, replace, name
        self._parts = name_parts(name) if "`" in name or '"' in name else tuple(name.split("."))
        self._quoted = _SPARK.quoted(*self._parts)
        if names_a_table(source) and self._identity(source) == self._identity(self._quoted):
            raise NeuromineError(f'"{name}" is the source. Name another table with --into.')
        forgets = session.conf.get("spark.sql.catalogImplementation") == "in-memory"
        usual = len(self._parts) < 3 and session.catalog.currentCatalog() == "spark_catalog"
        if forgets and usual and is_ours(session):
            raise NeuromineError(
                f'Spark has no metastore here, so it would forget the table "{name}" when this '
                "process ends. Use --out, or set one in spark-defaults.conf."
            )
        self._check()

    def _identity(self, name: str) -> str | None:
        """The same however fully the name is given."""
        with explained():
            if not self._session.catalog.tableExists(name):
                return None
            table = self._session.catalog.getTable(name)
        return repr((table.catalog, table.namespace, table.name)).casefold()

    def _check(self) -> None:
        with explained():
            if not self._session.catalog.tableExists(self._quoted):
                return
            kind = self._session.catalog.getTable(self._quoted).tableType
        if kind not in ("MANAGED", "EXTERNAL"):
            raise NeuromineError(f'"{self._name}" is a view. Name a table with --into.')
        if not self._replace:
            raise NeuromineError(
                f'The table "{self._name}" exists. Use --replace (replace=True) to overwrite it.'
            )

    def write(self, frame: DataFrame) -> None:
        session = self._session
        with explained():
            if not session.catalog.tableExists(self._quoted):
                frame.write.saveAsTable(self._quoted)
                return
            own = self._parts[-1]
            draft, old = (f"neuromine_{kind}_{uuid.uuid4().hex}" for kind in ("draft", "old"))
            # The old table only steps aside at first, as a catalog may refuse either new name.
            with ExitStack() as undoing:
                undoing.callback(self._drop, draft)
                frame.write.saveAsTable(self._beside(draft))
                self._check()
                self._rename(own, old)
                undoing.callback(self._rename, old, own)
                self._rename(draft, own)
                undoing.pop_all()
            self._drop(old)

    def _beside(self, name: str) -> str:
        return _SPARK.quoted(*self._parts[:-1], name)

    def _rename(self, name: str, to: str) -> None:
        """Spark takes no catalog in the new name."""
        self._session.sql(f"ALTER TABLE {self._beside(name)} RENAME TO {_SPARK.quoted(to)}")

    def _drop(self, name: str) -> None:
        with suppress(PySparkException):
            self._session.sql(f"DROP TABLE IF EXISTS {self._beside(name)}")


def written(frame: DataFrame, place: Folder | Table) -> int:
    """How many rows."""
    counted = Observation()
    place.write(frame.observe(counted, count(lit(1)).alias("rows")))
    return int(counted.get["rows"])
