"""What Predict, PredictProbability and their kin make of a model's answer for one column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import BucketCoding, Column, StateCoding
from neuromine.errors import NeuromineError
from neuromine.model import Quantity
from neuromine.network.layers import Floats
from neuromine.ssas.attributes import (
    RANGES,
    Trained,
    bucket_bounds,
    in_units,
    state_named,
    state_values,
)
from neuromine.ssas.items import STATISTICS
from neuromine.ssas.table_scope import TableScope
from neuromine.ssas.trees import TALLIES, trees_of
from neuromine.ssas.values import Value


class Statistics:
    """Each result is added to `scope` as a column. `cases` are its rows, as the model has them."""

    def __init__(self, scope: TableScope, trained: Trained, cases: pa.Table) -> None:
        self._add, self._n_rows = scope.add, scope.n_rows
        self._trained, self._cases = trained, cases

    def _support(self, target: Column) -> Floats:
        """The training cases behind each prediction: all, or in a tree those of its leaf."""
        record = self._trained.record
        for tree in trees_of(self._trained.model) if TALLIES in record.scores else ():
            if tree.target.name == target.name:
                counts = tree.counts(record.scores[TALLIES])
                return np.asarray(counts.sum(axis=1)[tree.leaves_of(self._cases)])
        return np.full(self._n_rows, float(record.rows_trained))

    def of_quantity(self, name: str, column: Column, answer: Quantity, states: list[Any]) -> Value:
        """As on the server, the probability of a quantity says only that it is not Missing."""
        n = self._trained.record.rows_trained
        known, ones = (n + 1) / (n + 2), np.ones(self._n_rows)
        if name == "PredictHistogram":
            shares = np.outer(ones, [known, 1 - known])
            stdev = np.outer(answer.stdev, [1, 0])
            rows = pa.array(
                np.arange(self._n_rows).repeat(2), mask=np.tile([0, 1], self._n_rows) > 0
            )
            values = in_units(column, answer.mean).take(rows)
            return self._histogram(column, values, shares, 0 * shares, stdev)
        share = 1 - known if states == [None] else known
        simple = {"PredictStdev": answer.stdev, "PredictAdjustedProbability": 0 * ones}
        if name == "Predict":
            return self._add(in_units(column, answer.mean))
        if name in RANGES:
            end = RANGES[name] @ self._trained.ends_of(column)
            return self._add(in_units(column, ones * end))
        if name == "PredictVariance":
            return self._add(answer.stdev**2)
        if name == "PredictSupport":
            return self._add(share * self._support(column))
        return self._add(simple.get(name, ones * share))

    def of_classes(self, name: str, column: Column, shares: Floats, states: list[Any]) -> Value:
        coding, rows = column.coding, np.arange(self._n_rows)
        assert isinstance(coding, StateCoding)
        rarity = 1 - np.array(coding.counts) / sum(coding.counts)
        if name == "PredictHistogram":
            order = np.argsort(-shares, axis=1, kind="stable")
            places = np.c_[order, np.full(self._n_rows, -1)].ravel()
            taken = pa.array(places, mask=places < 0)
            values = state_values(column).take(taken)
            own, adjusted = (
                np.c_[np.take_along_axis(p, order, 1), 0 * rows] for p in (shares, shares * rarity)
            )
            ends = {
                f"${each.upper()}": in_units(column, weights @ bucket_bounds(coding)).take(taken)
                for each, weights in RANGES.items()
                if isinstance(coding, BucketCoding)
            }
            return self._histogram(column, values, own, adjusted, 0 * own, **ends)
        if name in ("PredictStdev", "PredictVariance") or (states == [None] and name != "Predict"):
            return self._add(np.zeros(self._n_rows))
        asked = states and name != "Predict"
        chosen = (
            np.full(self._n_rows, state_named(column, states[0]))
            if asked
            else coding.chosen(shares)
        )
        if name == "Predict":
            return self._add(state_values(column).take(chosen))
        if name in RANGES:
            if not isinstance(coding, BucketCoding):
                raise NeuromineError(f'"{column.name}" is discrete, so it has no ranges.')
            return self._add(in_units(column, RANGES[name] @ bucket_bounds(coding)).take(chosen))
        if name == "PredictSupport":
            return self._add(shares[rows, chosen] * self._support(column))
        return self._add(
            shares[rows, chosen] * (1 if name == "PredictProbability" else rarity[chosen])
        )

    def _histogram(
        self,
        column: Column,
        values: pa.Array,
        shares: Floats,
        adjusted: Floats,
        stdev: Floats,
        **hidden: pa.Array,
    ) -> Value:
        n = self._support(column)[:, None]
        numbers = [each.ravel() for each in (n * shares, shares, adjusted, stdev**2, stdev)]
        rows = pa.StructArray.from_arrays(
            [values, *numbers, *hidden.values()],
            [column.name, *STATISTICS, "$VARIANCE", "$STDEV", *hidden],
        )
        lists = pa.ListArray.from_arrays(np.arange(self._n_rows + 1) * shares.shape[1], rows)
        return replace(self._add(lists), hidden=tuple(hidden))
