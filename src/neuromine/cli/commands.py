"""The commands. Each imports what it needs, so that `--help` is quick."""

import json
import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

import neuromine
from neuromine.cli import options
from neuromine.cli.options import (
    Database,
    Dates,
    Decimal,
    Json,
    Missing,
    Name,
    Replace,
    Sheet,
    Source,
    Store,
    columns_option,
)
from neuromine.errors import printable

app = typer.Typer(
    help="Neural-network data mining inside SQL databases. Start with: neuromine demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Columns = list[str] | None
_ROWS_PREVIEWED = 10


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


def _connect(context: typer.Context, db: str | None, store: str | None) -> "neuromine.Mine":
    """`--db` and `--store` may come before the command or after it."""
    return neuromine.connect(db or context.obj[0], store=store or context.obj[1])


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


@app.command()
def demo(context: typer.Context, db: Database = None, store: Store = None) -> None:
    """Will it rain in Seattle tomorrow? Train, test and predict."""
    from neuromine.cli.demo import run_demo

    given = {"--db": db or context.obj[0], "--store": store or context.obj[1]}
    where = [word for pair in given.items() if pair[1] for word in pair]
    with _connect(context, db, store) as mine:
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
    with _connect(context, db, store) as mine:
        model = mine.train(
            name, source, target,
            algorithm=algorithm, ignore=ignore, key=key, input=input, discrete=discrete,
            continuous=continuous, holdout=holdout, seed=seed, order_by=order_by,
            group_by=group_by, engine=engine, settings=settings,
            **options.reading(sheet, missing, decimal, dates),
        )  # fmt: skip
    _print_json(model.to_dict()) if as_json else print(model.summary())


@app.command()
def predict(
    context: typer.Context,
    name: Name,
    source: Source,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write to a file, by its ending.")
    ] = None,
    into: Annotated[str | None, Option(metavar="TABLE", help="Write to a table.")] = None,
    replace: Replace = False,
    prefix: Annotated[
        str, Option(metavar="TEXT", help="Put before the added columns' names.")
    ] = "",
    sheet: Sheet = None,
    missing: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    db: Database = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Add predictions to each row of a source.

    Without --out or --into, a terminal gets the first rows, and a pipe gets all as CSV.
    """
    from neuromine.insight.summary import predictions_text, preview_text

    shown = out is None and into is None
    if shown and not as_json and not sys.stdout.isatty():
        out = "-"
    with _connect(context, db, store) as mine:
        model = mine.model(name)
        rows = model.predict(
            source, out=out, into=into, replace=replace, prefix=prefix,
            **options.reading(sheet, missing, decimal, dates),
        )  # fmt: skip
    if as_json and out != "-":
        _print_json(rows.to_pylist() if shown else {"rows": len(rows), "out": out, "into": into})
    elif shown and out is None:
        print(preview_text(rows, model.model, _ROWS_PREVIEWED))
    else:
        where = " and ".join(place for place in (out, into) if place and place != "-")
        print(predictions_text(rows, where), file=sys.stderr if out == "-" else sys.stdout)


@app.command()
def evaluate(
    context: typer.Context,
    name: Name,
    source: Annotated[str | None, Argument(metavar="[SOURCE]", help=options.SOURCE_HELP)] = None,
    sheet: Sheet = None,
    missing: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    db: Database = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Say how good a model is, on its holdout or on a source."""
    with _connect(context, db, store) as mine:
        scores = mine.evaluate(name, source, **options.reading(sheet, missing, decimal, dates))
    _print_json(scores.to_dict()) if as_json else print(scores)


@app.command()
def models(
    context: typer.Context, db: Database = None, store: Store = None, as_json: Json = False
) -> None:
    """List the stored models."""
    from neuromine.insight.summary import listing_text

    with _connect(context, db, store) as mine:
        listing = mine.models()
    if as_json:
        _print_json(listing.to_pylist())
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
    with _connect(context, db, store) as mine:
        model = mine.model(name)
    _print_json(model.to_dict()) if as_json else print(model.show())


@app.command()
def drop(
    context: typer.Context,
    name: Name,
    db: Database = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Delete every version of NAME, or only NAME@VERSION."""
    with _connect(context, db, store) as mine:
        dropped = mine.drop(name)
    _print_json({"dropped": dropped}) if as_json else print(f"Dropped {', '.join(dropped)}.")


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
        _print_json(described)
        return
    for setting in described:
        print("{name} = {default}\n    {help}\n    Takes {takes}.".format(**setting))
