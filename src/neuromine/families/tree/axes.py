"""The orders in which a tree may cut the rows, and each cut as a node of a network.

Every column gives one axis or a few, however many states it has. scikit-learn works in float32,
so it is shown only each row's rank on an axis, and thresholds are placed here, in float64.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from neuromine.cases.columns import CYCLES, BucketCoding, Column, NumberCoding, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.cases.values import value_text
from neuromine.families.tree import wording
from neuromine.network.layers import Floats, Integers

Mask = NDArray[np.bool_]
# From the values on each side of a gap to a threshold in it, and that threshold's text.
Naming = Callable[[float, float], tuple[float, str]]

# Values this close, for their size, differ only by rounding and are never parted.
_SAME = 1e-11
_SAME_ANGLE = 1e-6
# A threshold lies this share of its gap below the number shown, so that a new value which is
# exactly that number falls on the side that the rule says, in every engine.
_NUDGE = 2.0**-12
_DAYS_FROM_MONDAY_TO_THE_EPOCH = 3


@dataclass(frozen=True)
class Split:
    """A row goes to the second child if bias + weights · inputs is above zero."""

    column: str
    inputs: Integers
    weights: Floats
    bias: float
    rules: tuple[str, str]
    field: int | None = None  # for a category: the field that holds the state number
    states: Integers | None = None  # and the states that `inputs` stand for

    def passes(self, fields: Floats, rows: Integers) -> Mask:
        if self.states is not None:
            return np.isin(fields[self.field, rows], self.states)
        passed: Mask = self.weights @ fields[np.ix_(self.inputs, rows)] + self.bias > 0
        return passed


@dataclass
class Line:
    """The sum of some plain inputs. `flag` is the input that is 1 for NULL."""

    column: str
    subject: str
    inputs: Integers
    flag: int | None
    naming: Naming

    def ranks(self, fields: Floats, rows: Integers) -> Floats:
        """Each row's rank, and NaN for NULL. It keeps the gaps between ranks, for `split`."""
        values = self._values(fields[np.ix_(self.inputs, rows)])
        known = ~self._nulls(fields, rows)
        levels, places = np.unique(values[known], return_inverse=True)
        apart = np.diff(levels) > self._tolerance(levels)
        self._gaps = np.column_stack([levels[:-1][apart], levels[1:][apart]])
        self._highest = levels.max(initial=0.0)
        # NULL can be sent its own way only if it has a flag.
        ranks = np.full(len(rows), 0.0 if self.flag is None else np.nan)
        ranks[known] = np.r_[0, np.cumsum(apart)][places]
        return ranks

    def split(self, rank: float, null_passes: bool, fields: Floats, rows: Integers) -> Split:
        """The cut above `rank`, for the node that holds `rows`."""
        if rank >= len(self._gaps):
            rules = (f"{self.column} is not NULL", f"{self.column} is NULL")
            return Split(self.column, np.array([self.flag]), np.ones(1), -0.5, rules)
        below, above = self._gaps[int(rank)].tolist()
        threshold, text = self.naming(below, above)
        if not below < threshold < above:  # the user's units have lost the difference
            threshold = below / 2 + above / 2
        inputs, (weights, bias) = self.inputs, self._plane(threshold - _NUDGE * (above - below))
        if self.flag is not None:
            # Every NULL has the same inputs, which the flag's weight outweighs.
            at_null = weights @ fields[inputs, fields[self.flag].argmax()] + bias
            push = (1 + 2 * abs(at_null)) * (1 if null_passes else -1)
            inputs, weights = np.r_[inputs, self.flag], np.r_[weights, push]
        else:
            null_passes = bias > 0
        texts = [f"{self.subject} < {text}", f"{self.subject} >= {text}"]
        texts[int(null_passes)] += " or NULL" * bool(self._nulls(fields, rows).any())
        return Split(self.column, inputs, weights, bias, (texts[0], texts[1]))

    def _values(self, inputs: Floats) -> Floats:
        return np.asarray(inputs.sum(axis=0))

    def _nulls(self, fields: Floats, rows: Integers) -> Mask:
        return np.zeros(len(rows), bool) if self.flag is None else fields[self.flag, rows] == 1

    def _tolerance(self, levels: Floats) -> Floats | float:
        return _SAME * (np.abs(levels[1:]) + min(1.0, np.abs(levels).max(initial=0.0)))

    def _plane(self, threshold: float) -> tuple[Floats, float]:
        return np.ones(len(self.inputs)), -threshold


@dataclass
class Circle(Line):
    """The share of a turn, from a sine and a cosine. A straight line cuts off any arc."""

    start: float = 0.0  # the share that has passed where the sine is 0 and the cosine 1

    def _values(self, inputs: Floats) -> Floats:
        turns = np.arctan2(inputs[0], inputs[1]) / math.tau + self.start
        return np.asarray((turns + _SAME_ANGLE) % 1 - _SAME_ANGLE)

    def _nulls(self, fields: Floats, rows: Integers) -> Mask:
        if self.flag is not None:
            return super()._nulls(fields, rows)
        return np.asarray(~fields[np.ix_(self.inputs, rows)].any(axis=0))

    def _tolerance(self, levels: Floats) -> float:
        return _SAME_ANGLE

    def _plane(self, threshold: float) -> tuple[Floats, float]:
        end = 1 - min((1 - self._highest) / 2, _NUDGE)
        middle, half = math.pi * (threshold + end - 2 * self.start), math.pi * (end - threshold)
        return np.array([math.sin(middle), math.cos(middle)]), -math.cos(half)


@dataclass
class States:
    """A category, with its states in some order. Any cut of that order parts two sets."""

    column: str
    field: int
    first_input: int
    names: list[str]
    shares: Floats
    order: Floats  # each state's rank

    def ranks(self, fields: Floats, rows: Integers) -> Floats:
        return self.order[fields[self.field, rows].astype(np.int64)]

    def split(self, rank: float, null_passes: bool, fields: Floats, rows: Integers) -> Split:
        """The smaller side's states are named. All else, a new state too, joins the larger."""
        counts = np.bincount(fields[self.field, rows].astype(np.int64), minlength=len(self.order))
        sides = [np.flatnonzero((counts > 0) & ((self.order > rank) == up)) for up in (False, True)]
        named, rest = sorted(sides, key=lambda states: counts[states].sum())
        texts = ([self.names[state] for state in side] for side in (rest, named))
        # A new state brings each state's weight by its share.
        bias = -(1 + self.shares[named].sum()) / 2
        return Split(
            self.column, self.first_input + named, np.ones(len(named)), bias,
            wording.set_rules(self.column, *texts), self.field, named,
        )  # fmt: skip


Axis = Line | States


def axes_of(encoder: Encoder, orders: Callable[[int, int], list[Floats]]) -> Iterator[Axis]:
    """`orders` gives the ways to rank a category's states, from its field and their number."""
    first_wave = len(encoder.numbers)
    first_flag = first_wave + 2 * len(encoder.waves)
    flags = {c.name: first_flag + i for i, c in enumerate(encoder.missing_flags)}
    for place, (column, coding) in enumerate(encoder.numbers):
        name, naming = column.name, partial(_number, column, coding)
        yield Line(name, name, np.array([place]), flags.get(name), naming)
    for number, (column, period, _) in enumerate(encoder.waves):
        name, inputs = column.name, first_wave + 2 * number + np.arange(2)
        cycle = next((c for c in CYCLES if CYCLES[c] == period and column.kind != "number"), "")
        if column.kind == "time" and isinstance(column.coding, NumberCoding):
            continue  # its trend is the time of day already
        subject = f"{name}'s time of {cycle}" if cycle else f"{name} mod {period:g}"
        start = _DAYS_FROM_MONDAY_TO_THE_EPOCH / period * (cycle == "week")
        yield Circle(name, subject, inputs, flags.get(name), partial(_phase, cycle, period), start)
    first = first_flag + len(flags)
    for column, states in encoder.scales:
        yield _scale(column, states, first)
        first += len(states.points())
    for number, (column, states) in enumerate(encoder.categories):
        field, shares = encoder.n_plain + number, encoder.groups[number]
        names = [*map(wording.quoted, states.states), wording.OTHER]
        for order in orders(field, len(shares)):
            yield States(column.name, field, first, names, shares, order)
        first += len(shares)


def _scale(column: Column, coding: StateCoding, first: int) -> Line:
    """Ordered states. A thermometer's inputs add up to the state's rank."""
    name, named = column.name, [state for state in coding.states if state is not None]
    inputs = first + np.arange(len(coding.points()) - (None in coding.states))
    flag = first + len(inputs) if None in coding.states else None
    steps = {"unit": len(named) - 1, "circle": len(named)}.get(coding.code, 1)

    def naming(below: float, above: float) -> tuple[float, str]:
        rank = round(above * steps)
        if isinstance(coding, BucketCoding):
            return (rank - 0.5) / steps, value_text(coding.edges[rank - 1], column.kind)
        return (rank - 0.5) / steps, wording.quoted(named[rank])

    return (Circle if coding.code == "circle" else Line)(name, name, inputs, flag, naming)


def _number(column: Column, coding: NumberCoding, below: float, above: float) -> tuple[float, str]:
    ends, shift = [end * coding.scale + coding.centre for end in (below, above)], coding.log_shift
    low, high = ends if shift is None else (math.exp(end) - shift for end in ends)
    number, text = wording.round_between(low, high, column.kind)
    number = number if shift is None else math.log(max(number + shift, math.ulp(0)))
    return (number - coding.centre) / coding.scale, text


def _phase(cycle: str, period: float, below: float, above: float) -> tuple[float, str]:
    if cycle:
        number, text = wording.time_in_cycle(cycle, below * period, above * period)
    else:
        number, text = wording.round_between(below * period, above * period, "number")
    return number / period, text
