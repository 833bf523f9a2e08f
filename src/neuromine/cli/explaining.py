"""Commands that say what drives a model."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from neuromine.cli.app import command, print_json, show_result
from neuromine.cli.options import Charts, Json, Keywords, Name, Nested, Prefix, Replace, Source
from neuromine.errors import NeuromineError, printable

if TYPE_CHECKING:
    from neuromine.mine import Mine

Rows = Annotated[
    str | None, Argument(metavar="[SOURCE]", help="Rows to use in place of the training source.")
]
Target = Annotated[str | None, Option(metavar="COLUMN", help="Which target, if there are several.")]
State = Annotated[
    str | None, Option("--state", metavar="STATE", help="A class, or a range such as 10..20.")
]
Versus = Annotated[
    str | None, Option(metavar="STATE", help="The class or range to set against it.")
]
_ROWS_PREVIEWED = 10


@command
def explain(
    *,
    name: Name,
    source: Rows = None,
    target: Target = None,
    state: State = None,
    versus: Versus = None,
    given: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Hold an input at a value.")
    ] = None,
    charts: Charts = None,
    replace: Replace = False,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Say which columns and values drive a model, leaving out what cannot be told from noise."""
    fixed = {column: values[-1] for column, values in _assigned("--given", given).items()}
    found = mine.model(name).explain(
        source, target=target, state=state, versus=versus, given=fixed, nested=nested, **reading
    )
    show_result(found, f"What drives {name}", charts, replace, as_json)


@command
def steadiness(
    *,
    name: Name,
    source: Rows = None,
    runs: Annotated[int, Option(metavar="N", help="How many more times to train.")] = 6,
    target: Target = None,
    state: State = None,
    versus: Versus = None,
    charts: Charts = None,
    replace: Replace = False,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Train again with other seeds and hidden sizes, and show which findings survive."""
    found = mine.model(name).steadiness(
        source, runs=runs, target=target, state=state, versus=versus, nested=nested, **reading
    )
    show_result(found, f"The steadiness of {name}", charts, replace, as_json)


@command
def reasons(
    *,
    name: Name,
    source: Source,
    top: Annotated[int, Option(metavar="N", help="Reasons for each row.")] = 3,
    tolerance: Annotated[
        float, Option(metavar="SHARE", help="The relative error to aim at. More is quicker.")
    ] = 0.03,
    target: Target = None,
    state: State = None,
    background: Annotated[
        str | None, Option(metavar="SOURCE", help="Compare with these rows, not the training ones.")
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write to a file, by its ending.")
    ] = None,
    into: Annotated[str | None, Option(metavar="TABLE", help="Write to a table.")] = None,
    replace: Replace = False,
    prefix: Prefix = "",
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Add to each row the columns that most move its prediction from the average.

    Without --out or --into, a terminal gets the first rows, and a pipe gets all as CSV.
    """
    from neuromine.insight.findings.texts import reasons_text

    shown = out is None and into is None
    if shown and not as_json and not sys.stdout.isatty():
        out = "-"
    rows = mine.model(name).reasons(
        source, top=top, target=target, state=state, background=background, out=out, into=into,
        tolerance=tolerance, replace=replace, prefix=prefix, nested=nested, **reading,
    )  # fmt: skip
    if as_json and out != "-":
        print_json(rows.to_pylist() if shown else {"rows": len(rows), "out": out, "into": into})
    elif out is None and shown:
        print(reasons_text(rows, prefix, _ROWS_PREVIEWED))
    elif out != "-":
        print(printable(f"Wrote {len(rows):,} rows to {' and '.join(filter(None, (out, into)))}."))


@command
def what_if(
    *,
    name: Name,
    source: Source,
    set: Annotated[
        list[str], Option(metavar="COLUMN=VALUE", help="A change. Repeat it, for a column too.")
    ],
    row: Annotated[int | None, Option(metavar="N", help="Which row of the source, from 1.")] = None,
    target: Target = None,
    state: State = None,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Show how one row's prediction would change with other values."""
    from neuromine.insight.findings.texts import what_if_text

    lines = mine.model(name).what_if(
        source,
        _assigned("--set", set),
        row=row,
        target=target,
        state=state,
        nested=nested,
        **reading,
    )
    print_json(lines.to_pylist()) if as_json else print(what_if_text(lines))


def _assigned(option: str, texts: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts or ():
        column, equals, value = text.partition("=")
        if not equals:
            raise NeuromineError(f'{option} takes COLUMN=VALUE, not "{text}".')
        values.setdefault(column, []).append(value)
    return values
