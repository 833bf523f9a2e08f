"""Forecast the steps after each series' last answer."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.binding import bind
from neuromine.cases.calendar import times_after
from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.cases.partial_ends import end_note, partial_ends, without_answers
from neuromine.cases.series import Panel, answered_span, series_numbers
from neuromine.cases.splits import ranked
from neuromine.cases.tables import check_free, find_column
from neuromine.cases.values import has_value, unpacked
from neuromine.cases.windows import MOST_STEPS
from neuromine.errors import NeuromineError, listed
from neuromine.insight.forecast.paths import lags_of, panel_of, simulate, with_interval
from neuromine.model import Answer, Model, Quantity
from neuromine.network.layers import Integers
from neuromine.settings import Whole

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

STEP, NOTE = "steps_ahead", b"note"
_MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class Forecast:
    """`table` has a row for each series and step. `history` is the rows that it started from."""

    model: Model
    table: pa.Table
    history: Panel
    level: float
    shows_history: bool = True  # in its figures

    def figures(self) -> dict[str, "Figure"]:
        from neuromine.insight.charts.forecast import forecast_figures

        return forecast_figures(self)


def note_on(table: pa.Table) -> str:
    """What there is to say of where a forecast starts, if anything."""
    return str((table.schema.metadata or {}).get(NOTE, b"").decode())


def interval_names(model: Model, target: str) -> list[str]:
    predicted = model.outputs[target][0]
    return [predicted.replace("predicted", end, 1) for end in ("lower", "upper")]


def known_ahead(model: Model) -> list[Column]:
    """The columns that it reads at the step that it forecasts."""
    own = (model.timeline.order_by, *model.timeline.per) if model.timeline else ()
    return [c for c in model.encoder.columns if not c.origin and c.name not in own]


def check_forecast(steps: Any, level: Any) -> None:
    if not Whole(1, MOST_STEPS).holds(steps):
        raise NeuromineError(f"--steps is {Whole(1, MOST_STEPS)}, not {steps!r}.")
    if not isinstance(level, Real) or not 1 <= float(level) < 100:
        raise NeuromineError(f"--level is a percentage from 1 to below 100, not {level!r}.")


def forecast(
    model: Model,
    table: pa.Table,
    future: pa.Table | None,
    steps: int,
    level: float,
    *,
    drops_partial_ends: bool = False,
) -> Forecast:
    """The rows of `future`, and those after a series' last answer, give what is known ahead."""
    assert model.timeline
    order_by, per = model.timeline.order_by, model.timeline.per
    ahead = known_ahead(model)
    given = panel_of(model, table)
    quantities = [each.name for each in model.targets if isinstance(each.coding, NumberCoding)]
    ends = partial_ends(given, quantities) if drops_partial_ends else {}
    rows = without_answers(given.table, [target.name for target in model.targets], ends)
    rows = _beside(rows, table, ahead)
    if future is not None:
        rows = _followed_by(rows, future, model, ahead)
    history = Panel(rows, model.timeline)
    origins = _origins(model, history)
    if len(origins) * steps > _MOST_ROWS:
        raise NeuromineError(
            f"{len(origins):,} series of {steps:,} steps pass the limit of {_MOST_ROWS:,} rows."
        )
    rows, ticks = _extended(history, origins, steps, ahead)
    by_order, ordered = model, rows
    if rows[order_by].null_count:  # there is no telling the next times, so ticks must do
        as_number = Column(order_by, "key", "number", "int64")
        by_order = replace(
            model, columns=tuple(as_number if c.name == order_by else c for c in model.columns)
        )
        ordered = rows.set_column(rows.schema.get_field_index(order_by), order_by, pa.array(ticks))
    completed = by_order.completed(ordered)
    panel = panel_of(by_order, completed)
    origins = answered_span(panel, [target.name for target in model.targets])[1]
    origins = origins[origins >= 0]
    answers = simulate(by_order, completed, panel, origins, steps)

    numbers = np.tile(np.arange(1, steps + 1), len(origins))
    at = np.repeat(origins, steps) + numbers
    columns = {name: panel.taken(rows[name], at) for name in (*per, order_by)}
    added: dict[str, Any] = {STEP: numbers}
    for target, answer in zip(model.targets, answers, strict=True):
        added |= _columns(model, target, answer, level, panel, origins)
    check_free(list(added), list(columns))
    note = {NOTE: end_note(given, ends["last"], "last")} if "last" in ends else None
    return Forecast(model, pa.table(columns | added, metadata=note), history, level)


def _beside(given: pa.Table, table: pa.Table, columns: list[Column]) -> pa.Table:
    more = [column for column in columns if column.name not in given.schema.names]
    names = [*given.schema.names, *(column.name for column in more)]
    return pa.table([unpacked(values) for values in (*given.columns, *bind(table, more))], names)


def _followed_by(rows: pa.Table, future: pa.Table, model: Model, ahead: list[Column]) -> pa.Table:
    assert model.timeline
    by_name = {column.name: column for column in model.columns}
    wanted = [by_name[name] for name in (model.timeline.order_by, *model.timeline.per)]
    wanted += [column for column in ahead if find_column(column.name, future.schema.names)]
    if all(column not in wanted for column in ahead):
        needs = f"none of {listed(c.name for c in ahead)}" if ahead else "nothing that is read"
        raise NeuromineError(
            f"--future holds {needs}. It is for the columns that were --known at training."
        )
    later = _beside(pa.table({}), future, wanted)
    try:
        for number, name in enumerate(later.schema.names):
            if pa.types.is_temporal(type := rows[name].type):
                later = later.set_column(number, name, later[name].cast(type))
        both = pa.concat_tables([rows, later], promote_options="permissive")
    except pa.ArrowException as error:
        raise NeuromineError(
            f"The future's columns are not of the history's types. {error}"
        ) from None
    return both.filter(_without_overlap(both, len(rows), model))


def _without_overlap(both: pa.Table, n_past: int, model: Model) -> NDArray[np.bool_]:
    """A plan may cover the past too, where the history stands. For a step to come, it wins."""
    assert model.timeline
    times, series = ranked(both[model.timeline.order_by]), series_numbers(both, model.timeline)
    series, planned = np.unique(series, return_inverse=True)[1], np.arange(len(both)) >= n_past
    answered = np.any([has_value(both[target.name]) for target in model.targets], axis=0)
    answered &= has_value(both[model.timeline.order_by])
    last = np.full(series.max(initial=0) + 1, -1)
    np.maximum.at(last, series[answered], times[answered])
    to_come, keys = times > last[series], series * (times.max(initial=0) + 1) + times
    return np.where(planned, to_come, ~(to_come & np.isin(keys, keys[planned])))


def _origins(model: Model, panel: Panel) -> Integers:
    targets = [target.name for target in model.targets]
    last = answered_span(panel, targets)[1]
    if not (last >= 0).any():
        raise NeuromineError(f"No row has a time and a value of {listed(targets)} to start from.")
    for name in {lag.column for lag in lags_of(model)} & {*targets}:
        for position in last[(last >= 0) & (panel.last_known(name, last) < 0)][:1]:
            where = panel.place_of(panel.rows[position])
            raise NeuromineError(f"The series at {where} has no value of {name} to start from.")
    return last[last >= 0]


def _extended(
    panel: Panel, origins: Integers, steps: int, ahead: list[Column]
) -> tuple[pa.Table, Integers]:
    """The rows, with one for each step to come that has none; and their ticks."""
    table, timeline = panel.table, panel.timeline
    ends = np.full(len(panel.starts), -1)
    ends[panel.series[origins]] = origins
    past = np.arange(len(panel.rows)) <= ends[panel.series]
    origins, numbers = np.repeat(origins, steps), np.tile(np.arange(1, steps + 1), len(origins))
    series, ticks = panel.series[origins], panel.ticks[origins] + numbers
    before = panel.position(series, ticks)
    absent = panel.ticks[before] < ticks
    before, further = before[absent], (ticks - panel.ticks[before])[absent]
    added = {name: panel.taken(table[name], before) for name in timeline.per}
    added[timeline.order_by] = times_after(panel, before, further)
    fixed = [column.name for column in ahead if _is_fixed(panel, column.name)]
    lacking = [c.name for c in ahead if c.name not in fixed]
    if lacking and absent.any():
        raise _not_known(lacking, f"there is no row after {panel.place_of(panel.rows[before[0]])}")
    for name in lacking:
        known, coming = has_value(table[name])[panel.rows], panel.position(series, ticks)
        # NULL may be a value like any other, as where it means no holiday.
        if known[past].all() and not known[coming].all():
            row = panel.rows[coming[~known[coming]][0]]
            raise _not_known([name], f"it has no value at {panel.place_of(row)}")
    rows = pa.concat_tables([table, pa.table(added)], promote_options="permissive")
    every = np.r_[panel.rows, len(table) + np.arange(len(before))]
    rows, positions = rows.take(every), np.r_[np.arange(len(panel.rows)), before]
    for name in fixed:
        ends = (panel.starts + panel.lengths - 1)[panel.series[positions]]
        values = panel.taken(table[name], panel.last_known(name, ends))
        rows = rows.set_column(rows.schema.get_field_index(name), name, values)
    return rows, np.r_[panel.ticks, ticks[absent]]


def _not_known(names: list[str], trouble: str) -> NeuromineError:
    return NeuromineError(
        f"The model needs {listed(names)} for each step to come, and {trouble}. Give the values "
        "with --future, or lower --steps. Trained with --horizon and no --known, a model reads "
        "other columns' past instead."
    )


def _is_fixed(panel: Panel, name: str) -> bool:
    """Whether it describes the series, as a shop's size does, and so stays as it was."""
    known = panel.answered([name])
    codes, series = ranked(panel.table[name])[panel.rows[known]], panel.series[known]
    steady = not np.diff(codes)[np.diff(series) == 0].any()
    return bool(steady and len(panel.starts) > 1 and len(known))


def _columns(
    model: Model, target: Column, answer: Answer, level: float, panel: Panel, origins: Integers
) -> dict[str, Any]:
    names = model.outputs[target.name]
    if isinstance(answer, Quantity):
        parts = with_interval(model, target.name, panel, origins, answer, level)
        names = (*names, *interval_names(model, target.name))
        return {name: part.ravel() for name, part in zip(names, parts, strict=True)}
    assert isinstance(target.coding, StateCoding)
    states = answer.probabilities.reshape(-1, len(target.coding.states))
    chosen = target.coding.chosen(states)
    first = [model.labels[target.name].take(chosen), states[np.arange(len(chosen)), chosen]]
    return dict(zip(names, [*first, *states.T], strict=True))
