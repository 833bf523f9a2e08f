"""The prompt of `neuromine dmx`."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from neuromine.cli.dmx_output import Printer, pointing_at
from neuromine.errors import NeuromineError, printable
from neuromine.ssas import vocabulary

if TYPE_CHECKING:
    from neuromine.mine import Mine

_GREETING = "End a statement with ; or GO. Tab completes, Ctrl-C cancels, Ctrl-D leaves."
_LEAVING = ("exit", "quit")
_PASSWORD = re.compile(r"(?:password|pwd)\s*=|://[^\s/]*:[^\s]*@", re.I)
_OWNERS = {"structure": "DMSCHEMA_MINING_STRUCTURE_COLUMNS", "model": "DMSCHEMA_MINING_COLUMNS"}


def converse(mine: "Mine", parameters: Mapping[str, Any], as_json: bool) -> None:
    completer, keys = Names(mine), KeyBindings()

    @keys.add("enter")
    def _enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if vocabulary.is_finished(buffer.text) or buffer.text.strip().lower() in ("", *_LEAVING):
            buffer.validate_and_handle()
        else:
            buffer.newline()

    session: PromptSession[str] = PromptSession(
        "dmx> ",
        multiline=True,
        prompt_continuation="...> ",
        history=_history(),
        completer=completer,
        complete_while_typing=False,
        key_bindings=keys,
    )
    print(_GREETING)
    while True:
        script = ""
        try:
            script = session.prompt()
            if script.strip(" \n;").lower() in _LEAVING:
                return
            with pointing_at(script), Printer(as_json, sys.stdout) as printer:
                for result in mine.dmx_results(script, **parameters):
                    printer.show(result)
        except EOFError:
            return
        except KeyboardInterrupt:
            print("Cancelled.", file=sys.stderr)
        except NeuromineError as error:
            print(f"Error: {printable(str(error))}", file=sys.stderr)
        completer.forget()


class _DiscreetHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if not _PASSWORD.search(string):
            with suppress(OSError):  # a full disk is no reason to lose the statement
                super().store_string(string)


def _history() -> History:
    path = user_state_path("neuromine") / "dmx_history"
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        path.chmod(0o600)
    except OSError as error:
        print(f"The history will not be kept in {path}: {error.strerror}.", file=sys.stderr)
        return InMemoryHistory()
    return _DiscreetHistory(path)


class Names(Completer):
    """Models, structures, columns and DMX's own words. The store is read at the first Tab."""

    def __init__(self, mine: "Mine") -> None:
        self._mine = mine

    def forget(self) -> None:
        vars(self).pop("_columns", None)

    @cached_property
    def _columns(self) -> dict[tuple[str, str], list[str]]:
        """By their owner's name and kind."""
        columns: dict[tuple[str, str], list[str]] = {}
        for kind, rowset in _OWNERS.items():
            query = f"SELECT {kind}_NAME, COLUMN_NAME FROM $system.{rowset}"
            with suppress(NeuromineError):  # running a statement will say what is wrong
                owners, names = (each.to_pylist() for each in self._mine.dmx(query).columns)
                for owner, name in zip(owners, names, strict=True):
                    columns.setdefault((owner, kind), []).append(name)
        return columns

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        opening = vocabulary.unclosed(before)
        bracketed = opening is not None
        if opening is not None and before[opening] != "[":
            return
        typed = before[opening:] if bracketed else re.split(r"[^\w$]", before)[-1]
        begun = typed.removeprefix("[").casefold()
        # Once a statement names a model or a structure, only its columns are of use.
        mentioned = [
            own
            for (owner, _), own in self._columns.items()
            if re.search(
                rf"(?<!\w){re.escape(owner.replace(']', ']]'))}(?!\w)", document.text, re.I
            )
        ]
        columns = [(name, "column") for own in mentioned or self._columns.values() for name in own]
        choices = [
            (name, vocabulary.written(name, bracketed=bracketed), kind)
            for name, kind in dict.fromkeys([*self._columns, *columns])
        ]
        choices += [(word, word, kind) for word, kind in vocabulary.words() if not bracketed]
        for name, text, kind in choices:
            if name.casefold().startswith(begun):
                yield Completion(text, -len(typed), display_meta=kind)
