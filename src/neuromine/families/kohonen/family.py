"""The Kohonen feature map, with its units grouped into segments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column, NumberCoding
from neuromine.cases.roles import Assigned
from neuromine.families.base import Family, unless_auto
from neuromine.families.kmeans import check_scale
from neuromine.families.kohonen import learning
from neuromine.families.kohonen.grid import GRIDS, HEXAGONAL, Shape
from neuromine.families.kohonen.layers import SegmentedMap
from neuromine.families.kohonen.learning import MatrixRun, Schedule, TrainedMap, train_map
from neuromine.families.kohonen.rules import Hits, Won
from neuromine.families.kohonen.segments import MOST_AUTO_SEGMENTS, segments_of
from neuromine.families.kohonen.streaming import StreamRun
from neuromine.families.learned_dates import within_learned_dates
from neuromine.families.lesson import Lesson
from neuromine.families.prototypes import Singles, input_layer, spelt_out
from neuromine.model import Model
from neuromine.network.layers import Floats, Network
from neuromine.settings import AUTO, Amount, OneOf, Whole, setting
from neuromine.training.blas import one_blas_thread
from neuromine.training.clock import cut_short
from neuromine.training.history import History, Report

_UPDATING_EPOCHS = 3
# A unit gives its few rows away if it is this near them all, as a share of the way to the next
# unit with rows. Against the whole spread, units in a tight cluster would be so by chance.
_COPY, _FEW_ROWS = 0.02, 5


@dataclass(eq=False, repr=False, kw_only=True)
class Kohonen(Family):
    clusters: ClassVar[bool] = True

    shape: Any = setting(
        AUTO,
        Shape(),
        "The size of the map. auto has 5 √rows units, up to 400, in the data's shape.",
    )
    grid: str = setting(HEXAGONAL, OneOf(GRIDS), "Whether units are hexagons or squares.")
    segments: Any = setting(
        AUTO,
        Whole(1, 100),
        f"How many groups of units. auto takes the clearest of 2 to {MOST_AUTO_SEGMENTS}.",
    )
    mode: str = setting(
        learning.BATCH,
        OneOf(learning.MODES),
        "batch moves the units after each pass, on all cores; online, after each row.",
    )
    epochs: Any = setting(
        AUTO,
        Whole(1, 1_000_000),
        "Passes over the rows. auto is 20, or online enough for 250 rows a unit.",
    )
    radius: Any = setting(
        AUTO,
        Amount(below=1e4, zero=False),
        "The neighbourhood's first standard deviation, in units. auto is a quarter of the map.",
    )
    final_radius: float = setting(
        learning.FINAL_RADIUS,
        Amount(below=1e4, zero=False),
        "What it shrinks to. Less fits the rows more closely; more gives a smoother map.",
    )
    learning_rate: float = setting(
        learning.RATE, Amount(below=1, zero=False), "Online, the first rate."
    )
    final_learning_rate: float = setting(
        learning.FINAL_RATE, Amount(below=1, zero=False), "What it shrinks to."
    )

    def code(self, table: pa.Table, assigned: Sequence[Assigned]) -> tuple[Column, ...]:
        """A date is only earlier or later. With no target to say that its weekday and season do
        not matter, they would weigh twice as much as any other column."""
        return tuple(
            replace(column, coding=replace(column.coding, cycles=()))
            if column.kind == "moment" and isinstance(column.coding, NumberCoding)
            else column
            for column in within_learned_dates(super().code(table, assigned), table)
        )

    def _schedule(self) -> Schedule:
        return Schedule(
            self.mode, unless_auto(self.epochs), unless_auto(self.radius), self.final_radius,
            self.learning_rate, min(self.learning_rate, self.final_learning_rate),
        )  # fmt: skip

    @property
    def streams(self) -> bool:
        return True

    @property
    def streams_in_order(self) -> bool:
        return self.mode == learning.ONLINE

    def _mapped(self, lesson: Lesson, report: Report) -> tuple[TrainedMap, Hits, Floats]:
        """The map and its hits are about the centre, which comes last."""
        size, hexagonal = None if self.shape == AUTO else tuple(self.shape), self.grid == HEXAGONAL
        if lesson.stream:
            run = StreamRun(lesson, self.threads, self.max_seconds, report)
            trained = run.fresh(size, hexagonal, self._schedule())
            trained = trained._replace(weights=trained.weights - run.centre)
            return trained, run.hits(trained.weights), run.centre
        (inputs, centre), row_weights = _centred_inputs(lesson), lesson.cases.weights
        trained = train_map(
            inputs, size, hexagonal=hexagonal, schedule=self._schedule(), row_weights=row_weights,
            seed=lesson.seed, threads=self.threads, max_seconds=self.max_seconds, report=report,
        )  # fmt: skip
        won = Won.by(trained.weights, inputs, row_weights, self.threads)
        return trained, won.hits(row_weights), centre

    @one_blas_thread()
    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        check_scale(lesson)
        trained, hits, centre = self._mapped(lesson, report)
        segments = segments_of(trained.grid, trained.weights, hits, unless_auto(self.segments))
        found = SegmentedMap(trained.grid, trained.weights + centre, segments)
        history = self._history(trained, found)
        history.chosen.update(epochs=trained.schedule.epochs, radius=trained.schedule.radius)
        if self.segments != AUTO and history.chosen["segments"] < self.segments:
            note = f"The rows fall on too few units to make {self.segments} segments."
            history = replace(history, notes=(*history.notes, note))
        if copies_rows(trained.weights, hits):
            history.chosen["holds_rows"] = True
        return found.network(input_layer(lesson)), history

    @one_blas_thread()
    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        """The units move, at the final radius, as far as the new rows weigh against the old. Each
        stays in its segment, so that the segments' numbers keep their meaning."""
        assert model.clusters
        old, (inputs, centre) = SegmentedMap.of(model.network), _centred_inputs(lesson)
        counts = np.array(model.clusters.counts)
        hits = counts[old.segments] / np.bincount(old.segments)[old.segments]
        inertia = old.grid.smoothed(hits, self.final_radius)
        rate = max(1 / (1 + float(inertia.mean())), self.final_learning_rate)
        epochs = 1 if self.mode == learning.ONLINE else _UPDATING_EPOCHS
        schedule = Schedule(self.mode, epochs, self.final_radius, self.final_radius, rate, rate)
        run = MatrixRun(
            inputs, lesson.cases.weights, lesson.seed, self.threads, self.max_seconds, report
        )
        trained = run.trained(old.grid, old.weights - centre, schedule, inertia)
        found = old._replace(weights=trained.weights + centre)
        return found.network(model.network.layers[0]), self._history(trained, found)

    def _history(self, trained: TrainedMap, found: SegmentedMap) -> History:
        grid, count = found.grid, int(found.segments.max()) + 1
        notes = [
            f"The map has {grid.rows} × {grid.columns} {grid.kind} units, "
            f"in {count} segment{'s' * (count > 1)}."
        ]
        if trained.hurried:
            notes.append(f"{cut_short(self.max_seconds)} The neighbourhood shrank early.")
        return History(
            runs=[trained.steps],
            kept_step=len(trained.steps),
            chosen={"shape": (grid.rows, grid.columns), "segments": count},
            notes=tuple(notes),
        )


def _centred_inputs(lesson: Lesson) -> tuple[Singles, Floats]:
    """Unscaled numbers far from zero would lose their differences in float32."""
    encoder, fields = lesson.encoder, lesson.cases.fields
    centre = np.zeros(len(encoder.labels))
    centre[: encoder.n_plain] = fields[: encoder.n_plain].mean(axis=1)
    return spelt_out(encoder, fields, centre=centre), centre


def copies_rows(weights: Floats, hits: Hits) -> bool:
    taken = np.flatnonzero(hits.counts)
    own = weights[taken].astype(np.float64)
    for place in np.flatnonzero(hits.counts[taken] < _FEW_ROWS):
        gaps = np.delete(np.square(own - own[place]).sum(axis=1), place)
        if hits.furthest[taken[place]] < _COPY**2 * gaps.min(initial=np.inf):
            return True
    return False
