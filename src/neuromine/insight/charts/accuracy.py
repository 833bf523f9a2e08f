"""An evaluation's charts, drawn from the counts that its scores keep."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from neuromine.insight.charts.accuracy_curves import add_guide, curve_figures
from neuromine.insight.charts.clusters import fit_figures
from neuromine.insight.charts.forecast import backtest_figure
from neuromine.insight.charts.style import BLUE, GREY, INK, LEGEND_ABOVE, ORANGE, figure, label
from neuromine.insight.curves import Density
from neuromine.insight.drift import Drift
from neuromine.insight.profit import Profit
from neuromine.insight.scores import NETWORK, Scores
from neuromine.insight.summary import number_text

if TYPE_CHECKING:
    from neuromine.insight.accuracy import Evaluation

_LARGEST_MATRIX, _LARGEST_WITH_COUNTS = 40, 26
_MOST_DRIFTED = 20
_SLIM = {"thickness": 12, "outlinewidth": 0}


def evaluation_figures(evaluation: "Evaluation") -> dict[str, go.Figure]:
    by_target = {name: _figures(name, scores) for name, scores in evaluation.targets.items()}
    for name, ahead in evaluation.forecast.targets.items() if evaluation.forecast else ():
        if name in by_target and ahead.steps > 1:
            by_target[name]["steps_ahead"] = backtest_figure(name, ahead)
    charts = by_kind(by_target)
    if evaluation.profit:
        charts["profit"] = profit_figure(evaluation.profit)
    if evaluation.drift:
        charts["drift"] = drift_figure(evaluation.drift)
    return charts


def by_kind(by_target: dict[str, dict[str, go.Figure]]) -> dict[str, go.Figure]:
    return {
        f"{kind}_{target}" if len(by_target) > 1 else kind: chart
        for target, charts in by_target.items()
        for kind, chart in charts.items()
    }


def _figures(target: str, scores: Scores) -> dict[str, go.Figure]:
    name = label(target, 40)
    if scores.clustering:
        return fit_figures(scores)
    if scores.densities:
        return {
            "scatter": _scatter(name, scores.densities["scatter"]),
            "residuals": _residuals(name, scores.densities["residuals"]),
        }
    charts = {}
    if scores.classes and scores.matrix:
        charts["matrix"] = _matrix(name, scores.classes, np.array(scores.matrix))
    if scores.focus in scores.rankings:
        subject = f"{name} = {label(scores.focus, 30)}"
        return charts | curve_figures(subject, scores.rankings[scores.focus])
    lines = {state: own[NETWORK] for state, own in scores.rankings.items()}
    return charts | curve_figures(f"{name}, each against the rest", lines, same_class=False)


def _matrix(target: str, classes: list[str], counts: np.ndarray) -> go.Figure:
    """Shaded by each row's shares, so that a rare class shows as well as a common one."""
    totals = counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:_LARGEST_MATRIX])
    counts, places = counts[np.ix_(kept, kept)], list(range(len(kept)))
    names = [label(classes[i], 24) for i in kept]
    part = f", the {len(kept)} commonest of {len(classes)} classes" * (len(kept) < len(classes))
    chart = figure(
        f"Classification matrix: {target}{part}",
        f"Predicted {target}",
        f"Actual {target}",
        height=max(380, 150 + 24 * len(kept)),
    )
    few = len(kept) <= 6
    chart.add_heatmap(
        z=counts / np.maximum(totals[kept], 1)[:, None],
        text=[[f"{n:,}" if n or few else "" for n in row] for row in counts],
        texttemplate="%{text}" * (len(kept) <= _LARGEST_WITH_COUNTS),
        textfont={"size": 15 if few else 11},
        customdata=[
            [
                f"Actual {actual}, predicted {name}: {n:,}"
                for name, n in zip(names, row, strict=True)
            ]
            for actual, row in zip(names, counts, strict=True)
        ],
        hovertemplate="%{customdata} (%{z:.1%})<extra></extra>",
        colorscale=[[0, "#f7fafc"], [0.05, "#dcecf7"], [1, BLUE]],
        zmin=0,
        zmax=1,
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": "Share of<br>its row"}, "tickformat": ".0%", **_SLIM},
    )
    axis = {"tickvals": places, "ticktext": names, "showgrid": False, "zeroline": False}
    return chart.update_xaxes(**axis).update_yaxes(**axis, autorange="reversed")


def _centres(span: list[float], size: int) -> np.ndarray:
    return span[0] + (np.arange(size) + 0.5) * (span[1] - span[0]) / size


def _counts(density: Density) -> np.ndarray:
    """(y, x)"""
    counts = np.zeros((density["size"],) * 2)
    column, row, count = np.array(density["cells"]).T
    counts[row, column] = count
    return counts


def column_means(density: Density) -> tuple[list[float], list[float]]:
    """The mean of y along x, where there are rows enough to say."""
    counts = _counts(density)
    x, y = (_centres(span, density["size"]) for span in (density["x"], density["y"]))
    totals = counts.sum(axis=0)
    kept = totals >= min(10, totals.max())
    return x[kept].tolist(), ((y @ counts)[kept] / totals[kept]).tolist()


def _shaded(chart: go.Figure, density: Density) -> go.Figure:
    counts = _counts(density)
    ticks = [
        n for n in (1, 3, *(m * 10**e for e in range(1, 9) for m in (1, 3))) if n <= counts.max()
    ]
    chart.add_heatmap(
        x=_centres(density["x"], density["size"]),
        y=_centres(density["y"], density["size"]),
        z=np.log10(np.where(counts > 0, counts, np.nan)),
        customdata=counts,
        hovertemplate="%{customdata:,} rows near (%{x:.4g}, %{y:.4g})<extra></extra>",
        hoverongaps=False,
        colorscale=[[0, "#cfe4f3"], [0.7, BLUE], [1, "#053a5c"]],
        zmin=0,
        zmax=max(0.5, np.log10(counts.max())),
        colorbar={
            "title": {"text": "Rows"},
            **_SLIM,
            "tickvals": np.log10(ticks),
            "ticktext": [f"{n:,}" for n in ticks],
        },
    )
    return chart.update_layout(showlegend=True, legend=LEGEND_ABOVE, margin={"t": 72})


def add_perfect(chart: go.Figure, x: list[float], y: list[float]) -> go.Figure:
    line = {"color": INK, "dash": "dash", "width": 1.5}
    return chart.add_scatter(x=x, y=y, mode="lines", name="perfect", line=line, hoverinfo="skip")


def _scatter(target: str, density: Density) -> go.Figure:
    title = f"Predicted against actual: {target}"
    chart = figure(title, f"Actual {target}", f"Predicted {target}", height=460)
    return add_perfect(_shaded(chart, density), density["x"], density["y"])


def _residuals(target: str, density: Density) -> go.Figure:
    chart = figure(f"Residuals: {target}", f"Predicted {target}", "Actual − predicted", height=420)
    x, y = column_means(density)
    add_perfect(_shaded(chart, density), density["x"], [0, 0])
    return chart.add_scatter(x=x, y=y, mode="lines", name="mean", line={"color": ORANGE})


def profit_figure(profit: Profit) -> go.Figure:
    curve, best, campaign = profit.table.to_pydict(), profit.best, profit.campaign
    title = f"Profit: {label(profit.target, 40)} = {label(profit.state, 30)}"
    chart = figure(title, "Share contacted, likeliest first", "Profit", height=400)
    chart.add_scatter(
        x=curve["share"],
        y=curve["profit"],
        mode="lines",
        name=NETWORK,
        customdata=[1, *curve["probability"][1:]],
        hovertemplate="%{y:,.4~r} from %{x:.1%}<br>at a probability of %{customdata} or more",
    )
    start, end, responders = curve["profit"][0], curve["profit"][-1], curve["responders"][-1]
    peak = start + responders * (campaign.revenue - campaign.individual_cost)
    add_guide(chart, "random", [0, 1], [start, end])
    add_guide(chart, "ideal", [0, responders / curve["contacted"][-1], 1], [start, peak, end])
    name = f"most: {number_text(best['profit'])} at {best['share']:.1%}"
    marker = {"color": ORANGE, "size": 11}
    chart.add_scatter(
        x=[best["share"]], y=[best["profit"]], mode="markers", name=name, marker=marker
    )
    return chart.update_xaxes(tickformat=".0%", range=[-0.01, 1.02])


def drift_figure(drift: Drift) -> go.Figure:
    rows = drift.table[:_MOST_DRIFTED].to_pylist()
    title = f"Drift: {len(drift.table)} of {drift.inputs} inputs"
    chart = figure(title, "Share of the rows", height=150 + 36 * max(1, len(rows)))
    for name, part, colour in (("training", "training_share", GREY), ("new", "new_share", ORANGE)):
        chart.add_bar(
            x=[row[part] for row in rows],
            y=[*range(len(rows))],
            orientation="h",
            name=f"{name} rows",
            marker={"color": colour},
            hovertemplate="%{x:.1%}",
        )
    names = [f"{label(row['column'], 30)}: {label(row['values'], 36)}" for row in rows]
    chart.update_yaxes(tickvals=[*range(len(rows))], ticktext=names, autorange="reversed")
    chart.update_yaxes(zeroline=False, showgrid=False)
    return chart.update_xaxes(tickformat=".0%", range=[0, 1.02])
