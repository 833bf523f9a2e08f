"""Read a source of rows: a file, a table or view, a SELECT, or a frame."""

import datetime
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import pyarrow as pa

from neuromine.cases.binding import bind
from neuromine.cases.columns import Column, Nested
from neuromine.cases.derived import ingredients
from neuromine.cases.tables import as_table, find_column, is_pandas, type_frame_text
from neuromine.cases.text import Spelling, infer_types, is_text
from neuromine.databases.connection import Database
from neuromine.databases.files import is_file_name, read_file
from neuromine.databases.files.spreadsheets import spelt_serials
from neuromine.databases.gathering import Gatherer
from neuromine.databases.pieces import Pieces
from neuromine.databases.user_tables import find_table, is_query, name_parts, user_tables
from neuromine.errors import NeuromineError, suggestion
from neuromine.memory import Budget


@dataclass(frozen=True)
class Reading:
    """The user's word on what a file leaves open, and on how much of a source to hold."""

    sheet: str | None = None
    missing: Collection[str] = ()
    decimal: str | None = None
    dates: str | None = None
    max_memory: str | int | None = None

    def __post_init__(self) -> None:
        given: Any = () if self.missing is None else self.missing
        words = [given] if isinstance(given, str | Real) else given
        object.__setattr__(self, "missing", tuple(map(str, words)))
        Budget.of(self.max_memory)

    def check_applies(self, source: Any, nested: Any) -> None:
        """A model would otherwise learn a table's -999 as a number, with nothing said."""
        if self.missing and not any_file(source, nested):
            raise NeuromineError(
                "--missing is for files. Give a table as a SELECT with NULLIF, and a frame with "
                "those values replaced."
            )

    @property
    def budget(self) -> Budget:
        return Budget.of(self.max_memory)

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.decimal, self.dates)


@dataclass(frozen=True)
class Source:
    """Rows as they were found. A database's types are trusted; other text may yet be typed."""

    table: pa.Table
    description: str
    untyped: tuple[str, ...] = ()
    given: Spelling = field(default_factory=Spelling)
    hint: Spelling | None = None  # only a file has one
    notes: tuple[str, ...] = ()
    spellings: dict[str, Spelling] = field(default_factory=dict)
    location: str | None = None  # what reads it again; a frame and standard input have none
    in_database: bool = False
    epoch: datetime.date | None = None  # a workbook's day 0, if that is not the usual one

    def dated(self, names: Collection[str]) -> "Source":
        """With an unusual workbook's serial numbers spelt as dates in these columns, since
        everything else would count them from 1900."""
        if not self.epoch:
            return self
        columns = {
            name: spelt_serials(values, self.epoch) if name in names else values
            for name, values in zip(self.table.schema.names, self.table.columns, strict=True)
        }
        untyped = tuple(name for name, values in columns.items() if is_text(values.type))
        return replace(self, table=pa.table(columns), untyped=untyped)

    def typed(self, skip: Collection[str] = ()) -> "Source":
        """With numbers and dates in place of the text that spells them."""
        table, spellings = self._inferred([name for name in self.untyped if name not in skip])
        return replace(self, table=table, spellings=spellings)

    def _inferred(
        self, names: Sequence[str], *, lenient: bool = False
    ) -> tuple[pa.Table, dict[str, Spelling]]:
        if self.hint is None:
            return type_frame_text(self.table, names, self.given, lenient=lenient)
        return infer_types(self.table, names, self.given, hint=self.hint, lenient=lenient)

    def typed_if_clean(self, names: Collection[str]) -> "Source":
        """As `typed`, for columns that stay text if they cannot be read, or if 1.1 and 1.10 would
        then be one value."""
        typed, found = self._inferred([n for n in self.untyped if n in names], lenient=True)
        table, spellings = self.table, dict(self.spellings)
        for name, spelling in found.items():
            words = self.table[name].filter(typed[name].is_valid())
            if len(words.unique()) == len(typed[name].drop_null().unique()):
                table = table.set_column(table.schema.get_field_index(name), name, typed[name])
                spellings[name] = spelling
        return replace(self, table=table, spellings=spellings)

    def typed_like(self, columns: Sequence[Column]) -> pa.Table:
        """A file's rows, read as a model's training file was: `007` stays a category.

        The file's own evidence comes first. A column that the model does not need may stay text.
        """
        if self.hint is None:
            return self.table
        needed = ingredients(column.origin for column in columns if column.origin)
        used = [c for c in columns if c.coding or c.name in needed]
        present = self.table.schema.names
        rows = self.dated([find_column(c.name, present) or "" for c in used if c.kind == "moment"])
        known = {find_column(c.name, rows.untyped): c for c in used}
        names = [n for n in rows.untyped if n not in known or known[n].kind == "number"]
        marks = {column.spelling.decimal for column in known.values()} - {None}
        hint = Spelling(decimal=marks.pop()) if len(marks) == 1 else self.hint
        table = infer_types(rows.table, names, self.given, hint=hint, lenient=True)[0]
        for name, column in known.items():
            if name is not None and column.kind != "text" and is_text(table[name].type):
                spelling = replace(
                    column.spelling,
                    decimal=self.given.decimal or column.spelling.decimal,
                    dates=self.given.dates or column.spelling.dates,
                )
                [values] = bind(table.select([name]), [replace(column, spelling=spelling)])
                table = table.set_column(table.schema.get_field_index(name), name, values)
        return table

    def typed_as_nested(self, name: str, columns: Sequence[Column]) -> pa.Table:
        """Items that were text at training stay text, though these few may all be numerals."""
        origins = [c.origin for c in columns if isinstance(c.origin, Nested)]
        own = [origin for origin in origins if origin.table == name]
        wanted = [o.value for o in own if o.value is not None]
        wanted += [o.key for o in own if o.key is not None and o.key_type != "string"]
        typed = {find_column(column, self.untyped) for column in set(wanted)}
        mark = self.given.decimal or next((origin.decimal for origin in own), None)
        spelt = replace(self, given=replace(self.given, decimal=mark))
        links = {find_column(origin.link, self.untyped) or "" for origin in own}
        return spelt.typed(skip=set(self.untyped) - typed).typed_if_clean(links).table


def read_source(source: Any, database: Database, reading: Reading) -> Source:
    """All the rows at once. It is refused if they would not fit in memory."""
    gatherer = Gatherer(reading.budget)
    head, rows = gather_source(source, database, reading, gatherer)
    return replace(head, table=gatherer.whole(rows))


def gather_source(
    source: Any, database: Database, reading: Reading, gatherer: Gatherer
) -> tuple[Source, Pieces]:
    """The source without its rows, and the rows."""
    if not isinstance(source, str | os.PathLike):
        rows = _rows_of_frame(source, gatherer)
        empty, kind = _without_rows(rows), type(source).__name__
        return Source(empty, f"a {kind}", tuple(empty.schema.names), reading.spelling), rows
    text = os.fspath(source)
    if isinstance(source, str) and not (
        text == "-" or (is_file_name(text) and os.path.exists(text))
    ):
        with database.session() as session:
            if name := find_table(session, text):
                rows = session.gather(f"SELECT * FROM {session.quoted(*name)}", gatherer)
                return _from_database(rows, text, database, reading)
            if is_query(text):
                return _from_database(session.gather_query(text, gatherer), text, database, reading)
            if not is_file_name(text) and not os.path.exists(text):
                names = user_tables(session)
                raise NeuromineError(
                    f'There is no file "{text}", and no such table in {database}.'
                    + suggestion(text, names)
                )
    file = read_file(text, sheet=reading.sheet, missing=reading.missing, gatherer=gatherer)
    description = "standard input" if text == "-" else str(Path(text).absolute())
    rows = _as_tables(file.rows)
    return Source(
        _without_rows(rows), description, file.untyped, reading.spelling, file.hint, file.notes,
        location=None if text == "-" else description, epoch=file.epoch,
    ), rows  # fmt: skip


def any_file(source: Any, nested: Any = None) -> bool:
    return any(map(_is_path, (source, *nested_sources(nested).values())))


def _is_path(source: Any) -> bool:
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    is_named = source == "-" or is_file_name(source) or "/" in source or os.path.exists(source)
    return is_named and not is_query(source)


def _rows_of_frame(frame: Any, gatherer: Gatherer) -> Pieces:
    if isinstance(frame, pa.RecordBatchReader):
        rows = gatherer.gather(chain([frame.schema.empty_table()], map(pa.table, frame)))
        return _as_tables(rows)
    if is_pandas(frame) and (
        named := [n for n in frame.index.names if n and n not in frame.columns]
    ):
        frame = frame.reset_index(named)  # a named index is data, as its dates may be
    return Pieces.of(as_table(frame))


def _as_tables(rows: Pieces) -> Pieces:
    return rows.map(lambda piece, _: as_table(piece))


def _without_rows(rows: Pieces) -> pa.Table:
    schema = rows.schema
    return pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def nested_sources(nested: Any) -> dict[str, Any]:
    """The `nested` argument: a mapping of names to sources, or "NAME=SOURCE" once or in a list.

    A table or a file may come with no name, and then has its own.
    """
    if nested is None or isinstance(nested, Mapping):
        return {str(name): source for name, source in (nested or {}).items()}
    sources = {}
    for given in nested if isinstance(nested, list | tuple) else [nested]:
        text = os.fspath(given) if isinstance(given, str | os.PathLike) else None
        if text and (named := re.fullmatch(r"(\w+)=(.+)", text, re.DOTALL)):
            name, text = named.groups()
        elif text and not is_query(text):
            name = Path(text).name.split(".")[0] if is_file_name(text) else name_parts(text)[-1]
        else:
            raise NeuromineError(
                'Name the nested table: --nested NAME=SOURCE (in Python, nested={"name": source}).'
            )
        if name in sources:
            raise NeuromineError(f'Two nested tables are named "{name}". Use --nested NAME=SOURCE.')
        sources[name] = text
    return sources


def read_nested(nested: Any, database: Database, reading: Reading) -> dict[str, Source]:
    """The cases' sheet is not theirs."""
    own = replace(reading, sheet=None)
    return {name: read_source(each, database, own) for name, each in nested_sources(nested).items()}


def _from_database(
    rows: Pieces, text: str, database: Database, reading: Reading
) -> tuple[Source, Pieces]:
    empty = _without_rows(rows := _as_tables(rows))
    # SQLite keeps its dates as text, and one blank makes text of a column of numbers.
    untyped = tuple(empty.schema.names) if database.dialect == "sqlite" else ()
    return Source(empty, text, untyped, reading.spelling, location=text, in_database=True), rows
