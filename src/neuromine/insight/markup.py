"""HTML in which every plain string is text, so that nothing a user wrote can become a tag."""

import html
from collections.abc import Iterable, Sequence

from neuromine.errors import printable


class Markup(str):
    """HTML of our own making, which is not escaped again."""


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(p if isinstance(p, Markup) else html.escape(printable(p)) for p in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """`class_` and `aria_label` stand for `class` and `aria-label`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{joined(children)}</{name}>")


def note(text: str) -> Markup:
    return tag("p", text, class_="note")


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Markup:
    """The first `left` columns are flush left; the rest, being numbers, flush right."""

    def line(kind: str, cells: Sequence[str]) -> Markup:
        sides = (f"text-align:{'left' if i < left else 'right'}" for i in range(len(cells)))
        return tag("tr", *(tag(kind, c, style=s) for c, s in zip(cells, sides, strict=True)))

    head = tag("thead", line("th", heading)) if heading else ""
    return tag("table", head, tag("tbody", *(line("td", row) for row in rows)))
