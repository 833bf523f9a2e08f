"""Test a stored model on a source's rows, whole or in batches."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import Column, Nested
from neuromine.cases.derived import ingredients, with_derived
from neuromine.cases.encoder import Encoder
from neuromine.cases.tables import find_column
from neuromine.databases.batch_types import Typing
from neuromine.databases.sources import Reading, Source
from neuromine.engines import baselines as rivals
from neuromine.engines.cross_validation import with_stakes_of
from neuromine.engines.large.shards import Shards
from neuromine.engines.learned_inputs import LearnedInputs
from neuromine.engines.replay import Replay, as_tested, with_outcomes
from neuromine.engines.replay import replay as replay_of
from neuromine.engines.updating import PREVIOUS
from neuromine.errors import NeuromineError, listed
from neuromine.insight.accuracy import Evaluation, Rival, Strangers, answered, evaluate
from neuromine.insight.clusters.fit import fit_scores, unusual_note
from neuromine.insight.clusters.membership import Membership
from neuromine.insight.dependence import Dependence, dependence
from neuromine.insight.drift import Drift, drift, drift_in
from neuromine.insight.drift_counts import cell_sums, summed
from neuromine.insight.forecast.backtest import Backtest, backtest, warmed_up
from neuromine.insight.forecast.paths import lags_of
from neuromine.insight.lots import Lots
from neuromine.insight.scores import NETWORK, Scores
from neuromine.insight.tallying import Tally
from neuromine.model import CLUSTER, Model
from neuromine.stored_model.handle import Handle
from neuromine.stored_model.in_batches import batch_typing, dealer_for, summed_over
from neuromine.training.clock import stoppable
from neuromine.training.history import Report

States = Mapping[str, str]
Baselines = tuple[dict[str, Rival], list[str]]  # with notes on them


class Testing(Handle):
    def _on_source(
        self, rows: Source, typed: Typing, baselines: Callable[[], Baselines], states: States
    ) -> Evaluation:
        ahead, table = self._in_time(typed(rows))
        if not len(table):
            raise NeuromineError(f"{rows.description} has no rows.")
        # A shift that takes time is drift, and not luck, so stretches of time are not groups here.
        groups = dependence(table, self.model.columns, self.record.split.get("group_by")).groups
        drifted = drift(*self._drift_basis(), table, groups)
        together, notes, found = self._together(table), list[str](), None
        if self.model.clusters:
            fit = fit_scores(Membership(self.model, table), together.groups, self._unusual_above)
            found = Evaluation("", {CLUSTER: fit})
        elif any(answered(self.model, table)):
            strangers = Strangers.of(self.model, table).notes(self.model)
            others, notes = baselines()
            found = replace(
                evaluate(self.model, table, "", others, together, states), forecast=ahead
            )
            notes = strangers + notes
        return self._concluded(rows, found, drifted, [together.note, *notes])

    def _on_batches(
        self, shards: Shards, typed: Typing, baselines: Callable[[], Baselines], states: States
    ) -> Evaluation:
        model, dealer = self.model, dealer_for(self, shards)
        encoder, inputs = self._drift_basis()
        names = shards.head.table.schema.names
        testable = any(t.origin or find_column(t.name, names) for t in model.targets)
        others, notes = baselines() if testable else ({}, [])
        read = batch_typing(shards, model, typed)

        def work(batch: pa.Table, start: int, lots: Lots) -> dict[str, Any]:
            table = read(batch, start)
            sums: dict[str, Any] = {"cells": cell_sums(encoder, inputs, table, lots.drift)}
            if model.clusters or any(answered(model, table)):
                sums["tally"] = Tally.of(model, table, others, lots.scores, states)
                sums["strangers"] = Strangers.of(model, table)
            return sums

        sums, groups = summed_over(shards, dealer, work)
        drifted = drift_in(summed(encoder, sums["cells"], groups.count), inputs, shards.n_rows)
        if not sums.get("tally"):
            return self._concluded(shards.head, None, drifted, [])
        found = sums["tally"].evaluation("", self._unusual_above)
        notes = [dealer.note(groups), *sums["strangers"].notes(model), *notes]
        return self._concluded(shards.head, found, drifted, notes)

    def _concluded(
        self, rows: Source, found: Evaluation | None, drifted: Drift, notes: list[str]
    ) -> Evaluation:
        tested_on, judged = f"rows of {rows.description}", drifted if drifted.inputs else None
        if found is None:
            names = listed(prediction.name for prediction in self.model.predictions)
            note = f"No row has a value of {names} to test against, so there are no scores."
            return Evaluation(tested_on, {}, [note], judged)
        if kept := self._kept_fit:
            notes = [*notes, unusual_note(found.targets[CLUSTER], kept)]
        notes = [*filter(None, notes), *self._flattery(rows)]
        return replace(found, tested_on=tested_on, notes=notes, drift=judged)

    def _drift_basis(self) -> tuple[Encoder, Mapping[str, Any]]:
        if not self.record.rows_trained:  # as from PMML, whose counts of states are made up
            return Encoder(()), {}
        learned = LearnedInputs.of(self.record)
        return learned.counted_in(self.model.encoder), learned.inputs

    @property
    def _kept_fit(self) -> Scores | None:
        return (
            Evaluation.from_dict(self.record.scores).targets.get(CLUSTER)
            if self.model.clusters
            else None
        )

    @property
    def _unusual_above(self) -> float | None:
        """What counts as unusual stays as it was on the holdout."""
        kept = self._kept_fit
        return kept.clustering["unusual_above"] if kept and kept.clustering else None

    def _baselines(self, wanted: bool, reading: Reading, report: Report) -> Baselines:
        if not wanted:
            return {}, []
        try:
            replay = self._unchanged_replay(reading.max_memory)
            if self.record.learned_holdout:  # so must they, and they read the model's own lags
                replay = self._replay(max_memory=reading.max_memory)
            return self._rivals(replay, report, trees=True)
        except NeuromineError as error:
            return {}, [no_baselines(error)]

    def _in_time(self, table: pa.Table) -> tuple[Backtest | None, pa.Table]:
        """Its forecasts' scores on these rows if it makes any, and the rows to score one by one."""
        model, table = self.model, with_outcomes(self.record, self.model, table)
        kept = Evaluation.from_dict(self.record.scores).forecast
        if not kept or not len(table):
            return None, table
        if not (warm := warmed_up(model, table)).any():
            reach = max(lag.reach for lag in lags_of(model))
            raise NeuromineError(
                f"No series has over {reach} steps, and the model reads that many."
            )
        return backtest({NETWORK: model}, table, warm, kept.horizon, kept.season), table.filter(
            warm
        )

    def _flattery(self, rows: Source) -> list[str]:
        request = self.record.request
        places = [request.get("source"), *(at for at, _ in request.get("learned", ()))]
        if rows.location is None or rows.location not in places:
            return []
        return [f"{self.record.label} was trained on this source, so the scores flatter it."]

    def _typing(self, nested: Any, reading: Reading) -> Typing:
        """Gives rows as the model reads them, with those of its targets that can be worked out."""
        model, children = self.model, self._children(nested, reading, *self.model.targets)

        def possible(target: Column, names: list[str]) -> bool:
            if isinstance(target.origin, Nested) and target.origin.table not in children:
                return False
            return all(find_column(n, names) for n in ingredients(filter(None, [target.origin])))

        def typed(rows: Source) -> pa.Table:
            table = rows.typed_like(model.columns)
            wanted = [*model.needed, *(t for t in model.targets if possible(t, table.schema.names))]
            return model.remembering(with_derived(table, model.columns, wanted, children))

        return typed

    def _together(self, table: pa.Table) -> Dependence:
        split = self.record.split
        return dependence(table, self.model.columns, split.get("group_by"), split.get("order_by"))

    def _test_replay(self, source: Any = None, nested: Any = None, **reading: Any) -> Replay:
        """With the holdout that gave its scores. Only `_tested_model` may be scored on that."""
        found = replay_of(as_tested(self.record), *self._read_again(source, nested, **reading))
        return found if self.record.learned_holdout else found.seen_by(self.model)

    def _tested_model(
        self, replay: Replay, report: Report = lambda _: None
    ) -> tuple[Model, Replay]:
        """This one or, if it has since learned its holdout, its first fit made again; and the
        `_test_replay` as that model sees it."""
        if not self.record.learned_holdout:
            return self.model, replay
        family = replay.family()
        lesson = family.prepare(replay.training, replay.prepared.roles)
        with stoppable(None):
            model = with_stakes_of(self.model, family.learn(lesson, report).model)
        return model, replay.seen_by(model)

    def _unchanged_replay(self, max_memory: str | int | None) -> Replay:
        request = self.record.request
        places = [request.get("source"), *(at for at, _ in request.get("nested", {}).values())]
        if None in places and not (self.record.was_imported or self._sources):
            raise NeuromineError(f"{self.record.label} learned from rows that are not kept.")
        replay = self._test_replay(max_memory=max_memory)
        if not replay.unchanged:
            raise NeuromineError(f"{self.record.source} has changed since the training.")
        return replay

    def _rivals(self, replay: Replay, report: Report, *, trees: bool) -> Baselines:
        is_update = bool(self.record.request.get("columns"))
        previous = self._previous_version() if is_update else {}
        if is_update and not trees:
            return previous, []
        family, trained = replay.family(), self.record.rows_trained
        lesson = family.prepare(replay.training, replay.prepared.roles)
        found = rivals.baselines(self.record.algorithm, family, lesson, report, trees=trees)
        note = f"No boosted trees: they are too slow past {rivals.MOST_TREES_PER_ROUND} classes."
        notes = [note] * (trees and rivals.TREES not in found)
        if found and (replay.notes or (is_update and len(replay.training) < trained)):
            whence = "the latest update" if is_update else "a random sample"
            notes.append(
                f"The baselines ({listed(found)}) learned only the {len(replay.training):,} rows "
                f"of {whence}, and the model {trained:,} in all, so the "
                "comparison favours the model."
            )
        return previous | found, notes

    def _on_replay(
        self, replay: Replay, report: Report, states: States, *, trees: bool
    ) -> Evaluation:
        """The scores on its holdout, beside baselines that are trained afresh."""
        model, replay = self._tested_model(replay, report)
        others, notes = self._rivals(replay, report, trees=trees)
        tested = replay.holdout
        found = evaluate(model, tested, replay.tested_on, others, self._together(tested), states)
        forecast = Evaluation.from_dict(self.record.scores).forecast
        return replace(found, notes=[*found.notes, *replay.notes, *notes], forecast=forecast)

    def _previous_version(self) -> dict[str, Rival]:
        """The one that was updated, unless it has been dropped since."""
        earlier = self._store.find(self.record.request.get("previous", ""))
        if not earlier or earlier.created_at > self.record.created_at:  # another has its label
            return {}
        return {PREVIOUS: self._store.load(earlier.label)[1]}


def no_baselines(error: NeuromineError) -> str:
    return "No more baselines could be trained: " + " ".join(str(error).split())
