"""How far apart a series' times are, which seasons that suggests, and which times come next."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.columns import CYCLES, Timeline
from neuromine.cases.periods import periods_of
from neuromine.cases.series import MOST_TICKS, Panel
from neuromine.cases.values import SECONDS_PER_DAY, Values, as_numbers, kind_of, unpacked
from neuromine.network.layers import Floats, Integers

MONTH = CYCLES["year"] / 12
_MONTHS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}
_UNITS = {"week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
# A time may be this share of a step off its place. More than half of the places must have a row.
_JITTER, _FILLED = 0.3, 0.5
_WEEKS_TO_TELL_CLOSING = 3
# Shorter steps would skip or repeat a time when the clocks change.
_HOURS_BY_THE_WALL = 1.5


def timeline_of(by_rows: Panel) -> Timeline:
    """With a step if the times lie on an even grid, and else with each row as one step.

    A shop that is shut on Sundays has no gap there, so its rows count as the steps too.
    """
    plain, times = by_rows.timeline, by_rows.table[by_rows.timeline.order_by]
    follows = by_rows.ticks[1:] > 0
    if kind_of(times.type) not in ("number", "moment") or not follows.any() or periods_of(times):
        return plain
    numbers = as_numbers(times)[by_rows.rows]
    gaps, dated = np.diff(numbers)[follows], kind_of(times.type) == "moment"
    step = float(np.quantile(gaps, 0.25, method="lower"))
    if not step > 0:  # whole numbers that a float cannot tell apart
        return plain
    if dated and (months := round(step / MONTH)) and _by_months(gaps, months):
        step = months * MONTH
    else:
        # By the wall clock, summer time's odd hour is not shared out among the steps.
        gaps = np.diff(as_numbers(_by_the_clock(by_rows))[by_rows.rows])[follows]
        step = float(gaps.sum() / max(1, np.rint(gaps / step).sum()))
        step = _whole_seconds(step) if dated else float(f"{step:.12g}")
    places = (numbers - numbers.min()) / step
    ticks = np.floor(places + 0.5)
    spans = np.diff(ticks)[follows]
    even = np.abs(places - ticks).max() < _JITTER and spans.min() >= 1
    if not even or len(spans) < _FILLED * spans.sum() or ticks.max() >= MOST_TICKS / 2:
        return plain
    if dated and not _open_slots(numbers, step).all():
        return plain
    return Timeline(plain.order_by, plain.per, step, float(numbers.min()))


def is_shut_at_times(panel: Panel) -> bool:
    """Whether rows that count as steps are evenly spaced, but for set times of the week."""
    times = panel.table[panel.timeline.order_by]
    if kind_of(times.type) != "moment" or panel.lengths.max() < 2:
        return False
    days = as_numbers(_by_the_clock(panel))[panel.rows]
    step = _grid_step(panel, days)
    return bool(step and not _open_slots(days, step).all())


def _grid_step(panel: Panel, days: Floats) -> float | None:
    """The usual gap, if every time is about a whole number of those from the first."""
    gaps = panel.gaps(days)
    step = _whole_seconds(float(np.quantile(gaps, 0.25, method="lower")))
    places = (days - days.min()) / step
    return step if np.abs(places - np.rint(places)).max() < _JITTER else None


def _by_the_clock(panel: Panel) -> Values:
    """The times, on their zone's wall clock unless they are more even without its summer time."""
    times = unpacked(panel.table[panel.timeline.order_by])
    if not getattr(times.type, "tz", None):
        return times
    wall = pc.local_timestamp(times)

    hours, by_wall = (24 * panel.gaps(as_numbers(own)[panel.rows]) for own in (times, wall))
    if not len(hours):
        return wall if (panel.timeline.step or 0) * 24 > _HOURS_BY_THE_WALL else times
    if (usual := np.median(hours)) < _HOURS_BY_THE_WALL:
        return times
    usual = min(usual, 24)  # months differ in length, but by whole days
    off, off_wall = (np.abs(own / usual - np.rint(own / usual)).sum() for own in (hours, by_wall))
    return wall if off_wall <= off + 1e-6 else times


def _by_months(gaps: Floats, months: int) -> bool:
    """Every 4 or 13 weeks is not by months."""
    near = np.abs(gaps - np.rint(gaps / MONTH) * MONTH) < 3
    return bool(near.all() and (gaps % 7).any() and (gaps != 30 * months).any())


def _whole_seconds(days: float) -> float:
    seconds = days * SECONDS_PER_DAY
    return (
        round(seconds) / SECONDS_PER_DAY if abs(seconds - round(seconds)) < 1e-4 * seconds else days
    )


def _open_slots(days: Floats, step: float) -> np.ndarray:
    """For each step of a week, counting from the earliest day, whether it ever has a row."""
    slots = CYCLES["week"] / step
    if abs(slots - round(slots)) > 1e-6 or np.ptp(days) < _WEEKS_TO_TELL_CLOSING * CYCLES["week"]:
        return np.ones(1, bool)
    ticks = np.rint((days - days.min()) / step).astype(np.int64)
    return np.bincount(ticks % round(slots), minlength=round(slots)) > 0


def step_text(timeline: Timeline, dated: bool) -> str:
    """Such as "a month" or "15 minutes"."""
    step = timeline.step
    if not step or not dated:
        return f"{step:g} in {timeline.order_by}" if step else "a row"
    if (months := _months_in(step)) is not None:
        several = f"{months} months" if months % 12 else f"{months // 12} years"
        return f"a {_MONTHS[months]}" if months in _MONTHS else several
    whole = (name for name, days in _UNITS.items() if _is_whole(step / days))
    unit = next(whole, "second")
    count = step / _UNITS[unit]
    return f"{'an' if unit == 'hour' else 'a'} {unit}" if _is_one(count) else f"{count:.6g} {unit}s"


def _is_whole(number: float) -> bool:
    return number > 0.5 and abs(number - round(number)) < 1e-6


def _is_one(number: float) -> bool:
    return abs(number - 1) < 1e-6


def _months_in(step: float) -> int | None:
    months = round(step / MONTH)
    return months if step == months * MONTH else None


def cycles_of(panel: Panel) -> dict[str, float]:
    """The days, weeks and years that the series go round about twice, each in steps."""
    times = panel.table[panel.timeline.order_by]
    if kind_of(times.type) != "moment" or panel.lengths.max() < 2:
        return {}
    days = as_numbers(times)[panel.rows]
    gaps, span = panel.gaps(days), float(np.ptp(days))
    cycles = {}
    for name, period in CYCLES.items():
        if span >= 1.5 * period and (panel.timeline.step or np.median(gaps)) < 0.6 * period:
            cycles[name] = period / (panel.timeline.step or _pace(panel, days, period, gaps))
    return cycles


def first_slot(timeline: Timeline, cycle: str) -> int:
    """So that slots begin with a year, a day, or a Monday. 1970 began on a Thursday."""
    assert timeline.step
    return int(np.floor((timeline.start + 3 * (cycle == "week")) / timeline.step + 0.1))


def _pace(panel: Panel, days: Floats, period: float, gaps: Floats) -> float:
    """The days for each row, going by the usual number of rows in one turn of a cycle."""
    turns = panel.series * 2**32 + np.floor((days - days.min()) / period + 1e-9).astype(np.int64)
    counts = np.unique(turns, return_counts=True)[1]
    return period / float(np.median(counts)) if len(counts) > 3 else float(gaps.mean())


def by_calendar(panel: Panel) -> Panel | None:
    """The same rows at the same positions, with dates for times that are codes."""
    plain = panel.timeline
    if plain.step or not (periods := periods_of(panel.table[plain.order_by])):
        return None
    table = panel.table.select(plain.per).append_column(plain.order_by, periods.days)
    return Panel(table, timeline_of(Panel(table, plain)))


def times_after(panel: Panel, positions: Integers, steps: Integers) -> Values:
    """The time that many steps after each position. NULL if there is no telling."""
    times, step = unpacked(panel.table[panel.timeline.order_by]), panel.timeline.step
    last, kind = panel.taken(times, positions), kind_of(times.type)
    if (dated := by_calendar(panel)) and (periods := periods_of(times)):
        later = times_after(dated, positions, steps)
        codes = periods.written(later)
        # At an uneven pace, two dates may fall in one period.
        if len(codes.unique()) == len(later.unique()):
            return codes
    if step and kind == "number":
        exact = pa.types.is_integer(times.type) and step == int(step)
        if exact:
            return pa.array(np.asarray(last).astype(np.int64) + steps * int(step))
        return pa.array([float(f"{x:.12g}") for x in as_numbers(last) + steps * step])
    if kind != "moment" or not (step or panel.lengths.max() > 1):
        return pa.nulls(len(steps), times.type)
    clock = _by_the_clock(panel)
    moments = np.asarray(clock.take(panel.rows)).astype("M8[us]")
    if not step:
        later = _next_openings(panel, as_numbers(clock)[panel.rows], positions, steps)
    elif (months := _months_in(step)) is not None:
        later = _months_later(moments[positions], steps * months, _ends_months(moments))
    else:
        later = moments[positions] + np.rint(steps * step * SECONDS_PER_DAY * 1e6).astype("m8[us]")
    if (moments == moments.astype("M8[D]")).all() and (step or 1) >= 1:
        later = (later + np.timedelta64(12, "h")).astype("M8[D]").astype("M8[us]")
    found = pa.array(later)
    if clock.type != times.type:
        found = pc.assume_timezone(found, times.type.tz, ambiguous="earliest", nonexistent="latest")
    return found.cast(times.type, safe=False)


def _ends_months(moments: np.ndarray) -> bool:
    after = moments.astype("M8[D]") + 1
    return bool((after == after.astype("M8[M]")).all())


def _months_later(moments: np.ndarray, months: Integers, at_ends: bool) -> np.ndarray:
    day, month = moments.astype("M8[D]"), moments.astype("M8[M]")
    last_day = (month + months + 1).astype("M8[D]") - 1
    same_day = np.minimum((month + months).astype("M8[D]") + (day - month), last_day)
    later: np.ndarray = (last_day if at_ends else same_day) + (moments - day)
    return later


def _next_openings(panel: Panel, days: Floats, positions: Integers, steps: Integers) -> np.ndarray:
    """At the times of the week that have had rows; or if they are uneven, at the usual pace."""
    if step := _grid_step(panel, days):
        places, is_open = (days - days.min()) / step, _open_slots(days, step)
        slots = np.flatnonzero(is_open)
        week, slot = np.divmod(np.rint(places[positions]).astype(np.int64), len(is_open))
        weeks, nth = np.divmod(np.searchsorted(slots, slot) + steps, len(slots))
        later = days.min() + ((week + weeks) * len(is_open) + slots[nth]) * step
    else:
        later = days[positions] + steps * panel.gaps(days).mean()
    moments: np.ndarray = np.rint(later * SECONDS_PER_DAY * 1e3).astype("M8[ms]")
    return moments
