"""What the commands share. Each imports its own needs, so that `--help` is quick."""

import json
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

import typer
from typer import Option

import neuromine
from neuromine.cli.options import GROUPS, Database, Store

app = typer.Typer(
    help="Neural-network data mining inside SQL databases. Start with: neuromine demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Add a command, with the options of each group that one of its parameters is named after."""
    own = signature(function).parameters
    groups = {name: signature(GROUPS[name]).parameters for name in own if name in GROUPS}

    @wraps(function)
    def run(**given: Any) -> None:
        made = {
            name: GROUPS[name](**{p: given[p] for p in group}) for name, group in groups.items()
        }
        function(**(made | {name: given[name] for name in own if name not in groups}))

    parameters = {
        name: p for each in own for name, p in groups.get(each, {each: own[each]}).items()
    }
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    vars(run)["__signature__"] = Signature(keywords)
    app.command(function.__name__.removesuffix("_").replace("_", "-"))(run)
    return function


def json_text(value: Any) -> str:
    """With null for NaN and the infinities, which JSON lacks."""
    plain = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    return json.dumps(plain, indent=2)


def print_json(value: Any) -> None:
    print(json_text(value))
