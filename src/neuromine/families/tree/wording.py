"""A split in the user's own names and units."""

import calendar
import math
import re
from collections.abc import Sequence

from neuromine.cases.values import Kind, value_text

OTHER = "<other>"
_SECONDS_IN_A_DAY = 86_400
# A list this short is easier to read than "not in" any other.
_FEW_STATES = 3


def round_between(below: float, above: float, kind: Kind) -> tuple[float, str]:
    """The roundest number near the middle of a gap, and its text."""
    middle, slack = below / 2 + above / 2, (above - below) / 8
    if kind in ("moment", "time"):
        units = (seconds / _SECONDS_IN_A_DAY for seconds in (_SECONDS_IN_A_DAY, 3_600, 60, 1))
        rounded = [round(middle / unit) * unit for unit in units]
    else:
        rounded = [0.0, *(float(f"{middle:.{digits}e}") for digits in range(15))]
    number = next((each for each in rounded if abs(each - middle) <= slack), middle)
    dates = kind == "moment" and all(abs(end - round(end)) < 1e-7 for end in (below, above))
    return number, value_text(math.ceil(number) if dates else number, kind)


def time_in_cycle(cycle: str, below: float, above: float) -> tuple[float, str]:
    """As `round_between`, for days since the start of a year, a week or a day."""
    days, text = round_between(below, above, "time" if cycle == "day" else "moment")
    if cycle == "week":
        day, _, clock = text.partition(" ")
        text = f"{calendar.day_abbr[(int(day[-2:]) - 1) % 7]} {clock}".strip()
    elif cycle == "year":
        _, month, day = value_text(min(math.ceil(days), 364), "moment").split("-")
        text = f"{calendar.month_abbr[int(month)]} {int(day)}"
    return days, text


def quoted(state: str | None) -> str:
    """A state, in quotes if it could be taken for something else."""
    if state is None:
        return "NULL"
    unclear = state in ("", "NULL", OTHER) or state != state.strip() or re.search('[,()"]', state)
    return '"' + state.replace('"', '""') + '"' if unclear else state


def set_rules(name: str, rest: Sequence[str], named: Sequence[str]) -> tuple[str, str]:
    """The rule for the `rest` of a node's states, and for those `named`."""
    if len(rest) <= max(_FEW_STATES, len(named)):
        return _among(name, rest), _among(name, named)
    return _among(name, named, negated=True), _among(name, named)


def _among(name: str, states: Sequence[str], negated: bool = False) -> str:
    if len(states) != 1:
        return f"{name} {'not ' * negated}in ({', '.join(states)})"
    if states[0] == "NULL":
        return f"{name} is {'not ' * negated}NULL"
    return f"{name} {'!' * negated}= {states[0]}"
