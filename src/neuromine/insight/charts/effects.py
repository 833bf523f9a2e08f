"""Charts of how the answer moves with a column."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import plotly.graph_objects as go
import pyarrow as pa
from plotly.subplots import make_subplots

from neuromine.insight.charts.style import BAND, BLUE, SERIES, figure, label

Rows = Sequence[dict[str, Any]]
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")


class Answered(NamedTuple):
    """What a chart's heights are."""

    subject: str
    is_probability: bool
    of_clusters: bool

    @property
    def tick_format(self) -> str | None:
        return "~%" if self.is_probability else None


def effects_figure(
    effects: pa.Table, kinds: Mapping[str, str], found: Answered, across: int = 3
) -> go.Figure:
    curves: dict[str, list[dict[str, Any]]] = {}
    for row in effects.to_pylist():
        curves.setdefault(row["column"], []).append(row)
    across = min(across, len(curves))
    down = -(-len(curves) // across)
    title = f"How each column moves {label(found.subject, 80)}"
    note = "The mean over real rows" + ", with the members' range" * (not found.of_clusters)
    chart = figure(title, height=110 + 250 * down).update_layout(
        title_subtitle_text=note, showlegend=False, margin_t=100
    )
    make_subplots(
        down, across, figure=chart, shared_yaxes="all", vertical_spacing=0.42 / down,
        horizontal_spacing=0.03, subplot_titles=[label(name, 36) for name in curves],
    )  # fmt: skip
    for number, (name, rows) in enumerate(curves.items()):
        place = {"row": number // across + 1, "col": number % across + 1}
        points = [row for row in rows if row["number"] is not None]
        if points:
            _add_curve(chart, points, kinds[name], place)
        else:
            _add_states(chart, rows, place)
    chart.update_annotations(font_size=13).update_xaxes(zeroline=False)
    return chart.update_yaxes(tickformat=found.tick_format)


def _add_curve(chart: go.Figure, rows: Rows, kind: str, place: dict[str, int]) -> None:
    x = _places(rows, kind)
    low, high, middle = ([row[name] for row in rows] for name in ("low", "high", "prediction"))
    chart.add_scatter(
        x=x + x[::-1],
        y=high + low[::-1],
        fill="toself",
        fillcolor=BAND,
        mode="none",
        hoverinfo="skip",
        **place,
    )
    chart.add_scatter(
        x=x, y=middle, mode="lines+markers", marker_size=4, line_color=BLUE, name="", **place
    )
    chart.update_xaxes(ticksuffix=" h" * (kind == "time"), **place)


def _add_states(chart: go.Figure, rows: Rows, place: dict[str, int]) -> None:
    whiskers = {
        "array": [row["high"] - row["prediction"] for row in rows],
        "arrayminus": [row["prediction"] - row["low"] for row in rows],
    }
    x = list(range(len(rows)))
    chart.add_scatter(
        x=x, y=[row["prediction"] for row in rows], mode="markers", marker_color=BLUE,
        marker_size=8, error_y=whiskers | {"thickness": 1, "color": BLUE},
        hovertext=[label(row["value"]) for row in rows], hoverinfo="y+text", **place,
    )  # fmt: skip
    names = [label(row["value"], 14) for row in rows]
    chart.update_xaxes(
        tickvals=x,
        ticktext=names,
        tickfont_size=11,
        range=[-0.6, len(x) - 0.4],
        zeroline=False,
        **place,
    )


def _places(rows: Rows, kind: str) -> list[Any]:
    hours = 24 if kind == "time" else 1
    return [row["value"] if kind == "moment" else row["number"] * hours for row in rows]


def effect_figure(effects: pa.Table, name: str, kind: str, found: Answered) -> go.Figure:
    """One column's curve, at full size."""
    chart, rows = _along(f"The effect of {label(name, 36)}", name, found), effects.to_pylist()
    if points := [row for row in rows if row["number"] is not None]:
        _add_curve(chart, points, kind, {})
    else:
        _add_states(chart, rows, {})
    return chart.update_layout(showlegend=False)


def joint_figure(
    lines: Mapping[str, pa.Table], along: str, kind: str, within: str, found: Answered
) -> go.Figure:
    """A column's curve for each value of another. Where they are not alike, the two interact."""
    chart = _along(f"{label(along, 28)}, by {label(within, 28)}", along, found)
    for (value, line), colour, symbol in zip(lines.items(), SERIES, _SYMBOLS, strict=False):
        rows = line.to_pylist()
        if points := [row for row in rows if row["number"] is not None]:
            rows, x = points, _places(points, kind)
        else:
            x = list(range(len(rows)))
            names = [label(row["value"], 14) for row in rows]
            chart.update_xaxes(tickvals=x, ticktext=names, zeroline=False)
        chart.add_scatter(
            x=x, y=[row["prediction"] for row in rows], name=label(value, 24), line_color=colour,
            mode="lines+markers", marker={"symbol": symbol, "size": 6},
        )  # fmt: skip
    return chart.update_layout(showlegend=True, legend_title_text=label(within, 20))


def _along(title: str, column: str, found: Answered) -> go.Figure:
    chart = figure(title, label(column), label(found.subject.removeprefix("the "), 48))
    return chart.update_yaxes(tickformat=found.tick_format)
