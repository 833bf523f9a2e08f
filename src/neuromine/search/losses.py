"""One number by which models are ranked, and how far luck could move the gap between two."""

from collections.abc import Sequence
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.encoder import Encoder
from neuromine.cases.splits import shuffled
from neuromine.errors import NeuromineError
from neuromine.insight.accuracy import Rival, answered, trials
from neuromine.insight.accuracy_text import metric_heading
from neuromine.insight.clusters.membership import UNCLUSTERED, Membership
from neuromine.insight.dependence import INDEPENDENT, dependence
from neuromine.insight.intervals import Estimate, Noise, noise_of
from neuromine.insight.metrics import loss_name, root_of
from neuromine.insight.scores import NETWORK, Trial
from neuromine.model import Answer, Model, Quantity
from neuromine.network.layers import Floats, Integers
from neuromine.search.aims import Aim

_ROWS_FOR_SILHOUETTES, _SMALLEST = 1_500, 1e-12


class Loss(NamedTuple):
    """`parts` has each row's part in the error of `value`, and `groups` which rows go together."""

    measure: str
    value: float
    parts: Floats
    groups: Integers

    def noise(self, other: "Loss") -> Noise:
        """Of the difference from another on the same rows."""
        return noise_of(self.parts - other.parts, self.groups)

    def gain(self, other: "Loss") -> float:
        """The share by which it is lower."""
        return 1 - self.value / other.value if other.value else 0.0


def prediction_loss(
    model: Model,
    table: pa.Table,
    group_by: str | None = None,
    order_by: str | None = None,
    aim: Aim | None = None,
    answerer: Rival | None = None,
) -> Loss:
    """Of several targets, the geometric mean, so that no unit weighs more.

    An `answerer` gives the model's answers, if they are not simply those for each row.
    """
    aim = aim or Aim()
    values, names, shares = [], [], np.zeros(len(table))
    others = {NETWORK: answerer} if answerer else {}
    each = zip(trials(model, table, others, INDEPENDENT), answered(model, table), strict=True)
    for (_, trial, answers), (*_, known) in each:
        weights = np.ones(known.sum()) if aim.weights is None else aim.weights[known]
        name, estimate = _loss_of(trial, answers[NETWORK], aim, weights)
        names.append(name)
        values.append(max(estimate.value, _SMALLEST))
        shares[known] += estimate.parts / values[-1]
    if not values:
        raise NeuromineError("No tested row has a target.")
    value = geometric_mean(values) if len(values) > 1 else values[0]
    groups = dependence(table, (), group_by, order_by).groups if group_by or order_by else None
    return Loss(
        "weighted " * (aim.weights is not None) + (names[0] if len(names) == 1 else "mean loss"),
        value,
        shares * value / len(values),
        np.arange(len(table)) if groups is None else groups,
    )


def _loss_of(
    trial: Trial, answers: Sequence[Answer], aim: Aim, weights: Floats
) -> tuple[str, Estimate]:
    """Log loss, RMSE, or the error that was set for a quantity."""
    estimates = trial.estimates(answers)
    name = loss_name(estimates)
    usual, answer = estimates[name], answers[0]
    assert usual
    if isinstance(answer, Quantity):
        errors = aim.errors(trial.targets[0], trial.truths[0], answer.mean)
        if errors is not None:
            return aim.name, _weighted(errors, weights)
    if aim.weights is None:
        return metric_heading(name), usual
    if name != "rmse":
        return metric_heading(name), _weighted(usual.value + len(weights) * usual.parts, weights)
    squared = _weighted(usual.value * (usual.value + 2 * len(weights) * usual.parts), weights)
    return metric_heading(name), root_of(squared._replace(value=max(squared.value, _SMALLEST)))


def _weighted(losses: Floats, weights: Floats) -> Estimate:
    shares = weights / (weights.sum() or 1.0)
    mean = float(shares @ losses)
    return Estimate(mean, shares * (losses - mean))


def cluster_loss(model: Model, table: pa.Table, encoder: Encoder) -> Loss:
    """Unlike a distance, a silhouette does not improve just because there are more clusters."""
    from sklearn.metrics import silhouette_samples

    table = table.take(shuffled(encoder.bind(table), len(table), 0)[:_ROWS_FOR_SILHOUETTES])
    rows, silhouettes = Membership(model, table), np.zeros(len(table))
    placed = np.array(rows.states)[rows.places] != UNCLUSTERED
    if 1 < len(np.unique(rows.places[placed])) < placed.sum():
        points = encoder.transform(table)[placed]
        silhouettes[placed] = silhouette_samples(points, rows.places[placed])
    loss = Estimate.mean_of(1 - silhouettes)
    return Loss("1 - silhouette", loss.value, loss.parts, np.arange(len(table)))


def pooled(folds: Sequence[Loss]) -> Loss:
    starts = np.cumsum([0, *(each.groups.max() + 1 for each in folds[:-1])])
    return Loss(
        folds[0].measure,
        fmean(each.value for each in folds),
        np.concatenate([each.parts for each in folds]).astype(np.float32) / len(folds),
        np.concatenate([e.groups + start for e, start in zip(folds, starts, strict=True)]),
    )
