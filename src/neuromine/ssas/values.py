"""Values in DMX: constants, and expressions once they are SQL."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.tables import find_column
from neuromine.cases.values import kind_of
from neuromine.export.sql import dialect_named
from neuromine.ssas.rows import is_nested
from neuromine.ssas.syntax import Literal, Name, Node, Parameter

DUCKDB = dialect_named("duckdb")


@dataclass(frozen=True)
class Value:
    """An expression in SQL. A table's `fields` are its columns, by name, and their own values'
    kinds; `hidden` ones are left out of * and of the result."""

    sql: str
    kind: str = "other"  # as in `kind_of`, or "table"
    name: str = "Expression"
    fields: Mapping[str, "Value"] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()

    @property
    def folded(self) -> str:
        """As it is compared: text goes in any case."""
        return f"lower({self.sql})" if self.kind == "text" else self.sql


def value_of(sql: str, type: pa.DataType, name: str) -> Value:
    if not is_nested(type):
        return Value(sql, kind_of(type), name)
    return Value(
        sql, "table", name, {f.name: value_of("", f.type, f.name) for f in type.value_type}
    )


def constant(node: Node, parameters: Mapping[str, Any]) -> Any:
    """The value of a literal or a parameter."""
    if isinstance(node, Literal):
        return node.value
    if not isinstance(node, Parameter):
        raise node.place.error("A plain value or a @parameter is needed here.")
    if (name := find_column(node.name, parameters)) is None:
        raise node.place.error(
            f"@{node.name} has no value. Give it with --param {node.name}=VALUE, or in Python as a "
            "keyword."
        )
    value = parameters[name]
    return value.item() if isinstance(value, np.generic) else value


def argument(node: Node, parameters: Mapping[str, Any]) -> Any:
    """A constant, or a name as its text."""
    return str(node) if isinstance(node, Name) else constant(node, parameters)


def literal(value: Any) -> Value:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return Value("NULL", "empty")
    if isinstance(value, float):
        return Value(f"CAST('{value!r}' AS DOUBLE)", "number")
    if isinstance(value, bool | str | datetime.date | datetime.time):
        return Value(DUCKDB.label(value), kind_of(pa.scalar(value).type))
    whole = isinstance(value, int) and abs(value) < 2**63
    return Value(f"CAST({value} AS {'BIGINT' if whole else 'DOUBLE'})", "number")


def count_of(node: Node, parameters: Mapping[str, Any]) -> int:
    text = str(constant(node, parameters))
    if not (text.isascii() and text.isdecimal()):
        raise node.place.error(f"A whole number is needed here, not {text[:40]}.")
    return int(min(float(text), 2**62))
