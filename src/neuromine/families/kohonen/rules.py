"""The two ways in which a map learns from rows. h = exp(-d² / 2 radius²), with d on the grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuromine.families.kohonen.grid import Grid
from neuromine.families.prototypes import Singles, nearest
from neuromine.kernels.centroids import add_to_clusters
from neuromine.kernels.maps import UNITS_PER_BLOCK, present_cases
from neuromine.network.layers import Floats, Integers
from neuromine.network.layout import aligned_zeros, rounded_up

# The units that fill up the last block lie this far from the data, and so never win.
_FAR = 1e15
_LEAST_PULL = 1e-200


class Hits(NamedTuple):
    """For each unit, of the rows that it wins."""

    sums: Floats  # as `Won` has them
    counts: NDArray
    squares: NDArray  # the weighted sum of their squared distances
    furthest: Floats  # the greatest of those


class Won(NamedTuple):
    """The rows that each unit wins."""

    sums: Floats  # (units, inputs + 1): their weighted sum, then their weight
    winners: Integers
    squared_distances: Singles

    @classmethod
    def by(cls, units: Floats, inputs: Singles, weights: Floats, threads: int | None) -> "Won":
        winners, distances = nearest(inputs, units, threads)
        sums = np.zeros((len(units), inputs.shape[1] + 1))
        add_to_clusters(inputs, winners, weights, sums)
        sums[:, -1] = np.bincount(winners, weights, len(units))
        return cls(sums, winners, distances)

    def hits(self, weights: Floats) -> Hits:
        furthest = np.zeros(size := len(self.sums))
        np.maximum.at(furthest, self.winners, self.squared_distances)
        squares = np.bincount(self.winners, self.squared_distances * weights, size)
        return Hits(self.sums, np.bincount(self.winners, minlength=size), squares, furthest)


def batch_step(
    units: Floats, grid: Grid, sums: Floats, radius: float, inertia: Floats | None = None
) -> Floats:
    """w = Σ h x / Σ h. With `inertia`, each unit also counts that many times itself."""
    pulls = grid.smoothed(sums, radius)
    # A unit that no row reaches stays where it is.
    own = np.maximum(_LEAST_PULL, 0 if inertia is None else inertia[:, None])
    moved: Floats = (pulls[:, :-1] + own * units) / (pulls[:, -1:] + own)
    return moved


def online_steps(
    units: Floats, grid: Grid, inputs: Singles, order: Integers, radii: Floats, rates: Floats
) -> tuple[Floats, float]:
    """w += rate h (x - w) for each row in `order`. Also gives the sum of the winners' distances."""
    (count, depth), width = units.shape, rounded_up(len(units), UNITS_PER_BLOCK)
    padded = np.full((width, depth), _FAR)
    padded[:count] = units
    blocks = aligned_zeros((width // UNITS_PER_BLOCK, depth, UNITS_PER_BLOCK), np.float32)
    blocks[:] = padded.reshape(-1, UNITS_PER_BLOCK, depth).transpose(0, 2, 1)
    places, work = aligned_zeros((3, width), np.float32), aligned_zeros((2, width), np.float32)
    places[:2], places[2] = _FAR, np.arange(width)
    places[:2, :count] = grid.places.T
    schedule = radii.astype(np.float32), rates.astype(np.float32)
    total = present_cases(inputs, order, *schedule, blocks, places, work)
    return blocks.transpose(0, 2, 1).reshape(width, depth)[:count].astype(np.float64), total
