"""Keep the text of a project's files in its place. DMX and T-SQL quote alike."""

import re
from collections.abc import Iterable

from neuromine.errors import NeuromineError

_QUOTED = re.compile(r"""('[^']*'|"[^"]*"|\[(?:[^\]]|\]\])*+\])""")


def named(*parts: str) -> str:
    for part in parts:
        if not part or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", part):
            raise NeuromineError(f"{part!r} cannot be a name.")
    return ".".join("[" + part.replace("]", "]]") + "]" for part in parts)


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def enclosed(items: Iterable[str]) -> str:
    """A list in brackets, an item to a line."""
    return "(\n  " + ",\n".join(items).replace("\n", "\n  ") + "\n)"


def condition(text: str) -> str:
    """A filter on one line, which cannot reach past the brackets that will hold it."""
    pieces = _QUOTED.split(text)
    bare = " ".join(pieces[::2])
    if (
        re.search(r"""[;'"\[\]]|--|//|/\*""", bare)
        or not is_balanced(bare)
        or "\n" in "".join(pieces[1::2])
    ):
        raise NeuromineError(f"Its filter is not one condition: {text}")
    pieces[::2] = [re.sub(r"\s+", " ", piece) for piece in pieces[::2]]
    return "".join(pieces)


def is_balanced(code: str) -> bool:
    depth = 0
    for bracket in re.findall(r"[()]", code):
        depth += 1 if bracket == "(" else -1
        if depth < 0:
            return False
    return depth == 0
