"""The course of a training: its errors, and the paths of its weights."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.insight.charts.style import (
    BLUE,
    GREY,
    INK,
    LEGEND_ABOVE,
    ORANGE,
    SERIES,
    figure,
    label,
)
from neuromine.insight.nodes import node_name
from neuromine.network.layers import Network
from neuromine.training.history import Progress

_MOST_RUNS, _RUNS_ACROSS = 6, 3
_MOST_POINTS, _MOST_LOGGED_STEPS = 1_000, 120
_MOST_WEIGHTS, _NAMED_WEIGHTS = 256, 6
# Errors that span more than this factor are drawn by their logarithm.
_WIDE_SPAN = 30
_STAGES = {"learning": {"color": GREY, "dash": "dot"}, "testing": {"color": BLUE}}
STEP = "Step: a pass over the rows"


def learning_figure(steps: pa.Table, kept_run: int, kept_step: int) -> go.Figure:
    """A panel for each run of `StoredModel.steps`."""
    runs = sorted(set(steps["run"].to_pylist()))
    shown = sorted(sorted(runs, key=lambda run: run != kept_run)[:_MOST_RUNS])
    across = min(_RUNS_ACROSS, len(shown))
    down = -(-len(shown) // across)
    some = f", in {len(shown)} of its {len(runs)} runs" * (len(shown) < len(runs))
    chart = figure(f"Error while learning{some}", height=100 + 280 * down)
    for number, run in enumerate(shown):
        axis, own = str(number + 1) * bool(number), steps.filter(pc.field("run") == run)
        axes = {"xaxis": f"x{axis}", "yaxis": f"y{axis}"}
        for stage, line in _STAGES.items():
            rows = own.filter(pc.field("stage") == stage)
            if not len(rows):
                continue
            x, y = rows["step"].to_numpy(), rows["error"].to_numpy()
            drawn = _evenly(len(x), _MOST_POINTS)
            chart.add_scatter(
                x=x[drawn], y=y[drawn], mode="lines" if len(x) > 1 else "markers", name=stage,
                line=line, legendgroup=stage, showlegend=not number, **axes,
            )  # fmt: skip
        if run == kept_run:  # on the testing curve, if there is one
            chart.add_scatter(
                x=x[x == kept_step], y=y[x == kept_step], mode="markers",
                name=f"kept: step {kept_step:,}", marker={"color": ORANGE, "size": 12}, **axes,
            )  # fmt: skip
        errors = own["error"].to_numpy()
        wide = 0 < errors.min() * _WIDE_SPAN < errors.max()
        step = f"Step of run {run}" if len(runs) > 1 else STEP
        chart.update_layout(
            {
                f"xaxis{axis}": {"title": {"text": step}, "zeroline": False},
                f"yaxis{axis}": {
                    "title": {"text": "Error" * (number % across == 0)},
                    "type": "log" if wide else "linear",
                    "exponentformat": "power",
                    "minorloglabels": "none",
                },
            }
        )
    grid = {"rows": down, "columns": across, "pattern": "independent"}
    return chart.update_layout(grid=grid, legend=LEGEND_ABOVE, showlegend=True)


def progress_figure(curve: Sequence[Progress]) -> dict[str, Any]:
    """A run that is under way. It is a plain dictionary, as it is made several times a second."""
    steps, errors = [each.step for each in curve], [each.error for each in curve]
    stages = {"learning": errors}
    if curve and curve[-1].learning_error is not None:
        stages = {"learning": [each.learning_error for each in curve], "testing": errors}
    traces = [
        {"x": steps, "y": y, "name": stage, "mode": "lines", "line": _STAGES[stage]}
        for stage, y in stages.items()
    ]
    return {"data": traces, "layout": _progress_layout()}


@cache
def _progress_layout() -> dict[str, Any]:
    chart = figure("Error while learning", STEP, "Error").update_xaxes(rangemode="nonnegative")
    return dict(chart.update_layout(legend=LEGEND_ABOVE, showlegend=True).to_dict()["layout"])


def weights_figure(log: pa.Table, network: Network, kept_step: int) -> go.Figure:
    """A line for each weight of `StoredModel.weight_log`. Those that moved furthest are named."""
    n_ids = int(network.first_nodes[-1]) + 1
    links = log["from_node"].to_numpy().astype(np.int64) * n_ids + log["to_node"].to_numpy()
    steps = log["step"].to_numpy()
    all_links, all_steps = np.unique(links), np.unique(steps)
    chosen = all_links[_evenly(len(all_links), _MOST_WEIGHTS)]
    times = [*all_steps[_evenly(len(all_steps), _MOST_LOGGED_STEPS)], kept_step]
    rows = np.flatnonzero(np.isin(links, chosen) & np.isin(steps, times))
    rows = rows[np.lexsort((steps[rows], links[rows]))]
    weights = log["weight"].to_numpy()
    paths = np.split(rows, np.flatnonzero(np.diff(links[rows])) + 1)
    paths.sort(key=lambda path: -np.ptp(weights[path]))

    title = f"The paths of {len(paths):,} of the {network.n_weights:,} weights"
    chart = figure(title, STEP, "Weight", height=500)
    ends = (divmod(links[path[0]], n_ids) for path in paths[:_NAMED_WEIGHTS])
    names = [" → ".join(label(node_name(network, int(end)), 44) for end in own) for own in ends]
    draw_paths(chart, [(steps[path], weights[path]) for path in paths], names)
    mark_kept(chart, kept_step)
    return chart


def draw_paths(
    chart: go.Figure, paths: Sequence[tuple[np.ndarray, np.ndarray]], names: Sequence[str]
) -> None:
    """Values by step. The first paths have names and colours, and the rest are grey."""
    if rest := paths[len(names) :]:
        x, y = (
            np.concatenate([np.r_[values, np.nan] for values in axis], dtype=np.float32)
            for axis in zip(*rest, strict=True)
        )
        line = {"color": GREY, "width": 0.7}
        chart.add_scatter(
            x=x, y=y, mode="lines", line=line, opacity=0.55, hoverinfo="skip", showlegend=False
        )
    for (x, y), name, colour in zip(paths, names, SERIES, strict=False):
        chart.add_scatter(
            x=x, y=y, mode="lines" if len(x) > 1 else "markers", name=name,
            line={"color": colour, "width": 2},
            hovertemplate="%{y:.3g} at step %{x}<extra></extra>",
        )  # fmt: skip
    legend = {"orientation": "h", "y": -0.2, "yanchor": "top", "font": {"size": 12}}
    chart.update_layout(legend=legend, showlegend=True).update_xaxes(title_standoff=8)


def mark_kept(chart: go.Figure, step: int) -> None:
    chart.add_shape(
        type="line", x0=step, x1=step, y0=0, y1=1, yref="paper",
        line={"color": INK, "dash": "dot", "width": 1.5},
    )  # fmt: skip
    chart.add_annotation(x=step, y=1, yref="paper", yanchor="bottom", text="kept", showarrow=False)


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
