"""Open a source on Spark: a DataFrame, a path, a table or a SELECT."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from neuromine.cases.columns import Column
from neuromine.cases.tables import check_names, is_spark_frame
from neuromine.cases.text import Spelling
from neuromine.cases.values import kind_of, plain_type
from neuromine.databases.files import is_delimited, is_file_name, parquet
from neuromine.databases.files.missing import without_missing
from neuromine.databases.queries import one_select
from neuromine.databases.sources import Reading, Source
from neuromine.databases.user_tables import is_query
from neuromine.engines.spark.clocks import on_clocks
from neuromine.engines.spark.cluster import Cluster, explained
from neuromine.engines.spark.delimited import delimited_rows
from neuromine.engines.spark.rows import Rows, Tables, arrow_schema
from neuromine.engines.spark.tasks import Batches
from neuromine.errors import NeuromineError

_URL = re.compile(r"[a-z][a-z\d+.-]+:/", re.I)
_OWN_WAY = "Read it with spark.read, and give the DataFrame."
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def open_rows(
    cluster: Cluster, source: Any, reading: Reading, columns: Sequence[Column] = ()
) -> Rows:
    """`columns` are those of any model that is to read it."""
    if reading.sheet is not None:
        raise NeuromineError("Spark reads no workbook. Leave out --sheet.")
    with explained():
        if is_spark_frame(source):
            if source.isStreaming:
                raise NeuromineError("A streaming DataFrame never ends. Use its foreachBatch.")
            return _of_frame(source, "a Spark DataFrame", reading, columns, source.columns)
        if not isinstance(source, str | os.PathLike):
            raise NeuromineError(
                f"--engine spark reads a Spark DataFrame, a path, a table or a SELECT, and not a "
                f"{type(source).__name__}. Rows that are already here need no Spark."
            )
        text, session = os.fspath(source), cluster.session
        if isinstance(source, str) and is_query(text):
            # In brackets, WITH or FROM cannot lead on to an INSERT.
            frame = session.sql(f"SELECT * FROM (\n{one_select(text, 'spark')}\n)")
            return _of_frame(frame, text, reading, columns)
        if names_a_table(source):
            if not session.catalog.tableExists(text):
                raise NeuromineError(f'There is no file "{text}", and no such table in Spark.')
            return _of_frame(session.table(text), text, reading, columns)
        return _of_path(cluster, text, reading)


def names_a_table(source: Any) -> bool:
    return isinstance(source, str) and not (
        is_query(source) or is_file_name(source) or "/" in source or os.path.exists(source)
    )


def names_a_path(source: Any) -> bool:
    is_sql = isinstance(source, str) and (is_query(source) or names_a_table(source))
    return not (is_sql or is_spark_frame(source))


def path_pattern(text: str) -> str:
    """Spark reads a path as a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", _located(text))


def hadoop_path(session: SparkSession, text: str) -> tuple[Any, Any]:
    """With its file system. Only Hadoop's own classes know every one that Spark can reach."""
    context: Any = session.sparkContext
    path = context._jvm.org.apache.hadoop.fs.Path(_located(text))
    files = path.getFileSystem(context._jsc.hadoopConfiguration())
    return files.makeQualified(path), files


def _located(text: str) -> str:
    """Spark would look for a plain path on its default file system, which may not be this one."""
    return text if _URL.match(text) else f"file:{Path(text).absolute()}"


def _of_frame(
    found: DataFrame,
    description: str,
    reading: Reading,
    columns: Sequence[Column],
    untyped: Any = (),
) -> Rows:
    check_names(found.columns)
    frame, places = on_clocks(found, columns)
    head = Source(
        arrow_schema(frame.schema).empty_table(), description, tuple(untyped), reading.spelling
    )
    return replace(
        Rows.of(frame, head, reading.budget, repeats=False), schema=found.schema, places=places
    )


def _of_path(cluster: Cluster, text: str, reading: Reading) -> Rows:
    here = not _URL.match(text)
    if here and not os.path.exists(text):
        raise NeuromineError(f'Cannot read "{text}": there is no such file or folder.')
    pattern = path_pattern(text)
    files, has_keys = _listing(cluster.session, text, pattern)
    name = str(Path(text).absolute()) if here else text
    location = name if here and Path(name).is_file() else None
    head = Source(pa.table({}), name, (), reading.spelling, Spelling(), location=location)
    if files and all(map(is_delimited, files)):
        if has_keys:
            raise _refusal(text, "folders named COLUMN=VALUE are read only for Parquet")
        return delimited_rows(cluster, pattern, head, reading)
    if not files or not all(file.lower().endswith(".parquet") for file in files):
        raise NeuromineError(
            f'Spark cannot read "{text}": it takes .parquet or .csv files, all of one kind, whose '
            "names do not start with _ or a dot."
        )
    frame = cluster.session.read.parquet(pattern, recursiveFileLookup=not has_keys)
    schema = arrow_schema(frame.schema)
    if all(file.startswith("file:") for file in files):
        schema = _as_we_read(schema, [url2pathname(urlparse(file).path) for file in files], text)
    head = replace(head, table=without_missing(schema.empty_table(), reading.missing))
    rows = Rows.of(frame, head, reading.budget, repeats=True)
    return replace(rows, tables=partial(_cleaned, rows.tables, reading.missing))


def _cleaned(tables: Tables, missing: Collection[str], batches: Batches) -> Iterator[pa.Table]:
    return (without_missing(table, missing) for table in tables(batches))


def _listing(session: SparkSession, text: str, pattern: str) -> tuple[list[str], bool]:
    """The files at any depth, and whether the folders below hold a column in their names. Left to
    itself, Spark passes over either such columns or the other folders, and does not say so."""
    root, system = hadoop_path(session, text)
    for log, kind in _TABLE_LOGS.items():
        if system.isDirectory(root.suffix(f"/{log}")):
            raise _refusal(text, f"it is a {kind} table, whose files may hold deleted rows")
    files = session.read.load(pattern, "binaryFile", recursiveFileLookup=True).inputFiles()
    depth = len(PurePosixPath(root.toUri().getPath()).parts)
    below = (PurePosixPath(urlparse(file).path).parts[depth:-1] for file in files)
    keyed = {any("=" in folder for folder in folders) for folders in below}
    if len(keyed) > 1:
        raise _refusal(text, "only some of its files are in folders named COLUMN=VALUE")
    return files, any(keyed)


def _refusal(text: str, problem: str) -> NeuromineError:
    return NeuromineError(f'Spark cannot read "{text}": {problem}. {_OWN_WAY}')


def _as_we_read(theirs: pa.Schema, files: list[str], text: str) -> pa.Schema:
    """Spark widens some types, and silently takes one file's columns for all."""
    schemas = []
    for file in files:
        with Path(file).open("rb") as opened:
            try:
                schema = parquet.schema_of(parquet.opened(opened))
            except (OSError, pa.ArrowException):
                raise NeuromineError(f'Cannot read "{file}": it is damaged or cut short.') from None
        schemas.append({field.name: plain_type(field.type) for field in schema})
        if schemas[-1] != schemas[0]:
            odd, first = Path(file).name, Path(files[0]).name
            raise _refusal(text, f"{odd} has other columns or types than {first}")
    fields = []
    for field in theirs:
        ours = schemas[0].get(field.name, field.type)  # a folder's name may give a column
        ours = field.type if kind_of(ours) == kind_of(field.type) == "other" else ours
        if not _restores(field.type, ours):
            raise NeuromineError(
                f'Spark reads column "{field.name}" of "{text}" as {field.type}, but it holds '
                f"{ours}. {_OWN_WAY}"
            )
        fields.append((field.name.strip(), ours))
    return pa.schema(fields)


def _restores(theirs: pa.DataType, ours: pa.DataType) -> bool:
    if pa.types.is_null(ours):
        return True
    try:
        pa.nulls(1, theirs).cast(ours)
    except pa.ArrowException:
        return False
    return kind_of(theirs) == kind_of(ours)
