"""A stored model at work: in Python, in SQL, or in another runtime."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa

from neuromine.databases.batches import Batches, opened
from neuromine.databases.deploy import Deployment, InDatabase
from neuromine.databases.files import check_writable, is_delimited, write_bytes, write_file
from neuromine.databases.gathering import spooled
from neuromine.databases.pieces import Pieces
from neuromine.databases.sources import Reading, Source, read_source
from neuromine.databases.user_tables import write_table
from neuromine.engines.spark import refusals, running
from neuromine.errors import NeuromineError
from neuromine.stored_model.handle import Handle, Location
from neuromine.stored_model.indexes import indexed_like
from neuromine.stored_model.scored import Meter, Scored, as_found, predictions
from neuromine.training.history import Report, rows_read


class Scoring(Handle):
    def predict(
        self,
        source: Any,
        *,
        out: Location | None = None,
        into: str | None = None,
        replace: bool = False,
        prefix: str = "",
        engine: str | None = None,
        master: str | None = None,
        nested: Any = None,
        progress: bool | Report = False,
        **reading: Any,
    ) -> pa.Table:
        """Every row and column of `source`, with the predictions added, as an Arrow table. Its
        `to_pandas()` has the index of a pandas `source`.

        They are also written to the file `out` or the table `into`, which must be new unless
        `replace` is set. `prefix` goes before the added columns' names. `nested` gives the nested
        tables; those that were in the database at training need not be given again.

        The result for a source beyond the memory budget is mapped from a scratch file.

        With `engine="sql"` the database does the scoring. Together with `into`, no row leaves it,
        and the result is one row: the `table` and its number of `rows`.

        With `engine="spark"`, a `master` or a Spark DataFrame, the result is a Spark DataFrame, or
        such a row if it is written: see docs/spark.md.
        """
        if (engine := refusals.chosen_engine(engine, master, source)) == "spark":
            refusals.check_scorable(self.model, self.record.label, nested)
            asked = self._reading(reading), prefix, out, into, replace
            return running.predict(self.model, source, master, *asked)
        self._check_destinations(source, out, into, replace)
        if engine == "sql" and into is not None:
            if out is not None:
                raise NeuromineError("With --engine sql, give --into or --out, but not both.")
            count = self._in_database(prefix, nested).predict_into(source, into, replace)
            return pa.table({"table": [into], "rows": [count]})
        if engine == "sql":
            result = self._in_database(prefix, nested).predict(source)
            self._write(result, result, out, into, replace)
            return result
        with ExitStack() as stack:
            meter = Meter(progress, stack)
            found, children = self._opened(source, nested, self._reading(reading), meter, stack)
            if isinstance(found, Source):
                result = self._predict_whole(found, prefix, children, out, into, replace)
                return indexed_like(result, source)
            rows = meter.following("Scoring", predictions(self.model, found, prefix, children))
            if found.held:  # a frame, whose columns the result shares
                rows = Pieces.of(*rows.read())
                self._write_batches(rows, found, meter, out, into, replace)
                return indexed_like(rows.whole(), source)
            spool = spooled(rows.ahead(), stack)
            self._write_batches(spool.pieces, found, meter, out, into, replace)
            return spool.mapped()

    def write_predictions(
        self,
        source: Any,
        *,
        out: Location | None = None,
        into: str | None = None,
        replace: bool = False,
        prefix: str = "",
        nested: Any = None,
        progress: bool | Report = False,
        **reading: Any,
    ) -> Scored:
        """As `predict`, without the cost of keeping a large result to return.

        With nowhere to write, it scores only as many rows as it needs for the `first`.
        """
        self._check_destinations(source, out, into, replace)
        with ExitStack() as stack:
            meter = Meter(progress, stack)
            found, children = self._opened(source, nested, self._reading(reading), meter, stack)
            if isinstance(found, Source):
                return Scored.of(self._predict_whole(found, prefix, children, out, into, replace))
            scored = Scored(found.n_rows)
            rows = predictions(self.model, found, prefix, children).map(scored.add)
            if out is None and into is None:
                next(rows.read())
            elif into is None and out != "-":
                self._write_batches(rows, found, meter, out, into, replace)
            else:
                # What is printed cannot be taken back, and a database should not wait on scoring.
                rows = spooled(meter.following("Scoring", rows).ahead(), stack).pieces
                self._write_batches(rows, found, meter, out, into, replace)
            return scored

    def _opened(
        self, source: Any, nested: Any, reading: Reading, meter: Meter, stack: ExitStack
    ) -> tuple[Source | Batches, dict[str, pa.Table]]:
        if not any(column.reads_other_rows for column in self.model.needed):
            found = stack.enter_context(opened(source, self._database, reading, rows_read(meter)))
        else:
            found = read_source(source, self._database, reading)
        return found, self._children(nested, reading)

    def _predict_whole(
        self,
        found: Source,
        prefix: str,
        children: dict[str, pa.Table],
        out: Location | None,
        into: str | None,
        replace: bool,
    ) -> pa.Table:
        result = self.model.predict(found.typed_like(self.model.columns), prefix, None, children)
        self._write(result, found.table, out, into, replace)
        return result

    def _write_batches(
        self,
        rows: Pieces,
        found: Batches,
        meter: Meter,
        out: Location | None,
        into: str | None,
        replace: bool,
    ) -> None:
        if out is not None:
            written = as_found(rows, found) if is_delimited(out) else rows
            write_file(meter.following("Writing", written.ahead()), out, replace=replace)
        if into is not None:
            written = meter.following("Writing", rows)
            write_table(self._database, into, written, replace, found.budget)

    def to_sql(
        self,
        source: str,
        dialect: str | None = None,
        *,
        prefix: str = "",
        nested: Any = None,
        include_rows: bool = False,
    ) -> str:
        """One SELECT that gives what `predict` gives for a table, view or SELECT.

        The dialect is by default this database's: duckdb, postgresql, sqlite, mysql, tsql, spark.
        """
        self._check_rows(include_rows)
        return self._in_database(prefix, nested).sql(source, dialect)

    def deploy(
        self,
        source: str,
        view: str | None = None,
        *,
        replace: bool = False,
        prefix: str = "",
        nested: Any = None,
        include_rows: bool = False,
    ) -> Deployment:
        """Install a view of `source` with the predictions added, by default `<name>_scored`."""
        self._check_rows(include_rows)
        return self._in_database(prefix, nested).deploy(
            source, view or f"{self.name}_scored", replace
        )

    def _check_rows(self, include_rows: bool) -> None:
        if self.record.holds_rows and not include_rows:
            raise NeuromineError(
                f"The weights of {self.record.label} are copies of its training rows, which anyone "
                "with this text or file could read. Add --include-rows (include_rows=True)."
            )

    def _in_database(self, prefix: str, nested: Any) -> InDatabase:
        sources = self._nested_sources(nested, self.model.needed)
        return InDatabase(self._database, self.model, self.record.label, prefix, sources)

    def export(self, path: Location, *, replace: bool = False, include_rows: bool = False) -> None:
        """Write the model as the name's ending says: .neuromine, .onnx or .pmml."""
        from neuromine.databases.model_file import model_file_bytes
        from neuromine.export.onnx import onnx_bytes
        from neuromine.export.pmml import pmml_bytes

        formats = {
            ".neuromine": lambda: model_file_bytes(self.record, self.model),
            ".onnx": lambda: onnx_bytes(self.model, self.record.label),
            ".pmml": lambda: pmml_bytes(self.model, self.record.label),
        }
        self._check_rows(include_rows)
        check_writable(path, replace=replace, endings=formats)
        write_bytes(formats[Path(path).suffix.lower()](), path, replace=replace)
