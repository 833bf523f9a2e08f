"""Mining structures and their models, as they were declared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from neuromine.cases.tables import MOST_COLUMNS, find_column
from neuromine.cases.uses import MOST_BUCKETS
from neuromine.errors import suggestion
from neuromine.ssas.syntax import Listed, Name, Place

TYPES = ("LONG", "DOUBLE", "TEXT", "DATE", "BOOLEAN", "TABLE")
CONTENTS = ("KEY", "DISCRETE", "CONTINUOUS", "DISCRETIZED", "ORDERED", "CYCLICAL")
DISTRIBUTIONS = ("NORMAL", "LOG_NORMAL", "UNIFORM")
FLAGS = ("NOT NULL", "MODEL_EXISTENCE_ONLY", "REGRESSOR")
METHODS = ("AUTOMATIC", "EQUAL_AREAS", "CLUSTERS")
_WORDS = {
    **dict.fromkeys(TYPES, "type"),
    **dict.fromkeys((*CONTENTS, "KEY TIME", "KEY SEQUENCE"), "content"),
    **dict.fromkeys(DISTRIBUTIONS, "distribution"),
    **dict.fromkeys(("PREDICT", "PREDICT_ONLY", "INPUT"), "usage"),
    **{flag: flag for flag in FLAGS},
}
_OTHER_WORDS = {
    "NOT_NULL": "NOT NULL",
    "PREDICT ONLY": "PREDICT_ONLY",
    "PREDICTONLY": "PREDICT_ONLY",
    "DISCRETIZE": "DISCRETIZED",
    "LOG NORMAL": "LOG_NORMAL",
    "LOGNORMAL": "LOG_NORMAL",
}
_LONGEST_NAME = 100


@dataclass(frozen=True)
class StructureColumn:
    name: str
    type: str
    content: str = ""  # a TABLE has none
    method: str = ""
    buckets: int = 0
    distribution: str = ""
    flags: tuple[str, ...] = ()
    related_to: str | None = None
    columns: tuple["StructureColumn", ...] = ()

    @property
    def is_key(self) -> bool:
        return self.content.startswith("KEY")


@dataclass(frozen=True)
class ModelColumn:
    """`name` is the model's own, and `source` the structure's."""

    name: str
    source: str
    usage: str = "INPUT"  # or KEY, PREDICT, PREDICT_ONLY
    flags: tuple[str, ...] = ()
    columns: tuple["ModelColumn", ...] = ()
    filter: str | None = None

    @property
    def is_predicted(self) -> bool:
        return self.usage.startswith("PREDICT")

    @property
    def holds_prediction(self) -> bool:
        """It is predicted, or one of its nested columns is."""
        return any(column.is_predicted for column in (self, *self.columns))


@dataclass(frozen=True)
class MiningModel:
    name: str
    service: str
    parameters: dict[str, Any]  # by their names in capitals
    columns: tuple[ModelColumn, ...]
    filter: str | None = None
    drillthrough: bool = False
    statement: str = ""
    created_at: str = ""
    captions: dict[str, str] = field(default_factory=dict)  # by node, from UPDATE
    from_pmml: bool = False


@dataclass(frozen=True)
class Structure:
    name: str
    columns: tuple[StructureColumn, ...]
    holdout_percent: int = 0
    holdout_cases: int = 0
    seed: int = 0
    statement: str = ""
    created_at: str = ""
    models: tuple[MiningModel, ...] = ()
    binding: str | None = None  # the INSERT that last filled it, if that can be run again
    processed_at: str | None = None
    cases_table: str | None = None  # where its cases are cached
    rows_cached: int = 0
    rows_held_out: int = 0
    is_implicit: bool = False  # whether CREATE MINING MODEL made it

    @property
    def names(self) -> list[tuple[str, str]]:
        """Its own and its models', each after its kind."""
        return [("STRUCTURE", self.name), *(("MODEL", model.name) for model in self.models)]

    def column(self, name: str) -> StructureColumn:
        return next(column for column in self.columns if column.name == name)


def structure_from(data: Mapping[str, Any]) -> Structure:
    """The reverse of `dataclasses.asdict`."""

    def columns(kind: Any, listed: Iterable[Mapping[str, Any]]) -> tuple[Any, ...]:
        return tuple(
            kind(**{**c, "flags": tuple(c["flags"]), "columns": columns(kind, c["columns"])})
            for c in listed
        )

    models = (
        MiningModel(**{**m, "columns": columns(ModelColumn, m["columns"])}) for m in data["models"]
    )
    own = {"columns": columns(StructureColumn, data["columns"]), "models": tuple(models)}
    return Structure(**{**data, **own})


_Thing = TypeVar("_Thing")


def named(by_name: Mapping[str, _Thing], name: str, place: Place, lack: str) -> _Thing:
    """The one of that name, in any case. `lack` begins the error, as in "There is no column"."""
    if (found := find_column(name, by_name)) is None:
        raise place.error(f'{lack} "{name}".{suggestion(name, by_name)}')
    return by_name[found]


def _said(column: Listed) -> tuple[dict[str, str], tuple[Listed, ...], tuple[Listed, ...]]:
    """A column's words by what they say; the arguments of DISCRETIZED; and its nested columns."""
    said: dict[str, str] = {}
    arguments: tuple[Listed, ...] = ()
    nested, words = column.columns, list(column.words)
    while words:
        name, listed = words.pop(0)
        word = name.last
        if words and (pair := f"{word} {words[0][0].last}") in (*_WORDS, *_OTHER_WORDS):
            word, listed = pair, words.pop(0)[1]
        word = _OTHER_WORDS.get(word, word)
        if word not in _WORDS:
            raise name.place.error(
                f'"{word}" is no type, content type or usage.{suggestion(word, _WORDS, 30)} '
                "A name with a space needs [brackets]."
            )
        if said.setdefault(_WORDS[word], word) != word:
            raise name.place.error(f'"{column.name}" cannot be {said[_WORDS[word]]} and {word}.')
        arguments, nested = (
            (listed, nested) if word == "DISCRETIZED" else (arguments, listed or nested)
        )
    return said, arguments, nested


def _check_names(listed: Sequence[Listed], names: Sequence[str]) -> None:
    if len(listed) > MOST_COLUMNS:
        raise listed[0].place.error(f"There are over {MOST_COLUMNS:,} columns, which is the limit.")
    seen = set()
    for column, name in zip(listed, names, strict=True):
        if len(name) > _LONGEST_NAME or name.startswith("$"):
            raise column.place.error(
                f"A column's name has up to {_LONGEST_NAME} characters, and no $ first."
            )
        if name.strip().casefold() in seen:
            raise column.place.error(f'There are two columns named "{name}".')
        seen.add(name.strip().casefold())


def structure_columns(
    listed: Sequence[Listed], *, in_model: bool, nested: bool = False
) -> tuple[StructureColumn, ...]:
    """From CREATE MINING STRUCTURE or, `in_model`, CREATE MINING MODEL."""
    _check_names(listed, [column.name for column in listed])
    columns = tuple(_structure_column(column, in_model, nested) for column in listed)
    keys = [column.name for column in columns if column.is_key]
    if not keys or (nested and len(keys) > 1):
        what = "A nested table needs one KEY column: its item" if nested else "A case needs a KEY"
        raise listed[0].place.error(f"{what}.")
    if len(keys) > 1 and any(column.columns for column in columns):
        raise listed[0].place.error("A case with a nested table has one KEY column.")
    return columns


def _structure_column(column: Listed, in_model: bool, nested: bool) -> StructureColumn:
    (said, arguments, children), error = _said(column), column.place.error
    type, content = said.get("type"), said.get("content", "")
    if type is None:
        raise error(f'"{column.name}" needs a type: {", ".join(TYPES)}.')
    if column.alias or column.filter or ("usage" in said and not in_model):
        raise error("AS, FILTER and PREDICT belong in ALTER MINING STRUCTURE ... ADD MINING MODEL.")
    if (type == "TABLE") != bool(children) or (children and nested):
        raise error(
            "A TABLE, and nothing else, lists its columns in brackets; none may be a TABLE."
        )
    if children:
        inner = structure_columns(children, in_model=in_model, nested=True)
        return StructureColumn(column.name, type, columns=inner)
    if not content:
        raise error(f'"{column.name}" needs a content type: {", ".join(CONTENTS)}.')
    if content == "CONTINUOUS" and type in ("TEXT", "BOOLEAN"):
        raise error(f'"{column.name}" is {type}, so it cannot be CONTINUOUS.')
    made = StructureColumn(
        column.name, type, content, distribution=said.get("distribution", ""),
        flags=tuple(flag for flag in FLAGS if flag in said), related_to=column.related_to,
    )  # fmt: skip
    for argument in arguments:
        if (text := argument.name.upper()) in METHODS:
            made = replace(made, method=text)
        elif text.isdecimal() and (float(text) == 0 or 2 <= float(text) <= MOST_BUCKETS):
            made = replace(made, buckets=int(text))
        else:
            raise argument.place.error(
                f"DISCRETIZED takes one of {', '.join(METHODS)}, and 2 to {MOST_BUCKETS} buckets."
            )
    return made


def model_columns(
    listed: Sequence[Listed], available: Sequence[StructureColumn], owner: Name
) -> tuple[ModelColumn, ...]:
    """A model's choice of a structure's columns. With no list, all are inputs."""
    listed = listed or [Listed(owner.place, column.name) for column in available]
    _check_names(listed, [column.alias or column.name for column in listed])
    columns, by_name = [], {column.name: column for column in available}
    for column in listed:
        source = named(by_name, column.name, column.place, f'"{owner}" has no column')
        said, _, children = _said(column)
        if (children or column.filter) and not source.columns:
            raise column.place.error(f'"{source.name}" is not a nested table.')
        if source.is_key and said.get("usage", "INPUT") != "INPUT":
            raise column.place.error(
                "A key cannot be predicted. For items, put PREDICT after the table's name."
            )
        own = Name(column.place, (source.name,))
        columns.append(
            ModelColumn(
                name=column.alias or source.name,
                source=source.name,
                usage="KEY" if source.is_key else said.get("usage", "INPUT"),
                flags=tuple(flag for flag in FLAGS if flag in said or flag in source.flags),
                columns=model_columns(children, source.columns, own) if source.columns else (),
                filter=column.filter,
            )
        )
    taken = {column.source for column in columns}
    if lacking := [key.name for key in available if key.is_key and key.name not in taken]:
        raise listed[0].place.error(f'The model must list the key "{lacking[0]}".')
    return tuple(columns)
