"""Carry a stored model forward on new rows, as a new version."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any

import pyarrow as pa

from neuromine.cases.tables import find_column
from neuromine.databases.record import Record
from neuromine.databases.sources import Reading, Source
from neuromine.engines.holdout import Split
from neuromine.engines.known_rows import known_rows, rows_fingerprint
from neuromine.engines.learned_inputs import LearnedInputs
from neuromine.engines.preparation import Prepared, prepare
from neuromine.engines.replay import held_among, holdout_fingerprint, replay, was_streamed
from neuromine.engines.request import Order, Request
from neuromine.errors import NeuromineError, listed
from neuromine.families.base import Family, Fitted
from neuromine.families.online import Settled, checked_answers
from neuromine.families.registry import ALGORITHMS
from neuromine.insight import threshold
from neuromine.insight.accuracy import Evaluation, evaluate
from neuromine.insight.clusters.fit import fit_estimates, fit_scores
from neuromine.insight.clusters.membership import Membership
from neuromine.insight.dependence import Dependence, dependence
from neuromine.insight.metrics import paired_margin, values_of
from neuromine.model import CLUSTER, Model
from neuromine.settings import AUTO, declared, look_up
from neuromine.training.history import Progress, Report

PREVIOUS = "previous version"
_ROWS_TO_DESCRIBE = 100
# The place and fingerprint of this many batches are kept, to notice one that comes again.
_BATCHES_REMEMBERED = 100
_DOUBT = (
    "An earlier version learned from this source, and its rows cannot be found there as they were. "
    "Any that are still in it have been learned twice, and the scores flatter: give --update only "
    "the new rows, with a SELECT."
)


class Update:
    """What to carry forward. Whatever can be checked without the rows is checked at once."""

    def __init__(self, previous: Record, model: Model, order: Order, algorithm: str | None) -> None:
        self._previous, self._model = previous, model
        if algorithm and algorithm.lower() != previous.algorithm:
            raise self._refusal(f"its algorithm, which is {previous.algorithm}")
        self._family, self._settings = self._configured(order)
        self._changed = ["random_state", *map(str.lower, order.settings)]
        self.request = self._request(order.request)
        seed = int(self._family.random_state)
        order_by = None if self.request.in_time else self.request.order_by
        self._split = Split(seed, order.holdout, order_by, self.request.group_by)

    def _refusal(self, what: str) -> NeuromineError:
        return NeuromineError(
            f"An update of {self._previous.label} cannot change {what}. "
            "To do that, train afresh without --update."
        )

    def _configured(self, order: Order) -> tuple[Family, dict[str, Any]]:
        previous, algorithm = self._previous, ALGORITHMS.get(self._previous.algorithm)
        if not algorithm or not algorithm.family().learns_online:
            able = [name for name, each in ALGORITHMS.items() if each.family().learns_online]
            raise NeuromineError(
                f"{previous.label} is a {previous.algorithm} model, which cannot learn online. "
                f"Train it afresh on all the rows, or use one of: {listed(able, len(able))}."
            )
        if self._model.timeline:
            raise NeuromineError(
                f"{previous.label} learned from series, and cannot be updated. A forecast starts "
                "from the source's newest rows anyway; to learn from them too, train it afresh."
            )
        own = declared(algorithm.family)
        adjustable = [name for name in own if name in algorithm.family.adjustable]
        # An imported model has only what its settings came to, for the rows that it had then.
        paces = [name for name in adjustable if own[name].default == AUTO]
        imported = {name: value for name, value in previous.settings.items() if name not in paces}
        earlier = previous.request.get("settings", imported)
        settings = {name.lower(): value for name, value in earlier.items() if name.lower() in own}
        changes = {look_up(own, name.lower()).name: value for name, value in order.settings.items()}
        seed = {"random_state": order.seed or previous.split.get("seed", 0)}
        before = algorithm.configured(settings)
        family = algorithm.configured(settings | seed | changes)
        for name in changes:
            if name not in adjustable and getattr(family, name) != getattr(before, name):
                raise self._refusal(f"the setting {name}, but only {listed(adjustable, len(own))}")
        if not isinstance(family.random_state, Integral):
            raise NeuromineError(f"The seed must be a whole number, not {family.random_state!r}.")
        return family, settings | changes

    def _request(self, given: Request) -> Request:
        if self._previous.was_imported:
            earlier = Request(reading=Reading(missing=self._previous.missing_words))
        else:
            earlier = Request.from_dict(self._previous.request)
        targets = [each.name for each in self._model.predictions]
        for name, use in given.said:
            repeated = any(find_column(name, [own]) and use == said for own, said in earlier.said)
            if not repeated and not (use.is_target and find_column(name, targets)):
                raise self._refusal(f'how the column "{name}" is used')
        if given.difference > earlier.difference or given.per not in ((), earlier.per):
            raise self._refusal("how its counters are differenced")
        if given.wish.horizon:
            raise self._refusal("it into a forecast")
        splits_by = given if given.order_by or given.group_by else earlier
        # A sheet belongs to one workbook.
        reading = asdict(replace(earlier.reading, sheet=None))
        reading |= {name: value for name, value in asdict(given.reading).items() if value}
        return replace(
            earlier,
            order_by=splits_by.order_by,
            group_by=splits_by.group_by,
            reading=Reading(**reading),
            columns=Settled.of(self._model.columns).columns,
        )

    def run(
        self, source: Source, nested: Mapping[str, Source], report: Report
    ) -> tuple[Record, Fitted]:
        started, previous = time.perf_counter(), self._previous
        report(Progress("Examining", 0))
        prepared = prepare(source, nested, self.request)
        earlier = self._earlier_batches(source, prepared)
        known, found = known_rows(prepared, (rows_print for _, rows_print in earlier))
        if known.all():
            raise NeuromineError(
                f"{previous.label} has already learned from these very rows. Give --update rows "
                "that are new, or train afresh without it."
            )
        here = [own for at, own in earlier if at is not None and at == source.location]
        doubtful = bool(here) and here[-1] not in found
        table, roles = prepared.cases.filter(~known), prepared.roles
        assert isinstance(roles, Settled)
        checked_answers([c for c in roles.columns if c.role == "target"], table)
        batches = [table, prepared.cases] if found else [table]
        learned = [[source.location, rows_fingerprint(roles.columns, own)] for own in batches]
        split = replace(self._split, order_by=prepared.order_by, group_by=roles.group)
        all_held = held_among(~known, prepared, split)
        held = all_held[~known]

        report(Progress("Encoding", 0))
        training = table.filter(~held)
        lesson = self._family.prepare(training, roles)
        fitted = self._family.learn_on(self._model, lesson, previous.rows_trained, report)
        report(Progress("Testing", 1))
        table = self._family.targets_to_test(table, roles)
        tested = table.filter(held) if held.any() else table
        tested_on = split.description if held.any() else "training rows"
        # An entity comes back with new rows, and no version keeps the names of those it learned.
        may_know = held.any() and (doubtful or (split.group_by and not roles.series))
        tested_on += ", which an earlier version may have learned" * bool(may_know)
        together = dependence(tested, lesson.columns, split.group_by, split.order_by)
        if self._model.clusters:
            scores = self._cluster_scores(fitted.model, tested, table, tested_on, together)
        else:
            scores = evaluate(fitted.model, tested, tested_on, {PREVIOUS: self._model}, together)
        notes = [*prepared.notes, *self._notes(training, int(known.sum()), bool(held.any()))]
        notes += [_DOUBT] * doubtful
        costs, rule = threshold_again(previous, fitted.model, tested, scores)
        inputs = LearnedInputs.of(previous).with_rows(
            self._model.encoder, training, previous.rows_trained
        )

        changed = {name: getattr(self._family, name) for name in self._changed}
        holding = {"holds_rows": True} if previous.settings.get("holds_rows") else {}
        settings = previous.settings | changed | fitted.history.chosen | holding
        record = Record(
            name=previous.name,
            algorithm=previous.algorithm,
            settings={name: value for name, value in settings.items() if value is not None},
            source=source.description,
            split=asdict(split) | {"holdout": split.percent(len(table))},
            rows_read=len(source.table),
            rows_trained=previous.rows_trained + len(training),
            rows_held_out=int(held.sum()),
            rows_skipped=len(source.table) - len(prepared.cases),
            seconds=time.perf_counter() - started,
            kept_run=fitted.history.kept_run,
            kept_step=fitted.history.kept_step,
            scores=scores.to_dict() | inputs._asdict() | costs,
            notes=[*notes, *fitted.history.notes, *rule],
            suspects=[each for each in previous.suspects if each["kind"] == "leak"],
            request=self.request.to_dict()
            | {
                "settings": self._settings,
                # One that cannot match keeps a replay from taking the holdout for unseen.
                "fingerprint": holdout_fingerprint(prepared, all_held) + "?" * doubtful,
                "source": source.location,
                "nested": {name: [own.location, own.in_database] for name, own in nested.items()},
                "previous": previous.label,
                "learned": [*earlier, *learned][-_BATCHES_REMEMBERED:],
                "known": found,
            },
        )
        return record, fitted

    def _cluster_scores(
        self, model: Model, tested: pa.Table, table: pa.Table, tested_on: str, together: Dependence
    ) -> Evaluation:
        """From few rows, neither the segments nor what is unusual can be told again."""
        stored = Evaluation.from_dict(self._previous.scores)
        found = evaluate(model, tested, tested_on, None, together, population=table)
        rows, known = Membership(model, tested), stored.targets[CLUSTER].clustering
        limit = known["unusual_above"] if known and len(tested) < _ROWS_TO_DESCRIBE else None
        own = fit_scores(rows, together.groups, limit)
        ours, theirs = fit_estimates(rows), fit_estimates(Membership(self._model, tested))
        own = replace(
            own,
            baselines={PREVIOUS: values_of(theirs), **own.baselines},
            margins={PREVIOUS: paired_margin(ours, theirs, together.groups), **own.margins},
        )
        same = model.labels == self._model.labels and len(table) < _ROWS_TO_DESCRIBE
        return replace(found, targets={CLUSTER: own}, segments=(stored if same else found).segments)

    def _earlier_batches(self, source: Source, prepared: Prepared) -> list[Any]:
        """Where each was, and its `rows_fingerprint`."""
        previous, count = self._previous, self._previous.rows_read
        place = previous.request.get("source")
        elsewhere = was_streamed(previous) or previous.split.get("engine") == "sql"
        if elsewhere and not previous.was_imported:
            # These engines have fingerprints of their own, which only a replay can check.
            with suppress(NeuromineError):
                if replay(previous, replace(source, table=source.table[:count]), {}).unchanged:
                    first = prepared.cases[: prepared.usable[:count].sum()]
                    return [[place, rows_fingerprint(self._model.columns, first)]]
        return list(previous.request.get("learned") or [[place, ""]])

    def _notes(self, training: pa.Table, n_known: int, tested: bool) -> list[str]:
        previous, encoder = self._previous, self._model.encoder
        notes = [
            f"Updated from {previous.label}, which had learned {previous.rows_trained:,} rows, on "
            f"{len(training):,} more. Findings and further baselines use only this source."
        ]
        if n_known:
            notes.append(f"Passed over the {n_known:,} rows that an earlier version had read.")
        if not tested:
            notes.append("None of the new rows was held out, so the scores flatter this version.")
        flagged = encoder.fields(encoder.bind(training))[1].sum(axis=1)
        categories = {column.name for column, _ in (*encoder.categories, *encoder.scales)}
        pairs = zip(encoder.flagged_columns, flagged, strict=True)
        if new := [
            f"{c.name} (in {n:,} of the rows)" for c, n in pairs if n and c.name in categories
        ]:
            notes.append(
                f"New values of {listed(new)} have no input of their own. "
                "Train afresh to give them one."
            )
        return notes


def threshold_again(
    earlier: Record, model: Model, tested: pa.Table, scores: Evaluation
) -> tuple[dict[str, Any], list[str]]:
    """The stakes travel with the columns. What they save is worked out again."""
    if "threshold" not in earlier.scores:
        return {}, []
    made = threshold.Threshold(**earlier.scores["threshold"])
    if made.target in scores.targets:
        plain = evaluate(threshold.with_stakes(model, made.target, {}), tested, "")
        costs = (made.state, made.false_positive, made.false_negative)
        before, after = (
            threshold.cost_per_row(each.targets[made.target], *costs) for each in (plain, scores)
        )
        made = replace(made, cost_before=before, cost_after=after)
    return {"threshold": vars(made)}, [threshold.NOTE.format(made.target) + made.rule]
