"""Where to cut numbers into buckets."""

import math
from itertools import pairwise

import numpy as np

from neuromine.cases.values import Kind, value_text
from neuromine.network.layers import Floats, Integers

_CANDIDATE_CUTS = 250
# Automatic takes clusters if they are this much tighter than equal areas, and none is this small.
_TIGHTER, _SMALLEST_CLUSTER = 0.5, 0.02


def bucket_edges(ordered: Floats, method: str, count: int) -> list[float]:
    """Up to `count` - 1 edges for sorted numbers. No bucket is empty, and ties stay together."""
    starts = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
    if method == "magnitude" and len(starts):
        even = np.linspace(ordered[0], ordered[-1], count + 1)[1:-1]
        _, first = np.unique(np.searchsorted(ordered, even), return_index=True)
        return [float(edge) for edge in even[first] if edge > ordered[0]]
    cuts = starts
    if len(starts) >= count:
        cuts = _equal_areas(starts, len(ordered), count)
        if method != "equal-areas":
            scatter = _Scatter(ordered)
            clusters = _clusters(ordered, starts, count, scatter)
            smallest = np.diff(np.r_[0, clusters, len(ordered)]).min() / len(ordered)
            tight = scatter.within(clusters) < _TIGHTER * scatter.within(cuts)
            if method == "clusters" or (tight and smallest >= _SMALLEST_CLUSTER):
                cuts = clusters
    return edges_between(ordered[cuts - 1], ordered[cuts])


def _equal_areas(starts: Integers, n_rows: int, count: int) -> Integers:
    """Each bucket takes its share of the rows that are left, so a heavy tie costs no buckets."""
    cuts = [0]
    for left in range(count, 1, -1):
        later = starts[np.searchsorted(starts, cuts[-1], "right") : len(starts) - left + 2]
        cuts.append(later[np.abs(later - cuts[-1] - (n_rows - cuts[-1]) / left).argmin()])
    return np.array(cuts[1:])


class _Scatter:
    """The sum of squares about the mean of any run of sorted numbers, from running sums."""

    def __init__(self, ordered: Floats) -> None:
        scaled = (ordered - np.median(ordered)) / np.ptp(ordered)
        self._sums, self._squares = (np.r_[0, np.cumsum(scaled**power)] for power in (1, 2))

    def __call__(self, start: Integers, stop: Integers) -> Floats:
        total = self._sums[stop] - self._sums[start]
        own = self._squares[stop] - self._squares[start] - total**2 / np.maximum(stop - start, 1)
        return np.where(stop > start, own, np.inf)

    def within(self, cuts: Integers) -> float:
        return float(self(np.r_[0, cuts], np.r_[cuts, len(self._sums) - 1]).sum())


def _clusters(ordered: Floats, starts: Integers, count: int, scatter: _Scatter) -> Integers:
    """k-means in one dimension, solved exactly over the widest gaps and an even spread of cuts."""
    widest = starts[np.argsort(ordered[starts - 1] - ordered[starts])[:_CANDIDATE_CUTS]]
    spread = starts[np.linspace(0, len(starts) - 1, _CANDIDATE_CUTS).astype(np.int64)]
    ends = np.r_[0, np.union1d(widest, spread), len(ordered)]
    cost = scatter(ends[:, None], ends[None, :])
    best, choices = cost[0], []
    for _ in range(count - 1):
        totals = best[:, None] + cost
        best = totals.min(axis=0)
        choices.append(totals.argmin(axis=0))
    path = [len(ends) - 1]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return ends[path[:0:-1]]


def edges_between(lower: Floats, upper: Floats) -> list[float]:
    return [_roundest(float(a), float(b)) for a, b in zip(lower, upper, strict=True)]


def _roundest(below: float, top: float) -> float:
    """The number of fewest digits above `below` and up to `top`.

    It keeps clear of `below`, which may be a 32-bit float that stands for a rounder number.
    """
    clear = below + min(1e-6 * abs(below), (top - below) / 2)
    first = -math.floor(math.log10(max(abs(below), abs(top)))) - 1
    for digits in range(first, first + 16):
        for candidate in (round((below + top) / 2, digits), round(top, digits)):
            if clear < candidate <= top:
                return candidate + 0.0
    return top


def bucket_names(edges: list[float], kind: Kind) -> list[str]:
    texts = [value_text(edge, kind) for edge in edges]
    if len(set(texts)) < len(texts):
        texts = list(map(repr, edges))
    between = [f"{low} - {high}" for low, high in pairwise(texts)]
    return [f"< {texts[0]}", *between, f">= {texts[-1]}"] if texts else ["any"]
