"""Charts of segments, and of how rows fall among them."""

import numpy as np
import plotly.graph_objects as go

from neuromine.insight.charts.style import BLUE, GREY, INK, LEGEND_ABOVE, ORANGE, figure, label
from neuromine.insight.clusters.features import Feature
from neuromine.insight.clusters.segments import SHOWN, Segments, segment_name, share_text
from neuromine.insight.clusters.traits import amount_text, effect_size, value_words
from neuromine.insight.scores import Scores
from neuromine.insight.summary import number_text

_MOST_FEATURES, _MOST_UNUSED, _MOST_SIZES = 20, 6, 20
_STRONG = 1.5  # the effect size that gets the full colour


def segment_figures(found: Segments) -> dict[str, go.Figure]:
    places = _telling(found)
    return {"segments": _profile(found, places)} if places else {}


def _telling(found: Segments) -> list[int]:
    """The features behind each segment's first trait, then its second, and so on."""
    chosen: dict[int, None] = {}
    for used, most in ((True, _MOST_FEATURES), (False, _MOST_UNUSED)):
        ranked = sorted(
            (rank, _feature_of(found, segment.means, trait.column, trait.value))
            for segment in found.described[:SHOWN]
            for rank, trait in enumerate(each for each in segment.traits if each.used == used)
        )
        chosen |= dict.fromkeys([*dict.fromkeys(place for _, place in ranked)][:most])
    return sorted(chosen)


def _feature_of(found: Segments, means: list[float | None], column: str, value: str | None) -> int:
    """A number goes by its mean, and a flag by its second value, to have one line each."""
    own = [i for i, feature in enumerate(found.features) if feature.column == column]
    values = [i for i in own if found.features[i].value is not None]
    if len(values) == 2 and sum(found.features[i].population for i in values) > 1 - 1e-9:
        return values[1]
    if len(values) < len(own) and value != "NULL":
        return own[0]
    exact = (i for i in values if found.features[i].value == value)
    return next(exact, max(values, key=lambda i: (means[i] or 0) - found.features[i].population))


def _feature_name(feature: Feature) -> str:
    name = label(feature.column, 28)
    text = f"mean {name}" if feature.value is None else f"{name}: {label(value_words(feature), 24)}"
    return text if feature.used else f"<i>{text} (not used)</i>"


def _profile(found: Segments, places: list[int]) -> go.Figure:
    segments, features = found.described[:SHOWN], [found.features[i] for i in places]
    amounts = [
        [found.features[i].population, *(each.means[i] for each in segments)] for i in places
    ]
    pairs = list(zip(features, amounts, strict=True))
    some = f": the {SHOWN} largest of {found.clusters:,}" * (len(found.described) > SHOWN)
    chart = figure(f"What sets the segments apart{some}", height=130 + 30 * max(5, len(places)))
    chart.add_heatmap(
        z=[[None if x is None else effect_size(f, x) for x in own] for f, own in pairs],
        text=[["" if x is None else amount_text(f, x) for x in own] for f, own in pairs],
        texttemplate="%{text}", textfont={"size": 12 if len(segments) < 8 else 10, "color": INK},
        hovertemplate="%{text}: an effect size of %{z:.2f}<extra></extra>", hoverongaps=False,
        colorscale=[[0, ORANGE], [0.5, "#f4f5f6"], [1, "#4aa3dc"]], zmin=-_STRONG, zmax=_STRONG,
        xgap=2, ygap=2,
        colorbar={
            "tickvals": [-_STRONG, 0, _STRONG], "ticktext": ["far less", "as all", "far more"],
            "thickness": 12, "lenmode": "pixels", "len": 150, "y": 1, "yanchor": "top",
        },
    )  # fmt: skip
    names = [each.name if len(segments) < 8 else str(each.cluster or "None") for each in segments]
    headings = [
        f"<b>{n}</b><br>{share_text(s.share)}" for n, s in zip(names, segments, strict=True)
    ]
    plain = {"showgrid": False, "zeroline": False, "fixedrange": True}
    chart.update_xaxes(
        tickvals=[*range(len(segments) + 1)], side="top", tickangle=0, **plain,
        ticktext=[f"<b>All</b><br>{found.rows:,}", *headings],
    )  # fmt: skip
    chart.update_yaxes(
        tickvals=[*range(len(places))], ticktext=[*map(_feature_name, features)],
        autorange="reversed", **plain,
    )  # fmt: skip
    return chart.update_layout(margin_t=96, title={"y": 1, "pad": {"t": 16}, "yanchor": "top"})


def fit_figures(scores: Scores) -> dict[str, go.Figure]:
    return {"distances": _distances(scores), "sizes": _sizes(scores)}


def _distances(scores: Scores) -> go.Figure:
    assert scores.clustering
    bars, top, limit = (
        scores.clustering["bars"], scores.clustering["top"], scores.clustering["unusual_above"]
    )  # fmt: skip
    width = top / len(bars)
    x = (np.arange(len(bars)) + 0.5) * width
    chart = figure("How unusual the rows are", "Distance", "Rows", 340)
    ends = [f"{number_text(at - width / 2)} to {number_text(at + width / 2)}" for at in x]
    chart.add_bar(
        x=x, y=bars, width=0.92 * width, marker_color=np.where(x > limit, ORANGE, BLUE),
        customdata=[*ends[:-1], f"{number_text(top - width)} or more"],
        hovertemplate="%{y:,} rows at %{customdata}<extra></extra>",
    )  # fmt: skip
    chart.add_vline(limit, line={"color": INK, "dash": "dot", "width": 1.5})
    said = f"unusual above {number_text(limit)}: {scores.clustering['unusual']:.1%}"
    chart.add_annotation(x=limit, y=1, yref="paper", yanchor="bottom", text=said, showarrow=False)
    return chart.update_xaxes(range=[0, top])


def _sizes(scores: Scores) -> go.Figure:
    assert scores.clustering and scores.classes
    counts = np.array([scores.clustering["trained_sizes"], scores.clustering["sizes"]])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    shown = np.argsort(-shares.max(axis=0), kind="stable")[:_MOST_SIZES]
    some = f": the {len(shown)} largest of {len(scores.classes):,}" * (len(shown) < counts.shape[1])
    chart = figure(f"The sizes of the segments{some}", "", "Share of the rows", 340)
    names = [segment_name(scores.classes[place]) for place in shown]
    if len(names) > 8:
        names = [name.removeprefix("Segment ") for name in names]
        chart.update_xaxes(title="Segment", type="category")
    for name, own, colour in zip(("training", "tested"), shares, (GREY, BLUE), strict=True):
        chart.add_bar(
            x=names, y=own[shown], name=f"{name} rows", marker_color=colour,
            hovertemplate="%{y:.1%}",
        )  # fmt: skip
    return chart.update_yaxes(tickformat="~%").update_layout(legend=LEGEND_ABOVE)
