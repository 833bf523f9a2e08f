"""What an editor needs to know of DMX: its words, how to write a name, where a statement ends."""

import re
from functools import cache
from importlib.resources import files

from neuromine.ssas import definitions
from neuromine.ssas.functions import SCALAR_FUNCTIONS
from neuromine.ssas.parser import MARKS
from neuromine.ssas.procedures import PROCEDURES
from neuromine.ssas.rowset_services import CLUSTER_FUNCTIONS, FUNCTIONS, services
from neuromine.ssas.rowsets import ROWSETS

# The grammar takes these as names, and they are told apart later.
_OTHER_WORDS = (
    *definitions.TYPES, *definitions.CONTENTS, *definitions.DISTRIBUTIONS, *definitions.FLAGS,
    *definitions.METHODS, "PREDICT", "PREDICT_ONLY", "SKIP", "CONTENT", "SAMPLE_CASES",
    "INCLUDE_STATISTICS", "INCLUDE_NULL", "EXCLUDE_NULL", "INCLUSIVE", "EXCLUSIVE", "INPUT_ONLY",
)  # fmt: skip


@cache
def _keywords() -> frozenset[str]:
    grammar = files(__package__).joinpath("dmx.lark").read_text(encoding="utf-8")
    return frozenset([*re.findall(r'"([A-Z_]+)"i', grammar), *_OTHER_WORDS])


def words() -> list[tuple[str, str]]:
    """Each word that needs no declaring, and what it is."""
    kinds = {
        "keyword": sorted(_keywords()),
        "function": [*FUNCTIONS, *CLUSTER_FUNCTIONS, *SCALAR_FUNCTIONS],
        "procedure": list(PROCEDURES),
        "algorithm": [service["SERVICE_NAME"] for service in services()],
        "rowset": ["$system", *ROWSETS],
    }
    return [(word, kind) for kind, own in kinds.items() for word in own]


def written(name: str, *, bracketed: bool = False) -> str:
    """A name as DMX reads it: in brackets, if it needs them."""
    plain = re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in _keywords()
    return name if plain and not bracketed else f"[{name.replace(']', ']]')}]"


def unclosed(text: str) -> int | None:
    """Where a quote, a bracketed name or a comment opens, if the text ends inside one."""
    return next((mark.start() for mark in MARKS.finditer(text) if mark["stray"]), None)


def is_finished(text: str) -> bool:
    """Whether it ends in ; or a line of GO, comments aside."""
    code = MARKS.sub(lambda mark: "" if mark[0][0] in "-/" else "_", text)
    ends = re.search(r"(;|^[ \t]*GO)\s*\Z", code, re.I | re.M)
    return bool(ends) and unclosed(text) is None
