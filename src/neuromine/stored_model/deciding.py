"""A new version of a stored model, which weighs what each kind of mistake costs."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Self

import pyarrow as pa

from neuromine.databases.schema import STEPS, WEIGHT_LOG
from neuromine.databases.sources import Reading, read_source
from neuromine.errors import NeuromineError
from neuromine.insight import threshold
from neuromine.insight.accuracy import evaluate
from neuromine.insight.clusters.membership import needs_target
from neuromine.insight.threshold import Threshold
from neuromine.model import Model
from neuromine.stored_model.judging import Judging
from neuromine.stored_model.testing import Baselines
from neuromine.training.history import History, Step


class Deciding(Judging):
    @property
    def threshold(self) -> Threshold | None:
        """What `with_threshold` made this version for, and what that saved."""
        kept = self.record.scores.get("threshold")
        return Threshold(**kept) if kept else None

    def with_threshold(
        self,
        source: Any = None,
        *,
        false_positive: float | None = None,
        false_negative: float | None = None,
        at: float | None = None,
        state: Any = None,
        target: str | None = None,
        nested: Any = None,
        **reading: Any,
    ) -> Self:
        """Store a new version that predicts whichever class is expected to cost least.

        Give what it costs to predict `state` wrongly and to miss it, or the probability `at` which
        to predict it. The new version is scored on the holdout, reread, or else on `source`.
        """
        needs_target(self.model, "A threshold")
        costs = threshold.costs_of(false_positive, false_negative, at)
        target, state = threshold.chosen_class(self.model, target, state)
        if any(each.name == target and each.is_basket for each in self.model.predictions):
            raise NeuromineError(f'"{target}" is a nested table, whose items take no threshold.')
        two_classes = len(self.model.labels[target]) == 2
        if at is not None and not two_classes:
            raise NeuromineError(
                f'"{target}" has more than two classes, so no one probability decides. '
                "Give --false-positive and --false-negative."
            )
        self._store.check_writable()
        tested, table, tested_on, (rivals, notes) = self._test_bed(
            source, nested, self._reading(reading)
        )
        model, weighing = (
            threshold.with_stakes(own, target, {state: costs[1]}, costs[0])
            for own in (self.model, tested)
        )
        before = evaluate(tested, table, tested_on)
        after = evaluate(weighing, table, tested_on, rivals, self._together(table))
        after.notes.extend(notes)
        if target not in after.targets:
            raise NeuromineError(f'No row has a value of "{target}" to test against.')
        spent = (threshold.cost_per_row(e.targets[target], state, *costs) for e in (before, after))
        made = Threshold(
            target, state, *costs, costs[0] / sum(costs) if two_classes else None, *spent
        )
        opening = threshold.NOTE.format(target)
        record = replace(
            self.record,
            scores=self.record.scores | after.to_dict() | {"threshold": vars(made)},
            notes=[
                *(n for n in self.record.notes if not n.startswith(opening)),
                opening + made.rule,
            ],
            created_at=datetime.now(UTC).replace(tzinfo=None, microsecond=0),
        )
        record = self._store.save(record, model, self._kept_history())
        return type(self)(self._database, self._store, record, model, self._sources)

    def _test_bed(
        self, source: Any, nested: Any, reading: Reading
    ) -> tuple[Model, pa.Table, str, Baselines]:
        """The model to test, rows to test it on, what to call them, and the baselines."""
        if source is not None:
            rows = read_source(source, self._database, reading)
            # Not by name: scores travel in model files, and a path or a query may be private.
            tested_on = "rows given for the threshold"
            tested_on += ", from the source that it was trained on" * bool(self._flattery(rows))
            return self.model, self._typing(nested, reading)(rows), tested_on, ({}, [])
        try:
            replay = self._unchanged_replay(reading.max_memory)
        except NeuromineError as error:
            raise NeuromineError(
                f"The new version cannot be scored on the holdout: {error} "
                "Give a SOURCE of rows that it did not train on."
            ) from error
        if not self.record.rows_held_out:
            return self.model, replay.training, replay.tested_on, ({}, replay.notes)
        model, replay = self._tested_model(replay)
        rivals, notes = self._rivals(replay, lambda _: None, trees=False)
        return model, replay.holdout, replay.tested_on, (rivals, replay.notes + notes)

    def _kept_history(self) -> History:
        rows = self._store.rows(STEPS, self.record).sort_by("run").to_pylist()
        testing = {(r["run"], r["step"]): r["error"] for r in rows if r["stage"] == "testing"}
        runs = [
            [
                Step(r["step"], r["error"], testing.get((run, r["step"])), r["rate"], r["seconds"])
                for r in own
                if r["stage"] == "learning"
            ]
            for run, own in groupby(rows, lambda row: row["run"])
        ]
        return History(runs, weight_log=self._store.rows(WEIGHT_LOG, self.record))
