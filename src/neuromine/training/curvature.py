"""Rules that follow the error's curvature: L-BFGS and Levenberg-Marquardt."""

from collections import deque
from collections.abc import Generator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from neuromine.network.layers import Floats, Integers
from neuromine.training.blas import one_blas_thread
from neuromine.training.full_batch import Moving, Scheduled, bottom, dot
from neuromine.training.jacobian import gauss_newton
from neuromine.training.objective import LONGEST_CHUNK, Cases, Objective
from neuromine.training.streams import Fold, finished

_MEMORY, _SHRINKINGS = 10, 12
_LEAST_BEND = 1e-10
_FACTOR, _RATES = 4.0, (1e-7, 1e9)
# The curvature is that of the first rows, which are shuffled: these, or four for each weight.
_ROWS_FOR_CURVATURE = 2_048


class LBFGS(Scheduled):
    """BFGS's step from the last ten moves, by the two-loop recursion, shortened until it gains.

    With none to go by, it tries the rate times the gradient.
    """

    name = "lbfgs"

    def _begin(self) -> None:
        self.pairs = deque[tuple[Floats, Floats, float]](maxlen=_MEMORY)

    def _move(self) -> Moving:
        moved = yield from self._descend()
        if not moved and self.pairs:
            self.pairs.clear()
            moved = yield from self._descend()
        return moved

    def _direction(self) -> Floats:
        direction, shares = -self.here.gradient, []
        if not self.pairs:
            return self.schedule.learning_rate * direction
        for move, change, bend in reversed(self.pairs):
            shares.append(dot(move, direction) / bend)
            direction -= shares[-1] * change
        _, change, bend = self.pairs[-1]
        direction *= bend / dot(change, change)
        for move, change, bend in self.pairs:
            direction += (shares.pop() - dot(change, direction) / bend) * move
        return direction

    def _descend(self) -> Moving:
        here, direction, rate = self.here, self._direction(), 1.0
        slope = dot(here.gradient, direction)
        for _ in range(_SHRINKINGS if slope < 0 else 0):
            move = rate * direction
            there = yield from self._measure(self.point + move)
            if self._gains(there, -rate * slope):
                change = there.gradient - here.gradient
                if (bend := dot(move, change)) > _LEAST_BEND * dot(change, change):
                    self.pairs.append((move, change, bend))
                else:  # the error bends down here, so what is remembered would make it crawl
                    self.pairs.clear()
                self.point, self.here, self.rate = self.point + move, there, rate
                return True
            rate = min(rate / 2, bottom(rate, slope, there.cost - here.cost))
        return False


class LevenbergMarquardt(Scheduled):
    """move = -(JᵀHJ + I / rate)⁻¹ gradient. The rate rises after a gain, and falls until one."""

    name = "levenberg_marquardt"
    most_weights = 2_000

    def _move(self) -> Moving:
        from scipy.linalg import LinAlgError, cho_factor, cho_solve

        if not (self.here.gradient.any() and np.isfinite(self.here.cost)):
            return False
        curvature = yield from self._curvature()
        while True:
            damped = curvature + np.eye(len(curvature)) / self.rate
            try:
                with one_blas_thread():
                    point = self.point - cho_solve(cho_factor(damped), self.here.gradient)
            except (LinAlgError, ValueError):
                point = self.point
            there = yield from self._measure(point)
            if self._gains(there):
                self.point, self.here = point, there
                # An update, whose schedule warms up, has no testing rows to stop it overfitting.
                highest = self.schedule.learning_rate if self.schedule.warm_up else _RATES[1]
                self.rate = min(self.rate * _FACTOR, highest)
                return True
            self.rate /= _FACTOR
            if self.rate < _RATES[0]:
                return False

    def _curvature(self) -> Generator[None, None, Floats]:
        own = self.coordinates
        if self.remote:
            stream, fold = self.remote
            asked = self.objective.on(None), self.weights, own.slots, fold
            total = stream.on_sample(partial(_of_sample, *asked))
        else:
            total = yield from _of_rows(self.objective, self.weights, own.slots, self.learning_rows)
        return total * np.outer(own.scales, own.scales) + np.diag(own.stiffness(self.point))


def _of_rows(
    objective: Objective, weights: NDArray, slots: Integers, rows: Integers
) -> Generator[None, None, Floats]:
    rows, total = rows[: max(_ROWS_FOR_CURVATURE, 4 * len(slots))], np.zeros((len(slots),) * 2)
    for block in np.array_split(rows, -(-len(rows) // LONGEST_CHUNK)):
        matrix = gauss_newton(objective, weights, block, slots)
        total += objective.weight_of(block) / objective.weight_of(rows) * matrix
        yield
    return total


def _of_sample(
    objective: Objective, weights: NDArray, slots: Integers, fold: Fold, cases: Cases
) -> Floats:
    return finished(_of_rows(objective.twin().on(cases), weights, slots, fold.learning_rows(cases)))
