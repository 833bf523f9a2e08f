"""Train in this process, on rows held in memory."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from neuromine.cases.roles import Roles
from neuromine.cases.tables import as_names, require_columns
from neuromine.cases.values import has_value
from neuromine.databases.record import Record, check_name
from neuromine.databases.sources import Source
from neuromine.engines.holdout import Split
from neuromine.errors import NeuromineError, listed
from neuromine.families.base import Family, Fitted
from neuromine.families.registry import ALGORITHMS, algorithm_named
from neuromine.insight.accuracy import evaluate
from neuromine.settings import declared
from neuromine.training.history import Progress, Report

_BASELINE_SHARE_OF_TIME = 0.2

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Job:
    """What to train. Whatever can be checked without the rows is checked at once."""

    name: str
    algorithm: str
    settings: Mapping[str, Any]
    roles: Mapping[str, Names]
    holdout: float | None
    seed: int
    order_by: str | None
    group_by: str | None
    family: Family = field(init=False)
    split: Split = field(init=False)

    def __post_init__(self) -> None:
        check_name(self.name)
        family = algorithm_named(self.algorithm).configured(
            {"random_state": self.seed, **self.settings}
        )
        object.__setattr__(self, "family", family)
        if not isinstance(family.random_state, int | np.integer):
            raise NeuromineError(f"The seed must be a whole number, not {family.random_state!r}.")
        if not as_names(self.roles["target"]):
            raise NeuromineError("Name the column to predict with --target (in Python, target=).")
        split = Split(int(family.random_state), self.holdout, self.order_by, self.group_by)
        object.__setattr__(self, "split", split)


def _resolved(job: Job, names: Sequence[str]) -> tuple[Roles, Split]:
    """The job's columns, as the source spells them."""
    given: dict[str, Any] = {role: require_columns(n, names) for role, n in job.roles.items()}
    order_by, group_by = (require_columns(n, names) for n in (job.order_by, job.group_by))
    split = replace(
        job.split, order_by=next(iter(order_by), None), group_by=next(iter(group_by), None)
    )
    return Roles(**given, group=group_by), split


def train(job: Job, source: Source, report: Report) -> tuple[Record, Fitted]:
    started = time.perf_counter()
    roles, split = _resolved(job, source.table.schema.names)
    source = source.typed(skip={*roles.ignore, *roles.key, *roles.discrete} - {split.order_by})
    roles = replace(roles, spellings=source.spellings)

    table = source.table
    if not len(table):
        raise NeuromineError(f"{source.description} has no rows.")
    answered = np.any([has_value(table[name]) for name in roles.target], axis=0)
    if not answered.any():
        raise NeuromineError(f"No row has a value of {listed(roles.target)} to learn from.")
    table = table if answered.all() else table.filter(answered)
    report(Progress("Splitting", 0))
    held = split.held_out(table, roles)

    report(Progress("Encoding", 0))
    training = table.filter(~held)
    lesson = job.family.prepare(training, roles)
    fitted = job.family.learn(lesson, report)
    notes = [*source.notes, *fitted.history.notes]
    rivals = {}
    if held.any() and job.algorithm.lower() != "linear":
        cap = job.family.max_seconds
        linear = ALGORITHMS["linear"].configured(
            {"threads": job.family.threads, "max_seconds": cap and cap * _BASELINE_SHARE_OF_TIME}
        )
        rivals["linear"] = linear.learn(
            lesson, lambda p: report(p._replace(activity="Linear baseline"))
        ).model
    if not held.any():
        why = "Nothing was held out" if job.holdout == 0 else "The table is too small to split"
        notes.append(f"{why}: it trained on all rows, so the scores flatter it.")
    report(Progress("Testing", 1))
    tested = table.filter(held) if held.any() else training
    scores = evaluate(
        fitted.model, tested, split.description if held.any() else "training rows", rivals
    )

    settings = {name: getattr(job.family, name) for name in declared(job.family)}
    record = Record(
        name=job.name,
        algorithm=job.algorithm.lower(),
        settings={k: v for k, v in (settings | fitted.history.chosen).items() if v is not None},
        source=source.description,
        split=asdict(split) | {"holdout": split.percent(len(table))},
        rows_read=len(source.table),
        rows_trained=len(training),
        rows_held_out=int(held.sum()),
        rows_skipped=len(source.table) - len(table),
        seconds=time.perf_counter() - started,
        kept_run=fitted.history.kept_run,
        kept_step=fitted.history.kept_step,
        scores=scores.to_dict(),
        notes=notes,
    )
    return record, fitted
