"""Commands on the store of models."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import IncludeRows, Json, Name, Replace
from neuromine.errors import printable
from neuromine.families.registry import algorithm_named

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def models(*, mine: "Mine", as_json: Json = False) -> None:
    """List the stored models."""
    from neuromine.insight.summary import listing_text

    listing = mine.models()
    if as_json:
        print_json(listing.to_pylist())
    elif len(listing):
        print(listing_text(listing))
    else:
        print(printable(f"{mine.store.database} holds no models. Try: neuromine demo"))


@command
def show(
    *,
    name: Name,
    content: Annotated[
        bool,
        Option("--content", help="Show every node and weight, as Analysis Services' CONTENT does."),
    ] = False,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Show a model's rows, scores, columns, layers and settings."""
    from neuromine.ssas.content import content_rowset
    from neuromine.ssas.content_text import content_text, named_content

    model = mine.model(name)
    if content:
        kept = model.record.scores.get("leaves"), model.evaluate().segments
        rowset = content_rowset(model.model, model.name, str(mine.store.database), *kept)
        print_json(named_content(rowset)) if as_json else print(content_text(rowset))
    elif as_json:
        print_json(model.to_dict())
    else:
        print(model.show())
        if algorithm_named(model.record.algorithm).shows_content:
            tree = content_text(content_rowset(model.model, model.name, ""), short=True)
            print(f"\nContent (--content has every node and weight)\n{tree}")


@command
def drop(
    *,
    name: Name,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Delete every version of NAME, or only NAME@VERSION.

    A deployed view has its own copy of the weights, and stays.
    """
    dropped = mine.drop(name)
    print_json({"dropped": dropped}) if as_json else print(f"Dropped {', '.join(dropped)}.")


@command
def export(
    *,
    name: Name,
    file: Annotated[str, Argument(metavar="FILE", help="Ends in .neuromine, .onnx or .pmml.")],
    replace: Replace = False,
    include_rows: IncludeRows = False,
    mine: "Mine",
) -> None:
    """Write a model to a file: our own, ONNX or PMML."""
    model = mine.model(name)
    model.export(file, replace=replace, include_rows=include_rows)
    print(printable(f"Wrote {model.record.label} to {file}."))
