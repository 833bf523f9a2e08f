"""Commands that choose inputs."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import Charts, Json, Keywords, Replace, Source

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def tree(
    *,
    source: Source,
    roles: Keywords,
    depth: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The most levels of splits. By default the data decides."),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="The same seed and rows give the same tree.")
    ] = 0,
    charts: Charts = None,
    replace: Replace = False,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Draw a decision tree, and list the columns that matter. Nothing is stored."""
    from neuromine.databases.files import check_writable
    from neuromine.insight.page import write_charts

    if charts:
        check_writable(charts, replace=replace, endings=[".html"])
    found = mine.tree(source, depth=depth, seed=seed, **roles, **reading)
    if charts:
        write_charts("Decision tree", found.figures(), charts, replace=replace)
    print_json(found.to_dict()) if as_json else print(found)
