"""ROC, precision-recall, calibration and lift, for several models or for several classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from neuromine.insight.charts.style import GREY, INK, SERIES, figure, label
from neuromine.insight.curves import Ranking
from neuromine.insight.intervals import wilson

_SHARES = {"tickformat": ".0%", "range": [-0.01, 1.02]}
_FEWEST_IN_A_BIN = 10
_CUT = "<br>at a probability of %{customdata} or more"


def curve_figures(
    subject: str, lines: Mapping[str, Ranking], *, same_class: bool = True
) -> dict[str, go.Figure]:
    """`same_class` says that the lines share their rows and class, and so one ideal."""
    if not lines:
        return {}
    roc = _chart(f"ROC: {subject}", "False positive rate", "True positive rate")
    precision = _chart(
        f"Precision and recall: {subject}",
        "Recall: share of the class found",
        "Precision: right picks",
    )
    calibration = _chart(f"Calibration: {subject}", "Predicted probability", "Observed share")
    lift = _chart(f"Lift: {subject}", "Share of rows, likeliest first", "Share of the class found")
    for number, (name, own) in enumerate(lines.items()):
        rows, hits = np.array([0, *own["rows"]]), np.array([0, *own["hits"]])
        found, cuts = hits / hits[-1], [1, *own["cuts"]]
        style = line_style(name, number)
        _add(roc, (rows - hits) / (rows[-1] - hits[-1]), found, cuts, style)
        _add(precision, found[1:], hits[1:] / rows[1:], cuts[1:], style)
        _add(lift, rows / rows[-1], found, cuts, style)
        _add_bins(calibration, own["bins"], style, whiskers=same_class and not number)
    add_guide(roc, "random", [0, 1], [0, 1])
    add_guide(lift, "random", [0, 1], [0, 1])
    top = min(1.0, 1.1 * max(max(line.x) for line in calibration.data))
    add_guide(calibration, "ideal", [0, top], [0, top])
    if top < 0.5:  # a rare class
        zoomed = {"range": [-0.01 * top, top], "tickformat": ".2~%"}
        calibration.update_xaxes(**zoomed).update_yaxes(tickformat=".2~%", autorange=True)
    if same_class:
        share = hits[-1] / rows[-1]
        add_guide(precision, "random", [0, 1], [share, share])
        add_guide(lift, "ideal", [0, share, 1], [0, 1, 1])
    return {"roc": roc, "precision_recall": precision, "calibration": calibration, "lift": lift}


def line_style(name: str, number: int) -> dict[str, Any]:
    """The first line lies on top. Colours come round again with dashes."""
    dash = "solid" if number < len(SERIES) else "dashdot"
    line = {"color": SERIES[number % len(SERIES)], "dash": dash, "width": 2}
    return {"name": label(name, 30), "line": line, "zorder": int(not number)}


def add_guide(chart: go.Figure, name: str, x: Sequence[float], y: Sequence[float]) -> None:
    colour, dash = (GREY, "dash") if name == "random" else (INK, "dot")
    line = {"color": colour, "dash": dash, "width": 1.5}
    chart.add_scatter(x=x, y=y, mode="lines", name=name, line=line, hoverinfo="skip")


def _chart(title: str, x: str, y: str) -> go.Figure:
    return figure(title, x, y, height=400).update_xaxes(**_SHARES).update_yaxes(**_SHARES)


def _add(chart: go.Figure, x: Any, y: Any, cuts: list[float], style: dict[str, Any]) -> None:
    hover = "%{x:.1%}, %{y:.1%}" + _CUT
    mode = "lines" if len(x) > 2 else "lines+markers"
    chart.add_scatter(x=x, y=y, mode=mode, customdata=cuts, hovertemplate=hover, **style)


def _add_bins(
    chart: go.Figure, bins: list[list[float]], style: dict[str, Any], *, whiskers: bool
) -> None:
    # A bin of a few rows would only zigzag.
    fewest = min(_FEWEST_IN_A_BIN, sum(own[0] for own in bins) // 100)
    rows, hits, predicted = np.array([own for own in bins if own[0] >= fewest]).T
    observed = hits / rows
    low, high = np.array([wilson(*pair) for pair in zip(observed, rows, strict=True)]).T
    errors = {"array": high - observed, "arrayminus": observed - low, "thickness": 1, "width": 3}
    chart.add_scatter(
        x=predicted,
        y=observed,
        mode="lines+markers",
        error_y=errors if whiskers else None,
        customdata=rows,
        hovertemplate="Predicted %{x:.1%}, observed %{y:.1%}<br>in %{customdata:,} rows",
        **style,
    )
