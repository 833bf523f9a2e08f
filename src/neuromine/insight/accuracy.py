"""How good a model's answers are, beside what simpler ones would score."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.cases.encoder import bind, encode_targets
from neuromine.errors import NeuromineError
from neuromine.model import Answer, Classes, Model, Quantity
from neuromine.network.layers import Floats, Integers

Metrics = dict[str, float | None]
NEW_CLASS = "(not in training)"
NO_SKILL = "no skill"
_SMALLEST_PROBABILITY = 1e-15
_Z95 = 1.96


@dataclass(frozen=True)
class Scores:
    """One target's scores.

    `margins` gives, per baseline, how far its loss (log loss or RMSE) could lie from the
    network's by the luck of the rows alone, 19 times in 20. `matrix[i][j]` counts the rows of
    `classes[i]` that were predicted as `classes[j]`.
    """

    rows: int
    metrics: Metrics
    baselines: dict[str, Metrics]
    margins: dict[str, float]
    classes: list[str] | None = None
    matrix: list[list[int]] | None = None


@dataclass(frozen=True)
class Evaluation:
    """Scores for each target. `tested_on` says in words which rows they are for."""

    tested_on: str
    targets: dict[str, Scores]

    @property
    def metrics(self) -> Metrics:
        """accuracy, auc and log_loss, or rmse, mae, r2 and coverage; None where undefined.

        With several targets, each name ends in its target's: `rmse_price`.
        """
        if len(self.targets) == 1:
            return dict(*(scores.metrics for scores in self.targets.values()))
        return {
            f"{metric}_{target}": value
            for target, scores in self.targets.items()
            for metric, value in scores.metrics.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {"metrics": self.metrics, **asdict(self)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Evaluation":
        return cls(data["tested_on"], {name: Scores(**s) for name, s in data["targets"].items()})

    def __str__(self) -> str:
        from neuromine.insight.accuracy_text import evaluation_text

        return evaluation_text(self)

    __repr__ = __str__


def evaluate(
    model: Model, table: pa.Table, tested_on: str, rivals: Mapping[str, Model] | None = None
) -> Evaluation:
    """Score the rows that have an answer. `rivals` share the model's columns."""
    truths = encode_targets(model.targets, bind(table, model.targets))
    if np.isnan(truths).all():
        raise NeuromineError(f'No row has a value of "{model.targets[0].name}" to test against.')
    bound = model.encoder.bind(table)
    answers = model.answers(bound)[0]
    others = {name: rival.answers(bound)[0] for name, rival in (rivals or {}).items()}
    others[NO_SKILL] = [_without_skill(target, len(table)) for target in model.targets]
    scores = {}
    for name, numbers, _, is_basket in model.predictions:
        each = [
            _scores(model.targets[i], truths[i], answers[i], {n: a[i] for n, a in others.items()})
            for i in numbers
            if not np.isnan(truths[i]).all()
        ]
        if each:
            scores[name] = _mean_of(each) if is_basket else each[0]
    return Evaluation(tested_on, scores)


def _mean_of(items: list[Scores]) -> Scores:
    """A basket's scores. The mean of the items' margins bounds the margin of their mean."""

    def mean(parts: list[Any]) -> Any:
        if isinstance(parts[0], dict):
            return {name: mean([part[name] for part in parts]) for name in parts[0]}
        known = [part for part in parts if part is not None]
        return float(np.mean(known)) if known else None

    parts = ("metrics", "baselines", "margins")
    return Scores(items[0].rows, *(mean([getattr(item, part) for item in items]) for part in parts))


def _without_skill(target: Column, n_rows: int) -> Answer:
    """The training rows' shares or mean, whatever the inputs."""
    coding = target.coding
    if isinstance(coding, StateCoding):
        shares = np.array(coding.counts) / sum(coding.counts)
        return Classes(np.broadcast_to(shares, (n_rows, len(shares))))
    assert isinstance(coding, NumberCoding)
    return Quantity(np.full(n_rows, coding.centre), np.full(n_rows, coding.scale))


def _scores(target: Column, truth: Floats, answer: Answer, baselines: dict[str, Answer]) -> Scores:
    known, coding = ~np.isnan(truth), target.coding
    truth = truth[known]

    def measured(answer: Answer) -> tuple[Metrics, Floats]:
        """The metrics, and each row's part in the loss."""
        if isinstance(answer, Classes):
            given = (truth.astype(np.int64), answer.probabilities[known])
            return class_metrics(*given), _log_losses(*given)
        assert isinstance(coding, NumberCoding)
        actual, mean = truth * coding.scale + coding.centre, answer.mean[known]
        metrics = quantity_metrics(actual, mean, answer.stdev[known])
        # A root moves by the change in its square, over twice itself.
        return metrics, (actual - mean) ** 2 / (2 * (metrics["rmse"] or 1.0))

    metrics, losses = measured(answer)
    theirs = {name: measured(baseline) for name, baseline in baselines.items()}
    scores = Scores(
        rows=len(truth),
        metrics=metrics,
        baselines={name: own for name, (own, _) in theirs.items()},
        margins={
            name: float(_Z95 * np.std(losses - own) / len(truth) ** 0.5)
            for name, (_, own) in theirs.items()
        },
    )
    if not (isinstance(coding, StateCoding) and isinstance(answer, Classes)):
        return scores
    classes = [str(state) for state in coding.states]
    classes += [NEW_CLASS] * int(truth.max() == len(classes))
    cells = truth.astype(np.int64) * len(classes) + answer.probabilities[known].argmax(axis=1)
    matrix = np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)
    return replace(scores, classes=classes, matrix=matrix.tolist())


def _log_losses(truth: Integers, probabilities: Floats) -> Floats:
    """A class that the model does not have was given no chance at all."""
    n_classes = probabilities.shape[1]
    given = probabilities[np.arange(len(truth)), np.minimum(truth, n_classes - 1)]
    return -np.log(np.maximum(given * (truth < n_classes), _SMALLEST_PROBABILITY))


def class_metrics(truth: Integers, probabilities: Floats) -> Metrics:
    """With more than two classes, `auc` is the mean over the classes of each against the rest."""
    n_classes = probabilities.shape[1]
    states = [1] if n_classes == 2 else range(n_classes)
    areas = [
        _area_under_curve(truth == state, probabilities[:, state])
        for state in states
        if 0 < np.count_nonzero(truth == state) < len(truth)
    ]
    return {
        "accuracy": float(np.mean(probabilities.argmax(axis=1) == truth)),
        "auc": float(np.mean(areas)) if areas else None,
        "log_loss": float(_log_losses(truth, probabilities).mean()),
    }


def _area_under_curve(positive: Any, score: Floats) -> float:
    """The chance that a positive outscores a negative, a tie counting half.

    scikit-learn's gives the same, but importing it would add a second to every command.
    """
    negatives, positives = np.sort(score[~positive]), np.sort(score[positive])
    beaten = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def quantity_metrics(actual: Floats, mean: Floats, stdev: Floats) -> Metrics:
    """`coverage` is the share of rows within 1.96 stdev of the prediction: 95% is honest."""
    errors = np.abs(mean - actual)
    squared = float(np.mean(errors**2))
    return {
        "rmse": squared**0.5,
        "mae": float(errors.mean()),
        "r2": 1 - squared / float(actual.var()) if actual.var() > 0 else None,
        "coverage": float(np.mean(errors <= _Z95 * stdev)),
    }
