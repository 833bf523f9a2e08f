"""What drift is measured from: the inputs of all the rows that a model's versions have learned."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.binding import StateNumbers
from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.cases.numbers import ArrayNumbers
from neuromine.cases.values import as_numbers
from neuromine.databases.record import Record

_MOST_STAND_INS = 10_000


class LearnedInputs(NamedTuple):
    """As a record's scores keep them. `inputs` has the summaries of the numbers.

    After an update, `state_counts` has each category's counts, and last that of its other values.
    They are not put in the codings, where they would change what a new value or a NULL stands for.
    """

    inputs: Mapping[str, Any]
    state_counts: Mapping[str, list[int]]

    @classmethod
    def of(cls, record: Record) -> "LearnedInputs":
        return cls(*(record.scores.get(name, {}) for name in cls._fields))

    def counted_in(self, encoder: Encoder) -> Encoder:
        """For drift alone, which takes the counts of states from an encoder."""
        return Encoder(tuple(map(self._recounted, encoder.columns)))

    def _recounted(self, column: Column) -> Column:
        if column.name not in self.state_counts or not isinstance(column.coding, StateCoding):
            return column
        *counts, others = self.state_counts[column.name]
        coding = replace(column.coding, counts=tuple(counts), other_count=others)
        return replace(column, coding=coding)

    def with_rows(self, encoder: Encoder, table: pa.Table, n_before: int) -> "LearnedInputs":
        """`n_before` rows had been learned. In batches, only a sample of them was summarised."""
        encoder, inputs, counts = self.counted_in(encoder), dict(self.inputs), {}
        for column, values in zip(encoder.flagged_columns, encoder.bind(table), strict=True):
            if summary := inputs.get(column.name):
                numbers = ArrayNumbers(as_numbers(values))
                inputs[column.name] = _merged(_as_of(n_before, summary), numbers)
            elif isinstance(coding := column.coding, StateCoding) and not column.reads_numbers:
                before = [*coding.counts, coding.other_count]
                more = np.bincount(StateNumbers(column, coding)(values)[0], minlength=len(before))
                more[-1] *= bool(coding.other_count)  # with no input for them, none was learned
                counts[column.name] = (before + more).tolist()
        return LearnedInputs(inputs, counts)


def _as_of(n_rows: int, summary: Mapping[str, Any]) -> dict[str, Any]:
    times, counts = n_rows / summary["rows"], ("rows", "nulls", "below", "above")
    scaled = {name: np.rint(np.multiply(summary[name], times)).astype(int) for name in counts}
    return {**summary, **{name: own.tolist() for name, own in scaled.items()}}


def _merged(summary: Mapping[str, Any], more: ArrayNumbers) -> dict[str, Any]:
    """The edges stay, so the counts are exact. The median is interpolated between them."""
    edges, known = summary["edges"], summary["rows"] - summary["nulls"]
    below, above = more.beside(edges)
    median = summary["median"]
    if edges and more.count:
        # The earlier values are taken to lie evenly between the edges, where they are not on one.
        steps = np.column_stack([summary["below"], known - np.array(summary["above"])]).ravel()
        count = min(known, _MOST_STAND_INS)
        earlier = np.interp((np.arange(count) + 0.5) * known / count, steps, np.repeat(edges, 2))
        weights = np.repeat([known / count, 1.0], [count, more.count])
        values = np.r_[earlier, more.finite]
        median = float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
    return {
        "rows": summary["rows"] + more.rows,
        "nulls": summary["nulls"] + more.nulls,
        "median": median,
        "edges": edges,
        "below": np.add(summary["below"], below).tolist(),
        "above": np.add(summary["above"], above).tolist(),
    }
