"""Read and check a topology: modules by name, in order, as a dict or as the tables of TOML."""

import os
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuromine.errors import NeuromineError, listed, suggestion
from neuromine.families.hybrid.modules import (
    INPUT,
    OUTPUT,
    RBM,
    TYPES,
    Curves,
    Module,
    Output,
    Prototypes,
    as_tuple,
)
from neuromine.settings import Text, declared

_MOST_MODULES, _MOST_BYTES = 64, 1_000_000
_EXAMPLE = '{hidden = {type = "dense", nodes = 16}}'


class Declared(Text):
    """The domain of the `topology` setting. `modules_of` says what is wrong within one."""

    def holds(self, value: Any) -> bool:
        return isinstance(value, Mapping | str | os.PathLike)


def described(topology: Any) -> dict[str, Any]:
    """The topology itself, from a dict, a TOML file's path, or an inline TOML table."""
    if isinstance(topology, Mapping):
        return {k: deepcopy({**v}) if isinstance(v, Mapping) else v for k, v in topology.items()}
    text = os.fspath(topology)
    # Path.expanduser raises an error of its own for a ~name that is nobody's.
    inline, path = text.lstrip().startswith("{"), Path(os.path.expanduser(text))  # noqa: PTH111
    try:
        if inline:
            return dict(tomllib.loads(f"topology = {text}")["topology"])
        if path.suffix.lower() != ".toml":
            raise NeuromineError(
                f'The topology "{text}" must be a .toml file, or be written out as {_EXAMPLE}.'
            )
        if not path.is_file():
            raise NeuromineError(f'There is no topology file "{text}".')
        if path.stat().st_size > _MOST_BYTES:
            raise NeuromineError(f'The topology "{text}" is over {_MOST_BYTES:,} bytes long.')
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise NeuromineError(f'The topology "{text}" cannot be read as TOML: {error}.') from None


def modules_of(topology: Any) -> list[Module]:
    """The modules, ending with the output. Each one's `reads` and `columns` are spelt out."""
    tables = described(topology)
    if len(tables) > _MOST_MODULES:
        raise NeuromineError(f"A topology may have {_MOST_MODULES} modules, not {len(tables):,}.")
    ending = tables.pop(OUTPUT, {})
    modules: dict[str, Module] = {}
    for name, keys in [*tables.items(), (OUTPUT, ending)]:
        module = _module(name, keys)
        reads = as_tuple(module.reads)
        unread = [own for own in modules if not any(own in m.reads for m in modules.values())]
        if name == OUTPUT and not reads:
            reads = tuple(unread)
        if not reads and not module.columns:
            reads = (INPUT if isinstance(module, Curves) else [INPUT, *modules][-1],)
        module = replace(module, reads=(*dict.fromkeys(reads),), columns=as_tuple(module.columns))
        _check_reads(module, modules, [*tables, OUTPUT])
        modules[name] = module
    for name in [own for own in unread if own not in modules[OUTPUT].reads]:
        raise modules[name].mistake(
            f'leads nowhere. Add it to the reads of a later module or of "{OUTPUT}", or remove it.'
        )
    return list(modules.values())


def _module(name: Any, keys: Any) -> Module:
    if not isinstance(name, str) or not name.strip() or name == INPUT:
        raise NeuromineError(f"In the topology, a module cannot be named {name!r}. Rename it.")
    mistake = Module(name=name).mistake
    if not isinstance(keys, Mapping):
        raise mistake(
            f"must be a module's keys, not {keys!r}. Each module stands under its own name: "
            '[hidden] in TOML, or {"hidden": {"type": "dense"}} in Python.'
        )
    keys = dict(keys)
    kind: type[Module] = Output
    if name != OUTPUT:
        if "type" not in keys:
            raise mistake(f"needs a type: one of {listed(TYPES)}.")
        said = str(keys.pop("type"))
        if said.lower() not in TYPES:
            raise mistake(f'has the unknown type "{said}".{suggestion(said, TYPES)}')
        kind = TYPES[said.lower()]
    known = declared(kind)
    for key, value in keys.items():
        if key in ("frozen", "rate") and issubclass(kind, Prototypes):
            raise mistake(f"is always frozen, as no gradient passes through it. Remove {key}.")
        if key not in known:
            raise mistake(f'has no key "{key}".{suggestion(str(key), known)}')
        try:
            known[key].check(value)
        except NeuromineError:
            raise mistake(f"needs {key} to be {known[key].domain}, not {value!r}.") from None
    return kind(name=name, **keys)


def _check_reads(module: Module, earlier: Mapping[str, Module], names: list[str]) -> None:
    for name in module.reads:
        if name == INPUT:
            if module.columns:
                raise module.mistake(f'reads "{INPUT}", which is every column. Remove its columns.')
        elif name not in names:
            fix = suggestion(name, [INPUT, *earlier])
            raise module.mistake(f'reads "{name}", which is no module.{fix} Columns go in columns.')
        elif name not in earlier:
            raise module.mistake(f'reads "{name}", but a module can read only those above it.')
        elif isinstance(module, Curves):
            raise module.mistake(f'can read only columns, not "{name}". Remove its reads.')
        elif isinstance(module, RBM | Prototypes) and (moving := _first_learning(name, earlier)):
            stack = " For a stack, write nodes = [64, 32]." * isinstance(earlier[name], RBM)
            raise module.mistake(
                f'is trained first, so it cannot read "{moving}", which learns later. Give '
                f'"{moving}" frozen = true, or give "{module.name}" reads = "{INPUT}".{stack}'
            )


def _first_learning(name: str, modules: Mapping[str, Module]) -> str | None:
    """A module that learns, among this one and all that it depends on."""
    needed = {name}
    for module in reversed(list(modules.values())):
        if module.name in needed:
            if module.learns:
                return module.name
            needed |= {*module.reads}
    return None
