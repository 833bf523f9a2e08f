"""Commands that run a model on rows."""

import sys
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Annotated

from typer import Option

from neuromine.cli import options
from neuromine.cli.app import command, print_json
from neuromine.cli.options import Json, Keywords, Name, Nested, Prefix, Replace, Source, Table
from neuromine.cli.output import Destination
from neuromine.errors import NeuromineError, printable

if TYPE_CHECKING:
    from neuromine.mine import Mine

# Each dialect's module has its name. To import them would slow --help by a second.
_DIALECTS = [
    each.name for each in iter_modules([Path(__file__).parents[1] / "export/sql/dialects"])
]


@command
def predict(
    *,
    name: Name,
    source: Source,
    destination: Destination,
    prefix: Prefix = "",
    engine: options.Engine = None,
    master: options.Master = None,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
) -> None:
    """Add predictions to each row of a source.

    Without --out or --into, a terminal gets the first rows, and a pipe gets all as CSV.
    """
    from neuromine.insight.summary import predictions_text, preview_text
    from neuromine.stored_model.scored import Scored

    model = mine.model(name)
    on_spark = engine == "spark" or master is not None
    if on_spark and not destination.places:
        raise NeuromineError(
            "On Spark the rows never come here. Give --out FOLDER or --into TABLE."
        )
    asked: Keywords = {"prefix": prefix, "nested": nested, "progress": True, **reading}
    asked |= destination.keywords
    goes_nowhere = destination.out is None and destination.into is None
    if on_spark or (engine == "sql" and destination.into is not None):
        count = model.predict(source, engine=engine, master=master, **asked)["rows"][0].as_py()
        place = destination.places + ", inside the database" * (not on_spark)
        destination.confirm(count, printable(f"Wrote {count:,} rows to {place}."))
        return
    if engine in (None, "local") and not (goes_nowhere and destination.as_json):
        scored = model.write_predictions(source, **asked)
    else:
        scored = Scored.of(model.predict(source, engine=engine, **asked))
    first, count = scored.first, scored.n_rows
    if goes_nowhere:
        destination.show(first, lambda most: preview_text(first, count, model.model, most), "")
    else:
        column = first.column_names[-1]
        destination.confirm(
            count, predictions_text(count, scored.warnings, column, destination.places)
        )


@command
def sql(
    *,
    name: Name,
    table: Table,
    dialect: Annotated[
        str | None,
        Option(metavar="D", help=f"{', '.join(_DIALECTS)}. By default the database's."),
    ] = None,
    prefix: Prefix = "",
    training: Annotated[
        bool,
        Option("--training", help="Print a script that trains NAME. It takes train's options."),
    ] = False,
    include_rows: options.IncludeRows = False,
    roles: Keywords,
    recipe: Keywords,
    mine: "Mine",
) -> None:
    """Print the SELECT that scores a table, or a script that trains on it."""
    if training:
        text = mine.training_script(name, table, dialect=dialect, **recipe, **roles)
    else:
        nested = roles.pop("nested")
        if any(roles.values()) or recipe != options.recipe():
            raise NeuromineError("Roles and settings are for a script that trains. Add --training.")
        text = (
            mine.model(name).to_sql(
                table, dialect, prefix=prefix, nested=nested, include_rows=include_rows
            )
            + ";\n"
        )
    sys.stdout.buffer.write(text.encode())


@command
def deploy(
    *,
    name: Name,
    table: Table,
    view: Annotated[
        str | None, Option("--as", metavar="VIEW", help="The view's name. By default NAME_scored.")
    ] = None,
    replace: Replace = False,
    prefix: Prefix = "",
    nested: Nested = None,
    include_rows: options.IncludeRows = False,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Install a view of a table with the predictions added."""
    from dataclasses import asdict

    model = mine.model(name)
    done = model.deploy(
        table, view, replace=replace, prefix=prefix, nested=nested, include_rows=include_rows
    )
    if as_json:
        print_json(asdict(done))
        return
    compared = (
        f"On {done.rows_compared} rows it agrees with Python within {done.largest_difference:.0e}."
        if done.rows_compared
        else "The table is empty, so its answers could not be compared with Python's."
    )
    print(printable(f"Deployed {model.record.label} as the view {done.view}. {compared}"))
