"""The Data page: a table, its profile, and the part that each column is to play."""

import re
from collections.abc import Callable
from typing import Any

from nicegui import ui

from neuromine.databases.glances import Glance, glance
from neuromine.errors import NeuromineError
from neuromine.insight.profile import Profile, type_word
from neuromine.samples import SAMPLES, TARGET, sample_rows
from neuromine.workbench.draft import Draft
from neuromine.workbench.frame import View
from neuromine.workbench.problems import for_a_page
from neuromine.workbench.slot import Slot
from neuromine.workbench.sources import target_choice, with_source
from neuromine.workbench.uploading import Uploader
from neuromine.workbench.widgets import box, card, empty, link_button, notice, quiet_button, stat

_TYPES = {
    r"(large_)?string": "text",
    r"u?int\d+": "whole number",
    "double|float|decimal": "number",
    "bool": "true or false",
    "timestamp": "date and time",
}


def build(view: View) -> None:
    bench = view.bench

    def opened(table: str) -> None:
        bench.source = table
        ui.navigate.to("/data")

    def write_sample() -> str:
        name = next(iter(SAMPLES))
        bench.mine.write(name, sample_rows(bench.mine, name))
        bench.keep(Draft(name, roles={TARGET: "target"}, options={"order_by": "date"}))
        return name

    def no_tables() -> None:
        with empty("o_table_chart", "This database has no tables yet. Begin with a file of yours."):
            with box("line"):
                uploader.button(ui.button)
                quiet_button(
                    "Try Seattle's weather", "o_cloud", lambda: slot.show(write_sample, opened)
                )
            slot: Slot = Slot()

    uploader = Uploader(bench, opened)
    with view.tools:
        uploader.button(quiet_button)
    with_source(view, lambda draft: Columns(view, draft), no_tables)


class Columns:
    """The controls stay as they are while the profile is worked out again, so that focus does."""

    def __init__(self, view: View, draft: Draft) -> None:
        self._bench, self._draft = view.bench, draft
        with card(), box("line"):
            self._target = target_choice(draft, [], self._profile).classes("grows")
            self._facts = box("stats facts")
            link_button("Next: train", "/train", "arrow_forward")
        self._notices = Slot()
        with card() as self._card:
            self._table = ui.element("div")
        self._card.visible = False
        self._rows: ColumnTable | None = None
        self._profile()

    def _profile(self) -> None:
        self._bench.keep(self._draft)
        mine, table, said = self._bench.mine, self._draft.source, self._draft.columns

        def work() -> tuple[Glance, Profile, str]:
            seen = glance(mine.database, table)
            if seen.is_sample:  # a sample of a series is full of gaps
                said.pop("horizon", None)
                said.pop("keep_ends", None)
            try:
                return seen, mine.profile(seen.source, **said), ""
            except NeuromineError as error:  # the columns must still be there, to take it back
                return seen, mine.profile(seen.source), str(error).replace(seen.source, table)

        self._notices.show(work, lambda found: self._draw(*found))

    def _draw(self, seen: Glance, profile: Profile, problem: str) -> None:
        draft, columns = self._draft, profile.columns.to_pylist()
        if problem:
            with notice(problem, "problem"):
                quiet_button("Undo my changes", on_click=self._reset)
        for suspect in profile.suspects:
            with notice(suspect.text, "warning" if suspect.kind == "leak" else "info"):
                if suspect.kind == "leak":
                    quiet_button(
                        "Leave out", on_click=lambda own=suspect: self._ignore(own.columns)
                    )
        if seen.is_sample:
            notice(f"This is of a sample of {profile.rows:,} rows. Training looks at them all.")
        for note in profile.notes:
            notice(note)
        with self._facts.clear():
            stat("Rows", f"{seen.rows:,}")
            stat("Columns", f"{len(columns):,}")
            stat("Inputs", f"{sum(each['role'] == 'input' for each in columns):,}")
        self._target.set_options([each["column"] for each in columns], value=draft.targets)
        if self._rows is None:
            with self._table:
                self._rows = ColumnTable(draft, self._profile)
        self._rows.show(columns)
        self._card.visible = True

    def _ignore(self, names: tuple[str, ...]) -> None:
        self._draft.roles |= dict.fromkeys(names, "ignore")
        self._profile()

    def _reset(self) -> None:
        self._draft.roles, self._draft.contents, self._draft.options = {}, {}, {}
        self._profile()


class ColumnTable(ui.element, component="../static/columns.js"):
    """One component with native controls, as a table may have 2,000 columns."""

    def __init__(self, draft: Draft, changed: Callable[[], None]) -> None:
        super().__init__()
        self._draft, self._names = draft, list[str]()

        def change(event: Any) -> None:
            place, part, value = event.args
            said = draft.roles if part == "role" else draft.contents
            said[self._names[place]] = value
            if not value:
                del said[self._names[place]]
            changed()

        self.on("chosen", change)

    def show(self, columns: list[dict[str, Any]]) -> None:
        self._names, draft = [each["column"] for each in columns], self._draft
        self.props["columns"] = [
            each
            | {
                "type": _plain_type(each["type"]),
                "saidRole": draft.roles.get(each["column"], ""),
                "saidContent": draft.contents.get(each["column"], ""),
                "why": for_a_page(why) if _is_news(each, why := each["why"] or "") else "",
            }
            for each in columns
        ]


def _is_news(column: dict[str, Any], why: str) -> bool:
    return column["role"] in ("ignored", "key") or "--" in why


def _plain_type(arrow_type: str) -> str:
    word = type_word(arrow_type)
    return next((plain for own, plain in _TYPES.items() if re.fullmatch(own, word)), word)
