"""Rows that are written out in a script: SELECT 35 AS Age, (SELECT 'Helmet' AS Model) AS Items."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from neuromine.cases.tables import as_column, as_table, is_frame
from neuromine.ssas.expressions import Scope
from neuromine.ssas.rows import as_cell, stacked
from neuromine.ssas.syntax import Item, Literal, Parameter, Select, Union
from neuromine.ssas.values import constant


def constant_rows(node: Select | Union, parameters: Mapping[str, Any]) -> pa.Table:
    """Plain values never meet the engine, which keeps a singleton query quick."""
    if isinstance(node, Union):
        with node.place.blamed():
            return stacked([constant_rows(select, parameters) for select in node.selects])
    if node.origin or node.where:
        raise node.place.error("A SELECT of plain values has no FROM and no WHERE.")
    names = [item.alias or "Expression" for item in node.items]
    return pa.table([_cell(item, parameters) for item in node.items], names)


def _cell(item: Item, parameters: Mapping[str, Any]) -> Any:
    node = item.expression
    if isinstance(node, Literal | Parameter):
        value = constant(node, parameters)
        return as_cell(as_table(value)) if is_frame(value) else as_column([value])
    if isinstance(node, Select | Union):
        return as_cell(constant_rows(node, parameters))
    scope = Scope(1, parameters)
    with item.place.blamed():
        return scope.evaluate(scope.selected([item]))[0]
