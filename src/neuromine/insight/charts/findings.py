"""Charts of what drives a model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
import pyarrow as pa

from neuromine.insight.charts.effects import Answered, effects_figure
from neuromine.insight.charts.style import BLUE, GREY, INK, LEGEND_ABOVE, ORANGE, figure, label
from neuromine.insight.clusters.segments import segment_name

if TYPE_CHECKING:
    from neuromine.insight.findings.explanation import Explanation

Rows = Sequence[dict[str, Any]]
MOST_BARS = 20


def figures(found: "Explanation") -> dict[str, go.Figure]:
    charts = {"importance": importance_figure(found)}
    if len(found.discrimination):
        charts["discrimination"] = _discrimination(found)
    if len(found.effects):
        charts["effects"] = effects_figure(
            found.effects,
            found.kinds,
            Answered(found.subject, found.is_probability, found.of_clusters),
        )
    if len(found.interactions):
        charts["interactions"] = interactions_figure(found.interactions)
    return charts


def _bars(title: str, axis: str, names: Sequence[str]) -> go.Figure:
    """Bars go by their number, so that two names which shorten alike stay apart."""
    chart = figure(title, axis, height=160 + 22 * len(names))
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(names)}
    chart.update_yaxes(
        **ticks, range=[len(names) - 0.4, -0.6], showgrid=False, zeroline=False, ticklabelstandoff=6
    )
    return chart.update_layout(barmode="overlay", legend=LEGEND_ABOVE, margin_t=70)


def _add_bars(
    chart: go.Figure, rows: Rows, name: str, colour: str, ends: Sequence[str], sign: int = 1
) -> None:
    """`ends` names each row's value and the two ends of its interval."""
    value, low, high = ([sign * row[end] for row in rows] for end in ends)
    lower, upper = (low, high)[::sign]
    whiskers = {
        "array": [b - a for a, b in zip(value, upper, strict=True)],
        "arrayminus": [a - b for a, b in zip(value, lower, strict=True)],
    }
    chart.add_bar(
        x=value, y=[row["place"] for row in rows], orientation="h", name=name, marker_color=colour,
        width=0.7, error_x=whiskers | {"thickness": 1, "width": 3, "color": INK},
        marker_pattern_shape="/" * (colour == GREY),
        hovertext=[row["hover"] for row in rows], hoverinfo="text",
    )  # fmt: skip


def _placed(table: pa.Table, hover: str) -> list[dict[str, Any]]:
    rows = table[:MOST_BARS].to_pylist()
    return [row | {"place": i, "hover": hover.format(**row)} for i, row in enumerate(rows)]


_AGREE = "<br>{members_agree} of {members} members agree"


def importance_figure(found: "Explanation") -> go.Figure:
    rows = _placed(found.importance, "{importance:.1%} ({low:.1%} to {high:.1%})" + _AGREE)
    chart = _bars(
        f"What {label(found.matter)} depends on",
        "Share of the rows that change segment<br>when the column is shuffled"
        if found.of_clusters
        else "Loss added by shuffling the column,<br>as a share of the no-skill loss",
        [label(row["column"] + f" (with {row['with']})" * bool(row["with"]), 40) for row in rows],
    )
    for finding, name, colour in (
        (True, "matters", BLUE),
        (False, "hardly matters" if found.of_clusters else "cannot be told from noise", GREY),
    ):
        if own := [row for row in rows if row["finding"] == finding]:
            _add_bars(chart, own, name, colour, ("importance", "low", "high"))
    return chart.update_xaxes(tickformat="~%").update_layout(showlegend=True)


def _discrimination(found: "Explanation") -> go.Figure:
    hover = (
        "Score {score:.0f}<br>Probabilities {probability_1:.1%} and {probability_2:.1%}"
        "<br>Lifts {lift_1:.2f} and {lift_2:.2f}<br>{support:,} rows"
    )
    rows, (first, second) = _placed(found.discrimination, hover + _AGREE), found.sides
    given = ", ".join(f"{name} = {value}" for name, value in found.given.items())
    chart = _bars(
        f"Values that favour {label(found.target, 30)} = {label(first, 24)} or {label(second, 24)}"
        + f", given {label(given)}" * bool(given),
        "Score, with its 95% interval",
        [f"{label(row['column'], 28)} = {label(row['value'], 28)}" for row in rows],
    )
    for side, colour, sign in ((second, ORANGE, -1), (first, BLUE, 1)):
        own = [row for row in rows if row["favours"] == side]
        _add_bars(
            chart,
            own,
            f"favours {label(side, 24)}",
            colour,
            ("score", "score_low", "score_high"),
            sign,
        )
    ticks = range(-100, 101, 50)
    return chart.update_xaxes(tickvals=list(ticks), ticktext=[str(abs(tick)) for tick in ticks])


def interactions_figure(pairs: pa.Table) -> go.Figure:
    rows = _placed(pairs[:10], "{strength:.2f} ({low:.2f} to {high:.2f})" + _AGREE)
    chart = _bars(
        "Columns that work together",
        "Joint effect beyond the two apart,<br>as a share of the prediction's spread",
        [f"{label(row['column_1'], 28)} and {label(row['column_2'], 28)}" for row in rows],
    )
    _add_bars(chart, rows, "", BLUE, ("strength", "low", "high"))
    return chart


def steadiness_figure(findings: pa.Table, runs: int) -> go.Figure:
    rows = _placed(findings, "Found again in {found} runs<br>In the top ten in {in_top}")
    chart = _bars(
        f"Findings over {runs} more trainings",
        "Score, with its range over the runs",
        [f"{label(row['column'], 28)} = {label(row['value'], 28)}" for row in rows],
    )
    for survives, name, colour in ((True, "found every time", BLUE), (False, "not always", GREY)):
        own = [
            row
            | {
                "low": min(row["score"], row["score_least"]),
                "high": max(row["score"], row["score_most"]),
            }
            for row in rows
            if row["survives"] == survives
        ]
        _add_bars(chart, own, name, colour, ("score", "low", "high"))
    return chart.update_layout(showlegend=True)


def overlap_figure(segments: pa.Table, runs: int) -> go.Figure:
    rows = _placed(segments, "{overlap:.0%}; found in {found} runs")
    chart = _bars(
        f"Segments over {runs} more trainings",
        "Overlap with the nearest segment of a run, with its range",
        [segment_name(row["cluster"]) for row in rows],
    )
    for always, name, colour in ((True, "found every time", BLUE), (False, "not always", GREY)):
        own = [row for row in rows if (row["found"] == runs) == always]
        _add_bars(chart, own, name, colour, ("overlap", "least", "most"))
    return chart.update_xaxes(tickformat=".0%", range=[0, 1.02]).update_layout(showlegend=True)
