"""The CONTENT rowset as a tree. A node's children and its distribution are sent when asked for."""

from collections import defaultdict

import pyarrow as pa
from nicegui import ui

from neuromine.ssas.content import content_rowset
from neuromine.ssas.content_nodes import DISTRIBUTION, NodeType
from neuromine.ssas.content_text import named_content
from neuromine.ssas.trees import TALLIES
from neuromine.stored_model import StoredModel
from neuromine.workbench.pages.network.subject import Subject
from neuromine.workbench.rows import cell_text, rows_grid
from neuromine.workbench.slot import Slot
from neuromine.workbench.widgets import box, card, hint, quiet_button, table, text

_AT_A_TIME, _ENTRIES = 40, "NODE_DISTRIBUTION"
_FACTS = (
    "NODE_UNIQUE_NAME", "ATTRIBUTE_NAME", "NODE_CAPTION", "NODE_DESCRIPTION", "NODE_SUPPORT",
    "NODE_PROBABILITY", "MARGINAL_PROBABILITY", "MSOLAP_NODE_SCORE", "NODE_RULE",
)  # fmt: skip


class _Content:
    """Nodes go by their places in the rowset. The first is the root."""

    def __init__(self, model: StoredModel) -> None:
        kept = model.record.scores.get(TALLIES), model.evaluate().segments
        rowset = content_rowset(model.model, model.name, "", *kept)
        self._entries = rowset[_ENTRIES]
        self.rows = named_content(rowset, distributions=False)
        self._names = {row["NODE_NAME"]: row["NAME"] for row in self.rows}
        self._children = defaultdict(list)
        for place, row in enumerate(self.rows):
            self._children[row["PARENT_UNIQUE_NAME"]].append(place)

    def children(self, place: int) -> list[int]:
        return self._children[self.rows[place]["NODE_NAME"]]

    def distribution(self, place: int) -> pa.Table:
        """A weight's source is named, and columns that hold nothing are left out."""
        found = pa.Table.from_pylist(self._entries[place].as_py(), pa.schema(DISTRIBUTION))
        ids = found["ATTRIBUTE_NAME"].to_pylist()
        if any(each in self._names for each in ids):
            sources = [self._names.get(each, "" if each else "bias") for each in ids]
            found = found.add_column(0, "From", [sources])
        return found.select([name for name in found.column_names if any(found[name].to_pylist())])


def content_tree(subject: Subject) -> None:
    Slot().show(lambda: _Content(subject.stored), _Tree)


class _Tree:
    def __init__(self, content: _Content) -> None:
        self._content = content
        self._current: ui.element | None = None
        with box("split"):
            about = (
                f"The {len(content.rows):,} nodes that DMX gives for SELECT * FROM model.CONTENT."
            )
            with card("Content", about):
                root = box("tree", "ul")
            with card().classes("node"):
                self._detail = Slot()
        with root:
            self._branch(0, opened=True)

    def _branch(self, place: int, *, opened: bool = False) -> None:
        children, name = self._content.children(place), self._content.rows[place]["NAME"]

        def click() -> None:
            if self._current:
                self._current.props(remove="aria-current")
            self._current = button.props("aria-current=true")
            self._detail.show(
                lambda: self._content.distribution(place), lambda t: self._draw(place, t)
            )
            if children:
                below.visible = not below.visible
                button.props["aria-expanded"] = str(below.visible).lower()
                if not below.default_slot.children:
                    self._list(below, children)

        with ui.element("li"):
            with ui.element("button").on("click", click, []) as button:
                text("span", name)
                if children:
                    button.props("aria-expanded=false")
                    text("small", f"{len(children):,}")
            below = ui.element("ul")
            below.visible = False
        if opened:
            click()

    def _list(self, below: ui.element, places: list[int]) -> None:
        def more() -> None:
            last.delete()
            self._list(below, rest)

        with below:
            for place in places[:_AT_A_TIME]:
                self._branch(place)
            if rest := places[_AT_A_TIME:]:
                with ui.element("li") as last:
                    quiet_button(f"Show more of the other {len(rest):,}", on_click=more).props(
                        "dense"
                    )

    def _draw(self, place: int, distribution: pa.Table) -> None:
        row = self._content.rows[place]
        text("h2", row["NAME"])
        kind = f"{row['NODE_TYPE']}, {NodeType(row['NODE_TYPE']).name.lower().replace('_', ' ')}"
        facts = [(name, cell_text(row[name])) for name in _FACTS if row[name]]
        table([], [("NODE_TYPE", kind), *facts], left=2).classes("facts")
        if distribution.num_columns:
            text("h3", _ENTRIES)
            rows_grid(distribution)
        else:
            hint(
                "It has no distribution."
                + " Choose a node under it." * bool(row["CHILDREN_CARDINALITY"])
            )
