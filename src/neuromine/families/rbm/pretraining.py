"""Train a stack of machines, each on the hidden units of the one below (Hinton et al. 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuromine.errors import NeuromineError
from neuromine.families.rbm.machine import Learner, Machine, Recipe, Visible, hidden_values
from neuromine.network.layers import Floats, Layer, Links
from neuromine.settings import AUTO
from neuromine.training.clock import Clock
from neuromine.training.history import Progress, Report, Step

_MOST_WEIGHTS, _MOST_CELLS = 5_000_000, 500_000_000
# By default a machine sees about this many rows, in no more passes than that.
_ROWS_SHOWN, _MOST_EPOCHS = 300_000, 200
# A number this many standard deviations from its mean is a unit that is wholly on, or off.
_DEVIATIONS = 2.0


class Stack(NamedTuple):
    machines: list[Machine]
    steps: list[Step]  # each machine's passes in turn
    epochs: int


@dataclass(frozen=True)
class Course:
    """What the machines of a stack share. `epochs` may be auto."""

    recipe: Recipe
    epochs: Any
    seed: int
    clock: Clock
    report: Report

    def stack(self, visible: Visible, case_weights: Floats, sizes: Sequence[int]) -> Stack:
        check_size(len(visible.cells), [len(visible.shares), *sizes])
        epochs = self.epochs
        if epochs == AUTO:
            epochs = min(_MOST_EPOCHS, -(-_ROWS_SHOWN // len(visible.cells)))
        stack, recipe = Stack([], [], epochs), replace(self.recipe, epochs=epochs)
        for depth, size in enumerate(sizes):
            if depth:
                visible = Visible.of(hidden_values(stack.machines[-1], visible))
            learner = Learner(visible, case_weights, size, recipe, self.seed + depth)
            self._learn(learner, stack, len(sizes))
        return stack

    def _learn(self, learner: Learner, stack: Stack, count: int) -> None:
        depth, has_time = len(stack.machines), True
        activity = f"Training machine {depth + 1} of {count}" if count > 1 else "Training"
        while has_time and learner.share_done < 1:
            errors, rate, number = [], learner.rate, len(stack.steps) + 1
            for error in learner.epoch():
                errors.append(error)
                self.report(Progress(activity, (depth + learner.share_done) / count, number, error))
                if not (has_time := self.clock.has_time((depth + 1) / count)):
                    break
            stack.steps.append(Step(number, float(np.mean(errors)), None, rate, self.clock.seconds))
        stack.machines.append(learner.machine)


def check_size(rows: int, sizes: Sequence[int]) -> None:
    weights = int(np.dot(sizes[:-1], sizes[1:]))
    if weights > _MOST_WEIGHTS:
        raise NeuromineError(
            f"Machines of {' × '.join(f'{size:,}' for size in sizes)} units have {weights:,} "
            f"weights; the limit is {_MOST_WEIGHTS:,}. Use fewer hidden units, or --ignore the "
            "categories with the most values."
        )
    if rows * max(sizes[1:-1], default=0) > _MOST_CELLS:
        raise NeuromineError(
            f"A stack holds {max(sizes[1:-1]):,} hidden units for each of {rows:,} rows; the limit "
            f"is {_MOST_CELLS:,} in all. Use fewer of either, or one machine."
        )


def sigmoid_layers(
    machines: Sequence[Machine], names: Sequence[str], source: int, first_index: int
) -> list[Layer]:
    """The first reads the layer `source`, and will have the place `first_index` in its network."""
    sources = [source, *range(first_index, first_index + len(machines) - 1)]
    return [
        Layer(name, len(bias), "dot", (below,), Links.of(weights), bias, "sigmoid")
        for (weights, bias, _), name, below in zip(machines, names, sources, strict=True)
    ]


def pretrained(
    inputs: NDArray,
    sizes: Sequence[int],
    *,
    case_weights: Floats | None = None,
    epochs: Any = AUTO,
    seed: int = 0,
    max_seconds: float | None = None,
    report: Report = lambda _: None,
) -> tuple[list[Layer], list[Step]]:
    """Sigmoid layers over (cases, inputs), and their passes.

    An input that leaves 0 to 1 is scaled into it for the machine, and the first layer's weights
    allow for that.
    """
    least, most = inputs.min(axis=0), inputs.max(axis=0)
    mean, reach = inputs.mean(axis=0, dtype=float), _DEVIATIONS * inputs.std(axis=0, dtype=float)
    within = (least >= 0) & (most <= 1)
    low = np.where(within, 0.0, np.maximum(least, mean - reach))
    span = np.where(within | (least == most), 1.0, np.minimum(most, mean + reach) - low)
    scaled = ((inputs - low.astype(np.float32)) / span.astype(np.float32)).clip(0, 1)
    course = Course(Recipe(), epochs, seed, Clock(max_seconds), report)
    case_weights = np.ones(len(inputs)) if case_weights is None else case_weights
    (first, *rest), steps, _ = course.stack(Visible.of(scaled), case_weights, sizes)
    weights = first.weights / span
    first = first._replace(weights=weights, hidden_bias=first.hidden_bias - (weights * low).sum(1))
    names = [f"rbm {depth + 1}" for depth in range(len(sizes))]
    return sigmoid_layers([first, *rest], names, 0, 1), steps
