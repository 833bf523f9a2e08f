"""A database, and the models that are kept in it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from neuromine.databases import batch_types
from neuromine.databases.batches import Batches, opened
from neuromine.databases.opening import open_database
from neuromine.databases.record import check_name
from neuromine.databases.sources import Reading, any_file, read_source
from neuromine.databases.store import Store
from neuromine.databases.user_tables import relation_sql, user_tables, write_table
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.accuracy_text import headline
from neuromine.insight.comparison import Comparison
from neuromine.mine.learning import Learning
from neuromine.ssas.projects.outcome import ProjectImport
from neuromine.stored_model import Location, StoredModel
from neuromine.stored_model.comparing import compare
from neuromine.stored_model.handle import reading_for
from neuromine.training.history import History

if TYPE_CHECKING:
    from neuromine.ssas.session import DMXSession, Result

DEFAULT_DATABASE = "neuromine.duckdb"


def connect(db: Location | None = None, *, store: Location | None = None) -> "Mine":
    """Open the database `db`; by default NEUROMINE_DB, or else neuromine.duckdb.

    Models are kept there too, unless `store` names another.
    """
    database = open_database(db or os.environ.get("NEUROMINE_DB") or DEFAULT_DATABASE)
    return Mine(database, Store(open_database(store) if store else database))


class Mine(Learning):
    """A database to learn from and keep models in. Nothing stays locked between calls.

    A *source* is a file, a table or view, a SELECT, an Arrow table, a frame or a dict of columns.
    Calls that take one also take `sheet`, `missing`, `decimal` and `dates`: see docs/files.md.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of a server's connections. A file is never held, so it needs no closing."""
        if "_dmx" in vars(self):
            self._dmx.close()
        self.database.close()
        self.store.database.close()

    def models(self) -> pa.Table:
        """A row for each stored version."""
        rows = []
        for record in self.store.records():
            evaluation = Evaluation.from_dict(record.scores)
            about = {
                "targets": ", ".join(evaluation.targets),
                "score": headline(evaluation),
            }
            rows.append(vars(record) | about)
        return pa.Table.from_pylist(rows, _LISTING)

    def predict(self, name: str, source: Any, **options: Any) -> pa.Table:
        """Short for `model(name).predict(source)`."""
        return self.model(name).predict(source, **options)

    def evaluate(self, name: str, source: Any = None, **options: Any) -> Evaluation:
        """Short for `model(name).evaluate(source)`."""
        return self.model(name).evaluate(source, **options)

    def compare(
        self,
        models: Sequence[str | StoredModel],
        source: Any = None,
        *,
        state: Any = None,
        target: str | None = None,
        nested: Any = None,
        **reading: Any,
    ) -> Comparison:
        """Models side by side, on `source` or on their holdouts. `state` is the class to chart."""
        given = [models] if isinstance(models, str) else models
        stored = [self.model(each) if isinstance(each, str) else each for each in given]
        how, *others = [reading_for(each.record, reading) for each in stored] or [Reading()]
        # The rows are read once, so one model's words would blank another's values.
        if any({*own.missing} != {*how.missing} for own in others) and any_file(source, nested):
            raise NeuromineError(
                "These models were not trained with the same --missing. Give it here, to say "
                "what stands for no value in these rows."
            )
        return compare(stored, source, target, state, nested, how)

    def show(self, name: str) -> str:
        """Short for `model(name).show()`."""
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
        self.store.check_writable(record.name)
        try:  # scores that cannot be shown would spoil the list of every model in the store
            headline(Evaluation.from_dict(record.scores))
            StoredModel(self.database, self.store, record, model).show()
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            raise NeuromineError(f"{path} is damaged: its scores cannot be read.") from error
        return StoredModel(
            self.database, self.store, self.store.save(record, model, History()), model
        )

    def dmx(self, script: str, /, **parameters: Any) -> pa.Table:
        """Run DMX. Keywords bind its @parameters; one that stands for rows takes any source.

        The result is that of the last query or, if there is none, a `message` per statement.
        """
        results = list(self.dmx_results(script, **parameters))
        answers = [result.rows for result in results if result.rows is not None]
        messages = pa.array([result.message for result in results], pa.string())
        return answers[-1] if answers else pa.table({"message": messages})

    def dmx_results(self, script: str, /, **parameters: Any) -> Iterator["Result"]:
        """Run a script a statement at a time, giving each one's `rows` or `message`."""
        return self._dmx.run(script, parameters)

    def add_data_source(self, name: str, db: Location) -> None:
        """Name a database for OPENQUERY, for as long as this connection lasts."""
        self._dmx.data_sources[name] = open_database(db)

    @cached_property
    def _dmx(self) -> "DMXSession":
        from neuromine.ssas.session import DMXSession

        return DMXSession(self.database, self.store)

    def import_project(
        self, path: Location, *, replace: bool = False, run: bool = True
    ) -> ProjectImport:
        """Create and train what an Analysis Services project defines: see docs/ssas-projects.md.

        Without `run`, it is only translated, and the result's `dmx` is the script.
        """
        from neuromine.ssas.projects.plans import plan_project, script_of
        from neuromine.ssas.projects.running import Importer

        plans, skipped = plan_project(path, self.database)
        outcome = ProjectImport(script_of(plans, skipped), left_out=skipped)
        if run:
            self.store.check_writable()
            for plan in plans:
                Importer(self.dmx, self.store, replace).run(plan, outcome)
        return outcome

    def tables(self) -> list[str]:
        """The database's tables and views, other than the store's."""
        with self.database.session() as session:
            return user_tables(session)

    def columns(self, source: str) -> list[str]:
        """The names of the columns of a table, a view or a SELECT. No row is read."""
        with self.database.session() as session:
            if not (relation := relation_sql(session, source)):
                hint = suggestion(source, user_tables(session))
                raise NeuromineError(f'There is no table "{source}" in {self.database}.{hint}')
            return list(session.schema_of(relation).names)

    def read(self, source: Any, **reading: Any) -> pa.Table:
        """A source's rows, typed as training would type them."""
        return read_source(source, self.database, Reading(**reading)).typed().table

    def write(self, table: str, source: Any, *, replace: bool = False, **reading: Any) -> None:
        """Make a table of a source's rows, whole or not at all."""
        with opened(source, self.database, Reading(**reading)) as found:
            if isinstance(found, Batches):
                write_table(self.database, table, batch_types.typed(found), replace, found.budget)
            else:
                write_table(self.database, table, found.typed().table, replace)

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
