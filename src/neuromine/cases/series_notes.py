"""What to tell of a table's series: their steps and gaps, and values that may spoil a forecast."""

from collections.abc import Sequence

import numpy as np

from neuromine.cases import calendar
from neuromine.cases.dynamics import Jumps
from neuromine.cases.series import Panel
from neuromine.cases.values import as_numbers, kind_of

_ODD_END = 5


def step_note(panel: Panel, seasons: Sequence[int]) -> str:
    many = f"It is {len(panel.starts):,} series. " * (len(panel.starts) > 1)
    season = f", and a season is {seasons[0]:,} steps" if seasons else ""
    panel = calendar.by_calendar(panel) or panel
    name, kind = panel.timeline.order_by, kind_of(panel.table[panel.timeline.order_by].type)
    if panel.timeline.step:
        return f"{many}A step is {calendar.step_text(panel.timeline, kind == 'moment')}{season}."
    if kind not in ("number", "moment"):
        return f"{many}Each row is one step, in the order of {name}{season}."
    if calendar.is_shut_at_times(panel):
        return f"{many}{name} skips set times of the week, so each row is one step{season}."
    return f"{many}{name} is not evenly spaced, so each row is one step{season}."


def gap_notes(panel: Panel, targets: Sequence[str]) -> list[str]:
    """Steps with no row or no answer, and rows with no time."""
    known = panel.answered(targets)
    ticks = (calendar.by_calendar(panel) or panel).ticks
    missed = (np.diff(ticks[known]) - 1) * (np.diff(panel.series[known]) == 0)
    notes = []
    if missed.any():
        where = panel.place_of(panel.rows[known[missed.argmax()]])
        gaps = int(np.count_nonzero(missed))
        notes.append(
            f"{missed.sum():,} step{'s lack' if missed.sum() > 1 else ' lacks'} a value, in "
            f"{gaps:,} gap{'s' * (gaps > 1)}; the longest comes after {where}. "
            + (
                "The last value before a gap stands in for it."
                if not panel.gaps(ticks - panel.ticks).any()
                else "Lags count rows, so a season slips there: give a SELECT that makes "
                f"{panel.timeline.order_by} a date."
            )
        )
    if timeless := len(panel.table) - len(panel.rows):
        notes.append(
            f"{timeless:,} of the rows have no {panel.timeline.order_by}, and are skipped."
        )
    return notes


def value_notes(panel: Panel, name: str, season: int | None, logged: bool = False) -> list[str]:
    """Of a quantity that is forecast from its past, perhaps by its logarithm."""
    jumps, notes = Jumps(panel, name), []

    def example(places: np.ndarray) -> str:
        row = panel.rows[jumps.known[places[0]]]
        return f"{jumps.values[places[0]]:.6g} at {panel.place_of(row)}"

    if len(wild := jumps.spikes()):
        notes.append(
            f"{name} has {len(wild):,} wild value{'s' * (len(wild) > 1)}, such as {example(wild)}. "
            "If that stands for no value, make it NULL with --missing or a SELECT."
        )
    ends = np.flatnonzero(np.diff(jumps.series, append=-1))
    then = panel.as_of(name, jumps.series[ends], panel.ticks[jumps.known[ends]] - (season or 1))
    off = np.fmin(np.abs(jumps.rises[ends]), np.abs(jumps.values[ends] - as_numbers(then)))
    # A series that grows moves more of late. Among many, a few end oddly by chance.
    lately = np.abs(jumps.rises[np.maximum(ends[:, None] - np.arange(1, 9), 0)]).mean(axis=1)
    lone = logged & (jumps.values[ends] <= 0) & (jumps.values[ends] - jumps.rises[ends] > 0)
    if lone.any():
        notes.append(
            f"The last value of {name}, {example(ends[lone])}, has no logarithm, so forecasts "
            "start from the value before it. Two such values in a row are taken as a real fall."
        )
    odd = ends[~lone & (off > _ODD_END * np.maximum(jumps.usual[ends], lately))]
    if len(odd) > len(ends) / 4:
        notes.append(
            f"The last value of {name}, {example(odd)}, is far from those before it, and forecasts "
            "start there. If that step is not over yet, leave its row out."
        )
    return notes
