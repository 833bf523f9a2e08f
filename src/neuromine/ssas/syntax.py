"""A DMX script as data. Each part knows its place in the text, for the errors that name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from neuromine.errors import DMXError, NeuromineError


class Place(NamedTuple):
    line: int = 1
    column: int = 1

    def error(self, message: str) -> DMXError:
        return DMXError(message, self.line, self.column)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this place to any error that has none."""
        try:
            yield
        except DMXError:
            raise
        except NeuromineError as error:
            raise self.error(str(error)) from error


@dataclass(frozen=True)
class Node:
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Name(Node):
    parts: tuple[str, ...]

    @property
    def last(self) -> str:
        return self.parts[-1]

    def __str__(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True)
class Literal(Node):
    value: Any


@dataclass(frozen=True)
class Parameter(Node):
    name: str


@dataclass(frozen=True)
class Call(Node):
    function: str  # as it was written, without any prefix such as VBA!
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Operation(Node):
    """Operators of one precedence, between their operands; or NOT, -, IS NULL, IN, CASE...."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Item(Node):
    """`*` and `t.*` have no expression."""

    expression: Node | None
    alias: str | None


@dataclass(frozen=True)
class Join(Node):
    natural: bool
    source: Node
    alias: str | None
    on: Node | None
    renamed: dict[str, str] = field(default_factory=dict)  # the model's columns, by folded aliases


@dataclass(frozen=True)
class Select(Node):
    items: tuple[Item, ...]
    flattened: bool = False
    distinct: bool = False
    top: Node | None = None
    kind: str | None = None  # MODEL or STRUCTURE, if FROM says which
    origin: Node | None = None
    alias: str | None = None
    join: Join | None = None
    where: Node | None = None
    order: tuple[tuple[Node, bool], ...] = ()  # each key, and whether it descends


@dataclass(frozen=True)
class Union(Node):
    selects: tuple[Select, ...]


@dataclass(frozen=True)
class OpenQuery(Node):
    data_source: str
    query: Node


@dataclass(frozen=True)
class Child(Node):
    source: Node
    parent_column: Name
    child_column: Name
    alias: str


@dataclass(frozen=True)
class Shape(Node):
    source: Node
    children: tuple[Child, ...]


@dataclass(frozen=True)
class Listed(Node):
    """An entry of a list in brackets: a name, then words in capitals, each perhaps with a list."""

    name: str
    words: tuple[tuple[Name, tuple["Listed", ...]], ...] = ()
    columns: tuple["Listed", ...] = ()  # a list straight after the name
    alias: str | None = None
    related_to: str | None = None
    filter: str | None = None


@dataclass(frozen=True)
class Options(Node):
    service: Name
    parameters: tuple[tuple[Name, Node], ...]
    drillthrough: bool
    filter: str | None


@dataclass(frozen=True)
class Statement(Node):
    text: str


@dataclass(frozen=True)
class CreateStructure(Statement):
    name: Name
    session: bool
    columns: tuple[Listed, ...]
    limits: dict[str, Literal]  # by PERCENT, CASES and REPEATABLE


@dataclass(frozen=True)
class CreateModel(Statement):
    name: Name
    session: bool
    columns: tuple[Listed, ...]
    options: Options


@dataclass(frozen=True)
class CreateFromPMML(Statement):
    name: Name
    session: bool
    document: Node


@dataclass(frozen=True)
class AddModel(Statement):
    structure: Name
    name: Name
    columns: tuple[Listed, ...]
    options: Options


@dataclass(frozen=True)
class CopyModel(Statement):
    name: Name
    options: Options
    original: Name


@dataclass(frozen=True)
class Insert(Statement):
    kind: str | None  # MODEL or STRUCTURE
    name: Name
    columns: tuple[Listed, ...]
    source: Node | None


@dataclass(frozen=True)
class Delete(Statement):
    kind: str | None
    name: Name


@dataclass(frozen=True)
class Drop(Statement):
    kind: str
    name: Name


@dataclass(frozen=True)
class Rename(Statement):
    kind: str
    name: Name
    new_name: Name


@dataclass(frozen=True)
class Update(Statement):
    name: Name
    column: Name
    value: Node
    where: Node | None


@dataclass(frozen=True)
class Export(Statement):
    objects: tuple[tuple[str, Name], ...]
    path: str


@dataclass(frozen=True)
class Import(Statement):
    path: str


@dataclass(frozen=True)
class Procedure(Statement):
    name: Name
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Query(Statement):
    select: Select
