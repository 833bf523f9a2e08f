"""Tells rows of totals from rows of data. A label is not enough: Total is also a company."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.text import Spelling, infer_types, written_kind
from neuromine.cases.values import as_numbers, kind_of
from neuromine.databases.files.tables import bytes_of
from neuromine.threads import map_on_threads

_WORD = (
    "(?:(?:grand |sub[- ]?|sous-)?(?:totals?|totaal|totale|sum|somme|suma)(?: general| général)?"
    "|(?:gesamt|zwischen)?(?:summe|ergebnis)|gesamt|合計|合计|小計|小计|итого)"
)
_LABEL = re.compile(f"(?i){_WORD} *:?")
_GROUP_LABEL = f"(?i)^{_WORD}(?:$|[ :])| {_WORD}:?$"  # Also "Total for East" and "East Total".
_ROUNDING = 1e-3


def is_label(cell: str) -> bool:
    return bool(_LABEL.fullmatch(cell))


def is_bare(row: Sequence[str]) -> bool:
    """Whether the row has only numbers and gaps, as a spreadsheet's AutoSum leaves it."""
    return not all(row) and all(written_kind(cell) == "number" for cell in row if cell)


def labelled_rows(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """The indices of the rows that call themselves totals."""

    def labelled(column: pa.ChunkedArray) -> np.ndarray:
        if any(bytes_of(chunk).max(initial=0) >= ord("A") for chunk in column.chunks):
            words = column.unique()
            if len(labels := words.filter(pc.match_substring_regex(words, _GROUP_LABEL))):
                return np.flatnonzero(pc.is_in(column, labels))
        return np.empty(0, int)

    return np.unique(np.concatenate(map_on_threads(labelled, columns)))


def subtotals(columns: Sequence[pa.ChunkedArray], is_labelled: np.ndarray) -> np.ndarray:
    """Which labelled rows add up the rows above them. None do unless most do, in one column."""
    at = np.flatnonzero(is_labelled)
    group_sizes = np.diff(at, prepend=-1) - 1
    best = np.zeros(len(at), bool)
    for values in _numbers(columns):
        adds_up = _adds_up(values, at, follows_a_total=group_sizes == 0)
        telling = adds_up & (values[at] != 0)
        if len(at) == 1 and np.isfinite(values[at]).all() and not adds_up.all():
            return np.zeros_like(is_labelled)  # One match may be chance: row 3 follows 1 and 2.
        if 2 * telling.sum() > len(at) and (group_sizes[telling] > 1).any():
            best = max(best, adds_up, key=np.count_nonzero)
    return np.isin(np.arange(len(is_labelled)), at[best])


def is_closing_total(row: Sequence[str], above: Sequence[pa.ChunkedArray]) -> bool:
    """Whether a last row, which is bare or starts with a label, is the total of the others."""
    columns = [
        pa.chunked_array([*column.chunks, [cell]], pa.string())
        for cell, column in zip(row, above, strict=True)
        if written_kind(cell) == "number"
    ]
    sums = [
        values
        for values in _numbers(columns)
        if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=_ROUNDING)
    ]
    if is_bare(row):
        # With no label to go by, each number must be the sum of several.
        several = [values for values in sums if np.count_nonzero(np.nan_to_num(values[:-1])) > 2]
        return len(several) == len(columns)
    label, *others = filter(None, row)
    labels = above[row.index(label)]
    if pc.any(pc.equal(labels, label)).as_py():
        return False
    # Formulas that were never calculated leave the label alone in its row.
    alone = not others and len(row) > 2
    return bool(sums or alone or written_kind(labels[-1].as_py() or ""))


def _adds_up(values: np.ndarray, at: np.ndarray, follows_a_total: np.ndarray) -> np.ndarray:
    """Whether each value `at` sums its group, its group of groups, or all the rows above."""
    parts = np.where(np.isfinite(values), values, 0)
    parts[at] = 0
    running = np.cumsum(parts)[at]
    of_group = np.diff(running, prepend=0)
    of_groups = of_group.copy()
    of_groups[follows_a_total] = np.diff(running[follows_a_total], prepend=0)
    matches = np.isclose([of_group, of_groups, running], values[at], rtol=_ROUNDING)
    return np.logical_or.reduce(matches)


def _numbers(columns: Sequence[pa.ChunkedArray]) -> Iterator[np.ndarray]:
    """The columns that hold numbers. Either reading of 1,234 adds up alike."""
    for column in columns:
        typed = infer_types(pa.table({"x": column}), ["x"], hint=Spelling("."), lenient=True)[0]
        if kind_of(typed["x"].type) == "number":
            yield as_numbers(typed["x"])
