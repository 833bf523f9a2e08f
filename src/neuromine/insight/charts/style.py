"""One look for every chart."""

import html

import plotly.graph_objects as go

from neuromine.errors import printable
from neuromine.insight.summary import shortened

# Blue is for, or above; orange is against, or below; grey is a baseline, or noise.
BLUE, ORANGE, GREY, INK = "#0877bd", "#f59322", "#9aa3ab", "#1f2933"
SERIES = (BLUE, ORANGE, "#2a9d68", "#b0479b", "#c2402f", "#7460c9", "#8a6d3b", "#2aa7b8")
BAND = "rgba(8, 119, 189, 0.18)"
LEGEND_ABOVE = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
_AXIS = {"gridcolor": "#e8eaeb", "zerolinecolor": GREY, "automargin": True}
_AXIS["title"] = {"font": {"size": 13}}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "title": {"x": 0, "xref": "container", "pad": {"l": 8}, "font": {"size": 16}},
        "colorway": SERIES,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 20, "t": 56, "b": 10},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def label(text: object, most: int = 60) -> str:
    """A user's text for a chart, where Plotly would read it as HTML, a template or TeX."""
    escaped = html.escape(shortened(printable(str(text)).replace("\n", " "), most), quote=False)
    return escaped.replace("%{", "%&#123;").replace("$", "&#36;")


def figure(title: str, x: str = "", y: str = "", height: int = 380) -> go.Figure:
    """An empty chart. Users' text in the titles must have been through `label`."""
    axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
    return go.Figure(
        layout={"template": _TEMPLATE, "title": {"text": title}, "height": height, **axes}
    )
