"""How a column of each of PostgreSQL's types becomes Arrow, by way of COPY's text."""

import json
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from psycopg.postgres import types as builtin_types

from neuromine.cases.values import Values
from neuromine.databases import arrays
from neuromine.export.sql.dialects.postgresql import IN_CALENDAR, SHORT_ENOUGH


class Transfer(NamedTuple):
    """How a column travels: the server's expression, its type in the CSV, and a last step."""

    type: pa.DataType
    sql: str = "{0}"
    finish: Callable[[Values], Values] = lambda values: values


def _numerics(texts: Values, declared: pa.DataType | None = None) -> Values:
    """Decimals, as wide as declared or else as the values need. NaN is NULL."""
    texts = arrays.null_where(pc.equal(texts, "NaN"), texts)
    if declared:
        return texts.cast(declared)
    if pc.any(pc.ends_with(texts, "Infinity")).as_py():
        return texts.cast(pa.float64())
    whole, scale = (
        pc.max(pc.binary_length(pc.replace_substring_regex(texts, rest, ""))).as_py()
        for rest in (r"-|\..*", r"^[^.]*\.?")
    )
    if whole is None:  # no values, and so no reason to call them whole numbers
        whole, scale = 1, 9
    return texts.cast(arrays.decimal_type(max(38, whole + scale), scale))


def _lists(texts: Values) -> Values:
    cells = [None if text is None else json.loads(text) for text in texts.to_pylist()]
    lists = arrays.by_values(cells)
    return lists if pa.types.is_list(lists.type) else texts.cast(pa.json_())


_IN_CALENDAR = f"CASE WHEN {IN_CALENDAR} THEN {{0}} END"
_TEXT = Transfer(pa.string())
_TRANSFERS = {
    "bool": Transfer(pa.bool_()),
    "int2": Transfer(pa.int16()),
    "int4": Transfer(pa.int32()),
    "int8": Transfer(pa.int64()),
    "oid": Transfer(pa.uint32()),
    "float4": Transfer(pa.float32()),
    "float8": Transfer(pa.float64()),
    "numeric": Transfer(pa.string(), finish=_numerics),
    "money": Transfer(pa.string(), "{0}::numeric", _numerics),
    "bpchar": Transfer(pa.string(), "{0}::text"),
    "uuid": Transfer(pa.string(), finish=arrays.uuids),
    "bytea": Transfer(
        pa.string(), "encode({0}, 'hex')", lambda v: arrays.mapped(v, bytes.fromhex, pa.binary())
    ),
    "date": Transfer(pa.date32(), _IN_CALENDAR),
    "timestamp": Transfer(arrays.NAIVE_MOMENT, _IN_CALENDAR),
    "timestamptz": Transfer(
        arrays.NAIVE_MOMENT,
        _IN_CALENDAR.format("({0} AT TIME ZONE 'UTC')"),
        lambda values: values.cast(arrays.UTC_MOMENT),
    ),
    "time": Transfer(arrays.TIME, "{0} + interval '0'"),  # which turns 24:00 into 00:00
    "timetz": Transfer(arrays.TIME, "({0} AT TIME ZONE 'UTC')::time"),
    "interval": Transfer(
        pa.int64(),
        f"CASE WHEN {SHORT_ENOUGH} THEN (extract(epoch FROM {{0}}) * 1000000)::int8 END",
        lambda values: values.cast(arrays.DURATION),
    ),
}


def transfer_of(oid: int, modifier: int) -> Transfer:
    known = builtin_types.get(oid)
    if known is None:
        return _TEXT
    if oid == known.array_oid:
        return Transfer(pa.string(), "to_json({0})", _lists)
    if known.name == "bit" and modifier == 1:
        return Transfer(pa.bool_(), "{0} = B'1'")
    if known.name == "numeric" and modifier >= 0:
        precision, scale = divmod(modifier - 4, 1 << 16)
        if scale <= precision <= 76:
            declared = arrays.decimal_type(precision, scale)
            return Transfer(pa.string(), finish=lambda texts: _numerics(texts, declared))
    return _TRANSFERS.get(known.name, _TEXT)
