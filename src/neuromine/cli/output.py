"""Groups of options that say where a command's answer goes."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from neuromine.cli.app import json_text, print_json
from neuromine.cli.options import Charts, Json, Keywords, Replace, group

if TYPE_CHECKING:
    import pyarrow as pa

Show = Callable[[Any, str], None]
_ROWS_PREVIEWED = 10
_ROWS_PRINTED_AT_ONCE = 10_000


@group
def show(charts: Charts = None, replace: Replace = False, as_json: Json = False) -> Show:
    """Gives a function that prints a result, and writes its charts under a title."""
    from neuromine.insight.page import check_page, write_charts

    if charts is not None:  # before the work, which may be long
        check_page(charts, replace=replace)

    def show_result(result: Any, title: str) -> None:
        print_json(result.to_dict()) if as_json else print(result)
        if charts is not None:
            write_charts(title, result.figures(), charts, replace=replace)

    return show_result


@dataclass(frozen=True)
class Destination:
    """Where rows go. An `out` of - is standard output."""

    out: str | None
    into: str | None
    replace: bool
    as_json: bool

    @property
    def keywords(self) -> Keywords:
        return {"out": self.out, "into": self.into, "replace": self.replace}

    @property
    def places(self) -> str:
        return " and ".join(place for place in (self.out, self.into) if place and place != "-")

    def show(self, rows: "pa.Table", preview: Callable[[int], str], written: str) -> None:
        """Print rows that went nowhere, or else say that they were written."""
        if self.out is not None or self.into is not None:
            self.confirm(len(rows), written)
        else:
            _print_records(rows) if self.as_json else print(preview(_ROWS_PREVIEWED))

    def confirm(self, count: int, written: str) -> None:
        if self.out == "-":
            print(written, file=sys.stderr)
        elif self.as_json:
            print_json({"rows": count, "out": self.out, "into": self.into})
        else:
            print(written)


def _print_records(rows: "pa.Table") -> None:
    """What `print_json` prints for the list of them, with few of them Python objects at a time."""
    lead = "["
    for batch in filter(len, rows.to_batches(_ROWS_PRINTED_AT_ONCE)):
        print(lead + json_text(batch.to_pylist())[1:-2], end="")
        lead = ","
    print("\n]" if len(rows) else "[]")


@group
def destination(
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write to a file, by its ending.")
    ] = None,
    into: Annotated[str | None, Option(metavar="TABLE", help="Write to a table.")] = None,
    replace: Replace = False,
    as_json: Json = False,
) -> Destination:
    piped = out is None and into is None and not as_json and not sys.stdout.isatty()
    return Destination("-" if piped else out, into, replace, as_json)
