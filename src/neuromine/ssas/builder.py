"""From Lark's tree to the nodes of `syntax`. A method is named after its rule in dmx.lark."""

from dataclasses import replace
from typing import Any

from lark import Token, v_args
from lark.visitors import Transformer_NonRecursive

from neuromine.ssas import syntax
from neuromine.ssas.syntax import Listed, Literal, Name, Node, Operation, Place

_LONGEST_NAME, _MOST_PARTS, _MOST_DIGITS = 1_000, 12, 38
_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}


def _at(where: Any) -> Place:
    return Place(getattr(where, "line", 1), getattr(where, "column", 1))


def _tagged(tag: str) -> Any:
    """For a rule that only tells its one child apart from its neighbours."""
    return lambda self, meta, parts: (tag, parts[0])


def _only(self: Any, meta: Any, parts: list[Any]) -> Any:
    return parts[0]


def _all(self: Any, meta: Any, parts: list[Any]) -> Any:
    return tuple(parts)


def _chain(self: Any, meta: Any, parts: list[Any]) -> Node:
    operators = tuple(str(token).upper() for token in parts[1::2])
    return Operation(_at(meta), operators, tuple(parts[::2]))


def _value(token: Token) -> Any:
    if token.type == "STRING":
        return token[token.index(token[-1]) + 1 : -1].replace(2 * token[-1], token[-1])
    if token.type != "NUMBER":
        return _CONSTANTS[token.type]
    return int(token) if token.isdecimal() and len(token) <= _MOST_DIGITS else float(token)


def _literal(part: Any) -> Any:
    return Literal(_at(part), _value(part)) if isinstance(part, Token) else part


@v_args(meta=True)
class Builder(Transformer_NonRecursive):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    script = columns = arguments = limits = modifiers = order = _all
    holdout = where = bracketed_rows = label = source = _only
    expression = conjunction = comparison = sum = product = _chain
    alias, related = _tagged("alias"), _tagged("related_to")

    def _statement(self, kind: type, meta: Any, *parts: Any) -> Any:
        return kind(_at(meta), self._text[meta.start_pos : meta.end_pos], *parts)

    def id(self, meta: Any, parts: list[Token]) -> Name:
        [token] = parts
        text = token[1:-1].replace("]]", "]") if token.type == "BRACKETED" else str(token)
        if not 0 < len(text) <= _LONGEST_NAME or "\0" in text:
            raise _at(token).error(f"A name has 1 to {_LONGEST_NAME:,} characters, and no NUL.")
        return Name(_at(token), (text,))

    def name(self, meta: Any, parts: list[Name]) -> Name:
        if len(parts[0].parts) >= _MOST_PARTS:
            raise _at(meta).error("This name has too many parts.")
        return Name(parts[0].place, tuple(part for name in parts for part in name.parts))

    def word(self, meta: Any, parts: list[Token]) -> Name:
        return Name(_at(meta), (parts[0].upper(),))

    def kind(self, meta: Any, parts: list[Token]) -> str:
        return parts[0].type

    def literal(self, meta: Any, parts: list[Token]) -> Any:
        return _literal(parts[0])

    def parameter(self, meta: Any, parts: list[Token]) -> Node:
        return syntax.Parameter(_at(meta), parts[0][1:])

    def call(self, meta: Any, parts: list[Any]) -> Node:
        return syntax.Call(_at(meta), parts[0].last, parts[1] or ())

    def negation(self, meta: Any, parts: list[Any]) -> Any:
        return Operation(_at(meta), ("NOT",), (parts[-1],)) if len(parts) % 2 == 0 else parts[-1]

    def signed(self, meta: Any, parts: list[Any]) -> Any:
        *signs, operand = parts
        if signs.count("-") % 2 == 0:
            return operand
        if isinstance(operand, Literal) and type(operand.value) in (int, float):
            return Literal(_at(meta), -operand.value)
        return Operation(_at(meta), ("-",), (operand,))

    def is_null(self, meta: Any, parts: list[Any]) -> Node:
        return Operation(_at(meta), ("IS NOT NULL" if parts[1] else "IS NULL",), (parts[0],))

    def among(self, meta: Any, parts: list[Any]) -> Node:
        return Operation(_at(meta), ("NOT IN" if parts[1] else "IN",), (parts[0], *parts[2]))

    def exists(self, meta: Any, parts: list[Any]) -> Node:
        return Operation(_at(meta), ("EXISTS",), (parts[0],))

    def case(self, meta: Any, parts: list[Any]) -> Node:
        subject, *branches, otherwise = parts
        otherwise = otherwise or Literal(_at(meta), None)
        return Operation(
            _at(meta),
            ("CASE OF" if subject else "CASE",),
            (*filter(None, [subject]), *branches, otherwise),
        )

    def item(self, meta: Any, parts: list[Any]) -> Node:
        expression, alias = parts
        named = _value(alias) if isinstance(alias, Token) else alias and alias.last
        return syntax.Item(_at(meta), expression, named)

    def everything(self, meta: Any, parts: list[Any]) -> Node:
        return syntax.Item(_at(meta), None, parts[0].last if len(parts) > 1 else None)

    def top(self, meta: Any, parts: list[Any]) -> Any:
        return _literal(parts[0])

    def sort(self, meta: Any, parts: list[Any]) -> Any:
        return parts[0], bool(parts[1]) and parts[1].type == "DESC"

    def origin(self, meta: Any, parts: list[Any]) -> Any:
        kind, origin, label, join = parts
        kind, alias = kind and kind.split()[-1].upper(), label and label.last
        return {"kind": kind, "origin": origin, "alias": alias, "join": join}

    def join(self, meta: Any, parts: list[Any]) -> Node:
        natural, source, label, on = parts
        return syntax.Join(_at(meta), bool(natural), source, label and label.last, on)

    def select(self, meta: Any, parts: list[Any]) -> Node:
        modifiers, *items, late_top, origin, where, order = parts
        words = {each.type for each in modifiers if isinstance(each, Token)}
        top = next((each for each in modifiers if isinstance(each, Node)), late_top)
        return syntax.Select(
            _at(meta), tuple(items), "FLATTENED" in words, "DISTINCT" in words, top,
            where=where, order=order or (), **origin or {},
        )  # fmt: skip

    def union(self, meta: Any, parts: list[Any]) -> Any:
        return syntax.Union(_at(meta), tuple(parts)) if len(parts) > 1 else parts[0]

    def open_query(self, meta: Any, parts: list[Any]) -> Node:
        name = _value(parts[0]) if isinstance(parts[0], Token) else parts[0].last
        return syntax.OpenQuery(_at(meta), name, _literal(parts[1]))

    def open_rowset(self, meta: Any, parts: list[Any]) -> Node:
        raise _at(meta).error(
            "OPENROWSET would connect to wherever a script says. Name the database with "
            "--data-source NAME=URL, and write OPENQUERY(NAME, 'SELECT ...')."
        )

    def shape(self, meta: Any, parts: list[Any]) -> Node:
        return syntax.Shape(_at(meta), parts[0], tuple(parts[1:]))

    def child(self, meta: Any, parts: list[Any]) -> Node:
        return syntax.Child(_at(meta), parts[0], parts[1], parts[2], parts[3].last)

    def filter(self, meta: Any, parts: list[Any]) -> Any:
        text = self._text[meta.start_pos : meta.end_pos]
        return "filter", text[text.index("(") + 1 : -1].strip(" ")

    def column(self, meta: Any, parts: list[Any]) -> Listed:
        head, *rest = parts
        column = Listed(_at(meta), str(head))
        for part in rest:
            if isinstance(part, Name):
                column = replace(column, words=(*column.words, (part, ())))
            elif isinstance(part[0], str):
                said: Any = {part[0]: str(part[1])}
                column = replace(column, **said)
            elif column.words:
                column = replace(column, words=(*column.words[:-1], (column.words[-1][0], part)))
            else:
                column = replace(column, columns=part)
            if len(column.words) > _MOST_PARTS:
                raise column.place.error("This column has too many words. Is a comma missing?")
        return column

    def setting(self, meta: Any, parts: list[Any]) -> Any:
        return parts[0], parts[2]

    def using(self, meta: Any, parts: list[Any]) -> Any:
        return "using", parts

    def options(self, meta: Any, parts: list[Any]) -> Node:
        said: Any = dict(
            part if isinstance(part, tuple) else ("drillthrough", True) for part in parts
        )
        if "using" not in said:
            raise _at(meta).error("Name the algorithm, as in USING Microsoft_Neural_Network.")
        using = said["using"]
        filter = said.get("filter")
        return syntax.Options(_at(meta), using[0], tuple(using[1:]), "drillthrough" in said, filter)

    def limit(self, meta: Any, parts: list[Token]) -> Any:
        return parts[1].type, _literal(parts[0])

    def seed(self, meta: Any, parts: list[Token]) -> Any:
        return "REPEATABLE", _literal(parts[0])

    def create_structure(self, meta: Any, parts: list[Any]) -> Any:
        session, name, columns, limits, seed = parts
        said = dict([*(limits or ()), *filter(None, [seed])])
        return self._statement(syntax.CreateStructure, meta, name, bool(session), columns, said)

    def create_model(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.CreateModel, meta, parts[1], bool(parts[0]), *parts[2:])

    def create_from_pmml(self, meta: Any, parts: list[Any]) -> Any:
        session, name, document = parts
        return self._statement(syntax.CreateFromPMML, meta, name, bool(session), _literal(document))

    def add_model(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.AddModel, meta, *parts[:2], parts[2] or (), parts[3])

    def copy_model(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.CopyModel, meta, *parts[-3:])

    def insert(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Insert, meta, *parts[:2], parts[2] or (), parts[3])

    def delete(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Delete, meta, *parts)

    def drop(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Drop, meta, *parts)

    def rename(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Rename, meta, *parts)

    def update(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Update, meta, *parts[:2], *parts[3:])

    def exported(self, meta: Any, parts: list[Any]) -> Any:
        return tuple(parts)

    def export(self, meta: Any, parts: list[Any]) -> Any:
        objects, kind = [], None
        for own, name in (part for part in parts if isinstance(part, tuple)):
            kind = own or kind
            if kind is None:
                raise name.place.error("Write EXPORT MINING MODEL or EXPORT MINING STRUCTURE.")
            objects.append((kind, name))
        if len(parts) > len(objects) + 1:
            raise _at(meta).error("An exported file cannot have a password. Leave it out.")
        return self._statement(syntax.Export, meta, tuple(objects), _value(parts[-1]))

    def import_(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Import, meta, _value(parts[0]))

    def procedure(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Procedure, meta, parts[0], parts[1] or ())

    def query(self, meta: Any, parts: list[Any]) -> Any:
        return self._statement(syntax.Query, meta, parts[0])
