"""Charts as one HTML file that opens offline."""

import html
import os
from collections.abc import Mapping
from typing import Any

from neuromine.databases.files import check_writable, write_bytes


def write_charts(
    title: str, figures: Mapping[str, Any], path: str | os.PathLike[str], *, replace: bool = False
) -> None:
    check_writable(path, replace=replace, endings=[".html"])
    charts = (
        figure.to_html(full_html=False, include_plotlyjs=not number)
        for number, figure in enumerate(figures.values())
    )
    page = f'<!doctype html><meta charset="utf-8"><title>{html.escape(title)}</title>'
    write_bytes((page + "".join(charts)).encode(), path, replace=replace)
