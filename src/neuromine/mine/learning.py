"""The part of a `Mine` that makes models."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from threading import Event
from typing import Any

from neuromine.databases.batches import Batches, opened
from neuromine.databases.record import Record, check_name
from neuromine.databases.sources import Source, read_nested, read_source
from neuromine.engines import experiments, local
from neuromine.engines.large import training as large_training
from neuromine.engines.large.sampling import Sampled
from neuromine.engines.large.shards import LocalShards, Shards
from neuromine.engines.replay import Sources
from neuromine.engines.request import Order, Request
from neuromine.engines.spark import refusals
from neuromine.engines.spark.running import spark_shards
from neuromine.engines.updating import Update
from neuromine.errors import NeuromineError
from neuromine.families.base import Fitted
from neuromine.insight.progress_bar import progress_report
from neuromine.mine.surveying import Names, Surveying
from neuromine.stored_model import StoredModel
from neuromine.training.clock import stoppable
from neuromine.training.history import Report, rows_read

Training = Callable[[Any, Any, Report], tuple[Record, Fitted]]


class Learning(Surveying):
    def train(
        self,
        name: str,
        source: Any,
        target: Names = None,
        *,
        algorithm: str | None = None,
        nested: Any = None,
        holdout: float | None = None,
        seed: int = 0,
        engine: str | None = None,
        master: str | None = None,
        update: bool = False,
        stop: Event | None = None,
        progress: bool | Report = True,
        settings: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> StoredModel:
        """Train on `source`, test on a holdout, and store the result as a new version of `name`.

        `ignore`, `key`, `input`, `discrete` and `continuous` take columns, and `columns` maps names
        to words such as "log". `nested` maps names to child tables. `difference`, `per`, `order_by`
        and `group_by` are as on the command line: see docs/columns.md.

        `holdout` is a percentage. The algorithm's settings are the other keywords, or the mapping
        `settings`. `progress` is whether to show a bar, or a function to call with each `Progress`.
        Setting `stop` from another thread ends the learning, and keeps the best weights so far.
        With `engine="sql"` the database does the training: see docs/training-in-sql.md.
        With `engine="spark"`, a `master` or a Spark DataFrame, Spark does: see docs/spark.md.
        With `update`, the newest version is carried forward on new rows: see docs/online.md.
        `algorithm="auto"` races several, and keeps the winner: see docs/tuning.md.
        """
        engine = refusals.chosen_engine(engine, master, source)
        order = Order.of(name, algorithm, holdout, seed, settings, options | {"target": target})
        order.request.reading.check_applies(source, nested)
        with stoppable(stop), progress_report(progress) as report:
            if engine == "spark":
                job = refusals.checked_job(order, nested, update)
                self.store.check_writable(name)
                with spark_shards(source, master, job.request.reading, report) as shards:
                    return self._trained_in_passes(job, shards, report, keep_sample=False)
            if engine == "sql":
                return self._trained_in_sql(order, source, nested, report, update, stop)
            if update:
                order.check_not_race("--update")
                check_name(name)
                self.store.check_writable(name)
                previous = self.model(name)
                carried = Update(previous.record, previous.model, order, algorithm)
                nested = previous._nested_sources(nested, previous.model.columns)
                return self._trained(carried.run, carried.request, source, nested, report)
            return self._trained_here(order, source, nested, report)

    def tune(
        self,
        name: str,
        source: Any,
        target: Names = None,
        *,
        seconds: float = 120,
        search: str = "genetic",
        sweep: str | Mapping[str, Any] | None = None,
        max_trials: int = 300,
        max_weights: int = 300_000,
        algorithm: str | None = None,
        nested: Any = None,
        holdout: float | None = None,
        seed: int = 0,
        progress: bool | Report = True,
        settings: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> StoredModel:
        """As `train`, but with the best settings that it finds in `seconds`: see docs/tuning.md.

        Settings that are given stay as they are. `search` is "genetic" or "random". `sweep` tries
        only one setting's values, as "epochs=10..100" or {"epochs": [10, 30]}. The model's
        `trials()` has what was tried.
        """
        from neuromine.search.sweeping import Sweeper
        from neuromine.search.tuning import Tuner

        order = Order.of(name, algorithm, holdout, seed, settings, options | {"target": target})
        order.check_not_race("tune")
        order.request.reading.check_applies(source, nested)
        job = local.Job(**vars(order))
        run: Training = (
            Tuner(job, seconds, search, max_trials, max_weights)
            if sweep is None
            else Sweeper(job, sweep, seconds)
        )
        self.store.check_writable(name)
        return self._trained(run, order.request, source, nested, progress)

    def _trained_in_sql(
        self,
        order: Order,
        source: Any,
        nested: Any,
        report: Report,
        update: bool,
        stop: Event | None,
    ) -> StoredModel:
        from neuromine.engines.sql.running import train

        order.check_not_race("--update" if update else "--engine sql")
        if update:
            raise NeuromineError("--update runs locally, even on a model that was trained in SQL.")
        if stop:
            raise NeuromineError("A training in SQL is stopped in the database, and takes no stop.")
        label, found = train(self.database, self.store, order, source, nested, report)
        rows: Sources | None = None if found.location else (found, {})
        return StoredModel(self.database, self.store, *self.store.load(label), rows)

    def _trained_here(self, order: Order, source: Any, nested: Any, report: Report) -> StoredModel:
        if order.is_race:
            from neuromine.search.racing import Race

            race = Race(order)
            self.store.check_writable(order.name)
            return self._trained(race, order.request, source, nested, report)
        job, reading = local.Job(**vars(order)), order.request.reading
        self.store.check_writable(order.name)
        with ExitStack() as stack:
            if job.family.streams and not job.request.needs_all_rows(nested):
                source = stack.enter_context(
                    opened(source, self.database, reading, rows_read(report))
                )
            if not isinstance(source, Batches):
                return self._trained(partial(local.train, job), job.request, source, nested, report)
            shards = LocalShards(source, reading.budget, job.family.threads, report, stack)
            return self._trained_in_passes(
                job, shards, report, keep_sample=not source.head.location
            )

    def _trained(
        self, run: Training, request: Request, source: Any, nested: Any, progress: bool | Report
    ) -> StoredModel:
        with progress_report(progress) as report:
            is_read = isinstance(source, Source)
            found = source if is_read else read_source(source, self.database, request.reading)
            children = read_nested(nested, self.database, request.reading)
            record, fitted = run(found, children, report)
        fleeting = any(each.location is None for each in (found, *children.values()))
        kept = (found, children) if fleeting else None
        record = self.store.save(record, *fitted)
        return StoredModel(self.database, self.store, record, fitted.model, kept)

    def _trained_in_passes(
        self, job: local.Job, shards: Shards, report: Report, *, keep_sample: bool
    ) -> StoredModel:
        record, fitted, checkpoint = large_training.train(job, shards, report)
        record = self.store.save(record, *fitted)
        checkpoint.clear()
        kept: Sources | None = (Sampled.drawn(shards), {}) if keep_sample else None
        return StoredModel(self.database, self.store, record, fitted.model, kept)

    def training_script(
        self,
        name: str,
        source: str,
        target: Names = None,
        *,
        dialect: str | None = None,
        algorithm: str | None = None,
        nested: Any = None,
        holdout: float | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> str:
        """SQL with which an engine's own client does what `train` does with engine="sql".

        With nothing said of the columns, it trains as the stored model `name` was trained.
        """
        from neuromine.engines.sql.script import training_script

        order = Order.of(name, algorithm, holdout, seed, settings, options | {"target": target})
        order.check_not_race("A script")
        if not order.request.said and (record := self.store.find(name)):
            order = order.repeating(record)
        return training_script(self.database, order, source, nested, dialect)

    experiment = experiments.experiment

    def model(self, name: str) -> StoredModel:
        """Load the newest version of `name`, or with `name@2` that version."""
        return StoredModel(self.database, self.store, *self.store.load(name))
