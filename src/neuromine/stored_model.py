"""The handle on one version of a stored model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import Column, Nested
from neuromine.cases.tables import find_column
from neuromine.databases.connection import Database
from neuromine.databases.deploy import Deployment, InDatabase
from neuromine.databases.files import check_writable, is_delimited, write_bytes, write_file
from neuromine.databases.record import Record
from neuromine.databases.schema import STEPS, WEIGHT_LOG
from neuromine.databases.sources import (
    Reading,
    check_destination,
    find_table,
    nested_sources,
    read_nested,
    read_source,
    write_table,
)
from neuromine.databases.store import Store
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight import summary
from neuromine.insight.accuracy import Evaluation, evaluate
from neuromine.model import Model
from neuromine.network.layers import Network

Location = str | os.PathLike[str]


class StoredModel:
    """One version of a model, as it was in the store when it was loaded."""

    def __init__(self, database: Database, store: Store, record: Record, model: Model) -> None:
        self._database, self._store, self.record, self.model = database, store, record, model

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
        engine: str = "local",
        nested: Any = None,
        **reading: Any,
    ) -> pa.Table:
        """Every row and column of `source`, with the predictions added.

        They are also written to the file `out` or the table `into`, which must be new unless
        `replace` is set. `prefix` goes before the added columns' names. `nested` gives the nested
        tables; those that were in the database at training need not be given again.

        With `engine="sql"` the database does the scoring. Together with `into`, no row leaves it,
        and the result is one row: the `table` and its number of `rows`.
        """
        if engine not in ("local", "sql"):
            raise NeuromineError(f'There is no engine "{engine}". Scoring runs on: local, sql.')
        if into is not None:
            with self._database.session() as session:
                name = check_destination(session, into, replace)
                if isinstance(source, str) and name == find_table(session, source):
                    raise NeuromineError(
                        f'Replacing "{into}" by its own predictions would lose its indexes and '
                        "constraints. Name another table with --into."
                    )
        if engine == "sql" and into is not None:
            if out is not None:
                raise NeuromineError("With --engine sql, give --into or --out, but not both.")
            count = self._in_database(prefix, nested).predict_into(source, into, replace)
            return pa.table({"table": [into], "rows": [count]})
        if out is not None:
            check_writable(out, replace=replace)
        if engine == "sql":
            result = as_found = self._in_database(prefix, nested).predict(source)
        else:
            found = read_source(source, self._database, Reading(**reading))
            children = self._children(nested, Reading(**reading))
            result = self.model.predict(
                found.typed_like(self.model.columns), prefix, None, children
            )
            as_found = found.table
        if out is not None:
            # Text goes back to a text file cell for cell, in its own spelling of dates and money.
            own = as_found if is_delimited(out) else result
            columns = [*own.columns, *result.columns[own.num_columns :]]
            write_file(pa.table(columns, result.schema.names), out, replace=replace)
        if into is not None:
            write_table(self._database, into, result, replace)
        return result

    def to_sql(
        self, source: str, dialect: str | None = None, *, prefix: str = "", nested: Any = None
    ) -> str:
        """One SELECT that gives what `predict` gives for a table, view or SELECT.

        The dialect is by default this database's: duckdb, postgresql, sqlite, mysql or tsql.
        """
        return self._in_database(prefix, nested).sql(source, dialect)

    def deploy(
        self,
        source: str,
        view: str | None = None,
        *,
        replace: bool = False,
        prefix: str = "",
        nested: Any = None,
    ) -> Deployment:
        """Install a view of `source` with the predictions added, by default `<name>_scored`."""
        return self._in_database(prefix, nested).deploy(
            source, view or f"{self.name}_scored", replace
        )

    def _in_database(self, prefix: str, nested: Any) -> InDatabase:
        sources = self._nested_sources(nested, self.model.needed)
        return InDatabase(self._database, self.model, self.record.label, prefix, sources)

    def _nested_sources(self, nested: Any, columns: Sequence[Column]) -> dict[str, Any]:
        """A file of children is never assumed: new cases would silently seem to have none."""
        wanted = {c.origin.table for c in columns if isinstance(c.origin, Nested)}
        known = {c.origin.table for c in self.model.columns if isinstance(c.origin, Nested)}
        trained = self.record.request.get("nested", {})
        sources = {name: where for name, (where, in_database) in trained.items() if in_database}
        for name, source in nested_sources(nested).items():
            # A lone table or file may go by another name than it had at training.
            lone = len(known) == 1 and not isinstance(nested, Mapping)
            if not (match := next(iter(known)) if lone else find_column(name, known)):
                raise NeuromineError(
                    f'{self.record.label} has no nested table "{name}".{suggestion(name, known)}'
                )
            sources[match] = source
        return {name: source for name, source in sources.items() if name in wanted}

    def _children(self, nested: Any, reading: Reading, *more: Column) -> dict[str, pa.Table]:
        sources = self._nested_sources(nested, [*self.model.needed, *more])
        found = read_nested(sources, self._database, reading)
        return {
            name: each.typed_as_nested(name, self.model.columns) for name, each in found.items()
        }

    def export(self, path: Location, *, replace: bool = False) -> None:
        """Write the model as the name's ending says: .neuromine, .onnx or .pmml."""
        from neuromine.databases.model_file import model_file_bytes
        from neuromine.export.onnx import onnx_bytes
        from neuromine.export.pmml import pmml_bytes

        formats = {
            ".neuromine": lambda: model_file_bytes(self.record, self.model),
            ".onnx": lambda: onnx_bytes(self.model, self.record.label),
            ".pmml": lambda: pmml_bytes(self.model, self.record.label),
        }
        check_writable(path, replace=replace, endings=formats)
        write_bytes(formats[Path(path).suffix.lower()](), path, replace=replace)

    def evaluate(self, source: Any = None, *, nested: Any = None, **reading: Any) -> Evaluation:
        """The scores on the holdout or, given a source, on its rows."""
        if source is None:
            return Evaluation.from_dict(self.record.scores)
        found = read_source(source, self._database, Reading(**reading))
        children = self._children(nested, Reading(**reading), *self.model.targets)
        cases = self.model.completed(found.typed_like(self.model.columns), children, targets=True)
        return evaluate(self.model, cases, f"rows of {found.description}")

    def steps(self) -> pa.Table:
        """The learning and testing error after each pass over the rows."""
        steps = self._store.rows(STEPS, self.record)
        return steps.sort_by([(name, "ascending") for name in STEPS.key[1:]])

    def weight_log(self) -> pa.Table:
        log = self._store.rows(WEIGHT_LOG, self.record)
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
