"""Real rows to try a model on. A column is changed by lending it another real row's value.

That keeps every probe within what the column can hold, and needs no knowledge of its coding.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr

from neuromine.cases.binding import bind
from neuromine.cases.columns import BucketCoding, Column, Memory, StateCoding
from neuromine.cases.encoder import Encoder, encode_targets
from neuromine.cases.splits import shuffled
from neuromine.cases.tables import as_column, find_column
from neuromine.cases.values import Values, as_numbers, distinct, has_value
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.clusters.membership import Membership
from neuromine.insight.dependence import copy_numbers, time_shares
from neuromine.insight.findings.evidence import Evidence
from neuromine.insight.findings.outcome import Outcome
from neuromine.insight.findings.values import Partition, partition, range_ends
from neuromine.insight.intervals import jackknifed
from neuromine.model import Model
from neuromine.network.layers import Floats, Integers
from neuromine.threads import map_on_threads

_ROWS_SAMPLED, _ROWS_FOR_A_SHAPE = 10_000, 300
_FEWEST_ROWS, _SMALLEST_SHARE, _ROWS_TO_SCREEN = 5, 0.001, 64
_STRETCHES = 250  # of time; some fifty of them are in a holdout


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


class Trial(NamedTuple):
    """Cases to test on. Those of one cluster count as one piece of evidence."""

    fields: Floats
    truth: Floats
    clusters: Integers

    def error(self, values: Floats) -> tuple[float, float]:
        """The standard error of the mean of a value per case, and its degrees of freedom."""
        if len(sizes := np.bincount(self.clusters)) < 2:
            return 0.0, 1.0
        terms, worth = jackknifed(np.bincount(self.clusters, values - values.mean()), sizes)
        return float((terms**2).sum() ** 0.5 / len(values)), max(1.0, worth - 1)

    def is_above(self, values: Floats, level: float, chance: float) -> bool:
        """Student's one-sided test of that mean."""
        error, freedom = self.error(values)
        return bool(
            error and freedom > 1 and stdtr(freedom, (level - values.mean()) / error) < chance
        )


class Probe:
    """`fields` holds a sample of the cases, the same whatever their order and the model's seed."""

    def __init__(self, outcome: Outcome, evidence: Evidence) -> None:
        self.outcome, self.evidence, self.encoder = outcome, evidence, outcome.model.encoder
        if not len(evidence.cases):
            raise NeuromineError("There are no rows to probe the model on.")
        self._bound = self.encoder.bind(evidence.cases)
        self.order = shuffled(self._bound, len(evidence.cases), 0)
        self.rows = self.order[:_ROWS_SAMPLED]
        self.fields = self.fields_of(self.rows)
        self.attributes = _attributes(outcome.model, outcome.target, evidence.twins)

    def fields_of(self, rows: Integers) -> Floats:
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
    def target_partition(self) -> Partition:
        return partition(self.outcome.target, self.target_values)

    @cached_property
    def truth(self) -> Floats:
        """For every case, its class's number or its quantity. NaN if it has none that is known."""
        if self.outcome.of_clusters:
            return Membership(self.outcome.model, self.evidence.cases).places.astype(np.float64)
        if not self.outcome.states:
            return np.where(has_value(self.target_values), as_numbers(self.target_values), np.nan)
        [classes] = encode_targets([self.outcome.target], [self.target_values])
        return np.where(classes < len(self.outcome.states), classes, np.nan)

    @cached_property
    def clusters(self) -> Integers:
        """For every case, a number that it shares with those that are no separate evidence."""
        cases, evidence = self.evidence.cases, self.evidence
        name = find_column(evidence.group_by or evidence.order_by or "", cases.schema.names)
        if name and evidence.group_by:
            return distinct(cases[name])[1].astype(np.int64)
        if name and evidence.order_by:
            return (time_shares(cases[name]) * _STRETCHES).astype(np.int64)
        return (
            copy_numbers(self._bound, len(cases)) if evidence.has_copies else np.arange(len(cases))
        )

    def trial(self, *, unseen: bool, most: int = _ROWS_SAMPLED) -> Trial:
        """Some cases with an answer, or some unseen ones."""
        wanted = ~np.isnan(self.truth)
        if unseen:
            wanted &= False if self.evidence.unseen is None else self.evidence.unseen
        most = min(most, self.outcome.affordable(_ROWS_SAMPLED, fewest=1_000))
        rows = self.order[wanted[self.order]][:most]
        return Trial(
            self.fields_of(rows),
            self.truth[rows],
            distinct(pa.array(self.clusters[rows]))[1].astype(np.int64),
        )

    def common_values(self, attribute: Attribute) -> list[int]:
        """The places of the values with enough rows."""
        own = self.partitions[attribute.name]
        enough = own.counts >= max(_FEWEST_ROWS, _SMALLEST_SHARE * len(own.places))
        sampled = np.bincount(own.places[self.rows], minlength=len(enough)) > 0
        return list(np.flatnonzero(enough & sampled).tolist())

    def telling_values(self, attribute: Attribute, most: int) -> list[int]:
        """The `common_values`; of too many, the most telling."""
        own, places = self.partitions[attribute.name], self.common_values(attribute)
        if len(places) <= most:
            return places
        fields = self.fields[:, :_ROWS_TO_SCREEN]
        usual = self.outcome(fields).mean(axis=1)

        def weight(place: int) -> float:
            moved = self.outcome(lent(fields, attribute, self.donors(attribute, place, 1)))
            return float(np.abs(moved.mean(axis=1) - usual).max() * own.counts[place] ** 0.5)

        return sorted(sorted(places, key=weight)[-most:])

    @cached_property
    def _misses(self) -> Floats:
        """A quantity's errors in units of their spread, in order."""
        fields, truth, _ = self.trial(unseen=True)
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

    def donors(self, attribute: Attribute, value: int, count: int) -> Floats:
        """The fields of `count` sampled rows that hold one of the attribute's values."""
        return self._some(self.partitions[attribute.name].places[self.rows] == value, count)

    def _some(self, wanted: NDArray[np.bool_], count: int) -> Floats:
        return self.fields[:, np.resize(np.flatnonzero(wanted)[::-1], count)]

    def fixed(self, fields: Floats, given: Mapping[str, Any]) -> Floats:
        """With some inputs set to a value, or to a range by its label or its ends."""
        for name, value in given.items():
            attribute = self.attribute(name)
            if (wanted := self._in_range(attribute, name, value)) is not None:
                if not wanted.any():
                    raise NeuromineError(f'No sampled row has {name} in "{value}".')
                fields = lent(fields, attribute, self._some(wanted, fields.shape[1]))
                continue
            own, coded, outside = coded_value(self.encoder, name, value)
            if outside:
                raise NeuromineError(
                    f"Training saw no {name} like {value}, so nothing is known of it."
                )
            nearest = np.abs(self.fields[own] - coded).sum(axis=0).argmin()
            fields = lent(fields, attribute, self.fields[:, [nearest]])
            fields[own] = coded
        return fields

    def _in_range(self, attribute: Attribute, name: str, value: Any) -> NDArray[np.bool_] | None:
        own = self.partitions[attribute.name]
        labels = [each.label for each in own.values]
        if isinstance(value, str) and value in labels and find_column(name, [attribute.name]):
            wanted: NDArray[np.bool_] = own.places[self.rows] == labels.index(value)
            return wanted
        [column] = (
            c
            for c in self.encoder.columns
            if c.name == find_column(name, [attribute.name, *attribute.twins])
        )
        if column.kind != "number" or (ends := range_ends(value)) is None:
            return None
        numbers = as_numbers(self.values_of(column).take(self.rows))
        return (numbers >= ends[0]) & (numbers <= ends[1])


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
    if (
        isinstance(value, str)
        and value == "NULL"
        and not (isinstance(coding, StateCoding) and "NULL" in coding.states)
    ):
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
    group[: len(model.network.context)] = 0  # a context's units mean nothing apart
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
            others = () if isinstance(first.origin, Memory) else others
            attributes.append(
                Attribute(first, others, own[encoder.field_owners], own[encoder.owners])
            )
    return attributes
