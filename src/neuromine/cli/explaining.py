"""Commands that say what drives a model."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import Json, Keywords, Name, Nested, Prefix, Source, pairs
from neuromine.cli.output import Destination, Show
from neuromine.errors import printable

if TYPE_CHECKING:
    from neuromine.mine import Mine

_FORM = "COLUMN=VALUE"
Rows = Annotated[
    str | None, Argument(metavar="[SOURCE]", help="Rows to use in place of the training source.")
]
Target = Annotated[
    str | None, Option(metavar="COLUMN", help="Which target, if there are several; or a measure.")
]
State = Annotated[
    str | None, Option("--state", metavar="STATE", help="A class, or a range such as 10..20.")
]
Versus = Annotated[
    str | None, Option(metavar="STATE", help="The class or range to set against it.")
]


@command
def explain(
    *,
    name: Name,
    source: Rows = None,
    target: Target = None,
    state: State = None,
    versus: Versus = None,
    given: Annotated[
        list[str] | None, Option(metavar=_FORM, help="Hold an input at a value.")
    ] = None,
    show: Show,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
) -> None:
    """Say which columns and values drive a model, leaving out what cannot be told from noise."""
    fixed = dict(pairs("--given", _FORM, given))
    found = mine.model(name).explain(
        source, target=target, state=state, versus=versus, given=fixed, nested=nested, **reading
    )
    show(found, f"What drives {name}")


@command
def steadiness(
    *,
    name: Name,
    source: Rows = None,
    runs: Annotated[int, Option(metavar="N", help="How many more times to train.")] = 6,
    target: Target = None,
    state: State = None,
    versus: Versus = None,
    show: Show,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
) -> None:
    """Train again with other seeds and hidden sizes, and show which findings survive."""
    found = mine.model(name).steadiness(
        source, runs=runs, target=target, state=state, versus=versus, nested=nested, **reading
    )
    show(found, f"The steadiness of {name}")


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
    destination: Destination,
    prefix: Prefix = "",
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
) -> None:
    """Add to each row the columns that most move its prediction from the average.

    Without --out or --into, a terminal gets the first rows, and a pipe gets all as CSV.
    """
    from neuromine.insight.findings.outcome import Outcome
    from neuromine.insight.findings.texts import reasons_text

    model = mine.model(name)
    rows = model.reasons(
        source, top=top, target=target, state=state, background=background, tolerance=tolerance,
        prefix=prefix, nested=nested, **destination.keywords, **reading,
    )  # fmt: skip
    written = f"Wrote {len(rows):,} rows to {destination.places or 'standard output'}."
    classes = bool(Outcome(model.model, target).states)
    destination.show(rows, partial(reasons_text, rows, prefix, classes=classes), printable(written))


@command
def what_if(
    *,
    name: Name,
    source: Source,
    set: Annotated[list[str], Option(metavar=_FORM, help="A change. Repeat it, for a column too.")],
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

    changes: dict[str, list[str]] = {}
    for column, value in pairs("--set", _FORM, set):
        changes.setdefault(column, []).append(value)
    lines = mine.model(name).what_if(
        source, changes, row=row, target=target, state=state, nested=nested, **reading
    )
    print_json(lines.to_pylist()) if as_json else print(what_if_text(lines))
