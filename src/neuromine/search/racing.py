"""`--algorithm auto`: race the advised families on the training rows, and train the winner."""

import math
import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from neuromine.databases.record import Record
from neuromine.databases.sources import Source
from neuromine.engines import local
from neuromine.engines.preparation import Prepared, prepare
from neuromine.engines.request import Order
from neuromine.errors import NeuromineError, listed
from neuromine.families import suitability
from neuromine.families.base import Family, Fitted
from neuromine.families.registry import ALGORITHMS
from neuromine.insight.summary import number_text
from neuromine.insight.trials import RACE, entrant_text
from neuromine.search.arena import Arena, Trial
from neuromine.search.budget import Budget
from neuromine.search.ledger import trial_rows, with_trials
from neuromine.search.traits import plain_traits
from neuromine.settings import declared
from neuromine.training.clock import Clock, stoppable
from neuromine.training.history import Report

_MOST_ROWS = 50_000
_SHARE_TO_RACE = 0.6  # of max_seconds
# One that is much slower than the first is given up. The least allows for compiling its kernels.
_TIMES_AS_LONG, _LEAST_SECONDS = 10, 60


def check_shared(settings: Mapping[str, Any]) -> None:
    for name in settings:
        if name.lower() not in declared(Family):
            raise NeuromineError(
                f"auto takes only the settings that every algorithm has, and not {name}: "
                f"{listed(declared(Family))}."
            )


class Race:
    def __init__(self, order: Order) -> None:
        check_shared(order.settings)
        self._job = local.Job(**vars(replace(order, algorithm=order.request.usual_algorithm)))

    def __call__(
        self, source: Source, nested: Mapping[str, Source], report: Report
    ) -> tuple[Record, Fitted]:
        job, started = self._job, time.monotonic()
        prepared = prepare(source, nested, job.request, job.holdout)
        best, trials = self.run(prepared, report, _can_recur(source, nested, job, prepared))
        settings = {**job.settings, **best.settings}
        if cap := job.family.max_seconds:
            settings = {n: v for n, v in settings.items() if n.lower() != "max_seconds"}
            settings["max_seconds"] = cap * (1 - _SHARE_TO_RACE)
        request = replace(job.request, order=ALGORITHMS[best.algorithm].family.order)
        winner = replace(job, algorithm=best.algorithm, settings=settings, request=request)
        # A stop that ended the race does not also end the winner's training before it begins.
        with stoppable(None) if Clock(None).stopped else nullcontext():
            record, fitted = local.train(winner, source, nested, report, prepared)
        record = replace(record, seconds=time.monotonic() - started)
        return with_trials(record, trial_rows(RACE, trials, best), [_note(best, trials)]), fitted

    def run(
        self, prepared: Prepared, report: Report, recurrent: bool = False
    ) -> tuple[Trial, list[Trial]]:
        """The winner, and all that ran. Ctrl-C ends the race with those that have finished."""
        job, arena = self._job, Arena(self._job, prepared, _MOST_ROWS)
        rows = plain_traits(prepared, arena.rows(arena.training)).as_rows
        may_drift = bool(prepared.order_by and prepared.roles.target)
        advised = suitability.entrants(rows, may_drift=may_drift, may_recur=recurrent)
        entrants = [Trial("advised", each.algorithm, each.settings) for each in advised]
        entrants.sort(key=lambda each: each.algorithm != job.algorithm)
        if not arena.folds:
            return entrants[0], []
        cap, trials = job.family.max_seconds, list[Trial]()
        how = (
            {"max_seconds": cap * _SHARE_TO_RACE / len(entrants) / len(arena.first)} if cap else {}
        )
        budget, limit = Budget(math.inf, report), math.inf
        try:
            for entrant in entrants:
                budget.tell(f"Racing {entrant.algorithm}")
                trials.append(arena.run(entrant, arena.first, budget.within(limit), **how)[0])
                limit = max(_LEAST_SECONDS, _TIMES_AS_LONG * trials[0].seconds * len(arena.first))
                if Clock(None).stopped:
                    break
        except KeyboardInterrupt:
            if not trials:
                raise
        return min(trials, key=lambda trial: trial.value), trials


def _can_recur(
    source: Source, nested: Mapping[str, Source], job: local.Job, prepared: Prepared
) -> bool:
    """Only in a forecast; and not if gaps would give it other rows, and so another holdout."""
    if not prepared.window:
        return False
    request = replace(job.request, order="time", window=prepared.window)
    return bool((prepare(source, nested, request, job.holdout).usable == prepared.usable).all())


def _note(best: Trial, trials: list[Trial]) -> str:
    if not best.loss:
        return f"There were too few rows for a race, so it is {best.algorithm}."
    results = (
        f"{entrant_text(each.algorithm, each.settings)} "
        + (number_text(each.value) if each.loss else "failed")
        for each in sorted(trials, key=lambda trial: trial.value)
    )
    return f"It won a race within the training rows, by {best.loss.measure}: {', '.join(results)}."
