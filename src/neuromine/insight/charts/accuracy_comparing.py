"""Several models on one chart, or several folds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neuromine.insight.accuracy_text import SHARES, metric_heading
from neuromine.insight.charts.accuracy import add_perfect, by_kind, column_means
from neuromine.insight.charts.accuracy_curves import curve_figures, line_style
from neuromine.insight.charts.style import SERIES, figure, label
from neuromine.insight.metrics import loss_name
from neuromine.insight.scores import NETWORK, Scores

if TYPE_CHECKING:
    from neuromine.insight.comparison import Comparison
    from neuromine.insight.folds import CrossValidation


def comparison_figures(comparison: "Comparison") -> dict[str, go.Figure]:
    same, targets = comparison.same_rows, comparison.targets.items()
    return by_kind({name: _compared(label(name, 40), own, same) for name, own in targets})


def _compared(target: str, models: Mapping[str, Scores], same_rows: bool) -> dict[str, go.Figure]:
    caveat = "" if same_rows else " (on different rows: not like for like)"
    charts, first = {"scores": _scores(target + caveat, models)}, next(iter(models.values()))
    if first.densities:
        return charts | {"residuals": _residuals(target, caveat, models)}
    shared = [s for s in first.rankings if all(s in own.rankings for own in models.values())]
    if not shared:
        return charts
    state = first.focus if first.focus in shared else shared[0]
    lines = {name: own.rankings[state][NETWORK] for name, own in models.items()}
    subject = f"{target} = {label(state, 30)}{caveat}"
    return charts | curve_figures(subject, lines, same_class=same_rows)


def _scores(subject: str, models: Mapping[str, Scores]) -> go.Figure:
    names = [*next(iter(models.values())).metrics]
    whiskers = ", with 95% intervals" * any(any(s.intervals.values()) for s in models.values())
    chart = figure(f"Scores{whiskers}: {subject}", height=150 + 36 * len(models))
    make_subplots(1, len(names), shared_yaxes=True, figure=chart)
    for column, metric in enumerate(names, 1):
        for number, scores in enumerate(models.values()):
            if (value := scores.metrics[metric]) is not None:
                ends = scores.intervals.get(metric)
                chart.add_scatter(
                    x=[value],
                    y=[number],
                    error_x=ends and {"array": [ends[1] - value], "arrayminus": [value - ends[0]]},
                    marker={"color": SERIES[number % len(SERIES)], "size": 9},
                    hovertemplate="%{x:.4g}<extra></extra>",
                    row=1,
                    col=column,
                )
        shares = ".1~%" if metric in SHARES else ""
        chart.update_xaxes(title=metric_heading(metric), tickformat=shares, nticks=5, col=column)
    ticks = {"tickvals": [*range(len(models))], "ticktext": [label(name, 30) for name in models]}
    chart.update_yaxes(**ticks, range=[len(models) - 0.5, -0.5], zeroline=False)
    return chart.update_layout(showlegend=False)


def _residuals(target: str, caveat: str, models: Mapping[str, Scores]) -> go.Figure:
    chart = figure(f"Mean residual: {target}{caveat}", f"Predicted {target}", "Actual − predicted")
    ends = []
    for number, (name, scores) in enumerate(models.items()):
        x, y = column_means(scores.densities["residuals"])
        chart.add_scatter(x=x, y=y, mode="lines+markers", **line_style(name, number))
        ends += x
    return add_perfect(chart, [min(ends), max(ends)], [0, 0])


def fold_figures(found: "CrossValidation") -> dict[str, go.Figure]:
    lines: dict[str, dict[str, dict[int, float | None]]] = {}
    losses = {}
    for number, fold in enumerate(found.folds, 1):
        for target, scores in fold.targets.items():
            losses[target] = loss = loss_name(scores.metrics)
            for model, metrics in {NETWORK: scores.metrics, **scores.baselines}.items():
                lines.setdefault(target, {}).setdefault(model, {})[number] = metrics[loss]
    charts = {}
    for target, models in lines.items():
        measure = f"{metric_heading(losses[target])} (lower is better)"
        chart = figure(f"Cross-validation: {label(target, 40)}", "Fold", measure)
        for number, (model, own) in enumerate(models.items()):
            style = line_style(model, number)
            chart.add_scatter(x=[*own], y=[*own.values()], mode="lines+markers", **style)
        charts[target] = {"folds": chart.update_xaxes(dtick=1 + len(found.folds) // 20)}
    return by_kind(charts)
