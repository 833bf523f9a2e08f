"""A smaller version of a stored model."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

import pyarrow as pa

from neuromine.databases.record import Record, check_name
from neuromine.engines.cross_validation import Sequel
from neuromine.engines.known_rows import rows_fingerprint
from neuromine.engines.learned_inputs import LearnedInputs
from neuromine.engines.replay import Replay, family_of
from neuromine.engines.updating import threshold_again
from neuromine.errors import NeuromineError
from neuromine.families.base import Fitted
from neuromine.families.mlp import MLP
from neuromine.families.registry import DEFAULT_ALGORITHM
from neuromine.insight.accuracy import Rival, evaluate
from neuromine.insight.progress_bar import progress_report
from neuromine.model import Model
from neuromine.search.shrinking import DISTIL, Shrinker, check_way
from neuromine.search.shrinking_budget import Budget
from neuromine.search.shrinking_cost import ORIGINAL, Shrinkage, Size, losses_in, timed_rows
from neuromine.stored_model.judging import Judging
from neuromine.stored_model.testing import Testing
from neuromine.training.history import Progress, Report

_FEWEST_OF_AN_UPDATE = 100


class Shrinking(Judging):
    @property
    def shrinkage(self) -> Shrinkage | None:
        """What `shrink` saved in making this version, and what that cost."""
        kept = self.record.scores.get("shrinkage")
        return Shrinkage.from_dict(kept) if kept else None

    def shrink(
        self,
        weights: float | str = 0.1,
        *,
        method: str = DISTIL,
        name: str | None = None,
        source: Any = None,
        max_seconds: float | None = None,
        threads: int | None = None,
        seed: int | None = None,
        progress: bool | Report = True,
        nested: Any = None,
        **reading: Any,
    ) -> Self:
        """Store a model with at most `weights`, a count or a share, as a new version or as `name`.

        `method` is "distil", or the measure by which to prune the model's own network: "magnitude",
        "energy", "damage" or "surgeon". `source` is the training rows, if they are not where they
        were. The result's `shrinkage` says what it cost on the holdout.
        """
        started, name = time.perf_counter(), self.name if name is None else name
        check_way(method)
        check_name(name)
        self._check_shrinkable()
        budget = Budget.of(weights, self.network)
        if self.record.request.get("structure") and name.casefold() == self.name.casefold():
            raise NeuromineError(
                f"{self.name} belongs to a mining structure. Name the smaller model with --as."
            )
        self._store.check_writable(name)
        seed = self.record.split.get("seed", 0) if seed is None else seed
        settings = MLP(max_seconds=max_seconds, threads=threads, random_state=seed)
        settings.check_settings()
        with progress_report(progress) as report:
            report(Progress("Examining", 0))
            replay = self._replay(source, nested, **reading)
            if not replay.unchanged:
                raise NeuromineError(
                    f"These are not the rows that {self.record.label} learned from, so its holdout "
                    "cannot be kept apart. Give them as the SOURCE, or train it again."
                )
            self._check_enough(len(replay.training))
            settings = replace(settings, **self._own_outputs(method))
            fitted = Shrinker(settings, method, report).shrink(self.model, replay.training, budget)
            report(Progress("Testing", 1))
            record = self._recorded(fitted, replay, method, budget, report)
        record = replace(record, name=name, seconds=time.perf_counter() - started)
        record = self._store.save(record, *fitted)
        return type(self)(self._database, self._store, record, fitted.model, self._sources)

    def _check_shrinkable(self) -> None:
        model, label = self.model, self.record.label
        if model.clusters:
            raise NeuromineError(f"{label} has no target: it finds clusters, and cannot be shrunk.")
        if model.timeline:
            kind = "is recurrent" if model.recurrence else "is a forecast"
            raise NeuromineError(
                f"{label} {kind}, and cannot be shrunk. Train it again with --set hidden=8."
            )

    def _check_enough(self, n_rows: int) -> None:
        """Fitted to a small update's rows, it would seem to lose nothing, and be ruined."""
        if n_rows < min(_FEWEST_OF_AN_UPDATE, self.record.rows_trained):
            raise NeuromineError(
                f"The last update of {self.record.label} learned {n_rows:,} of its "
                f"{self.record.rows_trained:,} rows, and shrinking takes {_FEWEST_OF_AN_UPDATE}. "
                "Shrink an earlier version, or wait for a larger update."
            )

    def _recipe(self) -> tuple[Testing, list[Sequel]]:
        if not (made := self.shrinkage) or self.record.was_imported:
            return super()._recipe()
        found = self._store.find(made.original) and self._store.load(made.original)
        if not found or not self._came_from(*found):
            raise NeuromineError(
                f"Each fold would have to train and shrink {made.original} again, and that model "
                f"is no longer kept. Without --folds, {self.record.label} is tested on its holdout."
            )
        original = type(self)(self._database, self._store, *found, self._sources)
        settings = MLP(random_state=self.record.split["seed"], **original._own_outputs(made.method))
        size = made.after.weights, made.after.weights + made.after.knots
        budget = Budget(*self.record.scores.get("budget", size))

        def shrunk(model: Model, rows: pa.Table, report: Report) -> Model:
            if model.network.n_weights <= budget.weights:
                return model
            return Shrinker(settings, made.method, report).shrink(model, rows, budget).model

        first, sequels = original._recipe()
        return first, [*sequels, shrunk]

    def _came_from(self, record: Record, model: Model) -> bool:
        """A label is free again once its model is dropped, so it cannot say which that was."""
        assert self.shrinkage
        return (
            record.created_at <= self.record.created_at
            and model.network.n_weights == self.shrinkage.before.weights
            and _task(record) == _task(self.record)
        )

    def _own_outputs(self, method: str) -> dict[str, Any]:
        if method == DISTIL:
            return {}
        if not (family := family_of(self.record)).prunable:
            raise NeuromineError(
                f"{self.record.label} is a {self.record.algorithm} model, and only a perceptron's "
                "own network can be pruned. Leave out --method to distil it."
            )
        return {"output": family.blame.output, "error": family.blame.error}

    def _recorded(
        self, fitted: Fitted, replay: Replay, method: str, budget: Budget, report: Report
    ) -> Record:
        old, (model, history) = self.record, fitted
        tested, tested_on = replay.tested, replay.tested_on
        rivals: dict[str, Rival] = {ORIGINAL: self.model}
        if old.rows_held_out:
            tested = replay.holdout
            rivals |= self._rivals(replay, report, trees=False)[0]
        scores = evaluate(model, tested, tested_on, rivals, self._together(tested))
        shrinkage = Shrinkage(
            old.label, method, tested_on,
            Size.of(self.model, replay.tested), Size.of(model, replay.tested),
            len(timed_rows(replay.tested)), losses_in(scores),
            [name for name in model.left_out if name not in self.left_out],
        )  # fmt: skip
        costs, rule = threshold_again(self.record, model, tested, scores)
        notes = [*replay.prepared.notes, shrinkage.note, *history.notes, *rule]
        if replay.notes:
            notes.append(
                f"It was shrunk on a random sample of {len(replay.training):,} of the "
                f"{old.rows_trained:,} training rows."
            )
        if self.model.measures:
            notes.append(f"It does not give the original's {', '.join(self.model.measures)}.")
        if not old.rows_held_out:
            notes.append("Nothing was held out, so the scores flatter it.")

        # What reads episodes must stay so; anything else that is distilled is now a perceptron.
        same = method != DISTIL or bool(old.request.get("order"))
        given = old.request["settings"] if same else {}
        # It may read fewer columns, and a fingerprint is of those that are read.
        rows_print = rows_fingerprint(model.columns, replay.prepared.cases)
        learned = [*old.request.get("learned", [])[:-1], [old.request.get("source"), rows_print]]
        request = old.request | {"settings": given | history.chosen, "learned": learned}
        if request.pop("structure", None):
            request["cases_of"] = old.name
        return replace(
            old,
            algorithm=old.algorithm if same else DEFAULT_ALGORITHM,
            settings=(old.settings if same else {}) | history.chosen,
            kept_run=history.kept_run,
            kept_step=history.kept_step,
            scores=scores.to_dict()
            | LearnedInputs.of(old)._asdict()
            | {"shrinkage": shrinkage.to_dict(), "budget": list(budget)}
            | costs,
            notes=notes,
            request=request,
            created_at=datetime.now(UTC).replace(tzinfo=None, microsecond=0),
        )


def _task(record: Record) -> tuple[object, ...]:
    """The rows, the split and the roles, which shrinking leaves as they were."""
    rewritten = ("settings", "learned", "structure", "cases_of")
    request = {key: value for key, value in record.request.items() if key not in rewritten}
    return record.source, record.split, request
