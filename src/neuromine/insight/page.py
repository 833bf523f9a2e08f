"""One HTML file with charts, which opens offline and can make no request."""

import base64
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from neuromine.databases.files import check_writable, write_bytes
from neuromine.insight.markup import Markup, joined, tag

Location = str | os.PathLike[str]

# Paper gets the screen's layout, scaled down, since a chart is not drawn again for printing.
_STYLE = """
body { margin: 0; font: 16px/1.5 system-ui, sans-serif; color: #1f2933; background: white }
main { max-width: 1000px; margin: auto; padding: 24px 20px 48px; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 30px; line-height: 1.25 }
h2 { margin: 40px 0 12px; padding-top: 12px; border-top: 1px solid #d5d9dc; font-size: 22px }
h3 { margin: 20px 0 6px; font-size: 17px }
h2, h3 { break-after: avoid }
p { margin: 8px 0 }
.note, figcaption { color: #52606d; font-size: 14px }
.verdict, .warning { padding: 8px 20px; border-left: 5px solid #0877bd; background: #f1f7fb }
.verdict { margin: 20px 0; font-size: 17px }
.verdict h2 { margin: 8px 0; padding: 0; border: 0 }
.warning { border-color: #f59322; background: #fef3e5 }
table { margin: 12px 0; border-collapse: collapse; font-size: 15px }
th, td { padding: 4px 24px 4px 0; border-bottom: 1px solid #e8eaeb; vertical-align: top }
td { min-width: 5.5em; font-variant-numeric: tabular-nums }
figure { margin: 24px 0 }
figure, tr, .warning { break-inside: avoid }
figcaption { padding: 4px 8px }
@page { margin: 12mm }
@media print {
  main { width: 1000px; padding: 0; zoom: 0.69; print-color-adjust: exact }
  .modebar { display: none }
}
"""
_DRAW = """
for (const place of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(place.nextElementSibling.textContent);
  const modeBarButtons = [["toImage", "resetScale2d"]];
  Plotly.newPlot(place, data, layout, { responsive: true, displaylogo: false, modeBarButtons });
}
"""


def chart(figure: Any, caption: str = "") -> Markup:
    """A Plotly figure's place in a page, and a line on how to read it."""
    data = Markup(figure.to_json(validate=False).replace("<", "\\u003c"))
    return tag(
        "figure",
        tag("div", class_="chart", style=f"height:{figure.layout.height or 450}px"),
        tag("script", data, type="application/json"),
        tag("figcaption", caption) if caption else "",
    )


def check_page(path: Location, *, replace: bool) -> None:
    check_writable(path, replace=replace, endings=[".html"])


def write_page(title: str, body: Iterable[str], path: Location, *, replace: bool = False) -> None:
    from plotly.offline import get_plotlyjs

    check_page(path, replace=replace)
    scripts = [Markup(get_plotlyjs().replace("\r\n", "\n")), Markup(_DRAW)]
    # Only these two scripts may run, and nothing may be fetched. Heat maps are data: images.
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_hash, scripts))}; "
        "style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    parts = [
        _opening(title),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("style", Markup(_STYLE)),
        tag("main", tag("h1", title), *body),
        tag("noscript", "The charts need JavaScript."),
        *(tag("script", script) for script in scripts),
    ]
    write_bytes(joined(parts).encode(errors="replace"), path, replace=replace)


def write_charts(
    title: str, figures: Mapping[str, Any], path: Location, *, replace: bool = False
) -> None:
    write_page(title, map(chart, figures.values()), path, replace=replace)


def is_page(path: Location, title: str) -> bool:
    """Whether a file is a page that was written here under this title."""
    opening = _opening(title).encode()
    try:
        with Path(path).open("rb") as file:
            return file.read(len(opening)) == opening
    except OSError:
        return False


def _opening(title: str) -> Markup:
    head = '<!doctype html><html lang="en"><meta charset="utf-8">'
    return Markup(f'{head}<meta name="generator" content="neuromine">{tag("title", title)}')


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
