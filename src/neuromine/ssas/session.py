"""Run DMX scripts against a store."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from neuromine.cases.tables import find_column
from neuromine.databases.connection import Database
from neuromine.databases.store import Store
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.progress_bar import progress_report
from neuromine.ssas import syntax
from neuromine.ssas.changes.declaring import Declaring
from neuromine.ssas.changes.keeping import Keeping
from neuromine.ssas.objects import Objects
from neuromine.ssas.parser import parse_script
from neuromine.ssas.queries import Queries


class _Statements(Declaring, Keeping):
    """All that change the store."""


_CHANGES: dict[type, Callable[[_Statements, Any], str]] = {
    syntax.CreateStructure: _Statements.create_structure,
    syntax.CreateModel: _Statements.create_model,
    syntax.CreateFromPMML: _Statements.create_from_pmml,
    syntax.AddModel: _Statements.add_model,
    syntax.CopyModel: _Statements.copy_model,
    syntax.Insert: _Statements.insert,
    syntax.Delete: _Statements.delete,
    syntax.Drop: _Statements.drop,
    syntax.Rename: _Statements.rename,
    syntax.Update: _Statements.update,
}


class Result(NamedTuple):
    """A query has rows. Any other statement says what it did."""

    statement: str
    rows: pa.Table | None = None
    message: str = ""


class DMXSession:
    """While `data_sources` is empty, every name in OPENQUERY means `database`."""

    def __init__(self, database: Database, store: Store) -> None:
        self.database, self.objects = database, Objects(store, database)
        self.data_sources = self.objects.data_sources

    def close(self) -> None:
        self.objects.close()
        for database in self.data_sources.values():
            database.close()

    def run(self, text: str, parameters: Mapping[str, Any]) -> Iterator[Result]:
        """Nothing runs unless all of the script can be parsed. It stops at the first failure."""
        named = {name.removeprefix("@"): value for name, value in parameters.items()}
        queries = Queries(self.objects, self.database, self._data_source, named)
        for statement in parse_script(text):
            with statement.place.blamed():
                result = self._result(statement, queries)
            yield result

    def _result(self, statement: syntax.Statement, queries: Queries) -> Result:
        if isinstance(statement, syntax.Query):
            return Result(statement.text, queries.rows(statement.select))
        if isinstance(statement, syntax.Procedure):
            from neuromine.ssas.procedures import call_procedure

            return Result(
                statement.text, call_procedure(statement, self.objects, queries.parameters)
            )
        if isinstance(statement, syntax.Export | syntax.Import):
            from neuromine.ssas.backups import run_backup

            return Result(statement.text, message=run_backup(statement, self.objects))
        trains = isinstance(statement, syntax.Insert | syntax.CopyModel)
        with progress_report(trains) as report:
            changes = _Statements(self.objects, queries, report)
            return Result(statement.text, message=_CHANGES[type(statement)](changes, statement))

    def _data_source(self, name: str) -> Database:
        if not self.data_sources:
            return self.database
        if (found := find_column(name, self.data_sources)) is None:
            raise NeuromineError(
                f'There is no data source "{name}".{suggestion(name, self.data_sources)}'
            )
        return self.data_sources[found]
