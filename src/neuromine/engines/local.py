"""Train in this process, on rows held in memory."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases import splits
from neuromine.cases.encoder import has_value
from neuromine.cases.roles import Roles, is_discrete_target
from neuromine.cases.tables import require_columns
from neuromine.cases.values import distinct
from neuromine.databases.record import Record, check_name
from neuromine.databases.sources import Source
from neuromine.errors import NeuromineError, listed
from neuromine.families.base import Family, Fitted
from neuromine.families.registry import ALGORITHMS, algorithm_named
from neuromine.insight.accuracy import evaluate
from neuromine.settings import declared
from neuromine.training.history import Progress, Report

DEFAULT_HOLDOUT = 20.0
_ROWS_TO_SPLIT = 30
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

    def __post_init__(self) -> None:
        check_name(self.name)
        family = algorithm_named(self.algorithm).configured(
            {"random_state": self.seed, **self.settings}
        )
        object.__setattr__(self, "family", family)
        if self.roles["target"] is None or not len(self.roles["target"]):
            raise NeuromineError("Name the column to predict with --target (in Python, target=).")
        percent = self.holdout
        if percent is not None and not (
            isinstance(percent, Real) and (percent == 0 or 1 <= percent <= 90)
        ):
            raise NeuromineError(
                f"--holdout is a percentage from 1 to 90, or 0 for none; not {percent!r}."
            )
        if self.order_by and self.group_by:
            raise NeuromineError(
                "Give --order-by to test on the latest rows, or --group-by to test on other "
                "entities, but not both."
            )


def train(job: Job, source: Source, report: Report) -> tuple[Record, Fitted]:
    started = time.perf_counter()
    names = source.table.schema.names
    roles = Roles(**{role: tuple(require_columns(n, names)) for role, n in job.roles.items()})  # type: ignore[arg-type]
    order_by, group_by = (
        next(iter(require_columns(n, names)), None) for n in (job.order_by, job.group_by)
    )
    source = source.typed(skip={*roles.ignore, *roles.key, *roles.discrete} - {order_by})
    roles = replace(roles, spellings=source.spellings)

    table = source.table
    if not len(table):
        raise NeuromineError(f"{source.description} has no rows.")
    answered = np.any([has_value(table[name]) for name in roles.target], axis=0)
    if not answered.any():
        raise NeuromineError(f"No row has a value of {listed(roles.target)} to learn from.")
    table = table if answered.all() else table.filter(answered)
    report(Progress("Splitting", 0))
    discrete = [name for name in roles.target if is_discrete_target(table, name, roles)]
    percent = job.holdout
    if percent is None:
        percent = DEFAULT_HOLDOUT if len(table) >= _ROWS_TO_SPLIT else 0.0
    seed = job.family.random_state
    if order_by:
        held, tested_on = (
            _latest(table, order_by, percent / 100),
            f"held-out rows, the latest by {order_by}",
        )
    elif group_by:
        held = splits.whole_groups(table[group_by], percent / 100, seed) & (percent > 0)
        tested_on = f"held-out rows, of other values of {group_by}"
    else:
        held, tested_on = _stratified(table, roles, discrete, percent / 100, seed), "held-out rows"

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
    scores = evaluate(fitted.model, tested, tested_on if held.any() else "training rows", rivals)

    settings = {name: getattr(job.family, name) for name in declared(job.family)}
    record = Record(
        name=job.name,
        algorithm=job.algorithm.lower(),
        settings={k: v for k, v in (settings | fitted.history.chosen).items() if v is not None},
        source=source.description,
        split={"seed": seed, "holdout": percent, "order_by": order_by, "group_by": group_by},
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


def _latest(table: pa.Table, order_by: str, share: float) -> NDArray[np.bool_]:
    held = splits.latest(table[order_by], share)
    if round(share * len(table)) and not held.any():
        raise NeuromineError(
            f'More than {share:.0%} of the rows share the last value of "{order_by}", and they '
            "cannot be parted. Raise --holdout, or order by a finer column."
        )
    return held


def _stratified(
    table: pa.Table, roles: Roles, discrete: Sequence[str], share: float, seed: int
) -> NDArray[np.bool_]:
    used = [table[name] for name in table.schema.names if name not in (*roles.ignore, *roles.key)]
    # Not the family's own seed: it shuffles the training rows by the same hash.
    order = splits.shuffled(used, len(table), ~seed)
    strata = distinct(table[discrete[0]])[1][order] if discrete else np.zeros(len(table))
    held = np.empty(len(table), bool)
    held[order] = splits.stratified_sample(strata, share)
    return held
