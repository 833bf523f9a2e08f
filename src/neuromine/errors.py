"""The one exception for users' mistakes, and the wording that such messages share."""

import difflib
import re
from collections.abc import Iterable


class NeuromineError(ValueError):
    """A mistake that the user can mend. The message names the place, the value and the fix."""


class DMXError(NeuromineError):
    """A mistake at a place in a DMX script, counting from 1."""

    def __init__(self, reason: str, line: int, column: int) -> None:
        super().__init__(reason, line, column)
        self.reason, self.line, self.column = reason, line, column

    def __str__(self) -> str:
        return f"Line {self.line}, column {self.column}: {self.reason}"


def printable(text: str) -> str:
    """Control characters spelt out, so that a user's value cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def suggestion(name: str, choices: Iterable[str], most: int = 12) -> str:
    """The sentence that follows "there is no `name`"."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if near:
        return f' Did you mean "{by_folded[near[0]]}"?'
    return f" There are: {listed(by_folded.values(), most)}." if by_folded else ""
