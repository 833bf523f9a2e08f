"""A source column as a model knows it: its role, its type and how it is coded."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from neuromine.cases.text import Spelling
from neuromine.cases.values import Kind

Role = Literal["input", "target", "key", "ignored"]

# Periods in days. Phases count from 1970-01-01 00:00.
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}


@dataclass(frozen=True)
class NumberCoding:
    """input = (clip(x, low, high) - centre) / scale, with `fill` for x where it is NULL.

    A value outside `least` to `most` is flagged. `missing` adds an input that is 1 for NULL;
    without it NULL is flagged too. Each cycle adds its sine and cosine, which are 0 for NULL.
    """

    centre: float
    scale: float
    low: float
    high: float
    fill: float
    least: float
    most: float
    missing: bool = False
    cycles: tuple[str, ...] = ()


@dataclass(frozen=True)
class StateCoding:
    """An input per state (None is NULL), then one for all the rest if `other_count` rows were.

    `rare` lists values that were among those; anything else is flagged as new. Where there is
    no input for the rest, a new value gives each state's input that state's share of the rows.
    """

    states: tuple[str | None, ...]
    counts: tuple[int, ...]
    other_count: int = 0
    rare: tuple[str | None, ...] = ()


Coding = NumberCoding | StateCoding
_CODINGS: dict[str, Any] = {"number": NumberCoding, "states": StateCoding}


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    kind: Kind
    type: str  # the Arrow type, in which a target's labels come back
    coding: Coding | None = None
    reason: str = ""  # why it is left out, or coded other than its type suggests
    spelling: Spelling = field(default_factory=Spelling)


def coding_as_json(coding: Coding) -> dict[str, Any]:
    name = next(name for name, known in _CODINGS.items() if isinstance(coding, known))
    return {"coding": name, **asdict(coding)}


def coding_from_json(data: dict[str, Any]) -> Coding:
    values: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in data.items()
    }
    coding: Coding = _CODINGS[values.pop("coding")](**values)
    return coding
