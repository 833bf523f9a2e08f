"""The scores of one target's answers, each with its interval."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from neuromine.insight import intervals
from neuromine.insight.intervals import FEWEST_GROUPS, Z95, Estimate
from neuromine.network.layers import Floats, Integers

Metrics = dict[str, float | None]
Estimates = dict[str, Estimate | None]
SMALLEST_PROBABILITY = 1e-15


def values_of(estimates: Estimates) -> Metrics:
    return {name: each and each.value for name, each in estimates.items()}


def loss_name(metrics: dict[str, Any]) -> str:
    """The score by which models are ranked."""
    return next((name for name in ("rmse", "distance") if name in metrics), "log_loss")


def class_metrics(truth: Integers, probabilities: Floats) -> Metrics:
    return values_of(class_estimates(truth, probabilities, probabilities.argmax(axis=1)))


def class_estimates(truth: Integers, probabilities: Floats, chosen: Integers) -> Estimates:
    """With more than two classes, `auc` is the mean over the classes of each against the rest.

    A class that the model does not have was given no chance at all.
    """
    n_classes, counts = probabilities.shape[1], np.bincount(truth, minlength=probabilities.shape[1])
    states = [1] if n_classes == 2 else range(n_classes)
    areas = (
        _area_under_curve(truth == state, probabilities[:, state])
        for state in states
        if 0 < counts[state] < len(truth)
    )
    return {
        "accuracy": Estimate.mean_of(1.0 * (chosen == truth)),
        "auc": mean_of(areas),
        "log_loss": Estimate.mean_of(log_losses(truth, probabilities)),
    }


def log_losses(truth: Integers, probabilities: Floats) -> Floats:
    n_classes = probabilities.shape[1]
    given = probabilities[np.arange(len(truth)), np.minimum(truth, n_classes - 1)]
    losses: Floats = -np.log(np.maximum(given * (truth < n_classes), SMALLEST_PROBABILITY))
    return losses


def _area_under_curve(positive: Any, score: Floats) -> Estimate:
    """The chance that a positive outscores a negative, a tie counting half, with DeLong's parts.

    scikit-learn's gives the same, but importing it would add a second to every command.
    """
    order = np.argsort(score)
    score, positive = score[order], positive[order]
    level = np.r_[0, np.cumsum(score[1:] != score[:-1])]
    positives, negatives = (np.bincount(level, side) for side in (positive, ~positive))
    n_positive, n_negative = positives.sum(), negatives.sum()
    beats = (negatives.cumsum() - negatives / 2) / n_negative
    beaten = 1 - (positives.cumsum() - positives / 2) / n_positive
    area = min(1.0, float((positives * beats).sum() / n_positive))
    parts = np.empty(len(score))
    parts[order] = np.where(
        positive, (beats[level] - area) / n_positive, (beaten[level] - area) / n_negative
    )
    return Estimate(area, parts)


def quantity_estimates(actual: Floats, mean: Floats, stdev: Floats) -> Estimates:
    """`coverage` is the share of rows within 1.96 stdev of the prediction: 95% is honest."""
    squared, absolute, covered = map(Estimate.mean_of, quantity_errors(actual, mean, stdev))
    variance = Estimate.mean_of((actual - actual.mean()) ** 2)
    return estimates_from_means(squared, variance, absolute, covered)


def quantity_errors(actual: Floats, mean: Floats, stdev: Floats) -> tuple[Any, Any, Any]:
    errors = np.abs(mean - actual)
    return errors**2, errors, 1.0 * (errors <= Z95 * stdev)


def estimates_from_means(
    squared: Estimate, variance: Estimate, absolute: Estimate, covered: Estimate
) -> Estimates:
    return {
        "rmse": root_of(squared),
        "mae": absolute,
        "r2": share_explained(squared, variance),
        "coverage": covered,
    }


def root_of(squared: Estimate) -> Estimate:
    """A root moves by the change in its square, over twice itself."""
    root = squared.value**0.5
    return Estimate(root, squared.parts / (2 * root or 1.0), squared.cases)


def share_explained(squared: Estimate, variance: Estimate) -> Estimate | None:
    if variance.value <= 0:
        return None
    left = squared.value / variance.value
    parts = (left * variance.parts - squared.parts) / variance.value
    return Estimate(1 - left, parts, squared.cases)


def mean_of(estimates: Iterable[Estimate | None]) -> Estimate | None:
    value, parts, count = 0.0, np.zeros(1), 0
    for each in filter(None, estimates):
        value, parts, count = value + each.value, parts + each.parts, count + 1
    return Estimate(value / count, parts / count, each.cases) if count else None


def mean_estimates(items: Sequence[Estimates]) -> Estimates:
    """The mean scores of targets that were tested on the same rows."""
    return {name: mean_of(item[name] for item in items) for name in items[0]}


def intervals_of(
    estimates: Estimates, rows: int, rarer_rows: int, groups: Integers | None
) -> dict[str, list[float] | None]:
    """`rarer_rows` counts the rows that are not of the commonest class."""

    def interval(name: str, estimate: Estimate) -> list[float] | None:
        value, noise = estimate.value, intervals.noise_of(estimate.parts, groups, estimate.cases)
        if noise.n_groups < FEWEST_GROUPS:
            return None
        if name in ("accuracy", "coverage", "unclustered"):
            return intervals.share_interval(value, noise, rows)
        if name == "auc":
            return intervals.area_interval(value, noise, rarer_rows)
        if name in ("r2", "explained"):
            return [1 - end for end in reversed(intervals.loss_interval(1 - value, noise))]
        return intervals.loss_interval(value, noise)

    return {name: each and interval(name, each) for name, each in estimates.items()}


def paired_margin(ours: Estimates, theirs: Estimates, groups: Integers | None) -> float | None:
    """How far two losses on the same rows could lie apart by luck; None if that cannot be told."""
    own, other = ours[loss_name(ours)], theirs[loss_name(ours)]
    assert own is not None and other is not None
    noise = intervals.noise_of(own.parts - other.parts, groups, own.cases)
    return noise.margin if noise.n_groups > 1 else None
