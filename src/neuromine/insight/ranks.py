"""One class against the rest, in histograms of its probability: its AUC and its curves.

A key is the bits of the lesser of p and 1 - p, counted outward from a half. That is a logit made of
straight pieces, which tells 1e-300 from 1e-299 and 1 - 1e-15 from 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromine.insight.curves import Ranking, ranking_at
from neuromine.insight.histograms import Axis, Histogram, gathered, narrowed
from neuromine.insight.intervals import Estimate
from neuromine.insight.tallies import area_by_lot
from neuromine.network.layers import Floats, Integers

_HALF = int(np.float64(0.5).view(np.int64))
# A row's lot and its answer ride in the key's last bits, so that one plain sort orders all three.
_TAG_BITS = 9
_NARROWEST = 64  # the mean keys of a narrower bin differ by little more than their rounding


def _probabilities(keys: Integers) -> Floats:
    lesser = (_HALF - (np.abs(keys).clip(0, _HALF >> _TAG_BITS) << _TAG_BITS)).view(np.float64)
    return np.where(keys > 0, 1 - lesser, lesser)


@dataclass(frozen=True)
class Ranks:
    """`fine` has rows, hits, and the sum of the keys of each. `by_lot` has fewer bins, and counts
    by lot and by whether a row is a hit."""

    fine: Histogram
    by_lot: Histogram | None

    @classmethod
    def of(
        cls, hit: Any, probability: Floats, bins: int, lots: tuple[Integers, int, int] | None
    ) -> "Ranks":
        """`lots` has each row's, how many there are, and their bins. It serves the interval."""
        probability = probability.astype(np.float64).clip(0, 1)
        keys = _HALF - np.abs(np.minimum(probability, 1 - probability)).view(np.int64)
        keys *= 2 * (probability > 0.5).view(np.int8) - 1
        keys &= -1 << _TAG_BITS
        keys |= hit if lots is None else 2 * lots[0] + hit
        keys.sort()
        tags = keys & ((1 << _TAG_BITS) - 1)
        keys >>= _TAG_BITS
        axis, starts = Axis.over(keys, bins)
        hits, size = keys[(tags & 1) == 1], len(starts)
        rows, places = np.diff(starts, append=len(keys)), axis.places(hits)
        sums = rows, np.bincount(places, None, size)
        totals = np.add.reduceat(keys.astype(float), starts), np.bincount(places, hits, size)
        fine = Histogram((axis,), np.array([*sums, *totals]).T)
        if lots is None:
            return cls(fine, None)
        coarse, firsts = Axis.over(axis.bins, lots[2], axis.shift)
        width, size = 2 * lots[1], len(firsts)
        tags += np.repeat(np.arange(size) * width, np.add.reduceat(rows, firsts))
        counts = np.bincount(tags, None, size * width).reshape(size, -1, 2)
        return cls(fine, Histogram((coarse,), narrowed(counts)))

    def __add__(self, other: "Ranks") -> "Ranks":
        return Ranks(
            self.fine + other.fine, self.by_lot and other.by_lot and self.by_lot + other.by_lot
        )

    @property
    def hits(self) -> int:
        return int(self.fine.sums[:, 1].sum())

    def area(self) -> Estimate | None:
        """Within a bin, a hit outscores a miss by as much as their mean keys lie apart."""
        [axis], (rows, hits, keys, hit_keys) = self.fine.axes, self.fine.sums.T
        misses = rows - hits
        if not hits.any() or not misses.any():
            return None
        apart = hit_keys / hits.clip(1) - (keys - hit_keys) / misses.clip(1)
        lost = 0.5 - (apart / 2.0**axis.shift).clip(-0.5, 0.5) * (1 << axis.shift >= _NARROWEST)
        beats = misses.cumsum() - misses * lost
        beaten = hits.sum() - hits.cumsum() + hits * (1 - lost)
        area = min(1.0, float(hits @ beats / hits.sum() / misses.sum()))
        if self.by_lot is None:
            return Estimate(area, np.zeros(1))
        return self._with_parts(np.c_[misses, hits], np.c_[beaten, beats], area)

    def _with_parts(self, counts: Floats, pairs: Floats, area: float) -> Estimate:
        """Both are (bins, 2), for misses and hits. The lots' wide bins hide some of the spread
        between rows, and the fine bins say how much."""
        assert self.by_lot
        [fine], [coarse], by_lot = self.fine.axes, self.by_lot.axes, self.by_lot.sums.astype(float)
        by_lot = by_lot[:, by_lot.any(axis=(0, 2))]
        wide_counts, expected = by_lot.sum(axis=1), area * counts.sum(axis=0)[::-1]
        places = coarse.places(fine.bins, fine.shift)
        wide_pairs = gathered(counts * pairs, places, len(coarse.bins)) / wide_counts.clip(1)
        whole = (counts * (pairs - expected) ** 2).sum()
        seen = (wide_counts * (wide_pairs - expected) ** 2).sum()
        beaten, beats = np.einsum("bls,bs->sl", by_lot, wide_pairs)
        found = area_by_lot(by_lot.sum(axis=(0, 2)), by_lot[:, :, 1].sum(axis=0), beats, beaten)
        widening = (whole / seen) ** 0.5 if seen > 1e-12 * whole else 1.0
        return Estimate(area, found.parts * widening, found.cases)

    def ranking(self) -> Ranking:
        rows, hits, keys, _ = self.fine.sums[::-1].T
        least = _probabilities(self.fine.axes[0].edges[0][::-1])
        total = rows * _probabilities((keys / rows).round().astype(np.int64))
        return ranking_at(least, rows.cumsum(dtype=int), hits.cumsum(dtype=int), total.cumsum())
