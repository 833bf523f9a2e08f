"""The CONTENT rowset for people to read: its tree, with names beside the ids."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from neuromine.errors import printable
from neuromine.insight.summary import number_text
from neuromine.ssas.content_nodes import NodeType, ValueType

Row = dict[str, Any]
_QUANTITIES = (ValueType.CONTINUOUS, ValueType.STATISTIC)
_FEW, _LEVELS = 3, 4


def named_content(rowset: pa.Table, *, distributions: bool = True) -> list[Row]:
    """The rows, ready for JSON. Each gains a NAME, and each weight the NAME of its source."""
    rowset = rowset if distributions else rowset.drop_columns("NODE_DISTRIBUTION")
    rows: list[Row] = rowset.to_pylist()
    names = {row["NODE_NAME"]: _name(row) for row in rows} | {"": "bias"}
    for row in rows:
        row["NAME"] = names[row["NODE_NAME"]]
        for entry in row.setdefault("NODE_DISTRIBUTION", []):
            if entry["VALUETYPE"] == ValueType.COEFFICIENT:
                entry["NAME"] = names.get(entry["ATTRIBUTE_NAME"], "")
    return rows


def content_text(rowset: pa.Table, *, short: bool = False) -> str:
    """The short form has a few nodes of each layer, and no distributions."""
    children: dict[str | None, list[Row]] = {}
    for row in named_content(rowset, distributions=not short):
        children.setdefault(row["PARENT_UNIQUE_NAME"], []).append(row)

    def lines(row: Row, indent: str) -> Iterator[str]:
        yield f"{indent}{row['NODE_NAME']}  {row['NAME']}"
        indent += "  "
        for entry in row["NODE_DISTRIBUTION"]:
            yield f"{indent}  {_entry_text(entry)}"
        own = children.get(row["NODE_NAME"], [])
        most = _FEW + 2 * (row["NODE_TYPE"] == NodeType.MODEL)
        shown = own[:most] if short and len(own) > most + 1 else own
        if short and len(indent) > 2 * _LEVELS:
            shown = []
        for child in shown:
            yield from lines(child, indent)
        if len(shown) < len(own):
            yield f"{indent}and {len(own) - len(shown):,} more"

    [root] = children[None]
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines(root, "  " * short))


def _name(row: Row) -> str:
    type, description = NodeType(row["NODE_TYPE"]), row["NODE_DESCRIPTION"]
    kind = type.name.lower().replace("_", " ")
    if type == NodeType.MODEL:
        return f"model {row['MODEL_NAME']}"
    if type in (NodeType.TREE, NodeType.REGRESSION_TREE):
        return f"{'tree' if row['NODE_RULE'] else 'formula'} of {row['ATTRIBUTE_NAME']}"
    if type in (NodeType.INTERIOR, NodeType.DISTRIBUTION):
        return str(row["NODE_CAPTION"])
    if type == NodeType.CLUSTER:
        about = f"{row['NODE_CAPTION']}, {row['NODE_SUPPORT']:,.0f} cases"
        return about + f": {description}" * bool(description)
    if type == NodeType.SUBNETWORK:
        return f"subnetwork {int(row['NODE_NAME'][1:9], 16)}"
    if type == NodeType.HIDDEN and description == row["NODE_RULE"]:
        return f"hidden node {description}"
    if type in (NodeType.INPUT, NodeType.HIDDEN, NodeType.OUTPUT):
        return str(description)
    return f"{kind}: {description}" if description else kind


def _entry_text(entry: Row) -> str:
    name, value = entry["ATTRIBUTE_NAME"], entry["ATTRIBUTE_VALUE"]
    if entry["VALUETYPE"] == ValueType.COEFFICIENT:
        return f"{float(value):+10.4g}  {name:17}  {entry['NAME']}".rstrip()
    if entry["VALUETYPE"] == ValueType.INTERCEPT:
        return f"intercept: {value or 'not known'}"
    facts = [f"{name}={value}"]
    if entry["VALUETYPE"] in _QUANTITIES:
        facts = [name if value is None else f"{name}: {value}"]
    if entry["SUPPORT"] is not None and entry["VALUETYPE"] != ValueType.STATISTIC:
        facts.append(f"{entry['SUPPORT']:,.0f} cases ({entry['PROBABILITY']:.1%})")
    elif entry["PROBABILITY"] and entry["VALUETYPE"] not in _QUANTITIES:
        facts.append(f"{entry['PROBABILITY']:.1%}")
    if entry["VARIANCE"]:
        facts.append(f"variance {number_text(entry['VARIANCE'])}")
    return ", ".join(facts)
