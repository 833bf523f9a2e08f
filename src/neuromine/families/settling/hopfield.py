"""A Hopfield network over a table: its rows are the memories or, if too many, their prototypes are.

A row starts the units, which settle; its cluster is the memory nearest to where they rest. Each
memory also has the mean of the rows that recall it. That completes a row, and a row's distance is
to the nearest of those means.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuromine.families.bits import Units
from neuromine.families.filling import COMPLETION
from neuromine.families.kmeans import equal_rows, means
from neuromine.families.lesson import Lesson
from neuromine.families.prototypes import distance_measure, input_layer, winner_layer
from neuromine.families.settling.memory import HEBBIAN, PSEUDO_INVERSE, Memory, capacity
from neuromine.families.settling.shared import (
    Settling,
    are_single,
    check_size,
    grouped,
    hardened,
    with_gaps,
)
from neuromine.kernels.settling import TIE
from neuromine.network.layers import Floats, Integers, Layer, Links, Network
from neuromine.settings import AUTO, OneOf, Whole, setting
from neuromine.training.clock import Clock
from neuromine.training.history import History, Progress, Report, Step

VISIBLE, _SETTLED, MEMORIES, _WINNER, _MEANS = range(1, 6)
# However few the units are, so many rows are stored as they stand.
_ALWAYS_STORED = 8
_MOST_PROTOTYPES = 40
_TWINS_DIFFER = 0.09  # in at most this share of the columns
_SHOWINGS, _SHARE_HIDDEN = 5, 0.15
_MOST_CELLS, _CELLS_PER_BLOCK = 5_000_000, 200_000


@dataclass(eq=False, repr=False, kw_only=True)
class HopfieldMemory(Settling):
    rule: str = setting(
        PSEUDO_INVERSE,
        OneOf((PSEUDO_INVERSE, HEBBIAN)),
        "hebbian is Hopfield's own, and holds 0.138 unrelated patterns for each unit. "
        "pseudo-inverse holds about 0.5, however alike they are.",
    )
    memories: Any = setting(
        AUTO,
        Whole(1, 100_000),
        "The most patterns to store; more rows than this are stored as so many prototypes. auto "
        f"stores distinct rows up to half the units, and else up to {_MOST_PROTOTYPES} prototypes.",
    )
    units: str = setting(
        "bipolar",
        OneOf(("bipolar", "binary")),
        "Under the hebbian rule, a unit that is off sends -1, or 0 as in the paper of 1982, which "
        "halves the capacity.",
    )

    def most_rows_stored(self, size: int) -> int:
        return max(size // 2, _ALWAYS_STORED) if self.memories == AUTO else int(self.memories)

    def needs_every_row(self, history: History) -> bool:
        return history.chosen["patterns"] == "rows"

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        clock, units = Clock(self.max_seconds), Units(lesson.encoder)
        check_size(len(units))
        count, random = _MOST_CELLS // len(units), np.random.default_rng(lesson.seed)
        fields, weights = lesson.cases.fields[:, :count], lesson.cases.weights[:count]
        shares, values = units.shares(fields, weights), units.values(fields)
        rows = _filled(values, shares)
        report(Progress("Storing patterns", 0.0))
        firsts = equal_rows(lesson.cases.fields.T)[0]  # of every row: the sample may lack some
        if whole := len(firsts) <= self.most_rows_stored(len(units)):
            centres = _filled(_pieced(units.values(lesson.cases.fields[:, firsts])), shares)
        else:
            centres = self._centres(rows, weights, len(firsts), random)
        patterns = hardened(units, centres - 0.5)
        if not whole and self.memories == AUTO:
            patterns = _well_apart(patterns, units)
        distinct = equal_rows(patterns)[0]
        memory = Memory(2 * patterns[distinct] - 1, self.rule, self.units)
        unknown, stored = np.where(are_single(units), 0.5, shares), (memory.patterns + 1) / 2

        def recalled(probes: NDArray, activity: str) -> Integers:
            """Each one's memory, for as many as there is time for."""
            found, block = list[Integers](), max(16, _CELLS_PER_BLOCK // len(units))
            for first in range(0, len(probes), block):
                if not found or clock.has_time():
                    own = probes[first : first + block]
                    found.append(memory.nearest(2 * np.where(np.isnan(own), unknown, own) - 1))
                    report(Progress(activity, (first + len(own)) / len(probes)))
            return np.concatenate(found)

        owners = recalled(values, "Recalling the rows")
        if whole:
            # Where a row had a gap, its pattern holds only a guess.
            typical, expected = stored, centres[distinct].astype(np.float64)
        else:
            typical = _means(owners, values, weights, (stored + shares) / 2, 1)
            # A cell that is known draws its row to a memory that agrees, so only hidden ones count.
            again = np.resize(np.arange(len(rows)), min(count, _SHOWINGS * len(rows)))
            probes = with_gaps(values[again], units.owners, _SHARE_HIDDEN, random)
            hidden = np.where(np.isnan(probes), values[again], np.nan)
            found = recalled(probes, "Recalling rows with gaps")
            expected = _means(found, hidden, weights[again], typical, _SHOWINGS * _SHARE_HIDDEN)
        layers = (
            input_layer(lesson),
            *_recalling_layers(units, unknown, memory),
            *_describing_layers(units, typical, expected),
        )

        advice = memory.capacity()
        notes = [repr(advice), *clock.notes]
        if not whole:
            notes.insert(0, "The rows are more than it can hold, so it stores prototypes of them.")
        chosen: dict[str, Any] = {
            "memories": advice.stored,
            "patterns": "rows" if whole else "prototypes",
        }
        if whole or np.bincount(owners, minlength=len(stored)).min() <= 1:
            chosen["holds_rows"] = True
        error = np.abs(rows[: len(owners)] - stored[owners].astype(np.float32)).mean()
        steps = [Step(1, float(error), None, 1.0, clock.seconds)]
        history = History([steps], kept_step=1, chosen=chosen, notes=tuple(notes))
        return Network(layers, (_WINNER, _MEANS + 1)), history

    def _centres(
        self, rows: NDArray, weights: Floats, distinct: int, random: np.random.Generator
    ) -> Floats:
        count = self.memories
        if count == AUTO:
            room = capacity(rows.shape[1], self.rule, self.units)
            count = max(2, min(room * 2 // 3, _MOST_PROTOTYPES, round(distinct**0.5)))
        order = random.permutation(len(rows))
        rows, weights = rows[order], weights[order]
        return means(rows, grouped(rows, weights, count, self.threads), weights)


def _filled(values: NDArray, shares: Floats) -> NDArray:
    return np.where(np.isnan(values), shares.astype(values.dtype), values)


def _pieced(rows: NDArray) -> NDArray:
    """A row with gaps joins one that has at least half of what it knows, and differs in nothing.

    Stored apart, it would recall the guesses at its own gaps in place of what the other knows.
    """
    signs = np.nan_to_num(2 * rows - 1)
    known = np.abs(signs)
    kept = known.all(axis=1)
    for row in np.argsort(-known.sum(axis=1), kind="stable")[kept.sum() :]:
        shared = known @ known[row]
        shared[~kept | (signs @ signs[row] < shared)] = -1
        if 2 * shared[home := shared.argmax()] >= known[row].sum():
            signs[home] = np.sign(signs[home] + signs[row])
            known[home] = np.abs(signs[home])
        else:
            kept[row] = True
    return np.where(known, (signs + 1) / 2, np.nan)[kept]


def _well_apart(patterns: Floats, units: Units) -> Floats:
    """Without those that all but repeat an earlier one: between twins, little is recalled."""
    per_cell, kept = np.where(are_single(units), 1, 0.5) / len(units.groups), [patterns[0]]
    for pattern in patterns[1:]:
        if (np.abs(pattern - kept) @ per_cell).min() > _TWINS_DIFFER:
            kept.append(pattern)
    return np.array(kept)


def _means(
    owners: Integers, values: NDArray, weights: Floats, prior: Floats, prior_rows: float
) -> Floats:
    """Each memory's mean over its known cells, among which `prior` counts as so many rows."""
    found = prior.copy()
    for memory in np.unique(owners):
        own = np.flatnonzero(owners == memory)
        rows, counted = values[own], weights[own, None]
        sums, counts = np.nansum(rows * counted, axis=0), (~np.isnan(rows) * counted).sum(axis=0)
        found[memory] = (prior_rows * prior[memory] + sums) / (prior_rows + counts)
    return found


def _recalling_layers(units: Units, unknown: Floats, memory: Memory) -> list[Layer]:
    """The layer's units are 0 or 1. A faint link to itself keeps one's state in a field of zero."""
    size, count = len(units), len(memory.patterns)
    node, source, weight = Links.of(2 * (memory.weights + TIE * np.eye(size)))
    bias = memory.bias - memory.weights.sum(axis=1) - TIE
    links, stored = Links(node, source + size, weight), Links.of((memory.patterns + 1) / 2)
    names = tuple(f"memory {number + 1}" for number in range(count))
    return [
        units.layer(unknown),
        Layer(
            "units", size, "settle", (VISIBLE, _SETTLED), links, bias, "step", labels=units.labels
        ),
        Layer("memories", count, "distance", (_SETTLED,), stored, labels=names),
        winner_layer("recalled", MEMORIES, count, names),
    ]


def _describing_layers(units: Units, typical: Floats, expected: Floats) -> list[Layer]:
    return [
        Layer("means", len(typical), "distance", (VISIBLE,), Links.of(typical)),
        distance_measure(_MEANS, len(typical)),
        # Values from 0 to 1, which the identity would have read as log-odds.
        Layer(
            COMPLETION, len(units), "dot", (_WINNER,), Links.of(expected.T),
            activation="relu", labels=units.labels,
        ),
    ]  # fmt: skip
