"""Commands on the store of models."""

from typing import Annotated

import typer
from typer import Argument, Option

from neuromine.cli.app import app, connect, print_json
from neuromine.cli.options import (
    Database,
    Json,
    Name,
    Replace,
    Store,
)
from neuromine.errors import printable


@app.command()
def models(
    context: typer.Context, db: Database = None, store: Store = None, as_json: Json = False
) -> None:
    """List the stored models."""
    from neuromine.insight.summary import listing_text

    with connect(context, db, store) as mine:
        listing = mine.models()
    if as_json:
        print_json(listing.to_pylist())
    elif len(listing):
        print(listing_text(listing))
    else:
        print(printable(f"{mine.store.database} holds no models. Try: neuromine demo"))


@app.command()
def show(
    context: typer.Context,
    name: Name,
    db: Database = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Show a model's rows, scores, columns, layers and settings."""
    with connect(context, db, store) as mine:
        model = mine.model(name)
    print_json(model.to_dict()) if as_json else print(model.show())


@app.command()
def drop(
    context: typer.Context,
    name: Name,
    db: Database = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Delete every version of NAME, or only NAME@VERSION."""
    with connect(context, db, store) as mine:
        dropped = mine.drop(name)
    print_json({"dropped": dropped}) if as_json else print(f"Dropped {', '.join(dropped)}.")


@app.command()
def export(
    context: typer.Context,
    name: Name,
    file: Annotated[str, Argument(metavar="FILE", help="Ends in .neuromine, .onnx or .pmml.")],
    replace: Replace = False,
    db: Database = None,
    store: Store = None,
) -> None:
    """Write a model to a file: our own, ONNX or PMML."""
    with connect(context, db, store) as mine:
        model = mine.model(name)
        model.export(file, replace=replace)
    print(printable(f"Wrote {model.record.label} to {file}."))


@app.command("import")
def import_model(
    context: typer.Context,
    file: Annotated[str, Argument(metavar="FILE", help="A .neuromine file.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Store it under another name.")
    ] = None,
    db: Database = None,
    store: Store = None,
) -> None:
    """Store a model from a file."""
    with connect(context, db, store) as mine:
        model = mine.import_model(file, name)
    print(f"Imported {model.record.label}.")
