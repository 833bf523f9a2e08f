"""`--missing`: the words and numbers that a file uses for no value."""

import contextlib
import re
from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = re.compile(r"(-?\d+)(?:\.(\d*?)0*)?")
_MOST_DECIMALS = 12


def without_missing(table: pa.Table, missing: Collection[str]) -> pa.Table:
    if not missing:
        return table
    words = [spelt for word in missing for spelt in _spellings(word.strip())]
    return pa.table([_without(column, words) for column in table.columns], table.column_names)


def _spellings(word: str) -> Iterator[str]:
    """A program that writes -999 among fractions gives it their decimals."""
    yield word
    if number := _NUMBER.fullmatch(word):
        whole, fraction = number[1], number[2] or ""
        for places in range(len(fraction), _MOST_DECIMALS + 1):
            # -1,000 is a likely amount, and -999,000 is not.
            may_be_thousands = places == 3 and re.fullmatch(r"[1-9]\d{0,2}|-[1-9]", whole)
            if not may_be_thousands:
                for mark in ".," if places else [""]:
                    yield whole + mark + fraction.ljust(places, "0")


def _without(column: pa.ChunkedArray, words: Collection[str]) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type == pa.string_view():
        column = column.cast(pa.large_string())
    if pa.types.is_boolean(column.type):
        words = [word for word in words if word not in ("0", "1")]
    values = []
    for word in words:
        with contextlib.suppress(pa.ArrowException):
            values.append(pa.scalar(word).cast(column.type))
    if not values or pa.types.is_nested(column.type):
        return column
    return pc.if_else(pc.is_in(column, pa.array(values, column.type)), None, column)
