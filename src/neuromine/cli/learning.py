"""Commands that make a model."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from neuromine.cli import options
from neuromine.cli.app import app, connect, print_json
from neuromine.cli.options import (
    Columns,
    Database,
    Dates,
    Decimal,
    Json,
    Missing,
    Sheet,
    Source,
    Store,
    columns_option,
)


@app.command()
def demo(context: typer.Context, db: Database = None, store: Store = None) -> None:
    """Will it rain in Seattle tomorrow? Train, test and predict."""
    from neuromine.cli.demo import run_demo

    given = {"--db": db or context.obj[0], "--store": store or context.obj[1]}
    where = [word for pair in given.items() if pair[1] for word in pair]
    with connect(context, db, store) as mine:
        run_demo(mine, lambda words: app(args=words, standalone_mode=False), where)


@app.command()
def train(
    context: typer.Context,
    name: Annotated[
        str, Argument(metavar="NAME", help="The model's name. A used one gets a new version.")
    ],
    source: Source,
    target: Annotated[
        Columns, columns_option("--target", "What to predict. Repeat it for several.")
    ] = None,
    ignore: Annotated[Columns, columns_option("--ignore", "Leave it out.")] = None,
    key: Annotated[Columns, columns_option("--key", "It only identifies rows.")] = None,
    input: Annotated[
        Columns, columns_option("--input", "Use it, though it looks like a key.")
    ] = None,
    discrete: Annotated[Columns, columns_option("--discrete", "It holds categories.")] = None,
    continuous: Annotated[Columns, columns_option("--continuous", "It holds quantities.")] = None,
    algorithm: Annotated[str, Option(metavar="A", help="mlp, linear or backprop.")] = "mlp",
    set: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A setting. `neuromine settings` lists them."),
    ] = None,
    max_seconds: Annotated[
        float | None, Option(metavar="S", help="A cap on the time spent learning.")
    ] = None,
    holdout: Annotated[
        float | None, Option(metavar="PERCENT", help="Rows kept for testing.  [default: 20]")
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="The same seed and rows give the same model.")
    ] = 0,
    order_by: Annotated[
        str | None, columns_option("--order-by", "Test on the latest rows by it.")
    ] = None,
    group_by: Annotated[
        str | None,
        columns_option("--group-by", "Keep each of its values on one side of the split."),
    ] = None,
    engine: Annotated[str, Option(metavar="local", help="Where training runs.")] = "local",
    sheet: Sheet = None,
    missing: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    db: Database = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Train a network, test it on a holdout, and store it."""
    settings: dict[str, Any] = options.assignments(set)
    if max_seconds is not None:
        settings["max_seconds"] = max_seconds
    with connect(context, db, store) as mine:
        model = mine.train(
            name, source, target,
            algorithm=algorithm, ignore=ignore, key=key, input=input, discrete=discrete,
            continuous=continuous, holdout=holdout, seed=seed, order_by=order_by,
            group_by=group_by, engine=engine, settings=settings,
            **options.reading(sheet, missing, decimal, dates),
        )  # fmt: skip
    print_json(model.to_dict()) if as_json else print(model.summary())


@app.command()
def settings(
    algorithm: Annotated[
        str, Argument(metavar="[ALGORITHM]", help="mlp, linear or backprop.")
    ] = "mlp",
    as_json: Json = False,
) -> None:
    """List what --set can change."""
    from neuromine.families.registry import algorithm_named

    described = algorithm_named(algorithm).described_settings()
    if as_json:
        print_json(described)
        return
    for setting in described:
        print("{name} = {default}\n    {help}\n    Takes {takes}.".format(**setting))
