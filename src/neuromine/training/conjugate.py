"""Full-batch conjugate gradient: explicit state, and `advance`, which returns quickly.

direction = -gradient + β · the last direction, with β by Polak and Ribière, never below zero.
The step along it is to the bottom of a parabola, fitted by one forward pass.
"""

import time
from collections.abc import Generator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuromine.kernels import codes
from neuromine.network.layers import Floats, Integers
from neuromine.training.objective import Objective
from neuromine.training.trainer import Epoch

# Rows are summed in blocks of about this work, in a fixed order, whatever the number of threads.
_WORK_PER_BLOCK, _WORK_TO_SHARE = 2e8, 1e7
_FEWEST_ROWS_PER_BLOCK = 256
# A step must gain this share of what the slope promises (Armijo's rule).
_SUFFICIENT = 1e-4
_SHRINKINGS, _MOST_GROWTH = 12, 4.0
# Smaller gains than this share of the error are lost in its rounding.
_GAIN_IN_EPSILONS = 0.1


class Coordinates:
    """The numbers that are searched: here, each connection and bias that is not frozen.

    A subclass may put a linear map in between, to condition the search, and add a penalty.
    """

    def __init__(self, objective: Objective) -> None:
        layers = enumerate(objective.program.slots)
        slots = np.concatenate([own for index, own in layers if index not in objective.frozen])
        self.slots, self._vector = slots[slots >= 0], objective.initial_weights()
        self.start = self._vector[self.slots].astype(np.float64)

    def weights(self, point: Floats) -> NDArray:
        vector = self._vector.copy()
        vector[self.slots] = point
        return vector

    def gradient(self, by_weights: Floats) -> Floats:
        return by_weights[self.slots]

    def penalty(self, point: Floats) -> tuple[float, Floats | float]:
        """P and its gradient. The cost is error · (1 + P), so P bites less where noise is less."""
        return 0.0, 0.0


class _Measure(NamedTuple):
    error: float
    cost: float
    gradient: Floats  # of the cost; empty if it was not asked for


class ConjugateGradient:
    """A `Learner` whose epoch is one search along a line. It finishes early at a minimum."""

    in_mid_epoch = False  # the weights move only as an epoch ends

    def __init__(
        self,
        objective: Objective,
        learning_rows: Integers,
        testing_rows: Integers,
        epochs: int,
        coordinates: Coordinates | None = None,
    ) -> None:
        self.objective, self._coordinates = objective, coordinates or Coordinates(objective)
        self.step, self.total_steps, self.converged = 0, epochs, False
        self.point = self._coordinates.start
        self.direction, self.rate = np.zeros_like(self.point), 1.0
        self._here = _Measure(np.inf, np.inf, self.direction)
        self._testing_error: float | None = None
        self._learning, self._testing = self._blocks(learning_rows), self._blocks(testing_rows)
        self._workspaces, self._seconds = [objective], 0.0
        self._pool: Executor | None = None
        self._searching = self._search()
        # Any compiling happens here, before a time cap's clock starts.
        objective.error(self.weights, learning_rows[:1])

    @property
    def weights(self) -> NDArray:
        """A copy of the flat vector that a network would be made from now."""
        return self.objective.completed(self._coordinates.weights(self.point))

    @property
    def finished(self) -> bool:
        return self.converged or self.step == self.total_steps

    def advance(
        self, *, hurry: float = 0.0, pool: Executor | None = None, threads: int = 1
    ) -> Epoch | None:
        """Work through a block of rows on each thread, and return the epoch if that ends it.

        There is no rate to anneal, so `hurry` changes nothing.
        """
        started, self._pool = time.perf_counter(), pool
        wanted = min(threads, len(self._learning)) if pool else 1
        del self._workspaces[wanted:]
        self._workspaces += [self.objective.twin() for _ in range(len(self._workspaces), wanted)]
        ended = next(self._searching, True)
        self._seconds += time.perf_counter() - started
        if not ended:
            return None
        self.step, self._searching = self.step + 1, self._search()
        return self.close_epoch()

    def close_epoch(self) -> Epoch:
        seconds, self._seconds = self._seconds, 0.0
        return Epoch(self._here.error, self._testing_error, self.rate, seconds, self.weights)

    def _search(self) -> Generator[None]:
        """One epoch, pausing between blocks of rows."""
        if not self.step:
            self._here = yield from self._measure(self.point, self._learning, True)
            self.direction = -self._here.gradient
        moved = yield from self._descend()
        if not moved and not np.array_equal(self.direction, -self._here.gradient):
            self.direction = -self._here.gradient
            moved = yield from self._descend()
        self.converged = not moved
        if self._testing:
            self._testing_error = (yield from self._measure(self.point, self._testing, False)).error

    def _descend(self) -> Generator[None, None, bool]:
        """Move along the direction and choose the next, unless nothing on that line is better."""
        (_, cost, gradient), rate = self._here, self.rate
        if not (slope := _dot(gradient, self.direction)) < 0:
            return False
        there = yield from self._measure(self.point + rate * self.direction, self._learning, False)
        least_gain = _GAIN_IN_EPSILONS * float(np.finfo(self.objective.dtype).eps) * cost
        for _attempt in range(_SHRINKINGS):
            rate = _bottom(rate, slope, there.cost - cost)
            point = self.point + rate * self.direction
            there = yield from self._measure(point, self._learning, True)
            if cost - there.cost > max(least_gain, -_SUFFICIENT * rate * slope):
                beta = _dot(there.gradient, there.gradient - gradient) / _dot(gradient, gradient)
                self.direction = max(0.0, beta) * self.direction - there.gradient
                self.point, self._here, self.rate = point, there, rate
                return True
        return False

    def _blocks(self, rows: Integers) -> list[Integers]:
        program = self.objective.program
        look_ups = int(np.count_nonzero(program.instructions["kind"] == codes.LOOKUP))
        work = len(rows) * (program.work + 4 * codes.TABLE_WIDTH * look_ups)
        count = 2 * np.ceil(work / _WORK_PER_BLOCK / 2) if work > _WORK_TO_SHARE else 1
        count = max(1, min(int(count), len(rows) // _FEWEST_ROWS_PER_BLOCK))
        return np.array_split(rows, count) if len(rows) else []

    def _measure(
        self, point: Floats, blocks: list[Integers], with_gradient: bool
    ) -> Generator[None, None, _Measure]:
        weights = self.objective.completed(self._coordinates.weights(point))
        testing = blocks is self._testing

        def measure(objective: Objective, rows: Integers) -> tuple[float, float, NDArray | float]:
            if with_gradient:
                return objective.weight_of(rows), *objective.error_and_gradient(weights, rows)
            error = objective.error if testing else objective.learning_error
            return objective.weight_of(rows), error(weights, rows), 0.0

        total = error = 0.0
        gradient = np.zeros(self.objective.program.n_free * with_gradient)
        while blocks:
            own, *others = zip(self._workspaces, blocks, strict=False)
            blocks = blocks[1 + len(others) :]
            helpers = [self._pool.submit(measure, *other) for other in others if self._pool]
            for weight, part, slopes in [measure(*own), *(each.result() for each in helpers)]:
                total, error = total + weight, error + weight * part
                gradient += weight * slopes
            yield
        error, (penalty, pull) = error / total, self._coordinates.penalty(point)
        if with_gradient:
            gradient = self._coordinates.gradient(gradient / total) * (1 + penalty) + error * pull
        return _Measure(error, error * (1 + penalty), gradient)


def _dot(a: Floats, b: Floats) -> float:
    """Not by BLAS, whose order of summation follows its thread count."""
    return float((a * b).sum())


def _bottom(rate: float, slope: float, rise: float) -> float:
    """Where the parabola is lowest that starts with `slope` and has risen by `rise` at `rate`."""
    bend = rise - slope * rate
    if bend <= 0:
        return _MOST_GROWTH * rate
    return rate * min(_MOST_GROWTH, max(0.1, -slope * rate / (2 * bend)))
