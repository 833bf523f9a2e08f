"""CSV and its relatives, with every cell read as text."""

import csv
import io
import re
import statistics
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from neuromine.cases.text import Spelling, written_kind
from neuromine.databases.files import layout
from neuromine.databases.files.tables import (
    LONGEST_CELL,
    FileTable,
    named_table,
    owned_by_arrow,
    text_column,
    trimmed,
)
from neuromine.errors import NeuromineError
from neuromine.threads import map_on_threads

_SEP_LINE = re.compile(r'"?sep=([^\0\r\n"])"?[,;\t]*[\r\n]+', re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_HINTS = {",": Spelling(decimal="."), ";": Spelling(decimal=",")}
_HEAD_LINES = 1_000
_NO_DELIMITER = "\x1f"


def read_delimited(utf8: bytes) -> FileTable:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = [line[0].decode() for line in islice(_LINE.finditer(utf8), _HEAD_LINES)]
    line_sizes = [len(line.encode()) for line in lines]
    declared = _SEP_LINE.match(lines[0]) if lines else None
    if declared:
        lines[0] = "\n"  # A blank line stays, so that the others keep their numbers.
    delimiter = declared[1] if declared else _find_delimiter(lines)

    notes: list[str] = []
    head, ends = _head(lines, delimiter)
    header, first_row = layout.find_header(head, notes)
    lines_above = ends[first_row - 1] if first_row else 0
    start, end = sum(line_sizes[:lines_above]), len(utf8)
    while end > start and utf8[end - 1] in b"\r\n":
        end -= 1
    columns = _read_regular(utf8, start, end, delimiter, len(header))
    if columns is None:
        columns = _read_by_row(utf8[start:end].decode(), delimiter, header, lines_above, notes)

    kept = layout.data_rows(columns, notes)
    if len(kept) < len(columns[0]):
        columns = [column.take(kept) for column in columns]
    hint = _HINTS.get(delimiter, Spelling())
    return FileTable.of_cells(named_table(header, columns), hint, notes)


def _reader(lines: Any, delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _head(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = _reader(lines, delimiter)
    rows, ends = [], []
    try:
        for row in islice(reader, layout.HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise _unreadable(ends[-1] + 1 if ends else 1, error) from None
    return rows, ends


def _find_delimiter(lines: list[str]) -> str:
    """The mark that splits the most rows into the same number of cells.

    `csv.Sniffer` and DuckDB's sniffer are both misled by a title or by one ragged row.
    """

    def merit(delimiter: str) -> tuple[float, bool, int]:
        try:
            rows = [row for row in _head(lines, delimiter)[0] if layout.filled(row)]
        except NeuromineError:
            return 0, False, 0
        widths = [len(row) for row in rows]
        width = statistics.mode([width for width in widths if width > 1] or [0])
        if not width or (widths[0] == 1 and 2 * widths.count(1) > len(rows)):
            return 0, False, 0
        if widths[0] == 1 and all(written_kind(delimiter.join(row).strip()) for row in rows[1:]):
            return 0, False, 0  # One column of values such as 1,5.
        if delimiter in " :" and not _fits_perfectly(rows, delimiter):
            return 0, False, 0
        # Commas lose a tie, since names and numbers hold them far more often than tabs.
        return widths.count(width) / len(rows), delimiter in "\t;", width

    for candidates in (",;\t|", "^~\x01: "):
        merits = {delimiter: merit(delimiter) for delimiter in candidates}
        best = max(merits, key=merits.__getitem__)
        if merits[best][0]:
            return best
    return _NO_DELIMITER


def _fits_perfectly(rows: list[list[str]], delimiter: str) -> bool:
    """Spaces and colons are common inside values, so they need more proof than other marks."""
    if len({len(layout.filled(row)) for row in rows}) > 1:
        return False
    last = layout.filled(rows[-1])
    kinds = set(map(written_kind, last))
    return kinds == {"number"} or (kinds != {None} and not written_kind(delimiter.join(last)))


def _read_regular(
    utf8: bytes, start: int, end: int, delimiter: str, width: int
) -> list[pa.ChunkedArray] | None:
    """The fast path, or None for a file that Arrow rejects or might misread."""
    quoted = utf8.find(b'"', start) >= 0
    if (
        delimiter == " "
        or not delimiter.isascii()
        or (quoted and f'{delimiter} "'.encode() in utf8)
    ):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(owned_by_arrow(utf8)[start:end]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=width > 1
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted:
        # Arrow lets a quote that is never closed swallow the rows after it.
        breaks = utf8.count(b"\n", start, end) or utf8.count(b"\r", start, end)
        if breaks >= table.num_rows:
            return None
    return map_on_threads(trimmed, table.columns)


def _read_by_row(
    body: str, delimiter: str, header: list[str], lines_above: int, notes: list[str]
) -> list[pa.ChunkedArray]:
    """Slower, but it knows each row's line, and what may be passed over."""
    reader = _reader(io.StringIO(body, newline=""), delimiter, strict=True)
    rows, starts = [], [lines_above + 1]
    try:
        for row in reader:
            rows.append(tuple(row))  # The garbage collector soon stops visiting a tuple of text.
            starts.append(lines_above + reader.line_num + 1)
    except csv.Error as error:
        raise _unreadable(starts[-1], error) from None

    width = len(header)
    if width > 1:
        del rows[layout.count_before_footnotes(rows, notes) :]
    n_named = max((at for at, name in enumerate(header, 1) if name), default=width)
    regular = []
    for row, line in zip(rows, starts, strict=False):
        if len(row) != width:
            if width > 1 and not layout.filled(row):
                continue
            if (row and len(row) < n_named) or layout.filled(row[width:]):
                raise _ragged(line, row, width, delimiter)
            row = (row + ("",) * width)[:width]
        regular.append(row)
    return [text_column([row[at] for row in regular]) for at in range(width)]


def _ragged(line: int, row: layout.Row, width: int, delimiter: str) -> NeuromineError:
    fix = (
        f"Put quotes round a value that holds {delimiter!r}"
        if len(row) > width
        else "Complete the line or remove it"
    )
    count = "1 value" if len(row) == 1 else f"{len(row):,} values"
    return NeuromineError(
        f"line {line:,} has {count}, but the table has {width:,} columns: "
        f"{delimiter.join(row)[:60]!r}. {fix}."
    )


def _unreadable(line: int, error: csv.Error) -> NeuromineError:
    if "field limit" in str(error):
        return NeuromineError(
            f"line {line:,} has a cell longer than the limit of {LONGEST_CELL:,} characters. "
            "Shorten it, or close its quotes."
        )
    return NeuromineError(
        f"line {line:,} opens a quote that does not close at the end of a value. "
        'Close it, and write a quote inside a value as "".'
    )
