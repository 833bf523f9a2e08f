"""Deal a source's rows into lots a batch at a time, keeping together what `dependence` does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column
from neuromine.cases.row_hashes import as_shares, rehashed, row_hashes
from neuromine.cases.splits import are_common, count_copies
from neuromine.cases.tables import find_column
from neuromine.cases.values import distinct, unpacked
from neuromine.insight.dependence import (
    LOTS,
    STRETCHES,
    group_note,
    lacking_note,
    time_note,
    time_shares,
    used_names,
)
from neuromine.network.layers import Floats, Integers

_TIMES_SEEN, _HASHES_KEPT = 100_000, 4096


@dataclass(frozen=True)
class Groups:
    """How many there are among `rows` rows, told by their lowest hashes."""

    rows: int
    lowest: Floats

    @classmethod
    def of(cls, rows: int, shares: Floats) -> "Groups":
        return cls(rows, np.unique(shares)[:_HASHES_KEPT])

    def __add__(self, other: "Groups") -> "Groups":
        return self.of(self.rows + other.rows, np.r_[self.lowest, other.lowest])

    @property
    def is_exact(self) -> bool:
        """Or else it is within about 2%."""
        return len(self.lowest) < _HASHES_KEPT

    @property
    def count(self) -> int | None:
        if self.is_exact:
            return len(self.lowest) or None
        return min(self.rows, int(float(f"{(_HASHES_KEPT - 1) / self.lowest[-1]:.2g}")))


class Lots(NamedTuple):
    """Each row's lot for the scores, and for drift: a shift that takes time is drift, and not
    luck, so there stretches of time do not count."""

    scores: Integers
    drift: Integers
    groups: Groups


@dataclass(frozen=True)
class Dealer:
    """`name` is what the source calls `parted_by`. Rows go together by their `used`
    columns; or by time, once it has the `edges` at which each stretch but the earliest begins."""

    parted_by: str | None
    name: str | None
    by_group: bool
    used: Sequence[str]
    edges: pa.Array | None = None

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        columns: Sequence[Column],
        group_by: str | None,
        order_by: str | None,
    ) -> "Dealer":
        parted_by = group_by or order_by
        name = parted_by and find_column(parted_by, names)
        used = list(filter(None, [name])) if group_by else used_names(columns, names)
        return cls(parted_by, name, bool(group_by), used)

    @property
    def needs_times(self) -> bool:
        return bool(self.name) and not self.by_group

    def some_times(self, n_rows: int, table: pa.Table, numbers: Integers) -> list[pa.Array]:
        """A batch's part of an even sample."""
        chosen = numbers % (1 + n_rows // _TIMES_SEEN) == 0
        return _chunks(unpacked(table[self.name]).filter(chosen))

    def parted_at(self, some_times: list[pa.Array]) -> "Dealer":
        shares = time_shares(times := pa.concat_arrays(some_times))
        order = np.argsort(shares)
        firsts = np.unique((shares[order] * STRETCHES).astype(int), return_index=True)[1][1:]
        return replace(self, edges=times.take(order[firsts])) if len(firsts) else self

    def lots(self, table: pa.Table, numbers: Integers) -> Lots:
        hashes = self._hashes(table, numbers)
        groups = Groups.of(len(table), as_shares(hashes) if self.used else np.zeros(0))
        alike = scores = hashes % LOTS
        if self.edges is not None:
            times = unpacked(table[self.name])
            ranks = time_shares(pa.chunked_array([self.edges, *_chunks(times)]))
            edges, own = np.split(ranks, [len(self.edges)])
            scores = np.sort(edges).searchsorted(own, "right")
        elif self.parted_by and not self.name:
            scores = numbers % LOTS
        return Lots(scores, alike, groups)

    def _hashes(self, table: pa.Table, numbers: Integers) -> Integers:
        """The same for an entity's rows, or for copies; but not for rows equal by chance."""
        if not self.used:
            return rehashed(numbers, 0)
        columns = table.select(self.used).columns
        hashes = row_hashes(columns, len(table), 0)
        if self.by_group:
            return hashes
        found, places = distinct(pa.array(hashes))
        by_chance = len(found) < len(table) and not count_copies(columns, len(table))
        return np.where(are_common(places) | by_chance, rehashed(hashes, numbers), hashes)

    def note(self, groups: Groups) -> str:
        if not self.name:
            return lacking_note(self.parted_by) if self.parted_by else ""
        if self.by_group:
            return group_note(self.name, f"{'about ' * (not groups.is_exact)}{groups.count:,}")
        return "" if self.edges is None else time_note(self.name)


def _chunks(values: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return values.chunks if isinstance(values, pa.ChunkedArray) else [values]
