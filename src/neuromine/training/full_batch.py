"""What the full-batch rules share: explicit state, and `advance`, which returns quickly.

A rule is one generator, `_move`, which sees only points, costs and gradients. It pauses whenever
`Sums` does, so another engine need only replace those.
"""

import time
from collections.abc import Generator
from concurrent.futures import Executor
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neuromine.errors import NeuromineError
from neuromine.kernels import codes
from neuromine.network.layers import Floats, Integers
from neuromine.training.coordinates import Coordinates, Paced
from neuromine.training.objective import Objective
from neuromine.training.streams import Fold, Stream
from neuromine.training.sums import SampleSums, StreamSums, Sums
from neuromine.training.trainer import Epoch, Schedule

# A step must gain this share of what the slope promises (Armijo's rule).
_SUFFICIENT = 1e-4
_MOST_GROWTH = 4.0
# Smaller gains than this share of the error are lost in its rounding.
_GAIN_IN_EPSILONS = 0.1

_ENDED = object()
Moving = Generator[None, None, bool]


class Measure(NamedTuple):
    error: float
    cost: float
    gradient: Floats  # of the cost; empty if it was not asked for


class FullBatch:
    """A `Learner` whose epoch is one `_move`. It finishes early at a minimum."""

    in_mid_epoch = False  # the weights move only as an epoch ends
    remote: tuple[Stream, Fold] | None = None  # if the cases of its objective are not true rows

    def __init__(
        self,
        objective: Objective,
        learning_rows: Integers,
        testing_rows: Integers,
        epochs: int,
        coordinates: Coordinates | None = None,
    ) -> None:
        self.objective, self.coordinates = objective, coordinates or Coordinates(objective)
        self.learning_rows, self.testing_rows = learning_rows, testing_rows
        self.step, self.total_steps, self.converged = 0, int(epochs), False
        self.point, self.rate, self.hurry = self.coordinates.start, 1.0, 0.0
        self.here = Measure(np.inf, np.inf, np.zeros_like(self.point))
        self.sums: dict[str, Sums | StreamSums | SampleSums] = {
            "cost": Sums(objective, learning_rows, learn=True)
        }
        if not objective.task.heads["scored"].all():
            self.sums["learning"] = Sums(objective, learning_rows, learn=False)
        if len(testing_rows):
            self.sums["testing"] = Sums(objective, testing_rows, learn=False)
        self._errors: dict[str, float] = {}
        self._seconds, self._epoch = 0.0, self._whole_epoch()
        # Any compiling happens here, before a time cap's clock starts.
        objective.error(self.weights, learning_rows[:1])

    @property
    def weights(self) -> NDArray:
        """A copy of the flat vector that a network would be made from now."""
        return self.objective.completed(self.coordinates.weights(self.point))

    @property
    def finished(self) -> bool:
        return self.converged or self.step == self.total_steps

    def streaming(self, stream: Stream, fold: Fold) -> Self:
        for name in self.sums.keys() - {"testing"}:
            self.sums[name] = StreamSums(self.objective, stream, fold, learn=name == "cost")
        if stream.is_remote:
            self.remote = stream, fold
            if "testing" in self.sums:
                self.sums["testing"] = SampleSums(self.objective, stream, fold)
        return self

    def advance(
        self, *, hurry: float = 0.0, pool: Executor | None = None, threads: int = 1
    ) -> Epoch | None:
        """Work through a block of rows on each thread, and return the epoch if that ends it."""
        started, self.hurry = time.perf_counter(), hurry
        for sums in self.sums.values():
            sums.share(pool, threads)
        # A step that overflows has a cost that is not lower, and is dealt with as such.
        with np.errstate(all="ignore"):
            ended = next(self._epoch, _ENDED) is _ENDED
        self._seconds += time.perf_counter() - started
        if not ended:
            return None
        self.step, self._epoch = self.step + 1, self._whole_epoch()
        return self.close_epoch()

    def close_epoch(self) -> Epoch:
        seconds, self._seconds = self._seconds, 0.0
        learning = self._errors.get("learning", self.here.error)
        return Epoch(learning, self._errors.get("testing"), self.rate, seconds, self.weights)

    def _whole_epoch(self) -> Generator[None]:
        if self.converged:
            return
        if not self.step:
            self.here = yield from self._measure(self.point)
        self.converged = not (yield from self._move())
        for name, sums in self.sums.items():
            if name != "cost":
                self._errors[name], _ = yield from sums.at(self.weights, False)

    def _move(self) -> Moving:
        """Set `point` and `here`, the measure there. False means that it can go no further."""
        raise TypeError(f"{type(self).__name__} is not a learning rule.")

    def _measure(self, point: Floats, with_gradient: bool = True) -> Generator[None, None, Measure]:
        coordinates = self.coordinates
        weights = self.objective.completed(coordinates.weights(point))
        error, gradient = yield from self.sums["cost"].at(weights, with_gradient)
        (penalty, pull), (decay, shrink) = coordinates.penalty(point), coordinates.decay(point)
        if with_gradient:
            gradient = coordinates.gradient(gradient) * (1 + penalty) + error * pull + shrink
        return Measure(error, error * (1 + penalty) + decay, gradient)

    def _gains(self, there: Measure, promise: float = 0.0) -> bool:
        """Whether it is lower than here by more than rounding, and by a share of the `promise`."""
        rounding = _GAIN_IN_EPSILONS * float(np.finfo(self.objective.dtype).eps) * self.here.cost
        return self.here.cost - there.cost > max(rounding, _SUFFICIENT * promise)


class Scheduled(FullBatch):
    """A value of the setting `optimizer`, made as `Rule.learner` is.

    At a minimum it rests until its epochs are up, since a committee judges its members together.
    """

    name: ClassVar[str]
    sets_its_rate: ClassVar[bool] = True
    most_weights: ClassVar[float] = np.inf
    coordinates: Paced

    def __init__(
        self,
        objective: Objective,
        schedule: Schedule,
        learning_rows: Integers,
        testing_rows: Integers,
        seed: int,
    ) -> None:
        if (objective.task.instructions["flags"] & codes.DROPS).any():
            raise NeuromineError(
                f"The {self.name} rule learns from all the rows at once, so it takes no dropout. "
                "Use weight_decay, or the optimizer adam or sgd."
            )
        if schedule.rate_decay and self.sets_its_rate:
            raise NeuromineError(f"The {self.name} rule sets its own rate. Leave rate_decay at 0.")
        coordinates = Paced(objective, schedule)
        if len(coordinates.slots) > self.most_weights:
            raise NeuromineError(
                f"The {self.name} rule trains at most {self.most_weights:,} weights a member, and "
                f"this network has {len(coordinates.slots):,}. Use a smaller one, such as "
                "hidden=8 with curves=0, or the optimizer lbfgs."
            )
        objective = objective.roomy(len(learning_rows))
        super().__init__(objective, learning_rows, testing_rows, schedule.epochs, coordinates)
        self.schedule, self.rate = schedule, float(schedule.learning_rate)
        self._random = np.random.default_rng(seed)
        self._begin()

    def _begin(self) -> None:
        """Make the rule's own state."""

    @property
    def finished(self) -> bool:
        return self.step == self.total_steps


def dot(a: Floats, b: Floats) -> float:
    """Not by BLAS, whose order of summation follows its thread count."""
    return float((a * b).sum())


def bottom(rate: float, slope: float, rise: float) -> float:
    """Where the parabola is lowest that starts with `slope` and has risen by `rise` at `rate`."""
    bend = rise - slope * rate
    if bend <= 0:
        return _MOST_GROWTH * rate
    return rate * min(_MOST_GROWTH, max(0.1, -slope * rate / (2 * bend)))
