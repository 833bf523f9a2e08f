"""A trained model's columns as DMX names them, whether DMX made it or not."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.binding import state_number
from neuromine.cases.columns import (
    BucketCoding,
    ClusterCoding,
    Column,
    Nested,
    NumberCoding,
    StateCoding,
    from_tagged,
)
from neuromine.cases.tables import find_column
from neuromine.cases.values import SECONDS_PER_DAY, states_as
from neuromine.databases.record import Record
from neuromine.errors import NeuromineError, suggestion
from neuromine.model import Model
from neuromine.network.layers import Floats
from neuromine.ssas.definitions import MiningModel, Structure
from neuromine.ssas.rows import as_date

# Where a record's scores keep what each cluster predicts.
BY_CLUSTER = "by_cluster"
# What each function takes of a range's two ends.
RANGES = {"RangeMin": [1.0, 0.0], "RangeMid": [0.5, 0.5], "RangeMax": [0.0, 1.0]}


@dataclass(frozen=True)
class NestedTable:
    name: str
    columns: list[Column]  # those of the model that come from it

    @cached_property
    def origins(self) -> list[tuple[Column, Nested]]:
        return [(c, c.origin) for c in self.columns if isinstance(c.origin, Nested)]

    @cached_property
    def origin(self) -> Nested:
        """One that knows the key, if there is a key."""
        return max((origin for _, origin in self.origins), key=lambda origin: bool(origin.key))

    @property
    def key(self) -> str | None:
        return self.origin.key

    @cached_property
    def items(self) -> list[str]:
        return list(dict.fromkeys(o.item for _, o in self.origins if o.item is not None))

    @cached_property
    def names(self) -> list[str]:
        values = (origin.value for _, origin in self.origins)
        return [name for name in dict.fromkeys([self.key, *values]) if name]


@dataclass(frozen=True, eq=False)
class Trained:
    """A model that is ready for queries. One made outside DMX has no definition or structure."""

    record: Record
    model: Model
    definition: MiningModel | None = None
    structure: Structure | None = None
    alias: str | None = None  # what one query calls it

    @property
    def name(self) -> str:
        return self.alias or self.record.name

    @cached_property
    def dates(self) -> set[str]:
        """The columns that are declared as dates, and that the model holds as days since 1970."""
        if not (self.definition and self.structure):
            return set()
        dated = {column.name for column in self.structure.columns if column.type == "DATE"}
        numbers = {column.name for column in self.model.columns if column.kind == "number"}
        return {c.name for c in self.definition.columns if c.source in dated} & numbers

    @cached_property
    def scalars(self) -> dict[str, Column]:
        """Every column of the case. A target's entry comes after its entry as an input."""
        columns = (c for c in self.model.columns if not isinstance(c.coding, ClusterCoding))
        return {
            c.name: replace(c, kind="moment") if c.name in self.dates else c
            for c in columns
            if not isinstance(c.origin, Nested) and c.name[:1] != "$"
        }

    @cached_property
    def by_cluster(self) -> dict[str, Column]:
        """The columns that a clustering model predicts, as targets."""
        return {
            name: Column(
                name, "target", "moment" if name in self.dates else own["kind"], own["type"],
                from_tagged("coding", own["coding"]),
            )
            for name, own in self.record.scores.get(BY_CLUSTER, {}).items()
        }  # fmt: skip

    @cached_property
    def tables(self) -> dict[str, NestedTable]:
        columns: dict[str, list[Column]] = {}
        for column in self.model.columns:
            if isinstance(column.origin, Nested):
                columns.setdefault(column.origin.table, []).append(column)
        return {name: NestedTable(name, own) for name, own in columns.items()}

    def find(self, name: str) -> Column | NestedTable | None:
        if found := find_column(name, self.tables):
            return self.tables[found]
        return self.scalars[found] if (found := find_column(name, self.scalars)) else None

    def ends_of(self, quantity: Column) -> Floats:
        """Its least and greatest training values. A date's coding reaches a span beyond each."""
        coding = quantity.coding
        assert isinstance(coding, NumberCoding)
        is_plain = quantity.name not in self.dates and coding.log_shift is None
        span = (coding.high - coding.low) / 3 if quantity.kind == "moment" and is_plain else 0.0
        return np.array([coding.least + span, coding.most - span])

    def lacking(self, name: str) -> str:
        hint = suggestion(name, [*self.scalars, *self.tables])
        return f'The model "{self.name}" has no column "{name}".{hint}'


def state_values(column: Column) -> pa.Array:
    """A category's states in their own type. A bucket is its midpoint."""
    coding = column.coding
    assert isinstance(coding, StateCoding)
    if isinstance(coding, BucketCoding):
        return in_units(column, bucket_bounds(coding).mean(axis=0))
    return states_as([s for s in coding.states if s is not None], column.label_type)


def bucket_bounds(coding: BucketCoding) -> Floats:
    """(2, buckets)."""
    return np.array([[coding.least, *coding.edges], [*coding.edges, coding.most]])


def in_units(column: Column, numbers: Floats) -> pa.Array:
    if column.kind != "moment":
        return pa.array(numbers, pa.float64())
    return pa.array(np.round(numbers * SECONDS_PER_DAY).astype(np.int64), pa.timestamp("s"))


def state_named(column: Column, state: Any) -> int:
    """As `state_number`, with dates month first."""
    if column.kind == "moment" and isinstance(state, str):
        with suppress(NeuromineError):  # it may be a bucket's name
            state = as_date(state)
    return state_number(column, state)
