"""Which rows go together, and so are not separate evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.columns import Column
from neuromine.cases.splits import are_common, count_copies
from neuromine.cases.tables import find_column
from neuromine.cases.text import infer_types
from neuromine.cases.values import Values, distinct, kind_of, unpacked
from neuromine.network.layers import Floats, Integers

STRETCHES = 20
LOTS = 200  # rows that come in batches are dealt into this many groups


class Dependence(NamedTuple):
    """A group's number for each row, or None if each stands alone; and what to tell the reader."""

    groups: Integers | None = None
    note: str = ""


INDEPENDENT = Dependence()


def dependence(
    table: pa.Table, columns: Sequence[Column], group_by: str | None, order_by: str | None = None
) -> Dependence:
    """Whole entities, stretches of time, or else copies of a row, as a holdout keeps together."""
    parted_by = group_by or order_by
    name = parted_by and find_column(parted_by, table.schema.names)
    if not len(table):
        return INDEPENDENT
    if parted_by and not name:
        return Dependence(None, lacking_note(parted_by))
    if name and group_by:
        found, rows = distinct(table[name])
        return Dependence(rows.astype(np.int64), group_note(name, f"{len(found):,}"))
    if name:
        stretches = (time_shares(table[name]) * STRETCHES).astype(np.int64)
        if stretches.any():
            return Dependence(stretches, time_note(name))
    used = table.select(used_names(columns, table.schema.names)).columns
    return Dependence(copy_numbers(used, len(table)) if count_copies(used, len(table)) else None)


def used_names(columns: Sequence[Column], names: Sequence[str]) -> list[str]:
    return sorted(filter(None, {find_column(c.name, names) for c in columns if c.coding}))


def lacking_note(name: str) -> str:
    return f'These rows lack "{name}", so the intervals take them to be independent.'


def group_note(name: str, count: str) -> str:
    values = "is 1 value" if count == "1" else f"are {count} values"
    return f"The intervals allow for rows that share a {name}; there {values}."


def time_note(name: str) -> str:
    return f"The intervals allow for rows that are close in {name}."


def copy_numbers(columns: Sequence[Values], n_rows: int) -> Integers:
    """A number that copies share, by way of a random sum that wraps round at 64 bits."""
    random, sums = np.random.default_rng(0), np.zeros(n_rows, np.uint64)
    for values in columns:
        if kind_of(values.type) != "other":
            found, rows = distinct(values)
            sums += random.integers(2**64, size=len(found), dtype=np.uint64)[rows]
    numbers = np.unique(sums, return_inverse=True)[1]
    return np.where(are_common(numbers), n_rows + np.arange(n_rows), numbers)


def time_shares(times: Values) -> Floats:
    """For each row, the share of the rows that are earlier. NULL comes first."""
    typed = infer_types(pa.table({"time": unpacked(times)}), ["time"], lenient=True)[0]["time"]
    if kind_of(typed.type) in ("other", "empty"):
        return np.zeros(len(times))
    ranks = pc.rank(typed, sort_keys=[("", "ascending", "at_start")], tiebreaker="min")
    shares: Floats = (ranks.to_numpy() - 1) / len(times)
    return shares
