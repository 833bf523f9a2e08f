"""A structure's XML as DMX statements."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from neuromine.errors import NeuromineError, listed
from neuromine.ssas.definitions import CONTENTS, DISTRIBUTIONS, FLAGS, METHODS
from neuromine.ssas.projects.documents import text
from neuromine.ssas.projects.files import id_of, name_of
from neuromine.ssas.projects.quoting import condition, enclosed, named, string
from neuromine.ssas.projects.views import Binding, View

_KEYWORDS = {
    "Type": ("LONG", "DOUBLE", "TEXT", "DATE", "BOOLEAN"),
    "Content": (*CONTENTS, "KEY TIME", "KEY SEQUENCE"),
    "Distribution": DISTRIBUTIONS,
    "DiscretizationMethod": METHODS,
    "ModelingFlag": FLAGS,
    "Usage": ("KEY", "INPUT", "PREDICT", "PREDICT_ONLY", "NONE", "IGNORE"),
}
_NUMBER = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"


def create_structure(structure: Element) -> str:
    columns = enclosed(map(_definition, _columns(structure)))
    statement = f"CREATE MINING STRUCTURE {named(name_of(structure))} {columns}"
    sizes = {"PERCENT": "HoldoutMaxPercent", "CASES": "HoldoutMaxCases"}
    limits = [f"{n} {unit}" for unit, tag in sizes.items() if (n := _whole(structure, tag))]
    if limits:
        statement += f" WITH HOLDOUT ({' OR '.join(limits)})"
        statement += f" REPEATABLE ({seed})" if (seed := _whole(structure, "HoldoutSeed")) else ""
    return statement


def insert_cases(structure: Element, view: View, notes: list[str]) -> str:
    def query(columns: Sequence[Element], link: dict[str, list[Binding]], order: str) -> str:
        items = link | {name_of(c): _values(c, nested=bool(link)) for c in columns}
        table = next(iter(link.values()), _key_bindings(_key(columns)))[0].table
        sql = view.select(table, items, notes) + f"\nORDER BY {named(order)}"
        return f"OPENQUERY({named(view.data_source)}, {string(sql)})"

    scalars = [column for column in _columns(structure) if not _is_table(column)]
    key = _key(scalars)
    targets = [named(name_of(column)) for column in scalars]
    source, children = query(scalars, {}, name_of(key)), []
    for table in filter(_is_table, _columns(structure)):
        columns, foreign = _columns(table), _bindings(table, "ForeignKeyColumns/ForeignKeyColumn")
        if len(foreign) != len(_key_bindings(key)):
            raise NeuromineError(
                f'The foreign key of "{name_of(table)}" does not fit the case key.'
            )
        link = "Case key"
        while link.casefold() in (name_of(column).casefold() for column in columns):
            link += "_"
        names = ", ".join(named(name_of(column)) for column in columns)
        targets.append(f"{named(name_of(table))} (SKIP, {names})")
        children.append(
            f"({{{query(columns, {link: foreign}, link)}}}\n"
            f"RELATE {named(name_of(key))} TO {named(link)}) AS {named(name_of(table))}"
        )
    if children:
        source = f"SHAPE {{{source}}}\nAPPEND " + ",\n".join(children)
    return f"INSERT INTO MINING STRUCTURE {named(name_of(structure))} {enclosed(targets)}\n{source}"


def add_model(structure: Element, model: Element) -> str:
    lines = [
        f"ALTER MINING STRUCTURE {named(name_of(structure))}",
        f"ADD MINING MODEL {named(name_of(model))} {_model_columns(structure, model)}",
        f"USING {_word(text(model, 'Algorithm'))}",
    ]
    parameters = [
        f"{_word(text(each, 'Name'))} = {_literal(value)}"
        for each in model.iterfind("AlgorithmParameters/AlgorithmParameter")
        if (value := text(each, "Value"))
    ]
    lines[-1] += f" ({', '.join(parameters)})" * bool(parameters)
    options = ["DRILLTHROUGH"] * _is_true(model, "AllowDrillThrough") + _filter(model)
    return "\n".join(lines + [f"WITH {', '.join(options)}"] * bool(options))


def _columns(owner: Element) -> list[Element]:
    return owner.findall("Columns/Column")


def _is_table(column: Element) -> bool:
    return column.get("type", "").endswith("TableMiningStructureColumn") or bool(_columns(column))


def _is_true(element: Element, tag: str) -> bool:
    return text(element, tag).lower() in ("true", "1")


def _content(column: Element) -> str:
    stated = _keywords(column, "Content")
    if _is_true(column, "IsKey") and not (stated and stated[0].startswith("KEY")):
        return "KEY"
    return stated[0] if stated else "DISCRETE"


def _key(columns: Iterable[Element]) -> Element:
    for column in columns:
        if _content(column).startswith("KEY"):
            return column
    raise NeuromineError("It has a table with no key column.")


def _definition(column: Element, nested: bool = False) -> str:
    name = named(name_of(column))
    if _is_table(column):
        return f"{name} TABLE {enclosed(_definition(each, True) for each in _columns(column))}"
    type, content = _keywords(column, "Type"), _content(column)
    if _is_named(column, nested) or len(_key_bindings(column)) > 1:
        type = ["TEXT"]
    if not type:
        raise NeuromineError(f'The column "{name_of(column)}" has no Type.')
    if content == "DISCRETIZED":
        method = _keywords(column, "DiscretizationMethod") or ["AUTOMATIC"]
        count = _whole(column, "DiscretizationBucketCount")
        content += f"({method[0]}, {count})" if count else f"({method[0]})"
    flags = [flag for flag in _flags(column) if flag == "NOT NULL"]
    return " ".join([name, *type, *_keywords(column, "Distribution"), *flags, content])


def _is_named(column: Element, nested: bool) -> bool:
    """Whether its states go by their NameColumn. A case's key must stay unique, so cannot."""
    has_states = _content(column) in ("DISCRETE", *["KEY"] * nested)
    return has_states and bool(text(column, "NameColumn/Source/ColumnID"))


def _values(column: Element, nested: bool) -> list[Binding]:
    return _bindings(column, "NameColumn") if _is_named(column, nested) else _key_bindings(column)


def _key_bindings(column: Element) -> list[Binding]:
    return _bindings(column, "KeyColumns/KeyColumn")


def _bindings(column: Element, path: str) -> list[Binding]:
    bindings = []
    for item in column.iterfind(path):
        blank = {"WChar": "''", "Date": "'1899-12-30'"}.get(text(item, "DataType"), "0")
        null = blank if text(item, "NullProcessing") == "ZeroOrBlank" else None
        bindings.append(Binding(text(item, "Source/TableID"), text(item, "Source/ColumnID"), null))
    if not bindings or not all(binding.table and binding.column for binding in bindings):
        raise NeuromineError(f'"{name_of(column)}" is not bound to a column of a table.')
    return bindings


def _model_columns(structure: Element, model: Element) -> str:
    """Of a model and its structure, or of a nested table in each."""
    sources, items = {id_of(column): column for column in _columns(structure)}, []
    for column in _columns(model):
        usage = _keywords(column, "Usage")
        if usage in (["NONE"], ["IGNORE"]):
            continue
        id = text(column, "SourceColumnID") or id_of(column)
        if (source := sources.get(id)) is None:
            raise NeuromineError(f'Its structure has no column with the ID "{id}".')
        words = [named(name_of(source))]
        if name_of(column) != name_of(source):
            words += ["AS", named(name_of(column))]
        words += [f for f in dict.fromkeys(_flags(source) + _flags(column)) if f != "NOT NULL"]
        words += [word for word in usage if word.startswith("PREDICT")]
        if _is_table(source):
            words += [_model_columns(source, column), *(f"WITH {f}" for f in _filter(column))]
        items.append(" ".join(words))
    return enclosed(items)


def _filter(owner: Element) -> list[str]:
    return [f"FILTER ({condition(given)})"] if (given := text(owner, "Filter")) else []


def _flags(column: Element) -> list[str]:
    return _keywords(column, "ModelingFlags/ModelingFlag")


def _keywords(owner: Element, path: str) -> list[str]:
    """DMX's words for the values at `path`: EqualAreas is EQUAL_AREAS."""
    tag = path.rpartition("/")[2]
    known = {re.sub("[ _]", "", word): word for word in _KEYWORDS[tag]}
    values = [(each.text or "").strip() for each in owner.iterfind(path)]
    try:
        return [known[re.sub("[ _]", "", value.upper())] for value in values if value]
    except KeyError:
        raise NeuromineError(
            f'The {tag} of "{name_of(owner)}" is {listed(values)}. It may be: '
            f"{listed(_KEYWORDS[tag])}."
        ) from None


def _whole(owner: Element, tag: str) -> int:
    if not re.fullmatch("[0-9]{0,19}", value := text(owner, tag)):
        raise NeuromineError(f'The {tag} of "{name_of(owner)}" is "{value}", not a whole number.')
    return int(value or 0)


def _word(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z]+(_[A-Za-z]+)+", name) else named(name)


def _literal(value: str) -> str:
    return value if re.fullmatch(_NUMBER, value) else string(value)
