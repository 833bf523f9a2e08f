"""How much one column alone says about a target, and the choice of the strongest inputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from neuromine.cases.roles import Assigned, Roles
from neuromine.cases.values import Values, as_numbers, distinct, has_value, is_null
from neuromine.network.layers import Floats, Integers
from neuromine.threads import map_on_threads

ROWS_FOR_STRENGTH = 30_000
_BINS = (4, 16, 64, 512)
# A bin's average starts as this many rows of the overall one.
_PRIOR_ROWS = 1.0


def ranks(numbers: Floats) -> Floats:
    """Each number's share of those below it, ties counting half. NaN stays NaN."""
    known, shares = ~np.isnan(numbers), np.full(len(numbers), np.nan)
    _, places, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    shares[known] = ((np.cumsum(counts) - counts / 2) / max(1, known.sum()))[places]
    return shares


def groupings(values: Values, column: Assigned) -> list[Integers]:
    """Ways to put like rows together: by state, or by coarser and finer ranges."""
    if column.use.content == "existence-only":
        return [is_null(values).astype(np.int64)]
    if not column.is_quantity:
        return [is_null(values).astype(np.int64), distinct(values)[1].astype(np.int64)]
    shares = ranks(as_numbers(values))
    return [np.nan_to_num(shares * bins, nan=bins).astype(np.int64) for bins in _BINS]


class Strength:
    """The share of a target's variance that a column explains, each row being predicted from the
    others like it. Classes count as a 0 or 1 each, and a quantity by its rank."""

    def __init__(self, values: Values, target: Assigned) -> None:
        by_existence = target.use.content == "existence-only"
        self._known = np.ones(len(values), bool) if by_existence else has_value(values)
        values = values.filter(self._known)
        if target.is_quantity:
            self._class = np.zeros(len(values), np.int64)
            self._y = ranks(as_numbers(values))
        else:
            self._class, self._y = groupings(values, target)[-1], np.ones(len(values))
        self._means = np.bincount(self._class, self._y) / max(1, len(values))
        self._total = self._y @ self._y - len(values) * self._means @ self._means

    def __call__(self, groupings: Sequence[Integers]) -> float:
        """Below zero, the column does more harm than good."""
        if self._total <= 1e-9:
            return 0.0
        return float(1 - min(self._error(bins[self._known]) for bins in groupings) / self._total)

    def _error(self, bins: Integers) -> float:
        """Σ |y - (S - y) / m|², where S is the sum of the row's bin with the prior, and m is the
        count of the rest. Only the cells that hold rows are visited."""
        y, means, width = self._y, self._means, len(self._means)
        cells, cell = distinct(pa.array(bins * width + self._class))
        cell_bin, cell_class = np.divmod(cells.to_numpy(), width)
        prior = _PRIOR_ROWS * means[cell_class]
        sums = np.bincount(cell, y) + prior
        squares = np.bincount(cell_bin, sums**2 - prior**2) + _PRIOR_ROWS**2 * means @ means
        m = np.bincount(bins)[bins] - 1 + _PRIOR_ROWS
        own = (m + 1) * y
        return float(((own**2 - 2 * own * sums[cell] + squares[bins]) / m**2).sum())


def strongest_inputs(
    table: pa.Table,
    assigned: Sequence[Assigned],
    roles: Roles,
    most: int,
    threads: int | None = None,
) -> list[Assigned]:
    """Past `most` inputs, the weakest are ignored. `table` is in shuffled order."""
    inputs = [each for each in assigned if each.column.role == "input"]
    if len(inputs) <= most:
        return list(assigned)
    sample = table[:ROWS_FOR_STRENGTH]
    targets = [Strength(sample[t.column.name], t) for t in assigned if t.column.role == "target"]

    def weakness(each: Assigned) -> tuple[bool, bool, float]:
        own = groupings(sample[each.column.name], each)
        asked = roles.insists_on(each.column.name)
        constant = not np.ptp(own[-1])
        return constant, not asked, -max((t(own) for t in targets), default=0.0)

    scores = map_on_threads(weakness, inputs, threads)
    weak = {
        inputs[i].column.name for i in sorted(range(len(inputs)), key=scores.__getitem__)[most:]
    }
    reason = f"not among the {most:,} strongest inputs; see max_inputs"
    return [
        Assigned(replace(column, role="ignored", reason=reason), use)
        if column.name in weak
        else Assigned(column, use)
        for column, use in assigned
    ]
