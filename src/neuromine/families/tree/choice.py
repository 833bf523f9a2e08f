"""Let a tree choose the columns that another family learns from."""

from dataclasses import replace

import numpy as np

from neuromine.cases.roles import Roles
from neuromine.families import subnetworks
from neuromine.families.lesson import Lesson
from neuromine.families.tree.growing import Limits
from neuromine.families.tree.sizing import MAX_LEAVES, sized_tree, usual_min_leaf

_REASON = "of no use to a decision tree; --input keeps it"


def lessons_apart(lesson: Lesson) -> list[Lesson]:
    """A lesson for each tree: a target that is also an input needs a tree that cannot see it."""
    parts = subnetworks.parts_of(lesson)
    if len(parts) == 1 and parts[0].seen.all():
        return [lesson]
    return [subnetworks.lesson_for(part, lesson, 1 / len(parts)) for part in parts]


def narrowed(lesson: Lesson, roles: Roles, threads: int | None) -> Lesson:
    """The lesson with only the columns that a tree splits on, or that the user asked for."""
    whole = lesson.encoder
    kept = {column.name for column in whole.columns if roles.insists_on(column.name)}
    kept |= {target.name for target in lesson.targets}
    for own in lessons_apart(lesson):
        tree = sized_tree(own, Limits(None, MAX_LEAVES, usual_min_leaf(own)), threads=threads)
        # A tree with no split says nothing of which columns matter.
        kept.update(tree.nodes.column_gains() or (column.name for column in own.encoder.columns))
    seen = np.array([column.name in kept for column in whole.columns])
    columns = tuple(
        replace(column, role="ignored", coding=None, reason=_REASON)
        if column.role == "input" and column.name not in kept
        else column
        for column in lesson.columns
    )
    return replace(subnetworks.seeing(seen, lesson), columns=columns)


def notes(lesson: Lesson) -> list[str]:
    if any(column.reason == _REASON for column in lesson.columns):
        return ["A tree chose the inputs, on a random sample of the rows."] * bool(lesson.stream)
    return ["The decision tree left no column out: it used them all, or found no split at all."]
