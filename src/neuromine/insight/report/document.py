"""The report: the verdict first, then the evidence for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import StateCoding
from neuromine.databases.record import Record
from neuromine.errors import listed, printable
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.accuracy_text import subject
from neuromine.insight.charts.learning import learning_figure, weights_figure
from neuromine.insight.charts.network import network_figure
from neuromine.insight.clusters.segments import SHOWN
from neuromine.insight.findings.explanation import Explanation
from neuromine.insight.markup import note, tag
from neuromine.insight.monitors.case import answer_layers
from neuromine.insight.page import Location, chart, write_page
from neuromine.insight.report import verdict
from neuromine.insight.report.captions import (
    BASELINES,
    CAPTIONS,
    CONTEXT,
    FORECAST,
    HIDDEN_PROTOTYPES,
    METRICS,
    OF_CLUSTERS,
    PROTOTYPES,
    RUNS,
    UNTESTED_LEARNING,
)
from neuromine.insight.report.tables import (
    backtest_parts,
    columns_table,
    scores_table,
    segments_table,
)
from neuromine.model import Model
from neuromine.network.layers import COMPARING_RULES, Network

_MOST_TARGETS, _ITEMS_OF_A_BASKET = 4, 2


@dataclass(frozen=True, repr=False)
class Written:
    """Where a report is, and its verdict. `problem` is why `missing` was left out."""

    path: str
    warnings: list[str]
    scores: list[str]
    findings: list[str]
    segments: list[str]
    missing: str | None
    problem: str | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        lines = [*self.warnings, *self.segments, *self.scores, *self.findings]
        lines += filter(None, [self.missing, self.problem])
        return printable("\n".join([*lines, f"Wrote the report to {self.path}."]))


def featured_targets(model: Model) -> list[str]:
    """Those that get charts of their own: the first few, and of a basket its commonest items."""

    def cases_with(number: int) -> int:
        coding = model.targets[number].coding
        return coding.counts[-1] if isinstance(coding, StateCoding) else 0

    ranked = (sorted(each.targets, key=cases_with, reverse=True) for each in model.predictions)
    names = [model.targets[i].name for own in ranked for i in own[:_ITEMS_OF_A_BASKET]]
    return names[:_MOST_TARGETS]


@dataclass(frozen=True)
class Document:
    """`missing` says what could not be worked out. `problem` may name paths, and is not written."""

    record: Record
    model: Model
    evaluation: Evaluation
    explanations: Sequence[Explanation]
    steps: pa.Table
    weight_log: pa.Table
    missing: str | None = None
    problem: str | None = None
    map_figures: Mapping[str, Any] = field(default_factory=dict)
    forecast_figures: Mapping[str, Any] = field(default_factory=dict)

    def write(self, path: Location, title: str | None, *, replace: bool) -> Written:
        segments = self.evaluation.segments
        written = Written(
            path=str(path),
            warnings=verdict.warnings(self.record),
            scores=[verdict.how_good(each, self.evaluation) for each in self.model.predictions],
            segments=verdict.segments_found(segments) if segments else [],
            findings=[" ".join([each.headline, *each.notes]) for each in self.explanations],
            missing=self.missing,
            problem=self.problem,
        )
        sections = {
            "The forecast": (chart(each, FORECAST) for each in self.forecast_figures.values()),
            "Segments": self._segments(),
            "The map": _charts(self.map_figures),
            "Fit" if self.model.clusters else "Accuracy": self._accuracy(),
            "Findings": self._findings(),
            "Learning": self._learning(),
            "The network": self._network(),
            "The history of its weights": self._weights(),
            "Columns": iter([columns_table(self.model)]),
        }
        body = [note(verdict.origin(self.record, self.model)), _verdict(written)]
        for heading, section in sections.items():
            if parts := list(section):
                body.append(tag("section", tag("h2", heading), *parts))
        targets = listed((each.name for each in self.model.predictions), 3)
        about = "segments" if self.model.clusters else f"predicting {targets}"
        write_page(title or f"{self.record.name}: {about}", body, path, replace=replace)
        return written

    def _segments(self) -> Iterator[str]:
        if found := self.evaluation.segments:
            yield tag("p", f"{found.heading}, each against the population.")
            yield segments_table(found, SHOWN)
            yield note(found.rest(SHOWN, "neuromine segments"))
            yield from _charts(found.figures())

    def _accuracy(self) -> Iterator[str]:
        targets = self.evaluation.targets
        for number, (name, scores) in enumerate(targets.items()):
            yield tag(
                "h3", f"{subject(name, scores)}, on {scores.rows:,} {self.evaluation.tested_on}"
            )
            yield scores_table(scores)
            if number < _MOST_TARGETS:
                terms = [*map(METRICS.get, scores.metrics), *map(BASELINES.get, scores.baselines)]
                yield note(" ".join(filter(None, terms)))
                yield from backtest_parts(self.evaluation, name)
                yield from _charts(replace(self.evaluation, targets={name: scores}).figures())
        yield from map(note, self.evaluation.notes)

    def _findings(self) -> Iterator[str]:
        for found in self.explanations:
            if len(self.model.targets) > 1:
                yield tag("h3", found.target)
            yield tag("p", found.headline)
            yield note(found.basis)
            yield from _charts(found.figures(), OF_CLUSTERS if found.of_clusters else {})
        if 0 < (shown := len(self.explanations)) < len(self.model.targets):
            yield note(
                f"These are {shown} of {len(self.model.targets):,} targets. "
                "neuromine explain --target gives any other."
            )

    def _learning(self) -> Iterator[str]:
        if len(self.steps):
            figure = learning_figure(self.steps, self.record.kept_run, self.record.kept_step)
            tested = "testing" in self.steps["stage"].unique().to_pylist()
            caption = CAPTIONS["learning"] if tested else UNTESTED_LEARNING
            yield chart(figure, caption + RUNS * (len(self.steps["run"].unique()) > 1))

    def _network(self) -> Iterator[str]:
        """Targets that share their layers share a picture. A quantity's spread is left out."""
        network, layers = self.model.network, answer_layers(self.model)
        if self.record.holds_rows:
            network = _without_prototypes(network)
        answers = {t.name: layer for t, layer in zip(self.model.targets, layers, strict=True)}
        inputs = {column.subject for column in self.model.encoder.columns}
        apart = {t.name for t in self.model.targets if t.subject in inputs}
        groups = [[name] for name in featured_targets(self.model) if name in apart]
        if shared := [name for name in answers if name not in apart]:
            groups.insert(0, shared)
        for names in groups:
            of = "" if self.model.clusters else listed(names, 3)
            figure = network_figure(network, [answers[n] for n in names], of)
            compares = any(layer.rule in COMPARING_RULES for layer in network.layers)
            about = HIDDEN_PROTOTYPES if self.record.holds_rows else PROTOTYPES
            yield chart(
                figure,
                CAPTIONS["network"] + about * compares + CONTEXT * bool(len(network.context)),
            )

    def _weights(self) -> Iterator[str]:
        if len(self.weight_log):
            figure = weights_figure(self.weight_log, self.model.network, self.record.kept_step)
            yield chart(figure, CAPTIONS["weights"])


def _without_prototypes(network: Network) -> Network:
    """They are copies of rows, which a report must not show. So may be what each one votes for."""
    widths = {layer.size for layer in network.layers if layer.rule in COMPARING_RULES}
    layers = (
        replace(layer, links=layer.links._replace(weight=0 * layer.links.weight + 1))
        if layer.rule in (*COMPARING_RULES, "settle")
        or widths & {network.layers[i].size for i in layer.sources}
        else layer
        for layer in network.layers
    )
    return Network(tuple(layers), network.outputs)


def _verdict(written: Written) -> str:
    def under(heading: str, lines: Sequence[str]) -> list[str]:
        return [tag("h3", heading), *(tag("p", line) for line in lines)] if lines else []

    caution = under("Take care", written.warnings)
    return tag(
        "section",
        tag("h2", "Verdict"),
        tag("div", *caution, class_="warning") if caution else "",
        *under("What did it find?", written.segments),
        *under("How good is it?", written.scores[:_MOST_TARGETS]),
        *under("What drives it?", written.findings),
        tag("p", written.missing, class_="warning") if written.missing else "",
        class_="verdict",
    )


def _charts(figures: Mapping[str, Any], own: Mapping[str, str] | None = None) -> Iterator[str]:
    """In the order of the captions, which puts the easiest first."""
    order = {kind: place for place, kind in enumerate(CAPTIONS)}
    for kind in sorted(figures, key=lambda kind: order.get(kind, len(order))):
        yield chart(figures[kind], (own or {}).get(kind) or CAPTIONS.get(kind, ""))
