"""Shuffle and split rows by what they hold, so that the order they arrive in changes nothing."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuromine.cases.row_hashes import hashes_by
from neuromine.cases.values import (
    Values,
    distinct,
    kind_of,
    unpacked,
)
from neuromine.kernels.hashing import fold_in
from neuromine.network.layers import Floats, Integers

_ROWS_TO_TELL_COPIES, _ROWS_SAMPLED, _BEYOND_CHANCE = 50, 2_000, 100
_COMMON_SHARE, _TIMES_THE_USUAL = 0.02, 20


def ranked(values: Values) -> Integers:
    """Each value's place among the distinct ones, in their order. NULL is last."""
    found, rows = distinct(values)
    places = np.empty(len(found), np.int64)
    places[pc.sort_indices(found).to_numpy()] = np.arange(len(found))
    return places[rows]


def _ranks(values: Values) -> Floats:
    """With NaN for NULL. "FALSE" and "TRUE" get a Boolean's 0 and 1."""
    return np.where(np.asarray(values.is_null()), np.nan, ranked(values))


def _hashes(columns: Iterable[Values], n_rows: int, seed: int) -> Integers:
    """Text counts by its rank, so they hold only within these rows."""
    return hashes_by(_ranks, columns, n_rows, seed)


def shuffled(columns: Sequence[Values], n_rows: int, seed: int) -> Integers:
    """Row numbers in a random order that depends only on the seed and the rows' values.

    Copies of a row stay side by side, so that no split tests on a row that it trains on. But in a
    table of few columns and values, equal rows are different cases, and those are scattered. So
    are those that `are_common`.
    """
    hashes = _hashes(columns, n_rows, seed)
    order = np.argsort(hashes)
    hashes = hashes[order]
    copy_number = _rank_in_runs(hashes)
    if not copy_number.any():
        return order
    if not _are_copies(columns, order[copy_number == 0], copy_number):
        fold_in(hashes, copy_number)
    elif (common := are_common(np.cumsum(copy_number == 0) - 1)).any():
        apart = hashes[common]
        fold_in(apart, copy_number[common])
        hashes[common] = apart
    return order[np.argsort(hashes, kind="stable")]


def are_common(numbers: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which rows are repeated far more than the others, given a number from 0 that equal ones
    share. Such a row, as of a customer who bought nothing, is many cases and no copy of one."""
    counts = np.bincount(numbers)
    return counts[numbers] > max(_COMMON_SHARE * len(numbers), _TIMES_THE_USUAL * np.median(counts))


def fingerprint(columns: Sequence[Values], n_rows: int) -> str:
    """Changes if the rows do, but not with their order."""
    return f"{n_rows}:{int(_hashes(columns, n_rows, 0).sum()) % 2**64:016x}"


def count_copies(columns: Sequence[Values], n_rows: int) -> int:
    """How many rows repeat an earlier one, unless that happens by chance."""
    hashes = _hashes(columns, n_rows, 0)
    order = np.argsort(hashes)
    copy_number = _rank_in_runs(hashes[order])
    repeats = int(np.count_nonzero(copy_number))
    return repeats if repeats and _are_copies(columns, order[copy_number == 0], copy_number) else 0


def _are_copies(columns: Sequence[Values], firsts: Integers, copy_number: Integers) -> bool:
    """Whether rows are equal far more often than their columns' own repeats would make them."""
    if len(firsts) < _ROWS_TO_TELL_COPIES:
        return False
    sample, by_chance = firsts[:_ROWS_SAMPLED], 1.0
    observed = 2 * copy_number.sum() / len(copy_number) ** 2
    for values in columns:
        if kind_of(values.type) != "other":
            counts = np.bincount(distinct(values.take(sample))[1])
            by_chance *= int(counts @ (counts - 1)) / (len(sample) * (len(sample) - 1))
        if observed > _BEYOND_CHANCE * by_chance:  # more columns can only lower the chance
            return True
    return False


def _rank_in_runs(ordered: NDArray) -> Integers:
    places = np.arange(len(ordered))
    starts = np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]
    return places - np.maximum.accumulate(places * starts)


def dealt(strata: NDArray) -> Floats:
    """Spread shuffled rows evenly over 0 to 1 within each stratum.

    The rows in any range are then a stratified sample, whose share is the range's length.
    """
    _, strata, counts = np.unique(strata, return_inverse=True, return_counts=True)
    order = np.argsort(strata.astype(np.min_scalar_type(len(counts))), kind="stable")
    positions = np.empty(len(strata))
    positions[order] = (_rank_in_runs(strata[order]) + 0.5) / counts[strata[order]]
    return positions


def stratified_sample(strata: NDArray, share: float) -> NDArray[np.bool_]:
    """Which of some shuffled rows to hold out. Each stratum keeps a row for training."""
    held = dealt(strata) < share
    held[len(strata) - 1 - np.unique(strata[::-1], return_index=True)[1]] = False
    return held


def latest(values: Values, share: float) -> NDArray[np.bool_]:
    """The last rows in the order of `values`. Ties stay together, and NULL comes first."""
    ranks = pc.rank(unpacked(values), sort_keys=[("", "ascending", "at_start")], tiebreaker="min")
    held: NDArray[np.bool_] = ranks.to_numpy() > len(values) - round(share * len(values))
    return held


def dealt_by_entity(values: Values, seed: int) -> Floats:
    """As `dealt`, but the rows that share a value share a position, drawn at random."""
    _, entity, sizes = np.unique(
        _hashes([values], len(values), seed), return_inverse=True, return_counts=True
    )
    positions: Floats = ((np.cumsum(sizes) - sizes / 2) / len(values))[entity]
    return positions
