"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar

import typer
from typer import Argument, Option

import neuromine
from neuromine.errors import NeuromineError
from neuromine.families.registry import ALGORITHMS


def columns_option(flag: str, help: str) -> Any:
    return Option(flag, metavar="COLUMN", help=help, show_default=False)


Name = Annotated[str, Argument(metavar="NAME", help="A model's name, or NAME@VERSION.")]
NewName = Annotated[
    str, Argument(metavar="NAME", help="The model's name. A used one gets a new version.")
]
SOURCE_HELP = "A file, a table or view, or a SELECT. - is standard input."
Source = Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)]
TrainingRows = Annotated[
    str | None,
    Argument(metavar="[SOURCE]", help="The training rows, if they are not where they were."),
]
Database = Annotated[
    str | None,
    Option(
        "--db",
        metavar="URL",
        help="The database. By default NEUROMINE_DB, or else neuromine.duckdb.",
    ),
]
Store = Annotated[
    str | None, Option("--store", metavar="URL", help="Keep models here, not in the database.")
]
Table = Annotated[str, Argument(metavar="TABLE", help="A table or view, or a SELECT.")]
Prefix = Annotated[str, Option(metavar="TEXT", help="Put before the added columns' names.")]
Nested = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]SOURCE", help="A child table, with several rows for each case."),
]
Engine = Annotated[
    str | None,
    Option(
        metavar="local|sql|spark", help="Where the work is done: here, in the database or on Spark."
    ),
]
Master = Annotated[
    str | None, Option(metavar="URL", help="Spark's master. By default this machine's cores.")
]
Columns = list[str] | None
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite what is there.")]
Charts = Annotated[
    str | None, Option(metavar="FILE", help="Also write the charts, as one .html page.")
]
IncludeRows = Annotated[
    bool, Option("--include-rows", help="Allow a model whose weights are copies of its rows.")
]
Keywords = dict[str, Any]
ALGORITHM_HELP = f"One of {', '.join(ALGORITHMS)}."
_Function = TypeVar("_Function", bound=Callable[..., Any])
GROUPS: dict[str, Callable[..., Any]] = {}


def group(function: _Function) -> _Function:
    """A command with a parameter named after this function gets its options, and its result."""
    GROUPS[function.__name__] = function
    return function


@group
def mine(context: typer.Context, db: Database = None, store: Store = None) -> "neuromine.Mine":
    """`--db` and `--store` may come before the command or after it."""
    connection = neuromine.connect(db or context.obj[0], store=store or context.obj[1])
    return context.with_resource(connection)


@group
def reading(
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="WORD", help="A word that a file uses for no value.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="A file's decimal mark, where it is ambiguous.")
    ] = None,
    dates: Annotated[
        str | None,
        Option(metavar="dmy|mdy|ymd", help="A file's order of dates, where it is ambiguous."),
    ] = None,
    max_memory: Annotated[
        str | None,
        Option(metavar="SIZE", help="Memory for rows, as 4GB. A larger source is read in batches."),
    ] = None,
) -> Keywords:
    return locals() | {"missing": missing or ()}


@group
def roles(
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
    columns: Annotated[
        Columns,
        Option(
            "--column",
            metavar="NAME=WORDS",
            help="A role, content or coding, as in income=log or size='ordered(S, M, L)'.",
        ),
    ] = None,
    nested: Nested = None,
    difference: Annotated[
        bool, Option("--difference", help="Learn from the changes of cumulative counters.")
    ] = False,
    per: Annotated[
        Columns, columns_option("--per", "Counters run separately for each of its values.")
    ] = None,
    order_by: Annotated[
        str | None, columns_option("--order-by", "The time. Test on the latest rows by it.")
    ] = None,
    group_by: Annotated[
        str | None,
        columns_option(
            "--group-by", "Keep each of its values on one side of the split; or each series."
        ),
    ] = None,
    horizon: Annotated[
        int | None, Option(metavar="STEPS", help="Learn to forecast this many steps ahead.")
    ] = None,
    lags: Annotated[
        int | None, Option(metavar="N", help="How many of the target's last values to read.")
    ] = None,
    season: Annotated[
        int | None, Option(metavar="STEPS", help="The length of a season. 1 is none.")
    ] = None,
    known: Annotated[
        Columns, columns_option("--known", "Its values are known ahead, as a plan's are.")
    ] = None,
    keep_ends: Annotated[
        bool, Option("--keep-ends", help="The first and last steps are whole, however low.")
    ] = False,
) -> Keywords:
    return locals()


def pairs(option: str, form: str, texts: list[str] | None) -> Iterator[tuple[str, str]]:
    """Both sides of each NAME=VALUE that was given to an option."""
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise NeuromineError(f'{option} takes {form}, not "{text}".')
        yield name, value


@group
def recipe(
    algorithm: Annotated[
        str | None,
        Option(
            metavar="A",
            help=f"{ALGORITHM_HELP} By default mlp, or with no target kohonen. auto races several.",
        ),
    ] = None,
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
) -> Keywords:
    settings: Keywords = {**assignments(set)}
    if max_seconds is not None:
        settings["max_seconds"] = max_seconds
    return {"algorithm": algorithm, "holdout": holdout, "seed": seed, "settings": settings}


def assignments(texts: list[str] | None) -> dict[str, str]:
    """The settings given to `--set`."""
    given = pairs("--set", "KEY=VALUE, such as hidden=32,16", texts)
    return {name.strip().replace("-", "_"): value for name, value in given}
