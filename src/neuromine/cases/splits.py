"""Shuffle and split rows by what they hold, so that the order they arrive in changes nothing."""

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuromine.cases.values import (
    Values,
    as_numbers,
    distinct,
    exceeds_floats,
    kind_of,
    unpacked,
)
from neuromine.kernels.hashing import fold_in, fold_in_numbers
from neuromine.network.layers import Floats, Integers


def _ranks(values: Values) -> Floats:
    """Each value's place among the distinct ones. "FALSE" and "TRUE" get a Boolean's 0 and 1."""
    found, rows = distinct(values)
    ranks = np.empty(len(found))
    ranks[pc.sort_indices(found).to_numpy()] = np.arange(len(found))
    ranks[found.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return ranks[rows]


def _hashes(columns: Iterable[Values], n_rows: int, seed: int) -> Integers:
    """64 bits per row that follow its values and not their types: 3 and 3.0 get the same."""
    hashes = np.ones(n_rows, np.int64)
    for values in map(unpacked, columns):
        kind = kind_of(values.type)
        if kind != "other":
            ranked = kind == "text" or exceeds_floats(values)
            numbers = (_ranks(values) if ranked else as_numbers(values)).view()
            numbers.flags.writeable = False  # Arrow's are not, and each kind would be compiled
            fold_in_numbers(hashes, numbers)
    fold_in(hashes, np.zeros(n_rows, np.int64))
    fold_in(hashes, np.full(n_rows, seed, np.int64))
    return hashes


def shuffled(columns: Iterable[Values], n_rows: int, seed: int) -> Integers:
    """Row numbers in a random order that depends only on the seed and the rows' values."""
    hashes = _hashes(columns, n_rows, seed)
    order = np.argsort(hashes)
    hashes = hashes[order]
    copy_number = _rank_in_runs(hashes)
    if not copy_number.any():
        return order
    # Copies of a row are rows in their own right: scatter them, or they would share every fate.
    fold_in(hashes, copy_number)
    return order[np.argsort(hashes)]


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


def whole_groups(values: Values, share: float, seed: int) -> NDArray[np.bool_]:
    """All the rows of some entities, chosen at random until they come nearest to the share."""
    _, entity, sizes = np.unique(
        _hashes([values], len(values), seed), return_inverse=True, return_counts=True
    )
    n_held = 1 + np.abs(np.cumsum(sizes) - share * len(values)).argmin()
    held: NDArray[np.bool_] = entity < min(n_held, len(sizes) - 1)
    return held
