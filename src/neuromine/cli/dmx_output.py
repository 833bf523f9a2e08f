"""The results and errors of DMX, for a person to read or as JSON."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TextIO

import pyarrow as pa
from rich.cells import cell_len

from neuromine.cli.app import print_json
from neuromine.errors import DMXError, NeuromineError, printable
from neuromine.insight.summary import aligned
from neuromine.ssas.rows import is_nested

if TYPE_CHECKING:
    from neuromine.ssas.session import Result

_ROWS_ON_A_TERMINAL, _CHARACTERS_EITHER_SIDE, _INDENT = 100, 70, "    "


class Printer:
    """Text is printed as it comes. JSON is one list, printed at the end, even after an error."""

    def __init__(self, as_json: bool, stream: TextIO) -> None:
        self._as_json, self._stream, self._results = as_json, stream, list[dict[str, Any]]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._as_json:
            print_json(self._results)

    def show(self, result: "Result") -> None:
        rows = None if result.rows is None else numbered(result.rows)
        if self._as_json:
            own = {"message": result.message} if rows is None else {"rows": _records(rows)}
            self._results.append({"statement": result.statement} | own)
        elif rows is None:
            print(printable(result.message), file=self._stream, flush=True)
        else:
            width = shutil.get_terminal_size().columns if self._stream.isatty() else None
            print(rows_text(rows, width), end="\n\n", file=self._stream, flush=True)


def numbered(rows: pa.Table) -> pa.Table:
    """A name that repeats, in any case, becomes Expression, Expression2, and so on."""
    given, names = {name.casefold() for name in rows.schema.names}, dict[str, str]()
    for name in rows.schema.names:
        own, number = name, 1
        while own.casefold() in names or (number > 1 and own.casefold() in given):
            number += 1
            own = f"{name}{number}"
        names[own.casefold()] = own
    return rows.rename_columns(list(names.values()))


def _nested(cell: pa.Scalar) -> pa.Table:
    structs = cell.values if cell.is_valid else pa.array([], cell.type.value_type)
    return numbered(pa.table(structs.flatten(), [field.name for field in structs.type]))


def _records(rows: pa.Table) -> list[dict[str, Any]]:
    columns = [
        [_records(_nested(cell)) for cell in column]
        if is_nested(column.type)
        else column.to_pylist()
        for column in rows.columns
    ]
    return [dict(zip(rows.schema.names, row, strict=True)) for row in zip(*columns, strict=True)]


def rows_text(rows: pa.Table, width: int | None = None) -> str:
    """With the `width` of a terminal, only the first rows."""
    note = _count(len(rows))
    if width and len(rows) > _ROWS_ON_A_TERMINAL:
        note = (
            f"The first {_ROWS_ON_A_TERMINAL} of {note}. Keep them all with --out FILE or --into "
            "TABLE"
        )
    return "\n".join([*_lines(rows, width), f"({note})"])


def _count(n_rows: int) -> str:
    return f"{n_rows:,} row{'s' * (n_rows != 1)}"


def _texts(column: pa.ChunkedArray) -> list[str]:
    if is_nested(column.type):
        return [f"({_count(len(cell) if cell.is_valid else 0)})" for cell in column]
    return [
        "NULL" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
        for value in column.to_pylist()
    ]


def _lines(rows: pa.Table, width: int | None) -> Iterator[str]:
    """A nested table is indented under its row. Rows too wide to fit get a line for each column."""
    rows, names = rows[:_ROWS_ON_A_TERMINAL] if width else rows, rows.schema.names
    cells = list(zip(*map(_texts, rows.columns), strict=True))
    heading, *lines = aligned([names, *cells], len(names), "").split("\n")
    if width and cells and max(map(len, [heading, *lines])) > width:
        lines = ["\n" + aligned(zip(names, row, strict=True), 2, "") for row in cells]
    else:
        yield heading
    tables = [(n, c) for n, c in zip(names, rows.columns, strict=True) if is_nested(c.type)]
    for number, line in enumerate(lines):
        yield from line.split("\n")
        for name, column in tables:
            if len(own := _nested(column[number])):
                yield from [f"{_INDENT}{printable(name)}:"] * (len(tables) > 1)
                inner = _lines(own, width and max(1, width - len(_INDENT)))
                yield from ((_INDENT + each).rstrip() for each in inner)
                if width and len(own) > _ROWS_ON_A_TERMINAL:
                    yield f"{_INDENT}… and {len(own) - _ROWS_ON_A_TERMINAL:,} more"


@contextmanager
def pointing_at(script: str) -> Iterator[None]:
    """Add to an error the line that it is in, with a caret under its column."""
    try:
        yield
    except DMXError as error:
        lines = re.split(r"\r\n?|\n", script)
        if error.line > len(lines):
            raise
        line, at = lines[error.line - 1].replace("\t", " "), error.column - 1
        start, end = max(0, at - _CHARACTERS_EITHER_SIDE), at + _CHARACTERS_EITHER_SIDE
        before = printable("…" * (start > 0) + line[start:at])
        after = printable(line[at:end] + "…" * (end < len(line)))
        raise NeuromineError(f"{error}\n  {before}{after}\n  {' ' * cell_len(before)}^") from error
