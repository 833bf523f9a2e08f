"""Commands that write a report."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import Json, Keywords, Name, Nested, Replace, TrainingRows

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def report(
    *,
    name: Name,
    source: TrainingRows = None,
    out: Annotated[str, Option(metavar="FILE", help="The .html file to write.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")] = None,
    baselines: Annotated[
        bool | None, Option(help="Compare with boosted trees. By default, if they train quickly.")
    ] = None,
    replace: Replace = False,
    nested: Nested = None,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Write one page that opens offline: verdict, accuracy, findings, learning and the network."""
    written = mine.model(name).report(
        out, source, title=title, baselines=baselines, replace=replace, nested=nested, **reading
    )
    print_json(written.to_dict()) if as_json else print(written)
