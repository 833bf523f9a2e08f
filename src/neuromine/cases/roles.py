"""Decide what each column is for, and whether it holds quantities or categories."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column
from neuromine.cases.text import Spelling
from neuromine.cases.values import (
    Values,
    as_numbers,
    distinct,
    exceeds_floats,
    kind_of,
    plain_type,
    unpacked,
)
from neuromine.errors import NeuromineError

# Below this many rows, all values being different says little.
_ROWS_TO_TELL_A_KEY = 20
_KEY_DISTINCT_SHARE = 0.95
# A measurement would have repeated this often by chance; with no repeat, it is a counter.
_EXPECTED_REPEATS = 12
_MOST_NUMBERED_CLASSES = 10
_IDENTIFIER = re.compile(
    r"(?:^|[\W_])(?i:id|key|guid|uuid|handle|hash|address)$|[a-z](?:Id|ID|Key|Hash|Handle)$"
)
_TIME = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:year|yr|month|week|day|date|time|timestamp|ts|epoch|period)"
    r"(?:$|[\W_]|(?=[A-Z]))"
)
# Years, and dates as yyyymm or yyyymmdd.
_CALENDARS = ((1500, 2200), (190001, 220012), (19000101, 22001231))


@dataclass(frozen=True)
class Roles:
    """What the user has said of the columns, by their exact names. The rest is guessed."""

    target: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    input: tuple[str, ...] = ()
    discrete: tuple[str, ...] = ()
    continuous: tuple[str, ...] = ()
    group: tuple[str, ...] = ()  # the column, if any, whose values keep their rows together
    spellings: Mapping[str, Spelling] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for exclusive in (("target", "ignore", "key", "input"), ("discrete", "continuous")):
            taken: dict[str, str] = {}
            for role in exclusive:
                for name in getattr(self, role):
                    if taken.setdefault(name, role) != role:
                        raise NeuromineError(
                            f'Column "{name}" is given as both --{taken[name]} and --{role}.'
                        )

    def used(self, table: pa.Table) -> list[Values]:
        """The columns that the user has not ruled out."""
        unused = {*self.ignore, *self.key} - {*self.group}
        return [table[name] for name in table.schema.names if name not in unused]


def assign_roles(table: pa.Table, roles: Roles) -> list[tuple[Column, bool]]:
    """Each column, not yet coded, and whether it is a category."""
    assigned = [_assign(name, unpacked(table[name]), roles) for name in table.schema.names]
    if not any(column.role == "input" for column, _ in assigned):
        # With nothing else to go on, a counter is the user's x: a year, a step, a position.
        assigned = [
            (
                replace(column, role="input", reason="")
                if _is_guessed_counter(column, roles)
                else column,
                states,
            )
            for column, states in assigned
        ]
    return assigned


def _is_guessed_counter(column: Column, roles: Roles) -> bool:
    guessed = column.role == "key" and column.name not in (*roles.key, *roles.group)
    return guessed and column.kind == "number" and not _IDENTIFIER.search(column.name)


def _assign(name: str, values: Values, roles: Roles) -> tuple[Column, bool]:
    kind = kind_of(values.type)
    spelling = roles.spellings.get(name, Spelling())
    column = Column(name, "input", kind, str(plain_type(values.type)), spelling=spelling)
    if name in roles.ignore:
        return replace(column, role="ignored", reason="ignored on request"), False
    if name in roles.key:
        return replace(column, role="key", reason="a key, on request"), False
    if name in roles.group and name not in (*roles.target, *roles.input):
        return replace(column, role="key", reason="the groups: each tested one is new"), False
    if name in roles.continuous and kind in ("text", "other"):
        raise NeuromineError(f'Column "{name}" holds {column.type}, so it cannot be continuous.')
    if name in roles.target:
        if kind == "other" or (kind in ("moment", "time") and name not in roles.discrete):
            raise NeuromineError(
                f'The target "{name}" holds {column.type}. A target is a number or a category: '
                "predict a number of days, say, or make it a category with --discrete."
            )
        states, reason = _target_content(column, values, roles)
        return replace(column, role="target", reason=reason), states
    if kind == "other":
        return replace(column, role="ignored", reason=f"holds {column.type}"), False
    if values.null_count == len(values):
        return replace(column, role="ignored", reason="always NULL"), False
    states, reason = _input_content(column, values, roles)
    if name not in roles.input and (key_reason := _why_key(column, values, states, roles)):
        return replace(column, role="key", reason=key_reason), False
    return replace(column, reason=reason), states


def is_discrete_target(table: pa.Table, name: str, roles: Roles) -> bool:
    return _assign(name, unpacked(table[name]), roles)[1]


def _declared_content(column: Column, roles: Roles) -> bool | None:
    if column.name in roles.discrete or column.name in roles.continuous:
        return column.name in roles.discrete
    return True if column.kind in ("text", "boolean", "empty") else None


def _target_content(column: Column, values: Values, roles: Roles) -> tuple[bool, str]:
    declared = _declared_content(column, roles)
    if declared is not None:
        return declared, ""
    numbers = as_numbers(values)
    numbers = numbers[np.isfinite(numbers)]
    count = (
        len(distinct(values.drop_null())[0]) if exceeds_floats(values) else len(np.unique(numbers))
    )
    whole_and_repeated = (numbers % 1 == 0).all() and len(numbers) >= 2 * count
    if count <= 2 or (count <= _MOST_NUMBERED_CLASSES and whole_and_repeated):
        return True, "--continuous would make it a quantity" if count > 2 else ""
    return False, ""


def _is_whole(values: Values) -> bool:
    """pandas makes floats of whole numbers with a NULL among them, so the type does not tell."""
    if pa.types.is_integer(values.type):
        return True
    if kind_of(values.type) != "number":
        return False
    # Most columns of measurements give themselves away in their first few rows.
    parts = (as_numbers(part) for part in (values[:64], values))
    return all(((numbers == np.floor(numbers)) | np.isnan(numbers)).all() for numbers in parts)


def _input_content(column: Column, values: Values, roles: Roles) -> tuple[bool, str]:
    declared = _declared_content(column, roles)
    if declared is not None:
        return declared, ""
    if exceeds_floats(values) and not _TIME.search(column.name):
        return True, "a category: its numbers are too long to be quantities"
    if _IDENTIFIER.search(column.name) and _is_whole(values):
        return True, "a category, going by its name; --continuous makes it a quantity"
    return False, ""


def _why_key(column: Column, values: Values, states: bool, roles: Roles) -> str:
    if len(values) < _ROWS_TO_TELL_A_KEY and not _IDENTIFIER.search(column.name):
        return ""
    if states:
        # Whether there is a value may matter even where no value repeats.
        if len(distinct(values)[0]) > max(2, _KEY_DISTINCT_SHARE * len(values)):
            return "a key, as its values hardly repeat; --input keeps it"
    elif column.name not in roles.continuous and not values.null_count and _is_whole(values):
        numbers = np.sort(as_numbers(values))
        if _TIME.search(column.name) or any(
            a <= numbers[0] <= numbers[-1] <= b for a, b in _CALENDARS
        ):
            return ""
        with np.errstate(invalid="ignore", over="ignore"):
            expected_repeats = len(numbers) ** 2 / (2 * (numbers[-1] - numbers[0] + 1))
            if expected_repeats > _EXPECTED_REPEATS and np.diff(numbers).all():
                return "a key, as it counts the rows; --input keeps it"
    return ""
