"""What every statement that changes the store needs."""

from dataclasses import dataclass
from datetime import UTC, datetime

from neuromine.databases.record import check_name
from neuromine.errors import NeuromineError
from neuromine.ssas.definitions import Structure
from neuromine.ssas.objects import Entry, Objects
from neuromine.ssas.queries import Queries
from neuromine.ssas.syntax import Name
from neuromine.training.history import Report


def now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Changes:
    """Each public method of a subclass runs a statement, and returns what it did."""

    objects: Objects
    queries: Queries
    report: Report

    def _find(self, name: Name, kind: str | None) -> Entry:
        with name.place.blamed():
            return self.objects.find(name.parts[0], kind)

    def _new_name(self, name: Name, kind: str) -> str:
        with name.place.blamed():
            check_name(name.last)
            self.objects.check_free(name.last, kind)
        return name.last

    def _defined(self, entry: Entry) -> Structure:
        if entry.structure is None:
            raise NeuromineError(
                f'"{entry.name}" was made by `train`, in no mining structure. DMX can query, '
                "rename and drop it."
            )
        return entry.structure
