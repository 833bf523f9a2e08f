"""Train a map on a stream. The batch rule asks only for sums, so it runs wherever the rows are."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from neuromine.cases.encoder import Encoder
from neuromine.families.kohonen.grid import Grid
from neuromine.families.kohonen.learning import (
    ORDERING,
    ROWS_FOR_AXES,
    Run,
    Schedule,
    signed,
    widest_directions,
)
from neuromine.families.kohonen.rules import Hits, Won
from neuromine.families.lesson import Lesson
from neuromine.families.passes import Passes
from neuromine.families.prototypes import dense_blocks, spelt_out
from neuromine.network.layers import Floats
from neuromine.training.history import Progress, Report, Step
from neuromine.training.objective import Cases

ONLINE_MAP = "A Kohonen map with mode=online"
# With more inputs, their covariances would cost more than a pass for each round of the iteration.
_MOST_COVARIED = 500


class StreamRun(Run):
    def __init__(
        self, lesson: Lesson, threads: int | None, max_seconds: float | None, report: Report
    ) -> None:
        super().__init__(lesson.n_rows, threads, max_seconds, report)
        self._encoder, self._passes = lesson.encoder, Passes(lesson)
        sums, weight = self._passes.summed(
            partial(_totals, self._encoder), "sums", tell=self._telling("Finding the centre")
        )
        # Rounded, so that the order of the sum leaves no trace.
        self.centre = (sums / weight).astype(np.float32).astype(np.float64)

    def _telling(self, activity: str) -> Callable[[float], None]:
        return lambda done: self._report(Progress(activity, done))

    def principal_axes(self) -> tuple[Floats, Floats]:
        def covaried(basis: Floats) -> Floats:
            work = partial(_scatter, self._encoder, self.centre, basis)
            tell = self._telling("Finding the main axes")
            sums, weight = self._passes.summed_over(ROWS_FOR_AXES, work, "axes", basis, tell=tell)
            return np.asarray(sums / weight)

        times, width = covaried, max(2, len(self.centre))
        if width <= _MOST_COVARIED:
            times = partial(np.matmul, covaried(np.eye(width)))
        basis = widest_directions(times, width)
        variances, turns = np.linalg.eigh(basis.T @ times(basis))
        axes = signed((basis @ turns).T[:-3:-1])[:, : len(self.centre)]
        return np.sqrt(np.maximum(variances[:-3:-1], 0)), axes

    def _won(self, units: Floats, count: float, done: float) -> tuple[Floats, float]:
        standing = Progress.after(ORDERING, done, self._steps)
        work = partial(_won, self._encoder, self.centre, units, self._threads)
        sums, distance, *_ = self._passes.summed_over(
            count, work, "won", len(self._steps), units, tell=lambda _: self._report(standing)
        )
        return sums, float(distance / sums[:, -1].sum())

    def hits(self, units: Floats) -> Hits:
        """About the centre, as `units` are. A greatest distance is no sum, so the mean stands in,
        which suspects more units of being copies, and never fewer."""
        work = partial(_won, self._encoder, self.centre, units, self._threads)
        tell = self._telling("Finding the segments")
        sums, _, counts, squares = self._passes.summed(work, "hits", units, tell=tell)
        return Hits(sums, counts, squares, squares / np.where(counts, sums[:, -1], 1))

    def _online(self, grid: Grid, units: Floats, schedule: Schedule) -> Floats:
        assert schedule.epochs
        # For each epoch: the sum of the distances, the rows seen, the last rate and its end.
        state: dict[str, Any] = {"units": units, "epochs": np.zeros((schedule.epochs, 4))}
        for piece in self._passes.pieces(ONLINE_MAP, state, schedule.epochs, schedule, units):
            epochs, inputs = (
                state["epochs"],
                spelt_out(self._encoder, piece.cases.fields, centre=self.centre),
            )
            state["units"], total, seen, rate, done = self._presented(
                grid,
                state["units"],
                schedule,
                inputs,
                np.arange(len(inputs)),
                int(epochs[:, 1].sum()),
            )
            epochs[piece.epoch, :2] += total, seen
            epochs[piece.epoch, 2:] = rate, self._clock.seconds
            if done == 1:
                break
        self._steps = [
            Step(number, total / seen, None, rate, seconds)
            for number, (total, seen, rate, seconds) in enumerate(state["epochs"].tolist(), 1)
            if seen
        ]
        return np.asarray(state["units"])


def _totals(encoder: Encoder, cases: Cases) -> tuple[Floats, float]:
    """Each input's weighted sum, and the weight."""
    plain, sums = cases.fields[: encoder.n_plain], []
    for shares, states in zip(encoder.groups, cases.fields[encoder.n_plain :], strict=True):
        weights = np.bincount(states.astype(np.int64), cases.weights, len(shares) + 1)
        sums.append(weights[:-1] + weights[-1] * shares)
    return np.concatenate([plain @ cases.weights, *sums]), cases.weights.sum()


def _scatter(encoder: Encoder, centre: Floats, basis: Floats, cases: Cases) -> tuple[Floats, float]:
    sums, width = np.zeros(basis.shape), len(centre)
    for rows, inputs in dense_blocks(encoder, cases, centre):
        sums[:width] += inputs.T @ (inputs @ basis[:width] * cases.weights[rows, None])
    return sums, cases.weights.sum()


def _won(
    encoder: Encoder, centre: Floats, units: Floats, threads: int | None, cases: Cases
) -> tuple[Floats, float, Floats, Floats]:
    """`Won.sums`, the weighted sum of the distances, and the counts and squares of `Hits`."""
    sums, distance = np.zeros((len(units), len(centre) + 1)), 0.0
    counts, squares = np.zeros((2, len(units)))
    for rows, inputs in dense_blocks(encoder, cases, centre):
        weights = cases.weights[rows].copy()
        won = Won.by(units, inputs, weights, threads)
        sums += won.sums
        distance += float((np.sqrt(won.squared_distances) * weights).sum())
        counts += np.bincount(won.winners, minlength=len(units))
        squares += np.bincount(won.winners, won.squared_distances * weights, len(units))
    return sums, distance, counts, squares
