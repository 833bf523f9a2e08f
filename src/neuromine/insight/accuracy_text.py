"""Scores as plain text."""

from typing import TYPE_CHECKING

import numpy as np

from neuromine.errors import printable
from neuromine.insight.intervals import FEWEST_GROUPS
from neuromine.insight.metrics import loss_name
from neuromine.insight.scores import NETWORK, Scores
from neuromine.insight.summary import aligned, number_text

if TYPE_CHECKING:
    from neuromine.insight.accuracy import Evaluation

_HEADINGS = {"auc": "AUC", "log_loss": "log loss", "rmse": "RMSE", "mae": "MAE", "r2": "R2"}
_COVERAGE = "Coverage is the share of rows within 1.96 stdev of the prediction; 95% is ideal."
EXPLAINED = "Explained is the share of the inputs' variance that lies between the segments."
SHARES = ("accuracy", "coverage", "explained", "unclustered")
_LARGEST_MATRIX = 12
_CONFUSIONS_SHOWN = 8
# Losses this close are a draw, however many rows there are.
_DRAW = 0.005


def metric_text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name in SHARES:
        return f"{value:z.1%}"
    return number_text(value) if name in ("rmse", "mae", "distance") else f"{value:z.3f}"


def metric_heading(name: str) -> str:
    return _HEADINGS.get(name, name)


def metric_rows(name: str, scores: Scores) -> list[list[str]]:
    """A model's row in a table of scores, and under it the row of their intervals."""
    rows = [[name, *(metric_text(*metric) for metric in scores.metrics.items())]]
    if any(scores.intervals.values()):
        ends = ((metric, scores.intervals.get(metric) or ()) for metric in scores.metrics)
        spans = (
            " to ".join(metric_text(metric, end) for end in own) or "-" for metric, own in ends
        )
        rows.append(["  95% interval", *spans])
    return rows


def score_cells(scores: Scores) -> list[list[str]]:
    """The network's and the baselines' scores, under their heading."""
    baselines = (
        [name, *(metric_text(*metric) for metric in metrics.items())]
        for name, metrics in scores.baselines.items()
    )
    return [["", *map(metric_heading, scores.metrics)], *metric_rows(NETWORK, scores), *baselines]


def subject(target: str, scores: Scores) -> str:
    return "The clusters" if scores.clustering else target


def unusual_text(scores: Scores) -> str:
    assert scores.clustering
    limit, share = number_text(scores.clustering["unusual_above"]), scores.clustering["unusual"]
    return f"A row is unusual at a distance above {limit}, as {share:.1%} of these are."


def evaluation_text(evaluation: "Evaluation") -> str:
    parts = []
    for target, scores in evaluation.targets.items():
        heading = f"{subject(target, scores)}, on {scores.rows:,} {evaluation.tested_on}"
        heading += ", one step ahead" * bool(evaluation.forecast)
        table = aligned(score_cells(scores))
        remarks = [*_sentences(scores), *[_COVERAGE] * ("coverage" in scores.metrics)]
        remarks += [EXPLAINED, unusual_text(scores)] if scores.clustering else []
        parts += [f"{heading}\n{table}", "\n".join(f"  {line}" for line in remarks)]
        if scores.classes and scores.matrix:
            title = "Classification matrix" + ", with the threshold" * bool(scores.stakes)
            parts.append(_matrix_text(title, scores.classes, scores.matrix))
    extras = (evaluation.forecast, evaluation.profit, evaluation.drift)
    parts += [str(extra) for extra in extras if extra]
    return printable("\n\n".join(filter(None, [*parts, "\n".join(evaluation.notes)])))


def headline(evaluation: "Evaluation") -> str:
    """One score per target."""
    firsts = (next(iter(scores.metrics.items())) for scores in evaluation.tested.targets.values())
    scores = (f"{metric_heading(name)} {metric_text(name, value)}" for name, value in firsts)
    return ", ".join(scores) or "not tested"


def verdict(scores: Scores) -> str:
    """The network against each baseline, by the loss, in a sentence or two. Bad news is first."""
    return " ".join(_sentences(scores))


def is_draw(ours: float, theirs: float, margin: float | None) -> bool:
    return margin is None or abs(ours - theirs) <= max(margin, _DRAW * theirs)


def gain_text(lower: float, higher: float) -> str:
    gain = min(0.99, 1 - lower / higher)
    return f"{gain:.1%}" if gain < 0.02 else f"{gain:.0%}"


def _sentences(scores: Scores) -> list[str]:
    if scores.metrics.get("auc", 0) is None:
        return ["These rows are all of one class, so the scores say little."]
    loss = loss_name(scores.metrics)
    ours, measure = scores.metrics[loss] or 0.0, metric_heading(loss)
    worse, level, better = [], [], []
    for theirs, name in sorted((own[loss] or 0.0, n) for n, own in scores.baselines.items()):
        rival = f"the {name.replace(' ', '-').replace('trees', 'tree')} baseline"
        if is_draw(ours, theirs, scores.margins[name]):
            level.append(rival)
        elif ours < theirs:
            better.append(f"{gain_text(ours, theirs)} lower than {rival}'s")
        else:
            worse.append(f"{rival}, whose {measure} is {gain_text(theirs, ours)} lower")
    alike = f"these rows cannot tell their {measure} apart"
    too_few = bool(scores.intervals) and not any(scores.intervals.values())
    relation = "may be no better" if too_few else "is no better"
    sentences = [
        (worse, f"The network does worse than {', and than '.join(worse)}."),
        (level, f"The network {relation} than {' or '.join(level)}: {alike}."),
        (better, f"The network's {measure} is {_joined(better)}."),
        (too_few, f"There are no intervals, as they need {FEWEST_GROUPS} rows or groups of rows."),
    ]
    return [sentence for applies, sentence in sentences if applies]


def _joined(parts: list[str]) -> str:
    return ", and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _matrix_text(title: str, classes: list[str], matrix: list[list[int]]) -> str:
    if len(classes) <= _LARGEST_MATRIX:
        rows = [[name, *(f"{n:,}" for n in row)] for name, row in zip(classes, matrix, strict=True)]
        return f"{title}\n" + aligned([["actual \\ predicted", *classes], *rows])
    mistakes = np.array(matrix)
    np.fill_diagonal(mistakes, 0)
    if not mistakes.any():
        return f"{title}: no mistake in any of the {len(classes)} classes"
    worst = np.unravel_index(
        np.argsort(-mistakes, None, "stable")[:_CONFUSIONS_SHOWN], mistakes.shape
    )
    rows = [
        [classes[i], classes[j], f"{matrix[i][j]:,}"]
        for i, j in zip(*worst, strict=True)
        if mistakes[i, j]
    ]
    heading = f"{title}: the commonest mistakes (--json has all {len(classes)} classes)"
    return heading + "\n" + aligned([["actual", "predicted", "rows"], *rows], left=2)
