"""Scores from the sums that training in SQL leaves in `neuromine_tallies`.

The tested rows are dealt into lots, with dependent rows together, and the spread between lots gives
the intervals. Each measure counts `cases` by `x` and `y`, and has up to three sums.

| measure   | x       | y         | a            | b                  | c                  |
|-----------|---------|-----------|--------------|--------------------|--------------------|
| matrix    | actual  | predicted |              |                    |                    |
| lots      | lot     | actual    | right        | log loss           |                    |
| pairs     | lot     | a class   | rows of it   | others below those | it above others    |
| ranks     | a range | a class   | rows of it   | probability        | least probability  |
| errors    | lot     | covered   | error²       | absolute error     |                    |
| truths    | lot     | covered   | truth²       | absolute truth     | truth              |
| scatter   | column  | row       |              |                    |                    |
| residuals | column  | row       | their reach  |                    |                    |

Quantities are scaled as the network sees them, so that no skill means an answer of 0 ± 1.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neuromine.cases.columns import NumberCoding, StateCoding, from_tagged
from neuromine.insight import metrics
from neuromine.insight.curves import GRID, Density, ranking_at
from neuromine.insight.intervals import Estimate
from neuromine.insight.scores import (
    NETWORK,
    NO_SKILL,
    Scores,
    charted,
    class_of_interest,
)
from neuromine.network.layers import Floats

Row = Mapping[str, Any]


class _Tallies:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows

    def __call__(self, measure: str, width: int = 0) -> Floats:
        """cases, a, b and c, each as (x, y), for the values of x that occur."""
        rows = [row for row in self._rows if row["measure"] == measure]
        places = np.unique([row["x"] for row in rows], return_inverse=True)[1]
        found = np.zeros((4, places.max() + 1, max(width, *(row["y"] + 1 for row in rows))))
        for place, row in zip(places, rows, strict=True):
            found[:, place, row["y"]] = [row[part] for part in ("cases", "a", "b", "c")]
        return found

    def cells(self, measure: str) -> list[list[int]]:
        return sorted([r["x"], r["y"], r["cases"]] for r in self._rows if r["measure"] == measure)


def tallied_scores(targets: Sequence[tuple[str, Row]], rows: Sequence[Row]) -> dict[str, Scores]:
    """`targets` has each one's name and tagged coding."""
    scores = {}
    for number, (name, tagged) in enumerate(targets, 1):
        if own := [row for row in rows if row["target"] == number]:
            coding = from_tagged("coding", dict(tagged))
            score = _of_quantity if isinstance(coding, NumberCoding) else _of_classes
            scores[name] = score(coding, _Tallies(own))
    return scores


def _of_classes(coding: StateCoding, tallies: _Tallies) -> Scores:
    by_class, right, loss, _ = tallies("lots", len(coding.states))
    cases, counts = by_class.sum(axis=1), by_class.sum(axis=0)
    shares = np.r_[np.array(coding.counts) / sum(coding.counts), metrics.SMALLEST_PROBABILITY]
    told_apart = [i for i in range(len(coding.states)) if 0 < counts[i] < cases.sum()]
    pairs = tallies("pairs", len(coding.states))
    # Of two classes only the second is ranked, as in `class_estimates`.
    ranked = [state for state in told_apart if state or len(coding.states) > 2]
    area = metrics.mean_of(area_by_lot(*pairs[:, :, state]) for state in ranked)
    ours = {
        "accuracy": Estimate.by_lot(right.sum(axis=1), cases),
        "auc": area,
        "log_loss": Estimate.by_lot(loss.sum(axis=1), cases),
    }
    theirs = {
        "accuracy": Estimate.by_lot(by_class[:, shares.argmax()], cases),
        "auc": area and Estimate(0.5, 0 * cases),
        "log_loss": Estimate.by_lot(-by_class @ np.log(shares[: len(counts)]), cases),
    }
    scores = Scores.of({NETWORK: ours, NO_SKILL: theirs}, int(cases.sum()), counts=counts)
    classes = [*map(str, coding.states)]
    matrix = np.zeros((len(classes) + 1,) * 2, int)
    for actual, predicted, count in tallies.cells("matrix"):
        matrix[actual, predicted] = count
    focus = class_of_interest(coding) if len(coding.states) == 2 else None
    ranks, rankings = tallies("ranks"), {}
    for i in charted(classes, counts, cases.sum(), focus):
        rows, hits, total, least = ranks[:, ranks[0, :, i] > 0, i]
        ranking = ranking_at(least, rows.cumsum(dtype=int), hits.cumsum(dtype=int), total.cumsum())
        rankings[classes[i]] = {NETWORK: ranking}
    return replace(scores.with_matrix(coding, matrix), focus=focus, rankings=rankings)


def area_by_lot(cases: Floats, positives: Floats, beats: Floats, beaten: Floats) -> Estimate:
    """DeLong's parts, added up within each lot."""
    negatives = cases - positives
    of_positives = Estimate.by_lot(beats / negatives.sum(), positives)
    of_negatives = Estimate.by_lot(beaten / positives.sum(), negatives)
    return Estimate(min(1.0, of_positives.value), of_positives.parts + of_negatives.parts, cases)


def quantity_by_lot(
    cases: Floats, totals: Floats, squares: Floats, errors: Mapping[str, Sequence[Floats]]
) -> Scores:
    """From each lot's sums: of the truths less a constant, and their squares; and for each model,
    of its `quantity_errors`."""
    mean = totals.sum() / cases.sum()
    deviations = squares - 2 * mean * totals + cases * mean**2
    # Rounding must not give a spread to rows that all have one answer.
    variance = Estimate.by_lot(deviations * (deviations.sum() > 1e-12 * squares.sum()), cases)
    everyone = {}
    for who, own in errors.items():
        squared, absolute, covered = (Estimate.by_lot(each, cases) for each in own)
        everyone[who] = metrics.estimates_from_means(squared, variance, absolute, covered)
    return Scores.of(everyone, int(cases.sum()))


def _of_quantity(coding: NumberCoding, tallies: _Tallies) -> Scores:
    truths, scale = tallies("truths", 2), coding.scale
    cases, squares, _, totals = truths.sum(axis=2)
    errors = {
        who: (own[1].sum(axis=1) * scale**2, own[2].sum(axis=1) * scale, own[0, :, 1])
        for who, own in ((NETWORK, tallies("errors", 2)), (NO_SKILL, truths))
    }
    scores = quantity_by_lot(cases, totals * scale, squares * scale**2, errors)
    span, reach = grid_span(coding), scale * float(tallies("residuals")[1].max())
    densities = {
        "scatter": Density(x=span, y=span, size=GRID, cells=tallies.cells("scatter")),
        "residuals": Density(
            x=span, y=[-reach, reach], size=GRID, cells=tallies.cells("residuals")
        ),
    }
    return replace(scores, densities=densities)


def grid_span(coding: NumberCoding) -> list[float]:
    return [coding.low, coding.high if coding.high > coding.low else coding.low + coding.scale]
