"""A decision tree of the model's table, whose columns can be taken to the Train page."""

from dataclasses import replace
from functools import cache, partial
from urllib.parse import urlencode

from nicegui import ui

from neuromine.cases.columns import Column
from neuromine.databases.sources import any_file
from neuromine.errors import listed
from neuromine.insight.findings.explanation import Findings
from neuromine.insight.tree import TreeFindings
from neuromine.stored_model import StoredModel
from neuromine.workbench.bench import Bench
from neuromine.workbench.chart import Chart, chart_text
from neuromine.workbench.draft import Draft
from neuromine.workbench.slot import Slot
from neuromine.workbench.widgets import box, card, choice, empty, hint, text

_DEPTHS = {0: "As the rows bear out", 2: "2", 3: "3", 4: "4", 5: "5", 6: "6"}
_PLAIN_CONTENTS = ("continuous", "discrete", "discretized", "log", "existence-only")


def tree_panel(bench: Bench, model: StoredModel, findings: Findings, source: str | None) -> None:
    source = source or model.record.request.get("source")
    if source is None or any(column.origin for column in model.model.columns):
        empty(
            "o_account_tree",
            "A tree chooses among a table's own columns. This model reads some that are worked "
            "out from other rows, or has no table of its own.",
        )
        return
    draft = _draft_like(model, source, findings.probe.outcome.target)

    @cache
    def work(depth: int) -> tuple[TreeFindings, list[tuple[str, int | None]], bool]:
        said = draft.columns | (model.record.request.get("reading", {}) if any_file(source) else {})
        found = bench.mine.tree(source, depth=depth or None, **said)
        figures = [(chart_text(own), own.layout.width) for own in found.figures().values()]
        return found, figures, source in bench.mine.tables()

    def show(depth: int) -> None:
        body.show(partial(work, depth), lambda found: _draw(bench, draft, *found))

    with box("line"):
        choice("Levels", _DEPTHS, 0, show)
        hint(
            "A second opinion, from a decision tree of the same rows. Read it from the left. "
            "It can miss a weak column, and columns that matter only together."
        ).classes("grows")
    body = Slot()
    show(0)


def _draft_like(model: StoredModel, source: str, target: Column) -> Draft:
    """For one target, with the columns that the model was free to use."""
    record = model.record
    said = record.request.get("said", ())
    ignored = {name for name, use in said if use.get("role") == "ignore"}
    ignored |= {each.name for each in model.model.targets}
    ignored -= {column.name for column in model.model.encoder.columns}
    roles = {name: use["role"] for name, use in said if use.get("role") in ("key", "input")}
    return Draft(
        source,
        roles=roles | dict.fromkeys(sorted(ignored), "ignore") | {target.name: "target"},
        contents={n: use["content"] for n, use in said if use.get("content") in _PLAIN_CONTENTS}
        | {name: "date" for name, use in said if use.get("date")},
        options={name: record.split.get(name) for name in ("order_by", "group_by")},
    )


def _draw(
    bench: Bench,
    draft: Draft,
    found: TreeFindings,
    figures: list[tuple[str, int | None]],
    is_table: bool,
) -> None:
    def take() -> None:
        bench.keep(replace(draft, roles=draft.roles | dict.fromkeys(found.unused, "ignore")))
        ui.navigate.to(f"/train?{urlencode({'table': draft.source})}")

    used = found.inputs["column"].to_pylist()
    with card(), box("line"):
        with box("grows"):
            if used:
                total = len(used) + len(found.unused)
                text("p", f"The tree needs {len(used)} of {total} columns: {listed(used, 6)}.")
            else:
                text("p", "The tree finds no split that it can tell from noise.")
            if used and found.unused:
                hint(f"It does without {listed(found.unused, 12)}.")
        if used and is_table:
            ui.button("Train on these columns", icon="o_play_circle", on_click=take)
    for figure, width in figures:
        with card(), box("scrolls"):
            Chart(figure).style(f"width: {int(width)}px" if width else "")
