"""Bring a model within a budget of weights.

To distil is to train one thin network on the model's answers; to prune is to start from the
model's own members. Either is then cut down to the budget a round at a time, and relearns those
answers after each cut. No holdout, and no true answer, has any part in it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import NumberCoding
from neuromine.errors import NeuromineError, listed, suggestion
from neuromine.families import subnetworks
from neuromine.families.base import Fitted
from neuromine.families.lesson import Lesson
from neuromine.families.mlp import MLP, spread
from neuromine.families.mlp.assembly import assemble
from neuromine.families.mlp.cutting import (
    Cutting,
    as_one_run,
    check_prunable,
    hidden_layers,
    without_unread_columns,
)
from neuromine.families.mlp.design import Design, first_design
from neuromine.families.mlp.knots import place_knots
from neuromine.families.mlp.lifting import Lifted
from neuromine.families.mlp.member import Member
from neuromine.families.mlp.run import Run
from neuromine.families.online import Settled
from neuromine.model import Model
from neuromine.network.forward import Forward
from neuromine.network.layers import Network
from neuromine.search.shrinking_budget import Budget
from neuromine.search.shrinking_teacher import Teaching
from neuromine.training.clock import Clock
from neuromine.training.history import History, Report
from neuromine.training.pruning.knife import METHODS
from neuromine.training.pruning.knots import with_fewer_knots

DISTIL = "distil"
WAYS = (DISTIL, *METHODS)
# The thin network starts with this many times its budget, and a round keeps this share of it.
_GENEROSITY, _SHARE_KEPT = 4.0, 0.7
_WIDTHS = (96, 72, 60, 48, 42, 36, 30, 24, 18, 12, 8, 6)
_STEPS, _STEPS_PER_ROUND, _LAST_STEPS, _MOST_EPOCHS = 5_000, 600, 3_000, 60
_SMALL_BUDGET = 400
_SHARE_OF_RATE, _DECAY = 0.5, 0.005
_FEWEST_KNOTS, _SHARE_FOR_SPREADS = 4, 1 / 4


def check_way(way: str) -> None:
    if way not in WAYS:
        raise NeuromineError(
            f'There is no method "{way}", only {listed(WAYS)}.{suggestion(way, WAYS)}'
        )


@dataclass(frozen=True)
class Shrinker:
    """`settings` has the threads, the time cap and, to prune, the model's own kind of outputs."""

    settings: MLP
    way: str
    report: Report

    def shrink(self, teacher: Model, rows: pa.Table, budget: Budget) -> Fitted:
        """`rows` are those that the teacher was trained on."""
        lesson = self.settings.prepare(rows, Settled.of(teacher.columns))
        parts, clock = subnetworks.parts_of(lesson), Clock(self.settings.max_seconds)
        whole = len(parts) == 1 and parts[0].seen.all()
        starts: Sequence[Model | None] = [None] * len(parts)
        if self.way != DISTIL:
            check_prunable(teacher.network.n_weights)
            starts = [teacher] if whole else subnetworks.parted(teacher, parts)
        teaching, trained = Teaching.of(teacher, lesson, self.report), []
        share = Budget(*(amount // len(parts) for amount in budget))
        for done, (part, start) in enumerate(zip(parts, starts, strict=True)):
            left = Clock(clock.left and clock.left / (len(parts) - done))
            trained.append(self._shrunk(teaching.of_part(part), start, share, left))
        network, history = trained[0] if whole else subnetworks.joined(lesson, parts, trained)
        if not budget.holds(network):
            knots = f" and {network.n_knots:,} knots" * bool(network.n_knots)
            raise NeuromineError(
                f"A budget of {budget.weights:,} is too small: what still answers has "
                f"{network.n_weights:,} weights{knots}. Give more with --weights."
            )
        model = Model(teacher.columns, network, teacher.outputs)
        return without_unread_columns(Fitted(model, history))

    def _shrunk(
        self, teaching: Teaching, start: Model | None, budget: Budget, clock: Clock
    ) -> tuple[Network, History]:
        lesson, tried = teaching.lesson, list[tuple[Cutting, list[Run]]]()
        budget, spreads_vary = _without_spreads(budget, lesson)
        if start:
            beginnings = [Lifted.of(start.network, lesson.targets, self.settings.blame).members]
        else:
            beginnings = [[pupil] for pupil in self._pupils(lesson, budget)]
        for done, members in enumerate(beginnings):
            left = Clock(clock.left and clock.left / (len(beginnings) - done))
            tried.append(self._cut_down(teaching, members, budget, left))
        state, runs = min(
            tried,
            key=lambda own: (
                not budget.holds(own[1][-1].assembled()),
                own[1][-1].committee.best.error,
            ),
        )
        network = _with_spreads(runs[-1].assembled(), state.lesson, teaching, spreads_vary)
        cap = f"The cap of {self.settings.max_seconds or 0:g} s cut its training short."
        history = replace(
            as_one_run(runs, network),
            chosen=_shape(state.members),
            notes=(cap,) * any(run.committee.timed_out for run in runs),
        )
        return state.widened(network, history, lesson.encoder)

    def _cut_down(
        self, teaching: Teaching, members: Sequence[Network], budget: Budget, clock: Clock
    ) -> tuple[Cutting, list[Run]]:
        design, runs = self._design(teaching.lesson, **_shape(members)), list[Run]()
        cases, heads = teaching.cases_and_heads(self.settings.blame, members[0].outputs)
        state = Cutting(self.settings, teaching.lesson, cases, members, heads)
        distils = self.way == DISTIL

        def trained(state: Cutting, steps: int, rate: float, share_of_time: float) -> Cutting:
            epochs = min(_MOST_EPOCHS, -(-steps * design.batch_size // len(cases)))
            own = replace(design, epochs=epochs, learning_rate=design.learning_rate * rate)
            runs.append(run := state.run(own, len(runs)))
            activity = "Distilling" if distils and not runs[1:] else "Relearning after a cut"
            run.train(activity, clock.left and clock.left * share_of_time, self.report)
            run.committee.check_sound()
            return replace(state, members=run.trained())

        def knots() -> int:
            return min(budget.knots, sum(member.n_knots for member in state.members))

        def room() -> int:
            """For each member's weights. Curves that die leave more."""
            return (min(budget.weights, budget.numbers - knots()) - joins) // len(members)

        joins = assemble(members, teaching.lesson.targets, self.settings.blame).n_weights
        joins -= state.n_weights
        state = trained(state, _STEPS, 1.0, 1 / 2) if distils else state
        while (size := state.count("weights")) > room():
            count = size - max(room(), int(size * _SHARE_KEPT))
            state = state.cut("surgeon" if distils else self.way, "weights", count)
            if not room() < state.count("weights") < size:
                break
            state = trained(state, _STEPS_PER_ROUND, _SHARE_OF_RATE, 1 / 6)
        fields, each = state.cases.fields, knots() // len(members)
        state = replace(state, members=[with_fewer_knots(m, fields, each) for m in state.members])
        return trained(state, _LAST_STEPS, _SHARE_OF_RATE, 1.0), runs

    def _design(self, lesson: Lesson, **shape: Any) -> Design:
        settings = replace(self.settings, validation=0.0, weight_decay=_DECAY, **shape)
        return first_design(settings, lesson)

    def _pupils(self, lesson: Lesson, budget: Budget) -> list[Network]:
        """Untrained, each as wide as it can be without going too far over the budget.

        A small budget may be better spent on one hidden layer or on none, so those are tried too.
        """
        n_numbers = len(lesson.encoder.numbers)
        curves = min(2, budget.knots // (_FEWEST_KNOTS * n_numbers)) if n_numbers else 1
        design = self._design(lesson, hidden=_WIDTHS[:1], members=1, curves=curves)
        numbers = lesson.cases.fields[: n_numbers if curves else 0]
        knots = [place_knots(row, design.knots) for row in numbers]

        def widest(shapes: Iterable[tuple[int, ...]], curves: int) -> Network:
            for hidden in shapes:
                own = replace(design, hidden=hidden, curves=curves)
                random = np.random.default_rng(lesson.seed)
                network = Member(self.settings, own, lesson, knots, random).network
                if network.n_weights <= _GENEROSITY * budget.weights:
                    break
            return network

        pupils = [widest(((width, max(width // 2, 6)) for width in _WIDTHS), curves)]
        if budget.weights < _SMALL_BUDGET:
            pupils += [widest(zip(_WIDTHS), min(curves, 1)), widest([()], 0)]
        return pupils


def _shape(members: Sequence[Network]) -> dict[str, Any]:
    """As settings."""
    hidden = tuple(members[0].layers[index].size for index in hidden_layers(members[0]))
    return {"hidden": hidden, "members": len(members)}


def _without_spreads(budget: Budget, lesson: Lesson) -> tuple[Budget, bool]:
    """What the quantities' spreads leave, and whether they can afford to follow the row."""
    count = sum(isinstance(target.coding, NumberCoding) for target in lesson.targets)
    n_numbers = len(lesson.encoder.numbers)
    weights, knots = len(lesson.encoder.labels) + n_numbers + 16, 7 * n_numbers
    most_weights, most_numbers = (amount * _SHARE_FOR_SPREADS for amount in budget)
    if count * weights <= most_weights and count * (weights + knots) <= most_numbers:
        return budget.less(count * weights, count * knots), True
    return budget.less(count), False


def _with_spreads(network: Network, lesson: Lesson, teaching: Teaching, vary: bool) -> Network:
    """The teacher's variance, plus the square of how far the new answer is from the teacher's."""
    rows = teaching.real_rows[: spread.MOST_ROWS]  # made-up ones may be far stranger
    misses = np.full((len(lesson.targets), len(rows)), np.nan)
    for number, target in enumerate(lesson.targets):
        if isinstance(target.coding, NumberCoding):
            forward = Forward(network, lesson.cases.groups, [network.outputs[number]])
            mean, stdev = teaching.answers[number][:, rows]
            misses[number] = np.hypot(forward(lesson.cases.fields[:, rows])[0] - mean, stdev)
    if vary:
        return spread.with_spreads(network, lesson, rows, misses)
    # With too few errors to learn from, it gives every row the same spread.
    level = np.sqrt(np.mean(misses**2, axis=1, keepdims=True))
    return spread.with_spreads(network, lesson, rows[:1], level)
