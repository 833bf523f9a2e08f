"""Several models' scores side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from neuromine.cases.columns import BucketCoding, StateCoding
from neuromine.errors import NeuromineError, listed, printable
from neuromine.insight.accuracy import trials
from neuromine.insight.accuracy_text import (
    gain_text,
    is_draw,
    metric_heading,
    metric_rows,
    metric_text,
    subject,
)
from neuromine.insight.clusters.comparing import agreements, caveat, measure_alike, side_by_side
from neuromine.insight.clusters.fit import fit_scores
from neuromine.insight.clusters.membership import DISTANCE, Membership
from neuromine.insight.dependence import Dependence
from neuromine.insight.intervals import Estimate
from neuromine.insight.metrics import Estimates, loss_name, paired_margin
from neuromine.insight.scores import NETWORK, Scores, class_names
from neuromine.insight.summary import aligned
from neuromine.insight.tallying import Tally
from neuromine.model import CLUSTER, Model

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Comparison:
    """`targets` goes by target, then by model, and so does `margins`: how far a model's loss could
    lie from the best one's by the luck of the rows. There are none unless the rows were paired."""

    tested_on: str
    same_rows: bool
    targets: dict[str, dict[str, Scores]]
    margins: dict[str, dict[str, float | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def table(self) -> pa.Table:
        """A row for each target and model, with its metrics and its paired margin."""
        rows = self._rows()
        names = dict.fromkeys(name for row in rows for name in row)
        return pa.table({name: [row.get(name) for row in rows] for name in names})

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {"target": target, "model": model, "rows": scores.rows, **scores.metrics}
            | {"margin": self.margins.get(target, {}).get(model)}
            for target, models in self.targets.items()
            for model, scores in models.items()
        ]

    def figures(self) -> dict[str, "Figure"]:
        """One chart of each kind, with every model on it."""
        from neuromine.insight.charts.accuracy_comparing import comparison_figures

        return comparison_figures(self)

    def to_dict(self) -> dict[str, Any]:
        scores = [
            row | {"intervals": self.targets[row["target"]][row["model"]].intervals}
            for row in self._rows()
        ]
        about = {"tested_on": self.tested_on, "same_rows": self.same_rows}
        return about | {"scores": scores, "notes": self.notes}

    def score_rows(self, target: str) -> list[list[str]]:
        """A table in words, with its heading first."""
        models = self.targets[target]
        names = [*next(iter(models.values())).metrics]
        rows = [["", *map(metric_heading, names), "rows"]]
        for model, scores in models.items():
            own, *intervals = metric_rows(model, scores)
            rows += [[*own, f"{scores.rows:,}"], *([*row, ""] for row in intervals)]
        return rows

    def _text(self, target: str) -> str:
        scores = next(iter(self.targets[target].values()))
        lines = [
            f"{subject(target, scores)}, on {self.tested_on}",
            aligned(self.score_rows(target)),
        ]
        if target in self.margins:
            lines += ["", *(f"  {line}" for line in self.verdicts(target))]
        return "\n".join(lines)

    def verdicts(self, target: str) -> list[str]:
        """The best model against each other one, if their rows were paired."""
        models, lines = self.targets[target], []
        best = _best(models)
        loss = loss_name(models[best].metrics)
        lowest, measure = models[best].metrics[loss] or 0.0, metric_heading(loss)
        for model, margin in self.margins.get(target, {}).items():
            own = models[model].metrics[loss] or 0.0
            by = f"{metric_text(loss, own - lowest)} ± {metric_text(loss, margin)}"
            if margin is None:
                lines.append(f"One row, or one group of rows, cannot tell {best} from {model}.")
            elif is_draw(lowest, own, margin):
                lines.append(f"{best} draws with {model}: their {measure} differs by only {by}.")
            else:
                gain = gain_text(lowest, own)
                lines.append(f"{best} beats {model}: its {measure} is {gain} lower, by {by}.")
        return lines

    def __repr__(self) -> str:
        parts = [*map(self._text, self.targets), "\n".join(self.notes)]
        return printable("\n\n".join(filter(None, parts)))


def _best(models: Mapping[str, Scores]) -> str:
    return min(models, key=lambda m: models[m].metrics[loss_name(models[m].metrics)] or 0.0)


def shared_targets(models: Mapping[str, Model]) -> list[str]:
    """The targets that every model answers for in the same terms."""
    if all(model.clusters for model in models.values()):
        return [CLUSTER]

    def terms(model: Model) -> dict[str, object]:
        found: dict[str, object] = {}
        for name, numbers, _, is_basket in model.predictions:
            targets = [model.targets[number] for number in numbers]
            coding = targets[0].coding
            own = is_basket or isinstance(coding, BucketCoding)
            kind = type(coding) if isinstance(coding, StateCoding) else None
            found[name] = kind, sorted(class_names(targets)) if own else None
        return found

    first, *others = map(terms, models.values())
    shared = [name for name, own in first.items() if all(o.get(name) == own for o in others)]
    if not shared:
        each = (
            f"{n} finds clusters"
            if m.clusters
            else f"{n} predicts {listed(p.name for p in m.predictions)}"
            for n, m in models.items()
        )
        raise NeuromineError(
            "The models have no target in common, of one kind and with the same ranges or items: "
            f"{'; '.join(each)}."
        )
    return shared


def paired(
    models: Mapping[str, Model],
    tables: Mapping[str, pa.Table],
    tested_on: str,
    dependence: Dependence,
    states: Mapping[str, str],
) -> Comparison:
    """Each model's table holds the same rows in the same order, as that model reads them."""
    shared = shared_targets(models)
    if all(model.clusters for model in models.values()):
        rows = {name: Membership(model, tables[name]) for name, model in models.items()}
        return _paired_clusters(rows, tested_on, dependence)
    scores: dict[str, dict[str, Scores]] = {}
    estimates: dict[tuple[str, str], Estimates] = {}
    groups: dict[str, Any] = {}
    for name, model in models.items():
        for target, trial, answers in trials(model, tables[name], {}, dependence):
            if target in shared:
                scores.setdefault(target, {})[name] = trial.scores(answers, states.get(target))
                estimates[target, name] = trial.estimates(answers[NETWORK])
                groups[target] = trial.groups
    return _ranked(shared, scores, estimates, groups, tested_on, dependence.note)


def paired_tallies(
    shared: list[str], tallies: Mapping[str, Tally], tested_on: str, note: str
) -> Comparison:
    """Each model's tally is of the same rows in the same lots."""
    scores: dict[str, dict[str, Scores]] = {}
    for name, tally in tallies.items():
        for target, own in tally.evaluation(tested_on).targets.items() if tally else ():
            if target in shared:
                scores.setdefault(target, {})[name] = own
    losses = {(target, n): tallies[n].loss(target) for target, own in scores.items() for n in own}
    return _ranked(shared, scores, losses, dict.fromkeys(scores), tested_on, note)


def _ranked(
    shared: list[str],
    scores: dict[str, dict[str, Scores]],
    estimates: Mapping[tuple[str, str], Estimates],
    groups: Mapping[str, Any],
    tested_on: str,
    note: str,
) -> Comparison:
    if not scores:
        raise NeuromineError(f'No row has a value of "{shared[0]}" to test against.')
    margins = {
        target: {
            name: paired_margin(estimates[target, best], estimates[target, name], groups[target])
            for name in own
            if name != best
        }
        for target, own in scores.items()
        if len({each.rows for each in own.values()}) == 1
        for best in [_best(own)]
    }
    return Comparison(tested_on, True, scores, margins, [note] * bool(note))


def _paired_clusters(
    rows: Mapping[str, Membership], tested_on: str, dependence: Dependence
) -> Comparison:
    scores = side_by_side({name: fit_scores(own, dependence.groups) for name, own in rows.items()})
    means: dict[str, Estimates] = {
        name: {DISTANCE: Estimate.mean_of(own.distances)} for name, own in rows.items()
    }
    best = _best(scores)
    margins = {
        n: paired_margin(means[best], means[n], dependence.groups) for n in rows if n != best
    }
    notes = [*filter(None, [caveat(scores), *agreements(rows), dependence.note])]
    ranked = {CLUSTER: margins} if measure_alike(scores) else {}
    return Comparison(tested_on, True, {CLUSTER: scores}, ranked, notes)
