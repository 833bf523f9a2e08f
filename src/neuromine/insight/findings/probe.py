"""Real rows to try a model on. A column is changed by lending it another real row's value.

That keeps every probe within what the column can hold, and needs no knowledge of its coding.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import ndtr

from neuromine.cases.columns import BucketCoding, Column, StateCoding
from neuromine.cases.encoder import Encoder, bind, encode_targets
from neuromine.cases.splits import shuffled
from neuromine.cases.tables import as_column, find_column
from neuromine.cases.values import Values, as_numbers, has_value
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.findings.evidence import Evidence
from neuromine.insight.findings.outcome import Outcome
from neuromine.insight.findings.values import Partition, partition
from neuromine.model import Model
from neuromine.network.layers import Floats, Integers
from neuromine.threads import map_on_threads

_ROWS_SAMPLED, _ROWS_FOR_A_SHAPE = 10_000, 300


@dataclass(frozen=True, eq=False)
class Attribute:
    """An input column, with any that repeat it: changing one alone would make impossible rows."""

    column: Column
    twins: tuple[str, ...]
    fields: NDArray[np.bool_]
    inputs: NDArray[np.bool_]

    @property
    def name(self) -> str:
        return self.column.name


class Probe:
    """`fields` holds a sample of the cases, the same whatever their order and the model's seed."""

    def __init__(self, outcome: Outcome, evidence: Evidence) -> None:
        self.outcome, self.evidence, self.encoder = outcome, evidence, outcome.model.encoder
        if not len(evidence.cases):
            raise NeuromineError("There are no rows to probe the model on.")
        self._bound = self.encoder.bind(evidence.cases)
        self._order = shuffled(self._bound, len(evidence.cases), 0)
        self.rows = self._order[:_ROWS_SAMPLED]
        self.fields = self._fields_of(self.rows)
        self.attributes = _attributes(outcome.model, outcome.target, evidence.twins)

    def _fields_of(self, rows: Integers) -> Floats:
        return self.encoder.fields([values.take(rows) for values in self._bound])[0]

    def values_of(self, column: Column) -> Values:
        return self._bound[self.encoder.flagged_columns.index(column)]

    @cached_property
    def partitions(self) -> dict[str, Partition]:
        """Of all the cases, so that ranges and their support are exact."""
        found = map_on_threads(
            lambda a: partition(a.column, self.values_of(a.column)), self.attributes
        )
        return {each.name: own for each, own in zip(self.attributes, found, strict=True)}

    @cached_property
    def target_values(self) -> Values:
        return bind(self.evidence.cases, [self.outcome.target])[0]

    @cached_property
    def truth(self) -> Floats:
        """For every case, its class's number or its quantity. NaN if it has none that is known."""
        if not self.outcome.states:
            return np.where(has_value(self.target_values), as_numbers(self.target_values), np.nan)
        [classes] = encode_targets([self.outcome.target], [self.target_values])
        return np.where(classes < len(self.outcome.states), classes, np.nan)

    def trial(self, *, unseen: bool) -> tuple[Floats, Floats]:
        """The fields and the truth of some cases with an answer, or of unseen ones."""
        wanted = ~np.isnan(self.truth)
        if unseen:
            wanted &= False if self.evidence.unseen is None else self.evidence.unseen
        rows = self._order[wanted[self._order]][:_ROWS_SAMPLED]
        return self._fields_of(rows), self.truth[rows]

    @cached_property
    def _misses(self) -> Floats:
        """A quantity's errors in units of their spread, in order."""
        fields, truth = self.trial(unseen=True)
        if len(truth) < _ROWS_FOR_A_SHAPE:
            return np.empty(0)
        return np.sort((truth - self.outcome(fields)[0]) / self.outcome.stdev(fields))

    def share_below(self, z: Floats) -> Floats:
        """How often a quantity falls below its prediction plus z spreads. Waits and prices are far
        from normal, so the holdout's own errors say, if there are enough."""
        misses = self._misses
        return np.searchsorted(misses, z) / len(misses) if len(misses) else ndtr(z)

    def attribute(self, name: str) -> Attribute:
        """The attribute that a column belongs to."""
        owners = {n: each for each in self.attributes for n in (each.name, *each.twins)}
        if (found := find_column(name, owners)) is None:
            raise NeuromineError(f'The model has no input "{name}".{suggestion(name, owners)}')
        return owners[found]

    def donors(self, attribute: Attribute, value: int, count: int) -> Floats | None:
        """The fields of `count` sampled rows that hold one of the attribute's values."""
        rows = np.flatnonzero(self.partitions[attribute.name].places[self.rows] == value)
        return self.fields[:, np.resize(rows[::-1], count)] if len(rows) else None

    def fixed(self, fields: Floats, given: Mapping[str, Any]) -> Floats:
        """With some inputs set to a value, or to a range by its label."""
        for name, value in given.items():
            attribute = self.attribute(name)
            labels = [each.label for each in self.partitions[attribute.name].values]
            if isinstance(value, str) and value in labels and find_column(name, [attribute.name]):
                donors = self.donors(attribute, labels.index(value), fields.shape[1])
                if donors is not None:
                    fields = lent(fields, attribute, donors)
                    continue
            own, coded, _ = coded_value(self.encoder, name, value)
            nearest = np.abs(self.fields[own] - coded).sum(axis=0).argmin()
            fields = lent(fields, attribute, self.fields[:, [nearest]])
            fields[own] = coded
        return fields


def lent(fields: Floats, attribute: Attribute, donors: Floats) -> Floats:
    changed = fields.copy()
    changed[attribute.fields] = donors[attribute.fields]
    return changed


def coded_value(encoder: Encoder, name: str, value: Any) -> tuple[NDArray[np.bool_], Floats, bool]:
    """Which fields are a column's, what a value makes of them, and whether training lacked it."""
    names = [column.name for column in encoder.columns]
    if (found := find_column(name, names)) is None:
        raise NeuromineError(f'The model has no input "{name}".{suggestion(name, names)}')
    column = encoder.columns[names.index(found)]
    alone, coding = Encoder((column,)), column.coding
    if value == "NULL" and not (isinstance(coding, StateCoding) and "NULL" in coding.states):
        value = None
    if isinstance(coding, BucketCoding) and value in coding.states and value is not None:
        value = (coding.least, *coding.edges)[coding.states.index(value)]
        alone = Encoder((Column(found, "input", "number", "double", coding),))
    fields, flagged = alone.fields(alone.bind(pa.table({found: as_column([value])})))
    if flagged[0, 0] and type(coding) is StateCoding and value is not None:
        states = [state for state in coding.states if state is not None]
        raise NeuromineError(f'"{found}" has no value "{value}".{suggestion(str(value), states)}')
    return encoder.field_owners == names.index(found), fields, bool(flagged[0, 0])


def _attributes(model: Model, target: Column, twins: Iterable[Sequence[str]]) -> list[Attribute]:
    encoder = model.encoder
    names = [column.name for column in encoder.columns]
    group = np.arange(len(names))
    for pair in twins:
        if len(pair) == 2 and set(pair) <= {*names} - {target.name}:
            group[group == group[names.index(pair[1])]] = group[names.index(pair[0])]
    attributes = []
    for number in dict.fromkeys(group.tolist()):
        own = group == number
        columns = [encoder.columns[i] for i in np.flatnonzero(own)]
        # A word says more than its code, and an age more than a date of birth.
        first = min(columns, key=lambda column: (column.kind != "text", column.kind == "moment"))
        if first.subject != target.subject:
            others = tuple(column.name for column in columns if column is not first)
            attributes.append(
                Attribute(first, others, own[encoder.field_owners], own[encoder.owners])
            )
    return attributes
