"""What the commands share. Each imports its own needs, so that `--help` is quick."""

import json
from typing import Annotated, Any

import typer
from typer import Option

import neuromine
from neuromine.cli.options import (
    Database,
    Store,
)

app = typer.Typer(
    help="Neural-network data mining inside SQL databases. Start with: neuromine demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"neuromine {neuromine.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    context: typer.Context,
    db: Database = None,
    store: Store = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = (db, store)


def connect(context: typer.Context, db: str | None, store: str | None) -> "neuromine.Mine":
    """`--db` and `--store` may come before the command or after it."""
    return neuromine.connect(db or context.obj[0], store=store or context.obj[1])


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))
