"""A forecast after its history, and its errors by the steps ahead."""

from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa
from plotly.subplots import make_subplots

from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.periods import periods_of
from neuromine.cases.series import answered_span
from neuromine.cases.values import as_numbers, has_value, state_text
from neuromine.insight.charts.style import BAND, BLUE, GREY, INK, ORANGE, SERIES, figure, label
from neuromine.insight.forecast.backtest import NAIVE, SEASONAL, ByStep
from neuromine.insight.forecast.future import STEP, interval_names, note_on
from neuromine.insight.scores import NETWORK

if TYPE_CHECKING:
    from neuromine.insight.forecast.future import Forecast

_MOST_SERIES, _MOST_TARGETS, _MOST_STATES = 12, 4, 8
_HISTORY, _FEWEST_SHOWN = 5, 80  # times the steps ahead; and at least
_LINES = {NETWORK: (BLUE, "solid"), NAIVE: (GREY, "dot"), SEASONAL: (INK, "dash")}


def backtest_figure(target: str, found: ByStep) -> go.Figure:
    measure = "RMSE" if found.metric == "rmse" else "accuracy"
    chart = figure(f"Forecasts of {label(target, 40)}, by how far ahead", "steps ahead", measure)
    steps, mode = np.arange(1, found.steps + 1), "lines" + "+markers" * (found.steps <= 30)
    for who, scores in found.scores.items():
        colour, dash = _LINES.get(who, (ORANGE, "dashdot"))
        line = {"color": colour, "dash": dash, "width": 3 if who == NETWORK else 1.5}
        chart.add_scatter(x=steps, y=scores[:-1], name=who, mode=mode, line=line)
    chart.update_xaxes(dtick=1 if found.steps <= 12 else None)
    share = {"tickformat": ".0%"} if found.metric == "accuracy" else {"rangemode": "tozero"}
    return chart.update_yaxes(**share)


def forecast_figures(found: "Forecast") -> dict[str, go.Figure]:
    targets = found.model.targets[:_MOST_TARGETS]
    return {
        f"forecast_{target.name}" if len(targets) > 1 else "forecast": forecast_figure(
            found, target
        )
        for target in targets
    }


def series_names(found: "Forecast") -> list[str]:
    """In the order of the forecast's rows. A lone series has an empty name."""
    firsts = found.table.filter(np.equal(found.table[STEP], 1))
    per = firsts.select(list(found.history.timeline.per)).to_pylist() or [{}]
    return [", ".join(state_text(value) or "NULL" for value in row.values()) for row in per]


def forecast_figure(found: "Forecast", target: Column, series: int | None = None) -> go.Figure:
    """Of the first few series, or of one by its place among `series_names`."""
    panel, steps = found.history, int(np.max(found.table[STEP]))
    ends = answered_span(panel, [each.name for each in found.model.targets])[1]
    ends = ends[ends >= 0]
    places = range(min(len(ends), _MOST_SERIES)) if series is None else [series]
    shown, every = len(places), series_names(found)
    across = 1 if shown == 1 else 2 if shown <= 4 else 3
    down = -(-shown // across)
    some = f": the first {shown} of {len(ends):,} series" * (series is None and shown < len(ends))
    names = [label(every[place], 30) for place in places if every[place]]
    if series is not None and names:
        some, names = f": {names[0]}", []
    some += ", from before a partial last step" * bool(note_on(found.table))
    chart = figure(f"Forecast of {label(target.name, 40)}{some}", height=max(420, 120 + 210 * down))
    make_subplots(down, across, subplot_titles=names, vertical_spacing=0.32 / down, figure=chart)
    for number, place in enumerate(places):
        end = ends[place]
        first = max(panel.starts[panel.series[end]], end + 1 - max(_FEWEST_SHOWN, _HISTORY * steps))
        past, ahead = (
            panel.table.take(panel.rows[first : end + 1]),
            found.table.slice(place * steps, steps),
        )
        columns = [part[panel.timeline.order_by] for part in (past, ahead)]
        codes = [periods_of(own) for own in columns if not panel.timeline.step]
        days = [each.days for each in codes if each]
        times = [own.to_pylist() for own in (days if len(days) == len(columns) else columns)]
        counted = None in times[1] or isinstance(times[1][0], str)
        if counted:
            times = [
                (panel.ticks[first : end + 1] - panel.ticks[end]).tolist(),
                ahead[STEP].to_pylist(),
            ]
        draw = _classes if isinstance(target.coding, StateCoding) else _quantity
        for trace in draw(found, target, past, ahead, *times):
            trace.update(
                showlegend=not number and trace.showlegend is not False, legendgroup=trace.name
            )
            chart.add_trace(trace, number // across + 1, number % across + 1)
    if isinstance(target.coding, StateCoding):
        chart.update_yaxes(range=[0, 1], tickformat=".0%")
    if shown == 1:
        chart.update_xaxes(title_text="steps ahead" if counted else label(panel.timeline.order_by))
        chart.update_yaxes(title_text="probability" if draw is _classes else label(target.name))
    chart.update_annotations(font_size=13)
    return chart.update_layout(showlegend=True, margin_t=80 if names else 56)


def _quantity(
    found: "Forecast",
    target: Column,
    past: pa.Table,
    ahead: pa.Table,
    then: list[Any],
    next: list[Any],
) -> list[go.Scatter]:
    values = np.where(has_value(past[target.name]), as_numbers(past[target.name]), np.nan)
    names = [found.model.outputs[target.name][0], *interval_names(found.model, target.name)]
    joined = slice(-1, None) if found.shows_history else slice(0)
    mean, lower, upper = (np.r_[values[joined], as_numbers(ahead[name])] for name in names)
    onward, band = [*then[joined], *next], f"{found.level:g}% interval"
    edge = {"mode": "lines", "line": {"width": 0}, "name": band}
    traces = [
        go.Scatter(x=onward, y=lower, showlegend=False, **edge),
        go.Scatter(x=onward, y=upper, fill="tonexty", fillcolor=BAND, **edge),
        go.Scatter(
            x=onward, y=mean, name="forecast", mode="lines", line={"color": BLUE, "width": 2.5}
        ),
    ]
    actual = go.Scatter(
        x=then, y=values, name="actual", mode="lines", line={"color": INK, "width": 1.3}
    )
    return [*traces, actual] if found.shows_history else traces


def _classes(
    found: "Forecast",
    target: Column,
    past: pa.Table,
    ahead: pa.Table,
    then: list[Any],
    next: list[Any],
) -> list[go.Scatter]:
    assert isinstance(target.coding, StateCoding)
    states, names = target.coding.states, found.model.outputs[target.name][2:]
    commonest = np.sort(np.argsort(target.coding.counts)[::-1][:_MOST_STATES])
    return [
        go.Scatter(
            x=next, y=as_numbers(ahead[names[i]]), name=label(states[i], 24), line={"color": colour}
        )
        for i, colour in zip(commonest, SERIES, strict=False)
    ]
