"""Scores as plain text."""

from typing import TYPE_CHECKING

import numpy as np

from neuromine.errors import printable
from neuromine.insight.summary import aligned, number_text

if TYPE_CHECKING:
    from neuromine.insight.accuracy import Evaluation, Scores

_HEADINGS = {"auc": "AUC", "log_loss": "log loss", "rmse": "RMSE", "mae": "MAE", "r2": "R2"}
_LARGEST_MATRIX = 12
_CONFUSIONS_SHOWN = 8
# Losses this close are a draw, however many rows there are.
_DRAW = 0.005


def metric_text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name in ("accuracy", "coverage"):
        return f"{value:.1%}"
    return number_text(value) if name in ("rmse", "mae") else f"{value:z.3f}"


def evaluation_text(evaluation: "Evaluation") -> str:
    parts = []
    for target, scores in evaluation.targets.items():
        heading = f"{target}, on {scores.rows:,} {evaluation.tested_on}"
        table = [["", *(_HEADINGS.get(name, name) for name in scores.metrics)]]
        for model, metrics in {"network": scores.metrics, **scores.baselines}.items():
            table.append([model, *(metric_text(*metric) for metric in metrics.items())])
        parts += [f"{heading}\n{aligned(table)}", verdict(scores)]
        if scores.classes and scores.matrix:
            parts.append(_matrix_text(scores.classes, scores.matrix))
    return printable("\n\n".join(parts))


def headline(evaluation: "Evaluation") -> str:
    """One score per target."""
    firsts = (next(iter(scores.metrics.items())) for scores in evaluation.targets.values())
    return ", ".join(f"{_HEADINGS.get(name, name)} {metric_text(name, v)}" for name, v in firsts)


def verdict(scores: "Scores") -> str:
    """The network against the best baseline, by the loss."""
    if scores.metrics.get("auc", 0) is None:
        return "  These rows are all of one class, so the scores say little."
    loss = "rmse" if "rmse" in scores.metrics else "log_loss"
    theirs, rival = min((metrics[loss] or 0.0, name) for name, metrics in scores.baselines.items())
    ours, measure = scores.metrics[loss] or 0.0, _HEADINGS[loss]
    margin = max(scores.margins[rival], _DRAW * theirs)
    rival = f"the {rival.replace(' ', '-')} baseline"
    if abs(ours - theirs) <= margin:
        verdict = f"The network draws with {rival}: these rows cannot tell their {measure} apart."
    elif ours < theirs:
        verdict = (
            f"The network's {measure} is {min(0.99, 1 - ours / theirs):.0%} lower than {rival}'s."
        )
    else:
        verdict = f"The network does worse than {rival} on {measure}."
    if "coverage" in scores.metrics:
        verdict += (
            "\n  Coverage is the share of rows within 1.96 stdev of the prediction; 95% is ideal."
        )
    return "  " + verdict


def _matrix_text(classes: list[str], matrix: list[list[int]]) -> str:
    if len(classes) <= _LARGEST_MATRIX:
        rows = [[name, *(f"{n:,}" for n in row)] for name, row in zip(classes, matrix, strict=True)]
        return "Classification matrix\n" + aligned([["actual \\ predicted", *classes], *rows])
    mistakes = np.array(matrix)
    np.fill_diagonal(mistakes, 0)
    if not mistakes.any():
        return f"Classification matrix: no mistake in any of the {len(classes)} classes"
    worst = np.unravel_index(
        np.argsort(-mistakes, None, "stable")[:_CONFUSIONS_SHOWN], mistakes.shape
    )
    rows = [
        [classes[i], classes[j], f"{matrix[i][j]:,}"]
        for i, j in zip(*worst, strict=True)
        if mistakes[i, j]
    ]
    heading = (
        f"Classification matrix: the commonest mistakes (--json has all {len(classes)} classes)"
    )
    return heading + "\n" + aligned([["actual", "predicted", "rows"], *rows], left=2)
