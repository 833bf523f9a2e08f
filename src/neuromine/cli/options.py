"""Arguments and options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

from neuromine.errors import NeuromineError


def columns_option(flag: str, help: str) -> Any:
    return Option(flag, metavar="COLUMN", help=help, show_default=False)


Name = Annotated[str, Argument(metavar="NAME", help="A model's name, or NAME@VERSION.")]
SOURCE_HELP = "A file, a table or view, or a SELECT. - is standard input."
Source = Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)]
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
Columns = list[str] | None
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite what is there.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Missing = Annotated[
    list[str] | None, Option(metavar="WORD", help="A word that a file uses for no value.")
]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="A file's decimal mark, where it is ambiguous.")
]
Dates = Annotated[
    str | None,
    Option(metavar="dmy|mdy|ymd", help="A file's order of dates, where it is ambiguous."),
]


def reading(sheet: Sheet, missing: Missing, decimal: Decimal, dates: Dates) -> dict[str, Any]:
    return {"sheet": sheet, "missing": missing or (), "decimal": decimal, "dates": dates}


def assignments(texts: list[str] | None) -> dict[str, str]:
    """The pairs given to `--set`."""
    pairs = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise NeuromineError(f'--set takes KEY=VALUE, such as hidden=32,16; not "{text}".')
        pairs[name.strip().replace("-", "_")] = value
    return pairs
