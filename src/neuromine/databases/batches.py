"""A source that is too large to hold, read a batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from neuromine.databases.connection import Database
from neuromine.databases.gathering import Gatherer, RowsRead
from neuromine.databases.pieces import Pieces, evened
from neuromine.databases.sources import Reading, Source, gather_source
from neuromine.memory import Budget


@dataclass(frozen=True)
class Batches:
    """Each `read` gives the same rows in the same order, in tables of one schema and of about
    `Budget.batch` bytes. They are as they were found, and `head` has no rows but says the rest."""

    head: Source
    n_rows: int
    read: Callable[[], Iterator[pa.Table]]
    n_bytes: int = 0  # roughly
    budget: Budget = field(default_factory=lambda: Budget.of(None))
    held: bool = False  # they are slices of a table that is in memory

    @property
    def pieces(self) -> Pieces:
        return Pieces(self.read, self.n_rows, self.n_bytes)

    def whole(self) -> Source:
        """For a job that needs all the rows at once. It is refused if they would not fit."""
        return replace(self.head, table=Gatherer(self.budget).whole(self.pieces))


@contextmanager
def opened(
    source: Any, database: Database, reading: Reading, progress: RowsRead | None = None
) -> Iterator[Source | Batches]:
    """Whole if it is within the budget. No lock or transaction is held inside the block.

    `progress` hears of the first reading, which a large Parquet file or frame does not need.
    """
    budget = reading.budget
    with ExitStack() as files:
        head, rows = gather_source(source, database, reading, Gatherer(budget, files, progress))
        # A workbook is in memory anyway, and batches would know nothing of its epoch.
        if (rows.held and rows.n_bytes <= budget.table) or not rows.n_rows or head.epoch:
            yield replace(head, table=rows.whole())
            return

        def read() -> Iterator[pa.Table]:
            return evened(rows.read(), budget.batch)

        yield Batches(head, rows.n_rows, read, rows.n_bytes, budget, rows.held)
