"""A stream's sample, for the families that start their prototypes from rows."""

from dataclasses import replace

import numpy as np

from neuromine.cases.columns import StateCoding
from neuromine.errors import NeuromineError
from neuromine.families.lesson import Lesson
from neuromine.training.spill import concatenated, local
from neuromine.training.streams import Fold

# Spelling out the states may make the sample this many times larger, or up to so many cells.
_MOST_GROWTH, _FEW_CELLS = 3, 2**22


def sampled(lesson: Lesson, learner: str) -> Lesson:
    """With no more of a stream's sample than may be held with an input for each state."""
    if not lesson.stream:
        return lesson
    local(lesson.stream, learner)
    cells = max(_FEW_CELLS, _MOST_GROWTH * lesson.cases.fields.size)
    cases = lesson.cases.take(slice(cells // len(lesson.encoder.labels)))
    for target, answers in zip(lesson.targets, cases.targets, strict=True):
        if np.isnan(answers).all():
            raise NeuromineError(
                f'No row of a random sample has a value of "{target.name}". Train it on '
                "a SELECT of the rows that have one, or raise --max-memory."
            )
    return replace(lesson, cases=cases)


def with_every_class(lesson: Lesson, least: int) -> Lesson:
    """To start from, and not to test on: a class with under `least` rows in the sample is given
    that many from the stream, or all that it has. This is of the first target that has classes."""
    number = next(
        (n for n, t in enumerate(lesson.targets) if isinstance(t.coding, StateCoding)), -1
    )
    if not lesson.stream or number < 0:
        return lesson
    coding, answers = lesson.targets[number].coding, lesson.cases.targets[number]
    assert isinstance(coding, StateCoding)
    wanted = np.minimum(least, coding.counts)
    held = np.bincount(answers[~np.isnan(answers)].astype(np.int64), minlength=len(wanted))
    wanted[held[: len(wanted)] >= wanted] = 0
    found = [lesson.cases.take(np.flatnonzero(~np.isin(answers, np.flatnonzero(wanted))))]
    spill = local(lesson.stream, "This algorithm")
    for part in range(spill.n_parts):
        if not wanted.any():
            break
        cases = spill.part(part)
        for state in np.intersect1d(np.flatnonzero(wanted), cases.targets[number]).astype(np.int64):
            found.append(
                cases.take(np.flatnonzero(cases.targets[number] == state)[: wanted[state]])
            )
            wanted[state] -= len(found[-1])
    return replace(lesson, cases=concatenated(found))


def withheld(lesson: Lesson, count: int, most: float) -> Fold:
    """A fold that tests about `count` of the sample's rows, but at most that share of them; or
    none, if their groups allow no such split."""
    fold = Fold(0, min(most, count / len(lesson.cases)))
    return fold if 0 < len(fold.testing_rows(lesson.cases)) < len(lesson.cases) else Fold()


def sample_notes(lesson: Lesson, what: str, rest: str) -> tuple[str, ...]:
    note = f"{what} came from a sample of {len(lesson.cases):,} rows, and {rest} from them all."
    return (note,) * bool(lesson.stream)
