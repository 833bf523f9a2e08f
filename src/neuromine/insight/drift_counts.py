"""What drift is judged from: for each input, how many new rows fall in each of a few cells.

A state is a cell. A number's cells are NULL, then in turn below, at and above each of the edges.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.binding import StateNumbers
from neuromine.cases.columns import BucketCoding, Column, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.cases.values import LARGEST_NUMBER, as_numbers
from neuromine.insight.dependence import LOTS
from neuromine.insight.histograms import Histogram, narrowed
from neuromine.insight.intervals import Estimate, effective_rows, noise_of
from neuromine.network.layers import Floats, Integers

_MEDIAN_BINS = 4096


class Counted(NamedTuple):
    """`totals` has the rows in each cell. `worth` says what one counts for, given two masks over
    the cells: those that say yes to a question, and those that it is asked of."""

    column: Column
    totals: Integers
    worth: Callable[[Any, Any], float]
    median: Callable[[], float | None]


def _cells(
    encoder: Encoder, kept: Mapping[str, Any], table: pa.Table
) -> Iterator[tuple[Column, Integers, int, Floats]]:
    """Each input that can be judged, each row's cell, how many cells it has, and its numbers."""
    for column, values in zip(encoder.flagged_columns, encoder.bind(table), strict=True):
        if summary := kept.get(column.name):
            numbers, cells = as_numbers(values), np.ones(len(table), np.int8)
            for edge in summary["edges"]:
                cells += numbers >= edge
                cells += numbers > edge
            cells[np.isnan(numbers)] = 0
            yield column, cells.astype(np.int64), 2 * len(summary["edges"]) + 2, numbers
        elif not column.reads_numbers:
            coding = column.coding
            assert isinstance(coding, StateCoding) and not isinstance(coding, BucketCoding)
            places = StateNumbers(column, coding)(values)[0].astype(np.int64)
            yield column, places, len(coding.counts) + 1, np.zeros(0)


def _worth(yes: Any, asked: Any, n_groups: int = 0) -> float:
    """From the counts in each group or, given how many groups there are, in each lot."""
    share = Estimate.by_lot(yes[asked > 0], asked[asked > 0])
    noise = noise_of(share.parts, None, share.cases)
    rows = effective_rows(share.value, noise._replace(n_groups=max(n_groups, noise.n_groups)))
    return min(1.0, rows / float(asked.sum()))


def counted(
    encoder: Encoder, kept: Mapping[str, Any], table: pa.Table, groups: Integers | None
) -> Iterator[Counted]:
    def one(column: Column, cells: Integers, size: int, numbers: Floats) -> Counted:
        def worth(yes: Any, asked: Any) -> float:
            if groups is None:
                return 1.0
            return _worth(np.bincount(groups, yes[cells]), np.bincount(groups, asked[cells]))

        def median() -> float | None:
            rising = np.sort(numbers[np.isfinite(numbers)])
            return float(rising[len(rising) // 2]) if len(rising) else None

        return Counted(column, np.bincount(cells, None, size), worth, median)

    return (one(*each) for each in _cells(encoder, kept, table))


def cell_sums(
    encoder: Encoder, kept: Mapping[str, Any], table: pa.Table, lots: Integers
) -> dict[str, dict[str, Any]]:
    """What one batch adds, by input."""
    sums: dict[str, dict[str, Any]] = {}
    for column, cells, size, numbers in _cells(encoder, kept, table):
        counts = np.bincount(lots * size + cells, None, LOTS * size).reshape(LOTS, size)
        sums[column.name] = {"counts": narrowed(counts)}
        if len(finite := numbers[np.isfinite(numbers)].clip(-LARGEST_NUMBER, LARGEST_NUMBER)):
            sums[column.name]["numbers"] = Histogram.of_numbers(finite, _MEDIAN_BINS)
    return sums


def summed(encoder: Encoder, sums: Mapping[str, Any], n_groups: int | None) -> Iterator[Counted]:
    """From the total of some `cell_sums`. Without `n_groups`, the rows are independent."""

    def one(column: Column) -> Counted:
        counts, numbers = sums[column.name]["counts"].astype(int), sums[column.name].get("numbers")

        def worth(yes: Any, asked: Any) -> float:
            return _worth(counts @ yes, counts @ asked, n_groups) if n_groups else 1.0

        def median() -> float | None:
            if numbers is None:
                return None
            means, rows = numbers.means()
            return float(means[rows.cumsum().searchsorted(rows.sum() // 2 + 1)])

        return Counted(column, counts.sum(axis=0), worth, median)

    return (one(column) for column in encoder.flagged_columns if column.name in sums)
