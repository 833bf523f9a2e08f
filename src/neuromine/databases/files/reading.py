"""From a path to a table: opens the file and hands it to the reader for its format."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.text import is_text
from neuromine.databases.files import formats
from neuromine.databases.files.decoding import OtherEncodingError, Text
from neuromine.databases.files.delimited import read_delimited
from neuromine.databases.files.missing import without_missing
from neuromine.databases.files.parquet import read_parquet
from neuromine.databases.files.records import read_records
from neuromine.databases.files.spreadsheets import read_spreadsheet
from neuromine.databases.files.tables import (
    LONGEST_CELL,
    FileTable,
    owned_by_arrow,
)
from neuromine.databases.gathering import UNLIMITED, Gatherer
from neuromine.errors import NeuromineError, listed, suggestion
from neuromine.memory import writing_scratch

_BLOCK_BYTES = 1 << 22
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')


def read_file(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    missing: Collection[str] = (),
    gatherer: Gatherer = UNLIMITED,
) -> FileTable:
    """Reads a data file, or standard input for "-". The words in `missing` become NULL."""
    name = os.fspath(path)

    def cleaned(piece: pa.Table, start: int) -> pa.Table:
        _check_cell_lengths(piece, start)
        return without_missing(piece, missing)

    def read_again() -> Iterator[pa.Table]:
        with _naming(name):
            yield from rows.read()

    with _naming(name), contextlib.ExitStack() as files:
        found = _read(name, sheet, gatherer, files)
        rows = found.rows.map(cleaned)
    return replace(found, rows=rows if rows.held else replace(rows, read=read_again))


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
        return
    except NeuromineError as error:
        problem = str(error)
    except UnicodeError:
        problem = "its text is damaged or cut short. Save it again as UTF-8."
    except OSError as error:
        problem = f"{error.strerror or error}."
    place = "standard input" if name == formats.STANDARD_STREAM else f'"{name}"'
    raise NeuromineError(f"Cannot read {place}: {problem}") from None


def _read(
    name: str, sheet: str | None, gatherer: Gatherer, files: contextlib.ExitStack
) -> FileTable:
    ending, compression = formats.format_of(name)
    piped = name == formats.STANDARD_STREAM
    if not piped:
        _check_path(Path(name), ending)
    if sheet is not None and ending not in formats.SPREADSHEET_ENDINGS:
        raise NeuromineError("only a workbook has sheets. Leave out --sheet.")
    # The file is opened here, so that no library can take its name for a URL or a pattern.
    file = sys.stdin.buffer if piped else files.enter_context(Path(name).open("rb"))  # noqa: SIM115
    in_place = not piped and file.seekable()
    if not in_place:
        file = _copy_of(file, gatherer)
    if not file.read(1):
        raise NeuromineError("it is empty. Check the step that wrote it.")
    file.seek(0)
    if ending == ".parquet":
        native = (
            pa.OSFile(os.fsencode(name))
            if in_place
            else pa.BufferReader(owned_by_arrow(file.read()))
        )
        return read_parquet((gatherer.files or files).enter_context(native), gatherer)
    if ending in formats.SPREADSHEET_ENDINGS:
        return read_spreadsheet(file.read(), sheet)

    def read_text(encoding: str | None) -> FileTable:
        text = Text(file, compression, gatherer.budget.batch // 2, encoding)
        text.fill(1)
        is_json = "json" in ending or (piped and _JSON_START.match(text.unread))
        return (read_records if is_json else read_delimited)(text, gatherer)

    try:
        return read_text(None)
    except OtherEncodingError as other:
        return read_text(other.encoding)


def _copy_of(pipe: IO[bytes], gatherer: Gatherer) -> IO[bytes]:
    """A pipe cannot be read twice, and its last byte may show its encoding to be another."""
    copy: IO[bytes] = io.BytesIO()
    while block := pipe.read(min(_BLOCK_BYTES, gatherer.budget.batch)):
        with writing_scratch():
            if isinstance(copy, io.BytesIO) and gatherer.spills(copy.tell()):
                block, copy = copy.getvalue() + block, gatherer.scratch_file()
            copy.write(block)
            copy.flush()
    copy.seek(0)
    return copy


def _check_path(path: Path, ending: str) -> None:
    if path.is_dir():
        raise NeuromineError("it is a folder. Name one file in it.")
    if not path.exists():
        nearby = os.listdir(path.parent) if path.parent.is_dir() else []  # noqa: PTH208
        data_files = sorted(filter(formats.is_file_name, nearby))
        raise NeuromineError(f"there is no such file.{suggestion(path.name, data_files)}")
    if ending not in formats.READ_ENDINGS:
        raise NeuromineError(f"its name must end in one of {listed(formats.READ_ENDINGS)}.")


def _check_cell_lengths(table: pa.Table, rows_above: int) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not is_text(column.type) or column.type == pa.string_view():
            continue
        # Counting bytes is quick, and characters are never more.
        if (pc.max(pc.binary_length(column)).as_py() or 0) <= LONGEST_CELL:
            continue
        row = pc.index(pc.greater(pc.utf8_length(column), LONGEST_CELL), True).as_py()
        if row >= 0:
            raise NeuromineError(
                f'column "{name}", row {rows_above + row + 1:,} is longer than the limit of '
                f"{LONGEST_CELL:,} characters. Shorten it."
            )
