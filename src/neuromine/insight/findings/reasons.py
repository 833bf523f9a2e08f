"""Why one row gets its answer: Shapley values, which add up to its distance from the average.

A *walk* turns a background row into the row to explain, a column at a time, and credits each
column with the change that it brings. Each background row gets one walk and its reverse, which is
exact for effects of one or two columns. A few rows are a poor stand-in for all, but their error is
mostly the same for every row: it is the mean credit over a large sample, and is taken off.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.row_hashes import rehashed
from neuromine.cases.values import Values, distinct, state_texts
from neuromine.insight.findings.probe import Probe
from neuromine.network.layers import Floats, Integers
from neuromine.threads import map_on_threads
from neuromine.training.history import Progress, Report

_FEWEST_ROWS, _PILOT_ROWS, _REFERENCE_ROWS, _MOST_ROWS = 8, 64, 512, 1_024
_POPULATION, _CANDIDATES, _ROWS_TRIED = 4_096, 2_048, 48
_MOST_STEPS_PER_ROW = 40_000
TOLERANCE = 0.03
_CELLS_PER_BLOCK, _BLOCKS_PER_REPORT = 400_000, 64


class Reasons:
    def __init__(self, probe: Probe, background_rows: int) -> None:
        self._probe, self._outcome = probe, probe.outcome
        count = min(background_rows, probe.fields.shape[1])
        population = probe.fields[
            :, : max(count, probe.outcome.affordable(_POPULATION, fewest=512))
        ]
        self._background = background = population[:, self._typical(population, count)]
        # turns[walk, attribute] is the step at which the attribute takes the row's own value.
        random, n_attributes = np.random.default_rng(0), len(probe.attributes)
        turns: list[Any] = []
        while len(turns) < count:  # by rotation, each column comes first as often as the others
            order = random.permutation(n_attributes)
            turns += [(order + shift) % n_attributes for shift in random.permutation(n_attributes)]
        self._turns = np.stack([turns[:count], n_attributes - 1 - np.array(turns[:count])], axis=1)
        self._order = np.argsort(self._turns) + n_attributes * np.arange(count)[:, None, None]
        by_field = np.zeros((len(background), count, 2), np.int64)
        for number, attribute in enumerate(probe.attributes):
            by_field[attribute.fields] = self._turns[:, :, number]
        self._taken = (by_field[..., None] <= np.arange(n_attributes)).reshape(len(by_field), -1)
        self._starts, self._start_hashes = self._outcome(background), self._hashes(background)

        self.average = self._outcome(population).mean(axis=1)
        # Each row of the population meets one background row.
        rows = np.resize(np.arange(population.shape[1]), (-(-population.shape[1] // count), count))
        credits = map_on_threads(lambda own: self._credits(population[:, None, own]), list(rows))
        self._offset = np.mean(credits, axis=0)
        left = self.average - self._starts.mean(axis=1) - self._offset[:, 0].sum(axis=-1)
        self._offset += left[:, None, None] / n_attributes

    def _typical(self, population: Floats, count: int) -> list[int]:
        """Rows that together resemble the population in each column's effect (kernel herding)."""
        candidates = population[:, : min(_CANDIDATES, max(_CANDIDATES // 2, 4 * count))]
        if candidates.shape[1] <= count:
            return list(range(count))
        hosts, features = candidates[:, :2], []
        for attribute in self._probe.attributes:
            for host in hosts.T:
                fields = np.where(attribute.fields[:, None], candidates, host[:, None])
                features.append(self._outcome(fields)[-1])
        features.append(self._outcome(candidates)[-1])
        points = np.array(features) - np.mean(features, axis=1, keepdims=True)
        squares = (points**2).sum(axis=0)
        distances = squares + squares[:, None] - 2 * points.T @ points
        kernel = np.exp(-distances / (2 * squares.mean() or 1.0))
        nearness, crowding, chosen = kernel.mean(axis=0), np.zeros(len(kernel)), []
        for number in range(count):
            chosen.append(int(np.argmax(nearness - crowding / (number + 1))))
            crowding += kernel[chosen[-1]]
            crowding[chosen[-1]] = np.inf
        return chosen

    def _hashes(self, fields: Floats) -> Integers:
        """(fields, ...) to (..., attributes): 64 bits for each attribute's value."""
        seeds = rehashed(np.arange(len(fields)), 0).repeat(fields[0].size)
        each = rehashed(seeds, fields.ravel().view(np.int64)).reshape(fields.shape)
        return np.stack([each[a.fields].sum(axis=0) for a in self._probe.attributes], axis=-1)

    def _credits(self, fields: Floats) -> Floats:
        """(nodes, rows, attributes), from (fields, rows, 1 or a column per background row)."""
        n_rows, (walks, _, n_attributes) = fields.shape[1], self._turns.shape
        # Walks meet wherever rows share values, and each place is worked out only once. Its key is
        # the sum of its values' hashes, which wraps round at 64 bits.
        changes = (self._hashes(fields) - self._start_hashes).reshape(n_rows, -1)
        starts = self._start_hashes.sum(axis=-1)
        keys = starts[:, None, None] + changes.take(self._order, axis=1).cumsum(axis=-1)
        found, places = distinct(pa.array(np.concatenate([starts, keys.ravel()])))
        samples = np.empty(len(found), np.int64)
        samples[places] = np.arange(len(places))
        # Keys are numbered as they first appear, so those of the starts come first.
        known = places[:walks].max() + 1
        rows, steps = np.divmod(samples[known:] - walks, self._turns.size)
        walk = steps // (2 * n_attributes)
        fields = np.broadcast_to(fields, (len(fields), n_rows, walks))
        between = np.where(
            self._taken.take(steps, axis=1),
            fields.reshape(len(fields), -1).take(rows * walks + walk, axis=1),
            self._background.take(walk, axis=1),
        )
        answers = np.empty((len(self._starts), len(found)))
        answers[:, places[:walks]], answers[:, known:] = self._starts, self._outcome(between)
        path = np.empty((len(self._starts), n_rows, walks, 2, n_attributes + 1))
        path[..., 0] = self._starts[:, None, :, None]
        path[..., 1:] = answers.take(places[walks:].reshape(keys.shape), axis=1)
        credits: Floats = np.take_along_axis(np.diff(path), self._turns[None, None], -1).mean(
            axis=(2, 3)
        )
        return credits

    def contributions(self, fields: Floats, states: Any, report: Report = lambda _: None) -> Floats:
        """(rows, attributes), each row for its own one of the answer's nodes."""
        height = max(1, len(self._starts) // len(fields))  # there may be more answers than fields
        block = max(1, _CELLS_PER_BLOCK // (self._taken.size * height))

        def credited(start: int) -> Floats:
            credits = self._credits(fields[:, start : start + block, None]) - self._offset
            own: Floats = credits[states[start : start + block], np.arange(credits.shape[1])]
            return own

        starts, found = range(0, fields.shape[1], block), [np.empty((0, self._turns.shape[-1]))]
        for first in range(0, len(starts), _BLOCKS_PER_REPORT):
            report(Progress("Finding reasons", first / len(starts)))
            found += map_on_threads(credited, starts[first : first + _BLOCKS_PER_REPORT])
        return np.concatenate(found)


def close_enough(probe: Probe, state: Any, tolerance: float) -> Reasons:
    """With as many background rows as bring the error within `tolerance`, going by a trial."""
    most = min(_MOST_ROWS, max(_PILOT_ROWS, _MOST_STEPS_PER_ROW // (2 * len(probe.attributes))))
    most = probe.outcome.affordable(most, fewest=_PILOT_ROWS)
    pilot = Reasons(probe, _PILOT_ROWS)
    if most == _PILOT_ROWS or probe.fields.shape[1] <= _PILOT_ROWS:
        return pilot
    fields = probe.fields[:, -_ROWS_TRIED:]
    nodes = probe.outcome.nodes_to_explain(probe.outcome(fields), state)
    rough, fine = (r.contributions(fields, nodes) for r in (pilot, Reasons(probe, _REFERENCE_ROWS)))
    error = np.abs(rough - fine).sum() / (np.abs(fine).sum() or 1.0)
    needed = int(np.clip(_PILOT_ROWS * (error / tolerance) ** 2, _FEWEST_ROWS, most))
    return pilot if _PILOT_ROWS / 2 < needed <= _PILOT_ROWS else Reasons(probe, needed)


def reasons_columns(
    probe: Probe, cases: pa.Table, state: Any, top: int, tolerance: float, report: Report
) -> dict[str, Any]:
    """The columns that `reasons` adds."""
    outcome, attributes, encoder = probe.outcome, probe.attributes, probe.encoder
    bound = encoder.bind(cases)
    fields, rows = encoder.fields(bound)[0], np.arange(len(cases))
    answers, reasons = outcome(fields), close_enough(probe, state, tolerance)
    states = outcome.nodes_to_explain(answers, state)
    _, firsts, copies = np.unique(fields, return_index=True, return_inverse=True, axis=1)
    credits = reasons.contributions(fields[:, firsts], states[firsts], report)[copies.ravel()]
    order = np.argsort(-np.abs(credits), axis=1, kind="stable")[:, :top]
    texts = pa.concat_arrays(
        [_texts(bound[encoder.flagged_columns.index(a.column)]) for a in attributes]
    )
    columns: dict[str, Any] = (
        {"state": pa.array(outcome.states).take(states)} if outcome.states else {}
    )
    columns |= {"prediction": answers[states, rows], "average": reasons.average[states]}
    for rank, chosen in enumerate(order.T, 1):
        columns[f"reason_{rank}"] = pa.array([each.name for each in attributes]).take(chosen)
        columns[f"value_{rank}"] = texts.take(chosen * len(rows) + rows)
        columns[f"effect_{rank}"] = credits[rows, chosen]
    shown = np.take_along_axis(credits, order, axis=1).sum(axis=1)
    return columns | {"effect_others": credits.sum(axis=1) - shown}


def _texts(values: Values) -> pa.Array:
    found, places = distinct(values)
    return pa.array(state_texts(found), pa.large_string()).take(places)
