"""The `neuromine` command. It parses, calls the public API and prints."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from neuromine.errors import NeuromineError, printable

USER_MISTAKE = 2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def application() -> Any:
    """The Typer application. Importing a module of commands adds them to it."""
    for commands in (
        "learning",
        "samples",
        "choosing",
        "tuning",
        "judging",
        "explaining",
        "mapping",
        "segmenting",
        "categories",
        "weights",
        "monitoring",
        "shrinking",
        "reporting",
        "scoring",
        "forecasting",
        "completing",
        "keeping",
        "importing",
        "dmx",
        "serving",
    ):
        import_module(f"{__name__}.{commands}")
    return import_module(f"{__name__}.app").app


def main(arguments: Sequence[str] | None = None) -> None:
    # Nothing here runs on BLAS, and its threads would spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The boosted trees' threads would spin too, and take ten times as long on a busy machine. With
    # no spinning at all, they take three times as long on an idle one.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    if arguments is None:  # the process is ours
        # The libraries make a great many lasting objects, which Python would search for garbage
        # over and over while they load, and again on the way out.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        # Windows would encode a pipe or a file in a code page that lacks most characters.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        application()(args=arguments, prog_name="neuromine")
    except NeuromineError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(USER_MISTAKE)
