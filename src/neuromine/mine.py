"""The public API: a connection to a database, and handles on the models stored there."""

import os
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, Self

import pyarrow as pa

from neuromine.databases.duck import DuckDatabase
from neuromine.databases.files import check_writable, is_delimited, write_file
from neuromine.databases.record import Record
from neuromine.databases.schema import STEPS, WEIGHT_LOG
from neuromine.databases.sources import (
    Reading,
    check_destination,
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
from neuromine.insight.accuracy import Evaluation, evaluate
from neuromine.insight.progress_bar import progress_bar
from neuromine.model import Model
from neuromine.network.layers import Network
from neuromine.training.history import Report

DEFAULT_DATABASE = "neuromine.duckdb"
Location = str | os.PathLike[str]


def connect(db: Location | None = None, *, store: Location | None = None) -> "Mine":
    """Open the database `db`; by default NEUROMINE_DB, or else neuromine.duckdb.

    Models are kept there too, unless `store` names another.
    """
    database = _open(db or os.environ.get("NEUROMINE_DB") or DEFAULT_DATABASE)
    return Mine(database, Store(_open(store) if store else database))


def _open(location: Location) -> DuckDatabase:
    scheme, separator, rest = os.fspath(location).partition("://")
    if separator and scheme != "duckdb":
        raise NeuromineError(f'neuromine cannot connect to "{scheme}". Give a DuckDB file.')
    return DuckDatabase((rest.removeprefix("/") or ":memory:") if separator else scheme)


class Mine:
    """A database to learn from and keep models in. No file stays open between calls.

    A *source* is a file, a table or view, a SELECT, an Arrow table, a frame or a dict of columns.
    Calls that take one also take `sheet`, `missing`, `decimal` and `dates`: see docs/files.md.
    """

    def __init__(self, database: DuckDatabase, store: Store) -> None:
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
    ) -> "StoredModel":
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
        return StoredModel(self, self.store.save(record, *fitted), fitted.model)

    def model(self, name: str) -> "StoredModel":
        """Load the newest version of `name`, or with `name@2` that version."""
        return StoredModel(self, *self.store.load(name))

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


class StoredModel:
    """One version of a model, as it was in the store when it was loaded."""

    def __init__(self, mine: Mine, record: Record, model: Model) -> None:
        self._mine, self.record, self.model = mine, record, model

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def version(self) -> int:
        return self.record.version

    @property
    def network(self) -> Network:
        return self.model.network

    @property
    def left_out(self) -> dict[str, str]:
        """The source columns that it does not use, with the reasons."""
        return self.model.left_out

    def predict(
        self,
        source: Any,
        *,
        out: Location | None = None,
        into: str | None = None,
        replace: bool = False,
        prefix: str = "",
        **reading: Any,
    ) -> pa.Table:
        """Every row and column of `source`, with the predictions added.

        They are also written to the file `out` or the table `into`, which must be new unless
        `replace` is set. `prefix` goes before the added columns' names.
        """
        database = self._mine.database
        if out is not None:
            check_writable(out, replace=replace)
        if into is not None:
            with database.session() as session:
                check_destination(session, into, replace)
        found = read_source(source, database, Reading(**reading))
        result = self.model.predict(found.typed_like(self.model.columns), prefix)
        if out is not None:
            # Text goes back to a text file cell for cell, in its own spelling of dates and money.
            own = found.table if is_delimited(out) else result
            columns = [*own.columns, *result.columns[own.num_columns :]]
            write_file(pa.table(columns, result.schema.names), out, replace=replace)
        if into is not None:
            write_table(database, into, result, replace)
        return result

    def evaluate(self, source: Any = None, **reading: Any) -> Evaluation:
        """The scores on the holdout or, given a source, on its rows."""
        if source is None:
            return Evaluation.from_dict(self.record.scores)
        found = read_source(source, self._mine.database, Reading(**reading))
        return evaluate(
            self.model, found.typed_like(self.model.columns), f"rows of {found.description}"
        )

    def steps(self) -> pa.Table:
        """The learning and testing error after each pass over the rows."""
        steps = self._mine.store.rows(STEPS, self.record)
        return steps.sort_by([(name, "ascending") for name in STEPS.key[1:]])

    def weight_log(self) -> pa.Table:
        log = self._mine.store.rows(WEIGHT_LOG, self.record)
        return log.sort_by([(name, "ascending") for name in ("step", "to_node", "from_node")])

    def summary(self) -> str:
        """What `neuromine train` prints."""
        return f"{summary.training_text(self.record, self.model)}\n\n{self.evaluate()}"

    def show(self) -> str:
        """The summary, then every column, layer and setting."""
        return f"{self.summary()}\n\n{summary.structure_text(self.record, self.model)}"

    def to_dict(self) -> dict[str, Any]:
        """The facts of `show`, ready for JSON."""
        return asdict(self.record) | {
            "created_at": self.record.created_at.isoformat() + "Z",
            "metrics": self.evaluate().metrics,
            "weights": self.network.n_weights,
            "knots": self.network.n_knots,
            "left_out": self.left_out,
            "columns": [asdict(column) for column in self.model.columns],
            "outputs": self.model.outputs,
        }

    def __repr__(self) -> str:
        return self.summary()
