"""The command that brings models in."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from neuromine.cli.app import command

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def import_(
    *,
    file: Annotated[str, Argument(metavar="FILE", help="A .neuromine file.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Store it under another name.")
    ] = None,
    mine: "Mine",
) -> None:
    """Store a model from a file."""
    model = mine.import_model(file, name)
    print(f"Imported {model.record.label}.")
