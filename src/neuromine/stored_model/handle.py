"""What every part of the handle on a stored model shares: its record, and its rows."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import Column, Nested
from neuromine.cases.tables import find_column
from neuromine.databases.batches import opened
from neuromine.databases.connection import Database
from neuromine.databases.files import check_writable, is_delimited, write_file
from neuromine.databases.record import Record
from neuromine.databases.sources import Reading, Source, nested_sources, read_nested, read_source
from neuromine.databases.store import Store
from neuromine.databases.user_tables import check_destination, find_table, write_table
from neuromine.engines.large.sampling import Sampled
from neuromine.engines.replay import Replay, Sources, read_again, replay, was_streamed
from neuromine.errors import NeuromineError, suggestion
from neuromine.model import Model
from neuromine.network.layers import Network
from neuromine.stored_model.scored import with_own_columns

Location = str | os.PathLike[str]


def reading_for(record: Record, given: Mapping[str, Any]) -> Reading:
    """Unless others are given, the words that meant NULL at training still do."""
    return Reading(**{**given, "missing": given.get("missing") or record.missing_words})


class Handle:
    """`sources` holds what it was just trained on, if that cannot be read again."""

    def __init__(
        self,
        database: Database,
        store: Store,
        record: Record,
        model: Model,
        sources: Sources | None = None,
    ) -> None:
        self._database, self._store, self.record, self.model = database, store, record, model
        self._sources = sources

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

    def _reading(self, given: Mapping[str, Any]) -> Reading:
        return reading_for(self.record, given)

    def _cases(self, source: Any, nested: Any, reading: Reading, *, targets: bool) -> Source:
        """A source as the model reads it, with the columns that are worked out from other rows."""
        is_read = isinstance(source, Source)
        found = source if is_read else read_source(source, self._database, reading)
        children = self._children(nested, reading, *self.model.targets * targets)
        typed = found.typed_like(self.model.columns)
        return dataclasses.replace(
            found, table=self.model.completed(typed, children, targets=targets)
        )

    def _sample_of(self, source: Any, reading: Reading) -> tuple[Source, list[str]]:
        """All its rows; or of a large one, for a model that learned in batches, some and a note."""
        if not was_streamed(self.record):
            return read_source(source, self._database, reading), []
        with opened(source, self._database, reading) as found:
            sampled = Sampled.of(found, reading.budget)
        return sampled, sampled.caveats

    def _replay(self, source: Any = None, nested: Any = None, **reading: Any) -> Replay:
        """The training source read again, or `source` in its place, and split as it was then."""
        return replay(self.record, *self._read_again(source, nested, **reading)).seen_by(self.model)

    def _read_again(self, source: Any = None, nested: Any = None, **reading: Any) -> Sources:
        if source is None and self._sources:
            return self._sources
        request = self.record.request
        # What is shrunk from a mining structure's model is outside it, but reads its cases.
        if source is None and (request.get("structure") or request.get("cases_of")):
            from neuromine.ssas.objects import training_sources

            return training_sources(self._store, request.get("cases_of", self.name))
        if isinstance(source, Sampled):
            return source, {}
        children = self._nested_sources(nested, self.model.columns)
        return read_again(self.record, self._database, source, children, **reading)

    def _check_destinations(
        self, source: Any, out: Location | None, into: str | None, replace: bool
    ) -> None:
        if into is not None:
            with self._database.session() as session:
                name = check_destination(session, into, replace)
                if isinstance(source, str) and name == find_table(session, source):
                    raise NeuromineError(
                        f'Replacing "{into}" by its own predictions would lose its indexes and '
                        "constraints. Name another table with --into."
                    )
        if out is not None:
            check_writable(out, replace=replace)

    def _write(
        self,
        rows: pa.Table,
        as_found: pa.Table,
        out: Location | None,
        into: str | None,
        replace: bool,
    ) -> None:
        """`rows` begins with the columns of `as_found`, typed."""
        if out is not None:
            # Text goes back to a text file cell for cell, in its own spelling of dates and money.
            written = with_own_columns(rows, as_found) if is_delimited(out) else rows
            write_file(written, out, replace=replace)
        if into is not None:
            write_table(self._database, into, rows, replace)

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
