"""How kernels are compiled, and where their machine code is kept."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from platformdirs import user_cache_path

# Kernels allocate nothing, so reference counting (`_nrt`) would only cost time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _cache_folder() -> Path:
    """One folder per edition of the sources: Numba misses edits to a callee in another file."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("neuromine")
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"


_CACHE_FOLDER = str(_cache_folder())


class _CompileNotice(event.Listener):
    """Explains the wait, once. Numba sends no event for code that it finds in the cache."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.given = True
            logging.getLogger("neuromine").warning(
                "Compiling neuromine's kernels for this processor. That takes up to half a "
                "minute, and happens once."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it."""
    config: Any = numba.config
    # Numba reads the folder while decorating; other libraries keep their own setting.
    theirs, config.CACHE_DIR = config.CACHE_DIR, _CACHE_FOLDER
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written: compile in each process
        return numba.njit(**_OPTIONS)(function)
    finally:
        config.CACHE_DIR = theirs


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only other kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
