"""How good a stored model is."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from neuromine.databases.sources import Reading
from neuromine.engines.cross_validation import Sequel, check_folds, cross_validate
from neuromine.engines.large.shards import Shards
from neuromine.errors import NeuromineError, listed
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.folds import CrossValidation
from neuromine.insight.profit import Campaign, Profit
from neuromine.insight.progress_bar import progress_report
from neuromine.insight.scores import NETWORK
from neuromine.insight.threshold import chosen_class
from neuromine.stored_model.in_batches import tested_rows
from neuromine.stored_model.testing import Testing, no_baselines
from neuromine.training.history import Report


class Judging(Testing):
    def evaluate(
        self,
        source: Any = None,
        *,
        baselines: bool = False,
        state: Any = None,
        target: str | None = None,
        revenue: float | None = None,
        individual_cost: float | None = None,
        fixed_cost: float | None = None,
        population: float | None = None,
        engine: str | None = None,
        master: str | None = None,
        nested: Any = None,
        progress: bool | Report = False,
        **reading: Any,
    ) -> Evaluation:
        """The scores on the holdout or, given a source, on its rows, with their inputs' drift.

        `baselines` rereads the training rows to fit a linear model and boosted trees. `state` is
        the class of `target` to chart. `revenue`, with the costs and population, adds its profit.
        With `engine="spark"`, a `master` or a Spark DataFrame, Spark tests the source's rows.
        """
        if source is None and (engine or master):
            raise NeuromineError("--engine and --master are for a SOURCE of rows to test on.")
        campaign = Campaign.of(
            revenue=revenue, individual_cost=individual_cost, fixed_cost=fixed_cost,
            population=population,
        )  # fmt: skip
        chosen = campaign or state is not None or target is not None
        states = dict([chosen_class(self.model, target, state)] if chosen else [])
        if source is None and (self.model.clusters or not (baselines or states)):
            return Evaluation.from_dict(self.record.scores).tested
        with progress_report(progress) as report:
            how = self._reading(reading)
            if source is None:
                found = self._on_holdout(baselines, states, how, report)
            else:
                wanted = baselines and not self.model.clusters
                rivals = partial(self._baselines, wanted, how, report)
                with tested_rows([self], source, how, report, engine=engine, master=master) as rows:
                    asked = self._typing(nested, how), rivals, states
                    if isinstance(rows, Shards):
                        found = self._on_batches(rows, *asked)
                    else:
                        found = self._on_source(rows, *asked)
        if campaign is None:
            return found
        [(name, state)] = states.items()
        if name not in found.targets or state not in found.targets[name].rankings:
            raise NeuromineError(
                f"A profit chart needs tested rows with {name} = {state}, and rows without."
            )
        curve = campaign.curve(found.targets[name].rankings[state][NETWORK])
        return replace(found, profit=Profit(name, state, campaign, curve))

    def cross_validate(
        self,
        folds: int = 5,
        source: Any = None,
        *,
        baselines: bool = False,
        nested: Any = None,
        progress: bool | Report = False,
        **reading: Any,
    ) -> CrossValidation:
        """Train this model's recipe afresh without each fold of its source, or of `source`, and
        test it on that fold. Nothing is stored."""
        check_folds(folds)
        with progress_report(progress) as report:
            first, sequels = self._recipe()
            replay = first._test_replay(source, nested, **reading)
            return cross_validate(replay, self.model, folds, baselines, report, sequels)

    def _recipe(self) -> tuple[Testing, list[Sequel]]:
        """The model that was trained, and what was done to it to make this one."""
        return self, []

    def _on_holdout(
        self, baselines: bool, states: Mapping[str, str], reading: Reading, report: Report
    ) -> Evaluation:
        stored = Evaluation.from_dict(self.record.scores).tested
        kept = {
            name: replace(stored.targets[name], focus=state)
            for name, state in states.items()
            if name in stored.targets and state in stored.targets[name].rankings
        }
        stored, complete = replace(stored, targets=stored.targets | kept), len(kept) == len(states)
        if complete and not baselines:
            return stored
        try:
            replay = self._unchanged_replay(reading.max_memory)
            if not self.record.rows_held_out:
                raise NeuromineError("nothing was held out. Try --folds 5.")
        except NeuromineError as error:
            if not complete:
                raise NeuromineError(
                    f"No curve was kept for {listed(states.values())}, and {error} "
                    "Give a SOURCE of rows to test on."
                ) from error
            return replace(stored, notes=[*stored.notes, no_baselines(error)])
        return self._on_replay(replay, report, states, trees=baselines)
