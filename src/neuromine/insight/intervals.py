"""How far a score could move by the luck of the rows, 19 times in 20.

Every score is, to first order, its true value plus a sum of one part per row. The variance of that
sum is taken over whole groups of rows, so that it holds when a group's rows resemble each other.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuromine.network.layers import Floats, Integers

Z95 = 1.96
# Student's 97.5th percentile is nearly linear in 1 / degrees of freedom, and SciPy is slow to load.
_STUDENT = {math.inf: Z95, 10: 2.228, 5: 2.571, 3: 3.182, 2: 4.303, 1.5: 6.017, 1: 12.706}
# Losses are skewed, and a few groups tend to lack the tail that would show it. In simulations,
# a whole degree of freedom for each leaves the intervals too narrow.
_FREEDOM_PER_GROUP = 2 / 3
FEWEST_GROUPS = 5  # with fewer, an interval that held would span nearly every value
_LARGEST_EXPONENT = 50.0


class Estimate(NamedTuple):
    """A score, and each row's part in its error; or each lot's, with the `cases` that it holds.
    The parts add up to 0."""

    value: float
    parts: Floats
    cases: Floats | None = None

    @classmethod
    def mean_of(cls, values: NDArray) -> "Estimate":
        mean = float(values.mean())
        return cls(mean, (values - mean) / len(values))

    @classmethod
    def by_lot(cls, totals: Floats, cases: Floats) -> "Estimate":
        """The mean of rows of which only each lot's total is known. It has a part for each lot."""
        mean = float(totals.sum() / cases.sum())
        return cls(mean, (totals - mean * cases) / cases.sum(), cases)


class Noise(NamedTuple):
    """A standard error, the multiple of it that makes 95%, and how many groups it came from."""

    error: float
    multiple: float
    n_groups: int

    @property
    def margin(self) -> float:
        return self.error * self.multiple


def jackknifed(sums: NDArray, sizes: NDArray) -> tuple[Floats, float]:
    """From two or more groups' parts and rows: terms whose squares add up to the jackknife's
    variance, and how many equal groups these are worth.

    A large group pulls the score towards itself, so its own part understates it.
    """
    shares = sizes / sizes.sum()
    return sums / (1 - shares) * math.sqrt(1 - 1 / len(sums)), float(1 / (shares**2).sum())


def noise_of(parts: Floats, groups: Integers | None, cases: Floats | None = None) -> Noise:
    """`parts` go by row or, given the `cases` in each, by lot.

    When a few groups carry most of the variance it is ill known, so the degrees of freedom are
    Satterthwaite's.
    """
    sums: NDArray = parts
    sizes: NDArray = np.ones(len(parts)) if cases is None else cases
    if groups is not None:
        sums, sizes = np.bincount(groups, sums), np.bincount(groups, sizes)
    sums, sizes = sums[sizes > 0], sizes[sizes > 0]
    largest, count = float(np.abs(sums).max()), len(sums)
    if count < 2 or not largest:
        return Noise(0.0, Z95, count)
    terms, worth = jackknifed(sums / largest, sizes)
    squares = terms**2
    seen = 2 * count * squares.mean() ** 2 / max(squares.var(), 1e-12)
    freedom = min(seen, _FREEDOM_PER_GROUP * (worth - 1))
    multiple = np.interp(1 / freedom, [1 / each for each in _STUDENT], [*_STUDENT.values()])
    return Noise(largest * math.sqrt(squares.sum()), float(multiple), count)


def wilson(share: float, rows: float, multiple: float = Z95) -> list[float]:
    pull = multiple**2 / rows
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    ends = [(share + pull / 2 + side * half) / (1 + pull) for side in (-1, 1)]
    return [max(0.0, min(ends[0], share)), min(1.0, max(ends[1], share))]


def effective_rows(share: float, noise: Noise) -> float:
    """How many independent rows would know a share as well, allowing for a scarcity of groups."""
    if not noise.error or not 0 < share < 1:
        return noise.n_groups
    return share * (1 - share) / noise.error**2 * (Z95 / noise.multiple) ** 2


def share_interval(share: float, noise: Noise, rows: int) -> list[float]:
    """Wilson's, which for groups goes by their effective rows (Korn and Graubard)."""
    return wilson(
        share, rows if noise.n_groups == rows else min(rows, effective_rows(share, noise))
    )


def area_interval(area: float, noise: Noise, rarer_rows: int) -> list[float]:
    """DeLong's variance, on the logit scale. A perfect area has none, so the rarer class's rows
    bound it."""
    if not 0 < area < 1:
        return wilson(area, min(rarer_rows, noise.n_groups))
    spread = math.exp(min(_LARGEST_EXPONENT, noise.margin / (area * (1 - area))))
    return [area / (area + (1 - area) * factor) for factor in (spread, 1 / spread)]


def loss_interval(loss: float, noise: Noise) -> list[float]:
    """On the log scale, since a loss is positive and skewed."""
    spread = math.exp(min(_LARGEST_EXPONENT, noise.margin / loss)) if loss > 0 else 1.0
    return [loss / spread, loss * spread]
