"""Commands that make a model."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from neuromine.cli import options
from neuromine.cli.app import app, command, print_json
from neuromine.cli.options import Database, Json, Keywords, NewName, Source, Store
from neuromine.errors import NeuromineError
from neuromine.families.registry import DEFAULT_ALGORITHM, algorithm_named

if TYPE_CHECKING:
    from neuromine.mine import Mine


@command
def demo(
    context: typer.Context,
    topic: Annotated[
        str | None,
        Argument(metavar="[xor]", help="Instead, watch small networks learn XOR, and fail to."),
    ] = None,
    db: Database = None,
    store: Store = None,
) -> None:
    """Will it rain in Seattle tomorrow? Train, test, predict and write a report."""
    if topic is not None:
        if topic.lower() != "xor":
            raise NeuromineError(f'There is no demo "{topic}". Give xor, or nothing for the rain.')
        from neuromine.cli.demo_xor import run_xor_demo

        run_xor_demo(options.mine(context, db, store))
        return
    from neuromine.cli.demo import run_demo

    run_demo(
        options.mine(context, db, store),
        lambda words: app(args=words, standalone_mode=False),
        db or context.obj[0],
        store or context.obj[1],
    )


@command
def profile(
    *, source: Source, roles: Keywords, reading: Keywords, mine: "Mine", as_json: Json = False
) -> None:
    """Show each column as training would take it, and name leaks, keys, counters and duplicates."""
    found = mine.profile(source, progress=True, **roles, **reading)
    print_json(found.to_dict()) if as_json else print(found)


@command
def train(
    *,
    name: NewName,
    source: Source,
    roles: Keywords,
    recipe: Keywords,
    engine: options.Engine = None,
    master: options.Master = None,
    update: Annotated[
        bool, Option("--update", help="Carry the newest version forward on these new rows.")
    ] = False,
    reading: Keywords,
    mine: "Mine",
    as_json: Json = False,
) -> None:
    """Train a network, test it on a holdout, and store it."""
    model = mine.train(
        name, source, engine=engine, master=master, update=update, **recipe, **roles, **reading
    )
    print_json(model.to_dict()) if as_json else print(model.summary())


@command
def settings(
    algorithm: Annotated[
        str, Argument(metavar="[ALGORITHM]", help=options.ALGORITHM_HELP)
    ] = DEFAULT_ALGORITHM,
    engine: Annotated[
        str, Option(metavar="local|sql", help="With sql, what training in the database takes.")
    ] = "local",
    as_json: Json = False,
) -> None:
    """List what --set can change."""
    described = algorithm_named(algorithm).described_settings()
    if engine == "sql":
        from neuromine.engines.sql.settings import described_settings

        described = described_settings(algorithm)
    if as_json:
        print_json(described)
        return
    for setting in described:
        print("{name} = {default}\n    {help}\n    Takes {takes}.".format(**setting))
