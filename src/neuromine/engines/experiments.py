"""Run an experiment on a source. Nothing is stored."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, Protocol

from neuromine.databases.connection import Database
from neuromine.databases.sources import read_nested, read_source
from neuromine.engines.local import Job
from neuromine.engines.preparation import prepare
from neuromine.engines.request import Order
from neuromine.errors import NeuromineError
from neuromine.families.base import Family, Fitted
from neuromine.insight.accuracy import evaluate
from neuromine.insight.experiments import Experiment, run_trials, summarise
from neuromine.insight.metrics import Metrics
from neuromine.insight.progress_bar import progress_report
from neuromine.settings import Amount, Whole
from neuromine.training.history import Report

SEEDS, _MOST_VARIANTS, _MOST_RUNS = 10, 64, 10_000
Settings = Mapping[str, Any]


class Connected(Protocol):
    @property
    def database(self) -> Database: ...


def experiment(
    mine: Connected,
    source: Any,
    target: Any = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    variants: Mapping[str, Settings] | None = None,
    seeds: int = SEEDS,
    goal: float | None = None,
    algorithm: str | None = None,
    nested: Any = None,
    holdout: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
    settings: Settings | None = None,
    **options: Any,
) -> Experiment:
    """Train with each variant of the settings, from each of `seeds` seeds, on the same rows.

    `vary` maps settings, or "algorithm", to the values to try, in every combination. `variants`
    maps names of your own to settings. A run converges when its error reaches `goal`. The seeds
    count up from `seed`, which also chooses the holdout. The rest is as for `train`.
    """
    changes = _variants(vary or {}, variants or {})
    if not Whole(1, _MOST_RUNS // len(changes)).holds(seeds):
        raise NeuromineError(
            f"seeds is from 1 to {_MOST_RUNS // len(changes):,} here, not {seeds!r}: an experiment "
            f"has at most {_MOST_RUNS:,} runs."
        )
    if goal is not None and not Amount().holds(goal):
        raise NeuromineError(f"goal is an error, {Amount()}; not {goal!r}.")
    jobs = {}
    for name, own in changes.items():
        chosen = str(own.pop("algorithm", algorithm) or "") or None
        order = Order.of(
            "experiment", chosen, holdout, seed, settings, options | {"target": target}
        )
        jobs[name] = Job(**vars(replace(order, settings={**order.settings, **own})))
    first = next(iter(jobs.values()))
    if any(job.request != first.request for job in jobs.values()):
        raise NeuromineError("These algorithms read the rows in different ways. Try them apart.")

    first.request.reading.check_applies(source, nested)
    found = read_source(source, mine.database, first.request.reading)
    children = read_nested(nested, mine.database, first.request.reading)
    prepared = prepare(found, children, first.request, holdout)
    split = first.split_of(prepared)
    held = split.held_out(prepared.cases, prepared.assigned)
    training = prepared.cases.filter(~held)
    scored_on = split.description if held.any() else "the training rows"

    def fit(family: Family, report: Report) -> Fitted:
        lesson = family.prepare(training, prepared.roles)
        if len(family.parts(lesson)) > 1:
            raise NeuromineError("These targets need a network each. Experiment on one at a time.")
        return family.learn(lesson, report)

    def score(fitted: Fitted) -> Metrics:
        rows = first.family.targets_to_test(prepared.seen_by(fitted.model).cases, prepared.roles)
        return evaluate(fitted.model, rows.filter(held) if held.any() else rows, scored_on).metrics

    families = {name: job.family for name, job in jobs.items()}
    numbers = [(split.seed + number) % 2**32 for number in range(seeds)]
    with progress_report(progress) as report:
        trials = run_trials(families, numbers, fit, score, report)
    return summarise(families, trials, numbers, goal, scored_on)


def _variants(
    vary: Mapping[str, Iterable[Any]], named: Mapping[str, Settings]
) -> dict[str, dict[str, Any]]:
    tried = {}
    for key, values in vary.items():
        listed = isinstance(values, Iterable) and not isinstance(values, str)
        tried[key] = list(values) if listed else []
        if not tried[key]:
            raise NeuromineError(f"vary takes a list of values for {key}, not {values!r}.")
    if (count := math.prod(map(len, tried.values())) * (len(named) or 1)) > _MOST_VARIANTS:
        raise NeuromineError(f"That is {count:,} variants; the limit is {_MOST_VARIANTS}.")
    variants = {}
    for (name, own), *values in product(named.items() or [("", {})], *tried.values()):
        varied = dict(zip(tried, values, strict=True))
        words = [str(name), *(f"{key}={value}" for key, value in varied.items())]
        variants[" ".join(words).strip() or "as set"] = {**own, **varied}
    if any(key.lower() == "random_state" for own in variants.values() for key in own):
        raise NeuromineError("Every variant gets the same seeds. Say how many with --seeds.")
    return variants
