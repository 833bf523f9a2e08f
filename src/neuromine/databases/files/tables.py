"""The table that every format is read into, and the rules for its names and cells."""

import datetime
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.tables import MOST_COLUMNS
from neuromine.cases.text import Spelling, is_text
from neuromine.cases.values import EXACT_IN_FLOAT
from neuromine.databases.pieces import Pieces
from neuromine.errors import NeuromineError

LONGEST_CELL = 1_000_000
MOST_UNPACKED_BYTES = 2 * 10**9
# Fixed-width exports pad with NUL, and joined files keep their byte-order marks.
PADDING = " \t\r\n\0\u00a0\u202f\u200b\u3000\ufeff"
_FIXED_SPACES = "\u00a0\u2007\u2009\u202f"
_TO_PLAIN_SPACES = str.maketrans(dict.fromkeys(_FIXED_SPACES, " "))


@dataclass(frozen=True)
class FileTable:
    """A file's rows, before its text is typed."""

    rows: Pieces
    untyped: tuple[str, ...]  # The text columns whose type the format does not declare.
    hint: Spelling  # What the file's form suggests.
    notes: tuple[str, ...]  # What was passed over, a line each.
    epoch: datetime.date | None = None  # A workbook's day 0, if that is not the usual one.

    @property
    def table(self) -> pa.Table:
        return self.rows.whole()

    @classmethod
    def of_cells(cls, rows: Pieces, hint: Spelling, notes: list[str]) -> "FileTable":
        """For a format in which any text may turn out to be a number or a date."""
        untyped = tuple(field.name for field in rows.schema if is_text(field.type))
        return cls(rows, untyped, hint, tuple(notes))


def check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise NeuromineError(
            f"there are {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Save a copy with only the columns that you need."
        )


def check_unpacked_size(n_bytes: int) -> None:
    if n_bytes > MOST_UNPACKED_BYTES:
        raise NeuromineError(
            f"it unpacks to more than the limit of {MOST_UNPACKED_BYTES / 1e9:g} GB. "
            "Save it as a plain .csv file, or load it into a database."
        )


def named_pieces(header: Sequence[str], rows: Pieces) -> Pieces:
    """Names a nameless column by its position, or drops it if it is also empty."""
    named: dict[str, int] = {}
    positions: dict[str, int] = {}
    header = [_normal_form(name.strip(PADDING)) for name in header]
    empty = {at for at, name in enumerate(header) if not name}
    for piece in rows.read() if empty else ():
        if not (empty := {at for at in empty if piece[at].null_count == len(piece)}):
            break
    for position, name in enumerate(header, 1):
        if not name:
            if position - 1 in empty:
                continue
            name = f"column{position}"
            while name in header:
                name += "_"
        # SQL engines do not tell names apart by case.
        if (first := positions.setdefault(name.casefold(), position)) != position:
            raise NeuromineError(
                f'columns {first} and {position} are both named "{name}". Rename one of them.'
            )
        named[name] = position - 1
    return rows.map(lambda piece, _: pa.table({name: piece[at] for name, at in named.items()}))


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without the spaces round them, and NULL for the empty ones."""
    if not any(map(_may_be_padded, text.chunks)):
        return text
    text = pc.utf8_trim(text, PADDING)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = _normalized(text)
    return pc.if_else(pc.equal(text, ""), None, text)


def _normal_form(word: str) -> str:
    """Words that look alike must be one category. macOS stores an accent apart from its letter,
    and text pasted from a web page has no-break spaces."""
    return unicodedata.normalize("NFC", word).translate(_TO_PLAIN_SPACES)


def _normalized(text: pa.ChunkedArray) -> pa.ChunkedArray:
    distinct = text.unique()
    if not pc.match_substring_regex(distinct, rf"[\p{{Mn}}{_FIXED_SPACES}]").true_count:
        return text
    words = [word and _normal_form(word) for word in distinct.to_pylist()]
    return pc.take(pa.array(words, text.type), pc.index_in(text, distinct))


def _may_be_padded(text: pa.StringArray) -> bool:
    """One look at the bytes spares most columns a copy. Non-ASCII bytes are negative."""
    if pc.min(pc.binary_length(text)).as_py() == 0:
        return True
    return bool(bytes_of(text).view(np.int8).min(initial=127) <= ord(" "))


def bytes_of(text: pa.StringArray) -> np.ndarray:
    """All the cells' bytes, end to end."""
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def by_position(columns: Sequence[pa.ChunkedArray]) -> pa.Table:
    return pa.table(columns, [str(position) for position in range(len(columns))])


def text_column(cells: Sequence[str | None]) -> pa.ChunkedArray:
    return trimmed(pa.chunked_array([cells], pa.string()))


def value_column(values: Sequence[Any]) -> pa.ChunkedArray:
    """Python values in the one type that they share, or else as text."""
    types = set(map(type, values)) - {type(None)}
    if types == {datetime.date, datetime.datetime}:
        midnight = datetime.time()
        values = [
            datetime.datetime.combine(value, midnight) if type(value) is datetime.date else value
            for value in values
        ]
        types = {datetime.datetime}
    if types == {int, float} or (len(types) == 1 and not types & {str, list, dict}):
        try:
            return pa.chunked_array([pa.array(values, from_pandas=True)])
        except (OverflowError, pa.ArrowInvalid):
            pass  # Whole numbers too large for the type keep their digits as text.
    return text_column([_unmistakable(value) for value in values])


def _unmistakable(value: Any) -> str | None:
    """A fourth decimal keeps the number 1.234, once it is text, from being taken for 1234."""
    if isinstance(value, float) and str(value)[-4:-3] == ".":
        return f"{value}0"
    return cell_text(value)


def whole_if_exact(value: Any) -> Any:
    """Spreadsheets hold every number as a float."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < EXACT_IN_FLOAT
    return int(value) if is_whole else value


def cell_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def owned_by_arrow(content: bytes) -> pa.Buffer:
    """A copy for Arrow's threads, which abort the process if they free Python's bytes at exit."""
    return pa.scalar(content, pa.large_binary()).as_buffer()
