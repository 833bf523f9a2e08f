"""Train in this process, on rows held in memory."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from neuromine.cases.windows import Window
from neuromine.databases.record import Record, check_name
from neuromine.databases.sources import Source
from neuromine.engines.baselines import baselines
from neuromine.engines.holdout import Split
from neuromine.engines.known_rows import rows_fingerprint
from neuromine.engines.preparation import Prepared, prepare
from neuromine.engines.replay import holdout_fingerprint
from neuromine.engines.request import Order
from neuromine.engines.sql.control import Control
from neuromine.errors import NeuromineError
from neuromine.families.base import Family, Fitted
from neuromine.families.registry import algorithm_named
from neuromine.insight.accuracy import Evaluation, evaluate
from neuromine.insight.clusters.membership import Membership
from neuromine.insight.clusters.segments import describe
from neuromine.insight.dependence import dependence
from neuromine.insight.drift import summaries
from neuromine.insight.forecast.backtest import backtest
from neuromine.insight.scores import NETWORK
from neuromine.insight.suspects import Examination, Suspect
from neuromine.model import Model
from neuromine.settings import declared
from neuromine.training.clock import Clock
from neuromine.training.history import Progress, Report

_REFITTED = "The scores are of a first fit, without the held-out rows. It then learned every row."
_NO_ROOM = (
    "It stores only its training rows: with the held-out ones they are more than it can hold."
)


class Learned(NamedTuple):
    """What came of a job."""

    fitted: Fitted
    split: dict[str, Any]
    rows: tuple[int, int, int]  # read, trained on and held out
    scores: Evaluation
    inputs: dict[str, Any]  # their summaries, by which drift is told
    notes: list[str]
    suspects: Sequence[Suspect]
    fingerprints: tuple[str, str]  # by which a replay knows the holdout, and an update the rows
    window: Window | None = None
    refit: dict[str, Any] | None = None  # the model's own window and fingerprint, if not the test's


@dataclass(frozen=True)
class Job(Order):
    """An order, with whatever can be checked without the rows checked at once."""

    family: Family = field(init=False)
    split: Split = field(init=False)

    def __post_init__(self) -> None:
        check_name(self.name)
        own = declared(algorithm_named(self.algorithm).family)
        for name in self.settings.keys() & declared(Control).keys() - own.keys():
            raise NeuromineError(f"The setting {name} works only with --engine sql.")
        family = algorithm_named(self.algorithm).configured(
            {"random_state": self.seed, **self.settings}
        )
        object.__setattr__(self, "family", family)
        if not isinstance(family.random_state, int | np.integer):
            raise NeuromineError(f"The seed must be a whole number, not {family.random_state!r}.")
        if self.request.has_target and family.clusters:
            refusal = f"{self.algorithm.lower()} finds clusters, and takes no --target."
            raise NeuromineError(f"{refusal} {family.with_a_target}".strip())
        if not self.request.has_target and not family.clusters:
            raise NeuromineError("Name the column to predict with --target (in Python, target=).")
        order_by, group_by = self.request.order_by, self.request.group_by
        group_by = None if self.request.in_time else group_by  # the rows will tell which it is
        split = Split(
            int(family.random_state), self.holdout, order_by, group_by, self.request.tested_by
        )
        object.__setattr__(self, "split", split)

    def split_of(self, prepared: Prepared) -> Split:
        return replace(self.split, order_by=prepared.order_by, group_by=prepared.roles.group)

    def kept_settings(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """As they were given, but with what a file held in place of its name."""
        whole = self.family.kept_whole
        return {k: chosen[k.lower()] if k.lower() in whole else v for k, v in self.settings.items()}

    @property
    def unsplit_note(self) -> str:
        why = "Nothing was held out" if self.holdout == 0 else "The table is too small to split"
        return f"{why}: it trained on all rows, so the scores flatter it."

    def record(
        self, source: Source, nested: Mapping[str, Source], learned: Learned, seconds: float
    ) -> Record:
        history, (read, trained, held) = learned.fitted.history, learned.rows
        settings = {name: getattr(self.family, name) for name in declared(self.family)}
        request = replace(self.request, window=learned.window).to_dict() | {
            "settings": self.kept_settings(history.chosen),
            "fingerprint": learned.fingerprints[0],
            "source": source.location,
            "nested": {name: [child.location, child.in_database] for name, child in nested.items()},
            "learned": [[source.location, learned.fingerprints[1]]],
            **({"refit": learned.refit} if learned.refit else {}),
        }
        return Record(
            name=self.name,
            algorithm=self.algorithm.lower(),
            settings={k: v for k, v in (settings | history.chosen).items() if v is not None},
            source=source.description,
            split=learned.split | ({"refitted": True} if learned.refit else {}),
            rows_read=read,
            rows_trained=trained,
            rows_held_out=held,
            rows_skipped=read - trained - (0 if learned.refit else held),
            seconds=seconds,
            kept_run=history.kept_run,
            kept_step=history.kept_step,
            scores=learned.scores.to_dict() | {"inputs": learned.inputs},
            notes=learned.notes,
            suspects=[suspect._asdict() for suspect in learned.suspects],
            request=request,
        )


def train(
    job: Job,
    source: Source,
    nested: Mapping[str, Source],
    report: Report,
    prepared: Prepared | None = None,
    others: Mapping[str, Family] | None = None,
) -> tuple[Record, Fitted]:
    """A caller may have `prepared` the rows already. `others` are trained as more baselines."""
    started = time.perf_counter()
    report(Progress("Examining", 0))
    prepared = prepared or prepare(source, nested, job.request, job.holdout)
    table, roles = prepared.cases, prepared.roles
    split = job.split_of(prepared)
    held = split.held_out(table, prepared.assigned)
    suspects = Examination(table, prepared.assigned).suspects(prepared.notice())

    report(Progress("Encoding", 0))
    training = table.filter(~held)
    # A forecast's newest rows matter most, so once they have tested it, it learns them too.
    may_refit = bool(held.any() and not split.tested_by)
    forecasts, cap = bool(prepared.window and may_refit), job.family.max_seconds
    family = replace(job.family, max_seconds=cap / 2) if cap and forecasts else job.family
    lesson = family.prepare(training, roles)
    fitted = family.learn(lesson, report)
    refits = forecasts or (may_refit and family.needs_every_row(fitted.history))
    notes = [*prepared.notes, *fitted.history.notes]
    rivals = baselines(job.algorithm, job.family, lesson, report) if held.any() else {}
    if held.any() and not fitted.model.recurrence:  # another's context would be its own
        for name, other in (others or {}).items():
            rivals[name] = other.learn(other.prepare(training, roles), report).model
    if not held.any():
        notes.append(job.unsplit_note)
    report(Progress("Testing", 1))
    seen = prepared.seen_by(fitted.model)
    answered = job.family.targets_to_test(seen.cases, roles)
    tested = answered.filter(held) if held.any() else answered
    tested_on = split.description if held.any() else "training rows"
    together = dependence(tested, lesson.columns, split.group_by, split.order_by)
    scores = evaluate(fitted.model, tested, tested_on, rivals, together, population=table)
    if prepared.window and fitted.model.timeline:
        season, rows = prepared.window.season, prepared.usable.copy()
        horizon = prepared.window.horizon(job.request.wish)
        rows[prepared.usable] = held if held.any() else True
        models = {
            n: m
            for n, m in {NETWORK: fitted.model, **rivals}.items()
            if isinstance(m, Model) and m.timeline
        }
        scores = replace(scores, forecast=backtest(models, seen.table, rows, horizon, season))

    learned = Learned(
        fitted,
        split=asdict(split)
        | {
            "holdout": min(90, round(100 * held.mean()))
            if split.tested_by
            else split.percent(len(table))
        }
        | ({"drops_partial_ends": job.request.wish.drops_partial_ends} if prepared.window else {}),
        rows=(len(source.table), len(training), int(held.sum())),
        scores=scores,
        inputs=summaries(
            fitted.model.encoder, answered.filter(~held) if roles.series else training
        ),
        notes=notes,
        suspects=suspects,
        fingerprints=(
            holdout_fingerprint(prepared, held),
            rows_fingerprint(fitted.model.columns, answered if fitted.model.recurrence else table),
        ),
        window=prepared.window,
    )
    if refits and not Clock(None).stopped:
        whole = prepare(source, nested, replace(job.request, window=None), holdout=0)
        learned = _refitted(learned, family, whole, report)
    return job.record(source, nested, learned, time.perf_counter() - started), learned.fitted


def _refitted(tested: Learned, family: Family, whole: Prepared, report: Report) -> Learned:
    """The model that no holdout would have given, with the scores of the one that was `tested`."""
    lesson = family.prepare(whole.cases, whole.roles)
    fitted = family.learn(lesson, lambda p: report(p._replace(activity="Learning every row")))
    if Clock(None).stopped:  # it may have learned next to nothing
        return tested
    if family.needs_every_row(tested.fitted.history) and not family.needs_every_row(fitted.history):
        return tested._replace(notes=[*tested.notes, _NO_ROOM])
    rows = family.targets_to_test(whole.seen_by(fitted.model).cases, whole.roles)
    (read, _, held), nothing = tested.rows, np.zeros(len(rows), bool)
    segments = describe(Membership(fitted.model, rows), "rows") if fitted.model.clusters else None
    return tested._replace(
        fitted=fitted,
        scores=replace(tested.scores, segments=segments),
        rows=(read, len(rows), held),
        inputs=summaries(fitted.model.encoder, rows),
        notes=[*whole.notes, *fitted.history.notes, _REFITTED],
        fingerprints=(tested.fingerprints[0], rows_fingerprint(fitted.model.columns, rows)),
        refit={
            "window": whole.window and whole.window.to_dict(),
            "fingerprint": holdout_fingerprint(whole, nothing),
        },
    )
