"""What is known of a stored model besides its numbers: one row of `neuromine_models`."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from neuromine.errors import NeuromineError

_LONGEST_NAME = 100


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


@dataclass(frozen=True)
class Record:
    name: str
    algorithm: str
    settings: dict[str, Any]
    source: str
    split: dict[str, Any]  # the seed, holdout, order_by and group_by that chose the holdout
    rows_read: int
    rows_trained: int
    rows_held_out: int
    rows_skipped: int
    seconds: float
    kept_run: int
    kept_step: int
    scores: dict[str, Any]
    notes: list[str]
    suspects: list[dict[str, Any]]  # the likely leaks, counters, duplicates and keys
    request: dict[str, Any]  # what the user said of the columns, and where the rows are
    created_at: datetime = field(default_factory=_now)  # UTC
    status: str = "complete"
    # The store assigns these two.
    model_id: int = 0
    version: int = 0

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def was_imported(self) -> bool:
        """Whether all that is known of its source is the `missing_words`."""
        return self.request.keys() <= {"reading"}

    @property
    def missing_words(self) -> tuple[str, ...]:
        """What meant NULL in the files that it learned from."""
        return tuple(self.request.get("reading", {}).get("missing", ()))

    @property
    def learned_holdout(self) -> bool:
        """Whether its scores are of an earlier fit, after which it was trained on every row."""
        return bool(self.split.get("refitted"))

    @property
    def holds_rows(self) -> bool:
        """Whether some of its weights are copies of training rows."""
        return bool(self.settings.get("holds_rows"))


def check_name(name: str) -> None:
    """Refuse a name under which a model could not be found again."""
    fit = isinstance(name, str) and name.isprintable() and name == name.strip()
    if not fit or not 0 < len(name) <= _LONGEST_NAME or "@" in name:
        raise NeuromineError(
            f"{name!r} cannot name a model. Use 1 to {_LONGEST_NAME} printable characters, with no "
            "space at either end and no @, which introduces a version."
        )


def split_label(label: str) -> tuple[str, int | None]:
    """The name and, from `rain@2`, the version."""
    versioned = re.fullmatch(r"(.*)@([0-9]{1,9})", label)
    return (versioned[1], int(versioned[2])) if versioned else (label, None)
