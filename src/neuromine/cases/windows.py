"""Choose what a forecast learns from: lags, the calendar, and the other columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from neuromine.cases import calendar, dynamics
from neuromine.cases.columns import CYCLES, Lag, Phase, Slot, Timeline, as_tagged, from_tagged
from neuromine.cases.roles import Assigned
from neuromine.cases.series import Panel, answered_span
from neuromine.cases.series_notes import step_note
from neuromine.cases.splits import ranked
from neuromine.cases.values import has_value
from neuromine.errors import NeuromineError, listed

MOST_LAGS, MOST_STEPS = 500, 10_000
_USUAL_LAGS, _LAGS_OF_A_CLASS, _LONGEST_SEASON_AS_LAG, _LONGEST_PERIOD = 26, 7, 200, 60
FEWEST_STEPS, _MOST_SLOTS = 4, 60
_USUAL_HORIZON, _LONGEST_SEASON_AHEAD = 12, 31


class Wish(NamedTuple):
    """What the user has said. With no `horizon`, the other columns count as known ahead."""

    horizon: int | None = None
    lags: int | None = None
    season: int | None = None
    known: tuple[str, ...] = ()
    keep_ends: bool | None = None  # though they look like parts of a period

    @property
    def drops_partial_ends(self) -> bool:
        return not self.keep_ends and self.lags != 0


@dataclass(frozen=True)
class Window:
    """The columns to add. It is kept with a model, so that its rows can be made again."""

    origins: Mapping[str, Lag | Phase | Slot] = field(default_factory=dict)
    season: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def lagged(self) -> dict[str, int]:
        """How many steps back each column is read."""
        lags = [origin for origin in self.origins.values() if isinstance(origin, Lag)]
        lags.sort(key=lambda lag: lag.reach)
        return {lag.column: lag.reach for lag in lags}

    def horizon(self, wish: Wish) -> int:
        """If none was given, one season; or if that is too long, a dozen steps."""
        season = self.season or _USUAL_HORIZON
        return wish.horizon or (season if season <= _LONGEST_SEASON_AHEAD else _USUAL_HORIZON)

    def is_logged(self, name: str) -> bool:
        lags = (origin for origin in self.origins.values() if isinstance(origin, Lag))
        return any(lag.column == name and lag.power == 0 for lag in lags)

    def to_dict(self) -> dict[str, Any]:
        origins = {name: as_tagged("origin", origin) for name, origin in self.origins.items()}
        return {"origins": origins, "season": self.season, "notes": list(self.notes)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Window":
        origins = {name: from_tagged("origin", own) for name, own in data["origins"].items()}
        return cls(origins, data["season"], tuple(data["notes"]))


def are_episodes(panel: Panel, targets: Sequence[str]) -> bool:
    """Whether each series has one answer, or hardly more, so that its past is no input."""
    known = panel.answered(targets)
    answers = np.array([ranked(panel.table[name])[panel.rows][known] for name in targets])
    series = panel.series[known]
    changes = (np.diff(series) == 0) & np.diff(answers, axis=1).any(axis=0)
    few = np.bincount(series).max(initial=0) < FEWEST_STEPS
    return len(panel.starts) > 1 and bool(few or not changes.any())


def columns_known_ahead(panel: Panel, assigned: Sequence[Assigned], horizon: int) -> list[str]:
    """The inputs that are filled in for the steps to come, in rows that have no answer yet."""
    targets = [column.name for column, _ in assigned if column.role == "target"]
    last = answered_span(panel, targets)[1]
    to_come = np.arange(len(panel.rows)) > last[panel.series]
    if np.median(np.bincount(panel.series, to_come)) < horizon:
        return []
    rows = panel.rows[to_come]
    inputs = [column.name for column, _ in assigned if column.role == "input"]
    return [name for name in inputs if has_value(panel.table[name].take(rows)).mean() > 0.9]


def plan_window(panel: Panel, assigned: Sequence[Assigned], wish: Wish) -> Window:
    """`panel` has only the rows to learn from, so nothing is chosen by the later ones."""
    timeline, targets = panel.timeline, [each for each in assigned if each.column.role == "target"]
    first, last = answered_span(panel, [each.column.name for each in targets])
    spans = (panel.ticks[last] - panel.ticks[first] + 1)[last >= 0]
    needed = max(FEWEST_STEPS, (wish.lags or 0) + 3)
    if (longest := spans.max(initial=0)) < needed:
        raise NeuromineError(
            f"The longest series has {longest} steps to learn from, and a forecast needs {needed}."
            + " Lower --lags." * bool(wish.lags)
        )
    length = int(np.median(np.repeat(spans, np.ceil(1000 * spans / spans.sum()).astype(int))))
    cycles, shared = calendar.cycles_of(panel), vars(timeline)
    # Times such as 202401 suggest seasons too, though they are no inputs.
    expected = calendar.cycles_of(calendar.by_calendar(panel) or panel)
    seasons = _seasons(panel, targets[0], expected, length, wish)
    seasonal = [s for s in seasons if s <= min(_LONGEST_SEASON_AS_LAG, length / 2 - 1)]
    origins: dict[str, Lag | Phase | Slot] = {}
    notes = [step_note(panel, seasons)]
    # A period that was only guessed may wander, as the sunspots' does.
    slotted = [
        s for s in seasonal if s <= _MOST_SLOTS and timeline.step and (cycles or wish.season)
    ]
    if seasonal and not (expected or wish.season) and seasonal[0] < _USUAL_LAGS:
        seasonal = [*range(2, seasonal[0] + 1)]
    for target in targets if wish.lags != 0 else ():
        own, note = _own_past(panel, target, seasonal, slotted, length, wish.lags)
        origins |= own
        notes += [note] * bool(note)
    for name in cycles:
        origins[f"{timeline.order_by} in the {name}"] = Phase(**shared, period=CYCLES[name])
    for steps in slotted:
        name = next((n for n, own in cycles.items() if round(own) == steps), "season")
        offset = calendar.first_slot(timeline, name) % steps
        slot = Slot(**shared, slots=steps, first=offset, lowest=int(name != "day"))
        origins[f"{timeline.order_by} in the {name}"] = slot
    inputs = [c.name for c, _ in assigned if c.role == "input"]
    inputs = [name for name in inputs if name not in (timeline.order_by, *timeline.per)]
    if inputs and not wish.horizon:
        notes.append(f"With no --horizon, these count as known ahead: {listed(inputs)}.")
    if wish.horizon:
        others = [name for name in inputs if name not in wish.known]
        for name in others:
            origins[f"{name}[-{wish.horizon}]"] = Lag(**shared, column=name, steps=wish.horizon)
        ago = f"{wish.horizon} step{'s' * (wish.horizon > 1)}"
        late = f"Read as of {ago} before, for want of --known: {listed(others)}."
        ahead = [name for name in wish.known if name not in (timeline.order_by, *timeline.per)]
        notes += [late] * bool(others) + [f"Known ahead: {listed(ahead)}."] * bool(ahead)
    return Window(origins, seasons[0] if seasons else None, tuple(notes))


def _seasons(
    panel: Panel, target: Assigned, cycles: Mapping[str, float], length: int, wish: Wish
) -> list[int]:
    name, candidates = target.column.name, [round(steps) for steps in cycles.values()]
    if wish.season is not None:
        return [wish.season] * (wish.season > 1)
    if not target.is_quantity or target.use.content != "continuous":
        return [steps for steps in sorted(candidates) if 1 < steps <= length / 2][:1]
    panel = (dynamics.at_one_size(panel, name) or [panel])[0]
    if candidates:
        return dynamics.seasons_among(panel, name, [steps for steps in candidates if steps > 1])
    return dynamics.likeliest_period(panel, name, min(_LONGEST_PERIOD, length // 3))


def _own_past(
    panel: Panel,
    target: Assigned,
    seasons: Sequence[int],
    slotted: Sequence[int],
    length: int,
    wanted: int | None,
) -> tuple[dict[str, Lag], str]:
    """Its lags, and what to tell of it."""
    name, shared = target.column.name, vars(panel.timeline)
    most = wanted or max(1, min(_USUAL_LAGS, length // 8 + 2, length - 3))
    seasons = () if wanted else seasons
    if target.use.content != "continuous":
        steps = sorted({*range(1, (wanted or min(most, _LAGS_OF_A_CLASS)) + 1), *seasons})
        return {f"{name}[-{k}]": Lag(**shared, column=name, steps=k) for k in steps}, ""
    found, least_size = dynamics.examine(panel, name, most, seasons, slotted), 0.0
    # A logarithm's changes are alike at any size. Otherwise the large series would rule the fit.
    if (found.power or not found.trends) and (alike := dynamics.at_one_size(panel, name)):
        found = dynamics.examine(alike[0], name, most, seasons, slotted, reshapes=False)
        least_size = alike[1]
    power, floor, trends, steps, dropped = found
    steps = [*range(1, wanted + 1)] if wanted else steps
    shaped = {1.0: name, 0.5: f"sqrt {name}", 0.0: f"log {name}"}[power]
    shaped = f"relative {name}" if least_size else shaped
    n_values = int(has_value(panel.table[name])[panel.rows].sum())

    def lag(steps: int, form: Any) -> Lag:
        return Lag(
            **shared,
            column=name,
            steps=steps,
            form=form,
            power=power,
            floor=floor,
            least_size=least_size,
            n_values=n_values,
        )

    how = ["by its square root" if power else "by its logarithm"] * (power != 1)
    how += ["as a multiple of each series' own size"] * bool(least_size)
    size = {f"size of {name}": lag(1, "size")} if least_size else {}
    how += ["by its changes, so that a trend carries on"] * trends
    note = f"{name} is learned {' and '.join(how)}." * bool(how)
    if not trends:
        return {f"{shaped}[-{k}]": lag(k, "value") for k in steps} | size, note
    # A change spans two values, so the furthest lag needs none of its own.
    spanned = [k for k in steps if k + 1 in steps or k == 1]
    changes = {f"{shaped} change[-{k}]": lag(k, "change") for k in spanned}
    return {
        f"{shaped}[-1]": replace(lag(1, "level"), drift_dropped=dropped),
        **changes,
        **size,
    }, note


def timeline_in(window: Window, otherwise: Timeline) -> Timeline:
    first = next(iter(window.origins.values()), otherwise)
    return Timeline(first.order_by, first.per, first.step, first.start)
