"""Commands that run a model on rows."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import (
    Json,
    Keywords,
    Name,
    Nested,
    Prefix,
    Replace,
    Source,
    Table,
)
from neuromine.errors import printable

if TYPE_CHECKING:
    from neuromine.mine import Mine

_ROWS_PREVIEWED = 10


@command
def predict(
    *,
    name: Name,
    source: Source,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write to a file, by its ending.")
    ] = None,
    into: Annotated[str | None, Option(metavar="TABLE", help="Write to a table.")] = None,
    replace: Replace = False,
    prefix: Prefix = "",
    engine: Annotated[
        str, Option(metavar="local|sql", help="With sql, the database does the scoring.")
    ] = "local",
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Add predictions to each row of a source.

    Without --out or --into, a terminal gets the first rows, and a pipe gets all as CSV.
    """
    from neuromine.insight.summary import predictions_text, preview_text

    shown = out is None and into is None
    if shown and not as_json and not sys.stdout.isatty():
        out = "-"
    model = mine.model(name)
    rows = model.predict(
        source, out=out, into=into, replace=replace, prefix=prefix, engine=engine,
        nested=nested, **reading,
    )  # fmt: skip
    if engine == "sql" and into is not None:
        count = rows["rows"][0].as_py()
        done = printable(f"Wrote {count:,} rows to {into}, inside the database.")
        print_json({"rows": count, "out": None, "into": into}) if as_json else print(done)
    elif as_json and out != "-":
        print_json(rows.to_pylist() if shown else {"rows": len(rows), "out": out, "into": into})
    elif shown and out is None:
        print(preview_text(rows, model.model, _ROWS_PREVIEWED))
    else:
        where = " and ".join(place for place in (out, into) if place and place != "-")
        print(predictions_text(rows, where), file=sys.stderr if out == "-" else sys.stdout)


@command
def sql(
    *,
    name: Name,
    table: Table,
    dialect: Annotated[
        str | None,
        Option(
            metavar="D",
            help="duckdb, postgresql, sqlite, mysql or tsql. By default the database's.",
        ),
    ] = None,
    prefix: Prefix = "",
    nested: Nested = None,
    mine: "Mine",
) -> None:
    """Print the SELECT that scores a table."""
    statement = mine.model(name).to_sql(table, dialect, prefix=prefix, nested=nested)
    sys.stdout.buffer.write(f"{statement};\n".encode())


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
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Install a view of a table with the predictions added."""
    from dataclasses import asdict

    model = mine.model(name)
    done = model.deploy(table, view, replace=replace, prefix=prefix, nested=nested)
    if as_json:
        print_json(asdict(done))
        return
    compared = (
        f"On {done.rows_compared} rows it agrees with Python within {done.largest_difference:.0e}."
        if done.rows_compared
        else "The table is empty, so its answers could not be compared with Python's."
    )
    print(printable(f"Deployed {model.record.label} as the view {done.view}. {compared}"))
