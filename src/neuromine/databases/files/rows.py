"""The rows below the header of delimited text, a block at a time."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from neuromine.databases.files import layout
from neuromine.databases.files.decoding import Text
from neuromine.databases.files.tables import (
    LONGEST_CELL,
    by_position,
    owned_by_arrow,
    text_column,
    trimmed,
)
from neuromine.errors import NeuromineError
from neuromine.threads import map_on_threads

LONGEST_ROW = 10**8
_FOOTNOTE_BYTES = 1 << 15  # The last block has at least so many.


def reader_of(lines: Any, delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


class Body:
    def __init__(
        self, delimiter: str, header: list[str], lines_above: int, notes: list[str]
    ) -> None:
        self._delimiter, self._width, self._notes = delimiter, len(header), notes
        self._n_named = max((at for at, name in enumerate(header, 1) if name), default=len(header))
        self._lines_above, self._all_regular = lines_above, True

    def read(self, text: Text) -> Iterator[pa.Table]:
        """A block ends with a line. A row that it leaves unfinished goes to the next."""
        text.fill(text.block_bytes + _FOOTNOTE_BYTES)
        while not text.ended:
            utf8, used = text.unread, 0
            if end := _end_of_lines(utf8, len(utf8) - _FOOTNOTE_BYTES):
                table, used = self._block(utf8, end)
                yield table
            if not used:
                check_row_length(len(utf8), self._lines_above + 1)
            text.unread = utf8[used:]
            text.fill(2 * len(utf8) if not used else len(text.unread) + 1)
        utf8, end = text.unread, len(text.unread)
        while end and utf8[end - 1] in b"\r\n":
            end -= 1
        table = self._regular(utf8, end, last=True) if self._all_regular else None
        yield self._by_row(utf8[:end], last=True)[0] if table is None else table

    def _block(self, utf8: bytes, end: int) -> tuple[pa.Table, int]:
        """The whole rows before `end`, and how many bytes they take."""
        table = self._regular(utf8, end, last=False)
        if table is None:
            self._all_regular = False
            table, end = self._by_row(utf8[:end], last=False)
        self._lines_above += _count_breaks(utf8, end)
        return table, end

    def _regular(self, utf8: bytes, end: int, *, last: bool) -> pa.Table | None:
        """The fast path, or None for a block that Arrow rejects or might misread."""
        delimiter, quoted = self._delimiter, b'"' in utf8
        if (
            delimiter == " "
            or not delimiter.isascii()
            or (quoted and f'{delimiter} "'.encode() in utf8)
        ):
            return None
        names = [str(position) for position in range(self._width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(owned_by_arrow(utf8)[:end]),
                pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=quoted,
                    ignore_empty_lines=len(names) > 1,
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
        # Arrow lets a quote that is never closed swallow the rows after it, or the block's end.
        if quoted and (
            _count_breaks(utf8, end) + last > len(table)
            or (len(table) and (table[-1][-1].as_py() or "").endswith(("\r", "\n")))
        ):
            return None
        return by_position(map_on_threads(trimmed, table.columns))

    def _by_row(self, utf8: bytes, *, last: bool) -> tuple[pa.Table, int]:
        """Slower, but it knows each row's line, and what may be passed over."""
        reader = reader_of(io.StringIO(utf8.decode(), newline=""), self._delimiter, strict=True)
        rows, starts, used = [], [self._lines_above + 1], len(utf8)
        try:
            for row in reader:
                # The garbage collector soon stops visiting a tuple of text.
                rows.append(tuple(row))
                starts.append(starts[0] + reader.line_num)
        except csv.Error as error:
            if last or "end of data" not in str(error):
                raise unreadable(starts[-1], error) from None
            used = sum(map(len, utf8.splitlines(keepends=True)[: starts[-1] - starts[0]]))

        width = self._width
        if width > 1 and last:
            del rows[layout.count_before_footnotes(rows, self._notes) :]
        regular = []
        for row, line in zip(rows, starts, strict=False):
            if len(row) != width:
                if width > 1 and not layout.filled(row):
                    continue
                if (row and len(row) < self._n_named) or layout.filled(row[width:]):
                    raise _ragged(line, row, width, self._delimiter)
                row = (row + ("",) * width)[:width]
            regular.append(row)
        return by_position([text_column([row[at] for row in regular]) for at in range(width)]), used


def _end_of_lines(utf8: bytes, before: int) -> int:
    end = max(utf8.rfind(b"\n", 0, before), utf8.rfind(b"\r", 0, before)) + 1
    return end + (end > 0 and utf8[end - 1 : end + 1] == b"\r\n")


def _count_breaks(utf8: bytes, end: int) -> int:
    codes = np.frombuffer(utf8, np.uint8, end)
    feeds = codes == ord("\n")
    if b"\r" not in utf8:
        return int(np.count_nonzero(feeds))
    returns = codes == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))


def check_row_length(n_bytes: int, line: int) -> None:
    if n_bytes > LONGEST_ROW:
        raise NeuromineError(
            f"line {line:,} starts a row longer than the limit of {LONGEST_ROW // 10**6} MB. "
            "Check that the file is a table."
        )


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


def unreadable(line: int, error: csv.Error) -> NeuromineError:
    if "field limit" in str(error):
        return NeuromineError(
            f"line {line:,} has a cell longer than the limit of {LONGEST_CELL:,} characters. "
            "Shorten it, or close its quotes."
        )
    return NeuromineError(
        f"line {line:,} opens a quote that does not close at the end of a value. "
        'Close it, and write a quote inside a value as "".'
    )
