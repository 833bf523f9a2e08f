"""Reads Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from neuromine.cases.text import Spelling
from neuromine.cases.text_dates import serial_date
from neuromine.databases.files import layout
from neuromine.databases.files.header import HEAD_ROWS, find_header
from neuromine.databases.files.tables import (
    FileTable,
    by_position,
    cell_text,
    check_unpacked_size,
    check_width,
    named_pieces,
    text_column,
    value_column,
    whole_if_exact,
)
from neuromine.databases.pieces import Pieces
from neuromine.errors import NeuromineError, listed, suggestion

_MOST_ROWS_OF_A_COVER = 10
# Calamine applies a workbook's epoch to its dates, but does not tell it. An .ods names the day,
# and this is how .xlsx and .xls say that it is 1904.
_SETTINGS = ("xl/workbook.xml", "content.xml")
_NAMED_EPOCH = re.compile(rb"""null-date\s[^>]*date-value=["'](\d{4}-\d\d-\d\d)""")
_FROM_1904 = re.compile(rb"""date1904=["'](?:1|true)|\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00""")
_USUAL_EPOCH, _EPOCH_1904 = datetime.date(1899, 12, 30), datetime.date(1904, 1, 1)


def read_spreadsheet(data: bytes, sheet: str | None) -> FileTable:
    notes: list[str] = []
    with _opened(data) as (book, has_merges):
        found = _chosen(book, sheet, has_merges, notes)
        check_width(found.width)
        values = [[_value(cell) for cell in row] for row in found.to_python()]
    rows = [[cell_text(value) or "" for value in row] for row in values]
    header, start = find_header(rows[:HEAD_ROWS], notes)
    header = [re.sub(r"\s*\n\s*", " ", name) for name in header]
    for first, last, at in _merged_down(found) if has_merges else ():
        for grid in (values, rows) if start <= first < len(rows) and 0 <= at < found.width else ():
            for row in grid[first + 1 : last + 1]:
                row[at] = grid[first][at]
    rows = rows[start:]
    del header[_width_of_table(header, rows, notes) :]
    positions = range(len(header))
    texts = [text_column([row[at] for row in rows]) for at in positions]
    numbered = by_position([*texts, pa.array(range(len(rows)), pa.int64())])
    kept = layout.data_rows(Pieces.of(numbered), len(header), notes).whole()[-1]
    values = [values[start + index] for index in kept.to_pylist()]
    epoch = _epoch(data)
    columns = [_column([row[at] for row in values], epoch) for at in positions]
    table = named_pieces(header, Pieces.of(by_position(columns)))
    if epoch == _USUAL_EPOCH:
        return FileTable.of_cells(table, Spelling(), notes)
    if any(_are_serials([row[at] for row in values]) for at in positions):
        notes.append(
            f"This workbook counts days from {epoch}. Format its serial dates as dates before "
            "copying them to a table or a text file, where days count from 1900."
        )
    return replace(FileTable.of_cells(table, Spelling(), notes), epoch=epoch)


def _value(cell: Any) -> Any:
    return (cell if cell.strip() else None) if isinstance(cell, str) else whole_if_exact(cell)


def _serial(value: Any, epoch: datetime.date = _USUAL_EPOCH) -> datetime.date | None:
    day = serial_date(str(value))
    return day and day + (epoch - _USUAL_EPOCH)


def _are_serials(values: list[Any]) -> bool:
    return any(values) and all(_serial(value) for value in values if value is not None)


def _column(values: list[Any], epoch: datetime.date) -> pa.ChunkedArray:
    """Among dates, a number is one whose cell has lost its format."""
    if any(isinstance(value, datetime.date) for value in values):
        values = [(type(v) in (int, float) and _serial(v, epoch)) or v for v in values]
    return value_column(values)


def spelt_serials(column: pa.ChunkedArray, epoch: datetime.date) -> pa.ChunkedArray:
    """As text with ISO dates for its serial numbers, if it has any."""
    values = column.to_pylist()
    days = [_serial(value, epoch) for value in values]
    if not any(days):
        return column
    return text_column([cell_text(day or value) for day, value in zip(days, values, strict=True)])


def _epoch(data: bytes) -> datetime.date:
    """The day that the workbook counts as 0."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = b"".join(archive.read(name) for name in _SETTINGS if name in archive.namelist())
    if named := _NAMED_EPOCH.search(data):
        try:
            return datetime.date.fromisoformat(named[1].decode())
        except ValueError:
            raise NeuromineError("it counts from a day that does not exist.") from None
    return _EPOCH_1904 if _FROM_1904.search(data) else _USUAL_EPOCH


def _merged_down(sheet: Any) -> Iterator[tuple[int, int, int]]:
    """The first row, the last row and the column of each cell that speaks for several rows."""
    top, left = sheet.start
    for (first, at), (last, end) in sheet.merged_cell_ranges:
        if at == end:
            yield first - top, last - top, at - left


def _width_of_table(header: list[str], rows: list[list[str]], notes: list[str]) -> int:
    """Without the jottings beside it: a few cells with no heading, past an empty column."""
    width = max((at for at, name in enumerate(header, 1) if name), default=len(header))
    beside = [row[width:] for row in rows if any(row[width:])]
    if not beside or any(row[0] for row in beside) or 2 * len(beside) > len(rows):
        return len(header)
    notes.append(f"Passed over what is beside the table, from {layout.quoted(beside[0])}.")
    return width


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[Any, bool]]:
    """The workbook, and whether its merged cells can be read: OpenDocument's cannot."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        parts = []
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_unpacked_size(sum(part.file_size for part in archive.infolist()))
                parts = archive.namelist()
        yield CalamineWorkbook.from_filelike(io.BytesIO(data)), "mimetype" not in parts
    except (CalamineError, zipfile.BadZipFile) as error:
        raise NeuromineError(
            f"it is damaged, too large, locked by a password or not a workbook ({error}). "
            "Save the table again by itself."
        ) from None


def _worksheets(book: Any) -> list[Any]:
    from python_calamine import SheetTypeEnum

    return [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]


def _chosen(book: Any, sheet: str | None, has_merges: bool, notes: list[str]) -> Any:
    """The named sheet, or else the first visible one that holds a table."""
    from python_calamine import SheetVisibleEnum

    load = partial(book.get_sheet_by_name, load_merged_cells=has_merges)
    names = [each.name for each in _worksheets(book)]
    if sheet is not None:
        name = next((name for name in names if name.casefold() == sheet.casefold()), None)
        if name is None:
            raise NeuromineError(f'there is no sheet "{sheet}".{suggestion(sheet, names)}')
        return load(name)

    covers = []
    visible = (each.name for each in _worksheets(book) if each.visible == SheetVisibleEnum.Visible)
    for best in map(load, visible):
        # A cover sheet has a column of remarks, or a few labels with their values.
        if best.width > 1 and best.height > (_MOST_ROWS_OF_A_COVER if best.width == 2 else 1):
            break
        covers.append(best)
    else:
        if not covers:
            raise NeuromineError("it has no visible, named sheet. Save it again, or give --sheet.")
        best = max(covers, key=lambda own: (own.width > 1 and own.height > 1, own.height))
    if others := [name for name in names if name != best.name]:
        notes.append(f'Read sheet "{best.name}". Use --sheet for another: {listed(others)}.')
    return best


def sheet_names(path: Path) -> list[str]:
    with _opened(path.read_bytes()) as (book, _):
        return [each.name for each in _worksheets(book)]
