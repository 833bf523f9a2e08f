"""The public API: a connection to a database, and handles on the models stored there."""

import os
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any, Self

import pyarrow as pa

from neuromine.databases.connection import Database
from neuromine.databases.opening import open_database
from neuromine.databases.record import check_name
from neuromine.databases.sources import (
    Reading,
    read_source,
    user_tables,
    write_table,
)
from neuromine.databases.store import Store
from neuromine.engines import local
from neuromine.engines.local import Names
from neuromine.errors import NeuromineError
from neuromine.families.registry import DEFAULT_ALGORITHM
from neuromine.insight import summary
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.progress_bar import progress_bar
from neuromine.stored_model import Location, StoredModel
from neuromine.training.history import History, Report

DEFAULT_DATABASE = "neuromine.duckdb"


def connect(db: Location | None = None, *, store: Location | None = None) -> "Mine":
    """Open the database `db`; by default NEUROMINE_DB, or else neuromine.duckdb.

    Models are kept there too, unless `store` names another.
    """
    database = open_database(db or os.environ.get("NEUROMINE_DB") or DEFAULT_DATABASE)
    return Mine(database, Store(open_database(store) if store else database))


class Mine:
    """A database to learn from and keep models in. Nothing stays locked between calls.

    A *source* is a file, a table or view, a SELECT, an Arrow table, a frame or a dict of columns.
    Calls that take one also take `sheet`, `missing`, `decimal` and `dates`: see docs/files.md.
    """

    def __init__(self, database: Database, store: Store) -> None:
        self.database, self.store = database, store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()
        self.store.database.close()

    def train(
        self,
        name: str,
        source: Any,
        target: Names = None,
        *,
        algorithm: str = DEFAULT_ALGORITHM,
        ignore: Names = None,
        key: Names = None,
        input: Names = None,
        discrete: Names = None,
        continuous: Names = None,
        holdout: float | None = None,
        seed: int = 0,
        order_by: str | None = None,
        group_by: str | None = None,
        engine: str = "local",
        progress: bool | Report = True,
        sheet: str | None = None,
        missing: Collection[str] = (),
        decimal: str | None = None,
        dates: str | None = None,
        settings: Mapping[str, Any] | None = None,
        **more_settings: Any,
    ) -> StoredModel:
        """Train on `source`, test on a holdout, and store the result as a new version of `name`.

        `holdout` is a percentage. The algorithm's settings are the other keywords, or the mapping
        `settings`. `progress` is whether to show a bar, or a function to call with each `Progress`.
        """
        if engine != "local":
            raise NeuromineError(f'There is no engine "{engine}". Training runs on: local.')
        roles = {"target": target, "ignore": ignore, "key": key, "input": input}
        roles |= {"discrete": discrete, "continuous": continuous}
        settings = {**(settings or {}), **more_settings}
        job = local.Job(name, algorithm, settings, roles, holdout, seed, order_by, group_by)
        reading = Reading(sheet, missing, decimal, dates)
        self.store.check_writable()
        with (
            progress_bar()
            if progress is True
            else nullcontext(progress or (lambda _: None)) as report
        ):
            record, fitted = local.train(job, read_source(source, self.database, reading), report)
        return StoredModel(
            self.database, self.store, self.store.save(record, *fitted), fitted.model
        )

    def model(self, name: str) -> StoredModel:
        """Load the newest version of `name`, or with `name@2` that version."""
        return StoredModel(self.database, self.store, *self.store.load(name))

    def models(self) -> pa.Table:
        """A row for each stored version."""
        rows = []
        for record in self.store.records():
            evaluation = Evaluation.from_dict(record.scores)
            about = {
                "targets": ", ".join(evaluation.targets),
                "score": summary.headline(evaluation),
            }
            rows.append(asdict(record) | about)
        return pa.Table.from_pylist(rows, _LISTING)

    def predict(self, name: str, source: Any, **options: Any) -> pa.Table:
        return self.model(name).predict(source, **options)

    def evaluate(self, name: str, source: Any = None, **reading: Any) -> Evaluation:
        return self.model(name).evaluate(source, **reading)

    def show(self, name: str) -> str:
        return self.model(name).show()

    def drop(self, name: str) -> list[str]:
        """Delete every version of `name`, or with `name@2` that one. Returns what is gone."""
        return [record.label for record in self.store.drop(name)]

    def import_model(self, path: Location, name: str | None = None) -> StoredModel:
        """Store a .neuromine file as a new version of its own name, or of `name`."""
        from neuromine.databases.model_file import read_model_file

        record, model = read_model_file(path)
        record = replace(record, name=record.name if name is None else name)
        check_name(record.name)
        try:  # scores that cannot be shown would spoil the list of every model in the store
            summary.headline(Evaluation.from_dict(record.scores))
            StoredModel(self.database, self.store, record, model).show()
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            raise NeuromineError(f"{path} is damaged: its scores cannot be read.") from error
        return StoredModel(
            self.database, self.store, self.store.save(record, model, History()), model
        )

    def tables(self) -> list[str]:
        """The database's tables and views, other than the store's."""
        with self.database.session() as session:
            return user_tables(session)

    def read(self, source: Any, **reading: Any) -> pa.Table:
        """A source's rows, typed as training would type them."""
        return read_source(source, self.database, Reading(**reading)).typed().table

    def write(self, table: str, source: Any, *, replace: bool = False, **reading: Any) -> None:
        """Make a table of a source's rows, whole or not at all."""
        write_table(self.database, table, self.read(source, **reading), replace)

    def __repr__(self) -> str:
        return f"Mine({str(self.database)!r})"


_LISTING = pa.schema(
    {
        "name": pa.string(),
        "version": pa.int64(),
        "algorithm": pa.string(),
        "targets": pa.string(),
        "score": pa.string(),
        "rows_trained": pa.int64(),
        "created_at": pa.timestamp("s"),
        "source": pa.string(),
    }
)
