"""Commands that design a network."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from neuromine.cli.app import command, print_json
from neuromine.cli.options import Charts, Json, Keywords, Name, NewName, Replace, Source
from neuromine.cli.output import Show

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def advise(
    *,
    source: Source,
    roles: Keywords,
    online: Annotated[
        bool, Option("--online", help="It must go on learning from new rows.")
    ] = False,
    fast: Annotated[bool, Option("--fast", help="It must learn in one pass or so.")] = False,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Measure a source, and recommend families, with reasons and commands. Nothing is stored."""
    advice = mine.advise(source, online=online, fast=fast, **roles, **reading)
    print_json(advice.to_dict()) if as_json else print(advice)


@command
def tune(
    *,
    name: NewName,
    source: Source,
    roles: Keywords,
    recipe: Keywords,
    seconds: Annotated[
        float, Option(metavar="S", help="The time for all of it, the final training too.")
    ] = 120,
    search: Annotated[
        str, Option(metavar="genetic|random", help="How new settings are proposed.")
    ] = "genetic",
    sweep: Annotated[
        str | None,
        Option(metavar="KEY=VALUES", help="Only try these: 0..10, 0..1:0.25, or relu,tanh."),
    ] = None,
    max_trials: Annotated[int, Option(metavar="N", help="End the search after so many.")] = 300,
    max_weights: Annotated[
        int, Option(metavar="N", help="The largest network that a search may choose.")
    ] = 300_000,
    charts: Charts = None,
    replace: Replace = False,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Search for better settings, and store the best model. Ctrl-C keeps the best so far."""
    from neuromine.insight.page import check_page, write_charts

    if charts is not None:
        check_page(charts, replace=replace)
    model = mine.tune(
        name, source, seconds=seconds, search=search, sweep=sweep, max_trials=max_trials,
        max_weights=max_weights, **recipe, **roles, **reading,
    )  # fmt: skip
    found = model.trials()
    if as_json:
        print_json(model.to_dict() | found.to_dict())
    else:
        print(f"{model.summary()}\n\n{found}")
    if charts is not None:
        write_charts(f"Trials of {model.record.label}", found.figures(), charts, replace=replace)


@command
def trials(*, name: Name, show: Show, mine: "Mine") -> None:
    """Show the trials by which tune, or --algorithm auto, chose a model."""
    model = mine.model(name)
    show(model.trials(), f"Trials of {model.record.label}")
