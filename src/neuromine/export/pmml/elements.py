"""PMML's elements and expressions, and values as XML spells them."""

import re
from typing import Any
from xml.etree.ElementTree import Element

from neuromine.errors import NeuromineError

DATA_TYPES = {str: "string", float: "double", int: "integer", bool: "boolean"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def spelt(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).replace("inf", "INF")
    if found := _NOT_IN_XML.search(str(value)):
        raise NeuromineError(
            f"PMML cannot hold the name or category {value!r}: XML has no character {found[0]!r}. "
            "Export the model as ONNX, or train it on cleaned text."
        )
    return str(value)


def element(tag: str, *children: Element, text: Any = None, **attributes: Any) -> Element:
    made = Element(tag, {name: spelt(v) for name, v in attributes.items() if v is not None})
    made.extend(children)
    made.text = None if text is None else spelt(text)
    return made


def typed(tag: str, *children: Element, type: type = float, **attributes: Any) -> Element:
    """A field of some sort. Unless it is told otherwise, only a float is continuous."""
    optype = "continuous" if type is float else "categorical"
    return element(tag, *children, **{"optype": optype, "dataType": DATA_TYPES[type]} | attributes)


def field(name: str, if_missing: float | None = None) -> Element:
    given = element("FieldRef", field=name)
    if if_missing is None:
        return given
    # FieldRef's own mapMissingTo has no type, and JPMML takes it for text.
    return apply("if", apply("isMissing", given), if_missing, given)


def apply(function: str, *operands: Any) -> Element:
    """A built-in function. An operand that is not an expression becomes a constant."""
    expressions = (
        each
        if isinstance(each, Element)
        else element("Constant", text=each, dataType=DATA_TYPES.get(type(each), "double"))
        for each in operands
    )
    return element("Apply", *expressions, function=function)


def look_up(name: str, table: dict[Any, Any], **attributes: Any) -> Element:
    rows = (
        element("row", element("given", text=given), element("found", text=found))
        for given, found in table.items()
    )
    return element(
        "MapValues",
        element("FieldColumnPair", field=name, column="given"),
        element("InlineTable", *rows),
        outputColumn="found",
        dataType=DATA_TYPES[type(next(iter(table.values())))],
        **attributes,
    )
