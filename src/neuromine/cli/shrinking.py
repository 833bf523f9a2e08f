"""The command that makes a smaller version of a model."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import Json, Keywords, Name, Nested, TrainingRows

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def shrink(
    *,
    name: Name,
    source: TrainingRows = None,
    weights: Annotated[
        str, Option(metavar="N|SHARE", help="The most weights: a count, or a share such as 10%.")
    ] = "10%",
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="distil trains one thin network; magnitude, energy, damage and surgeon prune the "
            "model's own.",
        ),
    ] = "distil",
    new_name: Annotated[
        str | None,
        Option("--as", metavar="NAME", help="Store it under this name, not as a new version."),
    ] = None,
    max_seconds: Annotated[
        float | None, Option(metavar="N", help="A cap on the time spent learning.")
    ] = None,
    threads: Annotated[
        int | None, Option(metavar="N", help="How many cores to use; all by default.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The seed; by default the model's own.")
    ] = None,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Distil or prune a model to a budget of weights, store it, and say what that cost."""
    small = mine.model(name).shrink(
        weights, method=method, name=new_name, source=source, max_seconds=max_seconds,
        threads=threads, seed=seed, nested=nested, **reading,
    )  # fmt: skip
    assert small.shrinkage is not None
    if as_json:
        print_json({"model": small.record.label, **small.shrinkage.to_dict()})
    else:
        print(f"Stored {small.record.label}. {small.shrinkage}")
