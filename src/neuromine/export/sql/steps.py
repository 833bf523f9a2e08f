"""Named expressions that read each other, grouped into the stages that become subqueries."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Step(NamedTuple):
    """One computed column. It reads the source's columns if it reads no other step."""

    name: str
    sql: str
    reads: tuple[str, ...]
    type: str  # real, whole, exact (any other number), text or list
    title: str  # what its kind of step does
    note: str  # what this one stands for
    depth: int


class Stage(NamedTuple):
    steps: list[Step]
    carried: list[str]  # earlier steps that later ones still read

    @property
    def title(self) -> str:
        return "; ".join(dict.fromkeys(step.title for step in self.steps))


class Steps:
    """Each expression is named once and then read by name, so SQL grows only with the weights."""

    def __init__(self) -> None:
        self._steps: dict[str, Step] = {}
        self._early: set[str] = set()
        self.title = ""

    def add(
        self,
        name: str,
        sql: str,
        reads: Iterable[str] = (),
        note: str = "",
        type: str = "real",
        *,
        early: bool = False,
    ) -> str:
        """Returns the column's name, which is prefixed to keep clear of the source's.

        An `early` step is worked out as soon as it can be, so that its inputs need not be carried.
        """
        name, reads = f"nm_{name}", tuple(dict.fromkeys(reads))
        depth = 1 + max((self._steps[read].depth for read in reads), default=-1)
        self._steps[name] = Step(name, sql, reads, type, self.title, note, depth)
        if early or not reads:
            self._early.add(name)
        return name

    def stages(self, wanted: Sequence[str]) -> list[Stage]:
        """The steps that lead to `wanted`, each as late as it can be, and nothing else."""
        last = max(self._steps[name].depth for name in wanted)
        place = dict.fromkeys(wanted, last)
        last_read = dict.fromkeys(wanted, last + 1)
        for step in reversed(self._steps.values()):
            if step.name in place:
                if step.name in self._early:
                    place[step.name] = step.depth
                for read in step.reads:
                    place[read] = min(place.get(read, last), place[step.name] - 1)
                    last_read[read] = max(last_read.get(read, 0), place[step.name])
        stages = [Stage([], []) for _ in range(last + 1)]
        for name, step in self._steps.items():
            if name in place:
                stages[place[name]].steps.append(step)
                for stage in stages[place[name] + 1 : last_read[name]]:
                    stage.carried.append(name)
        return stages
