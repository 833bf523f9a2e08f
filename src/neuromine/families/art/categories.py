"""One ART network's categories, which grow as rows are shown to them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neuromine.kernels.resonance import BLOCK, NONE, present
from neuromine.network.layers import Floats, Integers
from neuromine.network.layout import aligned_zeros
from neuromine.threads import map_on_threads
from neuromine.training.clock import Clock
from neuromine.training.history import Progress, Report

# A slice of rows takes about a twentieth of a second.
_COMPARISONS_PER_SLICE, _LONGEST_SLICE = 300_000_000, 8_192


class Rule(NamedTuple):
    """The papers' rho, alpha, beta and epsilon."""

    vigilance: float
    choice: float
    rate: float = 1.0
    tracking: float = 0.0


class Rows(NamedTuple):
    """Each of the (rows, features) `values` runs from 0 to its top. Bits have no tops.

    The complement of a value is its top less itself. Those after the first `n_dense` are states,
    and mostly 0.
    """

    values: Floats
    tops: Floats
    n_dense: int = 2**31


class Categories:
    """`templates` is (categories, features and their complements).

    A category's meaning is the answer of the row that founded it. For each row, `guesses` has its
    latest first choice, and `labels` the category that last learned it; or else `NONE`.
    Learning ends for good, and it `is_full`, at a row that would be category `limit` + 1.
    """

    def __init__(
        self,
        templates: Floats,
        rule: Rule,
        limit: int,
        rows: Rows,
        answers: Integers | None = None,
        meanings: Integers | None = None,
    ) -> None:
        self.count, self.depth = templates.shape
        self.guesses, self.labels = np.full((2, len(rows.values)), NONE)
        self.is_full = False
        self._rule, self._limit, self._rows = rule, int(limit), rows
        self._answers = np.zeros(len(rows.values), np.int64) if answers is None else answers
        self._hold(templates, np.zeros(self.count, np.int64) if meanings is None else meanings)

    def _hold(self, templates: Floats, meanings: Integers) -> None:
        """With room for as many again."""
        blocks, places = 2 * (self.count // BLOCK + 2), np.arange(self.count)
        self._weights = aligned_zeros((blocks, self.depth, BLOCK), np.float64)
        self._weights[places // BLOCK, :, places % BLOCK] = templates
        self._gains, self._meanings = np.zeros(blocks * BLOCK), np.zeros(blocks * BLOCK, np.int64)
        self._gains[places] = 1 / (self._rule.choice + templates.sum(axis=1))
        self._meanings[places] = meanings
        self._bases = aligned_zeros((blocks * BLOCK,), np.float64)
        self._bases[places] = templates[:, self._rows.values.shape[1] + self._rows.n_dense :].sum(1)

    @property
    def templates(self) -> Floats:
        places = np.arange(self.count)
        return self._weights[places // BLOCK, :, places % BLOCK]

    @property
    def meanings(self) -> Integers:
        return self._meanings[: self.count]

    def learn(self, order: Integers) -> None:
        while not self.is_full and len(order := order[self._present(order, self._rule) :]):
            self.is_full = self.count >= self._limit
            self._hold(self.templates, self.meanings)

    def choose(self, order: Integers) -> None:
        """Guess, with no vigilance and no learning."""
        self._present(order, Rule(0.0, self._rule.choice, rate=0.0))

    def _present(self, order: Integers, rule: Rule) -> int:
        capacity = len(self._gains)
        shown, self.count = present(
            *self._rows, order, self._answers, self._weights, self._bases, self._gains,
            self._meanings, self.count, min(self._limit, capacity), *map(float, rule),
            aligned_zeros((2 * capacity + self.depth,), np.float64),
            np.empty(self.depth, np.int64), self.guesses, self.labels,
        )  # fmt: skip
        return int(shown)


class Pace:
    """Shows rows in slices. Between them come progress, the time cap and Ctrl-C."""

    def __init__(self, max_seconds: float | None, threads: int | None, report: Report) -> None:
        self._clock = Clock(max_seconds)
        self._threads, self._report = threads, report
        self._activity, self._from, self._to = "Learning categories", 0.0, 0.0

    @property
    def seconds(self) -> float:
        return self._clock.seconds

    @property
    def is_up(self) -> bool:
        return not self._clock.has_time()

    def stage(self, activity: str, start: float, end: float) -> None:
        """The shares of the whole work between which the next `show` runs."""
        self._activity, self._from, self._to = activity, start, end

    def show(
        self,
        action: Callable[[Categories, Integers], None],
        networks: Sequence[Categories],
        orders: Sequence[Integers],
    ) -> int:
        """Each network gets its own order. Returns how many rows there was time for: never none."""
        done, total = 0, len(orders[0]) if orders else 0
        while done < total and not (done and self.is_up):
            cost = max((each.count + 8 * BLOCK) * each.depth for each in networks)
            end = min(total, done + min(_LONGEST_SLICE, 1 + _COMPARISONS_PER_SLICE // cost))
            slices = [(each, order[done:end]) for each, order in zip(networks, orders, strict=True)]
            map_on_threads(lambda pair: action(*pair), slices, self._threads)
            done = end
            share = self._from + (self._to - self._from) * done / total
            self._report(Progress(self._activity, share))
        self._from = self._to
        return done
