"""Find a model's columns in a table, and a value's place among a column's states."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import (
    BucketCoding,
    Column,
    ExistenceCoding,
    StateCoding,
)
from neuromine.cases.tables import as_column, find_column
from neuromine.cases.text import parse_text
from neuromine.cases.values import (
    Values,
    as_numbers,
    distinct,
    is_null,
    kind_of,
    number_meant,
    plain_type,
    state_text,
    state_texts,
    unpacked,
)
from neuromine.errors import NeuromineError, listed, suggestion

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def match_columns(columns: Sequence[Column], present: Iterable[str]) -> list[str]:
    """Each column's name among those `present`."""
    names = dict.fromkeys(present)
    found = [find_column(column.name, names) for column in columns]
    absent = [column.name for column, name in zip(columns, found, strict=True) if name is None]
    if absent:
        spare = [name for name in names if name not in found]
        hint = suggestion(absent[0], spare) if len(absent) == 1 else ""
        if len(spare) < len(names):  # "There are" would pass these off as all the columns
            hint = hint.replace(" There are:", " The source's unused columns are:", 1)
        quoted = listed(f'"{name}"' for name in absent)
        raise NeuromineError(f"The model needs the column{'s' * (len(absent) > 1)} {quoted}.{hint}")
    return [name for name in found if name is not None]


def bind(table: pa.Table, columns: Sequence[Column]) -> list[Values]:
    """Each column's values in `table`, found by name and read as the training column was."""
    names = match_columns(columns, table.schema.names)
    pairs = zip(columns, names, strict=True)
    return [_as_duration(c, _conformed(c, table.column(name))) for c, name in pairs]


def _as_duration(column: Column, values: Values) -> Values:
    """Text and sheets hold a duration as seconds, which would match none of its states."""
    if column.reads_numbers or not column.type.startswith("duration"):
        return values
    if kind_of(values.type) != "number" or pa.types.is_duration(plain_type(values.type)):
        return values
    type = pa.type_for_alias(column.type)
    ticks = np.round(as_numbers(values) * _TICKS_PER_SECOND[type.unit])
    unknown = ~(np.abs(ticks) < 2.0**63)
    return pa.array(np.where(unknown, 0, ticks).astype(np.int64), type, mask=unknown)


def _conformed(column: Column, values: Values) -> Values:
    kind = kind_of(values.type)
    if kind == column.kind or values.null_count == len(values):
        return values if kind == column.kind else pa.nulls(len(values))
    is_spelt = kind == "text" or (kind == "number" and column.spelling.numbered)
    if is_spelt and column.kind in ("number", "moment", "time"):
        text = unpacked(values).cast(pa.string())
        try:
            return parse_text(column.name, text, column.kind, column.spelling)
        except NeuromineError:
            if column.reads_numbers:
                raise
            return text  # among numbered categories, a word is only a new one
    if column.reads_numbers:
        if kind == "text":
            return pa.array([_truth(state) for state in values.to_pylist()])
        if {kind, column.kind} == {"number", "boolean"}:
            return values
    elif kind != "other":
        return values
    raise NeuromineError(
        f'Column "{column.name}" holds {values.type}, but the model learned it as {column.type}.'
    )


def _truth(state: str | None) -> bool | None:
    return None if state is None else _TRUTHS.get(state.strip().lower())


class StateNumbers:
    """Finds each value's place among a column's states. The place after the last is any other."""

    def __init__(self, column: Column, coding: StateCoding) -> None:
        self._other = len(coding.states)
        self.places = dict.fromkeys(coding.rare, self._other)
        self.places.update({state: place for place, state in enumerate(coding.states)})
        self._kind, self._coding = column.kind, coding

    def __call__(self, values: Values) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
        """The places, and which rows hold a new value, if any do."""
        if isinstance(self._coding, ExistenceCoding):
            return (~is_null(values)).astype(np.int64), None
        if isinstance(self._coding, BucketCoding):
            coding, x = self._coding, as_numbers(values)
            null, buckets = np.isnan(x), np.searchsorted(coding.edges, x, "right")
            new = (x < coding.least) | (x > coding.most) | (null & (None not in self.places))
            return np.where(null, self.places.get(None, self._other), buckets), new
        found, rows = distinct(values) if len(values) > 1 else (unpacked(values), slice(None))
        states = state_texts(found)
        places = [self.places.get(state, -1) for state in states]
        if -1 not in places:
            return np.array(places, np.int64)[rows], None
        kind = kind_of(found.type)
        if kind != self._kind:
            respelt = self.by_meaning(kind)
            places = [
                respelt.get(self._meaning(state, kind), -1) if place < 0 else place
                for state, place in zip(states, places, strict=True)
            ]
        numbers = np.array(places, np.int64)[rows]
        new = numbers < 0
        return np.where(new, self._other, numbers), new

    def by_meaning(self, kind: str) -> dict[Any, int]:
        """States by meaning, for values of another type: a frame's True for a file's "TRUE", or
        its 7 for "007". A meaning that two states share is no match."""
        meanings: dict[Any, int] = {}
        for state, place in self.places.items():
            meaning = self._meaning(state, kind)
            if meaning is not None:
                meanings[meaning] = -1 if meaning in meanings else place
        return meanings

    def _meaning(self, state: str | None, kind: str) -> object:
        return _truth(state) if "boolean" in (kind, self._kind) else number_meant(state)


def state_number(column: Column, state: Any) -> int:
    """A state by its name in any case, by its meaning, or by a number in its bucket."""
    coding = column.coding
    assert isinstance(coding, StateCoding)
    names = [each for each in coding.states if each is not None]
    if found := find_column(str(state_text(state)), names):
        return coding.states.index(found)
    place = len(coding.states)
    if not isinstance(coding, ExistenceCoding):
        with suppress(NeuromineError):
            [values] = bind(pa.table({column.name: as_column([state])}), [column])
            [place], _ = StateNumbers(column, coding)(values)
    if place >= len(coding.states):
        raise NeuromineError(
            f'"{column.name}" has no state "{state}".{suggestion(str(state), names)}'
        )
    return int(place)
